"""Library routines that the rules are compared with."""

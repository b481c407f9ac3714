"""Measuring one run: the data that a rule is fed, the clock, and the errors."""

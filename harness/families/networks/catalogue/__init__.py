"""The built-in network problems."""

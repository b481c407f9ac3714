"""The SQLite store of a results folder."""

"""The families of problems. Only this package knows one from another."""

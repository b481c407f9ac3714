"""The built-in PCA problems."""

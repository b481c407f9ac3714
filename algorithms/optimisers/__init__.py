"""Batch optimisers, written against any objective with a gradient."""

"""The asv suite, and the benchmarks that are run by hand."""

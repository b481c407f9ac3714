"""Measuring the flops that a rule executes, in a process of its own whose kernels count their work."""

"""Any differentiable function."""

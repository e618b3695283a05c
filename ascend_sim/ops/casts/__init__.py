"""The Cast operator, and casts for the kernels of other operators."""

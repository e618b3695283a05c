"""Kernels that the checker must report. Importing a module adds them to `support.checker.MISTAKES`."""

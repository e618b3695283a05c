"""Matmul and its tiling. docs/matmul.md is the reference."""

"""Runs an operator's folder: its definition, its shape and tiling functions, and its kernel. See docs/projects.md."""

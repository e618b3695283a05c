"""Elementwise routines: mathematical functions, activations and logic."""

"""Sorting, and the selection of the largest elements."""

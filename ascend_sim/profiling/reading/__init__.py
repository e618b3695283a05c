"""Reads the files that the vendor's profiler writes."""

"""The checker: it detects races, and uses of memory that was never written."""

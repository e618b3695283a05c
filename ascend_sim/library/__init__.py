"""The vendor's high-level calls, in snake case, written over `kernel` and `micro`. docs/library.md is the reference."""

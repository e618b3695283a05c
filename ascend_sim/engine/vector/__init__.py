"""The vector unit: register instructions, tensor-level instructions, and their fast paths."""

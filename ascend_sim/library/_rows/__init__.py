"""Softmax and the norms: routines that reduce each row of a tile, and apply the result to it.

Each is a short program over `Rows` (`programs`), which `in_tiles` and `in_registers` implement. The built-in operators
share the `steps`, and run them on rows that they stream from global memory.
"""

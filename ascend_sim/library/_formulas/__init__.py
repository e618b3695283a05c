"""Elementwise formulas, for the library's routines and the built-in operators alike.

A formula is a few lines of maths on lazy values (`expressions`). `lowering` rewrites it into a family's instructions.
`tiles` issues those as tensor-level calls, and `registers` as one vector function.
"""

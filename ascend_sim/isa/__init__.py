"""The instruction set: what each instruction computes, and which chips have it.

To add an instruction, start in `instructions.py`.
"""

"""The cycle model: the pipes of a core, UB bank conflicts, L2 and DRAM.

A block records a tape of its commands while it runs. These modules replay the tapes to find the time.
"""

"""Tensor sequences and their operators."""

from ascend_sim.ops.sequences.operators import (
    TensorSequence,
    at,
    concat,
    construct,
    empty,
    erase,
    insert,
    length,
    split,
)

__all__ = ["TensorSequence", "at", "concat", "construct", "empty", "erase", "insert", "length", "split"]

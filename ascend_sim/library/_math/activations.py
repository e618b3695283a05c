"""Activations."""

from __future__ import annotations

from ascend_sim.dtypes import dtype_of
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, ordered, routine

__all__ = ["sigmoid"]


@routine({"310B 310P A2 950": "float16 float32"})
def sigmoid(dst: LocalTensor, src: LocalTensor, count: int, scratch: LocalTensor | None = None) -> None:
    """dst = 1 / (1 + exp(-src))."""
    space = Scratch(scratch, at_least=256)
    step = min(count, space.size // dtype_of(src).nbytes(1))
    ones = space.take(src.dtype, step)
    ordered.duplicate(ones, 1, step)
    ordered.muls(dst, src, -1, count)
    ordered.exp(dst, dst, count)
    ordered.adds(dst, dst, 1, count)
    for at in range(0, count, step or 1):
        ordered.div(dst[at:], ones, dst[at:], min(step, count - at))

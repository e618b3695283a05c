"""Checks an operator's integer arguments and axes."""

from __future__ import annotations

import numpy as np

from ascend_sim.errors import invalid_argument
from ascend_sim.runtime.tensor import Shape


def checked_int(value: object, what: str) -> int:
    if not isinstance(value, int | np.integer):
        raise invalid_argument(f"{what} must be a whole number, not {value!r}")
    return int(value)


def resolve_axis(axis: int, rank: int, op_type: str) -> int:
    """Check `axis`, and make it non-negative."""
    if not -rank <= checked_int(axis, f"the axis of {op_type}") < rank:
        legal = f"it must be from {-rank} to {rank - 1}" if rank else "a scalar has no axis"
        raise invalid_argument(f"axis {axis} of {op_type} is out of range: {legal}")
    return int(axis) % rank


def distinct_axes(axes: list[int], rank: int) -> set[int]:
    if not all(-rank <= axis < rank for axis in axes) or len({axis % rank for axis in axes}) < len(axes):
        legal = f"must be distinct, and from {-rank} to {rank - 1}" if rank else "do not exist: a scalar has no axis"
        raise invalid_argument(f"its axes {axes} {legal}")
    return {axis % rank for axis in axes}


def with_axis_length(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])

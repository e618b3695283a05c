"""What operators share whose values come from a host routine."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array
from ascend_sim.errors import invalid_argument
from ascend_sim.runtime.tensor import Shape, Tensor


def whole_number(value: object, what: str) -> int:
    if not isinstance(value, int | np.integer):
        raise invalid_argument(f"{what} must be a whole number, not {value!r}")
    return int(value)


def resolve_axis(axis: int, rank: int, op_type: str) -> int:
    """The axis counted from the front."""
    if not -rank <= whole_number(axis, f"the axis of {op_type}") < rank:
        legal = f"it must be from {-rank} to {rank - 1}" if rank else "a scalar has no axis"
        raise invalid_argument(f"axis {axis} of {op_type} is out of range: {legal}")
    return int(axis) % rank


def resized(shape: Shape, axis: int, length: int) -> Shape:
    return (*shape[:axis], length, *shape[axis + 1 :])


def nbytes(*tensors: Tensor) -> int:
    return sum(tensor.nbytes for tensor in tensors)


@contextlib.contextmanager
def writing(out: Tensor) -> Iterator[Array]:
    """The elements of a freshly allocated tensor, to be assigned. 4-bit ones are packed afterwards."""
    elements = out._host_view()
    yield elements
    if out._type.bits == 4 and out.size:
        out._storage.bytes[: out.nbytes] = dtypes.to_bytes(elements)

"""Turns NumPy broadcasting into a minimal loop nest."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim.errors import invalid_argument
from ascend_sim.runtime.tensor import Shape, dense_strides


class Nest(NamedTuple):
    dims: Shape
    """Never empty."""
    strides: tuple[Shape, ...]
    """In elements: the output's, and then each input's."""


def common_shape(op_type: str, shapes: Sequence[Shape]) -> Shape:
    if len(set(shapes)) == 1:
        return shapes[0]
    dims = []
    for column in itertools.zip_longest(*map(reversed, shapes), fillvalue=1):
        lengths = set(column) - {1}
        if len(lengths) > 1:
            raise invalid_argument(f"{op_type} cannot broadcast the shapes {' and '.join(map(str, shapes))} together")
        dims.append(lengths.pop() if lengths else 1)
    return tuple(reversed(dims))


def _strides(dims: Shape) -> Shape:
    """Return dense strides, with 0 on each axis of length 1."""
    return tuple(stride if dim > 1 else 0 for dim, stride in zip(dims, dense_strides(dims), strict=True))


def nest(shape: Shape, inputs: Sequence[Shape]) -> Nest:
    """Adjacent axes merge into one loop if the same inputs are broadcast along them."""
    return _nest(shape, *inputs)


@functools.lru_cache(maxsize=1024)
def _nest(shape: Shape, *inputs: Shape) -> Nest:
    shapes = [(1,) * (len(shape) - len(each)) + each for each in (shape, *inputs)]
    axes = [column for column in zip(*shapes, strict=True) if column[0] > 1]
    groups = [list(group) for _, group in itertools.groupby(axes, lambda column: [dim > 1 for dim in column])]
    if not groups:
        return Nest((1,), ((1,),) * len(shapes))
    merged = [tuple(math.prod(column[index] for column in group) for group in groups) for index in range(len(shapes))]
    return Nest(merged[0], tuple(map(_strides, merged)))

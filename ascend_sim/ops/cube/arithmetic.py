"""The operands and the result of a cube task, as views on the host."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, Self

from ascend_sim.dtypes import Array

Rearrange = Callable[[Array], Array]


def _each(rearrange: Rearrange, *arrays: Array | None) -> list[Array | None]:
    return [None if array is None else rearrange(array) for array in arrays]


class CubeOperand(NamedTuple):
    values: Array
    zero: Array | None
    """The zero point, broadcast to the shape of `values`."""
    mantissa_bits: int

    def viewed(self, rearrange: Rearrange) -> Self:
        (zero,) = _each(rearrange, self.zero)
        return self._replace(values=rearrange(self.values), zero=zero)


class Step(NamedTuple):
    """One step from int32 sums to a result: `x * scale + shift`, rounded to an integer if `rounds`, and clipped."""

    rounds: bool = False
    low: float = -math.inf
    high: float = math.inf
    adds: float = 0
    """The factor with which it also adds a tensor of the result's shape, before it rounds."""
    stores: bool = False
    """Whether its values are a second, float result."""


class BoundStep(NamedTuple):
    step: Step
    scale: Array | None
    shift: Array | None

    def viewed(self, rearrange: Rearrange) -> BoundStep:
        return BoundStep(self.step, *_each(rearrange, self.scale, self.shift))


class Result(NamedTuple):
    """The destination of the sums. The other arrays have the shape of `out`."""

    out: Array
    bias: Array | None
    addend: Array | None
    stored: Array | None
    steps: tuple[BoundStep, ...]
    """They rescale int32 sums, in float32."""
    saturating: bool

    def viewed(self, rearrange: Rearrange) -> Result:
        """`rearrange` must give views of the first four."""
        bias, addend, stored = _each(rearrange, self.bias, self.addend, self.stored)
        steps = tuple(step.viewed(rearrange) for step in self.steps)
        return Result(rearrange(self.out), bias, addend, stored, steps, self.saturating)

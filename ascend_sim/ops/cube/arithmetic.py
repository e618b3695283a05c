"""The cube's arithmetic on the host: reading operands and storing results."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.host import memory
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.cube.host_blocks import Box

Rearrange = Callable[[Array], Array]

_INT32 = np.iinfo(np.int32)


def _each(rearrange: Rearrange, *arrays: Array | None) -> list[Array | None]:
    return [None if array is None else rearrange(array) for array in arrays]


class CubeOperand(NamedTuple):
    values: Array
    zero: Array | None
    """The zero point in float32, broadcast to the shape of `values`."""
    mantissa_bits: int

    @property
    def is_quantised(self) -> bool:
        return self.values.itemsize == 1

    @property
    def working_type(self) -> np.dtype[np.generic]:
        """The type in which the product routine takes an operand of integers."""
        if self.zero is not None:
            return np.dtype(np.float32)
        return self.values.dtype if self.is_quantised else np.dtype(np.int64)

    def viewed(self, rearrange: Rearrange) -> Self:
        (zero,) = _each(rearrange, self.zero)
        return self._replace(values=rearrange(self.values), zero=zero)

    def read(self, box: Box) -> Array:
        """Return `box` less its zero point, in the working type. It may be a view."""
        values = self.values[box]
        if values.dtype == self.working_type:
            return values
        memory.require(values.size * self.working_type.itemsize, "a product's operand")
        wide = values.astype(self.working_type)
        if self.zero is not None:
            wide -= self.zero[box]
        return wide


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
    addend: Array | None = None
    stored: Array | None = None

    def viewed(self, rearrange: Rearrange) -> BoundStep:
        return BoundStep(self.step, *_each(rearrange, *self[1:]))

    def apply(self, box: Box, values: Array, *, saturating: bool) -> None:
        rounds, low, high, adds, _ = self.step
        if self.scale is not None:
            values *= self.scale[box]
        if self.shift is not None:
            values += self.shift[box]
        if self.addend is not None:
            values += host_routines.as_float32(self.addend[box]) * np.float32(adds)
        if rounds:
            np.rint(values, out=values)
        if low > -math.inf or high < math.inf:
            values.clip(low, high, out=values)
        if self.stored is not None:
            host_routines.round_into(self.stored[box], values, saturating=saturating)


class Result(NamedTuple):
    """The destination of the sums. The other arrays have the shape of `out`."""

    out: Array
    bias: Array | None
    steps: tuple[BoundStep, ...]
    """They rescale int32 sums, in float32."""
    zero: Array | None
    """The zero point of an 8-bit result."""
    saturating: bool

    def viewed(self, rearrange: Rearrange) -> Self:
        """`rearrange` must give a view of `out`."""
        bias, zero = _each(rearrange, self.bias, self.zero)
        steps = tuple(step.viewed(rearrange) for step in self.steps)
        return self._replace(out=rearrange(self.out), bias=bias, steps=steps, zero=zero)

    def write_quantised(self, box: Box, sums: Array) -> None:
        """Add the bias to `sums`, which may be overwritten, so that they saturate only once. Then store them."""
        out = self.out[box]
        if self.bias is not None:
            sums = sums.astype(np.float64, copy=False) + self.bias[box]
        if sums.dtype == np.float64:
            sums = sums.clip(_INT32.min, _INT32.max, out=sums)
        if not self.steps:
            out[...] = sums
            return
        values = np.ascontiguousarray(sums, np.float32)
        for step in self.steps:
            step.apply(box, values, saturating=self.saturating)
        if out.dtype.kind not in "iu":
            host_routines.round_into(out, values, saturating=self.saturating)
            return
        if self.zero is not None:
            values += self.zero[box]
        limits = np.iinfo(out.dtype)
        out[...] = np.fmin(np.fmax(values, limits.min), limits.max)

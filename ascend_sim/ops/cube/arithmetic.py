"""The cube's arithmetic on the host: reading operands, summing products and storing results."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.cube.host_blocks import Box

Rearrange = Callable[[Array], Array]

_FLOAT_DEPTH = 4096  # bounds the operands that are widened at a time
_EXACT_DEPTH = 256  # this many products of up to 255 * 255 sum exactly in float32
_INTEGER_DEPTH = 64  # BLAS has no integers, and NumPy's loop is slow and blocks Ctrl-C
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
        return self.values.dtype if self.values.itemsize > 2 else np.dtype(np.float32)

    @property
    def depth(self) -> int:
        """The maximum terms of a sum in one BLAS call."""
        if self.is_quantised:
            return _EXACT_DEPTH
        return _INTEGER_DEPTH if self.working_type.kind in "iu" else _FLOAT_DEPTH

    def viewed(self, rearrange: Rearrange) -> Self:
        (zero,) = _each(rearrange, self.zero)
        return self._replace(values=rearrange(self.values), zero=zero)

    def read(self, box: Box, out: Array | None = None) -> Array:
        """Return `box` in the working type, in `out` if given. Otherwise it may be a view."""
        values = self.values[box]
        if self.mantissa_bits:
            return host_routines.as_hf32(values, self.mantissa_bits, out)
        if values.itemsize > 2:
            if out is not None:
                out[...] = values
            return values if out is None else out
        wide = host_routines.as_float32(values, out)
        if self.zero is not None:
            wide -= self.zero[box]
        return wide


def summed(product: Callable[[slice], Array], depth: int, operand: CubeOperand) -> Array:
    """Sum `product` over slices of the depth, into a new array. Exact for 8-bit operands."""
    step = operand.depth
    total = product(slice(0, step))
    if operand.is_quantised and depth > step:
        total = total.astype(np.float64)
    for start in range(step, depth, step):
        total += product(slice(start, start + step))
    return total


class Result(NamedTuple):
    """The destination of the sums. The other arrays have the shape of `out`."""

    out: Array
    bias: Array | None
    scale: Array | None
    zero: Array | None
    """With `scale`, it requantises int32 sums to 8 bits."""
    saturating: bool

    def viewed(self, rearrange: Rearrange) -> Self:
        """`rearrange` must give a view of `out`."""
        bias, scale, zero = _each(rearrange, self.bias, self.scale, self.zero)
        return self._replace(out=rearrange(self.out), bias=bias, scale=scale, zero=zero)

    def write(self, box: Box, sums: Array) -> None:
        """Store `sums`, which may be overwritten."""
        out = self.out[box]
        if out.dtype.kind in "iu" and sums.dtype.kind == "f":
            self._write_quantised(box, sums)
            return
        if self.bias is not None:
            sums += self.bias[box]
        host_routines.round_into(out, sums, saturating=self.saturating)

    def _write_quantised(self, box: Box, sums: Array) -> None:
        if self.bias is not None:
            sums = sums.astype(np.float64, copy=False) + self.bias[box]
        if sums.dtype == np.float64:
            sums = sums.clip(_INT32.min, _INT32.max, out=sums)
        if self.scale is not None and self.zero is not None:
            limits = np.iinfo(self.out.dtype)
            sums = np.rint(sums.astype(np.float32, copy=False) * self.scale[box]) + self.zero[box]
            sums = np.fmin(np.fmax(sums, limits.min), limits.max)
        self.out[box] = sums

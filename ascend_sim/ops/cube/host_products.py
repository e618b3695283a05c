"""Runs a cube task's products on the host: floats as native jobs, and integers block by block."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.isa._products import Job
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.common.windows import Axis
from ascend_sim.ops.cube import host_blocks
from ascend_sim.ops.cube.arithmetic import CubeOperand, Result
from ascend_sim.ops.cube.host_blocks import Box
from ascend_sim.runtime.device import Device

_MAX_TERMS = 1 << 14  # so many 8-bit products cannot overflow int32


class HostProduct(NamedTuple):
    """Views of a task's tensors, never copies, with the axes that `Job` takes."""

    a: CubeOperand
    b: CubeOperand
    result: Result
    column_axes: int = 1
    windows: tuple[Axis, ...] | None = None
    is_grouped: bool = False

    def job(self) -> Job:
        """The whole product, of floats."""
        return Job(
            self.result.out, self.a.values, self.b.values, self.result.bias, column_axes=self.column_axes,
            windows=self.windows, is_grouped=self.is_grouped, hf32_bits=self.a.mantissa_bits,
            saturating=self.result.saturating,
        )  # fmt: skip

    def multiply_integers(self, device: Device) -> None:
        """Only a block at a time is widened and summed. The windows of several blocks share their input."""
        shape, row_axis = self.result.out.shape, self.result.out.ndim - self.column_axes - 1
        depth = math.prod(self.a.values.shape[row_axis + 1 :])
        image = self.b.read(()) if self.windows else None

        def part(x: CubeOperand, stack: Box, lines: Box) -> Array:
            own = (index if length > 1 else slice(None) for index, length in zip(stack, x.values.shape, strict=False))
            return x.read((*own, *lines))

        def make(block: host_blocks.ResultBlock) -> None:
            stack, rows, columns = block
            box, a = (*stack, *rows, *columns), part(self.a, stack, rows)
            b = part(self.b, stack, columns) if image is None else image[stack]
            windows = self.windows and tuple(map(_within, self.windows, columns))

            def sums_of(terms: slice, dtype: type[np.generic]) -> Array:
                sums = np.empty(self.result.out[box].shape, dtype)
                Job(
                    sums, a, b, terms=terms, column_axes=len(columns), windows=windows, is_grouped=self.is_grouped
                ).run()
                return sums

            if not self.a.is_quantised:
                sums = sums_of(slice(None), np.int64)
                if self.result.bias is not None:
                    sums += self.result.bias[box].astype(np.int64)
                host_routines.round_into(self.result.out[box], sums, saturating=self.result.saturating)
                return
            sums = sums_of(slice(_MAX_TERMS), np.int32)
            for start in range(_MAX_TERMS, depth, _MAX_TERMS):
                sums = sums.astype(np.float64, copy=False) + sums_of(slice(start, start + _MAX_TERMS), np.int32)
            self.result.write_quantised(box, sums)

        held = min(depth, 1) if self.is_grouped else depth
        host_blocks.each(device, make, shape[:row_axis], (shape[row_axis],), shape[row_axis + 1 :], depth=held)


def _within(axis: Axis, windows: slice) -> Axis:
    return axis._replace(outputs=windows.stop - windows.start, pad=axis.pad - windows.start * axis.stride)

"""States a cube task's products as native jobs."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.host import memory
from ascend_sim.host._threads import ThreadPool
from ascend_sim.isa._products import Job
from ascend_sim.ops.common.windows import Axis
from ascend_sim.ops.cube.arithmetic import CubeOperand, Result


def _as_int64(values: Array) -> Array:
    return values.view(np.int64) if values.itemsize == 8 else values.astype(np.int64)


class HostProduct(NamedTuple):
    """Views of a task's tensors, never copies, with the axes that `Job` takes."""

    a: CubeOperand
    b: CubeOperand
    result: Result
    row_axes: int = 1
    column_axes: int = 1
    windows: tuple[Axis, ...] | None = None
    is_grouped: bool = False

    def job(self) -> Job:
        """The whole product, of floats or 8-bit integers."""
        a, b, result = self.a, self.b, self.result
        return Job(
            result.out, a.values, b.values, result.bias, a.zero, b.zero, result.addend, result.stored,
            steps=result.steps, row_axes=self.row_axes, column_axes=self.column_axes, windows=self.windows,
            is_grouped=self.is_grouped, hf32_bits=a.mantissa_bits, saturating=result.saturating,
        )  # fmt: skip

    def multiply_wide_integers(self, pool: ThreadPool) -> None:
        """Multiply matrices of 32-bit or 64-bit integers, which wrap around."""
        out, a, b = self.result.out, self.a.values, self.b.values
        memory.require(8 * (out.size + (a.size + b.size) * (a.itemsize < 8)), "a product in 64 bits")
        sums, a, b = np.empty(out.shape, np.int64), _as_int64(a), _as_int64(b)
        Job(sums, a, b).run(pool)
        if self.result.bias is not None:
            np.add(sums, self.result.bias, out=sums, dtype=np.int64, casting="unsafe")
        out[...] = sums

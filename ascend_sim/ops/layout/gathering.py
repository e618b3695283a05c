"""Gather."""

from __future__ import annotations

import math

import numpy as np

from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.ops.common import tile_tasks
from ascend_sim.ops.common.arguments import resolve_axis
from ascend_sim.ops.common.host_routines import writing
from ascend_sim.ops.indexing import gathers
from ascend_sim.ops.layout import views
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Tensor, host_view


def gather(
    x: Tensor, indices: Tensor, *, axis: int = 0, executor: Executor | None = None, name: str | None = None
) -> Tensor:
    """The slices of `x` along `axis` that `indices` names. A negative index counts from the back."""
    ex = phase_one(executor, x, indices)
    along = resolve_axis(axis, x.ndim, "Gather")
    if dtype_of(indices).kind not in ("int", "uint"):
        raise invalid_argument(f"the indices of Gather must be integers, not {dtype_of(indices)}")
    length = x.shape[along]
    out = ex.alloc_tensor((*x.shape[:along], *indices.shape, *x.shape[along + 1 :]), dtype_of(x))
    if not out.size:
        return out
    source, target = views.as_bits(x), views.as_bits(out)

    def work() -> None:
        picks = host_view(indices).reshape(-1)
        for index in (int(picks.min()), int(picks.max())):
            if not -length <= index < length:
                legal = f"it must be from {-length} to {length - 1}" if length else "the axis is empty"
                raise invalid_argument(f"index {index} of Gather is out of range for axis {axis} of {x!r}: {legal}")
        tables = np.ascontiguousarray(host_view(source)).reshape(math.prod(x.shape[:along]), length, -1)
        with writing(target) as elements:
            rows = elements.reshape(len(tables), picks.size, -1)
            np.take(tables, picks.astype(np.intp, copy=False), 1, rows, mode="wrap")

    widths = dtype_of(x).nbytes(1), dtype_of(indices).nbytes(1)
    schedule = gathers.gather(x.device.chip, x.shape, along, indices.size, *widths)
    ex.append(tile_tasks.launcher("Gather", name, {"axis": axis}, (x, indices), (out,), schedule, work))
    return out

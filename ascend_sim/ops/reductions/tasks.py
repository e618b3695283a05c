"""Builds a row program's task, and the layout changes before and after it."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import round_up
from ascend_sim.ops.common.placement import Placement
from ascend_sim.ops.cube.formats import FRACTAL_ROWS
from ascend_sim.ops.layout import views
from ascend_sim.ops.reductions import schedule
from ascend_sim.ops.reductions.row_tiling import Extent, RowProgram
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Shape, Tensor


def _axes(shape: Shape, inner: int, length: int) -> dict[str, list[int]]:
    """Return the task's `axes` attribute, or nothing if a row covers only part of an axis."""
    axes = [axis for axis, n in enumerate(shape) if n > 1 and inner <= math.prod(shape[axis + 1 :]) < inner * length]
    return {"axes": axes} if axes and math.prod(shape[axis] for axis in axes) == length else {}


class RowTask(NamedTuple):
    """The `schedule` of a row program's launcher."""

    program: RowProgram
    extent: Extent


def on_padded_rows(task: Launcher) -> Launcher:
    """The task on rows that FRACTAL_NZ pads, if they reach DRAM. Each plain row would be a misaligned burst."""
    if not isinstance(task.schedule, RowTask):
        return task
    (program, (outer, length, inner)), x = task.schedule, task.inputs[0]
    is_ragged = inner == 1 and x.ndim > 1 and length == x.shape[-1] and length % FRACTAL_ROWS
    if not is_ragged or 2 * x.nbytes <= x.device.chip.l2_bytes:
        return task
    rows = outer // x.shape[-2] * round_up(x.shape[-2], FRACTAL_ROWS)
    padded = schedule.schedule(x.device, program, Extent(rows, round_up(length, FRACTAL_ROWS), 1))
    cost = padded._replace(stalls=schedule.schedule(x.device, *task.schedule).stalls).cost(x.device)
    reason = f"{task.reason}; its rows are padded in FRACTAL_NZ, so its cycles come from that layout's tiling"
    return dataclasses.replace(task, cost=cost, fidelity="tile", reason=reason, schedule=None)


class TaskBuilder(NamedTuple):
    """Appends the tasks of one operator call."""

    placement: Placement
    executor: Executor | None
    name: str

    def dense(self, x: Tensor, step: str = "Contiguous") -> Tensor:
        return views.contiguous(x, executor=self.executor, name=f"{self.name}/{step}")

    def run(
        self, program: RowProgram, x: Tensor, extent: Extent, parameters: Sequence[Tensor] = (), kept: Shape = ()
    ) -> list[Tensor]:
        """Append `program` and return its outputs. Statistics have the shape `kept`. An addend ends `parameters`."""
        ex, shape = phase_one(self.executor, x), x.shape
        transposes = extent.needs_transposing(x.device.chip)
        outer, length, inner = extent
        task = RowTask(program, Extent(outer * inner, length, 1) if transposes else extent)
        found = schedule.schedule(x.device, *task)
        x = self.dense(x)
        if transposes:
            x = self.dense(x.reshape(extent).transpose(0, 2, 1), "Transpose")
        is_padded = found.stored_length != length
        stored = (outer * inner, found.stored_length) if is_padded else x.shape
        outputs = [ex.alloc_tensor(stored, dtype_of(x)) for _ in range(program.stores)]
        outputs += [ex.alloc_tensor(kept, dtype) for dtype in program.statistics]
        launcher = schedule.launcher(found, tuple(outputs), (x, *parameters), self.placement, self.name)
        launcher.attributes = _axes(x.shape, 1 if transposes else inner, length)
        launcher.schedule = task
        ex.append(launcher)
        for index, written in enumerate(outputs[: program.stores]):
            y = self.dense(written[:, :length], "Slice") if is_padded else written
            if transposes:
                y = self.dense(y.reshape(outer, inner, length).transpose(0, 2, 1), "TransposeBack")
            outputs[index] = y.reshape(shape)
        return outputs

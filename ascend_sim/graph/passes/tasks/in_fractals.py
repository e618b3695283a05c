"""Times the tasks whose copies differ in FRACTAL_NZ from those of the plain layout."""

from __future__ import annotations

import dataclasses

from ascend_sim.graph.passes.base import Target
from ascend_sim.graph.passes.tasks.task_list import TaskList
from ascend_sim.ops.common.data_movement import copy_cost
from ascend_sim.ops.reductions.tasks import on_padded_rows


def time_in_fractals(tasks: TaskList, target: Target) -> None:
    """Softmax and the norms get padded rows. A Transpose moves whole fractals, in runs as long as a copy's."""
    for launcher, layout in tasks.layouts.items():
        if layout != "FRACTAL_NZ":
            continue
        if launcher.op_type == "Transpose":
            (out,) = launcher.outputs
            tasks.retimed[launcher] = dataclasses.replace(launcher, cost=copy_cost(out.device, out.nbytes, out.nbytes))
        else:
            tasks.retimed[launcher] = on_padded_rows(launcher)

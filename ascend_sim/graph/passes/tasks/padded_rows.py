"""Times Softmax and the norms on the padded rows that a blocked layout gives them."""

from __future__ import annotations

from ascend_sim.graph.passes.base import Target
from ascend_sim.graph.passes.tasks.task_list import TaskList
from ascend_sim.ops.reductions.tasks import in_layout


def pad_blocked_rows(tasks: TaskList, target: Target) -> None:
    for launcher, layout in tasks.layouts.items():
        in_layout(launcher, layout)

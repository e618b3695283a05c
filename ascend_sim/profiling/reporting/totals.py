"""The sums over tasks that several reports show."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ascend_sim.chips import Chip

if TYPE_CHECKING:
    from ascend_sim.profiling.task import Task


class Group(NamedTuple):
    tasks: list[Task]
    duration_us: float
    share: float  # of the total time


def grouped(tasks: Sequence[Task], key: Callable[[Task], Hashable]) -> list[Group]:
    """Group tasks by `key`, longest total time first."""
    members: dict[Hashable, list[Task]] = {}
    for task in tasks:
        members.setdefault(key(task), []).append(task)
    times = [sum(task.duration_us for task in group) for group in members.values()]
    whole = sum(times) or 1.0
    groups = (Group(group, time, time / whole) for group, time in zip(members.values(), times, strict=True))
    return sorted(groups, key=lambda group: -group.duration_us)


def assumed_share(tasks: Sequence[Task]) -> float:
    """The share of the time at `reference` fidelity, which no calibration covers."""
    return sum(group.share for group in grouped(tasks, lambda t: t.fidelity) if group.tasks[0].fidelity == "reference")


def starts_us(tasks: Sequence[Task]) -> list[float]:
    """The start times of tasks that run back to back."""
    return list(itertools.accumulate((task.duration_us for task in tasks), initial=0.0))[:-1]


def task_ratio(task: Task) -> int:
    """The vector cores in each block of a mixed kernel, and 0 for any other task."""
    return int(task.attributes.get("task_ratio", 1)) if task.engine == "MIX_AIC" else 0


def cores_used(task: Task, chip: Chip, kind: str = "") -> int:
    """Of a mixed kernel, its cube cores, unless `kind` is "AIV"."""
    cores = {"AI_VECTOR_CORE": chip.vector_cores, "AI_CPU": chip.aicpu_cores}.get(task.engine, chip.cube_cores)
    return max(1, min(task.block_dim, cores)) * (task_ratio(task) if kind == "AIV" else 1)

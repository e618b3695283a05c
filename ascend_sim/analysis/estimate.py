"""Estimates a model's time and memory on a chip, with breakdowns, from a dry run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute.dry_run import DryRun, dry_run
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal, totals
from ascend_sim.profiling.task import NOT_CONVERTIBLE, Task


class TimeShare(NamedTuple):
    tasks: int
    duration_us: float


def _breakdown(tasks: Sequence[Task], key: Callable[[Task], str]) -> dict[str, TimeShare]:
    """Total the tasks by key, slowest group first."""
    return {key(group.tasks[0]): TimeShare(len(group.tasks), group.duration_us) for group in totals.grouped(tasks, key)}


class Estimate(NamedTuple):
    profile: Profile
    by_operator: dict[str, TimeShare]
    by_engine: dict[str, TimeShare]
    by_bound: dict[str, TimeShare]
    not_convertible: dict[str, list[str]]
    """Names of the tasks that the vendor's converter would refuse, by cause. The totals include them."""
    untimed_nodes: int
    """Nodes whose shapes or trip counts depend on data. If there are any, the totals are lower bounds."""
    refusals: list[str]
    """Why the vendor's parser would refuse the model."""
    can_run: bool
    """False if a node is not simulated."""
    gear: int | None
    """Its place among the gears, from 1."""
    variant: str = ""
    """What else tells it from the other estimates for its chip, such as "batch 8"."""

    @property
    def blockers(self) -> list[str]:
        return [*self.refusals, *self.not_convertible]

    @property
    def fits(self) -> bool:
        return self.profile.chip is None or memory_shortfall(self.profile, self.profile.chip) is None


def memory_shortfall(profile: Profile, chip: Chip) -> str | None:
    """Return a message if the model does not fit in memory."""
    if (peak := profile.peak_bytes or 0) <= chip.dram_bytes:
        return None
    return f"it needs {terminal.size(peak)} of memory, but {chip.name} has {terminal.size(chip.dram_bytes)}"


def estimate(compiler: Compiler, shapes: Mapping[str, Sequence[int]]) -> Estimate:
    return estimate_of(dry_run(compiler, shapes))


def estimate_of(planned: DryRun) -> Estimate:
    profile, shapes = planned.profile, planned.options.input_shapes
    if shortfall := memory_shortfall(profile, planned.device.chip):
        profile.notes.append(shortfall)
    refused = defaultdict(list)
    for task in profile.tasks:
        if task.reason.startswith(NOT_CONVERTIBLE):
            refused[task.reason.removeprefix(NOT_CONVERTIBLE)].append(task.name)
    return Estimate(
        profile, by_operator=_breakdown(profile.tasks, lambda task: task.op_type),
        by_engine=_breakdown(profile.tasks, lambda task: task.engine),
        by_bound=_breakdown(profile.tasks, lambda task: task.bound), not_convertible=dict(refused),
        untimed_nodes=len(planned.untimed),
        refusals=[each.note for each in planned.compiled.findings if each.is_blocker],
        can_run=not any(isinstance(error, NotModelled) for error in planned.visited.values()),
        gear=shapes.gears.index(shapes.chosen) + 1 if shapes.gears and shapes.chosen else None,
    )  # fmt: skip

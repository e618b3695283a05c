"""Upper bounds on what changes to a kernel would gain, from its commands and stalls."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.errors import SourceLine
from ascend_sim.profiling.gains.gain import Gain
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import pipe_activity, terminal, totals
from ascend_sim.profiling.reporting.pipe_activity import Tally, unit_of
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.task import Task
from ascend_sim.profiling.timeline import Timeline
from ascend_sim.timing.task_timing import rates

_MAX_KERNELS = 8
_SMALL_COPY = 4096  # bytes; a copy's fixed cost shows below about this size
_REREAD = 1.5
_WORK = {
    "S": "Do less scalar work", "V": "Do less vector work", "M": "Do less cube work", "MTE1": "Feed L0 less often",
    "MTE2": "Load fewer bytes", "MTE3": "Store fewer bytes", "FIX": "Drain fewer bytes from L0C",
}  # fmt: skip


class _Saving(NamedTuple):
    topic: str
    change: str
    evidence: str
    cycles: float


def _at(line: SourceLine) -> str:
    text = pipe_activity.source(line).strip()
    return pipe_activity.place(line) + f" ({text})" * bool(text)


class _Kernel:
    def __init__(self, task: Task, timeline: Timeline, chip: Chip) -> None:
        self.task, self.timeline, self.chip = task, timeline, chip
        self.tally, self.busy = Tally(timeline, pipe_activity.lanes(timeline)), pipe_activity.busy_pipes(task)
        self.used = totals.cores_used(task, chip)
        self.cores = chip.vector_cores if task.engine == "AI_VECTOR_CORE" else chip.cube_cores
        speeds = rates(chip)
        through_l2 = max(task.read_bytes / speeds.l2_read_rate, task.written_bytes / speeds.l2_write_rate)
        self.floor = min(max(task.dram_bytes / speeds.dram_rate, through_l2), task.cycles)
        """The cycles that the same bytes take, however the cores work."""
        ends: dict[int, float] = {}
        for span in timeline.spans:
            core = span.core // timeline.group_size
            ends[core] = max(ends.get(core, 0.0), span.end)
        is_whole = ends and not timeline.left_out
        self.mean_end = min(sum(ends.values()) / len(ends), task.cycles) if is_whole else float(task.cycles)
        """When an average core finishes."""

    def _top_line(self, cycles: dict[tuple[SourceLine, str], float], pipe: str) -> tuple[SourceLine, float] | None:
        lines = [(line, count) for (line, own), count in cycles.items() if own == pipe and count]
        return max(lines, key=lambda entry: entry[1], default=None)

    def launch(self) -> Iterator[_Saving]:
        if self.task.bound == "launch":
            launch_us = pipe_activity.launch_us(self.task, self.chip)
            evidence = f"The launch takes {terminal.duration(launch_us)}, and the work only "
            evidence += f"{terminal.duration(self.task.cycles / self.chip.mhz)}."
            yield _Saving("launch", "Fuse it with the kernel before or after it", evidence, launch_us * self.chip.mhz)

    def idle_cores(self) -> Iterator[_Saving]:
        task, idle = self.task, self.cores - self.used
        saved = task.cycles - max(self.mean_end * self.used / self.cores, self.floor)
        if idle:
            more_launch = idle * self.chip.timing("launch_us_per_block") * self.chip.mhz
            evidence = f"It launches {counted(task.block_dim, 'block')}, so {idle} of the {self.cores} cores are idle."
            yield _Saving("cores", f"Split the work over {self.cores} blocks", evidence, saved - more_launch)
        else:
            evidence = f"An average core ends after {self.mean_end:,.0f} cycles, and the last after {task.cycles:,}."
            if task.block_dim % self.cores:
                evidence += f" {task.block_dim:,} blocks do not divide among {self.cores} cores."
            yield _Saving("cores", "Give the cores equal work", evidence, saved)

    def overlap(self, pipe: str) -> Iterator[_Saving]:
        if len(self.busy) < 2:
            return
        evidence = f"The busiest pipe, {pipe}, works for only {self.busy[pipe] / self.mean_end:.0%} of a core's time."
        if stall := self._top_line(self.tally.stalled, pipe):
            evidence += f" It stalls for {stall[1]:,.0f} cycles at {_at(stall[0])}."
        change = "Overlap the pipes, with more buffers or tiles, or fewer waits"
        yield _Saving("overlap", change, evidence, self._on_last_core(self.mean_end - self.busy[pipe]))

    def _on_last_core(self, cycles: float, floor: float | None = None) -> float:
        """What an average core saves, scaled to the core that ends last."""
        return min(
            cycles * self.task.cycles / self.mean_end, self.task.cycles - (self.floor if floor is None else floor)
        )

    def work(self, pipe: str) -> Iterator[_Saving]:
        """Less work on a pipe gains until the next busiest pipe bounds the kernel."""
        task, unit, top = self.task, unit_of(pipe), self._top_line(self.tally.busy, pipe)
        room = self.mean_end - max((busy for other, busy in self.busy.items() if other != pipe), default=0)
        evidence = f"{pipe} is busy for {self.busy[pipe] / self.mean_end:.0%} of a core's time"
        evidence += f", and longest at {_at(top[0])}." if top else "."
        if unit not in ("MTE2", "MTE3"):
            cycles = top[1] if top and not self.timeline.left_out else self.busy[pipe]
            where = f" at {pipe_activity.place(top[0])}" if top else ""
            yield _Saving(pipe, _WORK[unit] + where, evidence, self._on_last_core(min(cycles, room)))
            return
        moved = task.read_bytes if unit == "MTE2" else task.written_bytes
        copies = sum(count for (_, own), count in self.tally.commands.items() if unit_of(own) == unit)
        held = sum(dtypes.of(each.dtype).nbytes(math.prod(each.shape)) for each in task.inputs)
        if copies and 0 < moved / copies < _SMALL_COPY and not self.timeline.left_out:
            rate = rates(self.chip).core_read_rate if unit == "MTE2" else rates(self.chip).core_write_rate
            change = f"{'Load' if unit == 'MTE2' else 'Store'} more than {terminal.size(moved // copies)} at a time"
            saved = self.busy[pipe] - moved / self.used / rate / (self.timeline.group_size)
            yield _Saving(pipe, change, evidence, self._on_last_core(saved))
        elif unit == "MTE2" and moved > _REREAD * held:
            evidence = f"It loads {terminal.size(moved)}, but its tensors hold {terminal.size(held)}. {evidence}"
            saved = min(self.busy[pipe] * (1 - held / moved), room)
            yield _Saving(pipe, "Reuse what is loaded, with larger tiles", evidence, self._on_last_core(saved, 0))
        elif moved:
            bound = f"{task.bound} bounds the kernel. " * (task.bound in ("DRAM", "L2"))
            change = f"{_WORK[unit]}: halve the {terminal.size(moved)}, with a narrower type or by fusing kernels"
            yield _Saving(pipe, change, bound + evidence, self._on_last_core(min(self.busy[pipe] / 2, room), 0))

    def savings(self) -> Iterator[_Saving]:
        yield from self.launch()
        if self.busy and self.mean_end:
            busiest = sorted(self.busy, key=lambda pipe: -self.busy[pipe])
            yield from (*self.idle_cores(), *self.overlap(busiest[0]), *self.work(busiest[0]))
            yield from (saving for pipe in busiest[1:2] for saving in self.work(pipe))


def gains(profile: Profile, chip: Chip) -> Iterator[Gain]:
    """A kernel with several launches is judged by its slowest."""
    kernels = totals.grouped([task for task in profile.tasks if task.timeline], lambda task: task.op_type)
    for group in kernels[:_MAX_KERNELS]:
        task = max(group.tasks, key=lambda task: task.duration_us)
        assert task.timeline is not None
        name = f"{task.name}: " * (len(group.tasks) < len(profile.tasks))
        for topic, change, evidence, cycles in _Kernel(task, task.timeline, chip).savings() if task.duration_us else ():
            saved_us = cycles / chip.mhz * group.duration_us / task.duration_us
            yield Gain(f"{name}{topic}", name + change, evidence, saved_us, saved_us / profile.duration_us)

"""Upper bounds on what changes to a kernel would gain, from its commands and stalls."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.profiling.gains.gain import Gain
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import pipe_activity, terminal, totals
from ascend_sim.profiling.reporting.pipe_activity import Tally, place, unit_of
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.task import Task
from ascend_sim.profiling.timeline import Timeline
from ascend_sim.timing.task_timing import rates

_MAX_KERNELS = 8
_SMALL_COPY = 4096  # bytes; a copy's fixed cost shows below about this size
_REREAD = 1.5  # times the bytes of its tensors
_FULL = 0.9  # of a core's time; such a pipe has nothing to overlap
_COPY_PIPES = "MTE2", "MTE3"
_WORK = {
    "S": "Do less scalar work", "V": "Do less vector work", "M": "Do less cube work", "MTE1": "Feed L0 less often",
    "FIX": "Drain fewer bytes from L0C",
}  # fmt: skip


class _Saving(NamedTuple):
    topic: str
    change: str
    evidence: str
    cycles: float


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

    def _least_busy(self, pipe: str) -> float:
        """The cycles that a pipe needs however it is fed. A copy's cycles include waits that other copies can hide."""
        task, speeds = self.task, rates(self.chip)
        if unit_of(pipe) not in _COPY_PIPES:
            return self.busy[pipe]
        if task.engine != "AI_VECTOR_CORE":  # its bytes are not counted by pipe
            return 0.0
        whole = (
            task.read_bytes / speeds.core_read_rate if pipe == "MTE2" else task.written_bytes / speeds.core_write_rate
        )
        return min(whole / self.used, self.busy[pipe])

    def _on_last_core(self, cycles: float, floor: float) -> float:
        """What an average core saves, scaled to the core that ends last."""
        return min(cycles * self.task.cycles / self.mean_end, self.task.cycles - floor)

    def overlap(self, pipe: str) -> Iterator[_Saving]:
        if len(self.busy) < 2 or self.busy[pipe] > _FULL * self.mean_end:
            return
        evidence = f"The busiest pipe, {pipe}, works for only {self.busy[pipe] / self.task.cycles:.0%} of the cycles."
        stalls = {key: cycles for key, cycles in self.tally.stalled.items() if cycles}
        if own := {key: cycles for key, cycles in stalls.items() if key[1] == pipe} or stalls:
            (line, stalled), cycles = max(own.items(), key=lambda item: item[1])
            evidence += f" {stalled} stalls for {cycles:,.0f} cycles at {place(line)}."
        saved = self._on_last_core(self.mean_end - max(map(self._least_busy, self.busy)), self.floor)
        yield _Saving("overlap", "Overlap the pipes, with more buffers or fewer waits", evidence, saved)

    def work(self, pipe: str) -> Iterator[_Saving]:
        """Less work at a pipe's busiest line gains until another pipe bounds the kernel."""
        task, unit, is_whole = self.task, unit_of(pipe), not self.timeline.left_out
        lines = {line: cycles for (line, own), cycles in self.tally.busy.items() if own == pipe and cycles}
        top = max(lines, key=lines.__getitem__, default=None)
        at, cycles = f" at {place(top)}" if top else "", lines[top] if top and is_whole else self.busy[pipe]
        room = self.mean_end - max((self._least_busy(other) for other in self.busy if other != pipe), default=0)
        evidence = f"{pipe} is busy for {self.busy[pipe] / task.cycles:.0%} of the cycles"
        evidence += f", and that line has {min(cycles / self.busy[pipe], 1):.0%} of them." if len(lines) > 1 else "."
        if unit not in _COPY_PIPES:
            yield _Saving(pipe, _WORK[unit] + at, evidence, self._on_last_core(min(cycles, room), self.floor))
            return
        verb, moved = ("Load", task.read_bytes) if unit == "MTE2" else ("Store", task.written_bytes)
        copies = sum(count for (_, own), count in self.tally.commands.items() if own == pipe)
        held = sum(dtypes.of(each.dtype).nbytes(math.prod(each.shape)) for each in task.inputs)
        if task.engine == "AI_VECTOR_CORE" and is_whole and copies and 0 < moved / copies < _SMALL_COPY:
            evidence = f"Its {copies:,} copies move {terminal.size(moved // copies)} each. {evidence}"
            saved = self._on_last_core(self.mean_end - self._least_busy(pipe), self.floor)
            yield _Saving("tiles", f"{verb} larger tiles{at}", evidence, saved)
        elif unit == "MTE2" and moved > _REREAD * held:
            evidence = (
                f"The kernel loads {terminal.size(moved)}, but its tensors hold {terminal.size(held)}. {evidence}"
            )
            saved = self._on_last_core(min(self.busy[pipe], room), 0)
            yield _Saving("reuse", f"Reuse what is loaded{at}, with larger tiles", evidence, saved)
        elif moved:
            bound = f"{task.bound} bounds it, and " * (task.bound in ("DRAM", "L2"))
            evidence = f"{bound}the kernel {verb.lower()}s {terminal.size(moved)} in all. {evidence}"
            saved = self._on_last_core(min(cycles / 2, room), 0)
            yield _Saving(pipe, f"{verb} half as many bytes{at}", evidence[0].upper() + evidence[1:], saved)

    def savings(self) -> Iterator[_Saving]:
        yield from self.launch()
        if self.busy and self.mean_end:
            busiest = sorted(self.busy, key=lambda pipe: -self.busy[pipe])
            yield from (*self.idle_cores(), *self.overlap(busiest[0]), *self.work(busiest[0]))
            if busiest[1:] and self.busy[busiest[0]] <= _FULL * self.mean_end:
                yield from self.work(busiest[1])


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

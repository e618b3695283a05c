"""Prepares a task's pipe activity for the trace and the HTML page."""

from __future__ import annotations

import itertools
import os
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.errors import SourceLine
from ascend_sim.launch import call_sites
from ascend_sim.profiling.task import Task
from ascend_sim.profiling.timeline import Span, Timeline

UNITS = ("S", "MTE2", "MTE1", "M", "FIX", "V", "MTE3")  # in dataflow order
PIPES = (*UNITS, *(f"{kind} {unit}" for kind in ("AIC", "AIV") for unit in UNITS))  # the others are a mixed kernel's


class Lane(NamedTuple):
    core: int
    pipe: str
    is_stall: bool


class Interval(NamedTuple):
    """The cycles in which a command ran or stalled."""

    start: float
    end: float
    span: Span


def kind_of(pipe: str) -> str:
    """The kind of core that a mixed kernel's pipe belongs to, "AIC" or "AIV". It is "" in other kernels."""
    return pipe.rpartition(" ")[0]


def unit_of(pipe: str) -> str:
    return pipe.rpartition(" ")[2]


def launch_us(task: Task, chip: Chip) -> float:
    """The launch overhead, during which no core works. It is drawn first."""
    return max(task.duration_us - task.cycles / chip.mhz, 0.0)


def busy_pipes(task: Task) -> dict[str, int]:
    """The busy cycles of each active pipe, in an average core."""
    return {pipe: min(busy, task.cycles) for pipe in PIPES if (busy := task.pipe_cycles.get(pipe))}


def commands(timeline: Timeline) -> list[Span]:
    """The spans without each block's final wait, which drains the pipes and has no source line to blame."""
    followed = itertools.zip_longest(timeline.spans, timeline.spans[1:])
    return [span for span, after in followed if span.command != "wait" or (after and after[:2] == span[:2])]


def lanes(timeline: Timeline) -> dict[Lane, list[Interval]]:
    """Group the commands and their stalls by core and pipe, in time order.

    Latencies overlap on a pipe, so each cycle goes to the first command that covers it.
    """
    found: dict[Lane, list[Interval]] = {}
    free_at: dict[tuple[int, str], float] = {}
    for span in sorted(commands(timeline), key=lambda span: span.start):
        for is_stall, start, end in ((True, span.start - span.wait, span.start), (False, span.start, span.end)):
            start = max(start, free_at.get((span.core, span.pipe), 0.0))
            if end > start:
                found.setdefault(Lane(span.core, span.pipe, is_stall), []).append(Interval(start, end, span))
                free_at[span.core, span.pipe] = end
    order = sorted(found, key=lambda lane: (lane.core, PIPES.index(lane.pipe), lane.is_stall))
    return {lane: found[lane] for lane in order}


def source_lines(timeline: Timeline) -> dict[int, SourceLine]:
    return {site: SourceLine(*line) for site, line in timeline.lines.items()}


class Tally:
    """Cycles by source line and pipe, in an average core."""

    def __init__(self, timeline: Timeline, lanes: Mapping[Lane, list[Interval]]) -> None:
        kinds = Counter(kind for kind, _ in {(kind_of(span.pipe), span.core) for span in timeline.spans})
        self.cores = {pipe: kinds[kind_of(pipe)] for pipe in PIPES}
        """By pipe: the cores of its kind."""
        lines = source_lines(timeline)
        self.commands = Counter((lines[span.site], span.pipe) for span in commands(timeline))
        self.busy, self.stalled = dict.fromkeys(self.commands, 0.0), dict.fromkeys(self.commands, 0.0)
        for lane, intervals in lanes.items():
            cycles = self.stalled if lane.is_stall else self.busy
            for start, end, span in intervals:
                cycles[lines[span.site], lane.pipe] += (end - start) / self.cores[lane.pipe]


def place(line: SourceLine) -> str:
    """`file:line`, without the folder, so that reports match across machines."""
    return f"{os.path.basename(line.file)}:{line.line}"


def source(line: SourceLine) -> str:
    """The line's text, or "" if there is no such file."""
    return call_sites.source_line(*line).rstrip().expandtabs(4)

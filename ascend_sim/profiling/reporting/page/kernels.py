"""The page's sections for each kernel: pipe utilisation, a timeline, and stalls by source line."""

from __future__ import annotations

import itertools
import os
import textwrap
from collections.abc import Iterator, Sequence

from ascend_sim.errors import SourceLine
from ascend_sim.profiling.reporting import pipe_activity, totals
from ascend_sim.profiling.reporting.page import timelines
from ascend_sim.profiling.reporting.page.labels import PIPES
from ascend_sim.profiling.reporting.page.markup import Content, Markup, keyed, meter, section, table, tag
from ascend_sim.profiling.reporting.pipe_activity import Tally
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.task import Task
from ascend_sim.profiling.timeline import Timeline

_COLUMNS = ("Pipe", "Commands", "Busy", "Stalled")
_MAX_KERNELS = 8
_MAX_GAP = 4  # lines that issue nothing, and are shown for their context


def _meter(cycles: float, task: Task, colour: str) -> Content:
    return meter(cycles / max(task.cycles, 1), colour, f"{cycles:,.0f}") if cycles else None


def _pipe_use(task: Task) -> Markup:
    keys = (
        keyed(PIPES[pipe].colour, (f"{PIPES[pipe].label} ", tag("b", f"{busy / max(task.cycles, 1):.0%}"), " busy"))
        for pipe, busy in pipe_activity.busy_pipes(task).items()
    )
    return tag("div.keys", keys)


def _listing(file: str, task: Task, tally: Tally) -> Iterator[tuple[Content, ...]]:
    issuing = sorted({line.line for line, _ in tally.commands if line.file == file})
    between = (range(a + 1, b) for a, b in itertools.pairwise(issuing) if b - a <= _MAX_GAP + 1)
    numbers = sorted([*issuing, *itertools.chain.from_iterable(between)])
    texts = textwrap.dedent("\n".join(pipe_activity.source(SourceLine(file, number)) for number in numbers)).split("\n")
    for number, text in zip(numbers, texts, strict=True):
        keys = [key for pipe in PIPES if (key := (SourceLine(file, number), pipe)) in tally.commands]
        if text and not keys:
            yield tag("span.quiet", str(number)), tag("code.quiet", text), None, None, None, None
        for key in keys:
            style, is_first = PIPES[key[1]], key is keys[0]
            yield (
                tag("span.quiet", str(number)) if is_first else None, tag("code", text) if is_first else None,
                style.key, f"{tally.commands[key] / tally.cores[key[1]]:,.1f}".removesuffix(".0"),
                _meter(tally.busy[key], task, style.colour), _meter(tally.stalled[key], task, "stall"),
            )  # fmt: skip


def _kernel(task: Task, timeline: Timeline, launches: int, is_alone: bool) -> Content:
    lanes = pipe_activity.lanes(timeline)
    tally = Tally(timeline, lanes)
    lead = f"The slowest of its {launches:,} launches. " if launches > 1 else ""
    lead += f"{counted(task.block_dim, 'block')} in {counted(task.cycles, 'cycle')}. "
    lead += "Red marks a stall: the pipe is idle, and waits for a flag, a barrier or an operand."
    if timeline.left_out:
        lead += f" Each block keeps only its first commands, so {timeline.left_out:,} are missing here and below."
    listings = (
        table(("Line", os.path.basename(file), *_COLUMNS), _listing(file, task, tally), "><<>>>")
        for file in dict.fromkeys(line.file for line, _ in tally.commands)
    )
    title = "" if is_alone else f" of {task.name}"
    return (
        section(f"Pipes{title}", lead, _pipe_use(task), timelines.of_commands(timeline, lanes, task.cycles)),
        section(
            f"Source lines{title}", "Cycles in an average core. A stall counts at the line that had to wait.",
            tag("div.listing", listings),
        ) if tally.commands else None,
    )  # fmt: skip


def sections(tasks: Sequence[Task]) -> Iterator[Content]:
    groups = totals.grouped([task for task in tasks if task.timeline], lambda task: task.op_type)
    for group in groups[:_MAX_KERNELS]:
        task = max(group.tasks, key=lambda task: task.duration_us)
        assert task.timeline is not None
        yield _kernel(task, task.timeline, len(group.tasks), is_alone=len(tasks) == 1)
    if rest := groups[_MAX_KERNELS:]:
        yield tag("p.lead", f"trace.json has the commands of {counted(len(rest), 'more kernel')}.")

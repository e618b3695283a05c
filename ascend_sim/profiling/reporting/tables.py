"""Formats tasks as text tables."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ascend_sim.profiling.reporting import terminal, totals
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.reporting.terminal import counted, paragraph, printable

if TYPE_CHECKING:
    from ascend_sim.profiling.profile import Profile
    from ascend_sim.profiling.task import Operand, Task

_HEADING = ("Task", "Engine", "Why", "Fidelity", "Blocks", "Cycles", "Time/us")
_ALIGNMENTS = "<<<<>>>"
_MIN_NAME_WIDTH = 8
_SUMMARY_ABOVE, _MAX_SLOWEST = 20, 5
FIDELITIES = {
    "instruction": "values and cycles from the same simulated instructions",
    "tile": "values from the host, cycles from the tile schedule",
    "reference": "values from the host, time estimated",
}


def _operands(operands: Sequence[Operand]) -> str:
    runs = ((operand, len(list(same))) for operand, same in itertools.groupby(operands))
    return ", ".join(
        f"{count} x {operand}" if count > 2 else ", ".join([str(operand)] * count) for operand, count in runs
    )


def signature(task: Task) -> str:
    fused = task.attributes.get("fused")
    operator = f"{task.op_type}({'+'.join(fused.values())})" if isinstance(fused, Mapping) else task.op_type
    parts = printable(operator), _operands(task.inputs), task.outputs and f"-> {_operands(task.outputs)}"
    return " ".join(part for part in parts if part)


def _figures(tasks: Sequence[Task]) -> tuple[str, str]:
    return f"{sum(task.cycles for task in tasks):,}", f"{sum(task.duration_us for task in tasks):,.2f}"


def _totals(tasks: Sequence[Task]) -> list[tuple[str, ...]]:
    engines = sorted({task.engine for task in tasks}, reverse=True)
    groups = [(engine, [task for task in tasks if task.engine == engine]) for engine in engines]
    rows = [(counted(len(group), "task"), engine, "", "", "", *_figures(group)) for engine, group in groups]
    return [*(rows if len(rows) > 1 else []), ("Total", "", "", "", "", *_figures(tasks))]


def _grid(tasks: Sequence[Task], marks: dict[str, str], width: int) -> list[str]:
    """One line for each task if the page is wide enough. If not, its operator and shapes go on a second."""
    rows = [
        (printable(task.name), task.engine, marks[task.reason], task.fidelity, str(task.block_dim), *_figures([task]))
        for task in tasks
    ]
    signatures, sums = [signature(task) for task in tasks], _totals(tasks)
    widths = terminal.column_widths([_HEADING, *rows, *sums])
    wide = [*widths, max(map(terminal.cells, ["Operator", *signatures]))]

    if terminal.span(wide) <= width:
        rule = "-" * terminal.span(wide)
        heading, *body = (
            terminal.line((*row, last), wide, _ALIGNMENTS + "<")
            for row, last in zip([_HEADING, *rows], ["Operator", *signatures], strict=True)
        )
    else:
        widths[0] = min(widths[0], max(widths[0] + width - terminal.span(widths), _MIN_NAME_WIDTH))
        rule, heading, body = "-" * terminal.span(widths), terminal.line(_HEADING, widths, _ALIGNMENTS), []
        for (name, *rest), last in zip(rows, signatures, strict=True):
            if terminal.cells(name) > widths[0]:
                body.append(name)
                name = ""
            body += [terminal.line((name, *rest), widths, _ALIGNMENTS), *paragraph(last, width, "  ", "    ")]
    return [heading, rule, *body, rule, *(terminal.line(row, widths, _ALIGNMENTS) for row in sums)]


def _time_summary(tasks: Sequence[Task]) -> list[str]:
    """Names come last, so that a long one pushes no figure off the page."""

    def table(groups: Sequence[totals.Group], fields: Mapping[str, str]) -> list[str]:
        rows = [
            (f"{time_us:,.2f}", f"{share:.1%}", f"{len(alike):,}", *(printable(getattr(alike[0], f)) for f in fields))
            for alike, time_us, share in groups
        ]
        return [*terminal.table([("Time/us", "Share", "Tasks", *fields.values())], rows, ">>><<"), ""]

    types, shapes = totals.grouped(tasks, lambda task: (task.op_type, task.engine)), totals.grouped(tasks, signature)
    return [
        *table(types, {"engine": "Engine", "op_type": "Operator type"}),
        *table(shapes[:_MAX_SLOWEST], {"bound": "Bound", "name": "Slowest, with those of the same type and shapes"}),
    ]


def _closing_lines(profile: Profile, width: int) -> list[str]:
    """Lines for the time, the peak memory and the notes."""
    notes = [f"Note: {printable(note)}." for note in profile.notes]
    if profile.peak_bytes is not None and profile.weight_bytes is not None:
        peak, weights = terminal.size(profile.peak_bytes), terminal.size(profile.weight_bytes)
        notes.insert(0, f"Peak memory: {peak}, of which {weights} are weights.")
    if profile.tasks:
        notes.insert(0, f"Time: {terminal.likely(profile.duration_us, profile.duration_range_us)}.")
    return [line for sentence in notes for line in paragraph(sentence, width)]


def task_table(profile: Profile, width: int) -> str:
    """The tasks in launch order, with totals, and footnotes on the choice of engine."""
    tasks, closing = profile.tasks, _closing_lines(profile, width)
    title = f"{counted(len(tasks), 'task')} on {printable(profile.soc)}"
    if not tasks:
        return "\n".join([title, *closing])
    reasons = dict.fromkeys(task.reason for task in tasks)
    marks = {reason: f"[{number}]" for number, reason in enumerate(reasons, 1)}
    lines = [title, "", *_grid(tasks, marks, width), ""]
    for reason, mark in marks.items():
        lines += paragraph(printable(reason), width, f"{mark:<{len(str(len(marks))) + 2}} ")
    lines.append("")
    if len(tasks) > _SUMMARY_ABOVE:
        lines += _time_summary(tasks)
    used = {task.fidelity for task in tasks}
    for fidelity, meaning in FIDELITIES.items():
        if fidelity in used:
            lines += paragraph(meaning, width, f"{fidelity + ':':<13}")
    return "\n".join([*lines, *closing, *paragraph(trust(profile.chip).statement, width)])


def task_facts(task: Task) -> dict[str, str]:
    """Everything about one task, by label."""
    facts = {
        "operator": signature(task),
        "engine": f"{task.engine}, {counted(task.block_dim, 'block')}: {task.reason}",
        "fidelity": f"{task.fidelity}: {FIDELITIES[task.fidelity]}",
        "time": f"{counted(task.cycles, 'cycle')}; {task.duration_us:,.2f} us with the launch",
        "bound by": task.bound,
        "busy cycles": ", ".join(f"{pipe}={cycles:,}" for pipe, cycles in task.pipe_cycles.items() if cycles),
        "attributes": ", ".join(f"{key}={value}" for key, value in task.attributes.items()),
    }
    return {label: fact for label, fact in facts.items() if fact}


def task_summary(task: Task, width: int) -> str:
    lines = [printable(task.name)]
    for label, fact in task_facts(task).items():
        lines += paragraph(printable(fact), width, f"  {label:<13}")
    return "\n".join([*lines, *paragraph(trust(None).statement, width)])

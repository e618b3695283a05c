"""The page's tables."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim.profiling.reporting import tables, totals
from ascend_sim.profiling.reporting.page import labels
from ascend_sim.profiling.reporting.page.labels import ENGINES
from ascend_sim.profiling.reporting.page.markup import Content, folded, keyed, meter, section, table, tag
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.reporting.totals import Group
from ascend_sim.profiling.task import NOT_CONVERTIBLE, Task

_MAX_TYPES, _MAX_SLOWEST, _MAX_NAMES = 10, 10, 3
_TIME = f"Time, {labels.MICROSECONDS}"


def _figures(group: Group, colour: str) -> tuple[Content, ...]:
    return f"{len(group.tasks):,}", f"{group.duration_us:,.1f}", meter(group.share, colour, f"{group.share:.1%}")


def by_type(tasks: Sequence[Task]) -> Content:
    if len(tasks) < 2:
        return None
    groups = totals.grouped(tasks, lambda task: (task.op_type, task.engine))
    rows = [
        (tag("div.name", group.tasks[0].op_type), *_figures(group, ENGINES[group.tasks[0].engine].colour))
        for group in groups
    ]
    hidden = len(rows) - _MAX_TYPES
    shown, rest = (
        table(("Type", "Tasks", _TIME, "Share"), part, "<>>>") for part in (rows[:_MAX_TYPES], rows[_MAX_TYPES:])
    )
    more = tag("details", tag("summary", counted(hidden, "more type")), rest) if hidden > 0 else None
    return section("Operator types", "Time with the launch, coloured by engine.", shown, more)


def slowest(tasks: Sequence[Task]) -> Content:
    if len(tasks) < 2:
        return None
    rows = []
    for group in totals.grouped(tasks, tables.signature)[:_MAX_SLOWEST]:
        task = max(group.tasks, key=lambda task: task.duration_us)
        others = tag("span.quiet", f" and {len(group.tasks) - 1:,} like it") if len(group.tasks) > 1 else None
        style, name = ENGINES[task.engine], tag("div.name", task.name, others, tag("small", tables.signature(task)))
        rows.append((name, style.key, tag("span.key", labels.bound(task.bound)), *_figures(group, style.colour)))
    bounds = ", ".join(
        f"{labels.bound(group.tasks[0].bound)} {group.share:.0%}"
        for group in totals.grouped(tasks, lambda task: task.bound)
    )
    lead = f"Tasks of one type and shape count together. All the time, by what bounds it: {bounds}."
    listed = table(("Task", "Engine", "Bound by", "Tasks", _TIME, "Share"), rows, "<<<>>>")
    return section("Slowest operators", lead, listed)


def _aicpu_row(group: Group) -> tuple[Content, ...]:
    reason = group.tasks[0].reason
    is_blocked = reason.startswith(NOT_CONVERTIBLE)
    why = tag("div.name", reason.removeprefix(NOT_CONVERTIBLE))
    nodes = [
        tag("div.name", name, " ", tag("span.quiet", op_type))
        for name, op_type in dict.fromkeys((task.name, task.op_type) for task in group.tasks)
    ]
    flag = keyed("stall", tag("b", "Not convertible")) if is_blocked else None
    return (flag, why), folded(nodes, _MAX_NAMES, "node"), *_figures(group, "stall" if is_blocked else "aicpu")


def on_aicpu(tasks: Sequence[Task]) -> Content:
    groups = totals.grouped(tasks, lambda task: (task.engine, task.reason))
    rows = [_aicpu_row(group) for group in groups if group.tasks[0].engine == "AI_CPU"]
    lead = "These run on the chip's general-purpose cores, where a launch costs far more."
    return section("AICPU", lead, table(("Why", "Nodes", "Tasks", _TIME, "Share"), rows, "<<>>>")) if rows else None


def by_fidelity(tasks: Sequence[Task]) -> Content:
    rows = [
        (tag("div.name", fidelity, tag("small", tables.FIDELITIES[fidelity])), *_figures(group, "scalar"))
        for group in totals.grouped(tasks, lambda task: task.fidelity)
        for fidelity in [group.tasks[0].fidelity]
    ]
    listed = table(("Fidelity", "Tasks", _TIME, "Share"), rows, "<>>>")
    return section("Fidelity", "How each task was simulated.", listed) if rows else None

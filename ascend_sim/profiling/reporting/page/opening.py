"""The top of the page: what was timed, the answer, and the changes that would gain most."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from ascend_sim.chips import Chip
from ascend_sim.profiling import gains
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal, totals
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.reporting.page import labels
from ascend_sim.profiling.reporting.page.labels import DOT, ENGINES
from ascend_sim.profiling.reporting.page.markup import Content, Markup, folded, keyed, section, tag
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.task import NOT_CONVERTIBLE, Task

_MAX_INPUTS = 6
_CODE = re.compile(r"(`ascend-sim \w+`|--[a-z][\w=-]{1,30})")


def _note(colour: str, title: str, words: str) -> Markup:
    return tag(f"p.note.{colour}", tag("b", title), " ", words)


def _engine_split(tasks: Sequence[Task]) -> Content:
    groups = [(ENGINES[group.tasks[0].engine], group) for group in totals.grouped(tasks, lambda task: task.engine)]
    bars = (tag(f"i.{style.colour}", style=f"flex:{100 * group.share:.3f}") for style, group in groups)
    keys = (
        keyed(style.colour, (f"{style.label} {group.share:.0%} ", tag("span.quiet", counted(len(group.tasks), "task"))))
        for style, group in groups
    )
    return (tag("div.split", bars), tag("div.keys", keys)) if len(tasks) > 1 else None


def _inputs(profile: Profile) -> Content:
    """A model's inputs, or the tensors of the only operator or kernel."""
    listed, label = terminal.shapes(profile.input_shapes), "Inputs"
    if not listed and len({task.op_type for task in profile.tasks}) == 1:
        slowest = max(profile.tasks, key=lambda task: task.duration_us)
        listed, label = list(map(str, slowest.inputs)), "Tensors" if slowest.timeline else label
    shown = folded([tag("code", each) for each in listed], _MAX_INPUTS, "shape")
    return tag("div.inputs", tag("span.quiet", label), shown) if listed else None


def _figures(profile: Profile, chip: Chip) -> Iterator[tuple[str, str, str]]:
    """Yield each label, its figure, and the words below it."""
    tasks, time_us, bounds = profile.tasks, profile.duration_us, profile.duration_range_us
    yield "Time", labels.duration(time_us), labels.with_micro(f"likely {terminal.duration_range(bounds, time_us)}")
    if profile.batch_size and (rate := profile.samples_per_second):
        likely = terminal.between(terminal.rate_range(profile.batch_size, bounds))
        yield f"Samples/s at batch {profile.batch_size:,}", terminal.rate(rate), f"likely {likely}"
    elif profile.input_shapes and time_us:
        yield "Runs a second", terminal.rate(1e6 / time_us), "the batch axis cannot be told"
    yield "Assumed time", f"{totals.assumed_share(tasks):.0%}", "at reference fidelity"
    if profile.peak_bytes is not None:
        yield "Peak memory", terminal.size(profile.peak_bytes), f"of {terminal.size(chip.dram_bytes)}"
    if len(tasks) == 1:
        yield "Cycles", f"{tasks[0].cycles:,}", f"in {counted(tasks[0].block_dim, 'block')}"
    for top in totals.grouped(tasks, lambda task: task.bound)[:1]:
        share = f"in {top.share:.0%} of the time" * (len(tasks) > 1)
        yield "Bound by", labels.bound(top.tasks[0].bound), share


def _prose(text: str) -> Content:
    """Set flags and commands as code, so that no line breaks inside one."""
    parts = _CODE.split(labels.with_micro(text))
    return [tag("code", part.strip("`")) if at % 2 else part for at, part in enumerate(parts)]


def _gain(gain: gains.Gain) -> Markup:
    how = "upper bound" if gain.is_upper_bound else "simulated"
    amount = tag("div.amount", tag("b", gain.amount), tag("small", f"{labels.duration(gain.saved_us)}, {how}"))
    return tag("li", amount, tag("div.name", tag("b", _prose(gain.change)), tag("p.quiet", _prose(gain.evidence))))


def changes(profile: Profile, chip: Chip) -> Content:
    title = "What would gain most"
    if not (found := gains.best(profile, chip)):
        return section(title, f"No change that the simulator knows would save {gains.MIN_SHARE:.0%} of the time.")
    lead = "The share of the time that each change would save by itself."
    lead += " A real change saves less than an upper bound." * any(gain.is_upper_bound for gain in found)
    return section(title, lead, tag("ol.gains", map(_gain, found)))


def summary(profile: Profile, chip: Chip, title: str) -> Markup:
    cores = counted(chip.cube_cores, "core")
    if chip.family.has_split_cores:
        cores = f"{chip.cube_cores} cube and {counted(chip.vector_cores, 'vector core')}"
    notes = []
    if blocked := sum(task.reason.startswith(NOT_CONVERTIBLE) for task in profile.tasks):
        text = (
            f"The vendor has no kernel for {counted(blocked, 'task')}, listed under AICPU, so a chip cannot run this."
        )
        notes.append(_note("stall", "Not convertible.", text))
    notes += [_note("aicpu", "Note:", f"{note}.") for note in profile.notes]
    figures = (
        tag("div", tag("dt", label), tag("dd", figure), tag("dd.below", below))
        for label, figure, below in _figures(profile, chip)
    )
    return tag(
        "header",
        tag("h1", title),
        tag("p.quiet", DOT.join(filter(None, (chip.name, chip.product, f"{cores} at {chip.mhz:,g} MHz")))),
        _inputs(profile),
        tag("dl.figures", figures),
        _engine_split(profile.tasks),
        notes,
        _note("scalar", "How far to trust this.", trust(chip).statement),
    )

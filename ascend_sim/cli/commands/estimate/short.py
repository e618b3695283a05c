"""The short report of `estimate`."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ascend_sim import chips
from ascend_sim.cli.common import models, short_report
from ascend_sim.cli.common.next_command import next_command
from ascend_sim.cli.common.report import heading
from ascend_sim.cli.common.short_report import Group, bullet, some_of
from ascend_sim.graph.onnx.input_shapes import spelled
from ascend_sim.profiling.reporting import terminal, totals
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.reporting.terminal import counted, printable

if TYPE_CHECKING:
    from ascend_sim.analysis.estimate import Estimate
    from ascend_sim.cli.commands.estimate.planning import Plan
    from ascend_sim.profiling.gains import Gain

_SIDE_BY_SIDE = "Side by side; the rest of this report is for the one that does most in a second"
_MAX_TYPES, _MAX_NOTES, _MAX_FLAGS_LENGTH = 5, 3, 200


class Parts(NamedTuple):
    """What differs between the report on runs and the one on a decoder's tokens."""

    answer: list[str]
    table: list[Group]
    notes: list[str]


def leader(found: Sequence[Estimate]) -> int:
    """The estimate that answers: of those that convert and fit, if any do, the one with the most samples a second."""

    def rank(each: Estimate) -> tuple[bool, bool, float, float]:
        return each.fits, not each.blockers, each.profile.samples_per_second or 0, -each.profile.duration_us

    return max(range(len(found)), key=lambda at: rank(found[at]))


def converts(found: Sequence[Estimate]) -> str:
    count = len({cause for each in found for cause in each.blockers})
    return f"It will not convert ({counted(count, 'blocker')})" if count else "No known blocker"


def where(found: Estimate) -> str:
    return found.profile.soc + f" #{found.gear}" * bool(found.gear)


def _answer(found: Estimate) -> list[str]:
    profile, is_bound = found.profile, bool(found.untimed_nodes)
    time_us, bounds = profile.duration_us, profile.duration_range_us
    time = f"{'at least ' * is_bound}{terminal.duration(time_us)} (likely {terminal.duration_range(bounds, time_us)})"
    if profile.batch_size and (rate := profile.samples_per_second):
        likely = terminal.between(terminal.rate_range(profile.batch_size, bounds))
        speed = f"{terminal.rate(rate)} samples a second (likely {likely}), at batch {profile.batch_size:,}"
    else:
        speed = f"{terminal.rate(1e6 / time_us)} runs a second; the batch axis cannot be told" if time_us else ""
    speed = "At most " * is_bound + speed if speed else "It has no task"
    assert profile.chip is not None
    sizes = f"{terminal.size(profile.peak_bytes or 0)} of {terminal.size(profile.chip.dram_bytes)}"
    memory = f"It {'fits' if found.fits else 'does not fit'}: {'over ' * is_bound}{sizes}"
    return [f"A run takes {time} on {where(found)}.", f"{speed}.", f"{converts([found])}. {memory}."]


def side_by_side(headings: Sequence[str], rows: Sequence[Sequence[str]], spare: Sequence[str]) -> Group:
    """Empty columns are left out. The `spare` columns go in turn, until it fits the terminal."""
    columns = [column for column in zip(headings, *rows, strict=True) if any(column[1:])]
    for name in spare:
        if terminal.span(terminal.column_widths(list(zip(*columns, strict=True)))) + 2 > terminal.page_width():
            columns = [column for column in columns if column[0] != name]
    alignments = "".join("<" if column[0] in ("Chip", "Gear", "") else ">" for column in columns)
    shown, *lines = zip(*columns, strict=True)
    return short_report.table(_SIDE_BY_SIDE, shown, lines, alignments)


def _table(found: Sequence[Estimate], plan: Plan) -> Group:
    varying = [name for name in (plan.gears or [{}])[0] if len({gear[name] for gear in plan.gears}) > 1][:1]
    rows = []
    for each in found:
        profile, bound = each.profile, ">" * bool(each.untimed_nodes)
        gear = spelled({name: plan.gears[each.gear - 1][name] for name in varying}) if each.gear else ""
        flaws = ["does not fit"] * (not each.fits) + ["blocked"] * bool(
            each.blockers and not all(e.blockers for e in found)
        )
        rows.append((
            profile.soc, f"{profile.batch_size or '?'}", f"{bound}{profile.duration_us:,.1f}",
            terminal.between(profile.duration_range_us),
            "<" * bool(bound) + terminal.rate(rate) if (rate := profile.samples_per_second) else "?",
            terminal.size(profile.peak_bytes or 0), ", ".join(flaws), gear and f"#{each.gear} {gear}",
        ))  # fmt: skip
    headings = "Chip", "Batch", "Time/us", "Likely/us", "Samples/s", "Memory", "", "Gear"
    return side_by_side(headings, rows, ("Likely/us", "Memory"))


def parts(found: Sequence[Estimate], lead: int, plan: Plan) -> Parts:
    notes, axis = [], plan.cases[0].axis
    if axis is None:
        notes.append("For samples a second, give --batch-axis.")
    elif axis.is_guess and any(each.profile.batch_size != 1 for each in found):
        notes.append(f"The first axis of {next(iter(axis.axes))} is taken for the batch; --batch-axis changes that.")
    return Parts(_answer(found[lead]), [_table(found, plan)] if found[1:] else [], notes)


def _shared(found: Sequence[Estimate], by_estimate: Sequence[Sequence[str]]) -> list[list[str]]:
    """A remark appears once, and names its chips unless it holds for all."""
    socs: dict[str, dict[str, None]] = {}
    for each, remarks in zip(found, by_estimate, strict=True):
        for remark in remarks:
            socs.setdefault(remark, {})[each.profile.soc] = None
    every = len({each.profile.soc for each in found})
    return [bullet(f"On {some_of(list(own))}: " * (len(own) < every) + remark) for remark, own in socs.items()]


def _blockers(found: Estimate) -> list[str]:
    lacks = (
        f"{cause} ({counted(len(names), 'task')}, first {names[0]})" for cause, names in found.not_convertible.items()
    )
    return [*found.refusals, *lacks]


def _gain_sentence(gain: Gain) -> str:
    return f"{gain.amount.capitalize()}{' (simulated)' * (not gain.is_upper_bound)}: {gain.change}."


def _gain_title(found: Estimate) -> str:
    return "What would save the most" + (" in a step" if found.variant.endswith("step") else " time")


def full_gain_lines(gains: Sequence[Gain], found: Estimate) -> Iterator[str]:
    if gains:
        yield from ("", heading(printable(f"{_gain_title(found)} on {where(found)}")))
    for gain in gains:
        yield from terminal.paragraph(printable(f"{_gain_sentence(gain)} {gain.evidence}"), terminal.page_width(), "- ")


def _by_type(found: Estimate, top: int) -> Group:
    rows = []
    for tasks, _, share in totals.grouped(found.profile.tasks, lambda task: task.op_type):
        bound = totals.grouped(tasks, lambda task: task.bound)[0].tasks[0].bound
        rows.append((f"{share:.0%}", f"{len(tasks):,}", bound, tasks[0].op_type))
    title = "Where a step's time goes" if found.variant.endswith("step") else "Where the time goes"
    listed = short_report.table(title, ("Time", "Tasks", "Bound by", "Operator"), rows if top else [], ">><<")
    return listed._replace(limit=min(top, _MAX_TYPES))


def _trust(found: Sequence[Estimate], lead: Estimate) -> Iterator[str]:
    if assumed := [task.op_type for task in lead.profile.tasks if task.fidelity == "reference"]:
        share, types = totals.assumed_share(lead.profile.tasks), some_of(list(dict.fromkeys(assumed)))
        yield f"{share:.0%} of the time is assumed, and not calibrated ({types})."
    yield trust(lead.profile.chip).statement
    others = {each.profile.soc: None for each in found if not trust(each.profile.chip).is_calibrated}
    if borrowing := [soc for soc in others if soc != lead.profile.soc]:
        yield f"Not calibrated: {some_of(borrowing)}."


def _next_steps(found: Estimate, gains: Sequence[Gain], args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    unused = [f"--{name}" for name in models.unused_flags(args)]
    soc = next((each for each in args.soc if chips.find(each).name == found.profile.soc), args.soc[0])
    one_chip = ("--soc", "--soc_version", *unused)
    if any(gain.topic in ("aicpu", "fix") and not gain.is_upper_bound for gain in gains):
        fixed = f"{Path(models.path_of(args)).stem.lstrip('-')}.fixed.onnx"
        frozen = ["--input-shape"] * bool(args.batch_size)  # the result must take every batch size
        yield "To rewrite it", next_command(args, "fix", "--soc", soc, "-o", fixed, without=(*one_chip, *frozen))
    elif found.blockers or any(gain.topic == "aicpu" for gain in gains):
        purpose = (
            "To see what stops it, and what would mend it" if found.blockers else "To see why they are on the AICPU"
        )
        yield purpose, next_command(args, "check", "--soc", soc, without=one_chip)
    elif gain := next((gain for gain in gains if 0 < len("".join(gain.flags)) < _MAX_FLAGS_LENGTH), None):
        replaced = [flag.partition("=")[0] for flag in gain.flags]
        command = next_command(args, "estimate", *gain.flags, without=(*replaced, *unused))
        yield f"To try the change that saves {gain.amount}", command
    if args.report is None:
        yield "To see it on a page", next_command(args, "estimate", "--report", "report", without=unused)


def lines(
    own: Parts, found: Sequence[Estimate], lead: int, gains: Sequence[Gain], pages: Sequence[Path], title: str,
    args: argparse.Namespace,
) -> list[str]:  # fmt: skip
    best = found[lead]
    remarks = [
        [n for n in each.profile.notes if n not in each.refusals and not n.startswith("it needs")] for each in found
    ]
    if best.untimed_nodes and best.can_run:
        remarks = [[*listed, "`ascend-sim run -i INPUTS` times every node"] for listed in remarks]
    groups = [
        *own.table,
        Group("Blockers", _shared(found, list(map(_blockers, found)))),
        Group(_gain_title(best), [bullet(_gain_sentence(gain), gain.evidence) for gain in gains]),
        Group("Notes", _shared(found, remarks), limit=_MAX_NOTES),
        _by_type(best, args.top),
    ]
    inputs = some_of(terminal.shapes(best.profile.input_shapes), 4)
    notes = [f"Wrote a report: {pages[lead]}" + f", and {len(pages) - 1} more" * (len(pages) > 1)] if pages else []
    notes += [title + f", with {inputs}." * bool(inputs), *own.notes, *_trust(found, best)]
    return short_report.render(own.answer, [g for g in groups if g.items], notes, list(_next_steps(best, gains, args)))

"""The full tables of `estimate --all`, and the same figures as JSON."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.common.report import heading
from ascend_sim.graph.onnx.input_shapes import Shapes, spelled
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.reporting.json_data import profile_data
from ascend_sim.profiling.reporting.terminal import counted, printable

if TYPE_CHECKING:
    from ascend_sim.analysis.estimate import Estimate, TimeShare
    from ascend_sim.profiling.profile import Profile

_BREAKDOWNS = {"by_engine": "Engine", "by_bound": "Bound by", "by_operator": "Operator"}
_MAX_NAMED = 5


def _label(found: Estimate) -> str:
    return printable(" ".join(filter(None, (found.profile.soc, f"#{found.gear}" * bool(found.gear), found.variant))))


def _table(title: str, found: Sequence[Estimate], rows: Sequence[Sequence[str]]) -> list[str]:
    return terminal.table([(title, *map(_label, found))], rows, "<" + ">" * len(found))


def _total_rows(found: Sequence[Estimate]) -> list[tuple[str, ...]]:
    figures: dict[str, Callable[[Profile], str]] = {
        "Latency/us": lambda profile: f"{profile.duration_us:,.1f}",
        "Likely/us": lambda profile: terminal.between(profile.duration_range_us),
        "Tasks": lambda profile: f"{len(profile.tasks):,}",
        "Peak memory": lambda profile: terminal.size(profile.peak_bytes or 0),
        "Weights": lambda profile: terminal.size(profile.weight_bytes or 0),
    }
    rates = (
        "at most " * bool(each.untimed_nodes) + terminal.rate(rate)
        if (rate := each.profile.samples_per_second)
        else "?"
        for each in found
    )
    rows = [
        (label, *("at least " * bool(each.untimed_nodes) + figure(each.profile) for each in found))
        for label, figure in figures.items()
    ]
    return [*rows[:2], ("Samples/s", *rates), *rows[2:]]


def _breakdown_rows(splits: Sequence[Mapping[str, TimeShare]]) -> list[tuple[str, ...]]:
    def cell(split: Mapping[str, TimeShare], name: str) -> str:
        whole = sum(share.duration_us for share in split.values())
        return f"{split[name].duration_us:,.1f} {split[name].duration_us / whole:>4.0%}" if name in split else ""

    names = dict.fromkeys(name for split in splits for name in split)
    return [(printable(name), *(cell(split, name) for split in splits)) for name in names]


def _slowest_lines(found: Estimate, count: int) -> list[str]:
    tasks = sorted(found.profile.tasks, key=lambda task: -task.duration_us)[:count]
    rows = [(f"{task.duration_us:,.1f}", task.bound, printable(task.op_type), printable(task.name)) for task in tasks]
    title = heading(f"The slowest tasks on {_label(found)}")
    return ["", title, *terminal.table([("Time/us", "Bound by", "Operator", "Task")], rows, "><<<")] if rows else []


def _listed(names: Sequence[str]) -> str:
    return ", ".join([*names[:_MAX_NAMED], *["..."] * (len(names) > _MAX_NAMED)])


def _remarks(found: Estimate) -> Iterator[tuple[str, str]]:
    yield from (("Note", note) for note in found.profile.notes)
    if found.untimed_nodes and found.can_run:
        yield "Note", "`ascend-sim run -i INPUTS` times every node"
    yield from (("Blocker", refusal) for refusal in found.refusals if refusal not in found.profile.notes)
    for cause, names in found.not_convertible.items():
        yield "Not convertible", f"{cause} ({counted(len(names), 'task')}: {_listed(names)})"
    if assumed := [task for task in found.profile.tasks if task.fidelity == "reference"]:
        types = _listed(list(dict.fromkeys(task.op_type for task in assumed)))
        share = sum(task.duration_us for task in assumed) / found.profile.duration_us
        yield "Assumed", f"{share:.0%} of the latency is at `reference` fidelity, and is not calibrated ({types})"


def _remark_lines(found: Sequence[Estimate]) -> Iterator[str]:
    """List the remarks. One that applies to several chips appears once."""
    socs: dict[tuple[str, str], list[str]] = defaultdict(list)
    for each in found:
        for remark in _remarks(each):
            socs[remark].append(_label(each))
    for (kind, text), names in socs.items():
        where = f" on {', '.join(names)}" * (len(names) < len(found))
        yield from terminal.paragraph(printable(f"{kind}{where}: {text}."), terminal.page_width(), "", "  ")


def lines(title: str, found: Sequence[Estimate], gears: Sequence[Shapes], top: int) -> Iterator[str]:
    yield from (heading(title), "", *_table("", found, _total_rows(found)))
    yield from (f'#{number}: the gear "{printable(spelled(gear))}"' for number, gear in enumerate(gears, 1))
    if remarks := list(_remark_lines(found)):  # right below the totals that they qualify
        yield from ("", *remarks)
    for field, label in _BREAKDOWNS.items():
        if rows := _breakdown_rows([getattr(each, field) for each in found]):
            yield from ("", *_table(f"{label} (us)", found, rows))
    for each in found:
        yield from _slowest_lines(each, top)
    yield ""
    for statement in dict.fromkeys(trust(each.profile.chip).statement for each in found):
        yield from terminal.paragraph(statement, terminal.page_width())


def data(found: Estimate) -> dict[str, Any]:
    splits = {field: {name: share._asdict() for name, share in getattr(found, field).items()} for field in _BREAKDOWNS}
    refused = [{"cause": cause, "tasks": names} for cause, names in found.not_convertible.items()]
    more = {"not_convertible": refused, "refusals": found.refusals, "untimed_nodes": found.untimed_nodes}
    return (
        profile_data(found.profile)
        | splits
        | more
        | {"gear": found.gear, "converts": not found.blockers, "fits": found.fits}
    )

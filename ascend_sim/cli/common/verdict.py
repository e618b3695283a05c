"""What `check` and `atc` both print about a conversion: in short, in full, and as JSON."""

from __future__ import annotations

import argparse
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.common import models, options, short_report
from ascend_sim.cli.common.next_command import next_command
from ascend_sim.cli.common.report import heading
from ascend_sim.cli.common.short_report import Group, some_of
from ascend_sim.graph.onnx.input_shapes import spelled
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.json_data import plain
from ascend_sim.profiling.reporting.terminal import counted, printable
from ascend_sim.profiling.task import NOT_CONVERTIBLE

if TYPE_CHECKING:
    from ascend_sim.analysis.check import Check, NodeReport
    from ascend_sim.analysis.obstacles import Remark
    from ascend_sim.graph.compiler import Compiler

_MAX_NAMED, _MAX_OPERATORS, _MAX_NOTES, _MAX_FIXES = 20, 8, 5, 6
_SHAPE_FLAGS = "--input-shape", "--input_shape", "--input_shape_range"
_PARTICULARS = re.compile(r"""^in the gear ".*?"( and \d+ more)?: |\[[^]]*\]|'[^']*'|\b\d[\d,.]*\b""")
"""The gear, shapes, names and numbers in which the messages for one cause differ."""


def headline(found: Check) -> str:
    if found.blockers:
        verdict = f"It will not convert: {counted(len(found.blockers), 'blocker')}"
    elif found.not_simulated:
        verdict = "We cannot simulate this, but there is no known blocker"
    else:
        verdict = "It may convert" if found.shape_errors or found.unknown_constants else "No known blocker"
    return f"{verdict}, with {counted(len(found.on_aicpu), 'node')} on the AICPU."


def _fixes(found: Check) -> list[str]:
    from ascend_sim.analysis.fix.prospects import would_help  # onnx is slow to import

    return would_help(found)


def offer(found: Check) -> list[str]:
    """A sentence on what `fix` would do, if anything."""
    if not (fixes := _fixes(found)):
        return []
    *first, last = *fixes[:_MAX_FIXES], *["more"] * (len(fixes) > _MAX_FIXES)
    return [f"`fix` should be able to {', '.join(first)}{' and ' * bool(first)}{last}."]


def _caveats(found: Check, assumed: str) -> Iterator[str]:
    if found.assumed_shapes:
        yield f'Open dimensions are assumed, as by --input-shape "{assumed}".'
    if found.shape_errors:
        failing = f"{counted(len(found.shape_errors), 'node')}, first at {found.shape_errors[0]}"
        yield f"The assumed shapes fail at {failing}: give --input-shape to be sure."
    if missing := found.missing_weights:
        file, why = next(iter(missing.items()))
        others = f", and {counted(len(missing) - 1, 'other file')}" * (len(missing) > 1)
        yield f"This is without the weights in {file} ({why}){others}. `run`, `compare` and `fix` need them."
    yield f"The parser's rules are those of CANN {found.release}."


def _on_aicpu(found: Check) -> dict[tuple[str, str], list[str]]:
    """The nodes, by reason and advice."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for node in found.on_aicpu:
        groups[node.reason, node.advice].append(node.name)
    return groups


def _cause_lines(cause: str, names: list[str], advice: str = "") -> Iterator[str]:
    width = terminal.page_width()
    yield from terminal.paragraph(printable(cause), width, "  - ")
    yield from terminal.paragraph(advice, width, "    ")
    if names:
        listed = f"{counted(len(names), 'node')}: {printable(', '.join(names[:_MAX_NAMED]))}"
        listed += ", ... (--json lists all)" * (len(names) > _MAX_NAMED)
        yield from terminal.paragraph(listed, width, "    ", "      ")


def full_lines(found: Check, *, offers_fix: bool = True) -> Iterator[str]:
    """Every finding, the notes, and last the verdict."""
    aicpu = [(reason, names, advice) for (reason, advice), names in _on_aicpu(found).items()]
    sections: dict[str, Sequence[Any]] = {
        "On the AICPU": aicpu, "Blockers": found.blockers, "Converts; not simulated": found.not_simulated,
    }  # fmt: skip
    for title, remarks in sections.items():
        if remarks:
            yield from (heading(title), *(line for remark in remarks for line in _cause_lines(*remark)), "")
    caveats = _caveats(found, spelled(found.assumed_shapes))
    for sentence in (*(f"Note: {note}." for note in found.notes), *offer(found) * offers_fix, *caveats):
        yield from terminal.paragraph(printable(sentence), terminal.page_width(), "", "  ")
    yield from map(heading, terminal.paragraph(headline(found), terminal.page_width()))


def data(found: Check) -> dict[str, Any]:
    return {
        "converts": not found.blockers, "verdict": found.verdict, "cann_release": found.release,
        "blockers": [remark._asdict() for remark in found.blockers],
        "not_simulated": [remark._asdict() for remark in found.not_simulated], "notes": found.notes,
        "assumed_shapes": plain(found.assumed_shapes), "misfits": found.shape_errors,
        "missing_weight_files": list(found.missing_weights), "unknown_constants": found.unknown_constants,
        "fixes": _fixes(found),
    }  # fmt: skip


def _nodes(names: Sequence[str]) -> str:
    return f"{counted(len(names), 'node')}{', first ' if names[1:] else ': '}{names[0]}" if names else ""


def _by_cause(remarks: Sequence[Remark], reports: Mapping[str, NodeReport]) -> list[list[str]]:
    """One item for the remarks that differ only in their operators, or in particulars."""
    alike: dict[str, list[tuple[Remark, str]]] = defaultdict(list)
    for remark in remarks:
        op_type = next((reports[name].op_type for name in remark.nodes if name in reports), "")
        general = re.sub(rf"\b{re.escape(op_type)}\b", "", remark.cause) if op_type else remark.cause
        alike[_PARTICULARS.sub("", general)].append((remark, op_type))
    items = []
    for members in alike.values():
        (first, own), operators = members[0], list(dict.fromkeys(op_type for _, op_type in members))
        causes = {remark.cause.replace(op_type, "") for remark, op_type in members}
        cause = first.cause.replace(own, some_of(operators, _MAX_OPERATORS), 1) if len(causes) == 1 else first.cause
        more = f" (and {len(members) - 1:,} more like it)" * (len(causes) > 1)
        names = list(dict.fromkeys(name for remark, _ in members for name in remark.nodes))
        refused = (reports[name] for name in names if name in reports and reports[name].reason.endswith(first.cause))
        advice = next((report.advice for report in refused if report.aicore_dtype), "")
        items.append(short_report.bullet(cause + more, advice, last=_nodes(names)))
    return items


def _aicpu_group(found: Check) -> Group:
    """The slowest cause comes first."""
    profile, times = found.estimate.profile, defaultdict[str, float](float)
    for task in profile.tasks:
        times[task.reason] += task.duration_us * (task.engine == "AI_CPU")

    def share(duration_us: float) -> str:
        if not duration_us or found.estimate.untimed_nodes:
            return ""
        return f" ({percent}% of the time)" if (percent := round(100 * duration_us / profile.duration_us)) else ""

    groups = sorted(_on_aicpu(found).items(), key=lambda group: -times[group[0][0]])
    items = [
        short_report.bullet(reason + share(times[reason]) * (len(groups) > 1), advice, last=_nodes(names))
        for (reason, advice), names in groups
        if not reason.startswith(NOT_CONVERTIBLE)  # it is among the blockers
    ]
    return Group(f"On the AICPU, the chip's slow general-purpose processor{share(sum(times.values()))}", items)


def groups(found: Check) -> list[Group]:
    """The findings for the short report."""
    reports = {node.name: node for node in found.nodes}
    notes = sorted(found.notes, key=lambda note: note.startswith("with CANN"))
    every = [
        Group("Blockers", _by_cause(found.blockers, reports)),
        Group("Converts; not simulated", _by_cause(found.not_simulated, reports)),
        _aicpu_group(found),
        Group("Notes", list(map(short_report.bullet, notes)), limit=_MAX_NOTES),
    ]
    return [group for group in every if group.items]


def caveats(found: Check) -> list[str]:
    """The notes below the findings. They name as many assumed shapes as fit on a line."""
    entries = [spelled({name: shape}) for name, shape in found.assumed_shapes.items()]
    ends = itertools.accumulate(len(entry) + 1 for entry in entries)
    count = max(1, sum(end < terminal.page_width() - len('"...".') for end in ends))
    return list(_caveats(found, ";".join(entries[:count]) + ";..." * (len(entries) > count)))


def _sizes(found: Check, compiler: Compiler, args: argparse.Namespace) -> list[str]:
    """The flag for all the shapes that were checked, if some were assumed."""
    given, chosen = options.input_shapes(args.input_shape, may_be_open=True), compiler.options.input_shapes.chosen
    flag = "--input_shape" if chosen else "--input-shape"
    return [flag, spelled((chosen or {}) | given | found.assumed_shapes)] if found.assumed_shapes else []


def next_steps(found: Check, compiler: Compiler, args: argparse.Namespace) -> list[tuple[str, str]]:
    """What would mend the model, or else the next questions about it."""
    unused = [f"--{name}" for name in (*models.unused_flags(args), "json_file", "framework")]

    def command(name: str, *extra: str, sizes: Sequence[str] = ()) -> str:
        return next_command(args, name, *sizes, *extra, without=(*unused, *_SHAPE_FLAGS * bool(sizes)))

    steps, sizes = list[tuple[str, str]](), _sizes(found, compiler, args)
    if _fixes(found):
        fixed = f"{Path(models.path_of(args)).stem.lstrip('-')}.fixed.onnx"
        purpose = "With the weights in place, to rewrite it" if found.missing_weights else "To rewrite it"
        steps.append((purpose, command("fix", "-o", fixed)))
    if found.shape_errors:
        return [*steps, ("Put in your own sizes, and check again", command("check", sizes=sizes))]
    if found.blockers or compiler.model.problems:
        return [*steps, ("To list every node", command("check", "--all"))]
    generates = found.is_decoder_step and not (args.input_shape or compiler.options.input_shapes.dims)
    sizes = [] if generates else sizes  # those commands make a decoder's shapes themselves
    purpose = "To see the tokens a second" if generates else "To see where the time goes"
    steps.append((purpose, command("estimate", sizes=sizes)))
    if not (found.missing_weights or found.not_simulated):
        comparing = command("compare", *["--steps", "8"] * generates, sizes=sizes)
        steps.append(("To see whether this precision breaks it", comparing))
    return steps

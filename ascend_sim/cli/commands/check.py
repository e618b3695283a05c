"""`ascend-sim check`: whether a model converts, what falls to the AICPU, and how each node is simulated."""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.common import models, options
from ascend_sim.cli.common.report import FAILED, Report, heading
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.json_data import plain
from ascend_sim.profiling.reporting.terminal import counted, printable
from ascend_sim.profiling.task import NOT_CONVERTIBLE

if TYPE_CHECKING:
    from ascend_sim.analysis.check import Check, NodeReport


_MAX_NAMED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_model(parser)
    options.add_device(parser)


def _cause_lines(cause: str, names: list[str], advice: str = "") -> Iterator[str]:
    width = terminal.page_width()
    yield from terminal.paragraph(printable(cause), width, "  - ")
    yield from terminal.paragraph(advice, width, "    ")
    if names:
        listed = f"{counted(len(names), 'node')}: {printable(', '.join(names[:_MAX_NAMED]))}"
        listed += ", ... (--json lists all)" * (len(names) > _MAX_NAMED)
        yield from terminal.paragraph(listed, width, "    ", "      ")


def _node_lines(nodes: list[NodeReport]) -> list[str]:
    rows = [
        (
            printable(node.op_type), node.fate + "?" * (not node.is_exact), node.engine or "", node.fidelity or "",
            node.dtype or "", printable(node.name),
        )
        for node in nodes
    ]  # fmt: skip
    legend = ["?: its shapes are not known, so it is placed by its types alone"] * any(not n.is_exact for n in nodes)
    return [*terminal.table([("Operator", "Becomes", "Engine", "Fidelity", "Dtype", "Node")], rows, "<<<<<<"), *legend]


def _verdict(found: Check) -> str:
    if found.blockers:
        return f"It will not convert: {counted(len(found.blockers), 'blocker')}"
    if found.not_simulated:
        return "We cannot simulate this, but there is no known blocker"
    return "It may convert" if found.shape_errors else "No known blocker"


def verdict_lines(found: Check) -> Iterator[str]:
    """The blockers, what is not simulated, the notes, and last the verdict."""
    for title, remarks in ("Blockers", found.blockers), ("Converts; not simulated", found.not_simulated):
        if remarks:
            yield from (heading(title), *(line for remark in remarks for line in _cause_lines(*remark)), "")
    sentences = [f"Note: {note}." for note in found.notes]
    if found.assumed_shapes:
        assumed = ";".join(f"{name}:{','.join(map(str, dims))}" for name, dims in found.assumed_shapes.items())
        sentences.append(f'Open dimensions are assumed, as by --input-shape "{assumed}".')
    if found.shape_errors:
        failing = f"{counted(len(found.shape_errors), 'node')}, first at {found.shape_errors[0]}"
        sentences.append(f"The assumed shapes fail at {failing}: give --input-shape to be sure.")
    for sentence in (*sentences, f"The parser's rules are those of CANN {found.release}."):
        yield from terminal.paragraph(printable(sentence), terminal.page_width(), "", "  ")
    verdict = f"{_verdict(found)}, with {counted(len(found.on_aicpu), 'node')} on the AICPU."
    yield from map(heading, terminal.paragraph(verdict, terminal.page_width()))


def verdict_data(found: Check) -> dict[str, Any]:
    """The same as fields of a JSON document."""
    return {
        "converts": not found.blockers, "verdict": found.verdict, "cann_release": found.release,
        "blockers": [remark._asdict() for remark in found.blockers],
        "not_simulated": [remark._asdict() for remark in found.not_simulated], "notes": found.notes,
        "assumed_shapes": plain(found.assumed_shapes), "misfits": found.shape_errors,
        "missing_weight_files": list(found.missing_weights),
    }  # fmt: skip


def _totals(found: Check) -> Iterator[str]:
    kinds = Counter(f"at {node.fidelity} fidelity" if node.fidelity else node.fate for node in found.nodes)
    shares = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    profile, width = found.profile, terminal.page_width()
    yield from terminal.paragraph(f"{counted(len(found.nodes), 'node')}{': ' * bool(shares)}{shares}.", width)
    peak, weights = terminal.size(profile.peak_bytes or 0), terminal.size(profile.weight_bytes or 0)
    yield f"Peak memory: {peak}, of which {weights} are weights."


def _lines(title: str, found: Check) -> Iterator[str]:
    yield from (heading(title), "", *_node_lines(found.nodes), "", *_totals(found), "")
    if found.on_aicpu:
        yield heading("On the AICPU")
        groups: dict[tuple[str, str], list[str]] = defaultdict(list)
        for node in found.on_aicpu:
            groups[node.reason, node.advice].append(node.name)
        for (reason, advice), names in groups.items():
            yield from _cause_lines(reason, names, advice)
        yield ""
    yield from verdict_lines(found)


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.analysis.check import check  # onnx is slow to import

    program = models.load(args, must_run=False)  # it takes the shapes of gears and ranges out of `args`
    shapes = options.input_shapes(args.input_shape, may_be_open=True)
    with models.as_usage_errors():
        found = check(program, shapes)
    blocked = {name for blocker in found.blockers for name in blocker.nodes}

    def described(node: NodeReport) -> dict[str, Any]:
        convertible = node.name not in blocked and not node.reason.startswith(NOT_CONVERTIBLE)
        return node._asdict() | {"convertible": convertible}

    def data() -> dict[str, Any]:
        return {
            "model": models.path_of(args), "soc": program.device.soc, "precision_mode": program.precision.name,
            "opset": program.model.opset, **verdict_data(found), "peak_bytes": found.profile.peak_bytes,
            "aicpu": list(map(described, found.on_aicpu)), "nodes": list(map(described, found.nodes)),
        }  # fmt: skip

    return Report(lambda: _lines(models.title(program, args), found), data, FAILED if found.blockers else 0)

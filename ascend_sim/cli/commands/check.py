"""`ascend-sim check`: whether a model converts, what falls to the AICPU, and how each node is simulated."""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.common import models, options
from ascend_sim.cli.common.report import FAILED, Report, heading
from ascend_sim.profiling.reporting import tables, terminal
from ascend_sim.profiling.reporting.json_data import plain
from ascend_sim.profiling.reporting.terminal import counted, printable
from ascend_sim.profiling.task import NOT_CONVERTIBLE

if TYPE_CHECKING:
    from ascend_sim.analysis.check import Check, NodeReport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_model(parser)
    options.add_device(parser)


def _cause_lines(cause: str, names: list[str], advice: str = "") -> Iterator[str]:
    width = terminal.page_width()
    yield from terminal.paragraph(printable(cause), width, "  - ")
    yield from terminal.paragraph(advice, width, "    ")
    if names:
        listed = f"{counted(len(names), 'node')}: {printable(', '.join(names))}"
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


def _summary(found: Check) -> Iterator[str]:
    width = terminal.page_width()
    kinds = Counter(f"at {node.fidelity} fidelity" if node.fidelity else node.fate for node in found.nodes)
    shares = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    yield from terminal.paragraph(f"{counted(len(found.nodes), 'node')}{': ' * bool(shares)}{shares}.", width)
    if found.assumed_shapes:
        assumed = ";".join(f"{name}:{','.join(map(str, dims))}" for name, dims in found.assumed_shapes.items())
        note = f'Open dimensions are assumed, as by --input-shape "{printable(assumed)}".'
        yield from terminal.paragraph(note, width)
    yield from tables.closing_lines(found.profile, width)
    verdict = "It converts"
    if found.blockers:
        verdict = f"It does not convert: {counted(len(found.blockers), 'blocker')}"
    elif found.shape_errors:
        failing = counted(len(found.shape_errors), "node")
        yield from terminal.paragraph(f"The assumed shapes fail at {failing}: give --input-shape to be sure.", width)
        verdict = "It may convert"
    yield heading(f"{verdict}, with {counted(len(found.on_aicpu), 'node')} on the AICPU.")


def _lines(title: str, found: Check) -> Iterator[str]:
    yield from (heading(title), "", *_node_lines(found.nodes))
    if found.on_aicpu:
        yield from ("", heading("On the AICPU"))
        groups: dict[tuple[str, str | None], list[str]] = defaultdict(list)
        for node in found.on_aicpu:
            groups[node.reason, node.aicore_dtype].append(node.name)
        for (reason, dtype), names in groups.items():
            advice = f"As {dtype} it would run on the AI Core." if dtype else "No dtype moves it to the AI Core."
            yield from _cause_lines(reason, names, advice)
    if found.blockers:
        yield from ("", heading("Blockers"))
        for blocker in found.blockers:
            yield from _cause_lines(*blocker)
    yield from ("", *_summary(found))


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.analysis.check import check  # onnx is slow to import

    shapes, program = options.input_shapes(args.input_shape, may_be_open=True), models.load(args, must_run=False)
    with models.as_usage_errors():
        found = check(program, shapes)
    blocked = {name for blocker in found.blockers for name in blocker.nodes}

    def described(node: NodeReport) -> dict[str, Any]:
        convertible = node.name not in blocked and not node.reason.startswith(NOT_CONVERTIBLE)
        return node._asdict() | {"convertible": convertible}

    def data() -> dict[str, Any]:
        return {
            "model": models.path_of(args), "soc": program.device.soc, "precision_mode": program.precision.name,
            "opset": program.model.opset, "converts": not found.blockers,
            "blockers": [blocker._asdict() for blocker in found.blockers],
            "aicpu": list(map(described, found.on_aicpu)), "nodes": list(map(described, found.nodes)),
            "assumed_shapes": plain(found.assumed_shapes), "peak_bytes": found.profile.peak_bytes,
            "misfits": found.shape_errors, "notes": found.profile.notes,
        }  # fmt: skip

    return Report(lambda: _lines(models.title(program, args), found), data, FAILED if found.blockers else 0)

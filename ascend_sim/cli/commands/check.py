"""`ascend-sim check`: whether a model converts, what falls to the AICPU, and how each node is simulated."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.common import models, options, short_report, verdict
from ascend_sim.cli.common.report import FAILED, Report, heading
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.terminal import counted, printable
from ascend_sim.profiling.task import NOT_CONVERTIBLE

if TYPE_CHECKING:
    from ascend_sim.analysis.check import Check, NodeReport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_model(parser)
    options.add_device(parser)
    short_report.add_all(parser)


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


def _totals(found: Check) -> Iterator[str]:
    kinds = Counter(f"at {node.fidelity} fidelity" if node.fidelity else node.fate for node in found.nodes)
    shares = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    profile, width = found.profile, terminal.page_width()
    yield from terminal.paragraph(f"{counted(len(found.nodes), 'node')}{': ' * bool(shares)}{shares}.", width)
    peak, weights = terminal.size(profile.peak_bytes or 0), terminal.size(profile.weight_bytes or 0)
    yield f"Peak memory: {peak}, of which {weights} are weights."


def _full_lines(title: str, found: Check) -> Iterator[str]:
    yield from (heading(title), "", *_node_lines(found.nodes), "", *_totals(found), "", *verdict.full_lines(found))


def _summary(title: str, found: Check) -> str:
    peak = "at least " * bool(found.estimate.untimed_nodes) + terminal.size(found.profile.peak_bytes or 0)
    return f"{title}: {counted(len(found.nodes), 'node')}, {peak} of memory."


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
            "opset": program.model.opset, **verdict.data(found), "peak_bytes": found.profile.peak_bytes,
            "aicpu": list(map(described, found.on_aicpu)), "nodes": list(map(described, found.nodes)),
        }  # fmt: skip

    def lines() -> Iterable[str]:
        title = models.title(program, args)
        if args.all:
            return _full_lines(title, found)
        answer = verdict.headline(found), *verdict.offer(found), _summary(title, found)
        steps = verdict.next_steps(found, program, args)
        return short_report.render(answer, verdict.groups(found), verdict.caveats(found), steps)

    return Report(lines, data, FAILED if found.blockers else 0)

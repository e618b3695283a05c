"""`ascend-sim atc`: the verdict and the estimate for a command line of the vendor's converter."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.commands.check import verdict_data, verdict_lines
from ascend_sim.cli.common import models, options
from ascend_sim.cli.common.report import FAILED, Report, UsageError, heading
from ascend_sim.graph.onnx import flags
from ascend_sim.graph.onnx.input_shapes import Shapes, spelled
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.reporting.json_data import plain, profile_data
from ascend_sim.profiling.reporting.progress import progress
from ascend_sim.profiling.reporting.terminal import printable

if TYPE_CHECKING:
    from ascend_sim.analysis.check import Check
    from ascend_sim.analysis.obstacles import Remark
    from ascend_sim.graph.onnx.importer import Model
    from ascend_sim.graph.onnx.options import Options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_atc_line(parser)
    parser.add_argument(
        "--soc_version",
        dest="soc",
        type=options.soc,
        required=True,
        help="a chip from `ascend-sim socs`, or a chip file",
    )
    parser.set_defaults(threads=None)


def _require_shapes(model: Model, chosen: Options) -> None:
    """ATC refuses an open dimension, unless the line asks for a dynamic model."""
    from ascend_sim.graph.execute.dry_run import open_inputs
    from ascend_sim.graph.passes.interface.input_shape import require_inputs

    shapes, declared = chosen.input_shapes, open_inputs(model.inputs)
    with models.as_usage_errors():
        require_inputs("input_shape", shapes.dims, model)
    missing = {name: [d or "?" for d in declared[name] or ["..."]] for name in declared if name not in shapes.dims}
    if missing and not (shapes.gears or shapes.ranged):
        raise UsageError(
            f"the model leaves the shape of {', '.join(map(repr, missing))} open, so ATC needs --input_shape "
            f'"{spelled({**shapes.dims, **missing})}", with a number, a range or -1 for each open dimension'
        )


def _for_all_gears(gears: Sequence[tuple[Shapes, Check]]) -> Check:
    """One verdict. A remark that does not hold in every gear says in which it does."""

    def remarks(by_gear: list[list[Remark]]) -> list[Remark]:
        found: dict[str, tuple[Remark, list[Shapes]]] = {}
        for (shapes, _), listed in zip(gears, by_gear, strict=True):
            for remark in listed:
                found.setdefault(remark.cause, (remark, []))[1].append(shapes)
        return [
            remark if len(where) == len(gears) else remark._replace(cause=f"{_in_gears(where)}: {remark.cause}")
            for remark, where in found.values()
        ]

    checks = [found for _, found in gears]
    return max(checks, key=lambda found: len(found.on_aicpu))._replace(
        blockers=remarks([found.blockers for found in checks]),
        not_simulated=remarks([found.not_simulated for found in checks]),
        notes=list(dict.fromkeys(note for found in checks for note in found.notes)),
        shape_errors=list(dict.fromkeys(name for found in checks for name in found.shape_errors)),
    )


def _in_gears(where: Sequence[Shapes]) -> str:
    more = f" and {len(where) - 1} more" * (len(where) > 1)
    return f'in the gear "{spelled(where[0])}"{more}'


def _estimate_lines(gears: Sequence[tuple[Shapes, Check]], chosen: Options) -> Iterator[str]:
    rows, width = [], terminal.page_width()
    for shapes, found in gears:
        profile, bound = found.estimate.profile, "at least " * bool(found.estimate.untimed_nodes)
        times = f"{profile.duration_us:,.1f}", terminal.between(profile.duration_range_us)
        figures = *times, f"{len(profile.tasks):,}", terminal.size(profile.peak_bytes or 0)
        rows.append((*(bound + figure for figure in figures), printable(spelled(shapes))))
    yield from terminal.table([("Latency/us", "Likely/us", "Tasks", "Peak memory", "Input shapes")], rows, ">>>><")
    if chosen.input_shapes.ranged:
        note = "The ranges are timed as these static shapes. A dynamic model is often slower on a card."
        yield from terminal.paragraph(note, width)
    yield from terminal.paragraph(trust(gears[0][1].estimate.profile.chip).statement, width)


def _estimate_data(shapes: Shapes, found: Check) -> dict[str, Any]:
    more = {"input_shapes": plain(shapes), "untimed_nodes": found.estimate.untimed_nodes}
    return profile_data(found.estimate.profile) | more


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.analysis.check import check  # onnx is slow to import
    from ascend_sim.graph.execute.gears import fixed_shapes

    gears: list[tuple[Shapes, Check]] = []
    with progress("loading") as show:
        model, chosen = models.read(args, needs_weights=False)
        _require_shapes(model, chosen)
        declared = fixed_shapes(model)
        compilers = models.compilers(model, chosen, args, [args.soc], at_upper_ends=True, must_run=False)
        for at, compiler in enumerate(compilers):
            show(f"gear {at + 1}", at / len(compilers))
            with models.as_usage_errors():
                found = check(compiler, {})
            given = compiler.options.input_shapes.chosen or {}
            gears.append((declared | given | found.assumed_shapes, found))
    verdict, unused = _for_all_gears(gears), models.unused_flags(args)

    def lines() -> Iterator[str]:
        yield from (heading(models.title(compilers[0], args)), "", *_estimate_lines(gears, chosen), "")
        if unused:
            yield flags.unused_line(unused)
        yield from verdict_lines(verdict)

    def data() -> dict[str, Any]:
        return {
            "model": models.path_of(args), "soc": compilers[0].device.soc,
            "precision_mode": compilers[0].precision.name, **verdict_data(verdict), "unused_flags": unused,
            "estimates": [_estimate_data(*gear) for gear in gears],
        }  # fmt: skip

    return Report(lines, data, FAILED if verdict.blockers else 0)

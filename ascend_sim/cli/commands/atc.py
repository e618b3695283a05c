"""`ascend-sim atc`: the verdict and the estimate for a command line of the vendor's converter."""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.common import models, options, short_report, verdict
from ascend_sim.cli.common.report import FAILED, Report, UsageError, heading
from ascend_sim.cli.common.short_report import Group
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

_HEADINGS, _ALIGNMENTS = ("Latency/us", "Likely/us", "Tasks", "Peak memory", "Input shapes"), ">>>><"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_atc_line(parser)
    parser.add_argument(
        "--soc_version",
        dest="soc",
        type=options.soc,
        required=True,
        help="a chip from `ascend-sim socs`, or a chip file",
    )
    short_report.add_all(parser)
    parser.set_defaults(threads=None, input_shape=[])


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
    varying = _varying(gears)

    def remarks(by_gear: list[list[Remark]]) -> list[Remark]:
        found: dict[str, tuple[Remark, list[Shapes]]] = {}
        for (shapes, _), listed in zip(gears, by_gear, strict=True):
            for remark in listed:
                found.setdefault(remark.cause, (remark, []))[1].append(shapes)
        return [
            remark
            if len(where) == len(gears)
            else remark._replace(cause=f"{_in_gears(where, varying)}: {remark.cause}")
            for remark, where in found.values()
        ]

    checks = [found for _, found in gears]
    return max(checks, key=lambda found: len(found.on_aicpu))._replace(
        blockers=remarks([found.blockers for found in checks]),
        not_simulated=remarks([found.not_simulated for found in checks]),
        notes=list(dict.fromkeys(note for found in checks for note in found.notes)),
        findings=[finding for found in checks for finding in found.findings],
        unknown_constants=checks[-1].unknown_constants,
        shape_errors=list(dict.fromkeys(name for found in checks for name in found.shape_errors)),
    )


def _varying(gears: Sequence[tuple[Shapes, Check]]) -> list[str]:
    """Just enough inputs to tell the gears apart."""
    names: list[str] = []

    def distinct(*more: str) -> int:
        return len({tuple(shapes[name] for name in (*names, *more)) for shapes, _ in gears})

    for name in gears[0][0]:
        if distinct(name) > distinct():
            names.append(name)
    return names


def _gear_name(shapes: Shapes, varying: Sequence[str]) -> str:
    return spelled({name: shapes[name] for name in varying})


def _in_gears(where: Sequence[Shapes], varying: Sequence[str]) -> str:
    more = f" and {len(where) - 1} more" * (len(where) > 1)
    return f'in the gear "{_gear_name(where[0], varying)}"{more}'


def _row(found: Check, name: str) -> tuple[str, ...]:
    profile, bound = found.estimate.profile, "at least " * bool(found.estimate.untimed_nodes)
    times = f"{profile.duration_us:,.1f}", terminal.between(profile.duration_range_us)
    figures = *times, f"{len(profile.tasks):,}", terminal.size(profile.peak_bytes or 0)
    return *(bound + figure for figure in figures), printable(name)


def _timing_notes(found: Check, chosen: Options) -> Iterator[str]:
    if chosen.input_shapes.ranged:
        yield "The ranges are timed as static shapes, at their upper ends. A dynamic model is often slower on a card."
    yield trust(found.estimate.profile.chip).statement


def _time_sentence(gears: Sequence[tuple[Shapes, Check]]) -> str:
    profiles = [found.estimate.profile for _, found in gears]
    fastest, slowest = (pick(profile.duration_us for profile in profiles) for pick in (min, max))
    bound = "at least " * any(found.estimate.untimed_nodes for _, found in gears)
    verb = "would take" if any(found.blockers for _, found in gears) else "take" if gears[1:] else "takes"
    peak = terminal.size(max(profile.peak_bytes or 0 for profile in profiles))
    if len(gears) == 1:
        return f"A run {verb} {bound}{terminal.likely(fastest, profiles[0].duration_range_us)}, in {peak}."
    return f"The {len(gears)} gears {verb} {bound}{fastest:,.1f} to {slowest:,.1f} us, and the largest needs {peak}."


def _gear_table(gears: Sequence[tuple[Shapes, Check]]) -> Group:
    varying = _varying(gears)
    rows = [_row(found, _gear_name(shapes, varying)) for shapes, found in gears]
    rates = [found.estimate.profile.samples_per_second for _, found in gears if not found.estimate.untimed_nodes]
    if len(rates) < len(gears) or None in rates:
        return short_report.table("Gears", _HEADINGS, rows, _ALIGNMENTS)
    rows = [(*row[:2], terminal.rate(rate or 0), *row[3:]) for row, rate in zip(rows, rates, strict=True)]
    return short_report.table("Gears", (*_HEADINGS[:2], "Samples/s", *_HEADINGS[3:]), rows, _ALIGNMENTS)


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
    overall, unused = _for_all_gears(gears), models.unused_flags(args)

    title, notes = models.title(compilers[0], args), list(_timing_notes(overall, chosen))
    notes += [flags.unused_line(unused)] * bool(unused)

    def full_lines() -> Iterator[str]:
        rows = [_row(found, spelled(shapes)) for shapes, found in gears]
        yield from (heading(title), "", *terminal.table([_HEADINGS], rows, _ALIGNMENTS))
        yield from (line for note in notes for line in terminal.paragraph(note, terminal.page_width()))
        yield from ("", *verdict.full_lines(overall))

    def short_lines() -> list[str]:
        answer = verdict.headline(overall), _time_sentence(gears), *verdict.offer(overall), f"{title}."
        groups = [*verdict.groups(overall), *([_gear_table(gears)] if gears[1:] else [])]
        steps = verdict.next_steps(overall, compilers[0], args)
        return short_report.render(answer, groups, [*verdict.caveats(overall), *notes], steps)

    def data() -> dict[str, Any]:
        return {
            "model": models.path_of(args), "soc": compilers[0].device.soc,
            "precision_mode": compilers[0].precision.name, **verdict.data(overall), "unused_flags": unused,
            "estimates": [_estimate_data(*gear) for gear in gears],
        }  # fmt: skip

    return Report(full_lines if args.all else short_lines, data, FAILED if overall.blockers else 0)

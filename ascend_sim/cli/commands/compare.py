"""`ascend-sim compare`: find where a precision mode differs from float32, and which nodes to keep."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.common import files, models, options
from ascend_sim.cli.common.report import FAILED, Report, UsageError, heading
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.json_data import plain
from ascend_sim.profiling.reporting.progress import progress
from ascend_sim.profiling.reporting.terminal import counted, printable
from ascend_sim.profiling.task import NOT_CONVERTIBLE

if TYPE_CHECKING:
    from ascend_sim.analysis.compare import Comparison, Trial
    from ascend_sim.analysis.deviation import Deviation

_METRICS = ("Cosine", "Largest error", "Relative", "Overflows")


def _tolerance(given: str) -> float:
    try:
        if 0 <= float(given) < math.inf:
            return float(given)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number from 0, not {given!r}")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_model(parser)
    options.add_device(parser)
    models.add_inputs(parser)
    parser.add_argument(
        "--tolerance", type=_tolerance, default=0.01, metavar="T",
        help="the most that an output may be off, as a share of its largest float32 value (default: 0.01)",
    )  # fmt: skip
    search = parser.add_mutually_exclusive_group()
    search.add_argument("--no-search", action="store_true", help="do not search for nodes to keep")
    search.add_argument(
        "--max-runs", type=options.int_in_range(1), default=100, metavar="N",
        help="stop shortening the list after this many runs of the model (default: 100)",
    )  # fmt: skip
    parser.add_argument("-o", "--output", metavar="FILE", help="save the nodes to keep, for --keep-dtype-file or ATC")


def _metrics(found: Deviation) -> tuple[str, ...]:
    return f"{found.cosine:.6f}", f"{found.max_error:.3g}", f"{found.relative_error:.2g}", f"{found.overflows:,}"


def _metric_data(found: Deviation) -> dict[str, Any]:
    return {
        "cosine": found.cosine, "max_error": found.max_error, "relative_error": found.relative_error,
        "overflows": found.overflows, "not_finite_in_float32": found.not_finite,
    }  # fmt: skip


def _on_aicpu(trial: Trial) -> dict[str, bool]:
    """Map each AICPU task's name to whether the vendor has a kernel for it."""
    tasks = trial.profile.tasks if trial.profile else []
    return {task.name: not task.reason.startswith(NOT_CONVERTIBLE) for task in tasks if task.engine == "AI_CPU"}


def _time(profile: Profile) -> str:
    return terminal.likely(profile.duration_us, profile.duration_range_us)


def _remedy_lines(found: Comparison, remedy: Trial, tolerance: float) -> Iterator[str]:
    width = terminal.page_width()
    if remedy.relative_error > tolerance:
        left = f"the relative error is still {remedy.relative_error:.2g}"
        verdict = f"No keep_dtype list restores the tolerance: with every node kept, {left}."
        yield from terminal.paragraph(verdict, width)
        return
    kept = counted(len(remedy.keep_dtype), "node")
    yield heading(f"Keeping {kept} brings the relative error to {remedy.relative_error:.2g}:")
    yield from (f"  {printable(name)}" for name in remedy.keep_dtype)
    if found.hit_max_runs:
        yield f"The search stopped after {found.runs} runs. A higher --max-runs may shorten the list."
    if found.result.profile and remedy.profile:
        change = f"from {_time(found.result.profile)} to {_time(remedy.profile)}"
        yield from terminal.paragraph(f"The time goes {change}.", width)
    before = _on_aicpu(found.result).items()
    moved = [task for task in _on_aicpu(remedy).items() if task not in before]
    for converts, fate in (True, "fall to the AICPU"), (False, "have no kernel, so the model does not convert"):
        if names := [name for name, has_kernel in moved if has_kernel == converts]:
            yield from terminal.paragraph(f"These then {fate}: {printable(', '.join(names))}.", width)


def _verdict_lines(found: Comparison, tolerance: float) -> Iterator[str]:
    width, first = terminal.page_width(), found.first_wrong
    if left_out := sum(deviation.not_finite for deviation in found.result.outputs.values()):
        warning = f"Not compared, being infinite or NaN in float32 too: {counted(left_out, 'output element')}."
        yield from terminal.paragraph(warning, width)
    if found.result.relative_error <= tolerance:
        if overflowing := [entry.node.name for entry in found.nodes if entry.deviation.overflows]:
            harmless = f"{counted(len(overflowing), 'node')} with overflows, from {printable(overflowing[0])} on,"
            yield from terminal.paragraph(f"The {harmless} did no harm on these inputs.", width)
        yield heading(f"Every output is within the tolerance of {tolerance:g}.")
        return
    if found.result.failure:
        yield from terminal.paragraph(f"The run fails in this mode: {printable(found.result.failure)}", width)
    else:
        yield f"The relative error of {found.result.relative_error:.2g} is beyond the tolerance of {tolerance:g}."
    if first is not None:
        overflows = first.deviation.overflows
        how = counted(overflows, "overflow") if overflows else f"relative error {first.deviation.relative_error:.2g}"
        yield heading(printable(f"The first node that goes wrong is {first.node.name} ({first.node.op_type}): {how}."))
    if found.remedy is not None:
        yield from _remedy_lines(found, found.remedy, tolerance)
    if (other := found.in_force_fp32) and other.profile:
        error, time = f"{other.relative_error:.2g}", _time(other.profile)
        yield heading(f"The precision mode force_fp32 brings the relative error to {error}, in {time}.")


def _tables(found: Comparison, tolerance: float) -> Iterator[str]:
    rows = [
        (
            "!" * entry.is_wrong(tolerance), printable(entry.node.op_type) + "*" * bool(entry.fusion), entry.dtype,
            *_metrics(entry.deviation), printable(entry.node.name),
        )
        for entry in found.nodes
    ]  # fmt: skip
    yield from terminal.table([("", "Operator", "Dtype", *_METRICS, "Node")], rows, "<<<>>>><")
    if any(row[0] for row in rows):
        yield "!: it overflows, or is beyond the tolerance"
    if any(entry.fusion for entry in found.nodes):
        yield "*: in a fusion, which works in float32 and rounds only its result"
    outputs = [(*_metrics(deviation), printable(name)) for name, deviation in found.result.outputs.items()]
    yield from ("", *terminal.table([(*_METRICS, "Output")], outputs, ">>>><")) if outputs else ()


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.analysis.compare import compare  # onnx is slow to import

    def save(trial: Trial) -> None:
        if args.output:
            files.write_names(args.output, trial.keep_dtype)

    with progress("loading") as show:
        compiler = models.load(args)
        feeds = models.feeds_for(compiler, args)
        if feeds.runs_given > 1:
            raise UsageError(f"compare takes one value for each input, but --input gives {feeds.runs_given}")
        found = compare(
            compiler, feeds.for_run(0), args.tolerance, max_runs=0 if args.no_search else args.max_runs,
            on_run=lambda number: show(f"run {number}", None), on_remedy=save,
        )  # fmt: skip
    best = found.remedy or found.result
    kept = best.keep_dtype if best.relative_error <= args.tolerance else None
    is_usable = kept is not None and best.without_kernel <= found.result.without_kernel
    if is_usable:
        save(best)

    def lines() -> Iterator[str]:
        yield from (heading(f"{models.title(compiler, args)}, against float32"), *models.seeded_lines(feeds, args.seed))
        yield from ("", *_tables(found, args.tolerance), "", *_verdict_lines(found, args.tolerance))
        if args.output and is_usable:
            yield f"Saved the list in {printable(args.output)}, for --keep-dtype-file."

    def trial_data(trial: Trial) -> dict[str, Any]:
        return {
            "outputs": {name: _metric_data(deviation) for name, deviation in trial.outputs.items()},
            "within_tolerance": trial.relative_error <= args.tolerance, "failure": trial.failure,
            "duration_us": trial.profile and trial.profile.duration_us, "aicpu": list(_on_aicpu(trial)),
            "duration_range_us": trial.profile and list(trial.profile.duration_range_us),
        }  # fmt: skip

    def data() -> dict[str, Any]:
        nodes = [
            {"name": e.node.name, "op_type": e.node.op_type, "dtype": e.dtype, "fused": bool(e.fusion)}
            | _metric_data(e.deviation)
            for e in found.nodes
        ]
        return dict(plain({
            "model": models.path_of(args), "soc": compiler.device.soc, "precision_mode": compiler.precision.name,
            "tolerance": args.tolerance, "nodes": nodes, **trial_data(found.result),
            "first_wrong_node": found.first_wrong and found.first_wrong.node.name, "keep_dtype": kept,
            "with_keep_dtype": found.remedy and trial_data(found.remedy), "runs": found.runs,
            "search_cut_short": found.hit_max_runs,
            "in_force_fp32": found.in_force_fp32 and trial_data(found.in_force_fp32),
        }))  # fmt: skip

    return Report(lines, data, 0 if found.result.relative_error <= args.tolerance else FAILED)

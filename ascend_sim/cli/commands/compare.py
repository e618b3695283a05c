"""`ascend-sim compare`: find where a precision mode differs from float32, and which nodes to keep."""

from __future__ import annotations

import argparse
import math
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.commands.compare_report import Text, on_aicpu
from ascend_sim.cli.common import files, models, options, short_report, stepping
from ascend_sim.cli.common.next_command import next_command
from ascend_sim.cli.common.report import FAILED, Report
from ascend_sim.profiling.reporting.json_data import plain
from ascend_sim.profiling.reporting.progress import progress

if TYPE_CHECKING:
    from ascend_sim.analysis.compare import Comparison
    from ascend_sim.analysis.deviation import Deviation
    from ascend_sim.analysis.trials import Trial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_model(parser)
    options.add_device(parser)
    models.add_inputs(parser)
    stepping.add_arguments(parser)
    parser.add_argument(
        "--tolerance", type=options.non_negative, default=0.01, metavar="T",
        help="the most that an output may be off, as a share of its largest float32 value (default: 0.01)",
    )  # fmt: skip
    parser.add_argument(
        "--min-score", type=options.non_negative, default=0.0, metavar="S",
        help="a missing or extra detection that scores less than this is no failure (default: 0)",
    )  # fmt: skip
    search = parser.add_mutually_exclusive_group()
    search.add_argument("--no-search", action="store_true", help="do not search for nodes to keep")
    search.add_argument(
        "--max-runs", type=options.int_in_range(1), default=100, metavar="N",
        help="stop shortening the list after this many runs of the model (default: 100)",
    )  # fmt: skip
    parser.add_argument("-o", "--output", metavar="FILE", help="save the nodes to keep, for --keep-dtype-file or ATC")
    short_report.add_all(parser)


def _metric_data(found: Deviation) -> dict[str, Any]:
    return {
        "cosine": found.cosine, "max_error": found.max_error, "relative_error": found.relative_error,
        "overflows": found.overflows, "not_finite_in_float32": found.not_finite,
    }  # fmt: skip


def _trial_data(found: Comparison, trial: Trial, tolerance: float) -> dict[str, Any]:
    total, other = trial.total, found.first_different_token(trial)
    outputs = {name: _metric_data(deviation) for name, deviation in total.outputs.items()}
    for name, each in total.classes.items():
        outputs[name] |= {"top1_agreement": each.top1 / each.rows, "top5_agreement": each.top5 / each.rows}
    steps = [
        {
            "relative_error": step.relative_error, "outputs": {n: _metric_data(d) for n, d in step.outputs.items()},
            "tokens": trial.tokens[at] if trial.tokens else None, "float32_tokens": found.expected[at].tokens,
        }
        for at, step in enumerate(trial.steps)
    ]  # fmt: skip
    detections = [
        vars(each) | {"best_unmatched": each.best_unmatched if math.isfinite(each.best_unmatched) else None}
        for each in total.detections.values()
    ]
    return {
        "outputs": outputs, "within_tolerance": trial.relative_error <= tolerance, "failure": trial.failure,
        "duration_us": trial.profile and trial.profile.duration_us, "aicpu": list(on_aicpu(trial)),
        "duration_range_us": trial.profile and list(trial.profile.duration_range_us),
        "detections": detections, "steps": steps, "first_different_token": other and other._asdict(),
    }  # fmt: skip


def _next_step(args: argparse.Namespace, found: Comparison, *, is_usable: bool) -> tuple[str, str]:
    if found.result.relative_error <= args.tolerance:
        return "Save the outputs, to score them yourself", next_command(args, "run", "-o", "outputs.npz")
    if is_usable and args.output:
        lists = "--keep-dtype", "--keep-dtype-file", "--keep_dtype"  # the saved list has their nodes too
        return "Run with the list", next_command(args, "run", "--keep-dtype-file", args.output, without=lists)
    if is_usable:
        return "Save the list, for ATC's --keep_dtype", next_command(args, "compare", "-o", "keep.txt")
    if found.in_force_fp32:
        mode = "--precision-mode", "force_fp32"
        return "Run in that mode", next_command(args, "run", *mode, without=stepping.PRECISION_FLAGS)
    if found.remedy and found.remedy.rounds_to_hf32:
        return "Search without HF32", next_command(args, "compare", "--allow_hf32=false", without=["--allow_hf32"])
    if args.no_search:
        return "Search for nodes to keep", next_command(args, "compare", "-o", "keep.txt", without=["--no-search"])
    return "See each node's error", next_command(args, "compare", "--no-search", "--all", without=["--max-runs"])


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.analysis.compare import compare  # onnx is slow to import

    def save(trial: Trial) -> None:
        if args.output:
            files.write_names(args.output, trial.keep_dtype)

    with progress("loading") as show, stepping.misfits_as_usage_errors():
        compiler = models.load(args)
        steps, feeds = stepping.steps_for(compiler, args, are_repeated=True)
        found = compare(
            compiler, steps, args.tolerance, max_runs=0 if args.no_search else args.max_runs,
            min_score=args.min_score, on_run=lambda number: show(f"run {number}", None), on_remedy=save,
        )  # fmt: skip
    best = found.remedy or found.result
    kept = best.keep_dtype if best.relative_error <= args.tolerance else None
    is_usable = kept is not None and best.without_kernel <= found.result.without_kernel
    if is_usable:
        save(best)

    def lines() -> list[str]:
        text = Text(found, args.tolerance, "step" if steps.pairs or best.tokens else "run", args.all)
        title = f"{models.title(compiler, args)}, against float32"
        notes = [f"Saved the list in {args.output}, for --keep-dtype-file."] * bool(args.output and is_usable)
        notes += [*text.notes(), *models.input_notes(feeds, args.seed), *stepping.notes(steps)]
        if args.all:
            return list(text.full_lines(title, notes))
        step = _next_step(args, found, is_usable=is_usable)
        return short_report.render([*text.answer(), title], text.groups(), notes, [step])

    def trial_data(trial: Trial) -> dict[str, Any]:
        return _trial_data(found, trial, args.tolerance)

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
            "search_cut_short": found.hit_max_runs, "fed_back": steps.pairs,
            "in_force_fp32": found.in_force_fp32 and trial_data(found.in_force_fp32),
        }))  # fmt: skip

    return Report(lines, data, 0 if found.result.relative_error <= args.tolerance else FAILED)

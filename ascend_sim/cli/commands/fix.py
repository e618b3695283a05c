"""`ascend-sim fix`: write an equivalent model that converts and stays on the AI Core."""

from __future__ import annotations

import argparse
import math
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.common import models, options, short_report, verdict
from ascend_sim.cli.common.feeds import Feeds, given_shapes
from ascend_sim.cli.common.next_command import next_command, quoted
from ascend_sim.cli.common.report import FAILED, Report, UsageError, heading
from ascend_sim.cli.common.short_report import Group, some_of
from ascend_sim.cli.common.values import Value
from ascend_sim.graph.onnx.input_shapes import spelled
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.json_data import plain
from ascend_sim.profiling.reporting.progress import progress
from ascend_sim.profiling.reporting.terminal import counted, printable

if TYPE_CHECKING:
    from ascend_sim.analysis.check import Check
    from ascend_sim.analysis.fix.job import Outcome
    from ascend_sim.graph.compiler import Compiler

_SPELLED_ANEW = "input_shape", "keep_dtype", "precision_mode", "precision_mode_v2"
_ONLY_IN_THE_OLD_FLAG = "allow_fp32_to_fp16", "allow_fp32_to_bf16"
_OF_THE_ORIGINAL = "--keep-dtype", "--keep-dtype-file", "--keep_dtype"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_model(parser)
    options.add_device(parser)
    parser.add_argument("-o", "--output", required=True, metavar="OUT.onnx", help="where to write the new model")
    models.add_inputs(parser)
    parser.add_argument(
        "--tolerance", type=options.non_negative, default=0.01, metavar="T",
        help="with -i, search for nodes to keep in float32 if an output is off by more than this (default: 0.01)",
    )  # fmt: skip
    parser.add_argument(
        "--max-runs", type=options.int_in_range(0), default=30, metavar="N",
        help="stop shortening that list after this many runs; 0 skips the search (default: 30)",
    )  # fmt: skip
    parser.add_argument("--no-verify", action="store_true", help="write the new model without running it")
    short_report.add_all(parser)


def _atc_line(found: Outcome, compiler: Compiler, args: argparse.Namespace) -> str:
    """The user's flags, for the new model."""
    from ascend_sim.analysis.fix.output_files import keep_dtype_path

    stated, mode = compiler.options.input_shapes, compiler.precision.name
    flags = {"model": args.output, "framework": "5", "output": args.output.removesuffix(".onnx")}
    flags["soc_version"] = args.soc
    if (stated.gears or stated.ranged) and not args.atc_input_shape_range:
        flags["input_shape"] = spelled(stated.dims)
    elif found.open_shapes and not args.atc_input_shape_range:
        flags["input_shape"] = spelled(found.open_shapes)
    if mode != "fp16":
        flags["precision_mode" if mode in _ONLY_IN_THE_OLD_FLAG else "precision_mode_v2"] = mode
    if found.keep_dtype:
        flags["keep_dtype"] = str(keep_dtype_path(Path(args.output)))
    given = {dest.removeprefix("atc_"): each[-1] for dest, each in vars(args).items() if dest[:4] == "atc_" and each}
    flags |= {name: value for name, value in given.items() if name not in _SPELLED_ANEW}
    flags |= {"oo_level": "O1"} if args.no_fusion else {}
    return " ".join(["atc", *(f"--{name}={quoted(value)}" for name, value in flags.items())])


def _time(found: Check) -> str:
    profile = found.estimate.profile
    is_partial = found.estimate.untimed_nodes or found.shape_errors
    return "at least " * bool(is_partial) + terminal.likely(profile.duration_us, profile.duration_range_us)


def _state(found: Check) -> str:
    blockers = counted(len(found.blockers), "blocker") if found.blockers else "no known blocker"
    return f"{blockers} and {counted(len(found.on_aicpu), 'node')} on the AICPU"


def _answer(found: Outcome, title: str, args: argparse.Namespace) -> list[str]:
    from ascend_sim.analysis.fix.editor import FOLDED

    if (after := found.after) is None:
        assert found.verification is not None
        errors, limit = found.verification.errors, found.verification.tolerance
        worst = max(errors, key=errors.__getitem__, default="")
        error = errors.get(worst, math.inf)
        how = f"{worst} is off by {error:.2g} of its largest value, and {limit:g} is allowed"
        how = how if error < math.inf else f"{worst} differs in its shape, its integers, or where it is not finite"
        how = found.verification.failure or how
        return ["Nothing was written: the rewritten model does not give the original's outputs.", f"{title}: {how}."]
    if found.changes.keys() - {FOLDED} or found.before.blockers != after.blockers:
        verb = "Partly fixed" if after.blockers else "Fixed"
    else:
        verb = "Not fixed" if after.blockers or after.on_aicpu else "Nothing needed fixing"
    time = f"Time: {_time(found.before)} before, and {_time(after)} now."
    return [f"{verb}: {_state(after)}.", time, f"{title}, had {_state(found.before)}."]


def _changes(found: Outcome, limit: int) -> Iterator[str]:
    for change, names in found.changes.items():
        nodes = list(dict.fromkeys(names))
        listed = f": {some_of(nodes, limit)}" if limit else ""
        yield change + (f" ({counted(len(nodes), 'node')}{listed})" if nodes else "")


def _left(found: Outcome) -> list[Group]:
    if found.after is None:
        return []
    held = [short_report.bullet(cause, last=some_of(names)) for cause, names in found.obstacles.items()]
    groups = verdict.groups(found.after)
    if groups and groups[0].title == "Blockers":
        groups[0] = groups[0]._replace(title="Blockers that remain, for want of an equal form that the parser takes")
    return [*groups, *[Group("Why these were not rewritten", held)] * bool(held)]


def _notes(found: Outcome, seeded: list[str], args: argparse.Namespace) -> Iterator[str]:
    if found.after is None:
        yield (
            "An expanded operator rounds differently, which an unstable model can magnify, more so on seeded inputs. "
            "Give real ones with -i. Or write the model with --no-verify, and judge it by your own metric."
        )
        return
    yield f"Wrote {', '.join(map(str, found.written))}."
    if (verified := found.verification) is None:
        yield "It was not run against the original, because of --no-verify."
    else:
        kinds = ["your"] * bool(args.input) + ["seeded"] * bool(seeded or not args.input)
        error = max(verified.errors.values(), default=0)
        how = f"the original's to {error:.1g} of their largest value" if error else "the original's exactly"
        yield f"On {' and '.join(kinds)} inputs, its outputs equal {how}."
        if verified.not_finite:
            yield f"That shows little for {some_of(verified.not_finite)}: no element is finite. Give inputs with -i."
    if found.assumptions:
        yield f"Equality assumes that {'; '.join(each[0].lower() + each[1:] for each in found.assumptions)}."
    if precision := found.precision:
        start = f"In this precision mode, the relative error is {precision.error:.2g}"
        if precision.with_kept is not None:
            yield f"{start}. Keeping {counted(len(found.keep_dtype), 'node')} brings it to {precision.with_kept:.2g}."
        elif precision.error <= args.tolerance:
            yield f"{start}, so no {'further ' * bool(found.keep_dtype)}node needs keep_dtype."
        else:
            yield f"{start}, and no keep_dtype list that converts brings it to {args.tolerance:g}."
    if found.open_shapes:
        line = "" if re.search("-1|~", "".join(args.atc_input_shape or ())) else " and the atc line"
        yield f"Open dimensions stay open. The times{line} are for the sizes tried; --input-shape sets others."


def _next_steps(found: Outcome, atc: str | None, args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    if found.after is None or atc is None:
        yield "To see what stands in the original's way", next_command(args, "check")
    elif found.after.blockers:
        yield "Once the blockers are gone, convert it with", atc
    else:
        yield "To convert it", atc
        if not args.input and not found.open_shapes and not found.after.not_simulated:
            keep = ["--keep-dtype-file", str(found.written[-1])] if found.keep_dtype else []
            command = next_command(args, "compare", *keep, without=(*_OF_THE_ORIGINAL, "--max-runs"), model=args.output)
            yield "To see whether this precision breaks it", command


def _check_data(found: Check) -> dict[str, Any]:
    profile = found.estimate.profile
    return verdict.data(found) | {
        "duration_us": profile.duration_us, "duration_range_us": list(profile.duration_range_us),
        "untimed_nodes": found.estimate.untimed_nodes, "aicpu": [node._asdict() for node in found.on_aicpu],
    }  # fmt: skip


def _load(args: argparse.Namespace) -> Compiler:
    """The original, in the largest gear that the `--input` files fit."""
    from ascend_sim.graph.execute import gears

    if not os.path.basename(args.output) or not args.output.isprintable():
        raise UsageError(f"-o names the new model's file, not {args.output!r}")
    if args.input_shape:  # as ATC's flag, it may replace a size that the model declares
        args.atc_input_shape, args.input_shape = [*(args.atc_input_shape or ()), *args.input_shape], []
    model, chosen = models.read(args, needs_weights=False)
    if model.weights.missing:
        model.weights.require()
    loaded = models.compilers(model, chosen, args, [args.soc], at_upper_ends=False, must_run=False)
    is_chosen = args.input and loaded[1:]
    return gears.gear_for(loaded, given_shapes([each.model.inputs for each in loaded], args.input) if is_chosen else {})


def _given_inputs(compiler: Compiler, args: argparse.Namespace) -> list[dict[str, Value]]:
    """What the `--input` files hold for each run."""
    if not args.input:
        return [{}]
    feeds = Feeds(compiler.model.inputs, args.input, {}, compiler.options.input_shapes, args.seed, is_settled=False)
    feeds.seed_all_but([port.description.name for port in compiler.model.inputs])
    return [feeds.for_run(run) for run in range(feeds.runs_given)]


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.analysis.fix.job import Job  # onnx is slow to import
    from ascend_sim.analysis.fix.verification import made_plausible

    with progress("loading") as show, models.as_usage_errors():
        compiler = _load(args)
        given = _given_inputs(compiler, args)
        shapes = {name: value.shape for name, value in given[0].items() if not isinstance(value, list)}
        job = Job(models.path_of(args), compiler, shapes, lambda step: show(step, None))
        others = [port for port in compiler.model.inputs if port.description.name not in given[0]]
        seeded, runs = [port.description.name for port in others], []
        if args.input or not args.no_verify:
            sizes = {name: shape for name, shape in job.shapes.items() if name in seeded}
            feeds = Feeds(others, [], sizes, compiler.options.input_shapes, args.seed)
            runs = [made_plausible(compiler.model, feeds.for_run(0), args.seed) | feed for feed in given]
        search = (args.tolerance, args.max_runs) if args.input and args.max_runs else None
        found = job.run(Path(args.output), runs, verifies=not args.no_verify, search=search)
    atc = found.after and _atc_line(found, compiler, args)

    def lines() -> Iterable[str]:
        answer, notes = _answer(found, models.title(compiler, args), args), list(_notes(found, seeded, args))
        steps, title = list(_next_steps(found, atc, args)), "Changes" if found.after else "What was tried"
        if not args.all:
            changes = [Group(title, list(map(short_report.bullet, _changes(found, 0))))] if found.changes else []
            return short_report.render(answer, [*changes, *_left(found)], notes, steps)
        held = [f"- {cause}: {', '.join(names)}" for cause, names in found.obstacles.items()]
        made = [f"- {each}" for each in _changes(found, 1 << 30)]
        listed = map(printable, [*answer[1:], "", *made, *held, "", *notes, ""])
        rest = verdict.full_lines(found.after, offers_fix=False) if found.after else ()
        return [
            heading(answer[0]),
            *listed,
            *rest,
            *(line for why, how in steps for line in ("", f"{why}:", f"  {how}")),
        ]

    def data() -> dict[str, Any]:
        verified = found.verification
        return dict(plain({
            "model": models.path_of(args), "soc": compiler.device.soc, "precision_mode": compiler.precision.name,
            "written": list(map(str, found.written)), "converts": bool(found.after and not found.after.blockers),
            "changes": [{"change": change, "nodes": list(dict.fromkeys(n))} for change, n in found.changes.items()],
            "assumptions": found.assumptions,
            "not_rewritten": [{"cause": cause, "nodes": nodes} for cause, nodes in found.obstacles.items()],
            "verification": verified and {"passes": verified.passes, **verified._asdict()},
            "input_shapes": job.shapes, "before": _check_data(found.before),
            "after": found.after and _check_data(found.after), "keep_dtype": list(found.keep_dtype),
            "precision": found.precision and found.precision._asdict(), "atc": atc,
        }))  # fmt: skip

    return Report(lines, data, 0 if found.after and not found.after.blockers else FAILED)

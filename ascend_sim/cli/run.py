"""`ascend-sim run`: run an ONNX model, and print its outputs and its tasks."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ascend_sim.cli import files, options
from ascend_sim.cli.feeds import Feeds
from ascend_sim.cli.report import Report, UsageError, Value, heading, value_data, value_lines
from ascend_sim.errors import SimError, Status
from ascend_sim.profiling import text
from ascend_sim.profiling.plain import profile_data
from ascend_sim.profiling.profile import Profile

if TYPE_CHECKING:
    from ascend_sim.graph.session import InferenceSession


def add_arguments(parser: argparse.ArgumentParser) -> None:
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("model", nargs="?", metavar="MODEL", help="an ONNX file")
    model.add_argument("--model", dest="model_flag", metavar="MODEL", help="the same, as ATC takes it")
    parser.add_argument("--framework", choices=["5"], help=argparse.SUPPRESS)  # ATC's number for ONNX
    options.add_device(parser)
    parser.add_argument(
        "-i", "--input", action="append", default=[], metavar="[NAME=]FILE",
        help="a .npy file for one input, or a .npz file of inputs by name; inputs with no file are seeded",
    )  # fmt: skip
    parser.add_argument(
        "--input-shape", "--input_shape", action="append", default=[], metavar="SHAPES",
        help='the sizes of open dimensions, as in "a:1,3,224,224;b:1,10"',
    )  # fmt: skip
    parser.add_argument("--seed", type=options.whole_number(0), default=0, help="for seeded inputs (default: 0)")
    parser.add_argument("--runs", type=options.whole_number(1), metavar="N", help="run N times, keeping the state")
    parser.add_argument("-o", "--output", metavar="FILE.npz", help="save the outputs")
    precision = parser.add_mutually_exclusive_group()
    precision.add_argument(
        "--precision-mode", "--precision_mode", metavar="MODE",
        help="fp16 (the default) computes float32 in float16, as ATC does; origin keeps the model's types",
    )  # fmt: skip
    precision.add_argument("--precision_mode_v2", dest="precision_mode", metavar="MODE", help="the same")
    parser.add_argument(
        "--keep-dtype", action="append", default=[], metavar="NODE", help="a node that keeps its own precision"
    )
    parser.add_argument(
        "--keep-dtype-file", "--keep_dtype", action="append", default=[], metavar="FILE",
        help="a file of such nodes, one a line",
    )  # fmt: skip


def _load(path: str, args: argparse.Namespace) -> InferenceSession:
    from ascend_sim.graph.session import InferenceSession  # onnx is slow to import

    if not os.path.isfile(path):
        raise UsageError(f"cannot read {path}: {'it is not a file' if os.path.exists(path) else 'no such file'}")
    kept = [*args.keep_dtype, *(name for listing in args.keep_dtype_file for name in files.read_names(listing))]
    mode = "fp16" if args.precision_mode is None else args.precision_mode
    try:
        return InferenceSession(path, args.soc, precision_mode=mode, keep_dtype=kept, threads=args.threads)
    except SimError as error:
        if error.status == Status.INVALID_ARGUMENT:
            raise UsageError(str(error), Status.INVALID_ARGUMENT) from None
        raise


def execute(args: argparse.Namespace) -> Report:
    path = args.model_flag if args.model is None else args.model
    shapes = options.input_shapes(args.input_shape)
    session = _load(path, args)
    feeds = Feeds(session.get_inputs(), args.input, shapes, args.seed)
    count = args.runs or feeds.runs_given
    if count < feeds.runs_given:
        raise UsageError(f"--input gives values for {feeds.runs_given} runs, but --runs is {count}")

    names = [output.name for output in session.get_outputs()]
    runs: list[tuple[dict[str, Value], Profile]] = []
    with contextlib.nullcontext() if args.output is None else files.saving(args.output) as save:
        for run in range(count):
            outputs = dict(zip(names, session.run(None, feeds.for_run(run)), strict=True))
            assert session.last_profile is not None
            runs.append((outputs, session.last_profile))
            if save:
                save({f"run{run + 1}/{name}" if count > 1 else name: value for name, value in outputs.items()})

    def lines() -> Iterator[str]:
        yield heading(f"{text.printable(path)} on {args.soc}")
        if feeds.seeded:
            seeded = text.printable(", ".join(feeds.seeded))
            yield from text.paragraph(f"Seeded inputs (--seed {args.seed}): {seeded}", text.page_width(), "", "  ")
        for number, (outputs, _) in enumerate(runs, 1):
            yield from ("", heading(f"Outputs of run {number}" if count > 1 else "Outputs"))
            for name, value in outputs.items():
                yield from value_lines(name, value)
        yield from ("", heading(f"Tasks of run {count}" if count > 1 else "Tasks"), str(runs[-1][1]))
        if args.output:
            yield from ("", f"Saved the outputs in {text.printable(args.output)}")

    def data() -> dict[str, Any]:
        described = [
            {"outputs": {name: value_data(value) for name, value in outputs.items()}, "profile": profile_data(profile)}
            for outputs, profile in runs
        ]
        return {"model": path, "soc": args.soc, "seed": args.seed, "seeded_inputs": feeds.seeded, "runs": described}

    return Report(lines, data)

"""Flags and loading for the commands that take a model."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ascend_sim.cli.common import files, options, short_report, user_operators
from ascend_sim.cli.common.feeds import Feeds, given_shapes
from ascend_sim.cli.common.report import UsageError, notify
from ascend_sim.errors import SimError, Status
from ascend_sim.graph.onnx import config_files, flag_values, flags
from ascend_sim.graph.onnx.input_shapes import GEAR_FLAGS
from ascend_sim.profiling.reporting import terminal
from ascend_sim.runtime.device import Device

if TYPE_CHECKING:
    from ascend_sim.graph.compiler import Compiler
    from ascend_sim.graph.onnx.importer import Model
    from ascend_sim.graph.onnx.options import Options

_FRAMEWORKS = {"0": "Caffe", "1": "MindSpore", "3": "TensorFlow"}
_OUR_SPELLINGS = {"precision_mode": ["--precision-mode"], "keep_dtype": ["--keep-dtype-file"]}


def _framework(given: str) -> str:
    if given != "5":
        meaning = f"is {_FRAMEWORKS[given]}" if given in _FRAMEWORKS else "is no framework"
        raise UsageError(f"--framework={given} {meaning}, but only ONNX models can be simulated (--framework=5)")
    return given


def _add_atc_flags(parser: argparse.ArgumentParser, spellings: Mapping[str, list[str]]) -> None:
    """Add the flags of ATC's table. `spellings` has those of the flags that are not just called by their names."""
    parser.add_argument("--framework", type=_framework, help=argparse.SUPPRESS)
    for name, flag in (flags.of_kind("option") | flags.of_kind("unused")).items():
        if spelled := spellings.get(name, [f"--{name}"]):
            parser.add_argument(
                *spelled, dest=f"atc_{name}", action="append", metavar=flag.takes or None,
                help=flag.help or argparse.SUPPRESS,
            )  # fmt: skip
    parser.add_argument(
        "--operators", action="append", default=[], metavar="FOLDER|FILE.py",
        help="make the operators of this folder node types, or run this Python file so that it can register some",
    )  # fmt: skip
    parser.add_argument(
        "--include-dir", action="append", default=[], metavar="DIR", help="look here for the headers of such a folder"
    )


def add_atc_line(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `atc_line.respelled` gives."""
    parser.add_argument("--model", required=True, help="an ONNX file")
    _add_atc_flags(parser, {"json": ["--json_file"]})
    parser.set_defaults(keep_dtype=[], no_fusion=False)


def add_model(parser: argparse.ArgumentParser) -> None:
    model = parser.add_mutually_exclusive_group(required=True)
    model.add_argument("model", nargs="?", metavar="MODEL", help="an ONNX file")
    model.add_argument("--model", dest="model_flag", metavar="MODEL", help="an ONNX file, as ATC takes it")
    parser.add_argument(
        "--input-shape", action="append", default=[], metavar="SHAPES",
        help='the sizes of open dimensions, as in "a:1,3,224,224;b:1,10"',
    )  # fmt: skip
    parser.add_argument(
        "--keep-dtype", action="append", default=[], metavar="NODE", help="a node that keeps its own precision"
    )
    parser.add_argument("--no-fusion", action="store_true", help="give every node its own task")
    _add_atc_flags(parser, {"json": [], "output": []} | {n: [*s, f"--{n}"] for n, s in _OUR_SPELLINGS.items()})


def settle(args: argparse.Namespace) -> None:
    """Take `--input-shape` for ATC's flag, where it says more than the sizes of one run. Name the unused flags."""
    needs_shapes = any(getattr(args, f"atc_{name}") for name in (*GEAR_FLAGS, "insert_op_conf"))
    if args.input_shape and (needs_shapes or "~" in "".join(args.input_shape)):
        args.atc_input_shape, args.input_shape = [*(args.atc_input_shape or ()), *args.input_shape], []
    if unused := unused_flags(args):
        notify("warning", flags.unused_line(unused))


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-i", "--input", action="append", default=[], metavar="[NAME=]FILE",
        help="a .npy, raw .bin or .pb file for one input, a .npz of inputs by name, or a folder; others are seeded",
    )  # fmt: skip
    parser.add_argument("--seed", type=options.int_in_range(0), default=0, help="for seeded inputs (default: 0)")


def path_of(args: argparse.Namespace) -> str:
    return str(args.model_flag if args.model is None else args.model)


@contextlib.contextmanager
def as_usage_errors() -> Iterator[None]:
    try:
        yield
    except SimError as error:
        if error.status == Status.INVALID_ARGUMENT:
            raise UsageError(str(error), Status.INVALID_ARGUMENT) from None
        raise


def _atc_values(args: argparse.Namespace) -> dict[str, Any]:
    """The last value of each of ATC's flags. Repeated shapes add up."""
    listed = {dest.removeprefix("atc_"): given for dest, given in vars(args).items() if dest[:4] == "atc_" and given}
    with as_usage_errors():
        return flag_values.checked({n: ";".join(v) if n == "input_shape" else v[-1] for n, v in listed.items()})


def unused_flags(args: argparse.Namespace) -> list[str]:
    return flag_values.unused(_atc_values(args))


def options_of(args: argparse.Namespace) -> Options:
    with as_usage_errors():
        listed = [name for path in args.atc_keep_dtype or () for name in config_files.read_names(path)]
        given = _atc_values(args) | {"keep_dtype": args.keep_dtype + listed}
        return flag_values.parse(given, fusion=not args.no_fusion)


def _register_folder(path: str, include_dirs: list[str], socs: str | list[str] | None) -> None:
    """Its shape functions are built for the command's first chip."""
    from ascend_sim.ascendc import register_operators

    with as_usage_errors():
        chip = {"soc": socs if isinstance(socs, str) else socs[0]} if socs else {}
        register_operators(path, include_dirs=include_dirs, defines=None, **chip)


def read(args: argparse.Namespace, *, needs_weights: bool = True) -> tuple[Model, Options]:
    """The model as its file has it, and the options."""
    from ascend_sim.graph import loading  # onnx is slow to import

    chosen = options_of(args)
    files.require_file(path_of(args))
    for path in args.operators:
        if os.path.isdir(path):
            _register_folder(path, args.include_dir, getattr(args, "soc", None))
        else:
            user_operators.register(path)
    with as_usage_errors():
        return loading.read(path_of(args), needs_weights=needs_weights), chosen


def compilers(
    model: Model, chosen: Options, args: argparse.Namespace, socs: Sequence[str], *, at_upper_ends: bool, must_run: bool
) -> list[Compiler]:
    from ascend_sim.graph.execute import gears

    with as_usage_errors():
        devices = [Device(soc, threads=args.threads) for soc in socs]
        return gears.compilers(model, chosen, devices, at_upper_ends=at_upper_ends, must_run=must_run)


def load(args: argparse.Namespace, *, must_run: bool = True) -> Compiler:
    """A compiler for the largest gear that the `--input` files fit. Ranges stay open for a run."""
    from ascend_sim.graph.execute import gears

    settle(args)
    model, chosen = read(args, needs_weights=must_run)
    loaded = compilers(model, chosen, args, [args.soc], at_upper_ends=not must_run, must_run=must_run)
    with as_usage_errors():
        shapes = given_shapes([c.model.inputs for c in loaded], args.input) if must_run and len(loaded) > 1 else {}
        return gears.gear_for(loaded, shapes)


def feeds_for(compiler: Compiler, args: argparse.Namespace) -> Feeds:
    shapes = options.input_shapes(args.input_shape)
    with as_usage_errors():
        return Feeds(compiler.model.inputs, args.input, shapes, compiler.options.input_shapes, args.seed)


def title(compiler: Compiler, args: argparse.Namespace) -> str:
    return f"{terminal.printable(path_of(args))} on {compiler.device.soc}, in {compiler.precision.name}"


def input_notes(feeds: Feeds, seed: int) -> list[str]:
    """Sentences on the inputs that the user's files do not fully describe."""
    raw = [f"{name} as {described}" for name, described in feeds.raw.items()]
    seeded = [f"Seeded inputs (--seed {seed}): {short_report.some_of(feeds.seeded, 5)}"] if feeds.seeded else []
    return seeded + [f"Raw files were read for {short_report.some_of(raw)}."] * bool(raw)

"""Flags shared by several commands. They also accept the spelling of ATC, the vendor's converter."""

from __future__ import annotations

import argparse
import math
import os
import re
from collections.abc import Callable

from ascend_sim import chips
from ascend_sim.cli.common.report import UsageError
from ascend_sim.errors import SimError
from ascend_sim.graph.onnx.input_shapes import InputShapes, Shapes, parse_dims, spelled
from ascend_sim.host import files
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal
from ascend_sim.runtime.device import MAX_THREADS


def int_in_range(low: int, high: int | None = None) -> Callable[[str], int]:
    def parse(given: str) -> int:
        if not re.fullmatch(r"\d{1,18}", given) or int(given) < low or (high is not None and int(given) > high):
            upper = "" if high is None else f" to {high:,}"
            raise argparse.ArgumentTypeError(f"must be a whole number from {low}{upper}, not {given!r}")
        return int(given)

    return parse


def non_negative(given: str) -> float:
    try:
        if 0 <= float(given) < math.inf:
            return float(given)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a number from 0, not {given!r}")


def soc(given: str) -> str:
    """Return a built-in chip's canonical name, or the path of a readable chip file."""
    try:
        chip = chips.find(given)
    except SimError as error:
        raise UsageError(str(error)) from None
    return given if chips.is_path(given) else chip.name


def soc_list(given: str) -> list[str]:
    return [soc(given)] if os.path.isfile(given) else [soc(each.strip()) for each in given.split(",")]


def _distinct_socs(given: str) -> list[str]:
    by_name: dict[str, str] = {}
    for each in soc_list(given):
        if (other := by_name.setdefault(name := chips.find(each).name, each)) != each:
            raise UsageError(f"{other} and {each} are both called {name}; give a chip file a `name` of its own")
    return list(by_name.values())


def add_device(parser: argparse.ArgumentParser, default_soc: str | None = None) -> None:
    parser.add_argument(
        "--soc", "--soc_version", type=soc, default=default_soc, required=default_soc is None,
        help="a chip from `ascend-sim socs`, or a chip file" + (f" (default: {default_soc})" if default_soc else ""),
    )  # fmt: skip
    parser.add_argument(
        "--threads", type=int_in_range(1, MAX_THREADS), metavar="N",
        help="host threads (default: all); results do not depend on it",
    )  # fmt: skip


def add_chips(parser: argparse.ArgumentParser) -> None:
    """Add --soc for a command that takes several chips and computes no values."""
    parser.add_argument(
        "--soc", "--soc_version", type=_distinct_socs, required=True,
        metavar="SOC[,SOC...]", help="chips that `ascend-sim socs` lists, or chip files",
    )  # fmt: skip
    parser.set_defaults(threads=None)


def add_report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--report", metavar="DIR", help="write an HTML page, a trace and the profiler's tables in DIR")


def prepare_report(folder: str | None) -> None:
    """Create the report folder now, so that a bad path fails before the work."""
    if folder is not None:
        files.make_folder(folder, UsageError)


def write_report(folder: str | None, profile: Profile, title: str) -> list[str]:
    """Export the profile if a folder is given, and return the lines to print."""
    if folder is None:
        return []
    return [f"Wrote a report: {terminal.printable(profile.export(folder, title=title)[0])}"]


def input_shapes(flags: list[str], *, may_be_open: bool = False) -> Shapes:
    """Parse the values of `--input-shape`. With `may_be_open`, -1 is kept."""
    try:
        (shapes,) = InputShapes(parse_dims("input-shape", ";".join(flags))).cases()
    except SimError as error:
        raise UsageError(str(error)) from None
    if not may_be_open and (left := {name: dims for name, dims in shapes.items() if -1 in dims}):
        raise UsageError(f"--input-shape {spelled(left)!r} leaves a dimension open, but a run needs its size")
    return shapes

"""Flags shared by several commands. They also accept the spelling of ATC, the vendor's converter."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ascend_sim import chips
from ascend_sim.cli.common.report import UsageError
from ascend_sim.errors import SimError
from ascend_sim.host import files
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal
from ascend_sim.runtime.device import MAX_THREADS

Shapes = dict[str, tuple[int, ...]]


def int_in_range(low: int, high: int | None = None) -> Callable[[str], int]:
    def parse(given: str) -> int:
        if not re.fullmatch(r"\d{1,18}", given) or int(given) < low or (high is not None and int(given) > high):
            upper = "" if high is None else f" to {high:,}"
            raise argparse.ArgumentTypeError(f"must be a whole number from {low}{upper}, not {given!r}")
        return int(given)

    return parse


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


def write_reports(folder: str | None, profiles: Sequence[Profile], title: str) -> list[str]:
    """Export the profiles if a folder is given, and return the lines to print. Several get a subfolder each."""
    if folder is None:
        return []
    folders = [Path(folder)] if len(profiles) == 1 else [Path(folder, profile.soc) for profile in profiles]
    pages = [profile.export(home, title=title)[0] for profile, home in zip(profiles, folders, strict=True)]
    return [f"Wrote a report: {terminal.printable(page)}" for page in pages]


def input_shapes(flags: list[str], *, may_be_open: bool = False) -> Shapes:
    """Parse `a:1,3,224,224;b:1,10`. A name may contain colons, and `a:` is a scalar.

    With `may_be_open`, -1 is kept, and a range such as `1~10` gives its upper bound.
    """
    shapes: Shapes = {}
    for entry in filter(str.strip, ";".join(flags).split(";")):
        name, _, listed = (part.strip() for part in entry.rpartition(":"))
        dims = [dim.strip() for dim in listed.split(",")] if listed else []
        if may_be_open:
            dims = [re.sub(r"^\d+~", "", dim) for dim in dims]
        elif name and any(dim == "-1" or "~" in dim for dim in dims):
            raise UsageError(f"--input-shape {entry!r} leaves a dimension open, but a run needs its size")
        if not name or not all(re.fullmatch(r"\d{1,18}|-1", dim) for dim in dims):
            raise UsageError(f'--input-shape takes the form "a:1,3,224,224;b:1,10", not {entry!r}')
        if name in shapes:
            raise UsageError(f"--input-shape gives {name!r} twice")
        shapes[name] = tuple(map(int, dims))
    return shapes

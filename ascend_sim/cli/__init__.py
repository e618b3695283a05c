"""The `ascend-sim` command. Each subcommand is a module with `add_arguments(parser)` and `execute(args) -> Report`.

NumPy and the engine are imported only inside `main`, so Ctrl-C or a bad setting at start-up exits cleanly.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import json
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from ascend_sim import __version__
from ascend_sim.cli.common import stdio
from ascend_sim.cli.common.report import FAILED, USAGE_ERROR, Report, UsageError, notify
from ascend_sim.errors import SimError

__all__ = ["main"]

COMMANDS = {
    "demo": "simulate a built-in streaming model, and check it against NumPy",
    "check": "say whether an ONNX model converts and where each node runs, without running it",
    "fix": "rewrite an ONNX model as an equivalent one that converts and stays on the AI Core",
    "atc": "take a command line of ATC, the vendor's converter, and print the verdict and the estimate",
    "run": "run an ONNX model, and print its outputs and its tasks",
    "compare": "find where a precision mode breaks a model, and which nodes to keep in float32",
    "estimate": "estimate a model's latency and memory on several chips, without running it",
    "replay": "predict the rows of a profiler's CSV file, and compare with its measured times",
    "calibrate": "fit the timing constants to profiles from a real chip, and write a chip file",
    "exec": "build an Ascend C program with the system's compiler, and run it",
    "generate": "write an Ascend C kernel for an ONNX chain of Cast and element-wise nodes",
    "socs": "list the chips, or print one as a chip file",
}
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def add_arguments(command: str, parser: argparse.ArgumentParser) -> None:
    module = importlib.import_module(f"{__name__}.commands.{command}")
    module.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON document instead of text")
    parser.set_defaults(execute=module.execute)


def _parser(argv: Sequence[str] = tuple(COMMANDS)) -> _Parser:
    """Only the commands that `argv` names are imported, and get their arguments."""
    # No abbreviations: a script that used one would break when a flag is added.
    parser = _Parser(prog="ascend-sim", description="A simulator of Huawei Ascend NPUs.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"ascend-sim {__version__}")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        command = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        if name in argv:
            add_arguments(name, command)
    return parser


def _json_text(data: dict[str, Any]) -> str:
    from ascend_sim.profiling.reporting.json_data import FORMAT_VERSION

    return json.dumps({"version": FORMAT_VERSION, **data}, allow_nan=False) + "\n"


def _execute(argv: Sequence[str]) -> tuple[str, int]:
    """Run the command. Return its text and exit status."""
    from ascend_sim.cli.common import atc_line, input_files, user_operators

    if argv and argv[0] == "atc":
        argv = ["atc", *atc_line.respelled(argv[1:])]
    try:
        args = _parser(argv).parse_args(argv)
    except SystemExit:  # argparse has printed the help or the version
        return "", 0
    if args.command is None:
        raise UsageError(f"choose a command: {', '.join(COMMANDS)} (see `ascend-sim --help`)")
    args.argv = argv[1:]
    with warnings.catch_warnings(), input_files.protected(args):
        warnings.showwarning = lambda message, *_, **__: notify("warning", str(message))
        with user_operators.guarded(getattr(args, "operators", []), is_json=args.json):
            report: Report = args.execute(args)
    return _json_text(report.data()) if args.json else "".join(f"{line}\n" for line in report.lines()), report.status


def _dispatch(argv: Sequence[str]) -> int:
    try:
        stdio.write_output("")  # fail before the work if stdout is closed
        content, status = _execute(argv)
        stdio.write_output(content)
    except (SimError, MemoryError) as error:
        message = str(error) if isinstance(error, SimError) else f"the host is out of memory. {error}".strip()
        notify("error", message)
        described = {"error": {"message": message, "status": getattr(error, "status", None)}}
        with contextlib.suppress(SimError):  # one message is enough
            stdio.write_output(_json_text(described) if "--json" in argv else "")
        return USAGE_ERROR if isinstance(error, UsageError) else FAILED
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    try:
        stdio.prepare()
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        return _PIPE_CLOSED

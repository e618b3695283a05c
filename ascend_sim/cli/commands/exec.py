"""`ascend-sim exec`: build an Ascend C program, and run its `main`."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import tempfile
import warnings
from typing import Any

from ascend_sim import chips
from ascend_sim.ascendc import process
from ascend_sim.ascendc.acl.host import HostOptions, LaunchStart
from ascend_sim.ascendc.acl.reporter import HOST_KINDS
from ascend_sim.ascendc.own_path import ProgramFile
from ascend_sim.cli.common import options, stdio
from ascend_sim.cli.common.report import FAILED, Report, UsageError, notify
from ascend_sim.errors import SimError
from ascend_sim.launch.findings.kinds import checked_kinds
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.json_data import profile_data
from ascend_sim.profiling.task import Task
from ascend_sim.runtime.device import Device

_SIGNAL_BASE = 128  # a shell adds this to the signal number


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "This runs the program's native code as you, with no sandbox."
    parser.add_argument("source", help="an Ascend C or C++ file")
    parser.add_argument("more", nargs="*", metavar="SOURCE", help="the program's other files; any file may hold `main`")
    options.add_device(parser)
    parser.add_argument(
        "-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="define a macro"
    )
    parser.add_argument("-I", dest="folders", action="append", default=[], metavar="DIR", help="look here for headers")
    parser.add_argument(
        "--arg", dest="arguments", action="append", default=[], metavar="TEXT", help="pass an argument to `main`"
    )
    parser.add_argument(
        "--allow", action="append", default=[], metavar="KIND[,KIND...]", help="only warn of findings of these kinds"
    )
    parser.add_argument("--no-check", action="store_true", help="do not look for races or for bytes never written")
    parser.add_argument(
        "--no-auto-sync", action="store_true", help="do not assume the compiler's own flags and barriers"
    )
    options.add_report(parser)


def _notify(event: process.Event) -> None:
    if isinstance(event, Task):
        blocks = terminal.counted(event.block_dim, "block")
        notify("launch", f"{event.name}, {blocks}: {event.cycles:,} cycles, {event.duration_us:,.2f} us")
    elif isinstance(event, process.FindingEvent):
        notify("error" if event.is_error else "warning", event.message)


def _finding_data(finding: process.FindingEvent) -> dict[str, Any]:
    return {
        "severity": "error" if finding.is_error else "warning", "kind": finding.kind, "message": finding.message,
        "block": finding.block, "lines": [line._asdict() for line in finding.lines],
    }  # fmt: skip


def _allowed(lists: list[str]) -> tuple[str, ...]:
    kinds = tuple(kind.strip() for listed in lists for kind in listed.split(","))
    try:
        checked_kinds([kind for kind in kinds if kind not in HOST_KINDS])
    except SimError as error:
        raise UsageError(f"--allow: {error}. For host code, so can: {', '.join(HOST_KINDS)}") from None
    return kinds


def execute(args: argparse.Namespace) -> Report:
    sources = [args.source, *args.more]
    for source in sources:
        if not os.path.isfile(source):
            raise UsageError(f"{source} is not a file")
    host = HostOptions(not args.no_check, not args.no_auto_sync, _allowed(args.allow), args.report is not None)
    options.prepare_report(args.report)
    flags = [*(f"-D{define}" for define in args.defines), *(f"-I{os.path.abspath(folder)}" for folder in args.folders)]
    chip = chips.find(args.soc)
    with warnings.catch_warnings(record=True, action="always") as caught:
        libraries = ProgramFile(sources, flags).build(chip)
    findings = [process.finding_of(each.message) for each in caught or () if isinstance(each.message, Warning)]
    for finding in findings:
        _notify(finding)
    with tempfile.TemporaryFile() if args.json else contextlib.nullcontext() as output:
        *events, ending = process.run(
            libraries, [os.path.abspath(args.source), *args.arguments], lambda: Device(args.soc, threads=args.threads),
            _notify, host, output,
        )  # fmt: skip
        printed = ""
        if output is not None:
            output.seek(0)
            printed = output.read().decode(errors="backslashreplace")
    assert isinstance(ending, process.ProgramExit)
    profile = Profile(chip)
    profile.tasks = [event for event in events if isinstance(event, Task)]
    findings += [event for event in events if isinstance(event, process.FindingEvent)]
    status, crash = FAILED if any(finding.is_error for finding in findings) else ending.status, None
    if ending.status < 0:
        status, crash = _SIGNAL_BASE - ending.status, signal.strsignal(-ending.status)
        last = next((event for event in reversed(events) if isinstance(event, LaunchStart | Task)), None)
        where = f" in the kernel `{last.name}`\n{last.line}" if isinstance(last, LaunchStart) else ""
        notify("error", f"{args.source} was ended by signal {-ending.status} ({crash}){where}")
    for line in options.write_report(args.report, profile, os.path.basename(args.source)):
        stdio.write_message(line)

    def data() -> dict[str, Any]:
        return {
            "soc": chip.name, "status": status, "signal": -ending.status if crash else None, "output": printed,
            "findings": [_finding_data(finding) for finding in findings], "profile": profile_data(profile),
        }  # fmt: skip

    return Report(lambda: (), data, status)

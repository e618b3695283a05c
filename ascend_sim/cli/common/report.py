"""Command results, usage errors and messages."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ascend_sim.cli.common import stdio
from ascend_sim.errors import SimError
from ascend_sim.profiling.reporting import terminal

FAILED, USAGE_ERROR = 1, 2


class UsageError(SimError):
    """A bad flag, or a file that cannot be used."""


class Report(NamedTuple):
    """A command's result as text and as JSON. Only the requested form is built."""

    lines: Callable[[], Iterable[str]]
    data: Callable[[], dict[str, Any]]
    status: int = 0


def notify(kind: str, message: str) -> None:
    """Write a warning or an error to standard error."""
    stdio.write_message(f"ascend-sim: {kind}: " + "\n".join(map(terminal.printable, message.split("\n"))))


def heading(title: str) -> str:
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[1m{title}\x1b[0m" if styled else title

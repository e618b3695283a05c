"""What a command hands back, and how messages are shown."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ascend_sim.cli.common import stdio
from ascend_sim.errors import SimError
from ascend_sim.profiling.reporting import terminal

FAILED, WRONG_CALL = 1, 2


class UsageError(SimError):
    """A wrong call: a bad flag, or a file that cannot be used."""


class Report(NamedTuple):
    """A result in both forms, of which only the one asked for is made."""

    lines: Callable[[], Iterable[str]]
    data: Callable[[], dict[str, Any]]
    status: int = 0


def tell(kind: str, message: str) -> None:
    """Write a warning or an error to standard error."""
    stdio.write_message(f"ascend-sim: {kind}: " + "\n".join(map(terminal.printable, message.split("\n"))))


def heading(title: str) -> str:
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[1m{title}\x1b[0m" if styled else title

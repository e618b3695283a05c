"""Makes a program that looks up its own executable find its source file, and not Python.

No process may change its `/proc/self/exe`. The link of an open file beside it serves every way of following a link, so
the program's text is pointed at that one.
"""

from __future__ import annotations

import os
import re

from ascend_sim.ascendc.building.source_file import SourceFile

_DESCRIPTOR = 255  # the highest that every system's default limit allows
_LINK = re.compile(r'("/proc/(?:self|thread-self|%\w+|"[^;"]*")/)exe"')  # also around a process id


class ProgramFile(SourceFile):
    """A source file whose `main` is to run."""

    def adapted(self, text: str) -> str:
        return _LINK.sub(rf'\1fd/{_DESCRIPTOR}"', text)


def open_link(source: str) -> None:
    """Call this in the program's process, before the program is loaded."""
    with open(source, "rb") as file:
        os.dup2(file.fileno(), _DESCRIPTOR)

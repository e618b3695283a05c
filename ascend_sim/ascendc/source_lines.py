"""Lines of C++: the one at an address in a built program, and a Python frame that stands for one."""

from __future__ import annotations

import contextlib
import functools
import re
import shutil
import subprocess
from collections.abc import Callable
from typing import Any

from ascend_sim.ascendc.building.diagnostics import HEADERS
from ascend_sim.errors import SourceLine
from ascend_sim.launch import call_sites

_TOOLS = ("addr2line", "llvm-addr2line")
_PLACE = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")
_LIBRARY_HEADER = re.compile(rf"{re.escape(str(HEADERS))}|/usr/(?:include|lib)/|.*/include/c\+\+/")
# The mangled name of a copy or move constructor or assignment. g++ puts an implicit one on its struct's line.
_COPY_MEMBER = re.compile(r"(?:C\d|aS)E(?:RK?|O)S\w?_$")
_END_OF_ANSWER = re.compile(r"0x0+")


@functools.lru_cache(maxsize=4096)
def frame_at(file: str, line: int) -> Callable[[Callable[[], Any]], Any]:
    """Return a trampoline whose frame is at this line of C++, so that findings and tracebacks show that line."""
    return call_sites.trampoline(file, line, call_sites.CPP_FRAME)


class LineFinder:
    """Asks addr2line, which comes with the linker. It starts at the first question, and runs until `close`."""

    def __init__(self, library: str) -> None:
        self._library = library
        self._tool: subprocess.Popen[str] | None = None

    def users_line(self, offset: int) -> SourceLine | None:
        """Return the innermost line outside our headers and the standard library's, if the code there has one."""
        answer = self._inlined_at(offset)
        for function, place in zip(answer[1::2], map(_PLACE.fullmatch, answer[2::2]), strict=False):
            if place and not _LIBRARY_HEADER.match(place[1]) and not _COPY_MEMBER.search(function):
                return SourceLine(place[1], int(place[2]))
        return None

    def _inlined_at(self, offset: int) -> list[str]:
        """Return the address, and then a function and a place for each level of inlining."""
        if self._tool is None and (program := next(filter(None, map(shutil.which, _TOOLS)), None)):
            self._tool = subprocess.Popen(
                [program, "--addresses", "--functions", "--inlines", f"--exe={self._library}"], stdin=subprocess.PIPE,
                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, encoding="utf-8", errors="surrogateescape",
            )  # fmt: skip
        if self._tool is None or self._tool.stdin is None or self._tool.stdout is None or self._tool.poll() is not None:
            return []
        with contextlib.suppress(BrokenPipeError):
            print(hex(offset), 0, sep="\n", file=self._tool.stdin, flush=True)
        answer = []
        while (line := self._tool.stdout.readline().rstrip("\n")) and not _END_OF_ANSWER.fullmatch(line):
            answer.append(line)
        for _ in range(2):  # the function and place of address 0
            self._tool.stdout.readline()
        return answer

    def close(self) -> None:
        tool, self._tool = self._tool, None
        if tool is not None:
            with contextlib.suppress(BrokenPipeError), tool:
                tool.kill()  # a forked process may hold its input open

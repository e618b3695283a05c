"""Source locations, or sites. An instruction carries a site's id, which a report turns into a line and names."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import os
import re
from collections.abc import Callable, Iterable
from types import CodeType, FunctionType, TracebackType
from typing import Any, NamedTuple

from ascend_sim.errors import SourceLine
from ascend_sim.host import fork
from ascend_sim.launch import buffer_names
from ascend_sim.text import decode_source

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_LAYERS = ("host", "isa", "timing", "engine", "launch", "micro", "kernel", "library", "runtime", "ascendc")
_FRONT_END = (*(os.path.join(_PACKAGE, layer, "") for layer in _LAYERS), "<frozen ")
CPP_FRAME = "<Ascend C>"
"""The name of a frame that stands for a line of C++."""
_ROUTINE_FRAME = "<library>"
_SAME_LINE = b"\xe8\x00"  # in a line table: one instruction, on the line of the last, with no columns
_MAX_CODE_OBJECTS = 4096
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp)


class _Site(NamedTuple):
    file: str
    line: int
    column: int | None
    function_line: int
    is_cpp: bool = False
    end: tuple[int | None, int | None] = (None, None)
    routine: str = ""
    """The library's routine that this line has called, for a site inside it."""


SITES_BY_CODE: dict[int, tuple[CodeType, dict[int, int] | None]] = {}
"""Maps `id(code)` to the code object and its site ids by bytecode offset, or None for the simulator's own code."""
_SITES = [_Site("<unknown>", 0, None, 0)]
_IDS: dict[_Site, int] = {}
_LOCK = fork.Lock()


def add_code(code: CodeType) -> tuple[CodeType, dict[int, int] | None]:
    if len(SITES_BY_CODE) >= _MAX_CODE_OBJECTS:
        SITES_BY_CODE.clear()
    internal = code.co_filename.startswith(_FRONT_END) or code.co_filename.endswith(("contextlib.py", ".pyx"))
    return SITES_BY_CODE.setdefault(id(code), (code, None if internal else {}))


def add_site(code: CodeType, offset: int) -> int:
    line, end_line, column, end_column = next(itertools.islice(code.co_positions(), offset // 2, None))
    first, end = code.co_firstlineno, (end_line, end_column)
    site = _Site(code.co_filename, line or first, column, first, code.co_name == CPP_FRAME, end)
    if code.co_name == _ROUTINE_FRAME:
        caller, routine = code.co_qualname.split()
        site = _SITES[int(caller)]._replace(routine=routine)
    with _LOCK:
        if site not in _IDS:
            _SITES.append(site)
            _IDS[site] = len(_SITES) - 1
    offsets = add_code(code)[1]
    if offsets is not None:
        offsets[offset] = _IDS[site]
    return _IDS[site]


def _call(function: Callable[[], Any]) -> Any:
    return function()


def trampoline(file: str, line: int, name: str, qualified: str = "") -> Callable[[Callable[[], Any]], Any]:
    """Return a function that calls its argument from a frame at this line, which findings and tracebacks show."""
    lines = _SAME_LINE * (len(_call.__code__.co_code) // 2)
    code = _call.__code__.replace(
        co_filename=file, co_firstlineno=line, co_name=name, co_qualname=qualified or name, co_linetable=lines
    )
    return FunctionType(code, {})


@functools.lru_cache(maxsize=_MAX_CODE_OBJECTS)
def routine_frame(site: int, routine: str) -> Callable[[Callable[[], Any]], Any]:
    """Return a trampoline that stands for the library's `routine`, as called at `site`."""
    return trampoline(*line_of(site), _ROUTINE_FRAME, f"{site} {routine}")


def routine_at(site: int) -> str:
    return _SITES[max(site, 0)].routine


def line_of(site: int) -> SourceLine:
    return SourceLine(*_SITES[max(site, 0)][:2])


def is_cpp(site: int) -> bool:
    return _SITES[max(site, 0)].is_cpp


def in_one_function(site: int, other: int) -> bool:
    return len({(_SITES[each].file, _SITES[each].function_line) for each in (site, other)}) == 1


def precedes(site: int, other: int) -> bool:
    """Whether `site` comes before `other` in their file."""
    return (_SITES[site].line, _SITES[site].column or 0) < (_SITES[other].line, _SITES[other].column or 0)


def in_one_loop(site: int, other: int) -> bool:
    """Whether both sites are inside one loop of their function."""
    first, last = sorted(_SITES[each].line for each in (site, other))
    return any(
        isinstance(node, _LOOPS)
        and _SITES[site].function_line <= node.lineno <= first <= last <= (node.end_lineno or 0)
        for node in _nodes(_SITES[site].file)
    )


def source_line(file: str, line: int) -> str:
    """The text of a line without its ending, or "" if there is none."""
    lines = _lines(file)
    return lines[line - 1] if 0 < line <= len(lines) else ""


def _lines(file: str) -> list[str]:
    try:
        if os.path.isfile(file) and not file.endswith(".py"):
            status = os.stat(file)
            return _read_lines(file, status.st_mtime_ns, status.st_size)
    except OSError:
        return []
    linecache.checkcache(file)
    return [line.rstrip("\r\n") for line in linecache.getlines(file)]  # Python, even a notebook's cell


@functools.lru_cache(maxsize=64)
def _read_lines(file: str, *version: int) -> list[str]:
    with open(file, "rb") as source:
        return re.split(r"\r\n?|\n", decode_source(source.read()))


def _nodes(file: str) -> Iterable[ast.AST]:
    return _parse("\n".join(_lines(file)))


@functools.lru_cache(maxsize=4)
def _parse(text: str) -> tuple[ast.AST, ...]:
    try:
        return tuple(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):
        return ()


def buffer_name(site: int, ordinal: int | None = None) -> str | None:
    """Return the source's name for a buffer made at `site`, or None if it is in doubt.

    `ordinal` counts the block's earlier allocating calls at this site.
    """
    place = _SITES[max(site, 0)]
    if place.is_cpp:
        return buffer_names.in_cpp("\n".join(_lines(place.file)), place.line, ordinal)
    return buffer_names.in_python(_nodes(place.file), place.end, ordinal)


def innermost(traceback: TracebackType | None) -> int:
    """Return the site of the last call in a traceback that is outside the front end."""
    site = 0
    while traceback is not None:
        if add_code(traceback.tb_frame.f_code)[1] is not None:
            site = add_site(traceback.tb_frame.f_code, traceback.tb_lasti)
        traceback = traceback.tb_next
    return site

"""Source locations, or sites. An instruction carries a site's id, which a report turns into a line and names."""

from __future__ import annotations

import ast
import itertools
import linecache
import os
import re
from collections.abc import Iterable
from types import CodeType, TracebackType
from typing import NamedTuple, TypeGuard

from ascend_sim.errors import SourceLine
from ascend_sim.host import fork

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_LAYERS = ("host", "isa", "timing", "engine", "launch", "micro", "kernel", "runtime", "ascendc")
_FRONT_END = (*(os.path.join(_PACKAGE, layer, "") for layer in _LAYERS), "<frozen ")
CPP_FRAME = "<Ascend C>"
"""The name of a frame that stands for a line of C++."""
_MAX_CODE_OBJECTS = 4096
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.GeneratorExp)
_CPP_BUFFER = re.compile(r"InitBuffer\(\s*([^,]+),|(\w+)\s*=[^=]|LocalTensor<.*?>\s+(\w+)\s*[({]")


class _Site(NamedTuple):
    file: str
    line: int
    column: int | None
    function_line: int
    is_cpp: bool = False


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
    line, _, column, _ = next(itertools.islice(code.co_positions(), offset // 2, None))
    site = _Site(code.co_filename, line or code.co_firstlineno, column, code.co_firstlineno, code.co_name == CPP_FRAME)
    with _LOCK:
        if site not in _IDS:
            _SITES.append(site)
            _IDS[site] = len(_SITES) - 1
    offsets = add_code(code)[1]
    if offsets is not None:
        offsets[offset] = _IDS[site]
    return _IDS[site]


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


def _nodes(file: str) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse("".join(linecache.getlines(file))))
    except SyntaxError:
        return ()


def buffer_name(site: int) -> str | None:
    """Return the source's name for the buffer made at `site`: the assignment's target, or its queue."""
    file, line, column, *_ = _SITES[max(site, 0)]

    if is_cpp(site):
        found = _CPP_BUFFER.search(linecache.getline(file, line).strip())
        return found and next(filter(None, found.groups()))

    def is_site(node: ast.AST) -> TypeGuard[ast.Call]:
        return isinstance(node, ast.Call) and (node.lineno, node.col_offset) == (line, column)

    for node in _nodes(file):
        if is_site(node) and getattr(node.func, "attr", "") == "init_buffer" and node.args:
            return ast.unparse(node.args[0])
        if isinstance(node, ast.Assign) and any(map(is_site, ast.walk(node.value))):
            target = node.targets[0]
            if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                pairs = zip(target.elts, node.value.elts, strict=False)
                target = next((name for name, value in pairs if any(map(is_site, ast.walk(value)))), target)
            return ast.unparse(target)
    return None


def innermost(traceback: TracebackType | None) -> int:
    """Return the site of the last call in a traceback that is outside the front end."""
    site = 0
    while traceback is not None:
        if add_code(traceback.tb_frame.f_code)[1] is not None:
            site = add_site(traceback.tb_frame.f_code, traceback.tb_lasti)
        traceback = traceback.tb_next
    return site

"""Finds the name that Python or C++ source gives to the buffer that a call allocates.

A wrong name misleads more than no name, so the answer is None whenever the name may stand for another buffer.
`ordinal` counts the earlier allocations at the same site, if that is known.
"""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp)
_LOOPS = (ast.For, ast.While, ast.SetComp, ast.DictComp, *_COMPREHENSIONS)
_VIEWS = ("view", "reinterpret_cast", "get", "get_with_offset")
_STORES = ("append", "appendleft", "insert", "extend", "setdefault", "setattr")


class _Tree:
    def __init__(self, nodes: Iterable[ast.AST]) -> None:
        self.parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The nodes that enclose `node`, up to and including its function."""
        while node in self.parents and not isinstance(node, _FUNCTIONS):
            node = self.parents[node]
            yield node

    def widest_view(self, node: ast.AST) -> ast.AST:
        """The largest expression that is still the buffer `node`, such as `node.view(dtype)[8:]`."""
        parent = self.parents[node]
        if isinstance(parent, ast.Attribute) and parent.attr in _VIEWS:
            return self.widest_view(self.parents[parent])
        is_slice = isinstance(parent, ast.Subscript) and parent.value is node
        is_branch = isinstance(parent, ast.IfExp) and parent.test is not node
        return self.widest_view(parent) if is_slice or is_branch else node

    def target(self, value: ast.AST, ordinal: int | None) -> ast.expr | None:
        """What `value` is assigned to."""
        value = self.widest_view(value)
        match parent := self.parents[value]:
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) | ast.NamedExpr(target=target):
                return target
            case ast.Tuple(elts=items) | ast.List(elts=items) if not _has_star(items):
                index = [item is value for item in items].index(True)
                whole = self.target(parent, None)
                if isinstance(whole, ast.Tuple | ast.List):
                    return whole.elts[index] if len(whole.elts) == len(items) and not _has_star(whole.elts) else None
                return whole and ast.Subscript(whole, ast.Constant(index))
            case ast.ListComp() | ast.GeneratorExp() if ordinal is not None and not isinstance(value, ast.IfExp):
                whole = self.target(parent, None)
                if isinstance(whole, ast.Tuple | ast.List) and whole.elts and not _has_star(whole.elts):
                    return whole.elts[ordinal % len(whole.elts)]
        return None

    def callers_keep(self, function: ast.AST, name: str) -> bool:
        """Whether each call of `function` in this file assigns its result to `name`."""
        calls = [node for node in self.parents if _called(node) == getattr(function, "name", None)]
        return all(getattr(self.target(call, None), "id", None) == name for call in calls)

    def is_handed_on(self, use: ast.AST, *, is_reused: bool) -> bool:
        """Whether this use of a variable gives its buffer a name that outlasts the variable's."""
        match parent := self.parents[self.widest_view(use)]:
            case ast.Tuple() | ast.List() | ast.Dict() | ast.keyword():
                return self.is_handed_on(parent, is_reused=is_reused)
            case ast.Call():
                return _called(parent) in _STORES or isinstance(self.parents[parent], ast.Return)
            case ast.Assign(targets=targets):
                return is_reused or not all(isinstance(target, ast.Name | ast.Tuple) for target in targets)
        return isinstance(parent, ast.Return | ast.Yield)


def _called(node: ast.AST) -> str:
    return getattr(node.func, "attr", getattr(node.func, "id", "")) if isinstance(node, ast.Call) else ""


def _has_star(items: list[ast.expr]) -> bool:
    return any(isinstance(item, ast.Starred) for item in items)


def _uses(scope: ast.AST, name: str, context: type) -> list[ast.Name]:
    names = (node for node in ast.walk(scope) if isinstance(node, ast.Name))
    return [node for node in names if node.id == name and isinstance(node.ctx, context)]


def in_python(nodes: Iterable[ast.AST], end: tuple[int | None, int | None], ordinal: int | None) -> str | None:
    """Name the buffer of the call that ends at this line and column. Chained calls share their start."""
    tree = _Tree(nodes)
    calls = (node for node in tree.parents if isinstance(node, ast.Call))
    call = next((node for node in calls if (node.end_lineno, node.end_col_offset) == end), None)
    if call is None:
        return None
    called = _called(call)
    is_argument = called in ("init_buffer", "init_buf_pool")
    if is_argument:
        named = next(iter([*call.args, *(each.value for each in call.keywords if each.arg in ("owner", "pool"))]), None)
    else:  # any other call may be `list(map(...))`, or an alias of `init_buffer`
        named = tree.target(call, ordinal) if called in ("alloc", "pop_stack_buffer") else None
    root = named
    while isinstance(root, ast.Attribute) or (isinstance(root, ast.Subscript) and isinstance(root.slice, ast.Constant)):
        root = root.value
    if named is None or not isinstance(root, ast.Name):
        return None

    *inner, scope = tree.around(call)
    loops = [node for node in inner if isinstance(node, _LOOPS)]
    if is_argument or root is not named:  # the variable then stands for an object that was made elsewhere
        parameters = {node.arg for node in ast.walk(getattr(scope, "args", call)) if isinstance(node, ast.arg)}
        if root.id in parameters - {"self"} or any(_uses(loop, root.id, ast.Store) for loop in loops):
            return None
    is_reused = len(_uses(scope, root.id, ast.Store)) > 1 or any(isinstance(n, ast.For | ast.While) for n in loops)
    uses = [] if root.id == "self" else _uses(scope, root.id, ast.Load)
    if not ordinal and tree.callers_keep(scope, root.id):  # then a helper's name for its result is the only one known
        uses = [use for use in uses if not isinstance(tree.parents[use], ast.Return)]
    if any(tree.is_handed_on(use, is_reused=is_reused) for use in uses):
        return None
    return ast.unparse(named)


_NOT_CODE = re.compile(r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])'|^[ \t]*#(?:.*\\\n)*.*""", re.M)
_TEMPLATE = r"<[^;{}<>]*(?:<[^;{}<>]*>[^;{}<>]*)*>"
_ALLOCATION = re.compile(
    rf"\b(?:(?P<takes>InitBuffer|InitBufPool|PopStackBuffer)\s*(?:{_TEMPLATE}\s*)?\("
    rf"|(?P<gives>Alloc)\s*(?:{_TEMPLATE}\s*)?\("
    rf"|LocalTensor\s*{_TEMPLATE}\s*(?P<declares>\w+)?\s*[({{]"
    r"|(?P<also>\w+)\s*[({](?=\s*(?:\w*::)*TPosition::\w+\s*,))"
)
_PATH = r"[A-Za-z_]\w*(?:(?:\.|->)\w+|\[\d+\])*"
_ASSIGNED = re.compile(rf"(?:^|[\s,)])({_PATH})\s*=\s*(?:[\w:.\s]|->)*$")
_MAY_SKIP_OR_REPEAT = re.compile(r"\b(?:if|else|for|while|do|case|return|break|continue|InitBufPool)\b|[?}]|&&|\|\|")
_CLOSED_BLOCK = re.compile(r"(?<![^;{}])[^;{}]*\{[^{}]*\}")


class _Allocation(NamedTuple):
    statement: int  # offsets into the code
    start: int
    end: int
    name: str


def _arguments(code: str, start: int) -> tuple[list[str], int]:
    """Split the arguments that begin at `start`. Also return the offset after their closing bracket."""
    arguments, depth = [], 0
    for mark in re.compile(r"[][(){},]").finditer(code, start):
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
        if depth < 0 or (depth == 0 and mark[0] == ","):
            arguments.append(code[start : mark.start()])
            start = mark.end()
        if depth < 0:
            break
    return arguments or [""], start


def _allocations(code: str) -> Iterator[_Allocation]:
    for found in _ALLOCATION.finditer(code):
        arguments, end = _arguments(code, found.end())
        statement = max(code.rfind(mark, 0, found.start()) for mark in ";{}") + 1
        following = code[end:].lstrip()
        if found["takes"]:
            name = "".join(arguments[0].split())
        elif not found["gives"] and (len(arguments) != 3 or following.startswith("{")):  # a copy, or a function
            continue
        elif following.startswith(";") or (following.startswith(",") and _ALLOCATION.search(following.split(";")[0])):
            assigned = _ASSIGNED.search(code[statement : found.start()])
            name = assigned[1] if assigned else found["declares"] or found["also"] or ""
            is_variable = assigned or found["declares"] or _ALLOCATION.search(code, statement, found.start())
            name = name if is_variable else ""
        else:
            name = ""
        yield _Allocation(statement, found.start(), end, name)


def _is_stand_in(code: str, call: _Allocation) -> bool:
    """Whether the name is a reference to a buffer that is named elsewhere, or is handed on to another name."""
    root = re.split(r"\W", call.name)[0]
    in_scope, closed = re.sub(r"=\s*\{\s*\}", "", code[: call.start]), 1
    while closed:
        in_scope, closed = _CLOSED_BLOCK.subn(";", in_scope)
    if re.search(rf"[\w>]\s*(?:[&*]+\s*(?:\.\.\.\s*)?{root}\s*[,)=:;]|\s{root}\s*\[\w*\]\s*[,)])", in_scope):
        return True
    name, rest = re.escape(call.name), code[call.end :].partition("\n}")[0]
    handed_on = rf"\breturn\b[^;]*\b{name}\s*[;,}})]|[;{{}})]\s*[^\s;=]+\s*=\s*{name}\s*;|_back\(\s*{name}\s*\)"
    return re.search(handed_on, rest) is not None


def in_cpp(text: str, line: int, ordinal: int | None) -> str | None:
    """Name a buffer that is allocated on this line. Compilers differ in which line of a long call they report."""
    code = _NOT_CODE.sub(lambda found: re.sub(r".", " ", found[0]), text)
    lines = code.split("\n")
    if not 0 < line <= len(lines):
        return None
    start = sum(len(each) + 1 for each in lines[: line - 1])
    end = start + len(lines[line - 1])
    calls = [call for call in _allocations(code) if call.start < end and call.end > start]
    if not calls:
        return None
    beside = code[start : calls[0].start] + " " + code[calls[-1].end : end]
    macros = "|".join([r"[A-Z][A-Z\d_]+(?=\s*\()", *re.findall(r"#\s*define\s+(\w+)", text)])
    if len(calls) > 1:
        together = code[calls[0].statement : calls[-1].end]
        is_straight = together.count("(") == together.count(")") and not _MAY_SKIP_OR_REPEAT.search(together)
        if ordinal is None or not is_straight or calls[0].start < start or calls[-1].end > end:
            return None
        beside += " ".join(code[one.end : other.start] for one, other in itertools.pairwise(calls))
    if re.search(rf"\b(?:{macros})\s*[(;]", beside):  # a macro may allocate too
        return None
    call = calls[(ordinal or 0) % len(calls)]
    return call.name if re.fullmatch(_PATH, call.name) and not _is_stand_in(code, call) else None

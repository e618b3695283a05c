"""Lets a program build although it names parts of the vendor's API that our headers lack.

The compiler's errors say where. `vendor_names.csv` tells such a name from a user's mistake, which stays an error.

1. In a function, the statement becomes a call that stops the launch. If it may declare a variable, so does the rest of
   its block, which can no longer be reached.
2. Any other declaration is removed. What it declared is then lacking too, for the same reason. Nothing may silently
   change its meaning, so a field takes its whole struct along, and a function or a specialisation its namesakes.
"""

from __future__ import annotations

import csv
import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ascend_sim.ascendc.building import diagnostics, syntax
from ascend_sim.text import decode_source

_NAMESPACE_ALIASES = {"MicroAPI": "Reg"}
_USED_NAMESPACE = re.compile(r"\bnamespace\s+([\w:]+)")
_EXPRESSION = re.compile(r"(?:::)?\w*[a-z]\w*(?:::\w+)*\s*(?:<[^;=]*>\s*)?(?:[(.=[]|->)|return\b")
_BEFORE_TYPE = re.compile(r"(?:(\w+)\s*::|[:,]|public|private|protected|namespace|typename)\s*$")
_NOT_FIELD = re.compile(r"\b(?:static|using|typedef|static_assert)\b")
_LOCAL_CLASS = re.compile(r"(?:struct|class|union)\b")


@functools.cache
def vendor_names() -> dict[str, set[str]]:
    """The names in each namespace, class and enumeration. The global ones, and macros, are under ``."""
    names: dict[str, set[str]] = {}
    with Path(__file__).with_name("vendor_names.csv").open(encoding="utf-8") as table:
        for row in csv.DictReader(line for line in table if not line.startswith("#")):
            names.setdefault(row["scope"], set()).update(row["names"].split())
    return names


@functools.cache
def _our_words() -> frozenset[str]:
    texts = (re.sub("//.*", "", decode_source(path.read_bytes())) for path in diagnostics.HEADERS.rglob("*.h"))
    return frozenset(word for text in texts for word in syntax.WORD.findall(text))


def stop(message: str) -> str:
    return f'{{ ::asim::lacks("{message}"); __builtin_unreachable(); }}'


def _message(name: str) -> str:
    cause = diagnostics.feature(name) or "the vendor's API has it; docs/ascendc.md lists what we have"
    return f"the simulator lacks {name}: {cause}"


class Repairs:
    """Takes what we lack out of one text, round by round."""

    def __init__(self, unpruned: str) -> None:
        self._unpruned = unpruned
        self._removed: dict[str, str] = {}  # why each of the user's names is gone

    @functools.cached_property
    def _ours(self) -> set[tuple[str, str]]:
        code = syntax.Code(self._unpruned, diagnostics.header_spans(self._unpruned))
        return {((("", *each.scope))[-1], name) for each in code.declarations() for name in each.names}

    @functools.cached_property
    def _visible(self) -> list[str]:
        """The namespaces in which the program may find a name that it does not qualify."""
        own = (self._unpruned[start:end] for start, end in diagnostics.user_spans(self._unpruned))
        opened = {part for text in own for path in _USED_NAMESPACE.findall(text) for part in path.split("::")}
        return sorted({"", "AscendC", *(_NAMESPACE_ALIASES.get(each, each) for each in opened)})

    def _lacked(self, name: str, scope: str | None) -> str | None:
        """Return the full name, if it is the vendor's."""
        vendor = vendor_names()
        if scope is None:
            if name in _our_words() and ("AscendC", "TPipe") not in self._ours:
                return None  # the program has not included it
            homes = [each for each in self._visible if name in vendor.get(each, ())]
            if not homes or any((each, name) in self._ours for each in ("", *homes)):
                return None
            return f"{homes[0]}::{name}".lstrip(":")
        path = re.sub(r"\b(?:const|class|struct|union|enum) |<.*>", "", scope).strip(" &*").split("::")
        owner = _NAMESPACE_ALIASES.get(path[-1], path[-1])
        is_ours = path[0] in ("AscendC", "asim") or any(owner in each for each in self._ours)
        if not is_ours and owner not in vendor[""]:  # the user's namespace may have a using-directive
            return self._lacked(name, None) if owner in self._visible else None
        owners = [vendor[owner]] if owner in vendor else list(vendor.values())
        return "::".join([*path, name]).removeprefix("asim::") if any(name in each for each in owners) else None

    def _causes(self, code: syntax.Code, error: diagnostics.Error, span: syntax.Span) -> Iterator[tuple[int, str]]:
        """Yield the position of each name on the error's line that explains it, and the launch's message."""
        missing = diagnostics.missing_name(error.message)
        if missing and missing[0] not in self._removed:
            name, scope = missing
            before = r"(?<![\w.])(?<!->)(?<!\w::)" if scope is None else r"(?:::|\.|->)\s*(?:template\s+)?"
            if full := self._lacked(name, scope):
                for pattern in (rf"{before}{name}\b((?:::\w+)*)", rf"\b{name}\b((?:::\w+)*)"):
                    if uses := list(re.compile(pattern).finditer(code.masked, *span)):
                        yield from ((use.end() - 1, _message(full + use[1])) for use in uses)
                        return
            return
        for word in syntax.WORD.finditer(code.masked, *span):
            if word[0] in self._removed and (not missing or missing[0] == word[0]):
                yield word.start(), self._removed[word[0]]
            elif error.message.startswith("expected") and word[0] not in _our_words():  # an unknown type derails it
                led = _BEFORE_TYPE.search(code.masked, max(word.start() - 80, 0), word.start())
                is_type = led or code.masked.startswith(("<", "::"), word.end())
                if is_type and (full := self._lacked(word[0], led and led[1])):
                    yield word.start(), _message(full)

    def _removals(
        self, code: syntax.Code, declarations: Sequence[syntax.Declaration], at: int, message: str
    ) -> list[syntax.Edit]:
        holder = next((each for each in declarations if each.start <= at < each.end), None)
        if holder is None:
            return []
        head = code.masked[holder.start : holder.body or holder.end]
        if holder.body is not None and holder.body < at:
            if holder.kind == "class" and not _would_move_fields(code, holder, at):
                return self._removals(code, list(code.members(holder)), at, message)
            if holder.kind == "function":
                if re.search(r"\b(?:constexpr|auto)\b", head):  # what its callers take from it may now be an error
                    self._removed = dict.fromkeys(holder.names, message) | self._removed
                return [syntax.removal(code.text, *_unreachable(code, holder.body, at), stop(message))]
        if edits := _without_initialiser(code, holder, at, message):
            return edits
        self._removed = dict.fromkeys(holder.names, message) | self._removed
        removal = syntax.removal(code.text, holder.start, holder.end)
        if not holder.names or holder.qualifiers or "= delete" in head or _is_required(code, holder, at):
            return [removal]
        return [removal, *self._without_stand_ins(code, holder)]

    def _without_stand_ins(self, code: syntax.Code, gone: syntax.Declaration) -> Iterator[syntax.Edit]:
        """An overload, a template, or a name in a base or an outer scope must not take a declaration's place."""
        others = [each for each in code.all_declarations() if each != gone and not each.qualifiers]
        for name in gone.names:
            namesakes = [each for each in others if name in each.names]
            for each in namesakes:
                if each.scope == gone.scope:
                    yield syntax.removal(code.text, each.start, each.end)
            if namesakes or any(name == ours for _, ours in self._ours):
                result = "" if gone.scope[-1:] == (name,) else "void "
                yield gone.end, gone.end, f" template <typename... Any> {result}{name}(Any&&...) = delete;"

    def edits(self, code: syntax.Code, errors: Sequence[diagnostics.Error]) -> list[syntax.Edit]:
        lines = diagnostics.Lines(code.text)
        causes = {
            at: message
            for error in errors
            for span in lines.spans(error.file, error.line)
            for at, message in self._causes(code, error, span)
        }
        declarations = list(code.declarations()) if causes else []
        return list({edit for cause in sorted(causes.items()) for edit in self._removals(code, declarations, *cause)})


def _is_required(code: syntax.Code, function: syntax.Declaration, at: int) -> bool:
    """Whether this lies in a parameter that no call can pass without naming what we lack."""
    opening = code.skip_space(function.name_end)
    if function.kind != "function" or not code.masked.startswith("(", opening):
        return False
    return any(
        start <= at < end and not re.search("[=*]", code.masked[start:end]) for start, end in code.items(opening)[0]
    )


def _without_initialiser(code: syntax.Code, function: syntax.Declaration, at: int, message: str) -> list[syntax.Edit]:
    """A constructor does without a member that is gone. If another's value needs what we lack, it stops the launch."""
    if function.kind != "function" or function.body is None:
        return []
    tokens = list(code.tokens(function.name_end, function.body))
    marks = [token.start() for token in tokens if token[0] in (":", ",")]
    if not marks or code.masked[marks[0]] != ":" or at < marks[0]:
        return []
    start = max(mark for mark in marks if mark <= at)
    if re.search("[({]", code.masked[start:at]):
        return [syntax.removal(code.text, marks[0], function.end, stop(message))]
    kept = [code.one_line(a + 1, b) for a, b in zip(marks, [*marks[1:], function.body], strict=True) if a != start]
    return [syntax.removal(code.text, marks[0], function.body, f": {','.join(kept)}" if kept else "")]


def _would_move_fields(code: syntax.Code, owner: syntax.Declaration, at: int) -> bool:
    """Whether this is a field of plain data, which the host lays out too."""
    members = list(code.members(owner))
    is_plain = "Tiling" in "".join(owner.names) or all(each.kind != "function" for each in members)
    spans = ((each.start, each.end) for each in members if each.kind == "other" and each.start <= at < each.end)
    return is_plain and any(not _NOT_FIELD.search(code.masked, *span) for span in spans)


def _unreachable(code: syntax.Code, brace: int, at: int) -> syntax.Span:
    """Return the innermost statement around a position, with those that need it."""
    statements = code.block(brace)
    while True:
        index, (start, end) = next((each for each in enumerate(statements) if at < each[1][1]), (0, (at, at + 1)))
        branch = next((span for span in code.branches(start) if span[0] <= at < span[1]), None)
        inner = start if code.masked[start] == "{" else None if branch else _lambda_body(code, start, end, at)
        if inner is None and branch is None:
            break
        statements = [branch] if branch else code.block(inner or start)
    if code.branches(start) or _EXPRESSION.match(code.masked, start, end):
        return start, end
    for following in statements[index + 1 :]:
        if code.is_label(following[0]):
            break
        end = following[1]
    return start, end


def _lambda_body(code: syntax.Code, start: int, end: int, at: int) -> int | None:
    if _LOCAL_CLASS.match(code.masked, start):
        return None
    braces = (start + found.start() for found in re.finditer("{", code.masked[start:at]))
    return next(
        (each for each in braces if at < code.after(each) and ";" in code.masked[each : code.after(each)]), None
    )

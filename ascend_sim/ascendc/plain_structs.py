"""Lays out the plain C++ structs of a preprocessed source, as far as they hold only numbers, arrays and each other."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import TypeAlias

Field: TypeAlias = tuple[str, str, int | None, int]
"""Its name, its type, its length if it is an array, and its offset."""
Struct: TypeAlias = tuple[str, int, list[Field]]
"""Its name, its size and its fields."""

_HEAD = r"\b(?:struct|class)\s+(?:alignas\((\d+)\)\s*)?{}\s*\{{"
_ENUM = r"\benum\s+(?:class\s+)?{}\s*(?::\s*(?:std::)?(\w+)\s*)?\{{"
_PACK = re.compile(r"^#\s*pragma\s+pack\s*\(\s*(push|pop)?[\s,]*(\d*)", re.MULTILINE)
_NOT_DATA = re.compile(r"$|(?:static|using|typedef|friend)\b|(?!.*(?:alignas|aligned|virtual)\b)[^=\[]*\(")
_MEMBER = re.compile(r"(?:[\w:]*::)?(\w+) ([^:*&]+)")
_DECLARATOR = re.compile(r" ?(\w+) ?(?:\[ ?(\w+) ?\])? ?")


class _Unknown(Exception):
    """The struct has something whose layout is not worked out here."""


def _statements(text: str, start: int) -> list[str]:
    """Those of the body that begins at `start`, without what their braces hold."""
    kept, depth = "", 1
    for piece in re.finditer(r"[{}]|[^{}]+", text[start:]):
        depth += (piece[0] == "{") - (piece[0] == "}")
        if not depth:
            if not text[start + piece.end() :].lstrip().startswith(";"):  # an attribute may change the layout
                raise _Unknown
            break
        if depth == 1:
            kept += piece[0] if piece[0] != "}" else ";" * bool(re.search(r"\)[\s\w]*$", kept))
    kept = re.sub(r"^#.*|\b(?:public|private|protected)\s*:", " ", kept, flags=re.MULTILINE)
    return [" ".join(statement.split()) for statement in kept.split(";")]


class _Layouts:
    def __init__(self, text: str, known: Mapping[str, tuple[int, int]]) -> None:
        self._text, self._known = text, dict(known)
        self._begun: set[str] = set()
        self.structs: list[Struct] = []

    def _length(self, word: str) -> int:
        values = {word} if word[0].isdigit() else set(re.findall(rf"\b{word}\s*=\s*([^;,]*)", self._text))
        if len(values) != 1 or not (number := re.fullmatch(r"([1-9]\d*)[uUlL]*\s*", values.pop())):
            raise _Unknown
        return int(number[1])

    def _underlying(self, name: str) -> str:
        """An enum stands for its integer type."""
        bases = [] if name in self._known else re.findall(_ENUM.format(name), self._text)
        return bases[0] or "int32_t" if len(set(bases)) == 1 else name

    def _packing(self, end: int) -> int:
        stack = [0]
        for action, value in _PACK.findall(self._text, 0, end):
            stack = stack[:-1] or [0] if action == "pop" else [*stack, stack[-1]] if action else stack
            if value or not action:
                stack[-1] = int(value or 0)
        return stack[-1]

    def measure(self, name: str) -> tuple[int, int]:
        """Return the size and the alignment of a type."""
        if name in self._known:
            return self._known[name]
        heads = list(re.finditer(_HEAD.format(re.escape(name)), self._text))
        if len(heads) != 1 or name in self._begun:
            raise _Unknown
        self._begun.add(name)
        fields: list[Field] = []
        end, widest, packing = 0, int(heads[0][1] or 1), self._packing(heads[0].start())
        for statement in (each for each in _statements(self._text, heads[0].end()) if not _NOT_DATA.match(each)):
            if not (member := _MEMBER.fullmatch(re.sub(r"=[^,]*", "", statement))):
                raise _Unknown
            size, alignment = self.measure(kind := self._underlying(member[1]))
            alignment = min(alignment, packing or alignment)
            for declarator in map(_DECLARATOR.fullmatch, member[2].split(",")):
                if declarator is None:
                    raise _Unknown
                length, offset = self._length(declarator[2]) if declarator[2] else None, end + -end % alignment
                fields.append((declarator[1], kind, length, offset))
                end, widest = offset + size * (length or 1), max(widest, alignment)
        self._known[name] = max(end + -end % widest, 1), widest
        self.structs.append((name, self._known[name][0], fields))
        return self._known[name]


def lay_out(text: str, names: Iterable[str], known: Mapping[str, tuple[int, int]]) -> list[Struct]:
    """Return those of the named structs that can be laid out, each after the structs that it contains.

    `known` gives the size and the alignment of the other types.
    """
    layouts = _Layouts(text, known)
    for name in names:
        try:
            layouts.measure(name)
        except _Unknown:
            continue
    return layouts.structs

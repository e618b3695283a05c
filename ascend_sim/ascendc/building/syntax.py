"""Finds the declarations and statements of preprocessed C++ from its brackets alone, and edits it line for line."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

Span: TypeAlias = tuple[int, int]
Edit: TypeAlias = tuple[int, int, str]

LITERAL = r"""R"(?P<edge>\w*)\((?s:.*?)\)(?P=edge)"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'"""
NOT_NAMES = ("__attribute__", "decltype", "alignas", "__asim_mix__")
WORD = re.compile(r"\b[A-Za-z_]\w*")
_NOT_CODE = re.compile(rf"(?m)(?=[#R\"'])(?:^#.*|{LITERAL})")
_CODE_LINE = re.compile(r"(?m)^[^#\n].*")
_BRACKET = re.compile(r"[][(){}]")
_STOP = re.compile(r"[][(){};]")
_TOKEN = re.compile(r"\w+|::|->|<<|[<>=!]=|\.\.\.|\S")
_SPACE = re.compile(r"\s*")
_ACCESS = re.compile(r"\s*(?:(?:public|private|protected)\s*:\s*)*")
_OPEN_SCOPE = re.compile(r'(?:inline\s+)?namespace\b([\w\s:]*)(?:__attribute__.*)?|extern\s*"[^"]*"\s*', re.S)
_OPERATOR = re.compile(r"\s*(?:\(\s*\)|\[\s*\]|[-+*/%^&|~!=]+)")
_CLASS_KEYS = ("class", "struct", "union", "enum")
_FURTHER_NAME = re.compile(r",\s*[*&]*\s*(\w+)\s*(?=[=;,[{(])")
_ENUMERATOR = re.compile(r"[{,]\s*(\w+)")
_LABEL = re.compile(r"case\b(?:::|[^:;])*:|\w+\s*:(?!:)")
_CONTROL = re.compile(r"(if|for|while|switch|catch)\b(?:\s*constexpr)?\s*(?=\()|do\b|try\b|__asim_scope__")
_ELSE, _CATCH = re.compile(r"\s*else\b"), re.compile(r"\s*catch\b")


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Apply edits. One that starts inside the text that another replaces is left out."""
    pieces, done = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], edit[1] > edit[0], -edit[1], edit[2])):
        if start >= done:
            pieces += [text[done:start], replacement]
            done = end
    return "".join(pieces) + text[done:]


def removal(text: str, start: int, end: int, replacement: str = "") -> Edit:
    """Return an edit that keeps the line breaks and the line markers."""
    return start, end, replacement + _CODE_LINE.sub("", text[start:end])


def _masked(found: re.Match[str]) -> str:
    return " " * len(found[0]) if found[0][0] == "#" else '"'.ljust(len(found[0]) - 1) + '"'


class Declaration(NamedTuple):
    start: int
    end: int
    scope: tuple[str, ...]
    """The namespaces and classes around it."""
    kind: str
    """`class`, `enum`, `function` or `other`."""
    names: tuple[str, ...]
    """What it declares. There is none for an operator, a using-directive or an assertion."""
    qualifiers: tuple[str, ...]
    """For `A::B::f`, A and B."""
    name_start: int
    name_end: int
    """Where the first name lies. Its template arguments follow, if it has any."""
    body: int | None
    """Where its braces open."""


class Code:
    """Some spans of a text. `masked` is as long as the text, with spaces for all else and inside literals."""

    def __init__(self, text: str, spans: Iterable[Span]) -> None:
        self.text, pieces, done = text, [], 0
        for start, end in spans:
            pieces += [" " * (start - done), _NOT_CODE.sub(_masked, text[start:end])]
            done = end
        self.masked = "".join(pieces).ljust(len(text))
        self._ends: dict[int, int] = {}
        opened = []
        for bracket in _BRACKET.finditer(self.masked):
            if bracket[0] in "([{":
                opened.append(bracket.start())
            elif opened:
                self._ends[opened.pop()] = bracket.end()

    def after(self, bracket: int) -> int:
        """Return the position after the bracket that closes this one."""
        return self._ends.get(bracket, len(self.text))

    def skip_space(self, at: int) -> int:
        return self._past(_SPACE, at)

    def _past(self, pattern: re.Pattern[str], at: int) -> int:
        return found.end() if (found := pattern.match(self.masked, at)) else at

    def one_line(self, start: int, end: int) -> str:
        return " ".join(line for line in self.text[start:end].split("\n") if not line.startswith("#"))

    def tokens(self, start: int, end: int) -> Iterator[re.Match[str]]:
        """Yield the tokens outside brackets, and each opening bracket."""
        while token := _TOKEN.search(self.masked, start, end):
            yield token
            start = self.after(token.start()) if token[0] in "([{" else token.end()

    def items(self, opening: int) -> tuple[list[Span], int]:
        """Split the list after a `(` or a `<` at its commas. Also return the position after the list."""
        is_angled = self.masked[opening] == "<"
        end = len(self.masked) if is_angled else self.after(opening) - 1
        spans, start, angles = [], opening + 1, 0
        for token in self.tokens(start, end):
            angles += (token[0] == "<") - (token[0] == ">")
            if is_angled and (angles < 0 or token[0] == ";"):
                end = token.start()
                break
            if token[0] == "," and angles <= 0:
                spans.append((start, token.start()))
                start = token.end()
        return [span for span in (*spans, (start, end)) if self.masked[slice(*span)].strip()], end + 1

    def declarations(
        self, start: int = 0, end: int | None = None, scope: tuple[str, ...] = ()
    ) -> Iterator[Declaration]:
        """Yield those of a class's body, or those of all namespaces."""
        end, body = len(self.masked) if end is None else end, None
        at = start = self._past(_ACCESS, start)
        while stop := _STOP.search(self.masked, at, end):
            at = self.after(stop.start()) if stop[0] in "([{" else stop.end()
            if stop[0] in "([":
                continue
            if stop[0] == "{" and (opened := _OPEN_SCOPE.fullmatch(self.masked, start, stop.start())):
                yield from self.declarations(stop.end(), at - 1, (*scope, *WORD.findall(opened[1] or "")))
            elif stop[0] == "{":
                body, following = stop.start(), self._next(at)
                found = self._declaration(start, at, scope, body)
                if following in ";,{>.(" or found.kind != "function":
                    continue
                yield found
            elif start < stop.start():
                yield self._declaration(start, at, scope, body)
            at = start = self._past(_ACCESS, at)
            body = None

    def _next(self, at: int) -> str:
        at = self.skip_space(at)
        return self.masked[at : at + 1] or " "

    def members(self, owner: Declaration) -> Iterator[Declaration]:
        if owner.kind == "class" and owner.body is not None:
            yield from self.declarations(owner.body + 1, self.after(owner.body) - 1, (*owner.scope, *owner.names[:1]))

    def all_declarations(self) -> list[Declaration]:
        """Return those of all namespaces, and of the classes in them."""
        found = list(self.declarations())
        for each in found:
            found += self.members(each)
        return found

    def _declaration(self, start: int, end: int, scope: tuple[str, ...], body: int | None) -> Declaration:
        words, angles, stop, name_end = [""], 0, "", start
        for token in self.tokens(start, end):
            word = token[0]
            if word == "operator" and not angles:
                name = token.start(), self._past(_OPERATOR, token.end())
                return Declaration(start, end, scope, "function", (), _qualifiers([*words, word]), *name, body)
            if angles or word == "<":
                angles += (word == "<") - (word == ">")
            elif word == "(" and words[-1] in NOT_NAMES:
                words.pop()
            elif word in "({=;:,[" and not self.masked.startswith("[[", token.start()):
                stop = word
                break
            elif word not in ("final", "~", "["):
                words.append(word)
                name_end = token.end()
        names, kind = [words[-1]], "function" if stop == "(" else "other"
        if stop in "{:;" and (words[-2:-1] in (["class"], ["struct"], ["union"]) or body):
            kind = "enum" if "enum" in words else "other" if set(words).isdisjoint(_CLASS_KEYS) else "class"
        if kind == "enum" and body and {"class", "struct"}.isdisjoint(words):
            names += _ENUMERATOR.findall(self.masked, body, end)
        if kind in ("class", "enum") and body:
            names += WORD.findall(self.masked, self.after(body), end)
        elif kind == "other" and "using" in words and stop != "=":
            names += re.findall(r"(\w+)\s*[,;]", self.masked[name_end:end])
        elif kind == "other" and "using" not in words:
            names += _FURTHER_NAME.findall(" ".join(token[0] for token in self.tokens(name_end, end)))
        if words[1:3] == ["using", "namespace"] or words[-1] == "static_assert" or not stop:
            names, kind = [], "other"
        named = tuple(name for name in names if name.isidentifier() and name not in _CLASS_KEYS)
        return Declaration(
            start, end, scope, kind, named, _qualifiers(words), name_end - len(words[-1]), name_end, body
        )

    def is_label(self, at: int) -> bool:
        return bool(_LABEL.match(self.masked, at))

    def statement_end(self, at: int) -> int:
        """A label counts as a statement of its own."""
        while True:
            at = self.skip_space(at)
            if self.masked.startswith("{", at):
                return self.after(at)
            if label := _LABEL.match(self.masked, at):
                return label.end()
            if not (control := _CONTROL.match(self.masked, at)):
                break
            at = self.statement_end(self.after(control.end()) if control[1] else control.end())
            if control[1] == "if" and (otherwise := _ELSE.match(self.masked, at)):
                at = otherwise.end()
            elif control[0] != "do" and not _CATCH.match(self.masked, at):
                return at
        while (stop := _STOP.search(self.masked, at)) and stop[0] in "([{":
            at = self.after(stop.start())
        return len(self.masked) if stop is None else stop.end() if stop[0] == ";" else stop.start()

    def block(self, brace: int) -> list[Span]:
        """Return the statements between these braces."""
        spans, at, end = [], brace + 1, self.after(brace) - 1
        while (at := self.skip_space(at)) < end:
            spans.append((at, max(self.statement_end(at), at + 1)))
            at = spans[-1][1]
        return spans

    def branches(self, at: int) -> list[Span]:
        """Return the statements that an `if`, a loop or a `switch` controls."""
        if not (control := _CONTROL.match(self.masked, at)):
            return []
        start = self.skip_space(self.after(control.end()) if control[1] else control.end())
        spans = [(start, self.statement_end(start))]
        if control[1] == "if" and (otherwise := _ELSE.match(self.masked, spans[0][1])):
            spans.append((self.skip_space(otherwise.end()), self.statement_end(otherwise.end())))
        return spans


def _qualifiers(words: list[str]) -> tuple[str, ...]:
    found = []
    while len(words) > 2 and words[-2] == "::":
        words = words[:-2]
        found.append(words[-1])
    return tuple(reversed(found))

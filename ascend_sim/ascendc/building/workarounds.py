"""Edits code that the vendor's compiler accepts, after the host's compiler has refused it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ascend_sim.ascendc.building import diagnostics, lacking, syntax

_CRASH = re.compile(
    r"internal compiler error|frontend command failed|confused by earlier errors|request for member '\w+' in '\d+'"
)
_STATIC_OBJECT = re.compile(r"\b(?:(?:static|const|constexpr|inline)\s+){2,}((?:\w*::)*[A-Z]\w*)\s+(\w+)\s*[={(]")
_INCOMPLETE = re.compile(r"invalid use of incomplete type '\w+ (?:\w+::)*(\w+)<")
_CONFLICT = re.compile(
    r"^(?:conflicting declaration|redefinition of|reference to|using typedef-name) '[^'(=]*?(\w+)(?: =[^']*)?'"
)
_OTHER_KIND = re.compile(r"^'[^'(]*?(\w+)(?:\(.*)?' (?:redeclared as different kind|conflicts with a previous)")
_ALIAS = re.compile(r"(?:using (?=\w+\s*=)|typedef [^;]*?\b(?=\w+;))(\w+)")
_MIXED_CHOICE = re.compile(r"(?:operands to '\?:'|conditional expression is ambiguous).*(?:Float<|half|bfloat16_t)")
_UNDECLARED = re.compile(r"'(\w+)' was not declared in this scope")
_PROMOTED = " ::asim::promoted("


def _after_crash(code: syntax.Code) -> Iterator[syntax.Edit]:
    """g++ 12 and clang++ 14 crash if a template passes its own static object as a template argument, in a call that is
    resolved before the template is instantiated. A type that seems to depend on the template puts that off.
    """
    for each in code.all_declarations():
        if each.kind == "function":
            dependent, spans = "__func__", [(each.start, each.end)]
        else:
            dependent = "".join(each.names[:1]) + "*"
            spans = [(member.start, member.end) for member in code.members(each) if member.kind == "other"]
        for found in (found for span in spans for found in _STATIC_OBJECT.finditer(code.masked, *span)):
            if dependent != "*" and re.search(rf"{found[2]}\s*[,>]", code.masked):
                yield *found.span(1), f"typename ::std::enable_if<sizeof({dependent}) != 0, {found[1]}>::type"


def _without_aliases(code: syntax.Code, errors: Iterable[diagnostics.Error]) -> Iterator[syntax.Edit]:
    """g++ does not let a member's definition name its class by an alias template."""
    for error in errors:
        if meant := _INCOMPLETE.match(error.message):
            ends = [end for _, end in diagnostics.Lines(code.text).spans(error.file, error.line)]
            for each in code.declarations():
                if each.qualifiers and any(each.start < end <= each.end for end in ends):
                    alias = each.qualifiers[-1]
                    if re.search(rf"using {alias}\s*=\s*{meant[1]}\b", code.masked):
                        at = code.masked.rindex(alias, each.start, each.name_start)
                        yield at, at + len(alias), meant[1]


def _own_names_first(text: str, errors: Iterable[diagnostics.Error]) -> Iterator[syntax.Edit]:
    """Our headers have the types and constants of every chip. One that the program declares itself gives way."""
    names: set[str] = set()
    for error in errors:
        files = [error.file, *(note[0] for note in error.notes)]
        if {file.startswith(str(diagnostics.HEADERS)) for file in files} == {True, False}:
            names.update(_CONFLICT.findall(error.message), _OTHER_KIND.findall(error.message))
            if "redefinition with different types" in error.message:  # clang++ does not say the name
                spans = diagnostics.Lines(text).spans(error.file, error.line)
                names.update(name for span in spans for name in _ALIAS.findall(text, *span))
    ours = syntax.Code(text, diagnostics.header_spans(text) if names else ())
    for name in names:
        yield from ((*use.span(), f"asim_our_{name}") for use in re.finditer(rf"\b{name}\b", ours.masked))


def _qualified_calls(code: syntax.Code, errors: Iterable[diagnostics.Error]) -> Iterator[syntax.Edit]:
    """Before C++20, g++ does not look for `Reduce<kind>(register)` in the namespace of its arguments.

    `rewrite` declares a stand-in for most such names, but cannot for one that also names a type or a namespace.
    """
    for file, line, name in {(*each[:2], name) for each in errors for name in _UNDECLARED.findall(each.message)}:
        if name in lacking.vendor_names()["Reg"] and f"void {name}(" in code.text:
            for span in diagnostics.Lines(code.text).spans(file, line):
                for use in re.compile(rf"(?<![\w:.]){name}\s*<").finditer(code.masked, *span):
                    yield use.start(), use.start(), "::AscendC::Reg::"


def _promoted_choices(code: syntax.Code, errors: Iterable[diagnostics.Error]) -> Iterator[syntax.Edit]:
    """A `half` converts to a number and a number to it, so `?:` cannot choose between them."""
    for file, line in {error[:2] for error in errors if _MIXED_CHOICE.match(error.message)}:
        for _, end in diagnostics.Lines(code.text).spans(file, line):
            start = max(code.masked.rfind(mark, 0, code.text.rfind("\n", 0, end)) for mark in ";{}") + 1
            for mark in re.compile(rf"\?(?!{re.escape(_PROMOTED)})").finditer(code.masked, start, end):
                yield mark.end(), mark.end(), _PROMOTED
                yield from _operand_ends(code, mark.end())


def _operand_ends(code: syntax.Code, start: int) -> Iterator[syntax.Edit]:
    colons, is_last = 1, False
    for token in code.tokens(start, len(code.text)):
        colons += (token[0] == "?") - (token[0] == ":")
        if token[0] == ":" and not colons and not is_last:
            yield *token.span(), f") :{_PROMOTED}"
            is_last = True
        elif token[0] in ";)]}" or (is_last and (token[0] == "," or colons < 0)):
            yield token.start(), token.start(), ")"
            return


def edits(code: syntax.Code, errors: Sequence[diagnostics.Error], output: str) -> Iterator[syntax.Edit]:
    if _CRASH.search(output):
        yield from _after_crash(code)
    yield from _without_aliases(code, errors)
    yield from _own_names_first(code.text, errors)
    yield from _qualified_calls(code, errors)
    yield from _promoted_choices(code, errors)

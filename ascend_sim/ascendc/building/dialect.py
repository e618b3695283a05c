"""Rewrites C++ that the vendor's compiler, a clang, reads in one way and g++ in another."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim.ascendc.building import diagnostics, syntax

MARKER = "asim_specialised"
_EXPLICIT = re.compile(r"template\s*<\s*>")
_TEMPLATE = re.compile(r"template\s*(?=<)")
_STATIC = re.compile(r"\bstatic\b")
_MEMBER_TEMPLATE = re.compile(r">\s*template\s*(<)[^;{}]*?>\s*::")
_ALIAS_OR_CONSTANT = re.compile(r"\b(?:using|constexpr [\w: ]*?) ?(\w+)\s*=|\btypedef [^;]*?(\w+);")
_PACK = re.compile(
    r"template\s*<\s*(?:typename|class) (?P<type>\w+),[^;{<>]*?(?P<declared>[\w:]+)\s*\.\.\.\s*(?P<pack>\w+)"
    r"[^;{]*?>\s*(?:struct|class) \w+\s*<[^;{]*?(?P<sequence>\w+)\s*<\s*(?P=type),\s*(?P=pack)\s*\.\.\."
)
_TYPE_WORDS = frozenset(
    ("typename", "class", "auto", "bool", "char", "short", "int", "long", "unsigned", "float", "double", "const")
)


class _Parameter(NamedTuple):
    declared: str
    name: str
    default: str

    @property
    def with_default(self) -> str:
        return f"{self.declared} = {self.default}" if self.default else self.declared


def _parameters(code: syntax.Code, opening: int) -> tuple[list[_Parameter], int]:
    """Return those of a function or a template, all named, and the position after them."""
    spans, end = code.items(opening)
    found = []
    for start, stop in spans:
        equals = next((token.start() for token in code.tokens(start, stop) if token[0] == "="), stop)
        declared = code.one_line(start, equals).strip()
        words = [token[0] for token in code.tokens(start, equals) if token[0] not in ("const", "[")]
        name = words[-1]
        if len(words) < 2 or not name.isidentifier() or name in _TYPE_WORDS or words[-2] == "::":
            name = f"asim_{start}"
            declared += f" {name}"
        if words != ["void"]:
            found.append(_Parameter(declared, name, code.one_line(equals + 1, stop).strip()))
    return found, end


def _arguments(code: syntax.Code, declaration: syntax.Declaration) -> tuple[list[str], int]:
    """Return the template arguments after a declaration's name, and the position after them."""
    if code.masked[at := code.skip_space(declaration.name_end)] != "<":
        return [], at
    spans, end = code.items(at)
    return [code.one_line(*span) for span in spans], end


def _spelling(code: syntax.Code, declaration: syntax.Declaration) -> str:
    return "".join(code.masked[declaration.name_start : declaration.name_end].split())


def _forwarder(code: syntax.Code, primary: syntax.Declaration, special: syntax.Declaration, target: str) -> str:
    template, head_start = _parameters(code, code.masked.index("<", primary.start))
    own, own_end = _parameters(code, code.masked.index("(", primary.name_end))
    arguments, arguments_end = _arguments(code, special)
    wanted, _ = _parameters(code, code.masked.index("(", arguments_end))
    if len(own) != len(wanted) or len(arguments) > len(template):
        return ""
    types = (", ".join(each.declared for each in listed) for listed in (own, wanted))
    tests = ["::std::is_same_v<void({}), void({})>".format(*types)]
    deduced = set(syntax.WORD.findall(" ".join(each.declared for each in own)))
    for at, (declared, name, default) in enumerate(template):
        if value := arguments[at] if at < len(arguments) else "" if name in deduced else default:
            is_type = re.fullmatch(r"(typename|class)\s+\w+", declared)
            tests.append(f"::std::is_same_v<{name}, {value}>" if is_type else f"({name} == ({value}))")
    passed = ", ".join(f"static_cast<decltype({each.name})&&>({each.name})" for each in own)
    return (
        f" template <{', '.join(each.with_default for each in template)}> requires ({' && '.join(tests)})"
        f" {code.one_line(head_start, primary.name_end)}({', '.join(each.with_default for each in own)})"
        f" {code.one_line(own_end, primary.body or primary.end - 1)} {{ return {target}({passed}); }}"
    )


def _specialisations(code: syntax.Code, members: list[syntax.Declaration]) -> Iterator[syntax.Edit]:
    """Rewrite the explicit specialisations inside a class, which C++17 allows and g++ does not.

    A function's becomes an ordinary member, and a constrained copy of the template calls it. That needs `-fconcepts`.
    A class's or a variable's becomes a partial specialisation, on one more parameter.
    """
    widened = set()
    for special in members:
        if not (head := _EXPLICIT.match(code.masked, special.start)):
            continue
        primaries = [
            each
            for each in members
            if _spelling(code, each) == _spelling(code, special)
            and _TEMPLATE.match(code.masked, each.start)
            and code.masked[code.skip_space(each.name_end)] != "<"
            and not _EXPLICIT.match(code.masked, each.start)
        ]
        arguments, end = _arguments(code, special)
        if special.kind == "function" and special.body and primaries:
            target = f"{MARKER}_{special.start}_{''.join(special.names[:1])}"
            said, is_static = (_STATIC.search(code.masked, at.start, at.name_end) for at in (special, primaries[0]))
            yield syntax.removal(code.text, *head.span(), "static" if is_static and not said else "")
            yield syntax.removal(code.text, special.name_start, end, target)
            yield special.end, special.end, "".join(_forwarder(code, each, special, target) for each in primaries)
        elif special.kind != "function" and primaries:
            template, _ = _parameters(code, code.masked.index("<", primaries[0].start))
            defaults = "".join(f", {each.default}" for each in template[len(arguments) :])
            yield syntax.removal(code.text, *head.span(), "template <typename AsimAny>")
            yield end - 1, end - 1, f"{defaults}, AsimAny"
            for each in primaries:
                if each not in widened:
                    widened.add(each)
                    closing = code.items(code.masked.index("<", each.start))[1] - 1
                    yield closing, closing, ", typename = void" if each == primaries[0] else ", typename"


def _hidden_parameters(code: syntax.Code) -> Iterator[syntax.Edit]:
    """Outside its class, g++ lets a member hide a parameter of a member template. So the parameter gets a new name."""
    members = {alias or typedef for alias, typedef in _ALIAS_OR_CONSTANT.findall(code.masked)}
    for found in _MEMBER_TEMPLATE.finditer(code.masked):
        for name in members.intersection(each.name for each in _parameters(code, found.start(1))[0]):
            end = next((each.end for each in code.declarations(found.start() + 1)), 0)
            uses = re.compile(rf"(?<![\w.])(?<!::)(?<!->){name}\b").finditer(code.masked, found.start(1), end)
            yield from ((*use.span(), f"asim_{name}") for use in uses)


def _sequence_packs(code: syntax.Code) -> Iterator[syntax.Edit]:
    """clang matches `Sequence<T, Ns...>` whatever type the specialisation gives `Ns`, and g++ only if it is `T`."""
    for found in _PACK.finditer(code.masked):
        primary = rf"<\s*\w+ (\w+),\s*\1\s*\.\.\.\s*\w*>\s*(?:struct|class) {found['sequence']}\b"
        if re.search(primary, code.text):
            yield *found.span("declared"), found["type"]


def for_gcc(text: str) -> str:
    code = syntax.Code(text, diagnostics.user_spans(text))
    edits = [*_hidden_parameters(code), *_sequence_packs(code)]
    for owner in code.all_declarations() if _EXPLICIT.search(code.masked) else ():
        if owner.kind == "class" and _EXPLICIT.search(code.masked, owner.body or owner.end, owner.end):
            edits += _specialisations(code, list(code.members(owner)))
    return syntax.edited(text, edits)

"""Leaves out the user's code that a launch cannot run: other kernels, other tiling keys, and SIMT functions."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ascend_sim.ascendc.building import diagnostics, lacking, syntax

_NUMBER = re.compile(r"\(*(0[xX][\da-fA-F]+|[1-9]\d*|0)[uUlL]*\)*")
_IF = re.compile(r"\bif\s*(?:constexpr\s*)?(?=\()")
_DECLARING = re.compile(r"[\w \t:]*[\w>](?<!\bcase)(?<!\breturn)[\s&*]+$")
_KERNEL = "__asim_kernel__"
_CALLED = re.compile(r"\b(\w+)\s*[<(]")
_TASK_TYPE = re.compile(r"__asim_task_type__\s*\([^;]*\)")


def _number(text: str) -> int | None:
    return int(found[1], 0) if (found := _NUMBER.fullmatch("".join(text.split()))) else None


def _value(code: syntax.Code, operand: str) -> int | None:
    """Return the value of a literal, or of a constant if nothing else in the program has its name."""
    name = operand.rpartition("::")[2]
    if not name.isidentifier():
        return _number(operand)
    if re.search(rf"enum\b[^;{{]*\{{[^}}]*\b{name}\b", code.masked):
        return None
    uses = re.finditer(rf"{name}\b(?:\s*=([^;=]*);)?", code.masked)
    heads = ((_DECLARING.search(code.masked, max(use.start() - 80, 0), use.start()), use[1]) for use in uses)
    values = {_number(value) if value and "const" in head[0] else None for head, value in heads if head}
    return values.pop() if len(values) == 1 else None


def _other_keys(code: syntax.Code, key: str) -> Iterator[syntax.Edit]:
    """TILING_KEY_IS(k) has become `(key == (k))`. Empty the branch that such a test rules out."""
    test = re.compile(rf"\(+{re.escape(''.join(key.split()))}==\(+([\w:]+)\)\)+")
    for found in _IF.finditer(code.masked):
        condition = "".join(code.masked[found.end() : code.after(found.end())].split())
        compared = [(each := test.fullmatch(part)) and _value(code, each[1]) for part in condition.split("||")]
        if None in compared or _number(key) is None:
            continue
        taken, *otherwise = code.branches(found.start())
        for span in otherwise if _number(key) in compared else [taken]:
            kept = "".join(f"{each};" for each in _TASK_TYPE.findall(code.one_line(*span)))
            yield syntax.removal(code.text, *span, f"{{{kept}}}")


def _other_functions(code: syntax.Code, only: str | None) -> Iterator[syntax.Edit]:
    """An operator's build makes its kernels plain functions, so one may call another. It builds no host code."""
    functions = [each for each in code.all_declarations() if each.kind == "function"]
    bodies = {each: (each.body + 1, code.after(each.body) - 1) for each in functions if each.body}
    on_host = {each for each, body in bodies.items() if only and "<<<" in code.masked[slice(*body)]}
    called = {name for each in bodies.keys() - on_host for name in _CALLED.findall(code.masked, *bodies[each])}
    for each in functions:
        head = code.masked[each.start : each.body or each.end]
        is_other = only and _KERNEL in head and only not in each.names
        if is_other and not called.isdisjoint(each.names):
            at = each.start + head.index(_KERNEL)
            yield at, at + len(_KERNEL), "__asim_device__"
        elif each in bodies and "__asim_simt__" in head:
            yield syntax.removal(code.text, *bodies[each], lacking.stop(diagnostics.UNSUPPORTED["simt"]))
        elif each in bodies and (is_other or each in on_host):
            yield syntax.removal(code.text, *bodies[each])


def chosen(text: str, key: str | None, only: str | None) -> str:
    """`key` is the value of TILING_KEY_VAR, and `only` the one kernel that is wanted."""
    has_others = only or "__asim_simt__" in text
    if not has_others and key is None:
        return text
    code = syntax.Code(text, diagnostics.user_spans(text))
    edits = [*(_other_functions(code, only) if has_others else ()), *(_other_keys(code, key) if key else ())]
    return syntax.edited(text, edits)

"""Unpacks a tiling key into the template arguments that `GET_TPL_TILING_KEY` packed, lowest bits first."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ascend_sim.ascendc.projects import ge_types
from ascend_sim.ascendc.projects.outline import Outline, Selection
from ascend_sim.errors import SimError, Status, invalid_argument

_RANGES, _LIST = 0, 1
_KERNEL_TYPES = {
    0: "AIV_ONLY", 1: "AIC_ONLY", 4: "MIX_AIV_1_0", 5: "MIX_AIC_1_0", 6: "MIX_AIC_1_1", 7: "MIX_AIC_1_2", 8: "AICORE",
    9: "VECTORCORE", 10: "MIX_AICORE", 11: "MIX_VECTOR_CORE",
}  # fmt: skip
_NAMES = (
    {"true": 1, "false": 0}
    | {each.name: number for number, each in ge_types.DATA_TYPES.items()}
    | {f"FORMAT_{name}": number for number, name in ge_types.FORMATS.items()}
)
_OPERATORS: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.floordiv,
    ast.BitOr: operator.or_, ast.LShift: lambda value, bits: value << min(bits, 64),
}  # fmt: skip
_NOT_PYTHON = re.compile(r"\b\w+ ?:: ?|\bC_(?=DT_|FORMAT_)|(?<=\d)[uUlL]+\b|\b0+(?=\d)|static_cast ?<[^>]*>")


class Instance(NamedTuple):
    """One instance of a template kernel."""

    arguments: list[str]
    kernel_type: str
    """A `KernelMetaType`, if the key decides it."""
    struct: str


def _number(text: str) -> int:
    def value(node: ast.AST) -> int:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name(id=name):
                return _NAMES[name]
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](value(left), value(right))
        raise KeyError

    try:
        return value(ast.parse(_NOT_PYTHON.sub("", text).strip(), mode="eval").body)
    except (SyntaxError, KeyError, ValueError, ZeroDivisionError):
        raise invalid_argument(f"the ASCENDC_TPL macros take numbers and macros, but one is given `{text}`") from None


def _values(kind: str, texts: Sequence[str]) -> list[range]:
    numbers = list(map(_number, texts))
    form, *numbers = numbers if kind == "UINT" and numbers else (_LIST, *numbers)
    if form == _LIST or not numbers:
        return [range(each, each + 1) for each in numbers]
    ends, rest = numbers[1 : 1 + 2 * numbers[0]], numbers[1 + 2 * numbers[0] :] * (form != _RANGES)
    return [range(low, high + 1) for low, high in zip([*ends[::2], *rest], [*ends[1::2], *rest], strict=False)]


def _at(values: list[range], position: int) -> int | None:
    for span in values:
        if position < span.stop - span.start:
            return span.start + position
        position -= span.stop - span.start
    return None


def _selects(selection: Selection, chosen: dict[str, int]) -> bool:
    return all(
        name not in chosen or any(chosen[name] in span for span in _values(kind, values))
        for kind, name, *values in selection["choices"]
    )


def unpack(outline: Outline, key: int) -> Instance:
    chosen, arguments, cores, rest = {}, [], None, key
    for kind, name, bits, *declared in outline["parameters"]:
        rest, field = divmod(rest, 1 << min(_number(bits), 64))
        value = _at(_values(kind, declared), field) if kind == "UINT" else field
        if value is None:
            raise SimError(f"the tiling key {key} gives `{name}` no value that is declared for it", Status.NO_KERNEL)
        chosen[name], cores = value, value if kind == "CORES" else cores
        arguments.append(ge_types.data_type(value).cpp if kind == "TYPE" else str(value))
    if rest:
        raise SimError(f"the tiling key {key} has more bits than ASCENDC_TPL_ARGS_DECL declares", Status.NO_KERNEL)
    selection = next((each for each in outline["selections"] if _selects(each, chosen)), None)
    if selection is None and outline["selections"]:
        shown = ", ".join(f"{name} = {text}" for name, text in zip(chosen, arguments, strict=False))
        raise SimError(
            f"the tiling key {key} stands for {shown}, which no ASCENDC_TPL_ARGS_SEL lists, so a card has no kernel "
            "for it",
            Status.NO_KERNEL,
        )
    cores = _number(selection["cores"]) if selection and selection["cores"] else cores
    kernel_type = f"KERNEL_TYPE_{_KERNEL_TYPES[cores]}" if cores in _KERNEL_TYPES else ""
    return Instance(arguments, kernel_type, selection["struct"] if selection else "")

"""Formats a model's inputs and outputs as text or JSON."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.json_data import plain

_MAX_ELEMENTS_SHOWN, _MAX_TENSORS_SHOWN = 100, 8

Value: TypeAlias = Array | list[Array]
"""An input or output of a model: a tensor or a sequence."""


def type_of(value: Value) -> str:
    if isinstance(value, list):
        return f"sequence of {terminal.counted(len(value), 'tensor')}"
    return f"{value.dtype}[{','.join(map(str, value.shape))}]"


def value_lines(name: str, value: Value, indent: str = "  ") -> list[str]:
    """Format a value's type and elements. A large value is abbreviated."""
    title, inner = f"{indent}{terminal.printable(name)}: {type_of(value)}", indent + "  "
    if isinstance(value, list):
        shown = value[:_MAX_TENSORS_SHOWN]
        lines = [line for index, item in enumerate(shown) for line in value_lines(str(index), item, inner)]
        return [title, *lines, *([f"{inner}and {len(value) - len(shown):,} more"] if len(value) > len(shown) else [])]
    if not value.size:
        return [title]
    elements = np.array2string(value, terminal.page_width() - len(inner), threshold=_MAX_ELEMENTS_SHOWN)
    return [title, *(inner + line for line in elements.splitlines() if line)]


def _numbers(value: Value) -> list[Array]:
    """Its real tensors that have elements, in types that NumPy can order."""
    tensors = (each for each in (value if isinstance(value, list) else [value]) if each.size)
    real = (
        each for each in tensors if each.dtype.kind in "biuf" or (each.dtype.isbuiltin == 2 and not each.dtype.names)
    )
    return [each.astype(np.float32) if each.dtype.isbuiltin == 2 else each for each in real]


def has_non_finite(value: Value) -> bool:
    return not all(np.isfinite(each).all() for each in _numbers(value))


def extremes(value: Value) -> tuple[str, str]:
    """The least and the greatest element, if there are numbers."""
    if not (found := [pick(each) for each in _numbers(value) for pick in (np.min, np.max)]):
        return "", ""
    low, high = (pick(found).item() for pick in (np.min, np.max))
    return (f"{low:.4g}", f"{high:.4g}") if isinstance(low, float) else (str(low), str(high))


def short_lines(name: str, value: Value, count: int) -> list[str]:
    """Like `value_lines`, or else the range and the ends of a value that would take more than `count` lines."""
    if len(lines := [line[2:] for line in value_lines(name, value)]) <= count:
        return lines
    low, high = extremes(value)
    title = lines[0] + f", from {low} to {high}" * bool(low)
    if isinstance(value, list):
        return [title]
    return [title, "  " + np.array2string(value.reshape(-1), sys.maxsize, precision=4, threshold=6)]


def value_data(value: Value) -> Any:
    if isinstance(value, list):
        return [value_data(item) for item in value]
    return {"dtype": str(value.dtype), "shape": list(value.shape), "values": plain(value)}

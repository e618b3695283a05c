"""Formats a model's inputs and outputs as text or JSON."""

from __future__ import annotations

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


def value_data(value: Value) -> Any:
    if isinstance(value, list):
        return [value_data(item) for item in value]
    return {"dtype": str(value.dtype), "shape": list(value.shape), "values": plain(value)}

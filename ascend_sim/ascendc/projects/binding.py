"""Matches a call's Python arguments to an operator's inputs and attributes."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascend_sim import dtypes
from ascend_sim.ascendc.projects import ge_types
from ascend_sim.ascendc.projects.records import Attribute, Definition, Port
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.runtime.tensor import Tensor

Bound = tuple[Tensor, ...]
"""A port's tensors: one, none if it is left out, or those of a list."""
_NOUNS = {"bool": "True or False", "int": "an integer", "float": "a number", "string": "a string"}


def signature(definition: Definition) -> str:
    marks = {"required": "", "optional": "=None", "dynamic": "[]"}
    names = [port.name + marks[port.presence] for port in definition.inputs]
    names += [each.name if each.is_required else f"{each.name}={each.default!r}" for each in definition.attributes]
    return f"{definition.op_type}({', '.join(names)})"


def _converted(kind: str, value: Any) -> Any:
    """Raise TypeError if the value is not of this kind."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if kind.startswith("list_"):
        if isinstance(value, str | bytes) or not isinstance(value, Sequence):
            raise TypeError
        return tuple(_converted(kind.removeprefix("list_"), each) for each in value)
    if kind == "int" and isinstance(value, type | np.dtype | str):  # an attribute such as dst_type
        return ge_types.NUMBER_OF[dtypes.of(value)]
    if kind == "int" and isinstance(value, numbers.Integral) and -(2**63) <= int(value) < 2**63:
        return int(value)
    if kind == "float" and isinstance(value, numbers.Real):
        return float(value)
    if kind == "bool" and isinstance(value, numbers.Integral) and value in (0, 1):
        return bool(value)
    if kind == "string" and isinstance(value, str):
        return value
    raise TypeError


def attribute_value(attribute: Attribute, value: Any) -> Any:
    if value is None and not attribute.is_required:
        return attribute.default
    try:
        return _converted(attribute.kind, value)
    except (TypeError, OverflowError, SimError):
        element = attribute.kind.rpartition("_")[2]
        wanted = _NOUNS[element] if element == attribute.kind else attribute.kind.replace("_", " of ")
        raise invalid_argument(f"the attribute `{attribute.name}` takes {wanted}, not {value!r}") from None


def tensors_of(port: Port, value: Any) -> Bound:
    if value is None and port.presence != "required":
        return ()
    is_list = port.presence == "dynamic"
    given = tuple(value) if is_list and isinstance(value, list | tuple) else (value,)
    if not all(isinstance(each, Tensor) for each in given):
        wanted = "a list of tensors" if is_list else "a tensor"
        found = "None" if value is None else f"a {type(value).__name__}"
        raise invalid_argument(f"`{port.name}` takes {wanted} from dev.tensor, not {found}")
    return given


def attribute_values(definition: Definition, given: Mapping[str, Any]) -> tuple[Any, ...]:
    known = {each.name: each for each in definition.attributes}
    problems = [f"has no attribute `{name}`" for name in given if name not in known]
    problems += [f"needs `{name}`" for name, each in known.items() if each.is_required and name not in given]
    if problems:
        raise invalid_argument(f"{definition.op_type} {problems[0]}. It is {signature(definition)}")
    return tuple(attribute_value(each, given.get(name)) for name, each in known.items())


def bind(
    definition: Definition, positional: Sequence[Any], named: Mapping[str, Any]
) -> tuple[list[Bound], tuple[Any, ...]]:
    """Return the tensors of each input, and the value of each attribute. Positions count the inputs first."""
    names = definition.parameters
    given = dict(zip(names, positional, strict=False))
    needed = [port.name for port in definition.inputs if port.presence == "required"]
    problems = [f"is given {len(positional)} arguments"] * (len(positional) > len(names))
    problems += [f"has no input or attribute `{name}`" for name in named if name not in names]
    problems += [f"is given `{name}` twice" for name in named if name in given]
    given |= named
    problems += [f"needs `{name}`" for name in needed if name not in given]
    if problems:
        raise invalid_argument(f"{definition.op_type} {problems[0]}. It is {signature(definition)}")
    values = attribute_values(definition, {a.name: given[a.name] for a in definition.attributes if a.name in given})
    return [tensors_of(port, given.get(port.name)) for port in definition.inputs], values

"""Whether a function's instructions depend only on its arguments, so that a recording of it can be reused.

That holds while everything else that it can reach is immutable and stays the same object. Whatever is not
known to be harmless counts against it: the cost of a wrong "no" is only speed.
"""

from __future__ import annotations

import builtins
import dis
import enum
import math
import operator
import struct
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ascend_sim.dtypes import DType

_MISSING = object()
_PURE_BUILTINS = frozenset(
    [
        "abs",
        "all",
        "any",
        "bool",
        "complex",
        "dict",
        "divmod",
        "enumerate",
        "filter",
        "float",
        "frozenset",
        "int",
        "isinstance",
        "iter",
        "len",
        "list",
        "map",
        "max",
        "min",
        "next",
        "pow",
        "range",
        "reversed",
        "round",
        "set",
        "slice",
        "sorted",
        "str",
        "sum",
        "tuple",
        "zip",
        "AssertionError",
        "TypeError",
        "ValueError",
    ]
)
_PURE = {id(getattr(builtins, name)) for name in _PURE_BUILTINS} | {id(np.dtype), id(np.finfo), id(np.iinfo)}
_OURS = ("ascend_sim.micro", "ascend_sim.core", "ascend_sim.dtypes")
_SIDE_EFFECTS = frozenset(
    ("STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IMPORT_NAME", "LOAD_BUILD_CLASS")
)


class Immutable:
    """Marks our own frozen, hashable classes, such as `CastTrait`."""


def constant_key(value: Any) -> Hashable | None:
    """What tells this value from every other that could behave differently, or None if it is not a constant."""
    kind = type(value)
    if kind is float:
        return kind, struct.pack("d", value)  # 0.0 == -0.0, and NaN equals nothing
    if kind is complex:
        return kind, struct.pack("dd", value.real, value.imag)
    if (
        kind in (int, bool, str, bytes, range, DType)
        or value is None
        or isinstance(value, enum.Enum | np.dtype | Immutable)
    ):
        return kind, value
    if isinstance(value, np.generic) and not isinstance(value, np.void):
        return kind, value.tobytes()
    if isinstance(value, type) and (issubclass(value, np.generic | enum.Enum) or value in (int, float, bool, complex)):
        return type, value
    if isinstance(value, tuple) and not hasattr(value, "__dict__"):
        keys = tuple(map(constant_key, value))
        return None if None in keys else (kind, keys)
    return None


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _cell_value(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


class Environment:
    """The globals, closure values, module attributes and defaults that a function uses, as they are now."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._watched: list[tuple[Callable[[], object], object]] = []
        self._seen: set[int] = set()
        self.is_pure = isinstance(function, FunctionType) and self._function(function)
        self.identity = object()
        """Stands for this snapshot in the keys of recordings, without keeping its values alive."""

    def has_changed(self) -> bool:
        return any(read() is not value for read, value in self._watched)

    def _watch(self, read: Callable[[], object]) -> object:
        self._watched.append((read, read()))
        return self._watched[-1][1]

    def _function(self, function: FunctionType) -> bool:
        if id(function) in self._seen:
            return True
        self._seen.add(id(function))
        self._watch(partial(getattr, function, "__code__"))
        defaults = [self._watch(partial(getattr, function, "__defaults__"))]
        keywords = function.__kwdefaults__ or {}
        defaults += [self._watch(partial(keywords.get, name)) for name in keywords]
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        return all(map(self._value, defaults)) and all(
            self._code(code, function, cells) for code in _code_objects(function.__code__)
        )

    def _code(self, code: CodeType, function: FunctionType, cells: dict[str, Any]) -> bool:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            is_outer = step.opname.endswith("_DEREF") and step.argval in cells
            if step.opname in _SIDE_EFFECTS or (is_outer and not step.opname.startswith("LOAD")):
                return False
            if is_outer:
                value = self._watch(partial(_cell_value, cells[step.argval]))
            elif step.opname == "LOAD_GLOBAL":
                value = self._watch(partial(function.__globals__.get, step.argval, _MISSING))
                value = getattr(builtins, step.argval, _MISSING) if value is _MISSING else value
            else:
                continue
            # A module is mutable, so what counts is the attribute that is taken from it.
            for following in steps[at + 1 :]:
                if not isinstance(value, ModuleType) or following.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                    break
                value = self._watch(partial(getattr, value, following.argval, _MISSING))
            if not self._value(value):
                return False
        return True

    def _value(self, value: Any) -> bool:
        if constant_key(value) is not None or id(value) in _PURE or isinstance(value, np.ufunc):
            return True
        if isinstance(value, tuple) and not hasattr(value, "__dict__"):
            return all(map(self._value, value))
        if isinstance(value, BuiltinFunctionType):
            return value.__module__ in (math.__name__, operator.add.__module__)
        if not isinstance(value, FunctionType | type):
            return False
        wrapped = getattr(value, "_vector_function", None)
        if wrapped is not None:
            return self._value(wrapped)
        if str(value.__module__).startswith(_OURS):
            return True
        return isinstance(value, FunctionType) and not vars(value).keys() - {"__wrapped__"} and self._function(value)

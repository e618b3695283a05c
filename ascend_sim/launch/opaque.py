"""Refuses Python's own operators on tensors and registers. The defaults would answer by identity or by length."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

_C = TypeVar("_C", bound=type)
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_ARITHMETIC = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**", "matmul": "@",
    "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
}  # fmt: skip
_BINARY = {
    **{name: f"does not support `{sign}`" for name, sign in (_COMPARISONS | _ARITHMETIC).items()},
    **{f"r{name}": f"does not support `{sign}`" for name, sign in _ARITHMETIC.items()},
}
_OTHERS = {
    "bool": "has no truth value",
    "contains": "does not support `in`",
    "array": "is not a NumPy array",
    "iter": "cannot be iterated",
    "reversed": "cannot be reversed",
    **dict.fromkeys(("int", "index", "float", "complex", "round", "neg", "pos", "abs", "invert"), "is not a number"),
}
_VALUES: list[type] = [numbers.Number, np.ndarray, np.generic, list, tuple]


def opaque(error: Callable[[str], Exception]) -> Callable[[_C], _C]:
    """Make a class raise `error(reason)` from each operator and conversion that it does not define.

    Instances stay hashable. Each equals itself, and differs from what is no value at all, such as None.
    """

    def decorate(kind: _C) -> _C:
        converts = hasattr(kind, "__array__")
        for name, reason in (_BINARY | _OTHERS).items():
            if f"__{name}__" not in vars(kind):
                setattr(kind, f"__{name}__", _refusal(name, reason, error, converts))
        _VALUES.append(kind)
        return kind

    return decorate


def _refusal(name: str, reason: str, error: Callable[[str], Exception], converts: bool) -> Callable[..., Any]:
    def refuse(self: object, other: object = None, *_: object, **__: object) -> Any:
        if name == "eq" and other is self:  # a weak dictionary asks this
            return True
        if name in ("eq", "ne") and not isinstance(other, tuple(_VALUES)):
            return NotImplemented
        if converts and name in _BINARY and isinstance(other, np.ndarray | np.generic):
            return NotImplemented  # NumPy then computes with the values
        raise error(reason)

    return refuse

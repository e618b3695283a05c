"""Python's own complaints about a call's arguments, as faults in the kernel that made the call."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from ascend_sim.errors import KernelError, SimError

_P = ParamSpec("_P")
_R = TypeVar("_R")
_C = TypeVar("_C", bound=type)


def checked(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Report missing or surplus arguments, and unknown dtypes. The running block adds the kernel's line."""

    @functools.wraps(function)
    def call(*args: _P.args, **keywords: _P.kwargs) -> _R:
        try:
            return function(*args, **keywords)
        except KernelError:
            raise
        except SimError as error:
            raise KernelError(str(error)) from None
        except TypeError:
            signature = inspect.signature(function)
            try:
                signature.bind(*args, **keywords)
            except TypeError as error:
                names = ", ".join(name for name in signature.parameters if name not in ("self", "named"))
                name = call.__qualname__.removesuffix(".__init__")
                raise KernelError(f"{name}({names.replace('extent', '...')}): {error}") from None
            raise

    return call


def checked_methods(kind: _C) -> _C:
    """`checked`, for a class's constructor and public methods."""
    for name, member in list(vars(kind).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(kind, name, checked(member))
    return kind


def switch(value: Any, what: str) -> bool:
    """`value` as on or off."""
    if not isinstance(value, int | np.integer | np.bool_):
        raise KernelError(f"{what} must be True or False, not {value!r}")
    return bool(value)


def whole(value: Any, what: str, most: int | None = None) -> int:
    """`value` as an integer from 0."""
    try:
        number = operator.index(value)
    except TypeError:
        raise KernelError(f"{what} must be an integer, not {value!r}") from None
    if number < 0 or (most is not None and number > most):
        limit = "cannot be negative" if most is None else f"must be from 0 to {most}"
        raise KernelError(f"{what} is {number}, but {limit}", "out-of-range")
    return number

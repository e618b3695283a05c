"""Helpful errors for wrong operands, and for call names guessed from C++."""

from __future__ import annotations

import difflib
from collections.abc import Callable
from types import FunctionType
from typing import Any

from ascend_sim.micro._registers import checked

_OUTSIDE_KERNELS = ("vector_function", "cast_trait_name")


def check_calls(names: dict[str, Any]) -> None:
    for name in names["__all__"]:
        call = names[name]
        if isinstance(call, FunctionType) and name not in _OUTSIDE_KERNELS:
            names[name] = checked(_renamed(call, name))


def _renamed(call: FunctionType, name: str) -> FunctionType:
    """Return a copy, since two names may share one function."""
    copy = FunctionType(call.__code__, call.__globals__, name, call.__defaults__, call.__closure__)
    copy.__kwdefaults__, copy.__annotations__, copy.__doc__ = call.__kwdefaults__, call.__annotations__, call.__doc__
    copy.__qualname__ = name
    return copy


def other_spellings(names: dict[str, Any]) -> Callable[[str], Any]:
    """Return a module `__getattr__` that ignores underscores, since snake case is ambiguous (UnPack, LoadUnAlign)."""
    public = {name.replace("_", ""): name for name in names["__all__"]}

    def find(name: str) -> Any:
        if not name.startswith("_") and name.replace("_", "") in public:
            return names[public[name.replace("_", "")]]
        close = difflib.get_close_matches(name.lower(), names["__all__"])
        raise AttributeError(f"micro has no {name!r}" + (f"; the nearest are {', '.join(close)}" if close else ""))

    return find

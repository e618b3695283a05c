"""Runs a reference operator with NumPy's and Python's warnings off, for the calling thread only."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from typing import TypeVar

import numpy as np

_T = TypeVar("_T")
_IS_QUIET = ContextVar("is_quiet", default=False)


class _WhileQuiet(type):
    def __subclasscheck__(cls, other: type) -> bool:
        return _IS_QUIET.get()


class _Muted(Warning, metaclass=_WhileQuiet):
    """Matches every warning on a quiet thread. `catch_warnings` would silence other threads too."""


def without_warnings(routine: Callable[[], _T]) -> _T:
    def run() -> _T:
        _IS_QUIET.set(True)
        np.seterr(all="ignore")
        return routine()

    if not warnings.filters or warnings.filters[0][2] is not _Muted:
        warnings.simplefilter("ignore", _Muted)
    return copy_context().run(run)  # in a copy, so that an interrupt cannot leave the thread quiet

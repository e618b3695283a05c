"""Resets state in a forked child, which inherits its parent's memory but only one thread."""

from __future__ import annotations

import operator
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from ascend_sim.host._finalisers import weak_setdefault

_T = TypeVar("_T")
_CALLBACKS: dict[weakref.ref[Any], Callable[[Any], object]] = {}


def reset_after_fork(owner: _T, reset: Callable[[_T], object]) -> _T:
    """Call `reset(owner)` after each fork, as long as `owner` lives."""
    weak_setdefault(owner, _CALLBACKS, reset)
    return owner


class Lock:
    """A lock that a forked child finds unlocked. The data it guards must tolerate an interrupted update."""

    # These forward without running Python code, where a Ctrl-C could leave the lock held.
    __enter__: Any = property(operator.attrgetter("inner.__enter__"))
    __exit__: Any = property(operator.attrgetter("inner.__exit__"))

    def __init__(self) -> None:
        self.reset()
        reset_after_fork(self, Lock.reset)

    def reset(self) -> None:
        self.inner = threading.Lock()


class cached_property(Generic[_T]):
    """`functools.cached_property` without Python 3.11's lock, which a forked child could inherit locked."""

    def __init__(self, method: Callable[[Any], _T]) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type | None = None) -> _T:
        value = vars(instance)[self._method.__name__] = self._method(instance)
        return value


def _reset_all() -> None:
    for reference, reset in _CALLBACKS.copy().items():
        if (owner := reference()) is not None:
            reset(owner)


os.register_at_fork(after_in_child=_reset_all)

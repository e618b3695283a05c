"""What a forked child must put right, since it has its parent's memory but only one of its threads."""

from __future__ import annotations

import functools
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from ascend_sim.host._finalisers import kept_for

_T = TypeVar("_T")
_RENEWALS: dict[weakref.ref[Any], Callable[[Any], object]] = {}


def in_child(owner: _T, renew: Callable[[_T], object]) -> _T:
    """Call `renew(owner)` after each fork, as long as `owner` lives."""
    kept_for(owner, _RENEWALS, renew)
    return owner


def lock() -> threading.Lock:
    """One that is free in a child. What it guards must bear being left halfway, as it must for Ctrl-C."""
    return in_child(threading.Lock(), release)


def release(held: Any) -> None:
    """Free a lock, whichever thread had it."""
    held._at_fork_reinit()


def cached_property(method: Callable[[Any], _T]) -> functools.cached_property[_T]:
    """Before Python 3.12, each has a lock."""
    made = functools.cached_property(method)
    if hasattr(made, "lock"):
        in_child(made.lock, release)
    return made


def _renew_all() -> None:
    for reference, renew in _RENEWALS.copy().items():
        if (owner := reference()) is not None:
            renew(owner)


os.register_at_fork(after_in_child=_renew_all)

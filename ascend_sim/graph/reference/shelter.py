"""What a routine of the reference runs inside: no warnings, no more memory than there is, and an ear for Ctrl-C."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar, copy_context
from typing import TypeVar

import numpy as np

from ascend_sim.host import _memory
from ascend_sim.host.stopping import stop

_T = TypeVar("_T")
_IS_QUIET = ContextVar("is_quiet", default=False)


class _WhileQuiet(type):
    def __subclasscheck__(cls, other: type) -> bool:
        return _IS_QUIET.get()


class _Muted(Warning, metaclass=_WhileQuiet):
    """Matches any warning of a quiet thread. `catch_warnings` would silence the other threads, perhaps for good."""


def call(what: str, routine: Callable[[], _T]) -> _T:
    if not warnings.filters or warnings.filters[0][2] is not _Muted:
        warnings.simplefilter("ignore", _Muted)
    return copy_context().run(_quietly, what, routine)  # a copy, so that no interrupt can leave the thread quiet


def _quietly(what: str, routine: Callable[[], _T]) -> _T:
    _IS_QUIET.set(True)
    np.seterr(all="ignore")
    return _memory.guarded(what, routine)


def call_aside(what: str, routine: Callable[[], _T]) -> _T:
    """For a routine that changes nothing. No signal cuts a NumPy call short, but one does end a wait for a thread."""
    if threading.current_thread() is not threading.main_thread():
        return call(what, routine)
    outcome: Future[_T] = Future()

    def work() -> None:
        try:
            outcome.set_result(call(what, routine))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=work, name=what, daemon=True)
    try:
        thread.start()
        return outcome.result()
    finally:
        if not outcome.done():
            stop(thread)

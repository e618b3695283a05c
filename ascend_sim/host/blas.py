"""Holds BLAS to one thread. Its own workers would spin on the cores that a device's threads need."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from ascend_sim.host import fork

_T = TypeVar("_T")


def _set_threads(library: Any, threads: int) -> None:
    # From threadpoolctl 3.8, OpenBLAS's public setter ignores every thread but the first that called it.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(threads)


class _SerialBlas:
    """Its thread count belongs to the process, so the first caller lowers it and the last restores it."""

    def __init__(self) -> None:
        self._lock = fork.lock()
        self._callers: set[object] = set()
        self._before: list[int] = []

    @fork.cached_property
    def _libraries(self) -> list[Any]:
        import threadpoolctl  # type: ignore[import-untyped]

        return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)

    def call(self, routine: Callable[[], _T]) -> _T:
        caller = object()
        try:
            with self._lock:
                self._callers.add(caller)
                if not self._before:
                    self._before = [library.get_num_threads() for library in self._libraries]
                    for library in self._libraries:
                        _set_threads(library, 1)
            return routine()
        finally:
            with self._lock:
                self._callers -= {caller}
                if not self._callers:
                    self.restore()

    def restore(self) -> None:
        for index, threads in enumerate(self._before):
            _set_threads(self._libraries[index], threads)
        self._before, self._callers = [], set()


SERIAL = fork.in_child(_SerialBlas(), _SerialBlas.restore)

"""Limits BLAS to one thread for the host's reference, because its summation order depends on the thread count."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import threadpoolctl  # type: ignore[import-untyped]

from ascend_sim.host import fork

_T = TypeVar("_T")


class _SerialBlas:
    """The thread count belongs to the process, so the first caller lowers it and the last one restores it."""

    def __init__(self) -> None:
        self._lock = fork.Lock()
        self._callers: set[object] = set()
        self._saved: list[int] = []

    @fork.cached_property
    def _libraries(self) -> list[Any]:
        return list(threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers)

    def _set_threads(self, counts: list[int]) -> None:
        if max(self._saved, default=1) == 1:
            return
        # threadpoolctl lets one thread at a time control OpenBLAS. Take that control, and then give it up.
        threadpoolctl.OpenBLASController.clear_controlling_thread(force=True)
        for library, count in zip(self._libraries, counts, strict=False):
            library.set_num_threads(count)
        threadpoolctl.OpenBLASController.clear_controlling_thread()

    def call(self, routine: Callable[[], _T]) -> _T:
        caller = object()
        try:
            with self._lock:
                self._callers.add(caller)
                if not self._saved:
                    self._saved = [library.get_num_threads() for library in self._libraries]
                    self._set_threads([1] * len(self._saved))
            return routine()
        finally:
            with self._lock:
                self._callers -= {caller}
                if not self._callers:
                    self.restore()

    def restore(self) -> None:
        if self._saved:
            self._set_threads(self._saved)
        self._saved, self._callers = [], set()


SERIAL = fork.reset_after_fork(_SerialBlas(), _SerialBlas.restore)

"""SyncAll. A block that reaches it parks its thread, and the blocks take turns in order, so runs repeat exactly."""

from __future__ import annotations

import threading
from collections.abc import Callable

from ascend_sim.errors import KernelError


class _Abandoned(BaseException):
    """Unwinds a parked block after another has failed."""


class Barrier:
    """Made when block 0, on the launching thread, first waits. Each later block gets a thread of its own."""

    def __init__(self, block_dim: int, run_block: Callable[[int], None]) -> None:
        self._run_block = run_block
        self._turns = [threading.Semaphore(0) for _ in range(block_dim)]
        self._threads: list[threading.Thread] = []
        self._arrivals: list[int] = []
        self._released_at = 0
        self._has_ended: int | None = None
        self._stuck: Callable[[int], KernelError] | None = None
        self._failure: BaseException | None = None

    def wait(self, index: int, cycle: int, stuck: Callable[[int], KernelError]) -> int:
        """The cycle at which the last block arrives. `stuck` makes the error for a block that never will."""
        if self._has_ended is not None:
            raise stuck(self._has_ended)
        self._stuck = self._stuck or stuck
        self._arrivals.append(cycle)
        if len(self._arrivals) == len(self._turns):
            self._released_at, self._arrivals, self._stuck = max(self._arrivals), [], None
        self._hand_to((index + 1) % len(self._turns))
        self._turns[index].acquire()
        if self._failure is not None:
            raise self._failure if index == 0 else _Abandoned
        return self._released_at

    def leave(self, index: int) -> None:
        """Block `index` has ended."""
        if self._stuck is not None:
            raise self._stuck(index)
        self._has_ended = index
        if index + 1 < len(self._turns):
            self._hand_to(index + 1)

    def close(self, failure: BaseException | None) -> None:
        """On the launching thread: wait for the other blocks, or unwind them after a failure."""
        if failure is not None:
            self._fail(failure)
        for thread in self._threads:  # the list may still grow
            thread.join()
        if failure is None and self._failure is not None:
            raise self._failure

    def _hand_to(self, index: int) -> None:
        if index > len(self._threads):
            thread = threading.Thread(target=self._serve, args=(index,), name=f"block {index}", daemon=True)
            self._threads.append(thread)
            thread.start()
        else:
            self._turns[index].release()

    def _serve(self, index: int) -> None:
        try:
            self._run_block(index)
        except BaseException as failure:
            self._fail(failure)

    def _fail(self, failure: BaseException) -> None:
        if self._failure is None:
            self._failure = failure
            for turn in self._turns:
                turn.release()

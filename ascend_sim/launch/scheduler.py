"""Schedules blocks that wait for each other at barriers.

A waiting block parks its thread. Only the lowest runnable block runs at any time, so runs are deterministic.
"""

from __future__ import annotations

import collections
import itertools
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from ascend_sim.errors import KernelError
from ascend_sim.launch.block import Cancelled

_GRACE_SECONDS = 1.0


@dataclass
class BarrierRound:
    """One round of a barrier or flag. It is complete when every member has arrived."""

    members: range
    number: int
    arrived: set[int] = field(default_factory=set)
    cycle: int = 0
    epoch: int = 0
    """Greater than the epoch of every access that a member made before arriving. It orders blocks for the checker."""

    @property
    def is_complete(self) -> bool:
        return len(self.arrived) == len(self.members)

    @property
    def first_absent(self) -> int:
        return next(member for member in self.members if member not in self.arrived)


class Barriers:
    """The barrier rounds of a launch. The nth arrival of each member on a channel belongs to round n."""

    def __init__(self) -> None:
        self._open: dict[Hashable, list[BarrierRound]] = collections.defaultdict(list)
        self._one_way: dict[Hashable, list[BarrierRound]] = collections.defaultdict(list)
        self._visits: collections.Counter[Hashable] = collections.Counter()
        self._numbers = itertools.count()
        self._epochs: dict[int, int] = collections.defaultdict(int)
        self.unawaited: dict[tuple[int, int], list[BarrierRound]] = collections.defaultdict(list)
        """By block and flag id: the rounds for which the block has set the flag and not yet waited."""

    def arrive(
        self, channel: Hashable, members: range, block: int, signal: Callable[[BarrierRound], int]
    ) -> BarrierRound:
        """Add a block to its next round. `signal` tells the engine, and returns the cycle of arrival."""
        rounds = self._open[channel, members]
        barrier = next((barrier for barrier in rounds if block not in barrier.arrived), None)
        if barrier is None:
            barrier = BarrierRound(members, next(self._numbers))
            rounds.append(barrier)
        self.join(barrier, block, block, signal(barrier))
        if barrier.is_complete:
            rounds.pop(0)
        return barrier

    def join(self, barrier: BarrierRound, member: int, block: int, cycle: int) -> None:
        barrier.arrived.add(member)
        barrier.cycle, barrier.epoch = max(barrier.cycle, cycle), max(barrier.epoch, self._epochs[block] + 1)

    def next_for(self, party: Hashable, channel: Hashable, members: range) -> BarrierRound:
        """Return round n of a one-way channel on a party's nth call. Senders and waiters are separate parties."""
        rounds, turn = self._one_way[channel, members], self._visits[party, channel, members]
        self._visits[party, channel, members] += 1
        if turn == len(rounds):
            rounds.append(BarrierRound(members, next(self._numbers)))
        return rounds[turn]

    def depart(self, block: int, barrier: BarrierRound) -> int:
        """Leave a round, and return the block's new epoch."""
        self._epochs[block] = max(self._epochs[block], barrier.epoch)
        return self._epochs[block]


class _Parked(NamedTuple):
    barrier: BarrierRound
    deadlock: Callable[[bool], KernelError]
    turn: threading.Semaphore


class BlockScheduler:
    """Created when a block on the launching thread first waits. Each later block gets a thread of its own."""

    def __init__(self, first: int, block_dim: int, run_block: Callable[[int], None]) -> None:
        self._first, self._unstarted, self._run_block = first, iter(range(first + 1, block_dim)), run_block
        self._parked: dict[int, _Parked] = {}
        self._threads: list[tuple[threading.Thread, threading.Event]] = []
        self._failure: BaseException | None = None

    def wait(self, index: int, barrier: BarrierRound, deadlock: Callable[[bool], KernelError]) -> None:
        """Wait until `barrier` completes. `deadlock` makes the error, given whether the first absent block ended."""
        parked = self._parked[index] = _Parked(barrier, deadlock, threading.Semaphore(0))
        if self._failure is None:
            self.run_next()
            parked.turn.acquire()
        if self._failure is not None:
            raise self._failure if index == self._first else Cancelled

    def run_next(self) -> None:
        """Run the next runnable block, after the current one has parked or ended."""
        if self._failure is not None:
            return
        ready = [index for index, parked in self._parked.items() if parked.barrier.is_complete]
        try:
            if ready:
                self._parked.pop(min(ready)).turn.release()
            elif (index := next(self._unstarted, None)) is not None:
                ended = threading.Event()
                thread = threading.Thread(target=self._serve, args=(index, ended), name=f"block {index}", daemon=True)
                self._threads.append((thread, ended))
                thread.start()
            elif self._parked:
                barrier, deadlock, _ = self._parked[min(self._parked)]
                self._fail(deadlock(barrier.first_absent not in self._parked))
        except RuntimeError as error:
            self._fail(KernelError(f"the host cannot give every waiting block a thread: {error}", "host-memory"))

    def finish(self) -> None:
        """On the launching thread: wait for the other blocks."""
        self._join(None)
        if self._failure is not None:
            raise self._failure

    def abandon(self, failure: BaseException) -> None:
        """On the launching thread: unwind the other blocks. A running one stops at its next kernel call."""
        self._fail(failure)
        self._join(_GRACE_SECONDS if isinstance(failure, KeyboardInterrupt) else None)

    def _join(self, timeout: float | None) -> None:
        for thread, ended in self._threads:  # the list may still grow
            # Before Python 3.13, an interrupted `join` marks its thread as ended, so wait on the event first.
            if thread.ident is not None and ended.wait(timeout):
                thread.join()

    def _serve(self, index: int, ended: threading.Event) -> None:
        try:
            if self._failure is None:
                self._run_block(index)
        except BaseException as failure:
            self._fail(failure)
        finally:
            ended.set()

    def _fail(self, failure: BaseException) -> None:
        if self._failure is None:
            self._failure = failure
            for parked in list(self._parked.values()):
                parked.turn.release()

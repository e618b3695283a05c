"""Schedules blocks that wait for each other, at barriers or by polling.

A waiting block parks its thread. One block runs at a time, so runs are deterministic: the lowest whose barrier is
complete, or else the rest of a mixed kernel's group that has started, or else a cube core that has stepped aside, or
else a new block if a core is free, or else the one that has been polling the longest.
"""

from __future__ import annotations

import collections
import itertools
import threading
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from ascend_sim.errors import KernelError
from ascend_sim.isa.core_layout import CoreLayout
from ascend_sim.launch.block import Cancelled

_GRACE_SECONDS = 1.0


class Condition(Protocol):
    """What a block waits for."""

    @property
    def is_complete(self) -> bool: ...

    @property
    def first_absent(self) -> int:
        """A block that has yet to do its part."""


@dataclass
class BarrierRound:
    """One round of a barrier or flag. It is complete when every member has arrived."""

    members: Sequence[int]
    number: int
    arrived: set[int] = field(default_factory=set)
    cycle: int = 0

    @property
    def is_complete(self) -> bool:
        return len(self.arrived) == len(self.members)

    @property
    def first_absent(self) -> int:
        return next(member for member in self.members if member not in self.arrived)

    def join(self, member: int, cycle: int) -> None:
        self.arrived.add(member)
        self.cycle = max(self.cycle, cycle)


class Barriers:
    """The barrier rounds of a launch. The nth arrival of each member on a channel belongs to round n."""

    def __init__(self) -> None:
        self._open: dict[Hashable, list[BarrierRound]] = collections.defaultdict(list)
        self._one_way: dict[Hashable, list[BarrierRound]] = collections.defaultdict(list)
        self._visits: collections.Counter[Hashable] = collections.Counter()
        self._numbers = itertools.count()

    def arrive(
        self, channel: Hashable, members: Sequence[int], block: int, signal: Callable[[BarrierRound], int]
    ) -> BarrierRound:
        """Add a block to its next round. `signal` tells the engine, and returns the cycle of arrival."""
        rounds = self._open[channel, members]
        barrier = next((barrier for barrier in rounds if block not in barrier.arrived), None)
        if barrier is None:
            barrier = BarrierRound(members, next(self._numbers))
            rounds.append(barrier)
        barrier.join(block, signal(barrier))
        if barrier.is_complete:
            rounds.pop(0)
        return barrier

    def new_round(self, members: Sequence[int]) -> BarrierRound:
        return BarrierRound(members, next(self._numbers))

    def next_for(self, party: Hashable, channel: Hashable, members: Sequence[int]) -> BarrierRound:
        """Return round n of a one-way channel on a party's nth call. Senders and waiters are separate parties."""
        rounds, turn = self._one_way[channel, members], self._visits[party, channel, members]
        self._visits[party, channel, members] += 1
        if turn == len(rounds):
            rounds.append(BarrierRound(members, next(self._numbers)))
        return rounds[turn]


class _Parked(NamedTuple):
    barrier: Condition
    deadlock: Callable[[bool], KernelError]
    turn: threading.Semaphore


class BlockScheduler:
    """Created when a block on the launching thread first waits. Each later block gets a thread of its own."""

    def __init__(self, first: int, layout: CoreLayout, run_block: Callable[[int], None]) -> None:
        self._first, self._next, self._layout, self._run_block = first, first + 1, layout, run_block
        self._aside: dict[int, threading.Semaphore] = {}
        self._parked: dict[int, _Parked] = {}
        self.pollers: dict[int, threading.Semaphore] = {}
        """The blocks that have yielded, in the order of their next turns."""
        self._threads: list[tuple[threading.Thread, threading.Event]] = []
        self._failure: BaseException | None = None

    def wait(self, index: int, barrier: Condition, deadlock: Callable[[bool], KernelError]) -> None:
        """Wait until `barrier` completes. `deadlock` makes the error, given whether the first absent block ended."""
        parked = self._parked[index] = _Parked(barrier, deadlock, threading.Semaphore(0))
        self._await_turn(index, parked.turn)

    def yield_turn(self, index: int) -> None:
        """Let every other block that can run have a turn."""
        turn = self.pollers[index] = threading.Semaphore(0)
        self._await_turn(index, turn)

    def step_aside(self, index: int) -> None:
        """Let the blocks that this one has released run first, until they wait again."""
        turn = self._aside[index] = threading.Semaphore(0)
        self._await_turn(index, turn)

    def _await_turn(self, index: int, turn: threading.Semaphore) -> None:
        if self._failure is None:
            self.run_next()
            turn.acquire()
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
            elif self._may_start():
                index, self._next = self._next, self._next + 1
                ended = threading.Event()
                thread = threading.Thread(target=self._serve, args=(index, ended), name=f"block {index}", daemon=True)
                self._threads.append((thread, ended))
                thread.start()
            elif self._aside:
                self._aside.pop(min(self._aside)).release()
            elif self.pollers:
                self.pollers.pop(next(iter(self.pollers))).release()
            elif self._parked:
                barrier, deadlock, _ = self._parked[self._most_to_blame()]
                self._fail(deadlock(barrier.first_absent not in self._parked))
        except RuntimeError as error:
            self._fail(KernelError(f"the host cannot give every waiting block a thread: {error}", "host-memory"))

    def _may_start(self) -> bool:
        size = self._layout.group_size
        if self._next % size:
            return True
        groups = {index // size for index in (*self._parked, *self.pollers)}
        return self._next < self._layout.runs and not self._aside and len(groups) < self._layout.max_groups

    def _most_to_blame(self) -> int:
        """In a mixed kernel, a full counter or a core that has ended stops a chain of others. Find its start."""
        missed = (
            index
            for index, (condition, _, _) in self._parked.items()
            if not isinstance(condition, BarrierRound) or condition.first_absent not in self._parked
        )
        return min(missed if self._layout.is_mixed else (), default=min(self._parked))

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
            parked = [each.turn for each in list(self._parked.values())]
            for turn in [*self.pollers.values(), *self._aside.values(), *parked]:
                turn.release()

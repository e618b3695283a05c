"""Streams and events.

Work is queued, and the host computes it when a result is asked for, in the order it was queued. A wait binds to an
earlier record, so that order respects every event. Simulated time is kept for each stream, and streams overlap in it.
"""

from __future__ import annotations

import contextvars
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ascend_sim.errors import invalid_argument
from ascend_sim.host import fork
from ascend_sim.profiling.task import Task
from ascend_sim.runtime._storage import Storage


@dataclass
class _Mark:
    """One record of an event."""

    time_us: float | None = None


class WorkQueue:
    """The queued work of one device."""

    def __init__(self) -> None:
        self.pending: deque[Callable[[], None]] = deque()
        self.faulted: list[Stream] = []
        self.host_us = self.latest_us = 0.0
        """The latest moment that the host has waited for, and the latest that any stream has reached."""
        self._lock = threading.RLock()
        self._is_running = False
        fork.in_child(self, WorkQueue._take_over)

    def _take_over(self) -> None:
        self._lock, self._is_running = threading.RLock(), False

    def advance(self, most: int | None = None) -> None:
        """Run queued work. From inside that work, it does nothing."""
        if not self.pending:
            return
        with self._lock:
            if self._is_running:
                return
            self._is_running = True
            try:
                for _ in range(len(self.pending))[:most]:
                    try:
                        self.pending[0]()
                    finally:
                        self.pending.popleft()  # only now, so that other threads wait for it
            finally:
                self._is_running = False

    def settle(self, storage: Storage) -> None:
        """Finish queued work, and raise the fault that kept any of it from writing `storage`."""
        self.advance()
        for stream in self.faulted:
            if stream._fault is not None and not {storage, storage.root}.isdisjoint(stream._unwritten):
                raise stream._fault

    def synchronize(self) -> None:
        self.advance()
        self.host_us = self.latest_us
        if self.faulted:
            self.faulted[0].synchronize()


class Stream:
    """Runs its launches in order. Made by `Device.stream`."""

    def __init__(self, queue: WorkQueue) -> None:
        self._queue, self._clock_us = queue, 0.0
        self._fault: BaseException | None = None
        self._unwritten: set[Storage] = set()

    def _enqueue(self, step: Callable[[], None]) -> None:
        queue, queued_us = self._queue, self._queue.host_us

        def timed() -> None:
            self._clock_us = max(self._clock_us, queued_us)
            step()
            queue.latest_us = max(queue.latest_us, self._clock_us)

        # Any thread may come to run it, but its tasks belong to this one's profiles.
        context = contextvars.copy_context()
        queue.pending.append(lambda: context.copy().run(timed))

    def _launch(self, run: Callable[[], list[Task]], outputs: Iterable[Storage]) -> None:
        def step() -> None:
            try:
                if self._fault is None:
                    self._clock_us += sum(task.duration_us for task in run())
            except BaseException as fault:
                self._fault = fault
                self._queue.faulted.append(self)
                if not isinstance(fault, Exception):
                    raise
            finally:
                if self._fault is not None:
                    self._unwritten.update(outputs)

        self._enqueue(step)

    def _own(self, event: Event) -> Event:
        if not isinstance(event, Event) or event._queue is not self._queue:
            raise invalid_argument(f"a stream takes an event of its own Device, not {event!r}")
        return event

    def record(self, event: Event | None = None) -> Event:
        """Make `event`, or a new one, stand for the work queued so far."""
        event = Event(self._queue) if event is None else self._own(event)
        mark = event._mark = _Mark()

        def step() -> None:
            mark.time_us = self._clock_us

        self._enqueue(step)
        return event

    def wait(self, event: Event) -> None:
        """Hold later launches back until the event's latest record is reached. The host does not wait."""
        mark = self._own(event)._mark or _Mark()

        def step() -> None:
            self._clock_us = max(self._clock_us, mark.time_us or 0.0)

        self._enqueue(step)

    def synchronize(self) -> None:
        """Wait for the queued work. If a launch failed, later ones were dropped, and its error is raised here, once."""
        self._queue.advance()
        self._queue.host_us = max(self._queue.host_us, self._clock_us)
        fault, self._fault, self._unwritten = self._fault, None, set()
        if fault is not None:
            self._queue.faulted.remove(self)
            raise fault


class Event:
    """A point in a stream. Made by `Device.event` or `Stream.record`."""

    def __init__(self, queue: WorkQueue) -> None:
        self._queue = queue
        self._mark: _Mark | None = None

    def query(self) -> bool:
        """Whether it has been reached, or was never recorded. Each False lets the device take a step."""
        if self._mark is None or self._mark.time_us is not None:
            return True
        self._queue.advance(1)
        return False

    def synchronize(self) -> None:
        """Wait until it is reached."""
        if self._mark is not None:
            self._queue.host_us = max(self._queue.host_us, self._time_us())

    def elapsed_time(self, end: Event) -> float:
        """Simulated milliseconds from this event to `end`."""
        if not isinstance(end, Event) or end._queue is not self._queue:
            raise invalid_argument(f"elapsed_time takes an event of the same Device, not {end!r}")
        return (end._time_us() - self._time_us()) / 1e3

    def _time_us(self) -> float:
        self._queue.advance()
        if self._mark is None or self._mark.time_us is None:
            raise invalid_argument("this event has no time, since no stream has recorded it")
        return self._mark.time_us

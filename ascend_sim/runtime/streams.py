"""Streams and events.

Work is queued, and the host runs it in queue order when a result is needed. A wait refers to an
earlier record, so that order respects every event. Each stream has its own simulated clock, so streams overlap.
"""

from __future__ import annotations

import contextvars
import operator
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
        self.faulted: list[StreamState] = []
        self.host_us = 0.0  # the latest simulated time that the host has waited for
        self.latest_us = 0.0  # the latest that any stream has reached
        self._lock = threading.RLock()
        self._is_running = False
        fork.reset_after_fork(self, WorkQueue._after_fork)

    def _after_fork(self) -> None:
        self._lock, self._is_running = threading.RLock(), False

    def advance(self, limit: int | None = None) -> None:
        """Run up to `limit` queued steps, by default all. A call from inside a step does nothing."""
        if not self.pending:
            return
        with self._lock:
            if self._is_running:
                return
            self._is_running = True
            try:
                for _ in range(len(self.pending))[:limit]:
                    try:
                        self.pending[0]()
                    finally:
                        self.pending.popleft()  # only now, so that other threads wait for it
            finally:
                self._is_running = False

    def wait_for(self, storage: Storage) -> None:
        """Finish queued work. If a fault left `storage` unwritten, raise it."""
        self.advance()
        for stream in self.faulted:
            if stream.fault is not None and not {storage, storage.root}.isdisjoint(stream.unwritten):
                raise stream.fault

    def synchronize(self) -> None:
        self.advance()
        self.host_us = self.latest_us
        if self.faulted:
            self.faulted[0].synchronize()


class StreamState:
    """The simulated clock and the fault of one `Stream`."""

    def __init__(self, queue: WorkQueue) -> None:
        self.queue, self.clock_us = queue, 0.0
        self.fault: BaseException | None = None
        self.unwritten: set[Storage] = set()  # outputs of the failed launch and of those dropped after it

    def enqueue(self, step: Callable[[], None]) -> None:
        queue, queued_us = self.queue, self.queue.host_us

        def timed() -> None:
            self.clock_us = max(self.clock_us, queued_us)
            step()
            queue.latest_us = max(queue.latest_us, self.clock_us)

        # Any thread may run the step, but its tasks belong to this thread's profiles.
        context = contextvars.copy_context()
        queue.pending.append(lambda: context.copy().run(timed))

    def launch(self, run: Callable[[], list[Task]], outputs: Iterable[Storage]) -> None:
        def step() -> None:
            try:
                if self.fault is None:
                    self.clock_us += sum(task.duration_us for task in run())
            except BaseException as fault:
                self.fault = fault
                self.queue.faulted.append(self)
                if not isinstance(fault, Exception):
                    raise
            finally:
                if self.fault is not None:
                    self.unwritten.update(outputs)

        self.enqueue(step)

    def synchronize(self) -> None:
        self.queue.advance()
        self.queue.host_us = max(self.queue.host_us, self.clock_us)
        fault, self.fault, self.unwritten = self.fault, None, set()
        if fault is not None:
            self.queue.faulted.remove(self)
            raise fault


@dataclass
class _EventState:
    queue: WorkQueue
    mark: _Mark | None = None  # its latest record

    def time_us(self) -> float:
        self.queue.advance()
        if self.mark is None or self.mark.time_us is None:
            raise invalid_argument("this event has no time, since no stream has recorded it")
        return self.mark.time_us


class Stream:
    """Runs its launches in order. Made by `Device.stream`."""

    def __init__(self, queue: WorkQueue) -> None:
        self._state = StreamState(queue)

    def _checked(self, event: Event) -> _EventState:
        if not isinstance(event, Event) or _event_state(event).queue is not self._state.queue:
            raise invalid_argument(f"a stream takes an event of its own Device, not {event!r}")
        return _event_state(event)

    def record(self, event: Event | None = None) -> Event:
        """Record `event`, or a new event, after the work queued so far."""
        event = Event(self._state.queue) if event is None else event
        mark = self._checked(event).mark = _Mark()

        def step() -> None:
            mark.time_us = self._state.clock_us

        self._state.enqueue(step)
        return event

    def wait(self, event: Event) -> None:
        """Hold later launches back until the event's latest record is reached. The host does not wait."""
        mark = self._checked(event).mark or _Mark()

        def step() -> None:
            self._state.clock_us = max(self._state.clock_us, mark.time_us or 0.0)

        self._state.enqueue(step)

    def synchronize(self) -> None:
        """Wait for the queued work. If a launch failed, later ones were dropped, and its error is raised here, once."""
        self._state.synchronize()


class Event:
    """A point in a stream. Made by `Device.event` or `Stream.record`."""

    def __init__(self, queue: WorkQueue) -> None:
        self._state = _EventState(queue)

    def query(self) -> bool:
        """Return True if the event has completed or was never recorded.

        Otherwise run one queued step, so that polling makes progress, and return False.
        """
        if self._state.mark is None or self._state.mark.time_us is not None:
            return True
        self._state.queue.advance(1)
        return False

    def synchronize(self) -> None:
        """Wait until the event is reached."""
        if self._state.mark is not None:
            self._state.queue.host_us = max(self._state.queue.host_us, self._state.time_us())

    def elapsed_time(self, end: Event) -> float:
        """Simulated milliseconds from this event to `end`."""
        if not isinstance(end, Event) or _event_state(end).queue is not self._state.queue:
            raise invalid_argument(f"elapsed_time takes an event of the same Device, not {end!r}")
        return (_event_state(end).time_us() - self._state.time_us()) / 1e3


stream_state: Callable[[Stream], StreamState] = operator.attrgetter("_state")
_event_state: Callable[[Event], _EventState] = operator.attrgetter("_state")

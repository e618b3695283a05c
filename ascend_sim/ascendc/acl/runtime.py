"""The runtime's state: its set-up, and the handles of contexts, streams and events.

The rules are those of the vendor's API reference: docs/zh/api_ref in github.com/hicann/runtime, at 681ef76.
"""

from __future__ import annotations

import itertools
import threading
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from ascend_sim.ascendc.acl import codes
from ascend_sim.ascendc.acl.ordering import Clock, Ordering, Stream
from ascend_sim.ascendc.acl.reporter import Reporter
from ascend_sim.launch._issuer import current_site

_T = TypeVar("_T")
_HANDLES = itertools.count(0x5A5A << 48, 64)  # never reused, and no address of the host or the device
_WITHOUT = {
    "aclInit": "which the vendor requires before any other ACL call",
    "aclrtSetDevice": "so on a card this call fails for lack of a context, with 107002",
}


class _Handles(Generic[_T]):
    """The objects of one type, by the handles that the program holds."""

    def __init__(self, noun: str, reporter: Reporter) -> None:
        self._noun, self._reporter = noun, reporter
        self.live: dict[int, _T] = {}
        self._destroyed_at: dict[int, int] = {}

    def add(self, value: _T) -> int:
        handle = next(_HANDLES)
        self.live[handle] = value
        return handle

    def get(self, handle: int) -> _T | None:
        """Return None, after a finding, if the handle is not live."""
        if handle in self._destroyed_at:
            self._reporter.error(
                "use-after-free", f"this {self._noun} has been destroyed, so a card would not carry out the call",
                f"destroy the {self._noun} after its last use.", ("destroyed", self._destroyed_at[handle]),
            )  # fmt: skip
        elif handle not in self.live:
            creator = f"aclrtCreate{self._noun.title()}"
            self._reporter.error(
                "invalid-call", f"this {self._noun} does not come from {creator}", f"call {creator} first."
            )
        return self.live.get(handle)

    def destroy(self, handle: int) -> _T | None:
        if handle in self._destroyed_at:
            self._reporter.warning(
                "double-free", f"this {self._noun} has already been destroyed, so the call fails",
                "destroy it once: events and streams first, then contexts, and reset the device last.",
                ("destroyed", self._destroyed_at[handle]),
            )  # fmt: skip
        elif self.get(handle) is not None:
            self._destroyed_at[handle] = current_site()
        return self.live.pop(handle, None)


@dataclass
class _Context:
    default_stream: Stream = field(default_factory=lambda: Stream("the default stream"))
    streams: set[int] = field(default_factory=set)


@dataclass
class _Event:
    clock: Clock = field(default_factory=dict)  # empty until it is recorded
    site: int = 0
    time_us: float = 0


class Runtime:
    """The header calls these methods by name. Each returns a status code or a new handle."""

    def __init__(self, ordering: Ordering, reporter: Reporter, check: bool) -> None:
        self._ordering, self._reporter, self._check = ordering, reporter, check
        self._contexts = _Handles[_Context]("context", reporter)
        self._streams = _Handles[Stream]("stream", reporter)
        self._events = _Handles[_Event]("event", reporter)
        self._default_context = self._contexts.add(_Context())
        self._current: dict[int, int] = {}  # the context of each host thread
        self._stream_numbers = itertools.count(1)
        self._is_initialised = self._is_finalised = False
        self._device_users = 0
        self._missed: set[str] = set()
        self.elapsed_us = 0.0  # of all launches, one after another

    def _expect(self, done: dict[str, bool]) -> None:
        if missing := [call for call, is_done in done.items() if not is_done and call not in self._missed]:
            self._missed.update(missing)
            cause = ". ".join(f"{call} has not been called, {_WITHOUT[call]}" for call in missing)
            self._reporter.warning("missing-setup", cause, f"call {' and '.join(missing)} first.")

    def do_without_setup(self) -> int:
        """A program for the vendor's CPU debugging makes no ACL call."""
        self._missed.update(_WITHOUT)
        return codes.SUCCESS

    def expect_device(self) -> None:
        has_context = self._device_users > 0 or len(self._contexts.live) > 1
        self._expect({"aclInit": self._is_initialised, "aclrtSetDevice": has_context})

    def initialise(self) -> int:
        was_initialised, self._is_initialised, self._is_finalised = self._is_initialised, True, False
        return codes.REPEAT_INITIALIZE if was_initialised else codes.SUCCESS

    def finalise(self) -> int:
        was_finalised, self._is_initialised, self._is_finalised = self._is_finalised, False, True
        return codes.REPEAT_FINALIZE if was_finalised else codes.SUCCESS

    def set_device(self) -> int:
        self._expect({"aclInit": self._is_initialised})
        self._device_users += 1
        return self.set_context(self._default_context)

    def reset_device(self) -> int:
        self._device_users = max(0, self._device_users - 1)
        if not self._device_users:
            self._close(self._contexts.live[self._default_context])
        return codes.SUCCESS

    def synchronise_device(self) -> int:
        self._ordering.drain()
        return codes.SUCCESS

    def create_context(self) -> int:
        self._expect({"aclInit": self._is_initialised})
        self.set_context(handle := self._contexts.add(_Context()))
        return handle

    def current_context(self) -> int:
        handle = self._current.get(threading.get_ident(), 0)
        return handle if handle in self._contexts.live else self._default_context

    def set_context(self, handle: int) -> int:
        if self._contexts.get(handle) is None:
            return codes.INVALID_HANDLE
        self._current[threading.get_ident()] = handle
        return codes.SUCCESS

    def destroy_context(self, handle: int) -> int:
        if handle == self._default_context:
            return codes.PARAM_INVALID
        if (context := self._contexts.destroy(handle)) is None:
            return codes.INVALID_HANDLE
        self._close(context)
        return codes.SUCCESS

    def _close(self, context: _Context) -> None:
        self._ordering.drain(context.default_stream)
        for handle in context.streams & self._streams.live.keys():
            self.destroy_stream(handle, True)
        context.streams.clear()

    def stream(self, handle: int) -> Stream | None:
        return self._streams.get(handle) if handle else self._contexts.live[self.current_context()].default_stream

    def create_stream(self) -> int:
        self.expect_device()
        handle = self._streams.add(Stream(f"stream {next(self._stream_numbers)}"))
        self._contexts.live[self.current_context()].streams.add(handle)
        return handle

    def destroy_stream(self, handle: int, waits: bool) -> int:
        if (stream := self._streams.destroy(handle)) is None:
            return codes.INVALID_HANDLE
        if waits:
            self._ordering.drain(stream)
        return codes.SUCCESS

    def synchronise_stream(self, handle: int) -> int:
        if (stream := self.stream(handle)) is None:
            return codes.INVALID_HANDLE
        self._ordering.drain(stream)
        return codes.SUCCESS

    def create_event(self) -> int:
        self.expect_device()
        return self._events.add(_Event())

    def destroy_event(self, handle: int) -> int:
        return codes.SUCCESS if self._events.destroy(handle) else codes.INVALID_HANDLE

    def record_event(self, handle: int, stream_handle: int) -> int:
        if not (event := self._events.get(handle)) or not (stream := self.stream(stream_handle)):
            return codes.INVALID_HANDLE
        event.clock, event.site, event.time_us = self._ordering.mark(stream), current_site(), self.elapsed_us
        return codes.SUCCESS

    def wait_event(self, handle: int, stream_handle: int) -> int:
        if not (event := self._events.get(handle)) or not (stream := self.stream(stream_handle)):
            return codes.INVALID_HANDLE
        self._ordering.stream_waits(stream, event.clock)
        return codes.SUCCESS

    def reset_event(self, handle: int, stream_handle: int) -> int:
        """Keep the event's clock, since whoever gets past it later still comes after its record."""
        return codes.SUCCESS if self._events.get(handle) and self.stream(stream_handle) else codes.INVALID_HANDLE

    def synchronise_event(self, handle: int) -> int:
        if not (event := self._events.get(handle)):
            return codes.INVALID_HANDLE
        self._ordering.host_waits(event.clock)
        return codes.SUCCESS

    def event_time(self, handle: int) -> int:
        """Return the event's time in nanoseconds, or minus a status code."""
        if not (event := self._events.get(handle)):
            return -codes.INVALID_HANDLE
        if not event.clock:
            return -codes.INTERNAL_ERROR
        if self._check and any(tick > stream.finished for stream, tick in event.clock.items()):
            self._reporter.warning(
                "stream-race",
                "the host has not waited for this event. A card that has not reached it yet gives no time, and "
                f"returns {codes.EVENT_TIMESTAMP_INVALID}",
                "call aclrtSynchronizeEvent or aclrtSynchronizeStream first.", ("recorded", event.site),
            )  # fmt: skip
        return round(1000 * event.time_us)

"""The happens-before relation over the host and its streams, as vector clocks.

Work runs as soon as it is queued. The clocks say which order a card would also guarantee, and so which accesses race.
"""

from __future__ import annotations

import bisect
import enum
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Use(enum.Enum):
    READ = "reads"
    WRITE = "writes"
    ATOMIC = "atomically updates"


_CONFLICTS = {Use.READ: (Use.WRITE, Use.ATOMIC), Use.WRITE: tuple(Use), Use.ATOMIC: (Use.WRITE, Use.READ)}


class Access(NamedTuple):
    start: int
    end: int
    use: Use


class Work(NamedTuple):
    """A launch, a copy or a fill in a stream."""

    name: str
    site: int
    stream: Stream
    tick: int


class Race(NamedTuple):
    earlier: Work
    earlier_use: Use
    access: Access
    """The later access, cut to the bytes that the two share."""


class _Span(NamedTuple):
    start: int
    end: int
    work: Work


_START, _END = operator.attrgetter("start"), operator.attrgetter("end")


class _LastWork:
    """The last work that touched each byte. It stands for all before it, since a stream runs in order."""

    def __init__(self) -> None:
        self._spans: list[_Span] = []  # sorted and disjoint

    def _overlap(self, start: int, end: int) -> slice:
        return slice(
            bisect.bisect_right(self._spans, start, key=_END), bisect.bisect_left(self._spans, end, key=_START)
        )

    def within(self, start: int, end: int) -> list[_Span]:
        return self._spans[self._overlap(start, end)]

    def assign(self, start: int, end: int, work: Work) -> None:
        where, new = self._overlap(start, end), [_Span(start, end, work)]
        if old := self._spans[where]:
            if old[0].start < start:
                new.insert(0, old[0]._replace(end=start))
            if old[-1].end > end:
                new.append(old[-1]._replace(start=end))
        self._spans[where] = new


class Stream:
    def __init__(self, name: str) -> None:
        self.name = name
        self.tick = 0  # counts what has been queued
        self.finished = 0  # this stream's entry in the host's clock, which all later work inherits
        self.waited: Clock = {}  # what its next work comes after, through events
        self.touched: dict[Use, _LastWork] = {}


Clock = dict[Stream, int]


class Ordering:
    def __init__(self) -> None:
        self._busy: dict[Stream, None] = {}  # the streams that the host has not caught up with

    def mark(self, stream: Stream) -> Clock:
        """Queue a marker, and return the clock of all that comes before it."""
        self._advance(stream)
        stream.waited = {other: tick for other, tick in stream.waited.items() if tick > other.finished}
        return stream.waited | {stream: stream.tick}

    def _advance(self, stream: Stream) -> None:
        stream.tick += 1
        self._busy[stream] = None

    def stream_waits(self, stream: Stream, clock: Clock) -> None:
        for other, tick in clock.items():
            stream.waited[other] = max(tick, stream.waited.get(other, 0))

    def host_waits(self, clock: Clock) -> None:
        for stream, tick in clock.items():
            stream.finished = max(tick, stream.finished)
            if stream.finished == stream.tick:
                stream.touched.clear()
                self._busy.pop(stream, None)

    def drain(self, stream: Stream | None = None) -> None:
        """Make the host wait for one stream, or for all."""
        self.host_waits(self.mark(stream) if stream else {each: each.tick for each in self._busy})

    def races(self, stream: Stream | None, accesses: Sequence[Access]) -> Iterator[Race]:
        """Yield the queued work that conflicts with these accesses and may not be over. `None` is the host itself."""
        for other in self._busy:
            known = max(other.finished, stream.waited.get(other, 0) if stream else 0)
            if other is stream or known == other.tick:
                continue
            for start, end, use in accesses:
                for earlier in _CONFLICTS[use]:
                    for span in other.touched[earlier].within(start, end) if earlier in other.touched else ():
                        if span.work.tick > known:
                            yield Race(span.work, earlier, Access(max(start, span.start), min(end, span.end), use))

    def queue(self, stream: Stream, name: str, site: int, accesses: Sequence[Access]) -> None:
        self._advance(stream)
        work = Work(name, site, stream, stream.tick)
        for start, end, use in accesses:
            stream.touched.setdefault(use, _LastWork()).assign(start, end, work)

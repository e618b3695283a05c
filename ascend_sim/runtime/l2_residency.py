"""Models the contents of L2 from task to task, using the tensors that each task accesses.

Addresses are simulated: each storage, or bucket of a workspace, has a range of its own, in order of first use.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor, byte_offset, storage_of
from ascend_sim.timing._l2_cache import L2Cache
from ascend_sim.timing.task_timing import Demand, Misses, Timing

L2Start = Literal["cold", "warm", "steady"]
"""The initial state of L2. `cold`: empty. `warm`: the same tasks have just run. `steady`: warm, but the tasks are a
whole model, so each fetches its code."""

Locate = Callable[[Tensor], tuple[Hashable, int]]
"""Returns the memory that holds a tensor's storage, and the byte offset in it."""

_CACHE_LINES, _MAX_LINES = 1 << 13, 1 << 22  # whole tensors are streamed, so coarse lines suffice
_COARSER = (_MAX_LINES, 1 << 10), (1 << 24, 1 << 4)
"""So that a large model is quick to time: beyond this many lines moved, L2 has fewer lines, down to this many."""


class Access(NamedTuple):
    memory: Hashable
    start: int
    size: int
    writes: bool


Range = tuple[Hashable, int, int]  # memory, start, size
_SIZE = operator.itemgetter(2)


def _ranges(tensors: Sequence[Tensor], locate: Locate) -> tuple[Range, ...]:
    found = []
    for tensor in tensors:
        (memory, start), room = locate(tensor), storage_of(tensor).size
        size = min(tensor.nbytes, room)  # a broadcast view is larger than what it reads
        found.append((memory, start + min(byte_offset(tensor), room - size) if tensor.offset else start, size))
    return tuple(found)


def _trimmed(total: int, spans: Sequence[Range], writes: bool) -> list[Access]:
    """Trim the largest range to fit `total` bytes. A gather, for example, reads only part of its input."""
    if not spans:
        return []
    *others, (memory, start, size) = sorted(dict.fromkeys(spans), key=_SIZE)
    others.append((memory, start, min(size, total - sum(map(_SIZE, others)))))
    return [Access(*span, writes) for span in others if span[2] > 0]


def accesses(demand: Demand, inputs: Sequence[Range], outputs: Sequence[Range]) -> list[Access]:
    return _trimmed(demand.read_bytes, inputs, False) + _trimmed(demand.written_bytes, outputs, True)


class L2Residency:
    """The L2 misses of a list of launchers. They depend on the size of L2, but not on bandwidths."""

    def __init__(self, l2_bytes: int, tasks: list[list[Access]]) -> None:
        self._tasks, ends, moved = tasks, dict[Hashable, int](), 0
        for memory, start, size, _ in itertools.chain.from_iterable(tasks):
            ends[memory] = max(ends.get(memory, 0), start + size)
            moved += size
        coarse = max(min(moved // most, l2_bytes // fewest) for most, fewest in _COARSER)
        self._line = line = max(l2_bytes // _CACHE_LINES, coarse, sum(ends.values()) // _MAX_LINES, 1)
        first, lines = {}, 0
        for memory, end in ends.items():
            first[memory], lines = lines, lines + end // line + 1
        self._lines = [
            [(first[memory] + start // line, ceil_div(size, line), writes) for memory, start, size, writes in task]
            for task in tasks
        ]
        cache = L2Cache(lines, l2_bytes // line)
        self._cold, self._warm = (list(map(cache.stream, self._lines)) for _ in range(2))

    @classmethod
    def of(cls, l2_bytes: int, launchers: Sequence[Launcher], locate: Locate) -> L2Residency:
        spans = ((each.cost.demand, _ranges(each.inputs, locate), _ranges(each.outputs, locate)) for each in launchers)
        return cls(l2_bytes, [accesses(*task) for task in spans])

    def misses(self, start: L2Start) -> list[Misses]:
        found, streamed = [], self._cold if start == "cold" else self._warm
        for task, ranges, (missed, written_back) in zip(self._tasks, self._lines, streamed, strict=True):
            parts = zip(task, missed, ranges, strict=True)
            read = sum([each.size * (lines / count) for each, lines, (_, count, writes) in parts if not writes])
            found.append(Misses(read, min(written_back * self._line, sum(map(_SIZE, task))), start == "steady"))
        return found


def timing_alone(chip: Chip, launcher: Launcher, locate: Locate, start: L2Start) -> Timing:
    """Time a launch of one task. Memories are numbered so that similar launches share a cache entry."""
    numbers: dict[Hashable, int] = {}

    def numbered(tensor: Tensor) -> tuple[int, int]:
        memory, offset = locate(tensor)
        return numbers.setdefault(memory, len(numbers)), offset

    inputs, outputs = _ranges(launcher.inputs, numbered), _ranges(launcher.outputs, numbered)
    return _cached_timing(chip, launcher.cost.demand, inputs, outputs, start)


@functools.lru_cache(maxsize=256, typed=True)
def _cached_timing(
    chip: Chip, demand: Demand, inputs: tuple[Range, ...], outputs: tuple[Range, ...], start: L2Start
) -> Timing:
    (misses,) = L2Residency(chip.l2_bytes, [accesses(demand, inputs, outputs)]).misses(start)
    return demand.timing(chip, misses)

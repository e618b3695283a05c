"""Models the contents of L2 from task to task, using the tensors that each task accesses.

Addresses are simulated: each storage, or bucket of a workspace, has a range of its own, in order of first use.
"""

from __future__ import annotations

import functools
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


def _ranges(tensors: Sequence[Tensor], locate: Locate) -> tuple[Range, ...]:
    found = []
    for tensor in tensors:
        (memory, start), room = locate(tensor), storage_of(tensor).size
        size = min(tensor.nbytes, room)  # a broadcast view is larger than what it reads
        found.append((memory, start + min(byte_offset(tensor), room - size) if tensor.offset else start, size))
    return tuple(found)


def _trimmed(total: int, spans: Sequence[Range], writes: bool) -> list[Access]:
    """Trim the largest range to fit `total` bytes. A gather, for example, reads only part of its input."""
    found = sorted((Access(*span, writes) for span in dict.fromkeys(spans)), key=lambda each: each.size)
    if found and (excess := sum(each.size for each in found) - total) > 0:
        found[-1] = found[-1]._replace(size=found[-1].size - excess)
    return [each for each in found if each.size > 0]


def accesses(demand: Demand, inputs: Sequence[Range], outputs: Sequence[Range]) -> list[Access]:
    return _trimmed(demand.read_bytes, inputs, False) + _trimmed(demand.written_bytes, outputs, True)


class L2Residency:
    """The L2 misses of a list of launchers. They depend on the size of L2, but not on bandwidths."""

    def __init__(self, l2_bytes: int, tasks: list[list[Access]]) -> None:
        self._tasks = tasks
        ends: dict[Hashable, int] = {}
        for each in (each for task in self._tasks for each in task):
            ends[each.memory] = max(ends.get(each.memory, 0), each.start + each.size)
        moved = sum(each.size for task in self._tasks for each in task)
        coarse = max(min(moved // most, l2_bytes // fewest) for most, fewest in _COARSER)
        self._line = max(l2_bytes // _CACHE_LINES, coarse, sum(ends.values()) // _MAX_LINES, 1)
        self._first_lines, lines = {}, 0
        for memory, end in ends.items():
            self._first_lines[memory], lines = lines, lines + end // self._line + 1
        cache = L2Cache(lines, l2_bytes // self._line)
        self._cold = [self._run(cache, task) for task in self._tasks]
        self._warm = [self._run(cache, task) for task in self._tasks]

    @classmethod
    def of(cls, l2_bytes: int, launchers: Sequence[Launcher], locate: Locate) -> L2Residency:
        spans = ((each.cost.demand, _ranges(each.inputs, locate), _ranges(each.outputs, locate)) for each in launchers)
        return cls(l2_bytes, [accesses(*task) for task in spans])

    def _run(self, cache: L2Cache, task: list[Access]) -> Misses:
        line = self._line
        ranges = [(self._first_lines[a.memory] + a.start // line, ceil_div(a.size, line), a.writes) for a in task]
        missed, written_back = cache.stream(ranges)
        shares = (lines / count for lines, (_, count, _) in zip(missed, ranges, strict=True))
        read = sum(a.size * share for a, share in zip(task, shares, strict=True) if not a.writes)
        return Misses(read, min(written_back * line, sum(a.size for a in task)))

    def misses(self, start: L2Start) -> list[Misses]:
        found = self._cold if start == "cold" else self._warm
        return [each._replace(code=True) for each in found] if start == "steady" else found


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

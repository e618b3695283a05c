"""Plans memory: each buffer gets an offset in one arena, which it holds from its first use to its last."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable, Mapping
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from ascend_sim.graph.execute import _offsets

_Key = TypeVar("_Key", bound=Hashable)
_GOOD_ENOUGH = 1.05  # times the most that is ever live

Buffer: TypeAlias = tuple[int, int, int]
"""The first and the last task that use it, and its bytes."""

_ORDERS: tuple[Callable[[Buffer], tuple[int, ...]], ...] = (
    lambda buffer: (-buffer[2], buffer[0]),
    lambda buffer: (buffer[0] - buffer[1], -buffer[2]),
    lambda buffer: ((buffer[0] - buffer[1] - 1) * buffer[2],),
    lambda buffer: (-buffer[1], -buffer[2]),
    lambda buffer: (buffer[0], -buffer[2]),
)
"""The largest first; the longest-lived; the largest product of both; the last to end; the first to start."""


class MemoryPlan(NamedTuple, Generic[_Key]):
    offsets: dict[_Key, int]
    size: int
    live_bytes: list[int]
    """The bytes in use during each task."""


def plan(buffers: Mapping[_Key, Buffer], tasks: int, spare_bytes: int = 0) -> MemoryPlan[_Key]:
    """Place the buffers one by one at the lowest free offset. If gaps exceed `spare_bytes`, try other orders."""
    changes = [0] * (max(tasks, 1) + 1)
    for first, last, size in buffers.values():
        changes[first] += size
        changes[last + 1] -= size
    live, attempts = list(itertools.accumulate(changes[:-1])), list[tuple[int, dict[_Key, int]]]()
    for order in _ORDERS:
        keys = sorted(buffers, key=lambda key: order(buffers[key]))
        offsets = dict(zip(keys, _offsets.assign([buffers[key] for key in keys], tasks), strict=True))
        attempts.append((max((offset + buffers[key][2] for key, offset in offsets.items()), default=0), offsets))
        if attempts[-1][0] <= _GOOD_ENOUGH * max(live) + spare_bytes:
            break
    size, offsets = min(attempts, key=lambda attempt: attempt[0])
    return MemoryPlan(offsets, size, live[:tasks])

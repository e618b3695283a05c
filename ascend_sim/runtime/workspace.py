"""Assigns workspace tensors to shared buckets of memory, by the vendor's rule."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime.allocator import reserved_bytes


@dataclass
class Lifetime:
    """The indices of the launchers that first write and last read a workspace tensor."""

    first_write: int | None = None
    last_read: int | None = None
    is_kept: bool = False
    is_repointed: bool = False

    @property
    def is_result(self) -> bool:
        return self.is_kept or self.last_read is None


class Bucket(NamedTuple):
    slots: list[Slot]
    size: int


class WorkspaceLayout(NamedTuple):
    buckets: list[Bucket]
    size: int
    temporaries: list[Slot]  # invalid after the launch


class _BusyTree:
    """A min-tree over the index of the last launcher that needs each bucket."""

    def __init__(self, buckets: int) -> None:
        self._leaves = 1 << buckets.bit_length()
        self._tree = [math.inf] * (2 * self._leaves)

    def last_free(self, position: int) -> int | None:
        tree, at = self._tree, 1
        if tree[at] >= position:
            return None
        while at < self._leaves:
            at = 2 * at + (tree[2 * at + 1] < position)
        return at - self._leaves

    def occupy(self, bucket: int, until: float) -> None:
        tree, at = self._tree, self._leaves + bucket
        while at and tree[at] != until:
            tree[at] = until
            at, until = at // 2, min(until, tree[at ^ 1])


def buckets(lifetimes: Collection[tuple[Slot, Lifetime]]) -> list[Bucket]:
    """Give each tensor, in order of creation, the last bucket that is free at its first write, whatever its size."""
    found: list[list[Slot]] = []
    busy = _BusyTree(len(lifetimes))
    for slot, lifetime in lifetimes:
        if lifetime.first_write is None or lifetime.is_repointed:
            continue
        index = busy.last_free(lifetime.first_write)
        if index is None:
            index = len(found)
            found.append([])
        found[index].append(slot)
        busy.occupy(index, math.inf if lifetime.is_kept or lifetime.last_read is None else lifetime.last_read)
    return [Bucket(slots, max(slot.size for slot in slots)) for slots in found]


def layout(lifetimes: Mapping[Slot, Lifetime]) -> WorkspaceLayout:
    found = buckets(lifetimes.items())
    temporaries = [slot for slots, _ in found for slot in slots if not lifetimes[slot].is_result]
    return WorkspaceLayout(found, sum(reserved_bytes(size) for _, size in found), temporaries)

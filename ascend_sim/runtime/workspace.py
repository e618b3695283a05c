"""Which workspace tensors share memory, by the vendor's rule."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from ascend_sim.runtime.storage import Slot


@dataclass
class Life:
    """The launchers, by position, between which a workspace tensor holds values."""

    born: int | None = None
    last_read: int | None = None
    is_kept: bool = False
    is_repointed: bool = False

    @property
    def is_result(self) -> bool:
        return self.is_kept or self.last_read is None


def buckets(lives: Iterable[tuple[Slot, Life]]) -> list[list[Slot]]:
    """Each tensor, in order of creation, takes the last bucket that is free when it is born, whatever its size."""
    found: list[list[Slot]] = []
    busy_until: dict[int, int] = {}  # a bucket that holds a result is never free again, and is left out
    for slot, life in lives:
        if life.born is None or life.is_repointed:
            continue
        index = max((index for index, end in busy_until.items() if end < life.born), default=len(found))
        if index == len(found):
            found.append([])
        found[index].append(slot)
        if life.is_kept or life.last_read is None:
            busy_until.pop(index, None)
        else:
            busy_until[index] = life.last_read
    return found

"""The memory that a program has from ACL: on the device, and pinned on the host."""

from __future__ import annotations

import bisect
import operator
import os
from typing import NamedTuple

from ascend_sim.dtypes import Array
from ascend_sim.launch import call_sites
from ascend_sim.runtime.tensor import Tensor, storage_of

_START = operator.attrgetter("start")
GUARD_BYTES = 4096  # follow each pinned allocation, and belong to nothing else
_MAX_FREED, _MAX_FREED_BYTES = 64, 1 << 28


class Region(NamedTuple):
    start: int
    size: int
    padding: int
    site: int
    tensor: Tensor | None  # None for pinned host memory
    pinned: Array | None = None
    is_shared: bool = False  # device memory that the host may access too

    @property
    def end(self) -> int:
        return self.start + self.size + self.padding

    def written(self, address: int, size: int) -> Array | None:
        """Return the written flags of these bytes, less any padding. None if all count as written."""
        flags = None if self.tensor is None else storage_of(self.tensor).allocation.written
        return None if flags is None else flags[address - self.start :][:size]

    def describe(self, start: int, end: int) -> str:
        file, line = call_sites.line_of(self.site)
        memory = "pinned host" if self.tensor is None else "device"
        return (
            f"bytes {start - self.start} to {end - self.start} of the {self.size}-byte {memory} allocation "
            f"from {os.path.basename(file)}:{line}"
        )


class Regions:
    def __init__(self) -> None:
        self._sorted: list[Region] = []
        self._freed: list[tuple[Region, int]] = []  # pinned memory, kept so that nothing else gets its addresses

    def add(self, region: Region) -> None:
        bisect.insort(self._sorted, region, key=_START)

    def remove(self, region: Region, site: int) -> None:
        del self._sorted[bisect.bisect_left(self._sorted, region.start, key=_START)]
        if region.tensor is None:
            self._freed.append((region, site))
            while len(self._freed) > _MAX_FREED or sum(each.size for each, _ in self._freed) > _MAX_FREED_BYTES:
                del self._freed[0]

    def freed_pinned(self, address: int) -> tuple[Region, int] | None:
        """Return the freed pinned region that holds this address, and the site that freed it."""
        return next(((each, site) for each, site in self._freed if each.start <= address < each.end), None)

    def overrun_pinned(self, start: int, end: int) -> Region | None:
        """Return the pinned region whose guard these bytes reach."""
        index = bisect.bisect_right(self._sorted, start, key=_START) - 1
        region = self._sorted[index] if index >= 0 else None
        is_guard = region and region.tensor is None and region.end < end and start < region.end + GUARD_BYTES
        return region if is_guard else None

    def forbidden_pinned(self) -> list[tuple[int, int]]:
        """Return the start and end of each guard and each freed pinned region."""
        guards = [(each.end, each.end + GUARD_BYTES) for each in self._sorted if each.tensor is None]
        return guards + [(each.start, each.end) for each, _ in self._freed]

    def at(self, address: int) -> Region | None:
        """Return the region that holds this address or ends at it."""
        index = bisect.bisect_right(self._sorted, address, key=_START) - 1
        return self._sorted[index] if index >= 0 and address <= self._sorted[index].end else None

    def on_device(self, address: int) -> Region | None:
        region = self.at(address)
        return region if region and region.tensor is not None else None

    def device_ranges(self) -> list[tuple[int, int]]:
        """Return those that the host may not access."""
        own = (each for each in self._sorted if each.tensor is not None and not each.is_shared)
        return [(each.start, each.size + each.padding) for each in own]

"""Allocates device memory from pooled host blocks, up to the chip's capacity."""

from __future__ import annotations

from collections import deque

import numpy as np

from ascend_sim.chips import Chip
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError, Status
from ascend_sim.host import fork, memory
from ascend_sim.host._finalisers import Lease

_ALIGNMENT = 512
_SPARE_BYTES = 32 << 20


def reserved_bytes(size: int) -> int:
    """The bytes that the vendor's runtime reserves: 32 more for a partial block, rounded up to 512."""
    return (size + 32 + _ALIGNMENT - 1) & -_ALIGNMENT


class Allocator:
    """Pools freed blocks for reuse. The host memory held stays near the peak in use."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._lock = fork.Lock()
        self._freed: deque[Array] = deque()  # not under the lock, since a lease may end at any point
        self._pool: dict[int, list[Array]] = {}
        self._in_use = self._pooled = self.peak = 0

    def check_fits(self, size: int) -> None:
        """Raise if `size` exceeds the chip's whole memory."""
        if reserved_bytes(size) > self._chip.dram_bytes:
            raise SimError(
                f"out of device memory: {size:,} bytes are wanted, but {self._chip.name} has {self._chip.dram_bytes:,}",
                Status.OUT_OF_MEMORY,
            )

    def require_host(self, size: int) -> None:
        """Raise if the host lacks `size` bytes in total, even if each block alone would fit."""
        if _SPARE_BYTES < size <= self._chip.dram_bytes:
            with self._lock:
                self._collect()
            memory.require(size - self._pooled, "the workspace")

    def release(self) -> None:
        """Return the pooled blocks to the host."""
        with self._lock:
            self._collect()
            self._pool, self._pooled = {}, 0

    def allocate(self, size: int) -> tuple[Array, Lease]:
        """Return an uninitialised block, aligned as on the chip, and a lease that frees it when dropped."""
        wanted = reserved_bytes(size)
        with self._lock:
            self._collect()
            if self._in_use + wanted > self._chip.dram_bytes:
                raise SimError(
                    f"out of device memory: {wanted:,} bytes are wanted, but {self._chip.name} has "
                    f"{self._chip.dram_bytes - self._in_use:,} of {self._chip.dram_bytes:,} free",
                    Status.OUT_OF_MEMORY,
                )
            block = self._pop(wanted) if self._pool.get(wanted) else self._new_block(wanted)
            self.peak = max(self.peak, self._in_use + wanted)
            self._in_use += wanted
            return block, Lease(block, self._freed)

    def _collect(self) -> None:
        while self._freed:
            # Python handles Ctrl-C only at calls, so it cannot separate the counts from the removal.
            block = self._freed[0]
            spare = self._pool.setdefault(block.size, [])
            self._in_use -= block.size
            self._pooled += block.size
            del self._freed[0]
            spare.append(block)

    def _pop(self, size: int) -> Array:
        spare = self._pool[size]
        if len(spare) == 1:
            del self._pool[size]
        self._pooled -= size
        return spare.pop()

    def _new_block(self, size: int) -> Array:
        while self._pooled > max(0, self.peak - self._in_use - size) + _SPARE_BYTES:
            self._pop(next(pooled for pooled, spare in self._pool.items() if spare))
        memory.require(size, "a tensor of the device")
        raw: Array = memory.call_checking_memory("a tensor of the device", np.empty, size + _ALIGNMENT, np.uint8)
        start = -raw.ctypes.data % _ALIGNMENT
        return raw[start : start + size]

"""Device memory: host blocks, pooled, and counted against the chip's capacity."""

from __future__ import annotations

import threading
from collections import deque

import numpy as np

from ascend_sim.chips import Chip
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError, Status

_ALIGNMENT = 512
_SPARE_BYTES = 32 << 20


def reserved_bytes(size: int) -> int:
    """What the vendor's runtime sets aside for `size` bytes: room for a ragged last block, in 512-byte units."""
    return (size + 32 + _ALIGNMENT - 1) & -_ALIGNMENT


class Allocator:
    """Freed blocks are kept for reuse, as long as the host holds little more than the most that was ever in use."""

    def __init__(self, chip: Chip) -> None:
        self._chip = chip
        self._lock = threading.Lock()
        self._returned: deque[Array] = deque()
        self._pool: dict[int, list[Array]] = {}
        self._in_use = self._pooled = self.peak = 0

    def check_fits(self, size: int) -> None:
        """Refuse what the chip could not hold even if it held nothing else."""
        if reserved_bytes(size) > self._chip.dram_bytes:
            raise SimError(
                f"out of device memory: {size:,} bytes are wanted, but {self._chip.name} has {self._chip.dram_bytes:,}",
                Status.OUT_OF_MEMORY,
            )

    def release(self) -> None:
        """Return the pooled blocks to the host."""
        with self._lock:
            self._collect()
            self._pool, self._pooled = {}, 0

    def take(self, size: int) -> Array:
        """A block for `size` bytes, aligned as on the chip, holding whatever it last held."""
        wanted = reserved_bytes(size)
        with self._lock:
            self._collect()
            if self._in_use + wanted > self._chip.dram_bytes:
                raise SimError(
                    f"out of device memory: {wanted:,} bytes are wanted, but {self._chip.name} has "
                    f"{self._chip.dram_bytes - self._in_use:,} of {self._chip.dram_bytes:,} free",
                    Status.OUT_OF_MEMORY,
                )
            block = self._pop(wanted) if wanted in self._pool else self._fresh(wanted)
            self._in_use += wanted
            self.peak = max(self.peak, self._in_use)
            return block

    def give_back(self, block: Array) -> None:
        """Takes no lock, since a finaliser may call it at any point."""
        self._returned.append(block)

    def _collect(self) -> None:
        while self._returned:
            block = self._returned.popleft()
            self._pool.setdefault(block.size, []).append(block)
            self._in_use -= block.size
            self._pooled += block.size

    def _pop(self, size: int) -> Array:
        block = self._pool[size].pop()
        self._pooled -= size
        if not self._pool[size]:
            del self._pool[size]
        return block

    def _fresh(self, size: int) -> Array:
        while self._pooled > max(0, self.peak - self._in_use - size) + _SPARE_BYTES:
            self._pop(next(iter(self._pool)))
        try:
            raw = np.empty(size + _ALIGNMENT, np.uint8)
        except MemoryError:
            raise SimError(f"the host has no room for {size:,} bytes of device memory", Status.OUT_OF_MEMORY) from None
        start = -raw.ctypes.data % _ALIGNMENT
        return raw[start : start + size]

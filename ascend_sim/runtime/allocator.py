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
_POISON = 0xFF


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

    @property
    def in_use(self) -> int:
        with self._lock:
            self._collect()
            return self._in_use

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


class Storage:
    """The bytes behind a tensor and its views."""

    def __init__(self, allocator: Allocator, size: int) -> None:
        self.size = size
        self._allocator, self._block = allocator, allocator.take(size)
        self._address: int = self._block.ctypes.data
        self._needs_poison = False
        self.written: Array | None = None
        """A flag for each byte, while some are known never to have been written."""

    def __del__(self) -> None:
        if hasattr(self, "_block"):
            self._allocator.give_back(self._block)

    def mark_unwritten(self) -> None:
        """Hide what the block last held, which depends on the pool. A large one costs nothing until it is used."""
        self._needs_poison, self.written = True, np.zeros(self.size, np.uint8)

    def mark_written(self) -> None:
        self.written = None

    @property
    def bytes(self) -> Array:
        if self._needs_poison:
            self._block.fill(_POISON)
            self._needs_poison = False
        return self._block[: self.size]

    @property
    def address(self) -> int:
        return self.bytes.ctypes.data if self._needs_poison else self._address

"""A chip's cores and host threads, which kernel launches and plans share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.engine import chip_rules
from ascend_sim.engine._runner import BlockRunner, CoreLease, VectorCore
from ascend_sim.host._threads import ThreadPool
from ascend_sim.isa.core_layout import CoreLayout
from ascend_sim.isa.enums import MEMORY_NAMES, Memory

_SPARE_CORES = 3  # beside the workers', for the block that is being issued


class GlobalMemory(NamedTuple):
    """A contiguous tensor, as a launch needs it. Its owner keeps the memory alive."""

    dtype: DType
    size: int
    address: int
    written: int = 0
    """The address of a flag for each of its bytes, or 0 if all have been written."""
    storage: Hashable = None
    """The storage that it views, if known. The view begins `start` bytes into it. Timing uses both."""
    start: int = 0
    flags: object = None
    """Keeps the array behind `written` alive, since another thread may drop it during the launch."""
    padding: int = 0
    """The bytes after it that its allocator adds."""


class CorePool:
    def __init__(self, chip: Chip, float_mode: str, threads: int) -> None:
        self.chip, self.rules = chip, chip_rules.rules_for(chip)
        self.ctrl = chip_rules.CTRL_RESET | (chip_rules.CTRL_INF_NAN if float_mode == "inf_nan" else 0)
        self.pool = ThreadPool(threads)
        self.checks_built_ins = False
        """Whether the checker also runs on the built-in operators' kernels. Tests turn it on."""
        self.is_dry = False
        """Whether kernel launches are only timed. They then write no tensor, and may raise `NeedsValues`."""
        self._memory_bytes = [chip.memory_bytes(name) for name in MEMORY_NAMES[: Memory.GM]]
        self._memory_bytes[Memory.UB] += chip.family.reserved_ub_bytes
        self._idle: list[VectorCore] = []

    def cores(self, count: int) -> CoreLease:
        """Lease cores for the caller's sole use."""
        return self.lender(count)()

    def lender(self, count: int) -> Callable[[], CoreLease]:
        """The same as `cores`, for a caller that runs no Python."""
        max_idle = self.pool.threads + _SPARE_CORES
        return functools.partial(CoreLease, self.rules, self._memory_bytes, self._idle, count, max_idle)

    def new_runner(
        self, addresses: Sequence[int], sizes: Sequence[int], layout: CoreLayout, *, check: bool,
        written: Sequence[int] = (), padding: Sequence[int] = (), allowed: Sequence[str] = (),
        auto_sync: bool = True, built_in: bool = False, uncached: int = 0,
    ) -> BlockRunner:  # fmt: skip
        """Create the runner for one launch. `sizes` are in bytes. The last `uncached` bypass the data cache."""
        return BlockRunner(
            addresses, sizes, written, padding, allowed, check, auto_sync, built_in, self.ctrl, layout.runs,
            layout.cores or 1, layout.kinds(), uncached,
        )  # fmt: skip

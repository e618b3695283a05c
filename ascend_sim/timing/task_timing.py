"""The types and formulas that time every kind of task. They hold no data and no addresses."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Mapping
from typing import NamedTuple, Protocol

from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument

_SATURATED = 2 / 3  # a copy pipe counts as memory-bound once L2 or DRAM is busy for this share of its time


class Misses(NamedTuple):
    """The DRAM traffic that the state of L2 causes for a task."""

    read: float
    """The bytes of its inputs that come from DRAM when it first reads them."""
    written_back: float
    """The dirty bytes, its own or earlier tasks', that it evicts to DRAM."""
    code: bool = False
    """Whether each core has to fetch the kernel, as it does inside a model and not in a loop over one kernel."""


class Timing(NamedTuple):
    """A task's simulated time and traffic. The fields are those of `Task`."""

    block_dim: int
    cycles: int
    duration_us: float
    pipe_cycles: Mapping[str, int]
    bound: str
    read_bytes: int = 0
    written_bytes: int = 0
    dram_bytes: int = 0
    operations: int = 0


class Demand(Hashable, Protocol):
    """The work that a task asks of a chip, with its tiling already chosen."""

    @property
    def read_bytes(self) -> int:
        """The bytes read from global memory, counting a byte each time that it is read."""

    @property
    def written_bytes(self) -> int: ...

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        """Time the task, cheaply and purely. `chip` may have other timing constants than the one planned for."""


class Rates(NamedTuple):
    """Sustained bandwidths in bytes per cycle. DRAM's and L2's are for all cores together, the others for one."""

    dram_rate: float
    l2_read_rate: float
    l2_write_rate: float
    core_read_rate: float
    core_write_rate: float
    cube_read_rate: float


@functools.lru_cache(maxsize=64)
def rates(chip: Chip) -> Rates:
    dram, l2 = (gbps * 1e3 / chip.mhz for gbps in (chip.dram_gbps, chip.l2_gbps))
    read, write = (
        gibps * 2**30 / (chip.mhz * 1e6) if gibps else chip.timing("core_bytes_per_cycle")
        for gibps in (chip.core_read_gibps, chip.core_write_gibps)
    )
    cube_read = chip.cube_read_gibps * 2**30 / (chip.mhz * 1e6) if chip.cube_read_gibps else l2 / chip.cube_cores
    l2_read, l2_write = (l2 * chip.timing(f"l2_{way}_efficiency") for way in ("read", "write"))
    found = Rates(dram * chip.timing("dram_efficiency"), l2_read, l2_write, read, write, cube_read)
    if wrong := [name for name, rate in found._asdict().items() if not rate > 0]:
        raise invalid_argument(f"chip {chip.name}: its constants must give a positive {wrong[0].replace('_', ' ')}")
    return found


@functools.lru_cache(maxsize=64)
def engine_costs(chip: Chip) -> dict[str, float]:
    """Return the values for the `Costs` struct of `isa/_rules.pxd`."""
    return {name: constant.value for name, constant in chip.family.timing.items()} | rates(chip)._asdict()


def dram_cycles(chip: Chip, read: float, written: float) -> float:
    """Return DRAM's busy cycles. Reads and writes share its bandwidth, and switching between them costs extra."""
    return (read + written + chip.timing("dram_turnaround") * min(read, written)) / rates(chip).dram_rate


def ai_core_timing(
    chip: Chip, misses: Misses, block_dim: int, cycles: int, pipes: Mapping[str, int], *, dram: float, l2: float,
    read_bytes: int, written_bytes: int, dram_bytes: float, operations: int, start_us: float = 0,
) -> Timing:  # fmt: skip
    """Add launch overhead to an AI Core task and find its bound. `dram` and `l2` are their busy cycles."""
    launch_us = start_us + chip.timing("launch_us") + chip.timing("launch_us_per_block") * block_dim
    launch_us += chip.timing("launch_cycles") / chip.mhz
    if misses.code:
        cores = min(block_dim, chip.vector_cores)
        launch_us += chip.timing("code_fetch_us_per_core") * cores / (1 + chip.timing("code_reuse_share") * (cores - 1))
    bound, busy = max(pipes.items(), key=lambda item: item[1], default=("launch", 0))
    if launch_us * chip.mhz >= cycles:
        bound = "launch"
    elif max(dram, l2) >= busy * (_SATURATED if bound.endswith(("MTE2", "MTE3", "FIX")) else 1):
        bound = "DRAM" if dram >= l2 else "L2"
    duration_us = launch_us + cycles / chip.mhz
    return Timing(
        block_dim, cycles, duration_us, pipes, bound, read_bytes, written_bytes, round(dram_bytes), operations
    )

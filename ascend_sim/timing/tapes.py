"""Computes a kernel's timing from its blocks' tapes, for users' launches and for built-in operators' plans."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.isa.core_layout import VECTOR_PIPES, CoreLayout
from ascend_sim.isa.enums import PIPE_NAMES, KernelType
from ascend_sim.timing._l2_cache import L2Cache
from ascend_sim.timing._tape_replay import CACHE_LINE_BYTES, TapeReplay
from ascend_sim.timing.task_timing import Misses, Timing, ai_core_timing, dram_cycles, engine_costs

_MAX_SPANS = 200_000
_DRAM_BUSY, _DRAM_BYTES = -8, -3  # among the totals of `_events.pxd`


def _busy_pipes(layout: CoreLayout, totals: list[list[float]]) -> dict[str, int]:
    """The busy cycles of each pipe, in an average core of its kind. A mixed kernel's are named like "AIC MTE2"."""
    groups, cube_pipes = layout.cores // layout.group_size, layout.chip.family.cube_pipes.split()
    first, others = (dict(zip(PIPE_NAMES, each, strict=False)) for each in totals)
    if layout.is_mixed:
        cube = {f"AIC {pipe}": round(first[pipe] / groups) for pipe in cube_pipes}
        return cube | {f"AIV {pipe}": round(others[pipe] / (groups * layout.vectors)) for pipe in VECTOR_PIPES}
    usual = cube_pipes if layout.cubes else VECTOR_PIPES
    return {pipe: round(first[pipe] / groups) for pipe in (*usual, *PIPE_NAMES) if pipe in usual or first[pipe]}


def _timing(
    layout: CoreLayout, misses: Misses, cycles: float, totals: list[list[float]], start_us: float = 0
) -> Timing:
    *_, dram, l2_read, l2_write, read, written, dram_bytes, operations, _ = map(sum, zip(*totals, strict=True))
    chip, pipes = layout.chip, _busy_pipes(layout, totals)
    l2 = max(l2_read, l2_write) + chip.timing("l2_serial_share") * min(l2_read, l2_write)
    return ai_core_timing(
        chip, misses, layout.block_dim, math.ceil(max(cycles, dram, l2)), pipes, dram=dram, l2=l2,
        read_bytes=round(read), written_bytes=round(written), dram_bytes=dram_bytes, operations=round(operations),
        start_us=start_us,
    )  # fmt: skip


class PlanTapes(NamedTuple):
    """A plan's demand: a tape for each kind of block. Its misses are spread evenly over its copies."""

    tapes: tuple[bytes, ...]
    blocks: tuple[int, ...]
    """The number of blocks of each kind."""
    read_bytes: int = 0
    written_bytes: int = 0
    kernel_type: KernelType = KernelType.AIV_ONLY
    """Any type whose blocks run on one core each."""
    stalls: tuple[tuple[str, float], ...] = ()
    """Steps of each core that the tapes leave out and no copy overlaps: a timing constant, and how many of it."""
    is_serial: bool = False
    """Whether the pipes take turns. L2 then writes back in the gaps, so only the total holds the task up."""
    scattered_bursts: int = 0
    """The bursts that no core follows up with the next bytes in memory, so that each opens a page of DRAM."""

    def with_byte_counts(self, chip: Chip) -> PlanTapes:
        """Return a copy with `read_bytes` and `written_bytes` filled in."""
        timing = self.timing(chip, Misses(0, 0))
        return self._replace(read_bytes=timing.read_bytes, written_bytes=timing.written_bytes)

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        tapes, weights, block_dim = self.tapes, self.blocks, sum(self.blocks)
        layout = CoreLayout(chip, self.kernel_type, block_dim)
        if block_dim > layout.max_groups:
            tapes = tuple(tape for tape, count in zip(tapes, weights, strict=True) for _ in range(count))
            weights = (1,) * block_dim
        replay = TapeReplay(engine_costs(chip), tapes, weights, min(len(tapes), layout.max_groups), 1)
        miss_share = min(1, misses.read / max(self.read_bytes, 1))
        write_back_share = misses.written_back / max(self.read_bytes + self.written_bytes, 1)
        start_us = chip.timing("cube_launch_us") if layout.cubes else 0  # the set-up of the vendor's built-in kernels
        cycles, totals = replay.run_with_shares(miss_share, 0 if self.is_serial else write_back_share)
        for constant, count in self.stalls:
            cycles += (stalled := count * chip.timing(constant))
            pipe = PIPE_NAMES.index("S" if constant.startswith("scalar") else "V")
            totals[0][pipe] += stalled * min(block_dim, layout.max_groups)
        if self.is_serial:
            read = miss_share * self.read_bytes
            totals[0][_DRAM_BUSY] += dram_cycles(chip, read, misses.written_back) - dram_cycles(chip, read, 0)
            totals[0][_DRAM_BYTES] += misses.written_back
        reaching_dram = min(1, totals[0][_DRAM_BYTES] / max(self.read_bytes + self.written_bytes, 1))
        lost = reaching_dram * self.scattered_bursts * chip.timing("dram_page_bytes")
        totals[0][_DRAM_BUSY] += dram_cycles(chip, lost, 0)
        return _timing(layout, misses, cycles, totals, start_us)


class LaunchTapes:
    """The tapes of a user's launch, one for each core of each block. Each cache line is looked up in L2."""

    def __init__(self, tapes: Sequence[bytes], bases: list[int], end: int, layout: CoreLayout) -> None:
        """`bases` holds the simulated address of each tensor, and `end` is past them all."""
        self._tapes, self._bases, self._end, self.layout = tapes, bases, end, layout

    def timing(self, chip: Chip, *, is_warm: bool = False, keeps_spans: bool = False) -> tuple[Timing, TapeReplay]:
        """Time the launch. L2 starts empty, or if `is_warm`, as a run of the same launch leaves it."""
        blocks, cache = len(self._tapes), L2Cache(self._end // CACHE_LINE_BYTES, chip.l2_bytes // CACHE_LINE_BYTES)
        layout = self.layout
        if chip is not layout.chip:
            layout = CoreLayout(chip, layout.kernel_type, layout.block_dim)
        arguments = engine_costs(chip), self._tapes, (1,) * blocks, layout.cores, layout.group_size
        if is_warm:
            TapeReplay(*arguments).run_with_cache(cache, self._bases)
        replay = TapeReplay(*arguments, max(_MAX_SPANS // blocks, 1) if keeps_spans else 0)
        start_us = chip.timing("kernel_start_us") + (0 if is_warm else chip.timing("cold_start_us"))
        return _timing(layout, Misses(0, 0), *replay.run_with_cache(cache, self._bases), start_us), replay

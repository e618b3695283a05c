"""Computes a kernel's timing from its blocks' tapes, for users' launches and for built-in operators' plans."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.isa.enums import PIPE_NAMES
from ascend_sim.timing._l2_cache import L2Cache
from ascend_sim.timing._tape_replay import CACHE_LINE_BYTES, TapeReplay
from ascend_sim.timing.task_timing import Misses, Timing, ai_core_timing, engine_costs

_MAX_SPANS = 200_000


def _timing(chip: Chip, misses: Misses, block_dim: int, cycles: float, totals: list[float]) -> Timing:
    *pipes, dram, l2_read, l2_write, read, written, dram_bytes, operations, _ = totals
    cores, l2 = min(block_dim, chip.vector_cores), max(l2_read, l2_write)
    return ai_core_timing(
        chip, misses, block_dim, math.ceil(max(cycles, dram, l2)),
        {name: round(busy / cores) for name, busy in zip(PIPE_NAMES, pipes, strict=True)}, dram=dram, l2=l2,
        read_bytes=round(read), written_bytes=round(written), dram_bytes=dram_bytes, operations=round(operations),
    )  # fmt: skip


class PlanTapes(NamedTuple):
    """A plan's demand: a tape for each kind of block. Its misses are spread evenly over its copies."""

    tapes: tuple[bytes, ...]
    blocks: tuple[int, ...]
    """The number of blocks of each kind."""
    read_bytes: int = 0
    written_bytes: int = 0

    def with_byte_counts(self, chip: Chip) -> PlanTapes:
        """Return a copy with `read_bytes` and `written_bytes` filled in."""
        timing = self.timing(chip, Misses(0, 0))
        return self._replace(read_bytes=timing.read_bytes, written_bytes=timing.written_bytes)

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        tapes, weights, block_dim = self.tapes, self.blocks, sum(self.blocks)
        if block_dim > chip.vector_cores:
            tapes = tuple(tape for tape, count in zip(tapes, weights, strict=True) for _ in range(count))
            weights = (1,) * block_dim
        replay = TapeReplay(engine_costs(chip), tapes, weights, min(len(tapes), chip.vector_cores))
        miss_share = min(1, misses.read / max(self.read_bytes, 1))
        write_back_share = misses.written_back / max(self.read_bytes + self.written_bytes, 1)
        return _timing(chip, misses, block_dim, *replay.run_with_shares(miss_share, write_back_share))


class LaunchTapes:
    """The tapes of a user's launch, one for each block. Every cache line that they touch is looked up in L2."""

    def __init__(self, tapes: Sequence[bytes], bases: list[int], end: int) -> None:
        """`bases` holds the simulated address of each tensor, and `end` is past them all."""
        self._tapes, self._bases, self._end = tapes, bases, end

    def timing(self, chip: Chip, *, is_warm: bool = False, keeps_spans: bool = False) -> tuple[Timing, TapeReplay]:
        """Time the launch. L2 starts empty, or if `is_warm`, as a run of the same launch leaves it."""
        blocks, cache = len(self._tapes), L2Cache(self._end // CACHE_LINE_BYTES, chip.l2_bytes // CACHE_LINE_BYTES)
        arguments = engine_costs(chip), self._tapes, (1,) * blocks, min(blocks, chip.vector_cores)
        if is_warm:
            TapeReplay(*arguments).run_with_cache(cache, self._bases)
        replay = TapeReplay(*arguments, max(_MAX_SPANS // blocks, 1) if keeps_spans else 0)
        return _timing(chip, Misses(0, 0), blocks, *replay.run_with_cache(cache, self._bases)), replay

"""What the vendor's kernels for dynamic shapes take beyond our schedules, which are made for one shape."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.timing.task_timing import Timing


class Overheads(NamedTuple):
    setup: str
    """If the kernel is a large one, which `<setup>_setup_us` it takes to load on every core."""
    loops: Mapping[str, float]
    """The trips of its scalar loops on all cores, by the constant for the cycles of one."""
    stalls: bool
    """Whether its buffers are too large to be doubled throughout, so that copies and vector work partly take turns."""

    def duration_us(self, chip: Chip, timing: Timing) -> float:
        cores, pipes = min(timing.block_dim, chip.vector_cores), timing.pipe_cycles
        cycles = sum(trips * chip.timing(constant) for constant, trips in self.loops.items()) / max(cores, 1)
        if self.stalls:
            copying = max(pipes.get("MTE2", 0), pipes.get("MTE3", 0))
            cycles += chip.timing("norm_stall_share") * min(pipes.get("V", 0), copying)
        if not self.setup:
            return cycles / chip.mhz
        share = 1 if self.setup == "transpose" else cores / chip.vector_cores  # that one always starts every core
        return chip.timing("tiling_us") + share * chip.timing(f"{self.setup}_setup_us") + cycles / chip.mhz

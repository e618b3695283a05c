"""The extra time of the vendor's dynamic-shape kernels over our schedules, which are made for one shape."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.timing.task_timing import Timing

HAND_WRITTEN = "ascendc"
"""The setup of a row-wise kernel that is never compiled for one shape, so a `static` row pays for it too."""


class Overheads(NamedTuple):
    setup: str
    """For a large kernel, names the `<setup>_setup_us` that loading it on every core takes."""
    loops: Mapping[str, float]
    """Scalar loop trips on all cores, keyed by the timing constant for one trip."""
    stalls: bool
    """Whether the buffers are too large to double-buffer fully, so copies and vector work partly alternate."""

    def duration_us(self, chip: Chip, timing: Timing) -> float:
        cores, pipes = min(timing.block_dim, chip.vector_cores), timing.pipe_cycles
        cycles = sum(trips * chip.timing(constant) for constant, trips in self.loops.items()) / max(cores, 1)
        if self.stalls:
            copying = max(pipes.get("MTE2", 0), pipes.get("MTE3", 0))
            cycles += chip.timing("norm_stall_share") * min(pipes.get("V", 0), copying)
        if not self.setup:
            return cycles / chip.mhz
        if self.setup == "copy":
            return chip.timing("copy_setup_us") + cycles / chip.mhz
        share = 1 if self.setup == "transpose" else cores / chip.vector_cores  # transpose starts every core
        return chip.timing("tiling_us") + share * chip.timing(f"{self.setup}_setup_us") + cycles / chip.mhz

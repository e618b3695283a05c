"""Joins the demands of a fused kernel's phases into one task."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.ops.common import tiling
from ascend_sim.timing.task_timing import Demand, Misses, Timing


def hands_over_through_l2(chip: Chip) -> bool:
    """Whether tiles pass between the cube and the vector unit in global memory. Other chips link L0C and L1 to UB."""
    return chip.family.has_split_cores and not tiling.has_registers(chip)


def joined_pipes(*timings: Timing) -> dict[str, int]:
    """The busy cycles of units that work side by side. Where both have a pipe, the busier counts."""
    pipes: Counter[str] = Counter()
    for each in timings:
        pipes |= Counter(each.pipe_cycles)
    return dict(pipes)


class Phase(NamedTuple):
    demand: Demand
    read_bytes: int = 0
    """What it reads of the task's inputs. The rest comes from earlier phases, and is in L2."""
    written_bytes: int = 0
    """What it writes of the task's outputs."""
    tiles: int = 0
    """If not 0, it runs beside the phase before, on the other unit, and each core hands over this many tiles."""
    int8_rows: int = 0
    """The rows of 8-bit weights that each cube core has to cut into fractals and transpose."""


class Phases(NamedTuple):
    """Phases of one launch. All cores wait for each other between two that do not overlap."""

    phases: tuple[Phase, ...]
    reads_tiling: bool = False
    """Whether it starts as a user's kernel does. A cube task's own launch time covers that."""

    @property
    def read_bytes(self) -> int:
        return sum(phase.read_bytes for phase in self.phases)

    @property
    def written_bytes(self) -> int:
        return sum(phase.written_bytes for phase in self.phases)

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        missed, evicted = misses.read / max(self.read_bytes, 1), misses.written_back / max(self.written_bytes, 1)
        timings = [
            phase.demand.timing(chip, Misses(missed * phase.read_bytes, evicted * phase.written_bytes, misses.code))
            for phase in self.phases
        ]
        cycles, pipes = float(timings[0].cycles), Counter(timings[0].pipe_cycles)
        for phase, before, own in zip(self.phases[1:], timings, timings[1:], strict=False):
            hidden = min(before.cycles, own.cycles) * (1 - 1 / phase.tiles) if phase.tiles else 0
            cycles += own.cycles - hidden + chip.timing("group_flag" if phase.tiles else "sync_all")
            pipes.update(own.pipe_cycles)
        cycles += chip.timing("int8_row_cycles") * sum(phase.int8_rows for phase in self.phases)
        launch_us = max(each.duration_us - each.cycles / chip.mhz for each in timings)
        if self.reads_tiling:
            launch_us += chip.timing("kernel_start_us") + chip.timing("cold_start_us") * misses.code
        main = max(timings, key=lambda each: each.cycles)
        return main._replace(
            cycles=round(cycles), duration_us=launch_us + round(cycles) / chip.mhz,
            pipe_cycles={pipe: min(busy, round(cycles)) for pipe, busy in pipes.items()}, read_bytes=self.read_bytes,
            written_bytes=self.written_bytes, dram_bytes=sum(each.dram_bytes for each in timings),
            operations=sum(each.operations for each in timings),
        )  # fmt: skip

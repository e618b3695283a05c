"""Times a product on the cube: `tiling` cuts it up, `program` issues its instructions, and their tape is replayed."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from typing import NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.ops.cube import program, tiling
from ascend_sim.ops.cube.formats import Format
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost
from ascend_sim.timing.tapes import PlanTapes
from ascend_sim.timing.task_timing import Misses, Timing


def _tile_side(chip: Chip) -> int:
    """The side of the largest square tile."""
    return math.isqrt(chip.l0c_bytes // tiling.ACCUMULATOR_BYTES)


class Gather(NamedTuple):
    """How a convolution's MTE1 makes the rows of A from the pixels in L1. By default A is a plain matrix."""

    taps: int = 1
    pixels_per_row: float = 1
    halo: int = 0
    """The extra pixels that a tile's windows reach."""
    stride: int = 1
    width: int = 0
    """The windows in one row of the image. `stride` is the pixels from one to the next."""
    images: int = 1
    """The equal parts of A's rows that no tile may span."""


class CubeSchedule(NamedTuple):
    """`batch` products of A[m, k] and B[k, n]."""

    batch: int
    m: int
    n: int
    k: int
    format: Format
    a_bytes: int
    """The operand's size in global memory, however often it is read."""
    b_bytes: int
    result_element_bytes: int
    gather: Gather = Gather()
    transposed: tuple[bool, bool] | None = None
    """Whether A and B are transposed. None if both are always stored as fractals."""
    addend_bytes: int = 0
    """The size of a tensor that the task adds to its result."""
    vector_passes: int = 0
    """How often the vector unit goes over the result, in 16-bit lanes, after it has left L0C."""
    plain: tuple[bool, bool] | None = None
    """Whether A and B are stored as plain matrices. By default they are, if the chip's built-in kernels take those."""

    def nd2nz(self, chip: Chip) -> tuple[bool, bool]:
        """Whether MTE2 cuts A and B into fractals as it loads them. Chips without Fixpipe have no such copy."""
        if self.transposed is None or not (self.k and chip.family.has_fixpipe):
            return False, False
        return self.plain or (chip.family.has_split_cores,) * 2

    def stripes(self, rows: int) -> int:
        """How many tiles of this height cover A."""
        return self.gather.images * ceil_div(self.m // self.gather.images, rows)

    def _reordered_bytes(self, chip: Chip) -> int:
        """Without Nd2Nz, the vector unit cuts a plain operand into fractals each time that it is loaded."""
        if self.plain is None or chip.family.has_fixpipe:
            return 0
        loads = self.a_bytes * ceil_div(self.n, _tile_side(chip)), self.b_bytes * ceil_div(self.m, _tile_side(chip))
        return sum(itertools.compress(loads, self.plain))

    def cost(self, device: Device, *, extra_read_bytes: int = 0, vector_cycles: int = 0) -> Cost:
        """An elementwise epilogue reads `extra_read_bytes` in all, and takes `vector_cycles` on each vector core."""
        chip, lanes = device.chip, self.vector_passes * self.batch * self.m * self.n
        vector_cycles += ceil_div(2 * lanes + self._reordered_bytes(chip), REGISTER_BYTES * chip.vector_cores)
        return Cost(chip, _demand(chip, self, extra_read_bytes + self.addend_bytes, vector_cycles))


@functools.lru_cache(maxsize=16)
def _with_static_flags(chip: Chip) -> Chip:
    """The vendor's built-in kernels order their buffers with flags alone, where our program has queues."""
    return chip.with_timing({"scalar_queue": chip.family.timing["scalar_queue"]._replace(value=0)})


class _Demand:
    """A schedule on one chip. It is recorded when it is first timed, since fusion replaces most that are planned."""

    def __init__(self, chip: Chip, schedule: CubeSchedule, extra_bytes: int, vector_cycles: int) -> None:
        self._chip, self._schedule, self._extra_bytes, self._vector_cycles = chip, schedule, extra_bytes, vector_cycles
        self.read_bytes = schedule.a_bytes + schedule.b_bytes + extra_bytes
        self.written_bytes = schedule.batch * schedule.m * schedule.n * schedule.result_element_bytes
        self._recorded: tuple[tiling.Tiling, PlanTapes] | None = None

    def _record(self) -> tuple[tiling.Tiling, PlanTapes]:
        if self._recorded is None:
            tiles = tiling.choose(self._chip, self._schedule, self._extra_bytes, self._vector_cycles)
            self._recorded = tiles, program.record(self._chip, self._schedule, tiles)
        return self._recorded

    def _reread_bytes(self, chip: Chip, loaded_bytes: int) -> float:
        """The bytes reread from DRAM. The smaller operand stays in L2, in parts if needed, while the larger streams."""
        s = self._schedule
        small, large = sorted((s.a_bytes, s.b_bytes))
        capacity = max(chip.l2_bytes * chip.timing("cube_l2_share"), chip.l1_bytes * chip.cube_cores / 2)
        reread = large * (small / s.batch / capacity - 1)
        if s.transposed is not None and not chip.family.has_split_cores:
            # The older chips' products do not block for L2: B passes once for each stripe of the largest square tile.
            stripes = ceil_div(s.m, _tile_side(chip))
            evicted = min(2 * s.b_bytes / s.batch / chip.l2_bytes - 1, 1)
            reread = max(reread, (stripes - 1) * s.b_bytes * evicted)
        return max(min(reread, loaded_bytes - self.read_bytes), 0)

    def _with_vector_cores(self, chip: Chip, cube: Timing, waves: int) -> Timing:
        """Add an epilogue on separate cores. They get each tile through L2, while the cube computes the next."""
        shorter, longer = sorted((cube.cycles, self._vector_cycles))
        cycles = longer + ceil_div(shorter, waves) + round(chip.timing("read_latency") + chip.timing("write_latency"))
        is_vector_bound = cube.bound != "launch" and self._vector_cycles > cube.cycles
        return cube._replace(
            cycles=cycles, duration_us=cube.duration_us + (cycles - cube.cycles) / chip.mhz,
            pipe_cycles={**cube.pipe_cycles, "V": self._vector_cycles}, bound="V" if is_vector_bound else cube.bound,
        )  # fmt: skip

    def _stalled(self, chip: Chip, timing: Timing) -> Timing:
        """Expose some of the work that our tape hides, since the vendor's kernels leave some buffers single."""
        s, busy = self._schedule, defaultdict(int, timing.pipe_cycles)
        copying, cube = max(busy["MTE2"], busy["MTE3"], busy["FIX"]), max(busy["M"], busy["MTE1"])
        windows, vector = min(copying, cube), min(busy["V"], max(copying, cube))
        hidden = max(copying + cube + busy["V"] - timing.cycles, 0) / max(windows + vector, 1)
        stalls = min(vector, self._vector_cycles) * chip.timing("epilogue_stall_share")
        if s.gather.taps > 1:  # a stride takes more of L1 for the same tile
            share = chip.timing("group_stall_share" if s.batch > 1 else "window_stall_share")
            image_share = s.a_bytes / max(s.a_bytes + s.b_bytes, 1)  # the weights stream through two buffers
            stalls += windows * image_share * min(share * s.gather.stride, 1)
        lost = 0 if chip.family.has_split_cores else self._vector_cycles * (1 / chip.timing("epilogue_efficiency") - 1)
        cycles = round(hidden * stalls + lost)
        return timing._replace(cycles=timing.cycles + cycles, duration_us=timing.duration_us + cycles / chip.mhz)

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        s, (tiles, tapes) = self._schedule, self._record()
        misses = misses._replace(read=misses.read + self._reread_bytes(chip, tapes.read_bytes))
        timing = tapes.timing(_with_static_flags(chip), misses)
        # The tape is that of the busiest core, with whole tiles. The task reports the tensors' own sizes.
        timing = timing._replace(
            read_bytes=self.read_bytes, written_bytes=self.written_bytes, operations=2 * s.batch * s.m * s.n * s.k,
            pipe_cycles={pipe: min(busy, timing.cycles) for pipe, busy in timing.pipe_cycles.items() if busy},
        )  # fmt: skip
        if s.format.element_bytes > 1:  # assumed: 8-bit tiles leave room for every second buffer
            timing = self._stalled(chip, timing)
        if self._vector_cycles and chip.family.has_split_cores:
            timing = self._with_vector_cores(chip, timing, tiles.waves)
        if s.format.element_bytes > 1:
            return timing
        work_us = timing.cycles / chip.mhz
        hidden_us = chip.timing("int8_overlap_share") * min(work_us, timing.duration_us - work_us)
        return timing._replace(duration_us=timing.duration_us - hidden_us)


_demand = functools.lru_cache(maxsize=512)(_Demand)

"""Times the vector work of a fused kernel, as sweeps: data stream through UB in tiles, with passes over each tile."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import NamedTuple

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import FLOAT32
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.core_pool import CorePool
from ascend_sim.launch.plan import BlockShare, Plan, loop
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.ops.common import tiling
from ascend_sim.timing.tapes import PlanTapes

_GLOBAL_BYTES = 1 << 36  # more than any tile spans
_TILE_BYTES = 32 << 10  # as in the vendor's kernels
_LANES = REGISTER_BYTES // 4
_MAX_TILE_CALLS = 256  # a tile of very short rows is cut, so that its tape stays short
_SAMPLED_TRIPS = 3


class Sweep(NamedTuple):
    """An amount of vector work. The fields add up over rows, but for `passes`."""

    read_bytes: int
    written_bytes: int
    elements: int = 0
    passes: int = 0
    """The float32 instructions on each element. A cast counts as one, an exponential as two, a division as four."""
    reads: int = 0
    """The copies that scattered data need. Contiguous data take one for each tile."""
    writes: int = 0
    calls: int = 0
    """Short instructions that wait for each other, such as the last steps of a row's reduction."""

    def scaled(self, times: int, parts: int = 1) -> Sweep:
        """`times / parts` of this work, rounded up."""
        return Sweep(*(ceil_div(amount * times, parts) for amount in self))._replace(passes=self.passes)


def repeat(trips: int, body: Callable[[], None], sample: int = _SAMPLED_TRIPS) -> None:
    if trips > 0:
        with loop(trips, sample=sample) if trips > 1 else contextlib.nullcontext():
            body()


class Sweeper:
    """Issues sweeps on one vector core, with two buffers each way."""

    def __init__(self, chip: Chip, memory: GlobalTensor) -> None:
        self._memory, pipe = memory, kernel.TPipe()
        self._capacity = min(_TILE_BYTES, tiling.usable_ub(chip) // 4 // REGISTER_BYTES * REGISTER_BYTES)
        self._inbound, self._outbound = kernel.TQue("VECIN"), kernel.TQue("VECOUT")
        for queue in (self._inbound, self._outbound):
            pipe.init_buffer(queue, 2, self._capacity)

    @staticmethod
    def _copy(dst: GlobalTensor | LocalTensor, src: GlobalTensor | LocalTensor, size: int, copies: int) -> None:
        if size:
            each = kernel.DataCopyParams(1, ceil_div(size, max(copies, 1) * BLOCK_BYTES), 0, 0)
            repeat(max(copies, 1), lambda: kernel.data_copy(dst, src, each))

    def _tile(self, work: Sweep) -> None:
        tile = self._inbound.alloc_tensor(dtypes.UINT8)
        self._copy(tile, self._memory, work.read_bytes, work.reads)
        self._inbound.en_que(tile)
        tile, result = self._inbound.de_que(), self._outbound.alloc_tensor(dtypes.UINT8)

        def call(count: int) -> None:
            kernel.muls(result.view(FLOAT32), tile.view(FLOAT32), 2, count)
            kernel.pipe_barrier("V")

        repeat(work.passes if work.elements else 0, lambda: call(work.elements))
        repeat(max(work.calls, not work.passes), lambda: call(_LANES))
        self._outbound.en_que(result)
        self._inbound.free_tensor(tile)
        result = self._outbound.de_que()
        self._copy(self._memory, result, work.written_bytes, work.writes)
        self._outbound.free_tensor(result)

    def sweep(self, work: Sweep) -> None:
        largest = max(work.read_bytes, work.written_bytes, FLOAT32.nbytes(work.elements))
        tiles = max(ceil_div(largest, self._capacity), ceil_div(work.calls, _MAX_TILE_CALLS))
        repeat(tiles, lambda: self._tile(work.scaled(1, tiles)))


@functools.lru_cache(maxsize=4)
def _core_pool(chip: Chip) -> CorePool:
    return CorePool(chip, chip.family.float_modes[0], 1)


def record(chip: Chip, program: Callable[..., None], cores: int, *parameters: NamedTuple) -> PlanTapes:
    """The tapes of `program(memory, chip, *parameters)` on `cores` cores. They are only ever timed."""
    shares = [BlockShare((0,), (chip, *parameters))] * cores
    return Plan(_core_pool(chip), program, [(dtypes.UINT8, _GLOBAL_BYTES)], shares).demand


def _one_sweep(memory: GlobalTensor, chip: Chip, work: Sweep) -> None:
    Sweeper(chip, memory).sweep(work)


@functools.lru_cache(maxsize=512)
def over_rows(chip: Chip, rows: int, row: Sweep) -> PlanTapes:
    """Give whole rows to the vector cores, as the vendor's kernels do with tokens. A row longer than a tile is cut."""
    pieces = max(ceil_div(max(row.read_bytes, row.written_bytes), _TILE_BYTES), 1)
    parts = max(rows, 1) * pieces
    each = ceil_div(parts, chip.vector_cores)
    return record(chip, _one_sweep, ceil_div(parts, each), row.scaled(each, pieces))

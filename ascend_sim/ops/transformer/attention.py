"""Flash attention and its gradient, tiled as in the vendor's ops-transformer and catlass.

A task is up to 128 rows of queries that share a key head, and the cube cores take tasks in waves. A task goes through
its keys in steps of 512. The cube computes a step's scores, its vector cores their softmax, and the cube the product
with the values. The two units work on different steps at once, so only a task's two ends do not overlap.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from ascend_sim import kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import FLOAT16, FLOAT32, DType
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.ops.common import tiling
from ascend_sim.ops.cube.formats import FRACTAL_ROW_BYTES, FRACTAL_ROWS
from ascend_sim.ops.transformer import sweeps
from ascend_sim.ops.transformer.phases import hands_over_through_l2, joined_pipes
from ascend_sim.ops.transformer.products import format_by_width
from ascend_sim.ops.transformer.sweeps import Sweep, Sweeper, repeat
from ascend_sim.runtime.launcher import Cost
from ascend_sim.timing.tapes import PlanTapes
from ascend_sim.timing.task_timing import Misses, Timing, ai_core_timing, dram_cycles, rates

_BLOCK, _STEP = 128, 512
_MIN_SPLIT_KEYS = 2048  # with fewer, idle cores do not take a share of a task's keys
_MAX_PITCH = 1 << 15
_L1_BUFFERS = 4
_SAMPLED_BLOCKS = 64  # of a very long sequence's queries
_SOFTMAX_PASSES = 7  # scale, maximum, subtract, exp (2), sum, cast
_FUSED_SOFTMAX_PASSES = 4  # on registers, where the same instructions issue in pairs
_GRADIENT_PASSES = 3  # more: subtract, multiply, and a second cast
_MASK_PASSES = 4  # two casts, scale, add
_RESCALE_PASSES, _OUTPUT_PASSES = 2, 5  # multiply and add; divide (4) and cast
_STATISTICS_CALLS = 8  # for each step: the running maximum and sum, and their broadcasts


class Attention(NamedTuple):
    """`batch` sequences of one length."""

    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    depth: int
    value_depth: int
    dtype: DType = FLOAT16
    cache_dtype: DType | None = None
    """The type of the keys and values, if it is not `dtype`."""
    band: tuple[int, int] | None = None
    """The lowest and the highest `key - query`. Blocks outside are skipped, and those on an edge are masked."""
    has_mask: bool = False
    """Whether every score gets a mask or a bias."""
    interleaves_heads: bool = True
    """Whether a token's heads lie side by side, so that one head's keys are not contiguous."""
    values_are_keys: bool = False
    """Whether the values are the first columns of the keys, as in latent attention (MLA)."""
    is_gradient: bool = False

    @property
    def cache_bytes(self) -> int:
        width = self.depth + self.value_depth * (not self.values_are_keys)
        return (self.cache_dtype or self.dtype).nbytes(self.batch * self.key_heads * self.keys * width)

    def query_bytes(self, width: int) -> int:
        return self.dtype.nbytes(self.batch * self.heads * self.queries * width)


class _Tasks(NamedTuple):
    """The work of the busiest core. Every task is the mean one."""

    rows: int
    keys: int
    masked_keys: int
    waves: int
    cores: int
    slowness: float
    """The cube's time for this type, over its time for float16."""


def _mean_keys(a: Attention) -> int:
    """The keys that a block of queries computes."""
    if a.band is None:
        return a.keys
    (low, high), blocks = a.band, ceil_div(a.queries, _BLOCK)
    count = min(blocks, _SAMPLED_BLOCKS)
    starts = [(2 * at + 1) * blocks // (2 * count) * _BLOCK for at in range(count)]
    spans = (min(min(start + _BLOCK, a.queries) + high, a.keys) - max(start + low, 0) for start in starts)
    return max(ceil_div(sum(max(span, 0) for span in spans), count), 1)


def _tasks(chip: Chip, a: Attention) -> _Tasks:
    group, keys = a.heads // a.key_heads, _mean_keys(a)
    blocks = ceil_div(a.queries, _BLOCK)
    parts = ceil_div(group, max(_BLOCK // a.queries, 1))  # short queries of a group's heads share a task
    count, rows = a.batch * a.key_heads * parts * blocks, ceil_div(a.queries, blocks) * ceil_div(group, parts)
    if a.queries < _BLOCK and (keys >= _MIN_SPLIT_KEYS or group == 1):  # flash decoding
        splits = max(min(chip.cube_cores // count, keys // _STEP), 1)
        count, keys = count * splits, ceil_div(keys, splits)
    masked = keys if a.has_mask else min(a.queries, keys, _BLOCK) if a.band else 0
    waves = ceil_div(count, chip.cube_cores)
    half, own = (format_by_width(chip, dtype).macs_per_cycle for dtype in (FLOAT16, a.dtype))
    return _Tasks(rows, keys, masked, waves, ceil_div(count, waves), half / own)


def _steps(keys: int) -> tuple[int, int]:
    """The number of a task's steps, and the keys of each."""
    count = ceil_div(keys, _STEP)
    return count, ceil_div(keys, count)


class _Cube:
    """The cube's side. Everything is issued as float16, with the bytes and the cycles of the true types."""

    def __init__(self, chip: Chip, a: Attention, t: _Tasks, memory: GlobalTensor) -> None:
        self._chip, self._a, self._t, self._memory, pipe = chip, a, t, memory, kernel.TPipe()
        self._through_l2 = hands_over_through_l2(chip)
        self._side = _BLOCK
        while self._side**2 * 4 > min(chip.l0a_bytes, chip.l0b_bytes, chip.l0c_bytes // 2, chip.l1_bytes // 4):
            self._side //= 2
        self._chunks, self._left, self._right, self._sums = map(kernel.TQue, ("A1", "A2", "B2", "CO1"))
        pipe.init_buffer(self._chunks, _L1_BUFFERS, 4 * self._side**2)
        for queue, size in ((self._left, 2), (self._right, 2), (self._sums, 4)):
            pipe.init_buffer(queue, 2, size * self._side**2)

    def _cut(self, length: int) -> tuple[int, int]:
        count = ceil_div(length, self._side)
        return count, round_up(ceil_div(length, count), FRACTAL_ROWS)

    def _fetch(self, chunk: LocalTensor, rows: int, row_bytes: int, interleaved: int) -> None:
        """Read a matrix whose rows lie among those of `interleaved` heads."""
        source, pieces = self._memory.view(FLOAT16), ceil_div(rows * row_bytes, 2 * self._side**2)
        rows, length = ceil_div(rows, pieces), ceil_div(row_bytes, 2)
        if self._chip.family.has_split_cores and length <= self._side**2 // FRACTAL_ROWS:
            pitch = max(min(length * interleaved, _MAX_PITCH), length)
            how: object = kernel.Nd2NzParams(1, rows, length, 0, pitch, rows, 1, 0)
        else:  # the others keep their operands as fractals
            how = kernel.DataCopyParams(1, min(ceil_div(2 * rows * length, BLOCK_BYTES), self._side**2 // 8), 0, 0)
        repeat(pieces, lambda: kernel.data_copy(chunk, source, how))

    def _slice(self, sums: LocalTensor, chunk: LocalTensor, m: int, n: int, k: int) -> None:
        for queue, side in ((self._left, m), (self._right, n)):
            operand, fractals = queue.alloc_tensor(FLOAT16), 2 * side * k // (FRACTAL_ROWS * FRACTAL_ROW_BYTES)
            kernel.load_data(operand, chunk, kernel.LoadData2DParams(repeat_times=fractals, src_stride=1))
            queue.en_que(operand)
        left, right = self._left.de_que(), self._right.de_que()
        kernel.mmad(sums, left, right, kernel.MmadParams(m, n, k))
        self._left.free_tensor(left)
        self._right.free_tensor(right)

    def _product(self, m: int, n: int, k: int, *operands: tuple[int, int, int], drains: bool = True) -> None:
        chunk = self._chunks.alloc_tensor(FLOAT16)
        for operand in operands:
            self._fetch(chunk, *operand)
        self._chunks.en_que(chunk)
        chunk = self._chunks.de_que()
        (down, rows), (across, columns), (slices, depth) = map(self._cut, (m, n, math.ceil(k * self._t.slowness)))

        def tile() -> None:
            sums = self._sums.alloc_tensor(FLOAT32)
            repeat(slices, lambda: self._slice(sums, chunk, rows, columns, depth))
            self._sums.en_que(sums)
            sums = self._sums.de_que()
            if drains and self._through_l2:
                how = kernel.FixpipeParamsV220(columns, min(rows, m), rows, columns)
                kernel.fixpipe(self._memory.view(FLOAT32), sums, how)
            self._sums.free_tensor(sums)

        repeat(down * across, tile)
        self._chunks.free_tensor(chunk)

    def _step(self, keys: int) -> None:
        a, rows, blocks = self._a, self._t.rows, ceil_div(keys, _BLOCK)
        block, heads = ceil_div(keys, blocks), a.key_heads if a.interleaves_heads else 1
        key, value = ((block, (a.cache_dtype or a.dtype).nbytes(n), heads) for n in (a.depth, a.value_depth))
        weights = ((rows, a.dtype.nbytes(round_up(block, _BLOCK)), 1),) * self._through_l2
        repeat(blocks, lambda: self._product(rows, block, a.depth, key))
        if a.is_gradient:  # of the weights, the values, the keys and the queries
            repeat(blocks, lambda: self._product(rows, block, a.value_depth, value))
            repeat(blocks, lambda: self._product(block, a.value_depth, rows, *weights))
            repeat(blocks, lambda: self._product(block, a.depth, rows, *weights))
        width, operand = (a.depth, key) if a.is_gradient else (a.value_depth, value)
        repeat(blocks - 1, lambda: self._product(rows, width, block, operand, *weights, drains=False))
        self._product(rows, width, block, operand, *weights)

    def task(self) -> None:
        a, chunk, (steps, keys) = self._a, self._chunks.alloc_tensor(FLOAT16), _steps(self._t.keys)
        self._fetch(chunk, self._t.rows, a.dtype.nbytes(a.depth), a.heads if a.interleaves_heads else 1)
        self._chunks.free_tensor(chunk)
        repeat(steps, lambda: self._step(keys), 2)


@kernel.cube
def _cube_side(memory: GlobalTensor, chip: Chip, a: Attention, t: _Tasks) -> None:
    repeat(t.waves, _Cube(chip, a, t, memory).task, 2)


def _sharing(chip: Chip) -> int:
    """The vector cores that share a task's rows."""
    return max(chip.vector_cores // chip.cube_cores, 1)


def _vector_side(memory: GlobalTensor, chip: Chip, a: Attention, t: _Tasks) -> None:
    core, (steps, keys), rows = Sweeper(chip, memory), _steps(t.keys), ceil_div(t.rows, _sharing(chip))
    scores, sums, masked, moved = rows * keys, rows * a.value_depth, rows * t.masked_keys, hands_over_through_l2(chip)
    draining = not chip.family.has_fixpipe  # L0C then empties through the vector unit
    passes = draining + (_FUSED_SOFTMAX_PASSES if tiling.has_registers(chip) else _SOFTMAX_PASSES)
    tiles, passes = moved * scores * (1 + a.is_gradient), passes + _GRADIENT_PASSES * a.is_gradient

    def step() -> None:
        core.sweep(Sweep(FLOAT32.nbytes(tiles), a.dtype.nbytes(tiles), scores, passes, calls=_STATISTICS_CALLS))
        if not a.is_gradient:
            core.sweep(Sweep(FLOAT32.nbytes(moved * sums), 0, sums, draining + _RESCALE_PASSES))

    def task() -> None:
        core.sweep(Sweep(masked, 0, masked, _MASK_PASSES))
        repeat(steps, step, 2)
        core.sweep(Sweep(0, a.dtype.nbytes(sums), sums, _OUTPUT_PASSES))

    repeat(t.waves, task, 2)


def _scattered_blocks(a: Attention, t: _Tasks) -> float:
    """The blocks of keys that a core gathers from among other heads'.

    A step with ungrouped heads is as fast as DRAM on a card, so it is assumed to read neighbouring heads together.
    """
    return t.waves * t.keys / _BLOCK if a.interleaves_heads and a.key_heads > 1 and t.rows > 1 else 0


class _Demand:
    def __init__(self, chip: Chip, a: Attention) -> None:
        self._chip, self._a, self._tasks = chip, a, _tasks(chip, a)
        queries, results = a.query_bytes(a.depth), a.query_bytes(a.value_depth)
        self.read_bytes = queries + a.cache_bytes + 2 * results * a.is_gradient
        self.written_bytes = queries + a.cache_bytes if a.is_gradient else results

    @functools.cached_property
    def _tapes(self) -> tuple[PlanTapes, PlanTapes]:
        chip, a, t = self._chip, self._a, self._tasks
        vector_cores = min(t.cores * _sharing(chip), chip.vector_cores)
        return sweeps.record(chip, _cube_side, t.cores, a, t), sweeps.record(chip, _vector_side, vector_cores, a, t)

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        """The cores drift apart, so the time is the longer of one core's own and that of the memory which all share."""
        a, t, (cube_tapes, vector_tapes), shared = self._a, self._tasks, self._tapes, rates(chip)
        together = cube_tapes.timing(chip, misses)
        cube = cube_tapes._replace(blocks=(1,)).timing(chip, misses)
        vector = vector_tapes._replace(blocks=(1,)).timing(chip, Misses(0, 0))
        pages = _scattered_blocks(a, t) * min(misses.read / cube_tapes.read_bytes, 1)
        shorter, longer = sorted((
            cube.cycles + pages * chip.timing("attention_miss_cycles"),
            vector.cycles / chip.timing("attention_vector_efficiency"),
        ))  # fmt: skip
        ends = chip.timing("attention_task_cycles") + t.rows * chip.timing("attention_row_cycles")
        own = longer + shorter / _steps(t.keys)[0] + t.waves * ends
        l2 = max(
            (cube_tapes.read_bytes + vector_tapes.read_bytes) / shared.l2_read_rate,
            (cube_tapes.written_bytes + vector_tapes.written_bytes) / shared.l2_write_rate,
        )
        widths = 3 * a.depth + 2 * a.value_depth if a.is_gradient else a.depth + a.value_depth
        return ai_core_timing(
            chip, misses, t.cores, round(max(own, together.cycles, l2)), joined_pipes(together, vector),
            dram=dram_cycles(chip, misses.read, misses.written_back), l2=l2, read_bytes=self.read_bytes,
            written_bytes=self.written_bytes, dram_bytes=misses.read + misses.written_back,
            operations=2 * a.batch * a.heads * a.queries * _mean_keys(a) * widths,
            start_us=chip.timing("cube_launch_us") + chip.timing("attention_setup_us"),
        )  # fmt: skip


_demand = functools.lru_cache(maxsize=256)(_Demand)


def cost(chip: Chip, attention: Attention) -> Cost:
    """Every size must be at least 1, and `key_heads` must divide `heads`."""
    return Cost(chip, _demand(chip, attention))

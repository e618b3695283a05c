"""The instructions of a tiled product on its busiest core, recorded as a plan with loops.

The host computes the values, so the plan is only ever timed. Every tile is a whole one, at the start of its tensors.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.errors import KernelError
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa import cube
from ascend_sim.isa.enums import Memory
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.core_pool import CorePool
from ascend_sim.launch.plan import BlockShare, Plan, loop
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.ops.common.tiling import usable_ub
from ascend_sim.ops.cube.formats import FRACTAL_ROW_BYTES, FRACTAL_ROWS
from ascend_sim.ops.cube.tiling import ACCUMULATOR_BYTES, MAX_L1_BUFFERS, Tiling
from ascend_sim.timing.tapes import PlanTapes

if TYPE_CHECKING:
    from ascend_sim.ops.cube.schedule import CubeSchedule

_OPERANDS = {1: dtypes.INT8, 2: dtypes.FLOAT16, 4: dtypes.FLOAT32}
_FRACTAL_BYTES, _FRACTAL_SUMS = FRACTAL_ROWS * FRACTAL_ROW_BYTES, FRACTAL_ROWS**2
_GLOBAL_BYTES = 1 << 36  # more than any tile spans
_MAX_PITCH, _PITCH_PERIOD = 1 << 15, 4096
_MAX_COPY_BYTES, _MAX_PIECE_BYTES = 1 << 20, 63 << 10
_MAX_STRIDE = 63
_MORE, _LAST = 2, 3  # unit flags
_ONE, _HALF_ONE = 0x3F800000, 0x3C00  # scales, as bits
_QUANT_MODES = {
    (dtypes.INT32, 1): "REQ8", (dtypes.INT32, 2): "DEQF16", (dtypes.FLOAT32, 1): "QF322B8_PRE",
    (dtypes.FLOAT32, 2): "F322F16",
}  # fmt: skip


def _repeat(trips: int, body: Callable[[], None], sample: int = 0) -> None:
    if trips > 0:
        with loop(trips, sample=sample) if trips > 1 else contextlib.nullcontext():
            body()


def _pitch(elements: int) -> int:
    """A row's pitch, or if its field is too narrow, a shorter one with the same alignment."""
    return elements if elements < _MAX_PITCH else _MAX_PITCH + elements % _PITCH_PERIOD


@functools.lru_cache(maxsize=64)
def _has_window_load(chip: Chip, dtype: DType) -> bool:
    """Whether the chip has the 3D load that takes a whole slice. On the others, im2col is timed as a 2D load."""
    try:
        cube.path(chip, "load_data (3D V2)", Memory.L1, Memory.L0A, dtype)
    except KernelError:
        return False
    return True


def _copy_bytes(dst: LocalTensor, src: GlobalTensor, size: int) -> None:
    """Read contiguous bytes, in as few equal copies as fit `dst`."""
    copies = ceil_div(size, min(dtype_of(dst).nbytes(dst.size), _MAX_COPY_BYTES))
    whole = kernel.DataCopyParams(1, ceil_div(size, max(copies, 1) * BLOCK_BYTES), 0, 0)
    _repeat(copies, lambda: kernel.data_copy(dst, src, whole))


class _Product:
    """MTE2 fills L1 with chunks, MTE1 fills L0A and L0B with slices, and M multiplies. Queues order the three."""

    def __init__(self, chip: Chip, s: CubeSchedule, t: Tiling, memory: GlobalTensor) -> None:
        self._chip, self._s, self._t, self._size = chip, s, t, s.format.element_bytes
        self._dtype, self._sums = _OPERANDS[self._size], dtypes.INT32 if self._size == 1 else dtypes.FLOAT32
        self._global, self._operands = memory, memory.view(self._dtype)
        self._nd2nz = s.nd2nz(chip)
        self._gathers = s.gather.taps > 1 and _has_window_load(chip, self._dtype)
        self._rows, self._columns = min(t.rows, s.m), min(t.columns, s.n)
        self._pipe, slice_bytes = kernel.TPipe(), min(t.slice_depth, t.depth) * self._size

        self._chunks = self._queue("A1", t.l1_buffers, chip.l1_bytes // t.l1_buffers // _FRACTAL_BYTES * _FRACTAL_BYTES)
        self._left = self._queue("A2", 2, t.rows * slice_bytes)
        self._right = self._queue("B2", 2, t.columns * slice_bytes)
        tile_bytes = t.rows * t.columns * ACCUMULATOR_BYTES
        accumulators = 2 if 2 * tile_bytes <= chip.l0c_bytes else 1
        self._has_unit_flag = chip.family.has_fixpipe and accumulators == 1
        if self._has_unit_flag:
            self._accumulator = kernel.alloc(self._sums, t.rows * t.columns, position="CO1")
        else:
            self._tiles = self._queue("CO1", accumulators, tile_bytes)
        if not chip.family.has_split_cores:
            self._piece_bytes = min(usable_ub(chip) // 4, _MAX_PIECE_BYTES) // 1024 * 1024
            self._addends = self._queue("VECIN", 2, self._piece_bytes)
            self._results = self._queue("VECOUT", 2, self._piece_bytes)

    def _queue(self, position: str, buffers: int, size: int) -> kernel.TQue:
        queue = kernel.TQue(position)
        self._pipe.init_buffer(queue, buffers, size)
        return queue

    def _read(self, chunk: LocalTensor, operand: int, depth: int) -> None:
        s, side = self._s, (self._rows, self._columns)[operand]
        if s.transposed is None or not self._nd2nz[operand]:
            _copy_bytes(chunk, self._operands, ceil_div(self._t.stripe_bytes[operand] * depth, self._t.depth))
            return
        depth, along_k = min(depth, s.k), s.transposed[operand] == bool(operand)
        rows, length, pitch = (side, depth, s.k) if along_k else (depth, side, (s.m, s.n)[operand])
        kernel.data_copy(chunk, self._operands, kernel.Nd2NzParams(1, rows, length, 0, _pitch(pitch), rows, 1, 0))

    def _load(self, dst: LocalTensor, chunk: LocalTensor, side: int, depth: int) -> None:
        fractals = side * depth * self._size // _FRACTAL_BYTES
        kernel.load_data(dst, chunk, kernel.LoadData2DParams(repeat_times=fractals, src_stride=1))

    def _load_windows(self, dst: LocalTensor, chunk: LocalTensor, depth: int) -> None:
        """im2col. Its time depends on the stride and the image's width, so the slice's taps stand in one row."""
        gather, rows, c0 = self._s.gather, self._t.rows, self._s.format.fractal_depth
        taps, stride, width = depth // c0, min(gather.stride, _MAX_STRIDE), min(gather.width, rows)
        height, pixels = ceil_div(rows, width), (width - 1) * stride + taps
        if height * pixels * c0 > chunk.size:
            self._load(dst, chunk, rows, depth)
            return
        windows = kernel.LoadData3DParamsV2(
            l1_h=height, l1_w=pixels, channel_size=c0, k_extension=depth, m_extension=rows, stride_w=stride,
            filter_w=taps,
        )  # fmt: skip
        kernel.load_data(dst, chunk, windows)

    def _slice(self, sums: LocalTensor, chunk: LocalTensor, depth: int, unit_flag: int) -> None:
        t = self._t
        a = self._left.alloc_tensor(self._dtype)
        if self._gathers:
            self._load_windows(a, chunk, depth)
        else:
            self._load(a, chunk, t.rows, depth)
        self._left.en_que(a)
        b = self._right.alloc_tensor(self._dtype)
        self._load(b, chunk, t.columns, depth)
        self._right.en_que(b)
        a, b = self._left.de_que(), self._right.de_que()
        kernel.mmad(sums, a, b, kernel.MmadParams(t.rows, t.columns, depth, unit_flag * self._has_unit_flag))
        self._left.free_tensor(a)
        self._right.free_tensor(b)

    def _chunk(self, sums: LocalTensor, reads: tuple[bool, bool], depth: int, is_last: bool) -> None:
        t, chunk = self._t, self._chunks.alloc_tensor(self._dtype)
        for operand, is_read in enumerate(reads):
            if is_read:
                self._read(chunk, operand, depth)
        self._chunks.en_que(chunk)
        chunk = self._chunks.de_que()
        each = round_up(ceil_div(depth, ceil_div(depth, t.slice_depth)), self._s.format.fractal_depth)
        whole, rest = divmod(depth, each)
        if is_last and self._has_unit_flag and not rest:
            whole, rest = whole - 1, each
        _repeat(whole, lambda: self._slice(sums, chunk, each, _MORE))
        if rest:
            self._slice(sums, chunk, rest, _LAST if is_last else _MORE)
        self._chunks.free_tensor(chunk)

    def _fix(self, sums: LocalTensor) -> None:
        """Write the tile with a Fixpipe for each result. Only a plain matrix that is cut has gaps between its rows."""
        s, t, left = self._s, self._t, self._s.result_element_bytes
        is_cut = self._nd2nz[0] and self._columns < s.n
        while left:
            size = max(size for size in _OPERANDS if size <= left)
            left -= size
            mode = _QUANT_MODES.get((self._sums, size), "NoQuant")
            params = kernel.FixpipeParamsV220(
                t.columns, self._rows, t.rows, _pitch(s.n) if is_cut else t.columns, quant_pre=mode, deq_scalar=_ONE,
                unit_flag=(_MORE if left else _LAST) * self._has_unit_flag,
            )  # fmt: skip
            kernel.fixpipe(self._global.view(self._sums if size == 4 else _OPERANDS[size]), sums, params)

    def _piece(self, sums: LocalTensor, fractals: int, pieces: int) -> None:
        """Take a part of the tile through the vector unit."""
        t, family, size = self._t, self._chip.family, self._s.result_element_bytes
        if t.extra_bytes:
            addend = self._addends.alloc_tensor(dtypes.UINT8)
            _copy_bytes(addend, self._global, ceil_div(t.extra_bytes, pieces))
            self._addends.en_que(addend)
        result = self._results.alloc_tensor(dtypes.FLOAT16)
        if not family.has_fixpipe:
            drained = result if size < ACCUMULATOR_BYTES else result.view(self._sums)
            scale = "DEQ" if self._size == 1 and size < ACCUMULATOR_BYTES else "DEQ_NONE"
            how = kernel.DataCopyEnhancedParams("BLOCK_MODE_MATRIX", scale, _HALF_ONE)
            kernel.data_copy_enhanced(drained, sums, kernel.DataCopyParams(1, fractals, 0, 0), how)
        if t.extra_bytes:
            addend = self._addends.de_que()
        repeats = ceil_div(t.vector_cycles, pieces)
        calls = ceil_div(repeats, self._piece_bytes // REGISTER_BYTES)
        _repeat(calls, lambda: kernel.relu(result, result, ceil_div(repeats, calls) * REGISTER_BYTES // 2))
        if t.extra_bytes:
            self._addends.free_tensor(addend)
        self._results.en_que(result)
        result = self._results.de_que()
        if not family.has_fixpipe:
            written = ceil_div(self._rows * t.columns * size, pieces * BLOCK_BYTES)
            kernel.data_copy(self._global.view(dtypes.FLOAT16), result, kernel.DataCopyParams(1, written, 0, 0))
        self._results.free_tensor(result)

    def _drain(self, sums: LocalTensor) -> None:
        t, family = self._t, self._chip.family
        if family.has_split_cores and t.extra_bytes:  # the vector cores' reads take the cube's share of memory
            chunk = self._chunks.alloc_tensor(dtypes.UINT8)
            _copy_bytes(chunk, self._global, t.extra_bytes)
            self._chunks.free_tensor(chunk)
        if family.has_fixpipe:
            self._fix(sums)
        if not family.has_split_cores and (t.extra_bytes or t.vector_cycles or not family.has_fixpipe):
            fractals = t.rows * t.columns // _FRACTAL_SUMS
            pieces = ceil_div(fractals, self._piece_bytes // (_FRACTAL_SUMS * max(self._s.result_element_bytes, 2)))
            _repeat(pieces, lambda: self._piece(sums, ceil_div(fractals, pieces), pieces))

    def _tile(self, reads_held: bool, reads_passing: bool) -> None:
        t = self._t
        reads = (reads_held, reads_passing) if t.order.holds_a else (reads_passing, reads_held)
        sums = self._accumulator if self._has_unit_flag else self._tiles.alloc_tensor(self._sums)
        before = (t.depth - 1) // t.chunk_depth
        _repeat(before, lambda: self._chunk(sums, reads, t.chunk_depth, False), MAX_L1_BUFFERS)
        self._chunk(sums, reads, t.depth - before * t.chunk_depth, True)
        if not self._has_unit_flag:
            self._tiles.en_que(sums)
            sums = self._tiles.de_que()
        self._drain(sums)
        if not self._has_unit_flag:
            self._tiles.free_tensor(sums)

    def _tile_loop(self, tiles: int, reads_held: bool, reads_passing: bool) -> None:
        chunks = ceil_div(self._t.depth, self._t.chunk_depth)
        _repeat(tiles, lambda: self._tile(reads_held, reads_passing), 2 if chunks > 1 else MAX_L1_BUFFERS)

    def _runs(self, tiles: int, reads_passing: bool) -> None:
        """Issue tiles in runs, each of which reads its held stripe once."""
        order = self._t.order
        if order.run == 1 or not order.keeps_held:
            self._tile_loop(tiles, True, reads_passing)
            return

        def run(length: int) -> None:
            self._tile_loop(min(length, 1), True, reads_passing)
            self._tile_loop(length - 1, False, reads_passing)

        _repeat(tiles // order.run, lambda: run(order.run), 2)
        run(tiles % order.run)

    def _matrices(self, tiles: int) -> None:
        """Issue tiles of one product of the batch."""
        first = min(self._t.order.run, tiles) if self._t.order.keeps_passing else tiles
        self._runs(first, True)
        self._runs(tiles - first, False)

    def issue(self) -> None:
        s, t = self._s, self._t
        each = s.stripes(t.rows) * ceil_div(s.n, t.columns)
        if s.format.mantissa_bits:
            kernel.set_hf32_mode(True)
        _repeat(t.waves // each, lambda: self._matrices(each), 2 if each > 1 else MAX_L1_BUFFERS)
        self._matrices(t.waves % each)
        if s.format.mantissa_bits:
            kernel.set_hf32_mode(False)


@kernel.cube
def _product(memory: GlobalTensor, chip: Chip, schedule: CubeSchedule, tiling: Tiling) -> None:
    _Product(chip, schedule, tiling, memory).issue()


@functools.lru_cache(maxsize=4)
def _core_pool(chip: Chip) -> CorePool:
    """Cores to record on. A tape does not depend on the device, so all devices of a chip share them."""
    return CorePool(chip, chip.family.float_modes[0], 1)


def record(chip: Chip, schedule: CubeSchedule, tiling: Tiling) -> PlanTapes:
    shares = [BlockShare((0,), (chip, schedule, tiling))] * tiling.cores
    return Plan(_core_pool(chip), _product, [(dtypes.UINT8, _GLOBAL_BYTES)], shares).demand

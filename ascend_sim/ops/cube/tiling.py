"""Cuts a product into tiles, as a vendor's tiling function does. Its scores only rank the tilings, and time nothing.

The result is cut into tiles that fit L0C, which the cores take in waves. A tile needs one stripe of each operand. Along
k, a stripe reaches L1 in chunks, and L0A or L0B in slices of a chunk.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ascend_sim.chips import Chip
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.cube_costs import window_cycles
from ascend_sim.ops.cube.formats import FRACTAL_ROW_BYTES, FRACTAL_ROWS
from ascend_sim.timing.task_timing import rates

if TYPE_CHECKING:
    from ascend_sim.ops.cube.schedule import CubeSchedule

ACCUMULATOR_BYTES = 4
MAX_L1_BUFFERS = 4  # the 910 has as many event ids
_SIDES = (16, 32, 64, 128, 256, 512, 1024)
_MAX_COLUMNS = 256  # as in the vendor's kernels
_MAX_SLICE_BYTES = 1 << 16  # one load moves at most 255 fractals
_MAX_SLICE_DEPTH, _MAX_CHUNK_DEPTH = 2048, 16384  # within the fields of Mmad and Nd2Nz
_MIN_CHUNKS = 4  # of a core's work, so that loads and products overlap
_REQUEST_BYTES, _MIN_ROW_BYTES = 128, 1024
# Rough costs: of one more core, Mmad, chunk on its way, and copy that reaches DRAM.
_CORE_CYCLES, _SLICE_CYCLES, _CHUNK_CYCLES, _COPY_BYTES = 60, 24, 500, 2048
_MISS_SHARE = 0.5  # of the operands, since what L2 will hold is not known
_OVERLAP_LOSS = 0.1  # of the work that should hide behind the slowest pipe's


class Order(NamedTuple):
    """A core's path through its tiles. It pairs a stripe of one operand with `run` of the other, and then moves on."""

    holds_a: bool
    run: int
    keeps_held: bool
    """Whether the held stripe stays in L1 through its run."""
    keeps_passing: bool
    """Whether the other operand's stripes all stay in L1 after the first run."""


class Tiling(NamedTuple):
    rows: int
    columns: int
    depth: int
    """k, in whole fractals."""
    slice_depth: int
    """The most that a slice may take. Each chunk is cut evenly."""
    chunk_depth: int
    l1_buffers: int
    stripe_bytes: tuple[int, int]
    """What a tile reads of A and of B."""
    order: Order
    waves: int
    cores: int
    extra_bytes: int
    """What the epilogue reads for each tile."""
    vector_cycles: int
    """The epilogue's work on each tile."""


def _sides(length: int, cores: int, l0_bytes: int, units: set[int]) -> list[int]:
    """List tile sides that cut `length` evenly: near each power of two, or into equal parts for the cores."""
    parts = {ceil_div(length, side) for side in _SIDES}
    parts |= {cores, *(round_up(count, cores) for count in parts)}
    whole = round_up(length, FRACTAL_ROWS)
    sides = {min(round_up(ceil_div(length, count), unit), whole) for count in parts for unit in units}
    limit = max(min(l0_bytes // 2, _MAX_SLICE_BYTES) // FRACTAL_ROW_BYTES, FRACTAL_ROWS)
    return [side for side in sides if side <= limit]


def _usable_cores(chip: Chip, images: int) -> int:
    """The generated convolutions of the chips with UB fusion first cut the batch into equal parts, then each part."""
    cores = chip.cube_cores
    parts = max(count for count in range(1, cores + 1) if images % count == 0) if chip.family.has_ub_fusion else 1
    return cores // parts * parts


def _path(holds_a: bool, held_bytes: int, passing_bytes: int, passing: int, tiles: int, room: int) -> tuple[int, Order]:
    """Return the bytes that a core loads on this path. `passing` counts stripes, and each operand has `room` in L1."""
    run = min(passing, tiles)
    order = Order(holds_a, run, held_bytes <= room, passing * passing_bytes <= room)
    held_loads = ceil_div(tiles, run) if order.keeps_held else tiles
    return held_loads * held_bytes + (run if order.keeps_passing else tiles) * passing_bytes, order


def _waste(piece_bytes: int, row_bytes: int) -> float:
    """How much more than its bytes a piece of each row costs, since requests are whole and aligned."""
    if piece_bytes >= row_bytes:
        return 1
    return 1 + (piece_bytes % _REQUEST_BYTES > 0) + _REQUEST_BYTES / 2 / piece_bytes


class _Chooser:
    def __init__(self, chip: Chip, s: CubeSchedule, extra_bytes: int, vector_cycles: int) -> None:
        self._chip, self._s, self._extra_bytes, self._vector_cycles = chip, s, extra_bytes, vector_cycles
        self._size, self._depth = s.format.element_bytes, round_up(max(s.k, 1), s.format.fractal_depth)
        self._nd2nz, (a_turned, b_turned) = s.nd2nz(chip), s.transposed or (False, False)
        self._is_plain = any(self._nd2nz)
        # Whether a tile takes only a part of each of the operand's rows.
        self._cuts = self._nd2nz[0] and a_turned, self._nd2nz[1] and not b_turned
        self._rates, self._l0b_rate = rates(chip), chip.timing("l0b_bytes_per_cycle")
        by_bytes = chip.timing("l0c_bytes_per_cycle") / s.result_element_bytes
        self._drain_rate = min(chip.timing("l0c_elements_per_cycle"), by_bytes)
        self._cores = _usable_cores(chip, s.gather.images)
        taps, _, _, stride, width, _ = s.gather
        self._l0a_rate = chip.timing("l0a_bytes_per_cycle")
        if taps > 1:  # im2col slows with the stride, and with the rows of the image that a fractal spans
            fractal = FRACTAL_ROWS * FRACTAL_ROW_BYTES
            spanning = min(2 * FRACTAL_ROWS / width, chip.timing("window_span_cycles"))
            self._l0a_rate = fractal / min(stride * window_cycles(chip) + spanning, 16)
        self._dram_rate = min(chip.timing("cube_dram_bytes_per_cycle"), self._rates.cube_read_rate)

    def _slice_depth(self, rows: int, columns: int) -> int:
        """The deepest slice of which two fit."""
        chip, unit = self._chip, self._s.format.fractal_depth
        each = min(chip.l0a_bytes // rows, chip.l0b_bytes // columns, chip.l1_bytes // (rows + columns)) // 2
        fitting = min(min(each, _MAX_SLICE_BYTES // max(rows, columns)) // self._size, _MAX_SLICE_DEPTH)
        return max(fitting // unit, 1) * unit

    def _chunk_depth(self, slice_depth: int, tile_bytes: int, waves: int) -> int:
        """An even cut of k, in whole requests, of which two chunks fit L1."""
        depth, unit = self._depth, _REQUEST_BYTES // self._size
        fitting = min(self._chip.l1_bytes // 2 * depth // tile_bytes, _MAX_CHUNK_DEPTH)
        if unit > fitting:
            return min(slice_depth, depth)
        wanted = min(ceil_div(_MIN_CHUNKS, waves), depth * self._size // _MIN_ROW_BYTES if self._is_plain else depth)
        chunks = max(ceil_div(depth, fitting // unit * unit), wanted)
        return min(round_up(ceil_div(depth, chunks), unit), depth)

    def tiling(self, rows: int, columns: int) -> tuple[Tiling, int]:
        """Return the tiling with this tile, and the bytes that it loads on a core."""
        chip, s, depth, (taps, pixels_per_row, halo) = self._chip, self._s, self._depth, self._s.gather[:3]
        down, across, room = s.stripes(rows), ceil_div(s.n, columns), chip.l1_bytes // 2
        tiles = s.batch * down * across
        waves, height, line = ceil_div(tiles, self._cores), min(rows, s.m), depth * self._size
        a, b = int(min(height * taps, height * pixels_per_row + halo) * line) // taps, min(columns, s.n) * line
        span = min(waves, down * across)  # another product of the batch has other operands
        loaded, order = min(_path(True, a, b, across, span, room), _path(False, b, a, down, span, room))
        slice_depth = self._slice_depth(rows, columns)
        unit = s.format.fractal_depth  # Nd2Nz pads each row to a fractal's width
        in_l1 = (round_up(rows, unit) + round_up(columns, unit)) * line if any(self._cuts) else a + b
        chunk_depth = self._chunk_depth(slice_depth, in_l1, waves)
        needed = max(in_l1 * chunk_depth // depth, max(rows, columns) * min(slice_depth, depth) * self._size)
        buffers = max(min(chip.l1_bytes // needed, MAX_L1_BUFFERS), 2)
        return Tiling(
            rows, columns, depth, slice_depth, chunk_depth, buffers, (a, b), order, waves, ceil_div(tiles, waves),
            ceil_div(self._extra_bytes, tiles), ceil_div(self._vector_cycles, waves),
        ), loaded * waves // span  # fmt: skip

    def _reading(self, t: Tiling, loaded: int, chunks: int) -> float:
        s, size, shared, (a, b) = self._s, self._size, self._rates, t.stripe_bytes
        along_k = _waste(t.chunk_depth * size, s.k * size)
        a_waste = _waste(t.rows * size, s.m * size) if self._cuts[0] else along_k if self._nd2nz[0] else 1
        b_waste = _waste(t.columns * size, s.n * size) if self._cuts[1] else along_k if self._nd2nz[1] else 1
        loaded += t.extra_bytes * t.waves
        missed = min(_MISS_SHARE * (s.a_bytes + s.b_bytes + self._extra_bytes) / t.cores, loaded)
        from_dram = missed * (1 + min(chunks * _COPY_BYTES / loaded, 1)) / shared.dram_rate
        together = t.cores * (from_dram + (loaded - missed) / shared.l2_read_rate)
        alone = max(missed / self._dram_rate, loaded / shared.cube_read_rate)
        return max(together, alone) * (a * a_waste + b * b_waste) / (a + b)

    def score(self, t: Tiling, loaded: int) -> float:
        """Roughly the cycles of the slowest pipe, and of the pipeline's two ends."""
        chip, s, shared, out_size = self._chip, self._s, self._rates, self._s.result_element_bytes
        sums, chunks = t.rows * t.columns, t.waves * ceil_div(t.depth, t.chunk_depth)
        slices = ceil_div(t.depth, t.chunk_depth) * ceil_div(t.chunk_depth, t.slice_depth)
        products = sums * t.depth / s.format.macs_per_cycle + slices * _SLICE_CYCLES
        loads = t.depth * self._size * (t.rows / self._l0a_rate + t.columns / self._l0b_rate)
        working = max(products, loads) + min(products, loads) * (_OVERLAP_LOSS + 1 / (slices * t.waves))
        emptying = sums / self._drain_rate
        if not chip.family.has_fixpipe and 2 * sums * ACCUMULATOR_BYTES > chip.l0c_bytes:
            working += emptying  # with no unit flag, M waits for its one accumulator
        waste = _waste(t.columns * out_size, s.n * out_size) if self._nd2nz[0] else 1
        written = min(t.rows, s.m) * t.columns * out_size * waste
        writing = written / min(shared.core_write_rate, shared.l2_write_rate / t.cores)
        draining = max(emptying + t.vector_cycles, writing)

        reading, working = self._reading(t, loaded, chunks), working * t.waves
        feeding = max(reading, working, (reading + working + chunks * _CHUNK_CYCLES) / t.l1_buffers)
        slowest = max(feeding + draining, feeding / t.waves + draining * t.waves)
        starts = t.cores * (_CORE_CYCLES + t.waves * _MISS_SHARE * min(written, _COPY_BYTES) / shared.dram_rate)
        return slowest + min(reading, working) * (_OVERLAP_LOSS + 1 / chunks) + starts

    def tiles(self) -> list[tuple[int, int]]:
        chip, s, whole = self._chip, self._s, {FRACTAL_ROWS}
        aligned = whole | {_REQUEST_BYTES // size for size in (self._size, 2) if self._is_plain}
        heights = _sides(s.m // s.gather.images, self._cores, chip.l0a_bytes, aligned if self._cuts[0] else whole)
        widths = [side for side in _sides(s.n, self._cores, chip.l0b_bytes, aligned) if side <= _MAX_COLUMNS]
        limit = max(chip.l0c_bytes // ACCUMULATOR_BYTES, FRACTAL_ROWS**2)
        return [(rows, columns) for rows in heights for columns in widths if rows * columns <= limit]


def choose(chip: Chip, schedule: CubeSchedule, extra_bytes: int, vector_cycles: int) -> Tiling:
    chooser = _Chooser(chip, schedule, extra_bytes, vector_cycles)
    tilings = (chooser.tiling(*tile) for tile in chooser.tiles())
    return min((chooser.score(tiling, loaded), tiling) for tiling, loaded in tilings)[1]

"""Grouped and quantised products: a `CubeSchedule`, and the vector work around it, as in the vendor's ops-nn."""

from __future__ import annotations

from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import FLOAT32, INT8, DType
from ascend_sim.integers import ceil_div
from ascend_sim.ops.common.placement import place
from ascend_sim.ops.cube import CubeSchedule
from ascend_sim.ops.cube.formats import Format, format_of
from ascend_sim.ops.transformer.phases import Phase, Phases, hands_over_through_l2
from ascend_sim.ops.transformer.sweeps import Sweep, over_rows
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost

DEQUANT_PASSES = 4  # cast, the scales of the column and of the row, cast
_WIDENING_PASSES = 2  # cast, add and multiply, most in half floats
_SPLITTING_PASSES = 10  # a row's maximum, and a scaling, a rounding and a remainder for each part
_MAX_SPLIT_ROWS, _PARTS = 64, 2
_BASE_M, _BASE_N = 128, 256  # the vendor's tile
_WEIGHT_TILE = 256 * 512  # the elements that a core hands over at once


class Product(NamedTuple):
    """`batch` products of activations [m, k] and weights [k, n]."""

    batch: int
    m: int
    n: int
    k: int
    dtype: DType
    weight_bits: int
    result_bytes: int
    """Of the whole result, which an epilogue may narrow."""
    transposed: tuple[bool, bool] = (False, False)
    plain: tuple[bool, bool] | None = None
    """As in `CubeSchedule`."""
    passes: int = 0
    """The vector unit's float32 instructions on each sum."""
    groups: int = 1
    """The parts of k in which the weights have scales of their own."""

    @property
    def input_bytes(self) -> int:
        return self.dtype.nbytes(self.batch * self.m * self.k)

    @property
    def weight_bytes(self) -> int:
        return ceil_div(self.batch * self.k * self.n * self.weight_bits, 8)


def experts_in_use(experts: int, rows: int) -> int:
    """The expected number of experts that get a row, if each row picks one at random."""
    return max(round(experts * (1 - (1 - 1 / experts) ** rows)), 1)


def format_by_width(chip: Chip, dtype: DType) -> Format:
    """The cube is as fast for all types of one width. One that lacks float32 would work in float16."""
    is_wide = dtype.bits > 16 and place(chip, "MatMul", FLOAT32).engine == "AI_CORE"
    return format_of(chip, INT8 if dtype.bits <= 8 else FLOAT32 if is_wide else dtypes.FLOAT16)


def _on_cube(device: Device, p: Product) -> list[Phase]:
    """The product of operands of one width, and its epilogue. A 4-bit product is an 8-bit one of half the depth."""
    chip, sums, depth = device.chip, p.batch * p.m * p.n, ceil_div(p.k * min(p.dtype.bits, 8), 8)
    is_apart = bool(p.passes) and hands_over_through_l2(chip)
    schedule = CubeSchedule(
        p.batch, p.m, p.n, depth, format_by_width(chip, p.dtype), p.input_bytes, p.weight_bytes,
        4 if is_apart else min(ceil_div(p.result_bytes, sums), 4), transposed=p.transposed, plain=p.plain,
        vector_passes=0 if is_apart else 2 * p.passes,
    )  # fmt: skip
    cube = Phase(schedule.cost(device).demand, p.input_bytes + p.weight_bytes, 0 if is_apart else p.result_bytes)
    if p.dtype.bits == 8 and schedule.nd2nz(chip)[1] and not p.transposed[1]:
        tiles = p.batch * ceil_div(p.m, _BASE_M) * ceil_div(p.n, _BASE_N)
        cube = cube._replace(int8_rows=ceil_div(tiles, chip.cube_cores) * p.k * min(p.n, _BASE_N) // _BASE_N)
    if not is_apart:
        return [cube]
    # Both units are bound by their traffic through L2, so neither hides the other.
    rows = p.batch * p.m
    row = Sweep(FLOAT32.nbytes(p.n), ceil_div(p.result_bytes, rows), p.n, p.passes)
    return [cube, Phase(over_rows(chip, rows, row), 0, p.result_bytes, tiles=1)]


def _split_activations(device: Device, p: Product) -> list[Phase]:
    """Cut the activations into integer parts as narrow as the weights, and add up the parts' products (MSD).

    Each group of the weights is a product of its own, since its sums are scaled before they are added.
    """
    narrow = p._replace(
        batch=p.batch * p.groups, m=_PARTS * p.m, k=ceil_div(p.k, p.groups),
        dtype=INT8 if p.weight_bits == 8 else dtypes.of("int4"), passes=p.passes or DEQUANT_PASSES,
    )  # fmt: skip
    rows = p.batch * p.m
    row = Sweep(p.dtype.nbytes(p.k), narrow.input_bytes // rows, p.k, _SPLITTING_PASSES)
    cube, *rest = _on_cube(device, narrow)
    return [Phase(over_rows(device.chip, rows, row), p.input_bytes), cube._replace(read_bytes=p.weight_bytes), *rest]


def _widened_weights(device: Device, p: Product) -> list[Phase]:
    """The vector unit widens the weights tile by tile, while the cube multiplies the tiles before."""
    chip, wide = device.chip, p._replace(weight_bits=p.dtype.bits)
    through_l2, count = hands_over_through_l2(chip), p.batch * p.k * p.n
    passes = _WIDENING_PASSES * (2 if p.dtype is dtypes.BFLOAT16 and through_l2 else 1)  # it computes in float32
    row = Sweep(ceil_div(p.n * p.weight_bits, 8), p.dtype.nbytes(p.n) * through_l2, p.n, passes)
    cube, *rest = _on_cube(device, wide)
    tiles = ceil_div(count, _WEIGHT_TILE * chip.cube_cores)
    widening = Phase(over_rows(chip, p.batch * p.k, row), p.weight_bytes)
    return [widening, cube._replace(read_bytes=p.input_bytes, tiles=tiles), *rest]


def _splits(chip: Chip, p: Product) -> bool:
    is_small = p.m <= _MAX_SPLIT_ROWS and not (p.groups > 1 and p.weight_bits == 8)
    return hands_over_through_l2(chip) and p.weight_bits <= 8 and (p.dtype.bits == 8 or is_small)


def phases(device: Device, p: Product) -> list[Phase]:
    if p.weight_bits >= p.dtype.bits:
        return _on_cube(device, p)
    return _split_activations(device, p) if _splits(device.chip, p) else _widened_weights(device, p)


def cost(device: Device, *products: Product) -> Cost:
    """The cost of one kernel that computes these in turn. Every size must be at least 1."""
    return Cost(device.chip, Phases(tuple(phase for each in products for phase in phases(device, each))))

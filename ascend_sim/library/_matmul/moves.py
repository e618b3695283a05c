"""The copies that take an operand to L1, and the loads that take a base block from there to L0."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import KernelError
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa import cube
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.encoder import encoded
from ascend_sim.launch.tensors import KernelTensor, LocalTensor
from ascend_sim.library._matmul.budget import Side
from ascend_sim.library._matmul.records import SIDE, c0_of

_MAX_FIELD, _MAX_ROWS = 0xFFFF, 16384


class Extent(NamedTuple):
    """A part of a stored matrix."""

    row: int
    column: int
    rows: int
    columns: int


def nd_to_l1(dst: LocalTensor, dst_pitch: int, src: KernelTensor, pitch: int, part: Extent) -> None:
    _rows_to_l1(dst, dst_pitch, src[part.row * pitch + part.column :], pitch, part.rows, part.columns)


@encoded
def _rows_to_l1(dst: LocalTensor, dst_pitch: int, src: KernelTensor, pitch: int, rows: int, columns: int) -> None:
    if dtype_of(src).bits < 8:
        dst, src, columns, pitch = dst.view(dtypes.UINT8), src.view(dtypes.UINT8), ceil_div(columns, 2), pitch // 2
    is_narrow = pitch > _MAX_FIELD and not cube.has(current_block().host.chip, "wide_nd2nz")
    step, c0 = 1 if is_narrow else _MAX_ROWS, c0_of(dtype_of(src))
    for row in range(0, rows, step):
        params = kernel.Nd2NzParams(
            1, min(step, rows - row), columns, 0, columns if is_narrow else pitch, dst_pitch, 1, 0
        )
        kernel.data_copy(dst[row * c0 :], src[row * pitch :], params)


def nz_to_l1(dst: LocalTensor, dst_pitch: int, src: KernelTensor, pitch: int, part: Extent) -> None:
    c0 = c0_of(dtype_of(src))
    src, strips = src[part.column * pitch + part.row * c0 :], ceil_div(part.columns, c0)
    copy_strips(dst, dst_pitch, src, pitch, strips, part.rows)


@encoded
def copy_strips(dst: KernelTensor, dst_pitch: int, src: KernelTensor, pitch: int, strips: int, blocks: int) -> None:
    """The pitches count blocks."""
    dst, src = dst.view(dtypes.UINT8), src.view(dtypes.UINT8)
    if 0 <= pitch - blocks <= _MAX_FIELD:
        kernel.data_copy(dst, src, kernel.DataCopyParams(strips, blocks, pitch - blocks, dst_pitch - blocks))
        return
    for at in range(0, strips * BLOCK_BYTES, BLOCK_BYTES):
        kernel.data_copy(dst[at * dst_pitch :], src[at * pitch :], blocks * BLOCK_BYTES)


def row_to_l1(dst: LocalTensor, src: KernelTensor, count: int) -> None:
    """Copy exactly `count` elements, and pad them to a block with zeros."""
    halves = dtype_of(src).nbytes(count) // 2
    kernel.data_copy(
        dst.view(dtypes.FLOAT16), src.view(dtypes.FLOAT16), kernel.Nd2NzParams(1, 1, halves, 0, halves, 1, 1, 0)
    )


def zero_blocks(dst: LocalTensor, count: int, blocks: int, pitch: int) -> None:
    if count and blocks:
        kernel.fill(dst.view(dtypes.UINT16), kernel.InitConstValueParams(count, blocks, pitch - blocks, 0))


class Load(NamedTuple):
    """One call. The offsets count elements, from the base block's first in L1."""

    call: Callable[..., None]
    dst: int
    src: int
    params: Any


@functools.lru_cache(maxsize=1024)
def loads(chip: Chip, side: Side, is_left: bool, outer: int, k: int, pitch: int) -> tuple[Load, ...]:
    """Load a block of a chunk whose strips have `pitch` rows. `outer` is in whole `side.outer_unit`."""
    c0 = c0_of(side.dtype)
    has_gaps = is_left and outer > SIDE and round_up(k, c0) < round_up(k, side.k_unit) and c0 < SIDE
    if has_gaps and not (cube.has(chip, "k_direction_align") or cube.has(chip, "nz_left_operand")):
        what = f"on {chip.name}, the simulator's Matmul has no transposed float32 A whose last block is {k} deep"
        raise KernelError(what, "unsupported")
    k = round_up(k, side.k_unit) // (1 + side.is_sparse)
    rows, columns = (k, outer) if side.k_is_rows else (outer, k)
    down, strips, src_pitch = rows // SIDE, columns // c0, pitch // SIDE
    if cube.has(chip, "load_as_v2"):
        whole = kernel.LoadData2DParamsV2(0, 0, down, strips, src_pitch, outer // SIDE, side.k_is_rows)
        return (Load(kernel.load_data, 0, 0, whole),)
    if side.k_is_rows and c0 > SIDE:
        return _by_squares(is_left, c0, outer, k, pitch)
    if is_left or side.k_is_rows:
        window = kernel.LoadData3DParamsV2(
            l1_h=1, l1_w=pitch, channel_size=columns, k_extension=columns, m_extension=rows,
            en_transpose=side.k_is_rows and is_left,
        )  # fmt: skip
        return (Load(kernel.load_data, 0, 0, window),)
    if pitch == outer:
        return (Load(kernel.load_data, 0, 0, kernel.LoadData2DParams(0, down * strips, 1)),)
    strip = kernel.LoadData2DParams(0, down, 1)
    return tuple(Load(kernel.load_data, at * outer, at * pitch, strip) for at in range(0, k, c0))


@encoded
def load_block(dst: LocalTensor, src: LocalTensor, side: Side, is_left: bool, outer: int, k: int, pitch: int) -> None:
    for call, to, at, params in loads(current_block().host.chip, side, is_left, outer, k, pitch):
        call(dst[to:], src[at:], params)


def _by_squares(is_left: bool, side: int, outer: int, k: int, pitch: int) -> tuple[Load, ...]:
    call, fractals = kernel.load_data_with_transpose, side // SIDE
    if is_left:
        along_k = kernel.LoadData2dTransposeParams(0, k // side, 1, 0, k // side - 1)
        return tuple(Load(call, at * k, at * pitch, along_k) for at in range(0, outer, side))
    along_n = kernel.LoadData2dTransposeParams(0, outer // side, pitch // side, fractals - 1, 0)
    return tuple(Load(call, at * outer, at * side, along_n) for at in range(0, k, side))

"""DropOut and SelectWithBytesMask, which replace some elements by a scalar."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ascend_sim import dtypes, micro
from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import pieces, round_up
from ascend_sim.isa import scalars
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.isa.scalars import Bits, Scalar
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, TmpSize, has_registers, helper, ordered, refusal, require, routine
from ascend_sim.library._tiles import elements, registers
from ascend_sim.library._tiles.grids import Grid, per_repeat
from ascend_sim.library._tiles.registers import Masks

__all__ = ["drop_out", "get_drop_out_max_min_tmp_size", "get_select_max_min_tmp_size", "select_with_bytes_mask"]

_BY_SCALAR = "VSEL_TENSOR_SCALAR_MODE"
_COMPARED_AS = {
    8: (dtypes.UINT8, dtypes.FLOAT16),
    16: (dtypes.INT16, dtypes.FLOAT16),
    32: (dtypes.INT32, dtypes.FLOAT32),
}


@micro.vector_function
def _in_registers(
    dst: LocalTensor, src: LocalTensor, flags: LocalTensor, rows: int, width: int, flag_pitch: int, other: Bits,
    keeps: str,
) -> None:  # fmt: skip
    """Elements and flags share lanes of the wider type."""
    lane = dtypes.UNSIGNED_OF_BITS[max(dtype_of(src).bits, dtype_of(flags).bits)]
    values, chosen, masks = micro.RegTensor(lane), micro.MaskReg(), Masks(lane)
    flag, filler = micro.RegTensor(lane), micro.RegTensor(lane)
    micro.duplicate(filler, other)
    for row in range(rows):
        for at, count in pieces(width, per_repeat(lane)):
            registers.load_widened(values, src, row * width + at)
            registers.load_widened(flag, flags, row * flag_pitch + at)
            micro.compares(chosen, flag, 0, masks[count], keeps)
            micro.select(values, values, filler, chosen)
            registers.store_narrowed(dst[row * width + at :], values, masks[count])


def _by_flags(
    dst: LocalTensor, src: LocalTensor, flags: Grid, rows: int, width: int, other: Scalar, keeps: str,
    scratch: LocalTensor | None,
) -> None:  # fmt: skip
    """Keep the elements whose flag compares with 0 as `keeps` says."""
    if flags.pitch == width or rows == 1:
        rows, width = 1, rows * width
    elif flags.pitch < width:
        raise refusal(f"a row of the mask has {flags.pitch} elements, fewer than the source's {width}", "out-of-range")
    else:
        elements.require_blocks(dtype_of(src), width, "a row")
        elements.require_blocks(dtype_of(flags.tensor), flags.pitch, "a row of the mask")
    if has_registers():
        out, x, mask = map(elements.as_bits, (dst, src, flags.tensor))
        _in_registers(out, x, mask, rows, width, flags.pitch, Bits(current_block().scalar(other, dtype_of(dst))), keeps)
        return
    space, (integer, number) = Scratch(scratch), _COMPARED_AS[dtype_of(flags.tensor).bits]
    lanes = per_repeat(number)  # a compare takes whole repeats
    step = min(max((space.size - BLOCK_BYTES) // (REGISTER_BYTES + lanes // 8), 1) * lanes, round_up(width, lanes))
    numbers, bits = space.take(number, step), space.take(dtypes.UINT8, step // 8)
    for row in range(rows):
        for at, count in pieces(width, step or 1):
            if count % lanes:
                ordered.duplicate(numbers[count - count % lanes :], 0, lanes)
            ordered.cast(numbers, flags.at(row, at).view(integer), "NONE", count)
            ordered.compares(bits, numbers, 0, keeps, round_up(count, lanes))
            ordered.select(dst[row * width + at :], bits, src[row * width + at :], other, _BY_SCALAR, count)


@routine({"310P A2 950": "float16 float32"})
def select_with_bytes_mask(
    dst: LocalTensor, a: LocalTensor | Scalar, b: LocalTensor | Scalar, mask: LocalTensor, shape: Sequence[int],
    scratch: LocalTensor | None = None, *, mask_pitch: int | None = None,
) -> None:  # fmt: skip
    """`a` where an element of the mask is 0, and `b` elsewhere. One of the two is a scalar."""
    src, other, keeps = (a, b, "EQ") if isinstance(a, LocalTensor) else (b, a, "NE")
    if not isinstance(src, LocalTensor) or isinstance(other, LocalTensor):
        raise refusal("of the two sources, one is a tensor and the other a scalar")
    elements.common_type(dst, src)
    require({"310P A2 950": "bool int8 uint8 int16 uint16 int32 uint32"}, mask, "the mask")
    rows, width = elements.matrix(shape)
    _, pitch = elements.extents((rows, width if mask_pitch is None else mask_pitch))
    _by_flags(dst, src, Grid(mask, pitch), rows, width, other, keeps, scratch)


@routine({"910 310P 310B A2": "float16 float32", "950": "float16 bfloat16 float32"})
def drop_out(
    dst: LocalTensor, src: LocalTensor, mask: LocalTensor, keep_prob: float, shape: Sequence[int],
    scratch: LocalTensor | None = None, *, mask_pitch: int | None = None, by_bits: bool | None = None,
) -> None:  # fmt: skip
    """src / keep_prob where the mask is set, and 0 elsewhere. A row of the mask takes `mask_pitch` bytes.

    The mask has a bit for each element if its rows are the shorter, and otherwise a byte, unless `by_bits` says.
    """
    dtype, (rows, width) = elements.common_type(dst, src), elements.matrix(shape)
    require({"910 310P 310B A2 950": "uint8"}, mask, "the mask")
    _, pitch = elements.extents((rows, width if mask_pitch is None else mask_pitch))
    if not 0 < keep_prob <= 1:
        raise refusal(
            f"the probability of keeping an element is above 0 and at most 1, not {keep_prob}", "out-of-range"
        )
    if not (pitch < width if by_bits is None else by_bits):
        _by_flags(dst, src, Grid(mask, pitch), rows, width, 0, "NE", scratch)
    elif 8 * pitch == width or rows == 1:
        ordered.select(dst, mask, src, 0, _BY_SCALAR, rows * width)
    else:
        elements.require_blocks(dtype, width, "a row")
        elements.require_blocks(dtypes.UINT8, pitch, "a row of the mask")
        for row in range(rows):
            ordered.select(dst[row * width :], mask[row * pitch :], src[row * width :], 0, _BY_SCALAR, width)
    ordered.muls(dst, dst, Bits(scalars.to_bits(np.float32(1) / np.float32(keep_prob), dtype)), rows * width)


@helper
def get_drop_out_max_min_tmp_size(
    chip: Chip, shape: Sequence[int], type_size: int, is_reuse_source: bool = False
) -> TmpSize:
    return TmpSize(max(8 * math.prod(shape), 2 * REGISTER_BYTES), 2 * REGISTER_BYTES)


@helper
def get_select_max_min_tmp_size(
    chip: Chip, a_shape: Sequence[int], b_shape: Sequence[int], mask_shape: Sequence[int], mask_type_size: int,
    is_reuse_mask: bool = True,
) -> TmpSize:  # fmt: skip
    shape = max(a_shape, b_shape, key=math.prod)  # the other is a scalar
    count = math.prod(shape)
    is_copied = not is_reuse_mask and tuple(mask_shape[-1:]) not in (tuple(shape[-1:]), (1,))
    copied = round_up(count * mask_type_size, BLOCK_BYTES) * is_copied
    return TmpSize(*(max(2 * round_up(step, BLOCK_BYTES) + 512, 1024) + copied for step in (count, min(count, 4096))))

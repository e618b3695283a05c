"""The scratch space of the quantisation calls. These are the vendor's figures, and ours work within them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.library._common import TmpBufferFactor, TmpSize, helper

__all__ = [
    "get_ascend_anti_quant_max_min_tmp_size",
    "get_ascend_anti_quant_tmp_buffer_factor_size",
    "get_ascend_dequant_max_min_tmp_size",
    "get_ascend_dequant_tmp_buffer_factor_size",
    "get_ascend_quant_max_min_tmp_size",
    "get_ascend_quant_tmp_buffer_factor_size",
]

_SPARE_FLOATS = (REGISTER_BYTES + BLOCK_BYTES) // 4


@helper
def get_ascend_quant_max_min_tmp_size(chip: Chip, shape: Sequence[int], type_size: int) -> TmpSize:
    return TmpSize(max(round_up(2 * math.prod(shape), BLOCK_BYTES), 2 * REGISTER_BYTES), 2 * REGISTER_BYTES)


@helper
def get_ascend_quant_tmp_buffer_factor_size(chip: Chip) -> TmpBufferFactor:
    return TmpBufferFactor(2)


def _row_length(shape: Sequence[int]) -> int:
    if len(shape) not in (1, 2):
        raise invalid_argument(f"a dequantisation takes a shape of one or two sizes, not {shape}")
    return shape[-1]


@helper
def get_ascend_dequant_max_min_tmp_size(chip: Chip, shape: Sequence[int], type_size: int) -> TmpSize:
    width = _row_length(shape)
    return TmpSize(*(4 * (_SPARE_FLOATS + width + count) for count in (math.prod(shape), width)))


@helper
def get_ascend_dequant_tmp_buffer_factor_size(chip: Chip, shape: Sequence[int]) -> TmpBufferFactor:
    width = _row_length(shape)
    return TmpBufferFactor(1, _SPARE_FLOATS + width) if len(shape) == 2 else TmpBufferFactor(2, _SPARE_FLOATS)


@helper
def get_ascend_anti_quant_tmp_buffer_factor_size(
    chip: Chip, shape: Sequence[int], scale_shape: Sequence[int], is_transpose: bool, to_float16: bool
) -> TmpBufferFactor:
    scales = math.prod(scale_shape)
    if to_float16 or scales == 1:
        return TmpBufferFactor(int(not to_float16))
    return TmpBufferFactor(0, 320 * scales if is_transpose else 8 * scales + REGISTER_BYTES * shape[0])


@helper
def get_ascend_anti_quant_max_min_tmp_size(
    chip: Chip, shape: Sequence[int], scale_shape: Sequence[int], is_transpose: bool, to_float16: bool
) -> TmpSize:
    copies, extra = get_ascend_anti_quant_tmp_buffer_factor_size(chip, shape, scale_shape, is_transpose, to_float16)
    return TmpSize(4 * math.prod(shape), 4 * REGISTER_BYTES) if copies else TmpSize(extra, extra)

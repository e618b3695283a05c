"""Brings a scalar, or one value per row from global memory, into UB in a form that can be broadcast."""

from __future__ import annotations

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import ceil_div
from ascend_sim.isa import catalogue, scalars
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.library._tiles.grids import BLOCKS_PER_REPEAT, MAX_REPEATS, repeat_batches
from ascend_sim.ops.common import tiling

_EVEN_LANES = 0x5555555555555555
MAX_VALUES = MAX_REPEATS * BLOCKS_PER_REPEAT


def duplicate(dst: LocalTensor, value: scalars.Scalar, count: int) -> None:
    """`kernel.duplicate` for 16 bits or more. 64-bit values are written by word, in whole repeats."""
    bits = scalars.to_bits(value, dtype_of(dst))
    if dtype_of(dst).bits < 64:
        kernel.duplicate(dst.view(dtypes.UNSIGNED_OF_BITS[dtype_of(dst).bits]), bits, count)
        return
    for first, repeats in repeat_batches(ceil_div(dtype_of(dst).nbytes(count), REGISTER_BYTES)):
        words = dst.view(dtypes.UINT8)[first * REGISTER_BYTES :].view(dtypes.UINT32)
        kernel.duplicate(words, bits & 0xFFFFFFFF, repeat=repeats, mask=(_EVEN_LANES, 0))
        kernel.duplicate(words, bits >> 32, repeat=repeats, mask=(_EVEN_LANES << 1, 0))


def _has_brcb(chip: Chip, dtype: DType) -> bool:
    return dtypes.UNSIGNED_OF_BITS[dtype.bits] in catalogue.tensor_instructions(chip.family.instruction_set)["brcb"]


def can_broadcast_values(chip: Chip, dtype: DType) -> bool:
    """Whether the chip can fill a block with one element without its scalar unit."""
    return 8 <= dtype.bits <= 64 and (_has_brcb(chip, dtype) or dtype.bits <= chip.family.copy_pad_bits)


def value_bytes(count: int) -> int:
    """The bytes for `count` values, a block each. Brcb writes eight blocks at a time."""
    return ceil_div(count, BLOCKS_PER_REPEAT) * REGISTER_BYTES


def load_values(staged: LocalTensor, src: GlobalTensor, count: int) -> None:
    """Load `count` elements for `values_as_blocks`."""
    if _has_brcb(current_block().host.chip, dtype_of(src)):
        tiling.move(staged, src, count)
    else:  # DataCopyPad pads a burst's last block with its first element
        kernel.data_copy_pad(staged, src, kernel.DataCopyExtParams(count, dtype_of(src).nbytes(1)))


def values_as_blocks(scratch: LocalTensor, staged: LocalTensor, count: int) -> LocalTensor:
    """Expand each loaded value to a block, on the vector pipe. Return the tensor with the blocks."""
    if not _has_brcb(current_block().host.chip, dtype_of(staged)):
        return staged
    lane = dtypes.UNSIGNED_OF_BITS[dtype_of(staged).bits]
    kernel.brcb(scratch.view(lane), staged.view(lane), ceil_div(count, BLOCKS_PER_REPEAT))
    return scratch

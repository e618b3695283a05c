"""Small tensor-level steps on exact numbers of elements, and the checks of a routine's extents."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import pieces
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.isa.scalars import Scalar
from ascend_sim.kernel._repeats import same_type
from ascend_sim.kernel._shuffles import compact
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import ordered, refusal
from ascend_sim.library._common.routines import current_call, vector_barrier
from ascend_sim.library._tiles.grids import MAX_REPEATS, MAX_STRIDE, Grid, per_block, per_repeat

EVEN, ODD, FIRST_OF_FOUR, SECOND_OF_FOUR, EVERY = 1, 2, 3, 4, 7
"""The patterns of `pack`."""


def extents(sizes: Sequence[int], what: str = "the shape") -> tuple[int, ...]:
    """Check a shape. One that no tensor in UB can have would otherwise issue instructions without end."""
    if not isinstance(sizes, list | tuple):
        raise refusal(f"{what} is a tuple of sizes, not {sizes!r}")
    checked = tuple(whole(size, f"a size in {what}") for size in sizes)
    if math.prod(checked) > 2 * current_block().host.chip.ub_bytes:
        raise refusal(f"{what} is {checked}, which is more than UB holds", "out-of-bounds")
    return checked


def matrix(shape: Sequence[int]) -> tuple[int, int]:
    sizes = extents(shape)
    if len(sizes) != 2:
        raise refusal(f"{current_call().name} takes a shape of two sizes, not {sizes}")
    return sizes[0], sizes[1]


def common_type(*tensors: LocalTensor) -> DType:
    same_type(current_block(), current_call().name, *tensors)
    return dtype_of(tensors[0])


def require_blocks(dtype: DType, count: int, what: str) -> None:
    if count * dtype.bits % (8 * BLOCK_BYTES):
        raise refusal(
            f"{what} of {current_call().name} must be a multiple of {BLOCK_BYTES} bytes, but is {count} {dtype} "
            f"elements. Pad it to a multiple of {per_block(dtype)}",
            "misaligned",
        )


def as_bits(tensor: LocalTensor) -> LocalTensor:
    return tensor.view(dtypes.UNSIGNED_OF_BITS[dtype_of(tensor).bits])


def hand_over(event: str) -> None:
    """Make the event's second pipe wait for its first, with an id that the caller does not hold."""
    event_id = kernel.TPipe().fetch_event_id(event)
    kernel.set_flag(event, event_id)
    kernel.wait_flag(event, event_id)


def copy(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    """Copy the bits of `count` elements, which take an even number of bytes."""
    words = src.view(dtypes.UINT16)
    ordered.or_(dst.view(dtypes.UINT16), words, words, dtype_of(src).nbytes(count) // 2)


def copy_first(dst: LocalTensor, src: LocalTensor) -> None:
    """Copy one float to any address. Only a reduction can write to one that is not aligned."""
    ordered.whole_reduce_max(dst, src, 1, 1, 1, 1, 0, "ONLY_VALUE")


def fill_columns(x: Grid, lines: int, start: int, stop: int, value: Scalar) -> None:
    """Set the same columns of each line. They lie within one repeat from the block that holds `start`."""
    skipped = start % per_block(dtype_of(x.tensor))
    assert stop - start + skipped <= per_repeat(dtype_of(x.tensor))
    mask, near = divmod((1 << stop - start) - 1 << skipped, 2**64)[::-1], x.stride <= MAX_STRIDE
    for line, repeats in pieces(lines * (stop > start), MAX_REPEATS if near else 1):
        ordered.duplicate(x.at(line, start - skipped), value, mask, repeats, 1, x.stride * near)


def pack(dst: LocalTensor, src: Grid, lines: int, width: int, pattern: int = EVERY) -> None:
    """Write densely the elements that `pattern` picks from the first `width` of each line."""
    ordered.set_mask_norm()
    compact(dst, src.tensor, pattern, width, kernel.GatherMaskParams(1, lines, src.stride * (lines > 1), 0))
    vector_barrier()

"""A stable radix sort of any type in a 950's registers. It orders 16-bit positions, one bit of the keys at a time.

Floats are ordered by sign and magnitude, so -0 is below +0 and a NaN lies beyond the infinity of its sign.
"""

from __future__ import annotations

from ascend_sim import dtypes, micro
from ascend_sim.dtypes import UINT16, UINT32, dtype_of
from ascend_sim.integers import ceil_div, pieces
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, vector_loop
from ascend_sim.library._tiles import elements, registers
from ascend_sim.library._tiles.grids import per_repeat
from ascend_sim.library._tiles.registers import Masks

KEYS = {"950": "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32"}
_LANES, _WORD_BITS = 128, 16


@micro.vector_function
def _count_up(order: LocalTensor, count: int) -> None:
    positions, every = registers.lane_numbers(_WORD_BITS), micro.create_mask(UINT16)
    for trip in vector_loop(ceil_div(count, _LANES), (order, _LANES)):
        micro.store_align(order[trip * _LANES :], positions, micro.update_mask(UINT16, count - trip * _LANES))
        micro.adds(positions, positions, _LANES, every)


@micro.vector_function
def _append(
    out: LocalTensor, order: LocalTensor, keys: LocalTensor, count: int, words: int, bit: int, by_sign: bool,
    wanted: bool, is_first: bool,
) -> None:  # fmt: skip
    """Append the positions whose key has this bit as `wanted`. With `by_sign`, a negative key's bit is inverted."""
    positions, index, key, sign = (micro.RegTensor(UINT16) for _ in range(4))
    chosen, buffer = micro.MaskReg(), micro.UnalignRegForStore()
    if is_first:
        micro.clear_spr()

    def fetch(register: micro.RegTensor, number: int, mask: micro.MaskReg) -> None:
        """Bring a bit of each key to the top of its lane."""
        if words > 1:
            micro.muls(index, positions, words, mask)
            micro.adds(index, index, number // _WORD_BITS, mask)
        micro.gather(register, keys, index if words > 1 else positions, mask)
        micro.shift_lefts(register, register, _WORD_BITS - 1 - number % _WORD_BITS, mask)

    for trip in vector_loop(ceil_div(count, _LANES), (order, _LANES)):
        mask = micro.update_mask(UINT16, count - trip * _LANES)
        micro.load_align(positions, order[trip * _LANES :])
        fetch(key, bit, mask)
        if by_sign:
            fetch(sign, words * _WORD_BITS - 1, mask)
            micro.xor(key, key, sign, mask)
        micro.compares(chosen, key.view(dtypes.INT16), 0, mask, "LT" if wanted else "GE")
        micro.squeeze(key, positions, chosen, "STORE_REG")
        micro.store_unalign(out, key, buffer)
    micro.store_unalign_post(out, buffer)


def sorted_positions(
    keys: LocalTensor, count: int, descending: bool, order: LocalTensor, other: LocalTensor
) -> LocalTensor:
    """Return where the keys are, in sorted order. `order` and `other` each hold `count` positions."""
    dtype = dtype_of(keys)
    words, top = ceil_div(dtype.bits, _WORD_BITS), dtype.bits - 1
    parts = keys.view(dtypes.UNSIGNED_OF_BITS[min(dtype.bits, _WORD_BITS)])
    _count_up(order, count)
    for bit in range(dtype.bits):
        leading = descending != (bit == top and dtype.kind != "uint")
        for wanted in (leading, not leading):
            _append(
                other, order, parts, count, words, bit, dtype.kind == "float" and bit < top, wanted, wanted == leading
            )
        order, other = other, order
    return order


def position_buffers(space: Scratch, count: int) -> tuple[LocalTensor, LocalTensor]:
    return space.take(UINT16, count), space.take(UINT16, count)


@micro.vector_function
def _take(dst: LocalTensor, start: int, src: LocalTensor | None, order: LocalTensor, count: int) -> None:
    dtype = dtype_of(dst)
    index_type = UINT32 if dtype.bits > _WORD_BITS else UINT16
    index, values, masks = micro.RegTensor(index_type), micro.RegTensor(dtype), Masks(dtype)
    gathered = Masks(UINT16) if dtype.bits == 8 else masks
    for at, number in pieces(count, min(per_repeat(dtype), _LANES)):
        micro.load_align(index.view(UINT16), order[at:], dist="UNPACK_B16" if index_type is UINT32 else "NORM")
        if src is not None:
            registers.gather_densely(values, src, index, gathered[number])
        registers.store(dst[start + at :], index if src is None else values, start, number, masks)


def take(dst: LocalTensor, start: int, src: LocalTensor | None, order: LocalTensor, count: int) -> None:
    """dst[start + i] = src[order[i]]. With no `src` it is the position itself, in 32 bits."""
    _take(elements.as_bits(dst), start, None if src is None else elements.as_bits(src), order, count)

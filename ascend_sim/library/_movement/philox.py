"""Philox4x32, of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (SC 2011)."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import dtypes, micro
from ascend_sim.dtypes import UINT32, dtype_of
from ascend_sim.integers import ceil_div
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import refusal, routine, vector_loop
from ascend_sim.library._tiles import elements, registers

__all__ = ["philox_random"]

_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_WORDS, _LANES, _MAX_WORD = 4, 64, 2**32 - 1
_FRACTION, _ONE = 0x007FFFFF, 0x3F800000


def _filled(value: int) -> micro.RegTensor:
    register = micro.RegTensor(UINT32)
    micro.duplicate(register, value)
    return register


def _counters(base: Sequence[micro.RegTensor], offset: micro.RegTensor, every: micro.MaskReg) -> list[micro.RegTensor]:
    """Add a lane's offset to the 128 bits."""
    words, carry, zero = [micro.RegTensor(UINT32) for _ in base], micro.MaskReg(), _filled(0)
    micro.add_carry_out(carry, words[0], base[0], offset, every)
    for word, start in zip(words[1:], base[1:], strict=True):
        micro.add_c(carry, word, start, zero, carry, every)
    return words


def _round(
    words: list[micro.RegTensor], key: Sequence[int], multipliers: Sequence[micro.RegTensor], every: micro.MaskReg
) -> list[micro.RegTensor]:
    mixed = []
    for side in (1, 0):
        low, high = micro.RegTensor(UINT32), micro.RegTensor(UINT32)
        micro.mull(low, high, words[2 * side], multipliers[side], every)
        micro.xor(high, high, words[3 - 2 * side], every)
        micro.xor(high, high, _filled(key[1 - side]), every)
        mixed += [high, low]
    return mixed


@micro.vector_function
def _generate(
    dst: LocalTensor, key: tuple[int, ...], counter: tuple[int, ...], rounds: int, count: int, width: int, stride: int,
    as_floats: bool,
) -> None:  # fmt: skip
    """Each lane makes four words. `width` and `stride` count those groups."""
    every, group, step = micro.create_mask(UINT32), registers.lane_numbers(32), _WORDS * _LANES
    base, multipliers = [_filled(word) for word in counter], [_filled(factor) for factor in _MULTIPLIERS]
    fraction, one = _filled(_FRACTION), _filled(_ONE)

    def produce(at: int, left: int) -> None:
        offset = group
        if stride != width:
            offset, column = registers.divided(group, width, every)
            micro.muls(offset, offset, stride, every)
            micro.add(offset, offset, column, every)
        words = _counters(base, offset, every)
        for turn in range(rounds):
            round_key = [part + turn * rise & _MAX_WORD for part, rise in zip(key, _KEY_STEPS, strict=True)]
            words = _round(words, round_key, multipliers, every)
        for first, second in ((0, 2), (1, 3), (0, 1), (2, 3)):
            micro.interleave(words[first], words[second], words[first], words[second])
        for part, word in enumerate(words[: ceil_div(left, _LANES)]):
            if as_floats:  # a float from 1 to 2, less 1
                micro.and_(word, word, fraction, every)
                micro.or_(word, word, one, every)
                micro.adds(word.view(dtypes.FLOAT32), word.view(dtypes.FLOAT32), -1, every)
            mask = every if left == step else micro.update_mask(UINT32, left - part * _LANES)
            micro.store_align(dst[at + part * _LANES :], word, mask)
        micro.adds(group, group, _LANES, every)

    for trip in vector_loop(count // step, (dst, step)):
        produce(trip * step, step)
    if count % step:
        produce(count - count % step, count % step)


@routine({"950": "int32 uint32 float32"})
def philox_random(
    dst: LocalTensor, key: Sequence[int], counter: Sequence[int], count: int, *, rounds: int = 7, rows: int = 1,
    stride: int | None = None,
) -> None:  # fmt: skip
    """Uniform random words, or floats from 0 to 1. `key` has two words and `counter` four, the lowest first.

    With a `stride`, `dst` gets the first `count` numbers of each of `rows` stretches of that many.
    """
    if not (isinstance(key, list | tuple) and isinstance(counter, list | tuple) and (len(key), len(counter)) == (2, 4)):
        raise refusal(f"Philox takes a key of two words and a counter of four, not {key!r} and {counter!r}")
    if rounds not in (7, 10):
        raise refusal(f"Philox has 7 or 10 rounds, not {rounds}", "out-of-range")
    rows, count = elements.extents((rows, count))
    if stride is None:
        rows, count, stride = 1, rows * count, rows * count
    elif count % _WORDS or whole(stride, "the stride", _MAX_WORD) % _WORDS or stride < count:
        raise refusal(f"a row of {count} and its stride of {stride} must be multiples of 4 that fit", "out-of-range")
    key, counter = (tuple(whole(word, "a word", _MAX_WORD) for word in words) for words in (key, counter))
    as_floats = dtype_of(dst) is dtypes.FLOAT32
    _generate(dst.view(UINT32), key, counter, rounds, rows * count, count // _WORDS, stride // _WORDS, as_floats)

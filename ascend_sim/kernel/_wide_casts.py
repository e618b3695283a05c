"""The 950's casts of float64 and complex elements. No instruction converts them, so they are routines.

The results are those of the vendor's routines (asc-devkit, dav_3510/kernel_operator_vec_vconv_impl.h), but the
instructions are ours. Each element stays in a 64-bit lane until it is stored.
"""

from __future__ import annotations

from typing import Any

from ascend_sim import dtypes, micro
from ascend_sim.dtypes import BFLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT16, UINT32, UINT64, DType, dtype_of
from ascend_sim.isa.enums import RoundMode
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.kernel._repeats import issue
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import Block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.micro import MaskReg, RegTensor

_FIVE = tuple(RoundMode[f"CAST_{name}"] for name in ("RINT", "FLOOR", "CEIL", "ROUND", "TRUNC"))
FLOAT64_MODES = {
    (INT64, FLOAT64): _FIVE,
    (FLOAT64, FLOAT32): _FIVE,
    (FLOAT64, BFLOAT16): _FIVE,
    (FLOAT64, INT32): (RoundMode.CAST_TRUNC,),
    (FLOAT64, INT64): (RoundMode.CAST_TRUNC,),
}
_COMPLEX = dtypes.COMPLEX32, dtypes.COMPLEX64
PAIRS = frozenset({*FLOAT64_MODES, _COMPLEX, _COMPLEX[::-1], (dtypes.COMPLEX64, dtypes.COMPLEX64)})
_LANES = REGISTER_BYTES // 8
_SIGN = 1 << 63
_FRACTION, _BIAS, _NARROW_BIAS = 52, 1023, 127
_INFINITY = 0x7FF << _FRACTION
_AWAY_FROM_ZERO = ((RoundMode.CAST_FLOOR, "LT"), (RoundMode.CAST_CEIL, "GE"))


def _power(exponent: int) -> int:
    """The bits of the float64 2 ** exponent."""
    return exponent + _BIAS << _FRACTION


def _where(value: RegTensor, comparison: str, limit: int, mask: MaskReg) -> MaskReg:
    found = MaskReg()
    micro.compares(found, value, limit, mask, comparison)
    return found


def _constant(value: int) -> RegTensor:
    filled = RegTensor(UINT64)
    micro.duplicate(filled, value)
    return filled


def _replace(result: RegTensor, value: int, lanes: MaskReg) -> None:
    micro.select(result, _constant(value), result, lanes)


def _rounded(size: RegTensor, bits: int, source: RegTensor, mode: RoundMode, mask: MaskReg) -> RegTensor:
    """Drop the low `bits` of a magnitude, whose sign is that of `source`."""
    result = _constant(1 << bits - 1 if mode is RoundMode.CAST_ROUND else 0)
    if mode is RoundMode.CAST_RINT:
        micro.shift_rights(result, size, bits, mask)
        micro.and_(result, result, _constant(1), mask)
        micro.adds(result, result, (1 << bits - 1) - 1, mask)
    for directed, comparison in _AWAY_FROM_ZERO:
        if mode is directed:
            _replace(result, (1 << bits) - 1, _where(source.view(INT64), comparison, 0, mask))
    micro.add(result, result, size, mask)
    micro.shift_rights(result, result, bits, mask)
    return result


def _add_sign(result: RegTensor, source: RegTensor, width: int, mask: MaskReg) -> None:
    sign = RegTensor(UINT64)
    micro.and_(sign, source, _constant(_SIGN), mask)
    micro.shift_rights(sign, sign, 64 - width, mask)
    micro.or_(result, result, sign, mask)


def _to_float(source: RegTensor, width: int, mode: RoundMode, mask: MaskReg) -> RegTensor:
    """To float32 or bfloat16. The exponent is only rebiased, so a subnormal result loses its leading one."""
    fraction, size, rebiased = width - 9, RegTensor(UINT64), RegTensor(UINT64)
    infinity = 0xFF << fraction
    micro.and_(size, source, _constant(_SIGN - 1), mask)
    micro.sub(rebiased, size, _constant(_power(-_NARROW_BIAS)), mask)
    result = _rounded(rebiased, _FRACTION - fraction, source, mode, mask)
    _replace(result, infinity, _where(size, "GE", _power(_NARROW_BIAS + 1), mask))
    _add_sign(result, source, width, mask)
    _replace(result, 0, _where(size, "LT", _power(-_NARROW_BIAS), mask))
    lowest_nan = _INFINITY + (1 << _FRACTION - fraction if width == 32 else 1)  # float32 looks only at the kept bits
    _replace(result, infinity + 1, _where(size, "GE", lowest_nan, mask))
    return result


def _to_integer(source: RegTensor, width: int, mask: MaskReg) -> RegTensor:
    """Truncate and saturate. NaN gives 0."""
    size, shift, result, negated = (RegTensor(UINT64) for _ in range(4))
    micro.and_(size, source, _constant(_SIGN - 1), mask)
    micro.shift_rights(shift, size, _FRACTION, mask)
    micro.sub(shift, _constant(_BIAS + 63), shift, mask)
    micro.shift_lefts(result, size, 63 - _FRACTION, mask)
    micro.or_(result, result, _constant(_SIGN), mask)
    micro.shift_right(result, result, shift.view(INT64), mask)
    _replace(result, 1 << width - 1, _where(size, "GE", _power(width - 1), mask))
    _replace(result, 0, _where(size, "GT", _INFINITY, mask))
    micro.sub(negated, _constant(0), result, mask)
    micro.mins(result, result, (1 << width - 1) - 1, mask)
    micro.select(result, negated, result, _where(source, "GE", _SIGN, mask))
    return result


def _from_integer(source: RegTensor, mode: RoundMode, mask: MaskReg) -> RegTensor:
    size, exponent, shift = (RegTensor(UINT64) for _ in range(3))
    micro.abs(size.view(INT64), source.view(INT64), mask)
    # A truncated float32 tells where the leading one is.
    micro.cast(exponent.view(FLOAT32), source.view(INT64), mask, micro.CastTrait("ZERO", round_mode="CAST_TRUNC"))
    micro.shift_rights(exponent, exponent, 23, mask)
    micro.and_(exponent, exponent, _constant(0xFF), mask)
    micro.sub(shift, _constant(_NARROW_BIAS + 63), exponent, mask)
    micro.shift_left(size, size, shift.view(INT64), mask)
    micro.shift_rights(size, size, 1, mask)  # drops a zero, and leaves room for the carry
    result = _rounded(size, 62 - _FRACTION, source, mode, mask)
    micro.adds(exponent, exponent, _BIAS - _NARROW_BIAS - 1, mask)  # the leading one adds the last 1
    micro.shift_lefts(exponent, exponent, _FRACTION, mask)
    micro.add(result, result, exponent, mask)
    _add_sign(result, source, 64, mask)
    _replace(result, 0, _where(source, "EQ", 0, mask))
    return result


@micro.vector_function
def _convert(dst: LocalTensor, src: LocalTensor, to: DType, mode: RoundMode, count: int) -> None:
    source = RegTensor(UINT64)
    for at in range(0, count, _LANES):
        mask = micro.update_mask(UINT64, count - at)
        micro.load_align(source, src[at:])
        if to is FLOAT64:
            result = _from_integer(source, mode, mask)
        else:
            result = (
                _to_float(source, to.bits, mode, mask) if to.kind == "float" else _to_integer(source, to.bits, mask)
            )
        if to.bits == 16:
            words = RegTensor(UINT32)
            micro.pack(words, result)
            stored = micro.update_mask(UINT32, min(_LANES, count - at))
            micro.store_align(dst[at:], words.view(UINT16), stored, dist="PACK_B32")
        else:
            micro.store_align(dst[at:], result.view(dst.dtype), mask, dist="NORM" if to.bits == 64 else "PACK_B64")


def cast(block: Block, dst: LocalTensor, src: LocalTensor, mode: RoundMode, extent: dict[str, Any]) -> None:
    """Cast one of the `PAIRS`."""
    source, to = dtype_of(src), dtype_of(dst)
    if "count" not in extent:
        raise block.misuse(f"a cast from {source} to {to} has only the count form", "unsupported")
    count = whole(extent["count"], "the count", block.host.chip.ub_bytes)
    if source in dtypes.COMPLEX_PART:
        part, new_part = dtypes.COMPLEX_PART[source], dtypes.COMPLEX_PART[to]
        parts = dst.view(new_part), src.view(part)
        issue(block, "cast", part.code, parts, {"count": 2 * count}, dst_dtype=new_part.code, round=mode.value)
    elif mode in FLOAT64_MODES[source, to]:
        _convert(dst.view(dtypes.UNSIGNED_OF_BITS[to.bits]), src.view(UINT64), to, mode, count)
    else:
        legal = ", ".join(known.name for known in FLOAT64_MODES[source, to])
        raise block.misuse(f"a cast from {source} to {to} takes {legal}, not {mode.name}", "unsupported")

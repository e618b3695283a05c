"""The hand-written vector calls. Each takes a `count`, or `mask, repeat, params`, after its operands."""

from __future__ import annotations

import enum
from typing import Any

from ascend_sim import dtypes, micro
from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.enums import CmpMode, RoundMode, parse
from ascend_sim.isa.instructions import OPCODES, REGISTER_BYTES
from ascend_sim.isa.scalars import Bits, Scalar, to_bits
from ascend_sim.kernel import _wide_casts
from ascend_sim.kernel._derived import CALLS, WithScalar, lanewise
from ascend_sim.kernel._repeats import BrcbRepeatParams, UnaryRepeatParams, arguments, compare_mask, issue, same_type
from ascend_sim.kernel._sync import pipe_barrier
from ascend_sim.launch._arguments import checked, whole
from ascend_sim.launch.block import Block, current_block
from ascend_sim.launch.tensors import LocalTensor

__all__ = [
    "SelMode",
    "abs",
    "brcb",
    "cast",
    "compare",
    "compare_scalar",
    "compares",
    "create_vec_index",
    "duplicate",
    "mull",
    "select",
    "shift_left",
    "shift_right",
    "truncate",
]

_Local = LocalTensor
_adds: WithScalar = CALLS["adds"]


class SelMode(enum.Enum):
    """VSEL_CMPMASK_SPR reuses one repeat's worth of bits. The others take fresh bits for each repeat."""

    VSEL_CMPMASK_SPR = "select.MASK"
    VSEL_TENSOR_SCALAR_MODE = "select.SCALAR"
    VSEL_TENSOR_TENSOR_MODE = "select.TENSOR"


def _shift(name: str, dst: _Local, src: _Local, amount: int | _Local, extent: dict[str, Any]) -> None:
    if not isinstance(amount, LocalTensor):
        lanewise(f"{name}s", name, (dst, src), extent, min(whole(amount, "the shift amount"), 127))
    elif dtype_of(amount).name != f"int{dtype_of(current_block().operand(src, LocalTensor)).bits}":
        raise current_block().misuse(f"shift amounts are signed and as wide as {dtype_of(src)}, not {dtype_of(amount)}")
    else:
        lanewise(name, name, (dst, src, amount.view(dtype_of(src))), extent)


@checked
def shift_left(dst: _Local, src: _Local, amount: int | _Local, *extent: Any, **named: Any) -> None:
    """dst = src << amount."""
    _shift("shift_left", dst, src, amount, arguments("shift_left", extent, named))


@checked
def shift_right(dst: _Local, src: _Local, amount: int | _Local, *extent: Any, **named: Any) -> None:
    """dst = src >> amount. Signed elements keep their sign."""
    _shift("shift_right", dst, src, amount, arguments("shift_right", extent, named))


@micro.vector_function
def _spread_first(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    value = micro.RegTensor(dst.dtype)
    micro.load_align(value, src)
    micro.duplicate(value, value, micro.create_mask(dst.dtype))
    for at in range(0, count, REGISTER_BYTES // dst.dtype.itemsize):
        micro.store_align(dst[at:], value, micro.update_mask(dst.dtype, count - at))


@checked
def duplicate(dst: _Local, scalar: Scalar | LocalTensor, *extent: Any, **named: Any) -> None:
    """Fill with a scalar. The mask form is (mask, repeat, dst_blk_stride, dst_rep_stride).

    On a 950, the count form also takes a tensor, and fills with its first element without the scalar unit.
    """
    block = current_block()
    dtype = dtype_of(block.operand(dst, LocalTensor))
    found = arguments("duplicate", extent, named, ("mask", "repeat", "dst_blk_stride", "dst_rep_stride", "params"))
    if isinstance(scalar, LocalTensor):
        if not block.host.chip.family.has_micro_api or "count" not in found or dtype.bits < 8:
            raise block.misuse("duplicate takes a tensor only on a 950, with a count of whole bytes", "unsupported")
        same_type(block, "duplicate", dst, scalar)
        bits = dtypes.UNSIGNED_OF_BITS[dtype.bits]
        _spread_first(dst.view(bits), scalar.view(bits), whole(found["count"], "the count", block.host.chip.ub_bytes))
        return
    strides = ((found.get("dst_blk_stride"), found.get("dst_rep_stride")),)
    issue(block, "duplicate", dtype.code, (dst,), found, strides, scalar=block.scalar(scalar, dtype))


@checked
def cast(dst: _Local, src: _Local, round_mode: RoundMode | str = "CAST_NONE", *extent: Any, **named: Any) -> None:
    """Convert. A repeat is 256 bytes of the wider type, and with no `params` both sides are dense."""
    block = current_block()
    memory = block.operand(dst, LocalTensor), block.operand(src, LocalTensor)
    mode = parse(RoundMode, round_mode).value
    found = arguments("cast", extent, named)
    if (dtype_of(src), dtype_of(dst)) in _wide_casts.PAIRS and block.host.chip.family.has_micro_api:
        _wide_casts.cast(block, dst, src, RoundMode(mode), found)
    else:
        issue(block, "cast", dtype_of(src).code, memory, found, dst_dtype=dtype_of(dst).code, round=mode)


@checked
def truncate(dst: _Local, src: _Local, round_mode: RoundMode | str, count: int) -> None:
    """Round floats to whole numbers of the same type."""
    block = current_block()
    same_type(block, "truncate", dst, src)
    issue(block, "truncate", dtype_of(dst).code, (dst, src), {"count": count}, round=parse(RoundMode, round_mode).value)


def _wait_for_sources() -> None:
    """Order the instructions of one call, where nothing else does."""
    if not current_block().host.auto_sync:
        pipe_barrier("V")


@checked
def create_vec_index(dst: _Local, first: Scalar, *extent: Any, **named: Any) -> None:
    """dst[i] = first + i. Later repeats are computed from earlier ones. The mask form is that of `duplicate`."""
    block = current_block()
    dtype = dtype_of(block.operand(dst, LocalTensor))
    found = arguments("create_vec_index", extent, named, ("mask", "repeat", "dst_blk_stride", "dst_rep_stride"))
    done, start = REGISTER_BYTES // dtype.nbytes(1), block.scalar(first, dtype)
    if "count" in found:
        count = whole(found["count"], "the count", block.host.chip.ub_bytes)
        issue(block, "arange", dtype.code, (dst,), {"count": min(count, done)}, scalar=start)
        while done < count:
            _wait_for_sources()
            _adds(dst[done:], dst, Bits(to_bits(done, dtype)), min(done, count - done))
            done *= 2
        return
    repeats, blocks = whole(found["repeat"], "repeat", 255), found.get("dst_blk_stride", 1)
    issue(block, "arange", dtype.code, (dst,), found | {"repeat": min(repeats, 1)}, ((blocks, None),), scalar=start)
    if repeats > 1:
        _wait_for_sources()
    for repeat in range(1, repeats):
        to = dst[repeat * found.get("dst_rep_stride", 8) * done // 8 :]
        _adds(to, dst, Bits(to_bits(repeat * done, dtype)), None, 1, UnaryRepeatParams(blocks, blocks))


@micro.vector_function
def _mull(low: _Local, high: _Local, a: _Local, b: _Local, count: int) -> None:
    results, sources = [micro.RegTensor(a.dtype) for _ in range(2)], [micro.RegTensor(a.dtype) for _ in range(2)]
    for at in range(0, count, 64):
        mask = micro.update_mask(a.dtype, count - at)
        micro.load_align(sources[0], a[at:])
        micro.load_align(sources[1], b[at:])
        micro.mull(results[0], results[1], sources[0], sources[1], mask)
        micro.store_align(low[at:], results[0], mask)
        micro.store_align(high[at:], results[1], mask)


@checked
def mull(low: _Local, high: _Local, a: _Local, b: _Local, count: int) -> None:
    """The two words of the 64-bit product of 32-bit elements, on a 950."""
    same_type(current_block(), "mull", low, high, a, b)
    _mull(low, high, a, b, whole(count, "the count", current_block().host.chip.ub_bytes))


@micro.vector_function
def _magnitudes(dst: _Local, src: _Local, count: int) -> None:
    result, source = micro.RegTensor(dst.dtype), micro.RegTensor(src.dtype)
    lanes = REGISTER_BYTES // dtype_of(src).nbytes(1)
    for at in range(0, count, lanes):
        micro.load_align(source, src[at:])
        micro.abs(result, source, micro.update_mask(src.dtype, count - at))
        micro.store_align(dst[at:], result, micro.update_mask(dst.dtype, min(lanes, count - at)))


@checked
def abs(dst: _Local, src: _Local, *extent: Any, **named: Any) -> None:
    """dst = |src|. On a 950, the count form also gives the real magnitudes of complex elements."""
    block, found = current_block(), arguments("abs", extent, named)
    dtype = dtype_of(block.operand(src, LocalTensor))
    is_magnitude = dtypes.COMPLEX_PART.get(dtype) is dtype_of(block.operand(dst, LocalTensor))
    if not (is_magnitude and block.host.chip.family.has_micro_api):
        lanewise("abs", "abs", (dst, src), found)
    elif "count" in found:
        _magnitudes(dst, src, whole(found["count"], "the count", block.host.chip.ub_bytes))
    else:
        raise block.misuse("abs of complex elements has only the count form", "unsupported")


def _packed_bits(block: Block, tensor: _Local | None) -> _Local:
    if tensor is None:
        return compare_mask(dtypes.UINT8)
    if dtype_of(block.operand(tensor, LocalTensor)).kind not in ("int", "uint"):
        raise block.misuse(f"a tensor of packed bits has an integer type such as uint8, not {dtype_of(tensor)}")
    return tensor


@checked
def compare(dst: _Local | None, a: _Local, b: _Local, mode: CmpMode | str, *extent: Any, **named: Any) -> None:
    """Write a bit for each element, least significant first: whether `a mode b` holds (EQ, NE, LT, LE, GT or GE)."""
    block = current_block()
    same_type(block, "compare", a, b)
    name = f"compare.{parse(CmpMode, mode).name}"
    issue(block, name, dtype_of(a).code, (_packed_bits(block, dst), a, b), arguments("compare", extent, named))


@checked
def compares(dst: _Local, src: _Local, scalar: Scalar, mode: CmpMode | str, *extent: Any, **named: Any) -> None:
    """`compare` against a scalar."""
    block = current_block()
    memory = _packed_bits(block, dst), block.operand(src, LocalTensor)
    name, dtype = f"compares.{parse(CmpMode, mode).name}", dtype_of(src)
    issue(block, name, dtype.code, memory, arguments("compares", extent, named), scalar=block.scalar(scalar, dtype))


compare_scalar = compares


@checked
def select(
    dst: _Local,
    bits: _Local | None,
    a: _Local | Scalar,
    b: _Local | Scalar,
    mode: SelMode | str,
    *extent: Any,
    **named: Any,
) -> None:
    """`a` where the bit is 1, and `b` where it is 0. In VSEL_TENSOR_SCALAR_MODE `b`, or on a 950 `a`, is a scalar."""
    block, name = current_block(), parse(SelMode, mode).value
    if not isinstance(a, LocalTensor) and isinstance(b, LocalTensor) and name == "select.SCALAR":
        a, b, name = b, a, "select.SCALAR_FIRST"
    a, other = block.operand(a, LocalTensor), b if isinstance(b, LocalTensor) else None
    if (other is None) != name.startswith("select.SCALAR"):
        raise block.misuse("select takes a scalar for `b` in VSEL_TENSOR_SCALAR_MODE, and a tensor in the other modes")
    same_type(block, "select", dst, a, a if other is None else other)
    scalar = block.scalar(b, dtype_of(dst)) if other is None else 0
    memory = dst, a, other, _packed_bits(block, bits)
    issue(block, name, dtype_of(dst).code, memory, arguments("select", extent, named), scalar=scalar)


@checked
def brcb(dst: _Local, src: _Local, repeat: int, params: BrcbRepeatParams | None = None) -> None:
    """In each repeat, fill each of eight blocks with one of the next eight elements."""
    block = current_block()
    same_type(block, "brcb", dst, src)
    if not isinstance(params, BrcbRepeatParams | None):
        raise block.misuse(f"the params of brcb are BrcbRepeatParams, not {params!r}")
    strides = () if params is None else ((params.dst_blk_stride, params.dst_rep_stride),)
    block.tensor(OPCODES["brcb"], dtype_of(dst).code, (dst, src), count=repeat, flags=0, strides=strides)

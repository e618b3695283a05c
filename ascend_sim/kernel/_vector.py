"""The tensor-level vector calls. Each takes a `count`, or `mask, repeat, params`, after its operands."""

from __future__ import annotations

import enum
from typing import Any, Protocol

from ascend_sim import dtypes
from ascend_sim.core import isa
from ascend_sim.core.block import Block, current_block
from ascend_sim.core.calls import checked, whole
from ascend_sim.core.catalogue import call_name
from ascend_sim.core.modes import CmpMode, RoundMode, parse
from ascend_sim.core.scalars import Scalar
from ascend_sim.core.tensors import LocalTensor
from ascend_sim.kernel._repeats import BrcbRepeatParams, arguments, issue, named_call, same_type

_Local = LocalTensor


class SelMode(enum.Enum):
    """VSEL_CMPMASK_SPR reuses one repeat's worth of bits. The others take fresh bits for each repeat."""

    VSEL_CMPMASK_SPR = "select.MASK"
    VSEL_TENSOR_SCALAR_MODE = "select.SCALAR"
    VSEL_TENSOR_TENSOR_MODE = "select.TENSOR"


class _Unary(Protocol):
    def __call__(self, dst: _Local, src: _Local, *extent: Any, **named: Any) -> None: ...


class _Binary(Protocol):
    def __call__(self, dst: _Local, a: _Local, b: _Local, *extent: Any, **named: Any) -> None: ...


class _WithScalar(Protocol):
    def __call__(self, dst: _Local, src: _Local, scalar: Scalar, *extent: Any, **named: Any) -> None: ...


def _elementwise(name: str, tensors: tuple[_Local, ...], extent: dict[str, Any], *scalar: Scalar) -> None:
    block = current_block()
    same_type(block, call_name(name), *tensors)
    dtype = tensors[0]._type
    issue(block, name, dtype.code, tensors, extent, scalar=block.scalar(scalar[0], dtype) if scalar else 0)


def _unary(name: str, doc: str) -> _Unary:
    def call(dst: _Local, src: _Local, *extent: Any, **named: Any) -> None:
        _elementwise(name, (dst, src), arguments(call.__name__, extent, named))

    return named_call(call, call_name(name), doc)


def _binary(name: str, doc: str) -> _Binary:
    def call(dst: _Local, a: _Local, b: _Local, *extent: Any, **named: Any) -> None:
        _elementwise(name, (dst, a, b), arguments(call.__name__, extent, named))

    return named_call(call, call_name(name), doc)


def _scalar(name: str, doc: str) -> _WithScalar:
    def call(dst: _Local, src: _Local, scalar: Scalar, *extent: Any, **named: Any) -> None:
        _elementwise(name, (dst, src), arguments(call.__name__, extent, named), scalar)

    return named_call(call, call_name(name), doc)


add = _binary("add", "dst = a + b.")
sub = _binary("sub", "dst = a - b.")
mul = _binary("mul", "dst = a * b.")
div = _binary("div", "dst = a / b.")
maximum = _binary("max", "The larger of a and b. NaN wins.")
minimum = _binary("min", "The smaller of a and b. NaN wins.")
and_ = _binary("and", "dst = a & b.")
or_ = _binary("or", "dst = a | b.")
mul_add_dst = _binary("mul_add_dst", "dst += a * b. Before the 950, the product is rounded first.")
fused_mul_add = _binary("mul_dst_add", "dst = a * dst + b. Before the 950, the product is rounded first.")
adds = _scalar("adds", "dst = src + scalar.")
muls = _scalar("muls", "dst = src * scalar.")
maxs = _scalar("maxs", "The larger of src and scalar.")
mins = _scalar("mins", "The smaller of src and scalar.")
leaky_relu = _scalar("leaky_relu", "src * scalar where src is negative, else src.")
axpy = _scalar("axpy", "dst += src * scalar. Before the 950, the product is rounded first.")
absolute = _unary("abs", "dst = |src|.")
relu = _unary("relu", "src where it is positive or NaN, else +0.")
exp = _unary("exp", "dst = e ** src.")
ln = _unary("ln", "The natural logarithm.")
sqrt = _unary("sqrt", "The square root.")
rsqrt = _unary("rsqrt", "1 / sqrt(src), correctly rounded here; the chips' result is coarse.")
reciprocal = _unary("reciprocal", "1 / src, correctly rounded here; the chips' result is coarse.")
not_ = _unary("not", "dst = ~src.")
copy = _unary("copy", "dst = src, under the mask and strides.")


def _shift(name: str, dst: _Local, src: _Local, amount: int, extent: dict[str, Any]) -> None:
    _elementwise(name, (dst, src), extent, min(whole(amount, "the shift amount"), 127))


@checked
def shift_left(dst: _Local, src: _Local, amount: int, *extent: Any, **named: Any) -> None:
    """dst = src << amount."""
    _shift("shift_lefts", dst, src, amount, arguments("shift_left", extent, named))


@checked
def shift_right(dst: _Local, src: _Local, amount: int, *extent: Any, **named: Any) -> None:
    """dst = src >> amount. Signed elements keep their sign."""
    _shift("shift_rights", dst, src, amount, arguments("shift_right", extent, named))


@checked
def duplicate(dst: _Local, scalar: Scalar, *extent: Any, **named: Any) -> None:
    """Fill with a scalar. The mask form is (mask, repeat, dst_blk_stride, dst_rep_stride)."""
    block = current_block()
    dtype = block.operand(dst, LocalTensor)._type
    found = arguments("duplicate", extent, named, ("mask", "repeat", "dst_blk_stride", "dst_rep_stride", "params"))
    strides = ((found.get("dst_blk_stride"), found.get("dst_rep_stride")),)
    issue(block, "duplicate", dtype.code, (dst,), found, strides, scalar=block.scalar(scalar, dtype))


@checked
def cast(dst: _Local, src: _Local, round_mode: RoundMode | str = "CAST_NONE", *extent: Any, **named: Any) -> None:
    """Convert. A repeat is 256 bytes of the wider type, and with no `params` both sides are dense."""
    block = current_block()
    memory = block.operand(dst, LocalTensor), block.operand(src, LocalTensor)
    mode = parse(RoundMode, round_mode).value
    found = arguments("cast", extent, named)
    issue(block, "cast", src._type.code, memory, found, dst_dtype=dst._type.code, round=mode)


def _packed_bits(block: Block, tensor: _Local) -> _Local:
    if block.operand(tensor, LocalTensor)._type.kind not in ("int", "uint"):
        raise block.misuse(f"a tensor of packed bits has an integer type such as uint8, not {tensor._type}")
    return tensor


@checked
def compare(dst: _Local, a: _Local, b: _Local, mode: CmpMode | str, *extent: Any, **named: Any) -> None:
    """Write a bit for each element, least significant first: whether `a mode b` holds (EQ, NE, LT, LE, GT or GE)."""
    block = current_block()
    same_type(block, "compare", a, b)
    issue(
        block,
        f"compare.{parse(CmpMode, mode).name}",
        a._type.code,
        (_packed_bits(block, dst), a, b),
        arguments("compare", extent, named),
    )


@checked
def compares(dst: _Local, src: _Local, scalar: Scalar, mode: CmpMode | str, *extent: Any, **named: Any) -> None:
    """`compare` against a scalar."""
    block = current_block()
    memory = _packed_bits(block, dst), block.operand(src, LocalTensor)
    name = f"compares.{parse(CmpMode, mode).name}"
    issue(
        block,
        name,
        src._type.code,
        memory,
        arguments("compares", extent, named),
        scalar=block.scalar(scalar, src._type),
    )


compare_scalar = compares


@checked
def select(
    dst: _Local,
    bits: _Local,
    a: _Local,
    b: _Local | Scalar,
    mode: SelMode | str,
    *extent: Any,
    **named: Any,
) -> None:
    """`a` where an element's bit is 1, and `b` where it is 0. `b` is a scalar in VSEL_TENSOR_SCALAR_MODE."""
    block, name = current_block(), parse(SelMode, mode).value
    other = b if isinstance(b, LocalTensor) else None
    if (other is None) != (name == "select.SCALAR"):
        raise block.misuse("select takes a scalar for `b` in VSEL_TENSOR_SCALAR_MODE, and a tensor in the other modes")
    same_type(block, "select", dst, a, a if other is None else other)
    scalar = block.scalar(b, dst._type) if other is None else 0
    issue(
        block,
        name,
        dst._type.code,
        (dst, a, other, _packed_bits(block, bits)),
        arguments("select", extent, named),
        scalar=scalar,
    )


@checked
def brcb(dst: _Local, src: _Local, repeat: int, params: BrcbRepeatParams | None = None) -> None:
    """In each repeat, fill each of eight blocks with one of the next eight elements."""
    block = current_block()
    same_type(block, "brcb", dst, src)
    if not isinstance(params, BrcbRepeatParams | None):
        raise block.misuse(f"the params of brcb are BrcbRepeatParams, not {params!r}")
    strides = () if params is None else ((params.dst_blk_stride, params.dst_rep_stride),)
    block.tensor(isa.OPCODES["brcb"], dst._type.code, (dst, src), count=repeat, flags=0, strides=strides)


@checked
def gather(dst: _Local, src: _Local, offsets: _Local, base: int, count: int) -> None:
    """dst[i] = the element at byte `base + offsets[i]` of `src`."""
    block = current_block()
    same_type(block, "gather", dst, src)
    if block.operand(offsets, LocalTensor)._type is not dtypes.UINT32:
        raise block.misuse(f"the byte offsets of gather must be uint32, not {offsets._type}")
    issue(
        block,
        "gather",
        dst._type.code,
        (dst, src, offsets),
        {"count": count},
        args=(whole(base, "the base", 2**32 - 1),),
    )

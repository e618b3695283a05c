"""Rounding, remainders, clamping, and products with a sum."""

from __future__ import annotations

from ascend_sim.dtypes import FLOAT16, FLOAT32, dtype_of
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.isa.scalars import Scalar
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import has_registers, ordered, refusal, require, routine
from ascend_sim.library._formulas import special
from ascend_sim.library._formulas.expressions import Expr, clip, fused_multiply_add, maximum, minimum, node, where
from ascend_sim.library._math.definitions import FLOATS, compute, unary, widened
from ascend_sim.library._math.running import Maths, run, typed_scalar
from ascend_sim.library._math.sizes import Need, need_of

__all__ = [
    "axpy", "ceil", "clamp", "clamp_max", "clamp_min", "floor", "fma", "fmod", "frac", "rint", "round", "sign", "trunc",
]  # fmt: skip

_Local = LocalTensor
_MAX_FMOD_ITERATIONS = 11
_BITS_PER_FMOD_ITERATION = 24


def _rounded(x: Expr, mode: str) -> Expr:
    """Chips with no instruction for it go through int32, and the vendor limits them to that range."""
    return node("small_whole", x.dtype, x, detail=mode)


def _rounding(mode: str) -> Maths:
    return widened(lambda x: _rounded(x, mode))


floor = unary("floor", _rounding("FLOOR"), "Round down.", {**FLOATS, "310B": "float16 float32"})
ceil = unary("ceil", _rounding("CEIL"), "Round up.")
trunc = unary("trunc", _rounding("TRUNC"), "Round toward zero.")
round = unary("round", _rounding("RINT"), "Round to the nearest integer, and a half to the even one.")
rint = unary("rint", _rounding("RINT"), "The same as `round`.", {"950": "float16 float32"})
frac = unary("frac", widened(lambda x: x - _rounded(x, "TRUNC")), "dst = src - trunc(src).")
sign = unary(
    "sign", lambda x: where(x > 0, 1, where(x < 0, -1, 0, x.dtype)), "1, -1 or 0. NaN gives 0.",
    {**FLOATS, "950": "int64"},
)  # fmt: skip


@routine(FLOATS)
def fmod(
    dst: _Local, a: _Local, b: _Local, count: int | None = None, scratch: _Local | None = None, *, iterations: int = 0
) -> None:
    """The remainder of a / b, with the sign of `a`. On a 950, `iterations` of 24 bits keep larger quotients exact."""
    is_fused = has_registers()
    if whole(iterations, "iterations", _MAX_FMOD_ITERATIONS) and not (is_fused and dtype_of(dst) is FLOAT32):
        raise refusal("ITERATION_COMPENSATION is only for float32 on a 950", "unsupported")
    bits = 40 if dtype_of(dst) is FLOAT16 else _BITS_PER_FMOD_ITERATION * iterations
    rounds = max(ceil_div(bits, special.REMAINDER_BITS[is_fused]), 2)
    compute("fmod", widened(special.remainder), dst, (a, b), count, scratch, rounds, is_fused)


@routine(FLOATS)
def clamp_max(dst: _Local, src: _Local, limit: Scalar, count: int | None = None, scratch: _Local | None = None) -> None:
    """dst = min(src, limit)."""
    compute("clamp_max", minimum, dst, (src, typed_scalar(limit, dtype_of(dst))), count, scratch)


@routine(FLOATS)
def clamp_min(dst: _Local, src: _Local, limit: Scalar, count: int | None = None, scratch: _Local | None = None) -> None:
    """dst = max(src, limit)."""
    compute("clamp_min", maximum, dst, (src, typed_scalar(limit, dtype_of(dst))), count, scratch)


@routine({"950": "ints float16 bfloat16 float32"})
def clamp(dst: _Local, src: _Local, low: _Local | Scalar, high: _Local | Scalar, count: int | None = None) -> None:
    """dst = min(max(src, low), high). Each limit is a tensor or a scalar."""
    compute("clamp", clip, dst, (src, *(typed_scalar(limit, dtype_of(dst)) for limit in (low, high))), count, None)


@routine({"950": "float16 float32"})
def fma(dst: _Local, a: _Local, b: _Local, c: _Local, count: int | None = None, scratch: _Local | None = None) -> None:
    """dst = a * b + c, rounded once."""
    compute("fma", fused_multiply_add, dst, (a, b, c), count, scratch)


def _axpy(total: Expr, x: Expr, factor: Expr) -> Expr:
    return x * factor + total


@routine(FLOATS)
def axpy(dst: _Local, src: _Local, scalar: Scalar, count: int | None = None, scratch: _Local | None = None) -> None:
    """dst += src * scalar, in float32. `src` may be float16 where `dst` is float32."""
    require(FLOATS if dtype_of(dst) is FLOAT32 else {"310P A2 950": "float16"}, src, "the source")
    if dtype_of(src) is FLOAT32:
        ordered.axpy(dst, src, scalar, src.size if count is None else count)
        return
    need = need_of(current_block().host.chip.family, "axpy", FLOAT16.nbytes(1))
    if dtype_of(dst) is FLOAT32:  # only the source is widened
        need = Need(1, REGISTER_BYTES)
    count = src.size if count is None else count
    run(widened(_axpy), (dst,), (dst, src, typed_scalar(scalar, FLOAT16)), count, scratch=scratch, need=need)

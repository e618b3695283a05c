"""Trigonometric, exponential and special functions. They compute in float32, and round once."""

from __future__ import annotations

import math

from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.scalars import Scalar
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import has_registers, refusal, routine
from ascend_sim.library._formulas import elementary, expressions, powers, special, trigonometry
from ascend_sim.library._formulas.expressions import Expr
from ascend_sim.library._math.definitions import FLOATS, binary, compute, unary, widened
from ascend_sim.library._math.running import run, same_dtype, typed_scalar

__all__ = [
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "digamma", "erf", "erfc", "exp", "hypot",
    "lgamma", "log", "log2", "log10", "power", "sin", "sin_cos", "sinh", "tan", "tanh",
]  # fmt: skip

_Local = LocalTensor

tan = unary("tan", widened(trigonometry.tan), "The tangent, for |src| up to 65504.")
asin = unary("asin", widened(trigonometry.asin), "The inverse sine.")
acos = unary("acos", widened(trigonometry.acos), "The inverse cosine.")
atan = unary("atan", widened(trigonometry.atan), "The inverse tangent.")
sinh = unary("sinh", widened(trigonometry.sinh), "The hyperbolic sine.")
cosh = unary("cosh", widened(trigonometry.cosh), "The hyperbolic cosine.")
asinh = unary("asinh", widened(trigonometry.asinh), "The inverse hyperbolic sine.")
acosh = unary("acosh", widened(trigonometry.acosh), "The inverse hyperbolic cosine.")
atanh = unary("atanh", widened(trigonometry.atanh), "The inverse hyperbolic tangent.")
erfc = unary("erfc", widened(special.erfc), "dst = 1 - erf(src), which keeps its precision where erf is near 1.")
log = unary("log", expressions.ln, "The natural logarithm: one Ln instruction.")
log2 = unary("log2", widened(lambda x: expressions.ln(x) * (1 / math.log(2))), "The logarithm to base 2.")
hypot = binary("hypot", widened(special.hypot), "dst = sqrt(a * a + b * b).", {"950": "float16 bfloat16 float32"})


@routine(FLOATS)
def tanh(
    dst: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None, *, high_precision: bool = False
) -> None:
    """The hyperbolic tangent. Without `high_precision`, its error near 0 is absolute."""
    compute("tanh", widened(elementary.tanh if high_precision else elementary.plain_tanh), dst, (src,), count, scratch)


@routine(FLOATS)
def erf(
    dst: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None, *, high_precision: bool = False
) -> None:
    """The error function."""
    compute("erf", widened(elementary.erf if high_precision else elementary.rational_erf), dst, (src,), count, scratch)


def _log10(x: Expr) -> Expr:
    return expressions.ln(x) * (1 / math.log(10))


@routine(FLOATS)
def log10(dst: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None) -> None:
    """The logarithm to base 10. Before the 950 it has no room to widen float16."""
    compute("log10", widened(_log10) if has_registers() else _log10, dst, (src,), count, scratch)


def _is_full_range(wanted: bool) -> bool:
    if wanted and not has_registers():
        raise refusal("only a 950 has the sine and cosine over the full range (RADIAN_REDUCTION)", "unsupported")
    return bool(wanted)


@routine(FLOATS)
def sin(
    dst: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None, *, is_reuse_source: bool = False,
    full_range: bool = False,
) -> None:  # fmt: skip
    """The sine, for |src| up to 65504. A 950 also has the `full_range`."""
    maths = widened(trigonometry.sin)
    compute("sin", maths, dst, (src,), count, scratch, _is_full_range(full_range), is_reuse_source=is_reuse_source)


@routine(FLOATS)
def cos(
    dst: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None, *, is_reuse_source: bool = False,
    full_range: bool = False,
) -> None:  # fmt: skip
    """The cosine, like `sin`."""
    maths = widened(trigonometry.cos)
    compute("cos", maths, dst, (src,), count, scratch, _is_full_range(full_range), is_reuse_source=is_reuse_source)


def _sin_cos(x: Expr) -> tuple[Expr, Expr]:
    return widened(trigonometry.sin)(x, True), widened(trigonometry.cos)(x, True)


@routine({"950": "float16 float32"})
def sin_cos(
    sines: _Local, cosines: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None
) -> None:
    """The sine and the cosine, over the full range."""
    same_dtype(sines, cosines, src)
    run(_sin_cos, (sines, cosines), (src,), count)


@routine({"A2 950": "float16 float32"})
def exp(
    dst: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None, *, taylor_expand_level: int = 0,
    is_reuse_source: bool = False,
) -> None:  # fmt: skip
    """dst = e ** src: the Exp instruction, or with a level, that many terms of Taylor's series for the fraction."""
    if terms := whole(taylor_expand_level, "taylor_expand_level", 255):
        maths = widened(special.exp_by_series)
        compute("exp", maths, dst, (src,), count, scratch, terms, is_reuse_source=is_reuse_source)
    else:
        compute("exp", expressions.exp, dst, (src,), count, scratch)


@routine(FLOATS)
def lgamma(
    dst: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None, *, is_reuse_source: bool = False
) -> None:
    """dst = ln |gamma(src)|."""
    compute("lgamma", widened(special.lgamma), dst, (src,), count, scratch, is_reuse_source=is_reuse_source)


@routine(FLOATS)
def digamma(
    dst: _Local, src: _Local, count: int | None = None, scratch: _Local | None = None, *, is_reuse_source: bool = False
) -> None:
    """The derivative of `lgamma`."""
    compute("digamma", widened(special.digamma), dst, (src,), count, scratch, is_reuse_source=is_reuse_source)


@routine({"310P A2 950": "int32 float16 float32", "950": "int8 uint8 int16 uint16 uint32 bfloat16"})
def power(
    dst: _Local, base: _Local | Scalar, exponent: _Local | Scalar, count: int | None = None,
    scratch: _Local | None = None, *, high_precision: bool = False,
) -> None:  # fmt: skip
    """dst = base ** exponent, of which one may be a scalar. Floats are as in C's `pow`, and integers wrap.

    Without `high_precision`, a float32 result loses a last place or two for each unit of its logarithm.
    """
    dtype = dtype_of(dst)
    operands = typed_scalar(base, dtype), typed_scalar(exponent, dtype)
    form = "power" if all(isinstance(each, LocalTensor) for each in operands) else "power_of_scalar"
    if dtype.kind == "float":
        compute(form, powers.power if high_precision else powers.plain_power, dst, operands, count, scratch)
    else:
        compute(f"integer_{form}", powers.wrapping_power, dst, operands, count, scratch)

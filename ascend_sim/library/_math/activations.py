"""Activations and gated linear units."""

from __future__ import annotations

from ascend_sim.dtypes import FLOAT32, dtype_of
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import has_registers, routine
from ascend_sim.library._formulas import elementary
from ascend_sim.library._formulas.expressions import Expr, exp, minimum, relu, with_sign_of
from ascend_sim.library._math.definitions import FLOATS, compute, unary, widened
from ascend_sim.library._math.running import typed_scalar

__all__ = ["faster_gelu", "faster_gelu_v2", "geglu", "gelu", "reglu", "sigmoid", "silu", "swiglu", "swish"]

_Local = LocalTensor


# Each step of these takes the last result and at most a source, so the destination is all the room that they need.
def _swish(x: Expr, beta: Expr) -> Expr:
    return x / (exp(x * -beta) + 1)


def _swiglu(a: Expr, b: Expr, beta: Expr) -> Expr:
    return _swish(b, beta) * a


def _geglu(a: Expr, b: Expr) -> Expr:
    return b / (exp(-elementary.gelu_log_odds(b)) + 1) * a


def _reglu(a: Expr, b: Expr) -> Expr:
    return relu(b) * a


def _faster_gelu(x: Expr) -> Expr:
    return elementary.gated(x, elementary.sigmoid(x * 1.702))


def _faster_gelu_v2(x: Expr) -> Expr:
    below = minimum(abs(x) * 0.7071, 1.769) - 1.769
    return elementary.gated(x, with_sign_of(below * below * -0.1444 + 0.5, x) + 0.5)


sigmoid = unary(
    "sigmoid", widened(elementary.sigmoid), "dst = 1 / (1 + exp(-src)).", {"910 310P A2 950": "float16 float32"}
)
gelu = unary("gelu", widened(elementary.gelu_by_tanh), "GELU, by the formula with tanh.")
faster_gelu = unary("faster_gelu", widened(_faster_gelu), "dst = src * sigmoid(1.702 * src).")
faster_gelu_v2 = unary("faster_gelu_v2", widened(_faster_gelu_v2), "GELU, with a parabola in place of erf.")


@routine(FLOATS)
def swish(dst: _Local, src: _Local, count: int | None = None, beta: float = 1.0) -> None:
    """dst = src * sigmoid(beta * src). Before the 950 it works in `dst`, so it cannot be in place."""
    maths = widened(_swish) if has_registers() else _swish
    compute("swish", maths, dst, (src, typed_scalar(beta, dtype_of(dst))), count, None)


@routine(FLOATS)
def silu(dst: _Local, src: _Local, count: int | None = None) -> None:
    """`swish` with a beta of 1."""
    swish(dst, src, count)


@routine(FLOATS, name="SwiGLU")
def swiglu(
    dst: _Local, a: _Local, b: _Local, beta: float = 1.0, count: int | None = None, scratch: _Local | None = None
) -> None:
    """dst = a * swish(b)."""
    compute("swiglu", widened(_swiglu), dst, (a, b, typed_scalar(beta, FLOAT32)), count, scratch)


@routine(FLOATS, name="GeGLU")
def geglu(dst: _Local, a: _Local, b: _Local, count: int | None = None, scratch: _Local | None = None) -> None:
    """dst = a * gelu(b)."""
    compute("geglu", widened(_geglu), dst, (a, b), count, scratch)


@routine({**FLOATS, "A2 950": "bfloat16"}, name="ReGlu")
def reglu(dst: _Local, a: _Local, b: _Local, count: int | None = None, scratch: _Local | None = None) -> None:
    """dst = a * relu(b)."""
    compute("reglu", widened(_reglu), dst, (a, b), count, scratch)

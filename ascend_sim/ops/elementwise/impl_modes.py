"""The float16 formulas that ATC's implementation modes choose in place of the default ones.

The vendor's public kernels differ between the modes in one way: `high_precision` widens float16 to float32, and
`high_performance` does not (gelu_impl.h in the Ascend C library, and real_div.h in hicann/ops-math). We assume the same
of the other operators here, which all_ops_impl_mode.ini in hicann/ops-nn lists with both modes.
"""

from __future__ import annotations

import dataclasses
import functools

from ascend_sim import chips
from ascend_sim.dtypes import FLOAT16, DType
from ascend_sim.library._formulas.elementary import gelu_log_odds
from ascend_sim.library._formulas.expressions import Expr, clip, exp, in_float32, maximum, minimum
from ascend_sim.ops.elementwise.functions import FUNCTIONS, ElementwiseOp

_MAX_EXP_ARGUMENT = 11  # float16 holds e**11
_FLOAT16_MAX = 65504


def _sigmoid(x: Expr) -> Expr:
    odds = exp(minimum(x, _MAX_EXP_ARGUMENT))
    return odds / (odds + 1)


def _tanh(x: Expr) -> Expr:
    odds = exp(clip(x, -_MAX_EXP_ARGUMENT / 2, _MAX_EXP_ARGUMENT / 2) * 2)
    return (odds - 1) / (odds + 1)


def _gelu(x: Expr, *, approximate: str = "none") -> Expr:
    """Always by the tanh formula, which is the only one that the vendor's kernel has."""
    return maximum(x, -8) * _sigmoid(gelu_log_odds(clip(x, -8, 8)))


def _mish(x: Expr) -> Expr:
    odds = exp(minimum(x, _MAX_EXP_ARGUMENT / 2))
    rise = odds * (odds + 2)
    return maximum(x, -_FLOAT16_MAX) * (rise / (rise + 2))


FLOAT16_FUNCTIONS: dict[tuple[str, str], ElementwiseOp] = {
    ("Sigmoid", "high_performance"): ElementwiseOp(_sigmoid),
    ("Tanh", "high_performance"): ElementwiseOp(_tanh),
    ("Gelu", "high_performance"): ElementwiseOp(_gelu),
    ("Mish", "high_performance"): ElementwiseOp(_mish),
    ("Mish", "super_performance"): ElementwiseOp(_mish),
    **{
        (op_type, "high_precision"): dataclasses.replace(FUNCTIONS[op_type], maths=in_float32(FUNCTIONS[op_type].maths))
        for op_type in ("Div", "Exp", "Sqrt")
    },
}
"""By operator type and mode. In the other mode, each keeps its formula from `FUNCTIONS`."""


@functools.cache
def unwidened(family: chips.Family, op_type: str, dtype: DType, *, behind_cube: bool = False) -> ElementwiseOp | None:
    """Return the float16 formula, where the vendor's kernel does not widen even in its default mode."""
    for row in chips.read_table("unwidened.csv", "ascend_sim.ops") if dtype is FLOAT16 else ():
        is_there = family.name in row["families"].split() and (behind_cube or row["where"] == "anywhere")
        if row["onnx_op"] == op_type and is_there:
            return FLOAT16_FUNCTIONS[op_type, "high_performance"]
    return None

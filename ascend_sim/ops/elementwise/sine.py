"""The formula that times Sin and Cos. Their values come from the host."""

from __future__ import annotations

import functools
import math

from ascend_sim.library._formulas import elementary
from ascend_sim.library._formulas.expressions import Expr, in_float32, round_to_integral
from ascend_sim.ops.elementwise.functions import ElementwiseOp

_PI_PARTS = (3.140625, 9.675026e-4, 1.509958e-7, 5.126688e-12)
_TERMS = tuple((-1) ** power / math.factorial(2 * power + 1) for power in range(6))


def _sin(x: Expr) -> Expr:
    half_turns = round_to_integral(x * (1 / math.pi), "RINT")
    rest = functools.reduce(lambda rest, part: rest - half_turns * part, _PI_PARTS, x)
    sign = round_to_integral(half_turns * 0.5, "FLOOR") * 4 - half_turns * 2 + 1
    return rest * elementary.polynomial(rest * rest, _TERMS) * sign


SINE = ElementwiseOp(in_float32(_sin))

"""The estimates of Arm's FRECPE and FRSQRTE, from tables of integers as the Arm architecture manual defines them."""

import math

import numpy as np

# Each table maps an input in [0.25, 1), in 512ths, to a result in [1, 2), in 256ths.
_RECIPROCALS = np.array([(2**19 // (2 * step + 1) + 1) // 2 for step in range(512)])
_ROOTS = np.array(
    [(math.isqrt((2**28 - 1) // (2 * step + 1 if step < 256 else 2 * (step | 1))) + 1) // 2 for step in range(512)]
)


@np.errstate(all="ignore")
def estimated(call, x):
    """The estimate of float64 values, before it is fitted to the result's type."""
    exact = 1 / x if call == "reciprocal" else 1 / np.sqrt(x)
    ordinary = np.isfinite(exact) & (exact != 0)
    fraction, exponent = np.frexp(np.where(ordinary, abs(x), 1))
    if call == "reciprocal":
        size = np.ldexp(_RECIPROCALS[(fraction * 512).astype(int)] / 256, -exponent)
    else:
        odd = exponent % 2
        size = np.ldexp(_ROOTS[(fraction * (512 >> odd)).astype(int)] / 256, -(exponent + odd) // 2)
    return np.where(ordinary, np.copysign(size, x), exact)

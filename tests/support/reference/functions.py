"""The library's elementwise functions in float64, and the errors of a result."""

import math

import numpy as np


def ulps(got, exact, floor=0.0):
    """The largest error in units of the last place. A result below `floor` has the last place of `floor`."""
    info = np.finfo(got.dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(got.dtype)
        unit = 2.0 ** np.floor(np.log2(np.maximum(abs(exact), max(floor, float(info.tiny))))) * float(info.eps)
        errors = abs(got - exact) / unit
    is_same = (got == rounded) | (np.isnan(got) & np.isnan(exact))
    return float(np.nan_to_num(np.where(is_same & ~np.isfinite(rounded), 0, errors), nan=np.inf).max())


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x * _sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def _faster_gelu_v2(x):
    return x * (np.sign(x) * (-0.1444 * (np.minimum(abs(0.7071 * x), 1.769) - 1.769) ** 2 + 0.5) + 0.5)


def _digamma(x):
    if x < 0:
        return _digamma(1 - x) - math.pi / math.tan(math.pi * x)
    far = x + 30
    return math.log(far) - 0.5 / far - far**-2 / 12 + far**-4 / 120 - sum(1 / (x + at) for at in range(30))


def _lgamma(x):
    return math.inf if x <= 0 and x == int(x) else math.lgamma(x)


# Each routine's reference, its range, the size below which its error is absolute, and its float32 bound in ulps.
FUNCTIONS = {
    "sin": (np.sin, -65504, 65504, 1e-4, 4), "cos": (np.cos, -65504, 65504, 1e-4, 4),
    "tan": (np.tan, -65504, 65504, 1e-4, 5), "asin": (np.arcsin, -1, 1, 0, 4), "acos": (np.arccos, -1, 1, 0, 2),
    "atan": (np.arctan, -1e30, 1e30, 0, 3), "sinh": (np.sinh, -89, 89, 0, 4), "cosh": (np.cosh, -89, 89, 0, 4),
    "tanh": (np.tanh, -50, 50, 1, 2), "asinh": (np.arcsinh, -1e38, 1e38, 0, 3), "acosh": (np.arccosh, 1, 1e38, 0, 3),
    "atanh": (np.arctanh, -1, 1, 0, 3), "erf": (np.vectorize(math.erf), -9, 9, 0, 7),
    "erfc": (np.vectorize(math.erfc), -9, 9, 0, 10), "log": (np.log, 0, 1e38, 0, 1), "log2": (np.log2, 0, 1e38, 0, 2),
    "log10": (np.log10, 0, 1e38, 0, 3), "lgamma": (np.vectorize(_lgamma), -30, 1e30, 4, 6),
    "digamma": (np.vectorize(_digamma), 0, 1e30, 1, 6), "sigmoid": (_sigmoid, -80, 80, 0, 3),
    "gelu": (gelu, -20, 1e30, 0.1, 5), "faster_gelu": (lambda x: x * _sigmoid(1.702 * x), -40, 1e30, 0.1, 5),
    "faster_gelu_v2": (_faster_gelu_v2, -20, 1e30, 1, 3), "floor": (np.floor, -2e9, 2e9, 0, 0),
    "ceil": (np.ceil, -2e9, 2e9, 0, 0), "trunc": (np.trunc, -2e9, 2e9, 0, 0), "round": (np.rint, -2e9, 2e9, 0, 0),
    "frac": (lambda x: x - np.trunc(x), -2e9, 2e9, 0, 0), "sign": (np.sign, -1e38, 1e38, 0, 0),
}  # fmt: skip


def arguments(name, dtype, count, seed=0):
    """A third spread over the range, a third over its magnitudes, and a third between -4 and 4."""
    rng, (_, low, high, *_) = np.random.default_rng(seed), FUNCTIONS[name]
    low, high = max(low, float(np.finfo(dtype).min)), min(high, float(np.finfo(dtype).max))
    sizes = np.exp(rng.uniform(np.log(1e-4), np.log(max(-low, high)), count)) * rng.choice([-1, 1], count)
    spreads = rng.uniform(low, high, count), sizes, rng.uniform(max(low, -4), min(high, 4), count)
    x = np.choose(np.arange(count) % 3, spreads)
    return np.where((low < x) & (x < high), x, spreads[2]).astype(dtype)

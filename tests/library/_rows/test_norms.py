"""The norms against float64, in the least and in the most scratch space that their helper reports."""

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, call

from ascend_sim import library

CASES = [
    (A2, np.float32, 11, 150, "min_value"), (A2, np.float16, 19, 70, "max_value"), (A2, np.float32, 3, 8, "min_value"),
    (A2, np.float16, 2, 13, "min_value"), ("Ascend310P3", np.float32, 30, 20, "max_value"),
    (REGISTERS, np.float32, 11, 150, "min_value"), (REGISTERS, np.float16, 3, 70, "min_value"),
]  # fmt: skip
every = pytest.mark.parametrize(("soc", "dtype", "rows", "length", "size"), CASES)
EPSILON = 0.125


class Case:
    def __init__(self, soc, dtype, rows, length, size):
        self.soc, self.dtype, self.rows, self.length, self.size = soc, dtype, rows, length, size
        self.pitch = length + -length % (32 // np.dtype(dtype).itemsize)
        self.shape, self._rng = (rows, self.pitch, length), np.random.default_rng(0)
        self.tile, self.statistic = (dtype, rows * self.pitch), (dtype, rows)

    def random(self, rows=None):
        x = self._rng.normal(1, 2, (rows or self.rows, self.pitch)).astype(self.dtype)
        return x, x[:, : self.length].astype(np.float64)

    def check(self, form, body, outs, arrays, expected, shape=None, reuses=False):
        itemsize = np.dtype(self.dtype).itemsize
        sizes = library.get_norm_max_min_tmp_size(self.soc, form, shape or self.shape[:2], itemsize, reuses)
        for got, exact in zip(
            call(self.soc, body, outs, *arrays, scratch=getattr(sizes, self.size)), expected, strict=True
        ):
            tolerance = 1e-3 if got.dtype == np.float16 else 1e-5
            kept = got.reshape(len(exact), -1)[:, : exact.shape[1]]
            np.testing.assert_allclose(kept, exact, rtol=tolerance, atol=tolerance, err_msg=form)


def standardised(x, axis=1):
    mean, variance = x.mean(axis, keepdims=True), x.var(axis, keepdims=True)
    return (x - mean) / np.sqrt(variance + EPSILON), mean, variance


@every
def test_the_norms_of_rows(soc, dtype, rows, length, size):
    case = Case(soc, dtype, rows, length, size)
    (x, exact), (more, exact_more), (gamma, scale), (beta, bias) = (case.random(n) for n in (rows, rows, 1, 1))
    (z, mean, variance), wide, shape = standardised(exact), (np.float32, rows), case.shape
    rstd, three = (variance + EPSILON) ** -0.5, [case.tile, case.statistic, case.statistic]
    for reuses in (False, True):
        case.check(
            "layer_norm", lambda *t, r=reuses: library.layer_norm(*t[:-1], EPSILON, shape, t[-1], is_reuse_source=r),
            three, (x, gamma, beta), (z * scale + bias, mean, variance), reuses=reuses,
        )  # fmt: skip
    case.check(
        "layer_norm_rstd", lambda *t: library.layer_norm_rstd(*t[:4], None, t[4], EPSILON, shape, t[5]),
        [case.tile, wide, wide], (x, beta.astype(np.float32)), (z + bias, mean, rstd),
    )  # fmt: skip
    case.check(
        "normalize", lambda *t: library.normalize(*t[:-1], EPSILON, shape, t[-1]), [case.tile, wide],
        (mean.astype(np.float32), variance.astype(np.float32), x, gamma, beta), (z * scale + bias, rstd),
    )  # fmt: skip
    case.check(
        "rms_norm", lambda *t: library.rms_norm(*t[:-1], EPSILON, shape, t[-1]), [case.tile], (x, gamma),
        [exact / np.sqrt((exact**2).mean(1, keepdims=True) + EPSILON) * scale],
    )  # fmt: skip
    z, mean, variance = standardised(exact * 0.5 + exact_more)
    case.check(
        "deep_norm", lambda *t: library.deep_norm(*t[:-1], 0.5, EPSILON, shape, t[-1]), three, (x, more, beta, gamma),
        (z * scale + bias, mean, variance),
    )  # fmt: skip


@every
def test_the_gradients(soc, dtype, rows, length, size):
    case = Case(soc, dtype, rows, length, size)
    (x, exact), (dy, exact_dy), (gamma, scale) = (case.random(n) for n in (rows, rows, 1))
    mean, variance = np.linspace(0, 1, rows, dtype=dtype), np.linspace(3, 4, rows, dtype=dtype)
    d, g, spread = exact - mean[:, None], exact_dy * scale, variance[:, None].astype(np.float64) + EPSILON
    d_variance = (-0.5 * g * d * spread**-1.5).sum(1, keepdims=True)
    d_mean = (-g * spread**-0.5 - 2 * d * d_variance / length).sum(1, keepdims=True)
    case.check(
        "layer_norm_grad", lambda *t: library.layer_norm_grad(*t[:-1], EPSILON, case.shape, t[-1]), [case.tile] * 2,
        (dy, x, variance, mean, gamma), (g * spread**-0.5 + (2 * d * d_variance + d_mean) / length, d * spread**-0.5),
    )  # fmt: skip
    case.check(
        "layer_norm_grad_beta", lambda *t: library.layer_norm_grad_beta(*t[:-1], case.shape, t[-1]),
        [(dtype, case.pitch)] * 2, (x, dy), [each.sum(0, keepdims=True) for each in (exact * exact_dy, exact_dy)],
    )  # fmt: skip


@every
def test_batches_and_groups(soc, dtype, rows, length, size):
    case = Case(soc, dtype, 12, length, size)
    (x, exact), (gamma, beta) = case.random(), np.random.default_rng(1).normal(0, 1, (2, 12, 1)).astype(dtype)
    z, mean, variance = standardised(exact, 0)
    case.check(
        "batch_norm", lambda *t: library.batch_norm(*t[:-1], EPSILON, x.shape, t[-1]),
        [case.tile, *[(dtype, case.pitch)] * 2], (x, gamma, beta), (z * gamma + beta, mean, variance),
    )  # fmt: skip
    if soc in (A2, REGISTERS):
        z, mean, variance = standardised(exact.reshape(4, -1))
        expected = z.reshape(12, -1) * np.tile(gamma[:6], (2, 1)) + np.tile(beta[:6], (2, 1))
        case.check(
            "group_norm", lambda *t: library.group_norm(*t[:-1], EPSILON, (2, 6, length), 2, t[-1]),
            [case.tile, *[(dtype, 4)] * 2], (x, gamma, beta), (expected, mean, variance), shape=(4, 3 * case.pitch),
        )  # fmt: skip


@pytest.mark.parametrize(("soc", "dtype"), [(A2, np.float16), (A2, np.float32), (REGISTERS, np.float16)])
@pytest.mark.parametrize(("length", "has_counts"), [(960, False), (837, False), (837, True)])
def test_welford(soc, dtype, length, has_counts):
    x, width = np.random.default_rng(2).normal(5, 2, length).astype(dtype), 320
    head = length - 2 * width
    para = library.WelfordFinalizePara(3, width, 3, head, 2, width - head, 1 / width, 1 / length)

    def body(mean, variance, means, squares, counts, src, scratch):
        for at in range(3):
            count = min(width, length - at * width)
            library.welford_update(means, squares, means, squares, src[at * width :], count, 1 / (at + 1), scratch)
        library.welford_finalize(mean, variance, means, squares, para, scratch, counts=counts if has_counts else None)

    zeros, counts = np.zeros(width, np.float32), np.where(np.arange(width) < head, 3, 2).astype(np.int32)
    results = call(soc, body, [(np.float32, 1)] * 2, zeros, zeros, counts, x, scratch=1024 * (soc == A2))
    np.testing.assert_allclose(np.concatenate(results), [x.mean(dtype=np.float64), x.var(dtype=np.float64)], rtol=1e-6)


@pytest.mark.parametrize("soc", [A2, REGISTERS])
def test_a_single_row_needs_no_padding(soc):
    x = np.arange(13, dtype=np.float32)
    outs = [(np.float32, 16), (np.float32, 1), (np.float32, 1)]
    y, *_ = call(soc, lambda *t: library.layer_norm_rstd(*t, None, None, EPSILON, (1, 13)), outs, x)
    np.testing.assert_allclose(y[:13], standardised(x, 0)[0], atol=1e-6)

"""The softmax routines against float64, in the least and in the most scratch space that their helper reports."""

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, call

from ascend_sim import library

CASES = [
    (A2, np.float32, 11, 200, "min_value"), (A2, np.float16, 19, 70, "max_value"),
    (A2, np.float32, 2, 3000, "max_value"), (A2, np.float16, 2, 5, "min_value"),
    ("Ascend310P3", np.float32, 30, 8, "max_value"),
    (REGISTERS, np.float32, 11, 200, None), (REGISTERS, np.float16, 3, 70, None),
]  # fmt: skip
every = pytest.mark.parametrize(("soc", "dtype", "rows", "length", "size"), CASES)


def padded(rng, dtype, rows, length, unit=None):
    """Rows with large padding, and their true part in float64."""
    x = np.full((rows, length + -length % (unit or 32 // np.dtype(dtype).itemsize)), 9, dtype)
    x[:, :length] = rng.normal(0, 2, (rows, length))
    return x, x[:, :length].astype(np.float64)


def space(soc, form, x, size):
    return getattr(library.get_softmax_max_min_tmp_size(soc, form, x.shape, x.itemsize, 4), size) if size else 0


def close(got, expected):
    """A statistic is compared with every element of its block."""
    got = got.reshape(len(expected), -1)
    got = got if expected.shape[1] == 1 else got[:, : expected.shape[1]]
    tolerance = 1e-3 if got.dtype == np.float16 else 3e-6
    np.testing.assert_allclose(got, np.broadcast_to(expected, got.shape), rtol=tolerance, atol=tolerance / 10)


def parts(x, earlier=-np.inf):
    largest = np.maximum(x.max(1, keepdims=True), earlier)
    return np.exp(x - largest), np.exp(x - largest).sum(1, keepdims=True), largest


@every
def test_softmax_and_its_logarithm(soc, dtype, rows, length, size):
    x, exact = padded(np.random.default_rng(0), dtype, rows, length)
    shape, (powers, total, largest) = (*x.shape, rows, length), parts(exact)

    def body(y, log, again, sums, maxima, narrow_sums, src, scratch):
        library.softmax(y, src, shape, scratch, sums=sums, maxima=maxima)
        library.log_softmax(log, src, shape, scratch, sums=narrow_sums)
        library.simple_softmax(again, sums, maxima, src, shape, scratch)

    outs = [(dtype, x.size)] * 3 + [(np.float32, 8 * rows)] * 2 + [(dtype, 32 // x.itemsize * rows)]
    results = call(soc, body, outs, x, scratch=space(soc, "softmax", x, size))
    for got, expected in zip(
        results, (powers / total, np.log10(powers / total), powers / total, total, largest, total), strict=True
    ):
        close(got, expected)


@every
@pytest.mark.parametrize("form", ["softmax_flash", "softmax_flash_v2", "without_brc"])
def test_a_running_softmax_in_place(soc, dtype, rows, length, size, form):
    if form == "without_brc" and soc not in (A2, REGISTERS):
        return
    rng = np.random.default_rng(1)
    (a, first), (b, second) = (padded(rng, dtype, rows, length) for _ in range(2))
    shape, options = (*a.shape, rows, length), {"without_brc": True} if form == "without_brc" else {}
    routine = getattr(library, form, library.softmax_flash_v2)

    def body(y, sums, maxima, scales, a, b, scratch):
        routine(a, sums, maxima, a, shape, scratch, **options)
        routine(y, sums, maxima, b, shape, scratch, scales=scales, in_sums=sums, in_maxima=maxima, **options)

    outs = [(dtype, a.size)] + [
        (each, rows if options else rows * 32 // each().itemsize) for each in (np.float32, np.float32, dtype)
    ]
    scratch = space(soc, "softmax_flash_update" if form == "softmax_flash" else "softmax_flash_v2", a, size)
    _, earlier_total, earlier = parts(first)
    powers, total, largest = parts(second, earlier)
    scale = np.exp(earlier - largest)
    total += scale * earlier_total
    if form == "softmax_flash":
        powers, scale = powers / total, scale * earlier_total / total
    for got, expected in zip(
        call(soc, body, outs, a, b, scratch=scratch), (powers, total, largest, scale), strict=True
    ):
        close(got, expected)


@every
def test_the_gradient(soc, dtype, rows, length, size):
    rng = np.random.default_rng(2)
    (grad, exact_grad), (y, exact) = (padded(rng, dtype, rows, length) for _ in range(2))
    grad, y, exact_grad, exact, shape = abs(grad), abs(y) / 64, abs(exact_grad), None, (*y.shape, rows, length)
    exact = y[:, :length].astype(np.float64)

    def body(dx, front, grad, y, scratch):
        library.softmax_grad_front(front, grad, y, shape, scratch)
        library.softmax_grad(dx, grad, y, shape, scratch)

    outs = [(dtype, y.size), (dtype, 32 // y.itemsize * rows)]
    dx, front = call(soc, body, outs, grad, y, scratch=space(soc, "softmax_grad", y, size))
    total = (exact_grad * exact).sum(1, keepdims=True)
    close(front, total)
    close(dx, (exact_grad - total) * exact)


@pytest.mark.parametrize(("soc", "dtype"), [(A2, np.float16), (A2, np.float32), (REGISTERS, np.float32)])
def test_the_nz_format(soc, dtype):
    x, exact = padded(np.random.default_rng(3), dtype, 16, 40, unit=16)
    nz, (powers, total, _) = x.reshape(16, 3, 16).transpose(1, 0, 2), parts(exact)

    def body(y, src, scratch):
        library.softmax(src, src, (16, 48, 16, 40), scratch, is_nz=True)
        library.clamp_min(y, src, 0, nz.size)

    (got,) = call(soc, body, [(dtype, nz.size)], nz, scratch=3000)
    close(got.reshape(3, 16, 16).transpose(1, 0, 2), powers / total)


def test_a_310b_has_no_brcb():
    x, exact = padded(np.random.default_rng(4), np.float16, 9, 100)
    (got,) = call("Ascend310B1", lambda y, src: library.softmax(y, src, (9, 112, 9, 100)), [(np.float16, x.size)], x)
    close(got, parts(exact)[0] / parts(exact)[1])


@pytest.mark.parametrize("soc", [A2, REGISTERS])
def test_shifted_parts(soc):
    x, exact = padded(np.random.default_rng(5), np.float16, 8, 512)
    earlier = np.full((8, 8), 0.25, np.float32)

    def body(y, means, sums, maxima, scales, src, earlier, scratch):
        library.softmax_flash_v3(
            y, means, sums, maxima, src, x.shape, scratch, scales=scales, in_means=earlier, in_sums=earlier,
            in_maxima=earlier, loop_count=2, alpha=0.5,
        )  # fmt: skip

    outs = [(np.float16, x.size), *[(np.float32, 64)] * 3, (np.float16, 128)]
    results = call(soc, body, outs, x, earlier, scratch=space(soc, "softmax_flash_v3", x, "min_value"))
    mean = exact.mean(1, keepdims=True)
    running = (mean + 0.25) / 2
    shifted = exact + exact.reshape(8, 8, 64).mean(2).repeat(64, 1) - running
    powers, total, largest = parts(shifted, 0.5 - running)
    scale = np.exp(0.5 - running - largest)
    for got, expected in zip(results, (powers, running, total + scale / 4, largest, scale), strict=True):
        close(got, expected)


def test_rows_with_a_given_maximum_are_filled():
    maxima, found = np.repeat(np.array([1, -np.inf, 2], np.float32), 8), []

    def body(y, maxima):
        found.extend(library.adjust_softmax_res(y, maxima, bits, 5, (3, 16)) for bits in (0xFF800000, 0))

    assert call(A2, body, [(np.float16, 48)], maxima)[0].tolist() == [1] * 16 + [5] * 16 + [1] * 16
    assert found == [True, False]

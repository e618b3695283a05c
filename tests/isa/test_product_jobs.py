"""Whole products and convolutions at every SIMD level, against windows that NumPy gathers and sums a term at a time."""

import ml_dtypes
import numpy as np
import pytest
from support.products import summed_in_order

from ascend_sim.host._threads import ThreadPool
from ascend_sim.isa import _lane_loops
from ascend_sim.isa._products import Job
from ascend_sim.ops.common.windows import Axis
from ascend_sim.ops.cube import Step

pytestmark = pytest.mark.parametrize("level", _lane_loops.LEVELS)

SUMS = {"f2": "f4", ml_dtypes.bfloat16: "f4", "f4": "f4", "f8": "f8", "i1": "i4", "u1": "i4"}


def values(rng, shape, dtype):
    return (rng.integers(0, 256, shape) if SUMS[dtype] == "i4" else rng.normal(size=shape)).astype(dtype)


def axis(inputs, taps=1, stride=1, dilation=1, pad=0):
    return Axis(inputs, (inputs + 2 * pad - (taps - 1) * dilation - 1) // stride + 1, taps, stride, dilation, pad)


def unfolded(x, axes):
    """From (group, channel, *position) to (group, channel and tap, window)."""
    for at, each in enumerate(axes):
        where = np.add.outer(np.arange(each.taps) * each.dilation, np.arange(each.outputs) * each.stride) - each.pad
        x = np.moveaxis(x, 2 + at, -1)
        x = np.concatenate([x, np.zeros((*x.shape[:-1], 1), x.dtype)], -1)
        x = np.moveaxis(x[..., np.where((where >= 0) & (where < each.inputs), where, -1)], -2, 2 + at)
    return x.reshape(len(x), -1, np.prod([each.outputs for each in axes]))


def assert_bits(actual, expected):
    np.testing.assert_array_equal(actual.view(f"u{actual.itemsize}"), expected.view(f"u{actual.itemsize}"))


@pytest.mark.parametrize("dtype", SUMS)
def test_windows_are_summed_in_order_from_the_bias(level, dtype):
    rng = np.random.default_rng(0)
    for groups, channels, filters, *axes in [
        (2, 31, 7, axis(2), axis(7, 3, pad=1), axis(7, 3, pad=1)),  # a block of terms ends inside a channel
        (27, 1, 1, axis(19, 3, pad=1), axis(17, 3, pad=1)),
        (5, 2, 3, axis(9, 3, 2, pad=1), axis(41, 5, 2, pad=2)),
        (3, 1, 2, axis(300, 4, 3, 5, pad=20)),
        (2, 1, 1, axis(3, 2, pad=1), axis(4, 1, 2), axis(5, 2, dilation=2)),
        (2, 2, 1, axis(1, 3, pad=1)),
        (1, 1, 4, axis(2), axis(3, 2, pad=1), axis(4200, 3, pad=1)),  # a row is cut into boxes
        (1, 6, 1, axis(70, 3, pad=1), axis(66, 2)),  # so are the rows, and the channels take turns
        (2, 1, 1, axis(40, 5, 4, 6, 3), axis(1)),  # the stride and the dilation have a common factor
        (1, 1, 1, axis(320, 300)),  # one channel has more terms than a block
        (2, 2, 2, axis(0, 2, pad=2)),
        (2, 1, 1, axis(9, 3, 2**40, 2**40, 2**41), axis(9, 3, 1, 2**50, 2**50)),
    ]:
        x = values(rng, (groups, channels, *(each.inputs for each in axes)), dtype)
        w = values(rng, (groups, filters, channels * np.prod([each.taps for each in axes])), dtype)
        bias = None if SUMS[dtype] == "i4" else values(rng, (groups, filters, 1), dtype)
        start = np.zeros((groups, filters, 1), SUMS[dtype]) if bias is None else bias.astype(SUMS[dtype])
        expected = summed_in_order(w, unfolded(x, axes), start).astype(start.dtype if bias is None else dtype)
        for is_grouped in {False, dtype != "f8"}:
            out = np.ones((groups, filters, *(each.outputs for each in axes)), expected.dtype)
            spread = None if bias is None else np.broadcast_to(bias, expected.shape).reshape(out.shape)
            Job(out, w, x, spread, column_axes=len(axes), windows=axes, is_grouped=is_grouped, level=level).run()
            assert_bits(out.reshape(expected.shape), expected)


@pytest.mark.parametrize("dtype", ["f2", ml_dtypes.bfloat16, "f4"])
def test_a_vector_and_a_matrix_in_either_order_and_layout(level, dtype):
    rng = np.random.default_rng(1)
    for n, k in [(3, 5), (37, 43), (4200, 9), (17, 300)]:
        vector, matrix, bias = values(rng, (1, k), dtype), values(rng, (n, k), dtype), values(rng, (1, n), dtype)
        expected = summed_in_order(vector, matrix.T, bias.astype("f4")).astype(dtype)
        for laid_out in (matrix, np.asfortranarray(matrix)):
            row, column = np.ones((1, n), dtype), np.ones((n, 2), dtype)
            Job(row, vector, laid_out, bias, level=level).run()
            Job(column[:, :1], laid_out, vector, bias.T, level=level).run()
            assert_bits(row, expected)
            assert_bits(column, np.concatenate([expected, np.ones_like(expected)]).T)


def test_threads_share_out_the_filters_of_one_group(level):
    rng, axes = np.random.default_rng(7), (axis(7, 3, pad=1),) * 2
    x, w, bias = values(rng, (1, 40, 7, 7), "f2"), values(rng, (1, 29, 360), "f2"), values(rng, (1, 29, 1), "f2")
    expected = summed_in_order(w, unfolded(x, axes), bias.astype("f4")).astype("f2")
    for threads in (2, 5):
        out = np.ones((1, 29, 7, 7), "f2")
        job = Job(out, w, x, spread(bias[..., None], out), column_axes=2, windows=axes, is_grouped=True, level=level)
        job.run(ThreadPool(threads))
        assert_bits(out.reshape(expected.shape), expected)


def spread(array, like):
    return np.broadcast_to(array, like.shape)


@pytest.mark.parametrize(("m", "n", "k"), [(1, 70, 301), (70, 1, 301), (29, 37, 259), (9, 3, 7), (2, 9, 40_000)])
def test_8_bit_sums_less_their_zero_points_saturate_once_after_the_bias(level, m, n, k):
    rng = np.random.default_rng(4)
    a, b = values(rng, (2, m, k), "u1"), values(rng, (1, n, k), "i1")
    a_zero, b_zero = values(rng, (2, m, 1), "u1"), values(rng, (1, n, 1), "i1")
    a[:, 0], a_zero[:, 0], b[:, :2], b_zero[:, :2] = 255, 0, 127, -128  # the longest of these sums leave int32
    bias = np.int32([-(2**31), 2**31 - 1, *rng.integers(-99, 99, n)][:n])
    exact = (a.astype(int) - a_zero) @ (b.astype(int) - b_zero).mT + bias
    for laid_out in (b, b.mT.copy().mT):
        out = np.ones((2, m, n), "i4")
        Job(out, a, laid_out, spread(bias, out), spread(a_zero, a), spread(b_zero, b), level=level).run()
        np.testing.assert_array_equal(out, exact.clip(-(2**31), 2**31 - 1))


@pytest.mark.parametrize("is_grouped", [False, True])
def test_padding_counts_as_the_zero_point(level, is_grouped):
    rng, axes = np.random.default_rng(5), (axis(9, 3, pad=1), axis(37, 3, 2, pad=2))
    x, w, w_zero = values(rng, (3, 2, 9, 37), "u1"), values(rng, (3, 4, 18), "i1"), values(rng, (3, 4, 1), "i1")
    out, zeros = np.ones((3, 4, 9, 20), "i4"), (spread(w_zero, w), spread(np.uint8(131), x))
    Job(out, w, x, None, *zeros, column_axes=2, windows=axes, is_grouped=is_grouped, level=level).run()
    expected = (w.astype(int) - w_zero) @ unfolded(x.astype(int) - 131, axes)
    np.testing.assert_array_equal(out.reshape(expected.shape), expected)


@pytest.mark.parametrize(("dtype", "other"), [("u1", "f2"), ("i1", "u1"), ("f2", "i1"), ("f4", ml_dtypes.bfloat16)])
@pytest.mark.parametrize("n", [3, 21])
def test_steps_rescale_the_sums_in_float32(level, dtype, other, n):
    rng = np.random.default_rng(6)
    a, b, addend = values(rng, (10, 5), "i1"), values(rng, (n, 5), "i1"), values(rng, (10, n), other)
    scale, shift = values(rng, (10, 1), "f4") / 50, values(rng, n, "f4")
    first = (a.astype(int) @ b.T).astype("f4") * scale + shift + addend.astype("f4") * np.float32(0.3)
    first = np.where(first < -200, -200, first)
    last = np.rint(np.minimum(first, 290) / 2) * 2  # which keeps -0
    out, stored = np.ones((10, n), dtype), np.ones((10, n), "f2")
    steps = [
        (Step(low=-200, adds=0.3, stores=True), spread(scale, out), spread(shift, out)),
        (Step(rounds=True, high=145), spread(np.float32(0.5), out), None),
        (Step(), spread(np.float32(2), out), None),
    ]
    Job(out, a, b, addend=addend, stored=stored, steps=steps, level=level).run()
    assert_bits(stored, first.astype("f2"))
    assert_bits(out, (last.clip(np.iinfo(dtype).min, np.iinfo(dtype).max) if out.itemsize == 1 else last).astype(dtype))


def test_threads_change_no_bit_and_pass_on_an_overflow(level):
    rng = np.random.default_rng(2)
    a, b = values(rng, (300, 40), "f2"), values(rng, (530, 40), "f2")
    a[-1, 0] = b[-1, 0] = 300
    expected = summed_in_order(a, b.T, np.float32(0)).clip(max=65504).astype("f2")
    for threads in (1, 2, 5):
        out = np.ones((300, 530), "f2")
        _lane_loops.take_overflows()
        Job(out, a, b, saturating=True, level=level).run(ThreadPool(threads))
        assert _lane_loops.take_overflows() == _lane_loops.OVERFLOWED
        assert_bits(out, expected)


@pytest.mark.parametrize("n", [1, 3])
def test_a_job_follows_arrays_that_have_moved(level, n):
    rng = np.random.default_rng(3)
    out, a, b, bias = arrays = [values(rng, (2, *shape), "f4") for shape in ((4, n), (4, 5), (n, 5), (n,))]
    job = Job(out[0], a[0], b[0], np.broadcast_to(bias[0], (4, n)), level=level)
    job.run(None, *(array.strides[0] for array in arrays))
    assert_bits(out[1], summed_in_order(a[1], b[1].T, bias[1]))


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((1, 2, 5), {"windows": [axis(6, 3)]}, "do not lead"),
        ((1, 3, 6), {"windows": [axis(6, 3)]}, "differ in depth"),
        ((1, 2, 6), {"windows": [axis(6, 3)], "steps": [(Step(), None, None)]}, "sums of 8-bit operands"),
        ((1, 2, 6), {"windows": [axis(6, 3)._replace(stride=-1)]}, "not an axis"),
    ],
)
def test_windows_that_do_not_fit_their_input_are_refused(level, shape, options, message):
    with pytest.raises(ValueError, match=message):
        Job(np.ones((1, 1, 4), "f"), np.ones((1, 1, 6), "f"), np.ones(shape, "f"), level=level, **options)

"""Pooling: special values, rounding, placement and cycles. The windows are checked in graph/test_layout_nodes.py."""

import ml_dtypes
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from support.ops import ONE_OF_EACH_KIND, bits_of, device, run

import ascend_sim as sim
from ascend_sim.ops import pooling
from ascend_sim.ops.common.windows import Window


def row(family, values, dtype=np.float16):
    return device(family).tensor(np.array(values, dtype).reshape(1, 1, -1))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_max_pool_orders_every_16_bit_pattern(dtype):
    values = np.random.default_rng(0).permutation(2**16).astype(np.uint16).view(dtype)
    result, _ = run(pooling.max_pool, row("950", values, dtype), kernel_shape=[2], window=Window(pads=[1, 1]))
    with np.errstate(invalid="ignore"):
        wide = np.pad(values.astype(np.float64), 1, constant_values=-np.inf)
        np.testing.assert_array_equal(result[0, 0].astype(np.float64), np.maximum(wide[:-1], wide[1:]))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_max_pool_of_zeros_infinities_and_nans(dtype):
    pairs = [-0.0, 0.0, 0.0, -0.0, -0.0, -0.0, -np.inf, -np.inf, -np.nan, np.inf]
    result, _ = run(pooling.max_pool, row("910B", pairs, dtype), kernel_shape=[2], window=Window(strides=[2]))
    np.testing.assert_array_equal(bits_of(result), bits_of(np.array([0.0, 0.0, -0.0, -np.inf, -np.nan], dtype)))


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64])
def test_max_pool_of_integers_ignores_the_padding(dtype):
    least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
    result, _ = run(
        pooling.max_pool, row("950", [least, most, least + 1], dtype), kernel_shape=[2], window=Window(pads=[1, 1])
    )
    assert result.ravel().tolist() == [least, most, most, least + 1]


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_float16_is_summed_in_float32_and_rounded_once(family):
    values = np.random.default_rng(1).integers(-2047, 2048, (2, 5, 40, 33)).astype(np.float16) * 16
    x = device(family, small=True).tensor(values)
    result, (task,) = run(pooling.average_pool, x, kernel_shape=[4, 8], window=Window(strides=[1, 3]))
    exact = sliding_window_view(values.astype(np.float64), (4, 8), (2, 3))[:, :, :, ::3].mean((-1, -2))
    np.testing.assert_array_equal(result, exact.astype(np.float16))
    assert (task.op_type, task.fidelity) == ("AvgPoolV2", "tile")
    assert task.engine == ("AI_VECTOR_CORE" if family == "950" else "AI_CORE")
    assert (task.pipe_cycles.get("M", 0) > 0) == (task.engine == "AI_CORE")


def test_the_ends_of_the_float16_range():
    for value in (65504, 2**-24):
        assert run(pooling.average_pool, row("910B", [value] * 3), kernel_shape=[3])[0].item() == value
    for family, overflowed in (("310P", 65504), ("910B", np.inf)):
        assert run(pooling.lp_pool, row(family, [60000, -60000]), kernel_shape=[2])[0].item() == overflowed


def test_a_dtype_with_no_ai_core_kernel_is_pooled_on_the_aicpu():
    result, (task,) = run(pooling.max_pool, row("310P", [1, 3, 2], np.float32), kernel_shape=[2])
    assert (result.ravel().tolist(), task.engine, task.fidelity) == ([3, 3], "AI_CPU", "reference")
    result, (task,) = run(pooling.average_pool, row("950", [1, 2**-40], np.float64), kernel_shape=[2])
    assert (result.item(), task.engine) == (0.5 + 2**-41, "AI_CPU")


def test_an_empty_batch_takes_no_task():
    result, tasks = run(pooling.max_pool, device("910B").empty((0, 3, 8), np.float16), kernel_shape=[3])
    assert (result.shape, tasks) == ((0, 3, 6), [])


def test_vector_cycles_grow_with_the_window():
    dev = device("910B")
    executor, x = sim.Executor(dev), dev.empty((8, 64, 56, 56), np.float16)
    for side in (3, 9):
        pooling.max_pool(x, kernel_shape=[side, side], window=Window(auto_pad="SAME_UPPER"), executor=executor)
    narrow, wide = (launcher.describe() for launcher in executor.launchers)
    assert wide.pipe_cycles["V"] == pytest.approx((9 - 1) / (3 - 1) * narrow.pipe_cycles["V"], rel=0.1)
    assert wide.read_bytes == narrow.read_bytes


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"kernel_shape": [2, 2]}, "an axis for each number"),
        ({"kernel_shape": [0]}, "cannot be empty"),
        ({"kernel_shape": [3], "window": Window(dilations=[2])}, "a window of 5 does not fit"),
        ({"kernel_shape": [2], "window": Window(strides=[0])}, "strides must be"),
        ({"kernel_shape": [2], "window": Window(pads=[1])}, "pads must be"),
        ({"kernel_shape": [2], "window": Window(pads=[-1, 0])}, "pads must be"),
        ({"kernel_shape": [2], "window": Window(auto_pad="SAME")}, "auto_pad must be"),
        ({"kernel_shape": [2], "p": 0}, "at least 1"),
    ],
)
def test_bad_attributes_are_named(attributes, message):
    with pytest.raises(sim.SimError, match=message):
        pooling.lp_pool(row("950", [1, 2, 3, 4]), **attributes)


@pytest.mark.parametrize(
    ("length", "taps", "stride", "dilation", "pad"),
    [(7, 3, 1, 1, 1), (28, 3, 2, 2, 2), (128, 5, 1, 9, 40), (300, 2, 2, 1, 0), (40, 4, 3, 1, 3), (2, 3, 5, 3, 11)],
)
def test_many_rows_are_pooled_tap_by_tap(length, taps, stride, dilation, pad):
    values = np.random.default_rng(2).normal(size=(3, 400, length)).astype(np.float32)
    x, window = device("950", threads=2).tensor(values), Window([stride], [dilation], [pad, pad])

    def taps_of(padding):
        padded = np.pad(values, [(0, 0), (0, 0), (pad, pad)], constant_values=padding)
        return np.moveaxis(sliding_window_view(padded, (taps - 1) * dilation + 1, 2)[:, :, ::stride, ::dilation], -1, 0)

    largest, _ = run(pooling.max_pool, x, kernel_shape=[taps], window=window)
    np.testing.assert_array_equal(largest, taps_of(-np.inf).max(0))
    means, _ = run(pooling.average_pool, x, kernel_shape=[taps], window=window, count_include_pad=True)
    np.testing.assert_array_equal(means, sum(taps_of(0)) / np.float32(taps))


@pytest.mark.parametrize("dilation", [1, 2])
@pytest.mark.parametrize("dtype", [np.float16, np.int8])
def test_a_few_long_windows_of_a_view(dtype, dilation):
    values = np.random.default_rng(2).normal(0, 30, (2, 41, 3, 20)).astype(dtype).transpose(0, 2, 3, 1)
    x = device("950").tensor(values.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1)
    actual, _ = run(pooling.max_pool, x, kernel_shape=[9, 17], window=Window([5, 7], [dilation] * 2, [2, 3, 0, 1]))
    padded = np.pad(values, [(0, 0), (0, 0), (2, 0), (3, 1)], constant_values=-128)
    windows = sliding_window_view(padded, (8 * dilation + 1, 16 * dilation + 1), (2, 3))
    np.testing.assert_array_equal(actual, windows[:, :, ::5, ::7, ::dilation, ::dilation].max((4, 5)), strict=True)

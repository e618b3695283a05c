"""Conv, ConvTranspose and the 8-bit convolutions, against onnxruntime on numbers whose sums are exact."""

import ml_dtypes
import numpy as np
import pytest
from support.cube import any_bytes, by_onnxruntime, simulated, whole_numbers
from support.graph import A2, A5, P3, assert_same
from support.ops import ONE_OF_EACH_KIND, SOCS, bits_of, device, run
from support.products import summed_in_order

import ascend_sim as sim
from ascend_sim import dtypes
from ascend_sim.isa import _lane_loops
from ascend_sim.ops import cube


def random_case(rng, is_transposed=False):
    """The shapes of the input, the weights and the bias, and the attributes."""
    rank, group = int(rng.integers(1, 4)), int(rng.choice([1, 1, 2, 5]))
    channels, filters = rng.integers(1, 4, 2)
    kernel, strides, dilations = (rng.integers(1, most, rank) for most in (5, 4, 4))
    attributes = {"group": group, "strides": strides.tolist()}
    if rng.random() < 0.3:
        attributes["auto_pad"] = str(rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"]))
        kernel = np.maximum(kernel, strides)  # onnxruntime departs from ONNX where the padding would be negative
    else:
        attributes |= {"dilations": dilations.tolist(), "pads": rng.integers(0, 4, 2 * rank).tolist()}
        if is_transposed:
            attributes["output_padding"] = rng.integers(0, strides).tolist()
    image = rng.integers(7, 10, rank) if is_transposed else (kernel - 1) * dilations + rng.integers(1, 6, rank)
    weights = (group * channels, filters) if is_transposed else (group * filters, channels)
    return (rng.integers(1, 3), group * channels, *image), (*weights, *kernel), (group * filters,), attributes


@pytest.mark.parametrize("op_type", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("seed", range(60))
def test_random_windows(op_type, seed):
    rng = np.random.default_rng(seed)
    *shapes, attributes = random_case(rng, op_type == "ConvTranspose")
    inputs = [whole_numbers(rng, shape) for shape in shapes[: 2 + seed % 2]]
    soc, mode = SOCS[ONE_OF_EACH_KIND[seed % 5]], "fp16" if seed % 3 else "origin"
    actual, _ = simulated(op_type, *inputs, soc=soc, precision_mode=mode, **attributes)
    assert_same(actual, by_onnxruntime(op_type, *inputs, **attributes))


@pytest.mark.parametrize(
    ("op_type", "x", "w", "attributes"),
    [
        ("Conv", (3, 40, 50, 45), (70, 40, 3, 3), {"pads": [1, 2, 1, 0]}),
        ("Conv", (2, 64, 61, 59), (200, 64, 1, 1), {"strides": [2, 3], "pads": [3, 1, 2, 5]}),
        ("Conv", (1, 500, 5, 5), (600, 500, 3, 3), {"pads": [1] * 4}),
        ("Conv", (2, 50, 70, 70), (100, 1, 3, 3), {"group": 50, "strides": [2, 2], "pads": [1] * 4}),
        ("Conv", (1, 2, 700, 700), (2, 1, 3, 3), {"group": 2, "pads": [1] * 4}),
        ("Conv", (1, 16, 9000), (16, 16, 7), {"dilations": [5], "pads": [4000, 15]}),
        ("Conv", (1, 30, 3, 40, 40), (20, 30, 3, 3, 3), {}),
        ("ConvTranspose", (1, 60, 3000), (60, 40, 16), {"strides": [8], "pads": [4, 4]}),
        ("ConvTranspose", (1, 4, 5, 6), (4, 3, 3, 3), {"strides": [2, 3], "output_shape": [8, 17], "group": 2}),
    ],
)
def test_results_of_many_blocks(op_type, x, w, attributes):
    rng = np.random.default_rng(1)
    inputs = whole_numbers(rng, x), whole_numbers(rng, w)
    assert_same(simulated(op_type, *inputs, **attributes)[0], by_onnxruntime(op_type, *inputs, **attributes))


@pytest.mark.parametrize("seed", range(20))
def test_integer_forms(seed):
    rng = np.random.default_rng(seed)
    x_shape, w_shape, filters, attributes = random_case(rng)
    x, w, x_zero, w_zero = (any_bytes(rng, shape, np.uint8) for shape in (x_shape, w_shape, (), filters))
    actual, (task,) = simulated("ConvInteger", x, w, x_zero, w_zero, soc=P3, **attributes)
    centred = np.float32(x) - x_zero, (np.float32(w).T - w_zero).T
    assert_same(actual, by_onnxruntime("Conv", *centred, **attributes).astype(np.int32))
    assert (task.engine, task.fidelity) == ("AI_CORE", "tile")

    scales, bias = np.float32(rng.uniform(0.01, 0.02, filters)), whole_numbers(rng, filters, np.int32, 9000)
    inputs = x, np.float32(0.03), x_zero, w, scales, np.full(filters, 120, "B"), np.float32(0.2), np.uint8(99), bias
    assert_same(
        simulated("QLinearConv", *inputs, **attributes)[0], by_onnxruntime("QLinearConv", *inputs, **attributes)
    )


@pytest.mark.parametrize("group", [1, 2])
def test_integer_sums_pass_24_bits(group):
    x, w = np.full((1, group, 301), 255, np.uint8), np.full((2, 1, 301), 255, np.uint8)
    assert_same(simulated("ConvInteger", x, w, group=group)[0], np.full((1, 2, 1), 301 * 65025, np.int32))


@pytest.mark.parametrize(
    ("family", "hf32", "expected"),
    [("910B", True, 3 * 2**-11), ("950", True, 2**-10), ("950", False, 11 * 2**-13), ("310P", True, 11 * 2**-13)],
)
def test_float32_operands_are_rounded_to_the_cubes_hf32(family, hf32, expected):
    dev = device(family)
    fine, one = dev.tensor(np.float32([[[1 + 11 * 2**-13]]])), dev.tensor(np.float32([[[1]]]))
    for operator in (cube.conv, cube.conv_transpose):
        assert [run(operator, *pair, hf32=hf32)[0].item() - 1 for pair in ((fine, one), (one, fine))] == [expected] * 2


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    ("family", "expected"), [("310P", [65504, 65504, 0, 0, 65504]), ("950", [np.inf, 65504, np.nan, np.nan, np.inf])]
)
def test_special_values_reach_only_their_windows(groups, family, expected):
    x = np.float16([[[65504, 65504, 0, np.nan, 1, np.inf], [0] * 6]])
    w = np.ones((2, 2 // groups, 2), np.float16)
    actual, _ = run(cube.conv, *map(device(family).tensor, (x, w)), groups=groups)
    assert_same(actual[0], np.float16([expected, expected if groups == 1 else [0] * 5]))


def test_bits_do_not_depend_on_threads():
    rng = np.random.default_rng(2)
    arrays = rng.normal(size=(2, 48, 40, 40)).astype("f"), rng.normal(size=(64, 48, 3, 3)).astype("f")
    one, many = (run(cube.conv, *map(device("950", threads=n).tensor, arrays), hf32=False)[0] for n in (1, 3))
    assert np.array_equal(bits_of(one), bits_of(many))
    np.testing.assert_allclose(one, by_onnxruntime("Conv", *arrays), atol=2e-4)


def ones(*shape, dtype=np.float16):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("soc", "op_type", "w", "group", "expected"),
    [
        (A2, "Conv", (4, 4, 1), 1, "Conv2D"), (A5, "Conv", (4, 2, 1, 1), 2, "Conv2DV2"),
        (P3, "Conv", (8, 1, 2, 2), 4, "DepthwiseConv2D"), (A2, "Conv", (4, 4, 1, 1, 1), 1, "Conv3D"),
        (P3, "ConvTranspose", (4, 1, 2, 2), 4, "Conv2DTranspose"),
    ],
)  # fmt: skip
def test_tasks_have_the_vendors_names(soc, op_type, w, group, expected):
    _, (task,) = simulated(op_type, ones(1, 4, *[3] * (len(w) - 2)), ones(*w), soc=soc, group=group)
    assert (task.op_type, task.engine, task.fidelity) == (expected, "AI_CORE", "tile")


def test_with_no_kernel_it_runs_on_the_aicpu_for_as_long_as_its_multiply_adds_take():
    _, (task,) = simulated("Conv", ones(1, 64, 12, 12, dtype="f"), ones(64, 64, 3, 3, dtype="f"), soc=P3)
    assert (task.engine, task.fidelity) == ("AI_CPU", "reference") and "no AI Core Conv2D" in task.reason
    constant = device("310P").chip.timing
    busy_us = 64 * 100 * 64 * 9 / constant("aicpu_core_gmacs") / 1e3
    assert task.duration_us == pytest.approx(constant("model_launch_us") + constant("aicpu_launch_us") + busy_us)


def test_empty_tensors():
    actual, tasks = simulated("Conv", ones(0, 2, 5), ones(3, 2, 2))
    assert (actual.shape, tasks) == ((0, 3, 4), [])
    assert_same(simulated("Conv", ones(1, 0, 3), ones(1, 0, 2), ones(1))[0], ones(1, 1, 2))
    assert_same(simulated("Conv", ones(1, 1, 0), ones(1, 1, 2), ones(1), pads=[1, 2])[0], ones(1, 1, 2))


@pytest.mark.parametrize(
    ("op_type", "shapes", "attributes", "message"),
    [
        ("Conv", [(1, 2), (1, 2)], {}, "one rank"),
        ("Conv", [(1, 3, 4), (2, 2, 1)], {}, "has 3 channels"),
        ("Conv", [(1, 2, 4), (3, 1, 1)], {"group": 2}, "into 2 groups"),
        ("Conv", [(1, 2, 4), (3, 2, 1)], {"group": 0}, "into 0 groups"),
        ("Conv", [(1, 2, 4), (3, 2, 1), (2,)], {}, "bias"),
        ("Conv", [(1, 1, 4), (1, 1, 3)], {"dilations": [2]}, "window of 5 does not fit"),
        ("Conv", [(1, 1, 4), (1, 1, 0)], {}, "cannot be empty"),
        ("Conv", [(1, 1, 4), (1, 1, 3)], {"strides": [0]}, "strides"),
        ("Conv", [(1, 1, 4), (1, 1, 3)], {"pads": [1]}, "pads must be 2"),
        ("Conv", [(1, 1, 4), (1, 1, 3)], {"kernel_shape": [2]}, "kernel_shape"),
        ("Conv", [(1, 1, 4), (1, 1, 3)], {"auto_pad": "SAME"}, "auto_pad must be"),
        ("Conv", [(1, 1, 4), (1, 1, 3)], {"auto_pad": "VALID", "pads": [1, 1]}, "together"),
        ("Conv", [(1, 1, 1, 1), (1, 1, 3, 3)], {"dilations": [2**60] * 2, "pads": [2**60] * 4}, "too little memory"),
        ("ConvTranspose", [(1, 1, 2), (1, 1, 1)], {"pads": [2, 1]}, "only 2"),
        ("ConvTranspose", [(1, 1, 2), (1, 1, 1)], {"output_shape": [2, 2]}, "output_shape"),
    ],
)
def test_bad_input_is_refused_with_its_cause(op_type, shapes, attributes, message):
    with pytest.raises(sim.SimError, match=message):
        simulated(op_type, *(ones(*shape) for shape in shapes), **attributes)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32])
@pytest.mark.parametrize(
    ("groups", "channels", "filters", "side"), [(1, 32, 50, 25), (3, 2, 5, 9), (6, 1, 2, 25), (1, 8, 99, 3)]
)
def test_sums_run_from_the_bias_by_channel_and_then_tap(dtype, groups, channels, filters, side, monkeypatch):
    rng = np.random.default_rng(9)
    x = rng.normal(size=(1, groups * channels, side, side)).astype(dtype)
    w, bias = rng.normal(size=(groups * filters, channels, 3, 3)).astype(dtype), rng.normal(size=groups * filters)
    windows = np.stack([x[0, :, i : side - 2 + i, j : side - 2 + j] for i in range(3) for j in range(3)], axis=1)
    start = np.float32(bias).reshape(groups, filters, 1)
    expected = summed_in_order(w.reshape(groups, filters, -1), windows.reshape(groups, 9 * channels, -1), start)
    for level in _lane_loops.LEVELS:
        monkeypatch.setattr(_lane_loops, "LEVEL", level)
        for threads in (1, 3):
            tensors = map(device("950", threads=threads).tensor, (x, w, np.float32(bias)))
            actual, _ = run(cube.conv, *tensors, groups=groups, dtype=dtypes.FLOAT32, hf32=False)
            assert np.array_equal(bits_of(actual).ravel(), bits_of(expected).ravel())

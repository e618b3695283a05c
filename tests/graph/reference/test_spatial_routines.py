"""Random nodes over images, signals and time, against onnxruntime."""

import numpy as np
import pytest
from support.evaluator import Draw, assert_agrees, case, ints


def windows(d, dilates=True):
    """An input and attributes. onnxruntime does not take dilation with SAME padding as ONNX defines it."""
    rank = d.number(1, 3)
    attributes = {"kernel_shape": d.numbers(2, 3, rank), "strides": d.numbers(1, 2, rank)}
    if d.number(0, 2):
        attributes |= {"pads": d.numbers(0, 1, 2 * rank), "dilations": d.numbers(1, 2, rank) if dilates else None}
    else:
        attributes["auto_pad"] = d.pick("SAME_UPPER", "SAME_LOWER", "VALID")
    return d.floats(2, 4, *d.numbers(5, 8, rank)), attributes


def pooling(d):
    op_type, opset = d.pick("MaxPool", "AveragePool", "LpPool"), d.pick(8, 22)
    x, attributes = windows(d, dilates=opset == 22)
    if opset == 22 and "pads" in attributes:
        attributes["ceil_mode"] = d.pick(0, 1)
    name = {"MaxPool": "storage_order", "AveragePool": "count_include_pad", "LpPool": "p"}[op_type]
    attributes[name] = d.pick(0, 1) + 2 * (name == "p")
    return case(op_type, opset, [np.round(x)], d.pick(1, 2) if op_type == "MaxPool" else 1, **attributes)


def convolution(d):
    (x, attributes), group = windows(d), d.pick(1, 2, 4)
    w = d.floats(8, 4 // group, *attributes["kernel_shape"])
    return case("Conv", d.pick(7, 11), [x, w, d.floats(8)][: d.pick(2, 3)], group=group, **attributes)


def quantized_convolution(d):
    x, attributes = windows(d)
    x, w = (d.integers(0, 255, *shape, dtype=np.uint8) for shape in (x.shape, (3, 4, *attributes["kernel_shape"])))
    zero, scale, scales = np.array(128, np.uint8), np.array(2**-7, np.float32), np.float32([2**-7, 2**-8, 2**-9])
    bias = d.integers(-9999, 9999, 3, dtype=np.int32)
    return d.pick(
        case("ConvInteger", 10, [x, w, zero, zero], **attributes),
        case("QLinearConv", 10, [x, scale, zero, w, scales, zero, scale * 4, zero, bias], **attributes),
    )


def transposed_convolution(d):
    (x, attributes), group = windows(d), d.pick(1, 2, 4)
    kernel, strides = attributes["kernel_shape"], attributes["strides"]
    if "pads" in attributes and d.pick(0, 1):
        attributes["output_padding"] = [stride - 1 for stride in strides]
    elif d.pick(0, 1):
        attributes["output_shape"] = (np.multiply(x.shape[2:], strides) - d.pick(0, 1)).tolist()
    return case("ConvTranspose", 11, [x, d.floats(4, 2, *kernel), d.floats(2 * group)], group=group, **attributes)


def col2im(d):
    x = d.floats(2, 12, 12)
    return case("Col2Im", 18, [x, ints(6, 7), ints(2, 3)], strides=[2, 1], dilations=[1, 2], pads=[1, 0, 0, 1])


def deformable_convolution(d):
    group, offset_group = d.pick(1, 2), d.pick(1, 2)
    x, w = d.floats(2, 4, 5, 6), d.floats(6, 4 // group, 2, 3)
    offset, mask = d.floats(2, offset_group * 12, 3, 3), d.pick(None, d.floats(2, offset_group * 6, 3, 3))
    steps = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 1]}
    return case("DeformConv", 19, [x, w, offset, d.floats(6), mask], group=group, offset_group=offset_group, **steps)


def upsample(d):
    x, mode = d.floats(1, 2, *d.numbers(3, 7, 2)), d.pick("nearest", "linear")
    scales = np.float32([1, 1, d.pick(1, 1.5, 2), d.pick(1.7, 3)])
    return d.pick(
        case("Upsample", 7, [x], scales=scales.tolist(), mode=mode),
        case("Upsample", 9, [x, scales], mode=mode),
        case("Resize", 10, [x, scales / np.float32([1, 1, 2.5, 2])], mode=mode),
    )


def resize(d):
    x, mode = d.floats(1, 2, *d.numbers(4, 9, 2)), d.pick("nearest", "linear", "cubic")
    transformation = d.pick("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
    attributes = {"mode": mode, "coordinate_transformation_mode": transformation}
    if mode == "nearest":
        # Scales that are exact in binary, since onnxruntime settles ties by its rounding errors.
        scales = np.float32([1, 1, d.pick(0.5, 2, 4), d.pick(0.25, 1, 2)])
        rounding = d.pick("floor", "ceil", "round_prefer_floor", "round_prefer_ceil")
        return case("Resize", 19, [x, None, scales], nearest_mode=rounding, **attributes)
    if mode == "cubic":
        attributes |= {"exclude_outside": d.pick(0, 1), "cubic_coeff_a": d.pick(-0.5, -0.75)}
    if d.pick(0, 1):
        return case("Resize", 19, [x, None, np.float32([1, 1, d.pick(0.6, 1.7), d.pick(0.7, 2)])], **attributes)
    policy = d.pick("stretch", "not_larger", "not_smaller")
    sizes = d.integers(2, 13, 2)
    return case("Resize", 19, [x, None, None, sizes], axes=[2, 3], keep_aspect_ratio_policy=policy, **attributes)


def crop_and_resize(d):
    roi = np.float32([0, 0, 0.13, -0.21, 1, 1, 0.77, 1.17])
    inputs = [d.floats(1, 2, 6, 7), roi, None, ints(1, 2, *d.numbers(1, 5, 2))]
    transformation = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 9.0}
    return case("Resize", 13, inputs, mode=d.pick("linear", "cubic"), **transformation)


def grid_sample(d):
    rank, opset = d.pick((2, 16), (2, 20), (3, 20))
    mode = d.pick("nearest", "linear", "cubic" if rank == 2 else "linear")
    inputs = [d.floats(2, 3, *d.numbers(2, 6, rank)), d.floats(2, *d.numbers(1, 4, rank), rank)]
    mode = f"bi{mode}" if opset == 16 and mode != "nearest" else mode
    padding = d.pick("zeros", "border", "reflection")
    return case("GridSample", opset, inputs, mode=mode, padding_mode=padding, align_corners=d.pick(0, 1))


def regions(d):
    x, corners, images = d.floats(2, 3, 9, 8), d.floats(4, 2) * 3 + 4, d.integers(0, 1, 4)
    rois, scale = np.hstack([corners, corners + np.abs(d.floats(4, 2)) * 6]), d.pick(1.0, 0.5)
    bins = {"output_height": 2, "output_width": 3, "sampling_ratio": d.pick(0, 2), "mode": d.pick("avg", "max")}
    numbered = np.hstack([images[:, None], rois], dtype=np.float32)
    return d.pick(
        case("RoiAlign", d.pick(10, 16), [x, rois, images], spatial_scale=scale, **bins),
        case("MaxRoiPool", 7, [x, numbered], pooled_shape=[2, 4], spatial_scale=scale),
    )


def suppression(d):
    boxes, scores = np.abs(d.floats(2, 30, 4)), np.round(d.floats(2, 3, 30), 1)
    limits = [ints(d.pick(0, 3, 2**62)), np.float32([d.pick(0, 0.3)]), np.float32([0.5])]
    return case("NonMaxSuppression", 11, [boxes, scores, *limits[: d.pick(1, 2, 3)]], center_point_box=d.pick(0, 1))


def stft(d):
    length, parts = d.pick(8, 10), d.pick(1, 1, 2)
    inputs = [d.floats(2, 40, parts), np.array(d.number(1, 5)), d.pick(None, d.floats(length)), np.array(length)]
    return case("STFT", 17, inputs, onesided=d.pick(0, 1) if parts == 1 else 0)


def recurrence(d):
    op_type, gates, functions = d.pick(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction, ways = d.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    inputs = [d.floats(5, 3, 2), d.floats(ways, gates * 4, 2), d.floats(ways, gates * 4, 4) / 2]
    optional = [d.floats(ways, gates * 8), d.integers(0, 5, 3, dtype=np.int32), d.floats(ways, 3, 4)]
    attributes = {"direction": direction, "hidden_size": 4, "clip": d.pick(None, 0.8)}
    if op_type == "LSTM":
        optional += [d.floats(ways, 3, 4), d.floats(ways, 12)]
        attributes["input_forget"] = d.pick(0, 1)
    if op_type == "GRU":
        attributes["linear_before_reset"] = d.pick(0, 1)
    if d.pick(0, 1):
        names = [d.pick("HardSigmoid", "ScaledTanh") for _ in range(functions * ways)]
        alphas, betas = np.abs(d.floats(2, len(names))).tolist()
        attributes |= {"activations": names, "activation_alpha": alphas, "activation_beta": betas}
    inputs += [d.pick(None, value) for value in optional]
    return case(op_type, d.pick(7, 14), inputs, 3 if op_type == "LSTM" else 2, **attributes)


DRAWS = [
    pooling, convolution, quantized_convolution, transposed_convolution, col2im, deformable_convolution, upsample,
    resize, crop_and_resize, grid_sample, regions, suppression, stft, recurrence,
]  # fmt: skip


@pytest.mark.parametrize("draw", DRAWS)
def test_random_nodes_agree_with_onnxruntime(draw):
    for seed in range(40):
        assert_agrees(**draw(Draw(draw.__name__, seed)))

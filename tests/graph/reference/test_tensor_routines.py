"""Random element-wise, normalising, reshaping and indexing nodes, against onnxruntime."""

import numpy as np
import pytest
from support.evaluator import Draw, assert_agrees, case, ints


def division(d):
    dtype = d.pick(np.int32, np.int64, np.int8)
    a, b = d.integers(-99, 99, 4, 5, dtype=dtype), (d.integers(1, 9, 5) * d.pick(1, -1)).astype(dtype)
    return d.pick(case("Div", 14, [a, b]), case("Mod", 13, [a, b], fmod=d.pick(0, 1)))


def power(d):
    base = d.pick(d.integers(1, 5, 9) * d.pick(1, -1), d.floats(9))
    return case("Pow", 15, [base, d.integers(-3, 4, 9, dtype=d.pick(np.int32, np.int64, np.float32))])


def erf_and_prelu(d):
    x = np.append(d.floats(37) * 3, np.float32([np.inf, -np.inf, np.nan]))
    return d.pick(case("Erf", d.pick(9, 13), [x]), case("PRelu", d.pick(7, 16), [d.floats(2, 3, 3), d.floats(3, 1)]))


def cast(d):
    texts = np.array(["1", "-7", "100", "9007199254740993"], object)
    x = d.pick(d.floats(9) * 300, d.integers(-999, 999, 9), d.floats(9) > 0)
    return d.pick(
        case("Cast", d.pick(9, 13, 21), [x], to=d.pick(1, 2, 3, 5, 6, 7, 9, 10, 11)),
        case("Cast", 13, [texts], to=d.pick(1, 7, 11)),
        case("Cast", 13, [d.pick(d.integers(-9, 9, 3), np.float32([np.nan, -np.inf, 1.5]), ints(0, 1) > 0)], to=8),
    )


def softmax(d):
    x = d.floats(*d.shape(2), dtype=d.pick(np.float32, np.float16))
    return case(d.pick("Softmax", "LogSoftmax", "Hardmax"), d.pick(7, 11, 13), [x], axis=d.pick(None, d.axis(x.ndim)))


def batch_normalization(d):
    x, opset = d.floats(3, *d.shape()), d.pick(7, 9, 14, 15)
    spatial, training = d.pick(0, 1) if opset == 7 else None, d.pick(0, 1) if opset >= 14 else None
    statistics = list(np.abs(d.floats(4, *x.shape[1 : None if spatial == 0 else 2])))
    outputs = 3 if training else 1
    return case("BatchNormalization", opset, [x, *statistics], outputs, spatial=spatial, training_mode=training)


def layer_normalization(d):
    x = d.floats(*d.shape(least=2))
    axis = d.axis(x.ndim)
    scale, bias = d.floats(2, *x.shape[axis:])
    return d.pick(
        case("LayerNormalization", 17, [x, scale, bias], d.pick(1, 3), axis=axis),
        case("RMSNormalization", 23, [x, scale], axis=axis),
    )


def squeezing(d):
    axes = d.pick([2, 0], [-2, 0], [0, -2], [-2, -4])
    op_type, x = d.pick(("Squeeze", d.floats(1, 3, 1, 2)), ("Unsqueeze", d.floats(3, 2)))
    return d.pick(case(op_type, 11, [x], axes=axes), case(op_type, 13, [x, ints(*axes)]))


def reshaping(d):
    x = d.floats(*d.shape(2, least=0))
    return d.pick(
        case("Flatten", 13, [x], axis=d.number(-x.ndim, x.ndim)),
        case("Reshape", d.pick(7, 14), [d.floats(2, 3, 4), ints(0, -1, 2)]),
        case("Expand", 13, [np.array([["a"], ["b"]], object), ints(3, 1, d.number(1, 3))]),
        case("Tile", 13, [x, d.integers(0, 2, x.ndim)]),
        case("Concat", 13, [x, x], axis=d.axis(x.ndim)),
    )


def split(d):
    x = d.floats(6, 7)
    return d.pick(
        case("Split", 11, [x], 3, split=[3, 0, 4], axis=-1),
        case("Split", 13, [x], d.pick(1, 2, 3)),
        case("Split", 18, [x], 4, num_outputs=4, axis=1),
        case("SplitToSequence", 11, [x, d.pick(np.array(3), ints(2, 5))], axis=-1),
        case("SplitToSequence", 11, [x], keepdims=d.pick(0, 1)),
    )


def slicing(d):
    x, (starts, ends) = d.floats(4, 5, 3), d.integers(-7, 7, 2, 2)
    return d.pick(
        case("Slice", 9, [x], starts=starts.tolist(), ends=ends.tolist(), axes=d.pick(None, [2, 0])),
        case("Slice", 13, [x, starts, ends, ints(-1, 1), ints(d.pick(-2, -1, 1), d.pick(-1, 3))]),
    )


def gather(d):
    x, batch = d.floats(4, 4, 4), d.number(0, 1)
    return d.pick(
        case("GatherElements", 13, [x, d.integers(-4, 3, *d.numbers(1, 4, 3))], axis=d.axis(3)),
        case("GatherND", 13, [x, d.integers(-4, 3, 4, *d.shape(0, 2), d.number(1, 2))], batch_dims=batch),
    )


def scatter(d):
    x, reduction = d.floats(4, 4, 4), d.pick("add", "mul", "max", "min")
    indices, distinct = d.integers(-4, 3, 3, 2, 2), d.rng.permuted(np.tile(np.arange(4), (2, 3, 1)), axis=2)
    return d.pick(
        case(*d.pick(("Scatter", 9), ("ScatterElements", 11)), [x, distinct, d.floats(2, 3, 4)], axis=2),
        case("ScatterElements", 18, [x, indices, d.floats(3, 2, 2)], axis=d.axis(3), reduction=reduction),
        case("ScatterND", 18, [x, indices, d.floats(3, 2, 4)], reduction=reduction),
        case("ScatterND", 11, [x, ints(1, -2), d.floats(4)]),
    )


def one_hot(d):
    indices = d.integers(-6, 6, *d.shape(1, 2))
    return case("OneHot", 11, [indices, d.pick(ints(4), np.array(4)), d.floats(2)], axis=d.axis(indices.ndim + 1))


def top_k(d):
    x, k, axis = d.integers(0, 3, 5, 5, dtype=np.float32), d.number(1, 5), d.axis(2)
    return d.pick(
        case("TopK", 9, [x], 2, k=k, axis=axis),
        case("TopK", 11, [x, ints(k - 1)], 2, axis=axis, largest=d.pick(0, 1)),
    )


def along_an_axis(d):
    x, axis, time = d.floats(4, 4, 2), d.pick(np.array(d.axis(3)), ints(1)), d.pick(0, 1)
    return d.pick(
        case("CumSum", 14, [x, axis], exclusive=d.pick(0, 1), reverse=d.pick(0, 1)),
        case("ReverseSequence", 10, [x, d.integers(0, 4, 4)], time_axis=time, batch_axis=1 - time),
    )


def quantize(d):
    dtype, axis = d.pick(np.int8, np.uint8), d.axis(2)
    opset, shape, attributes = d.pick(
        (10, (), {}), (13, (5,), {"axis": axis}), (21, (5, 3), {"axis": 1, "block_size": 2})
    )
    scale, zero = np.asarray(np.abs(d.floats(*shape)) / 20), d.integers(0, 99, *shape, dtype=dtype)
    x = d.floats(5, 5) * d.pick(1, np.float32(1e12))
    return d.pick(
        case("QuantizeLinear", opset, [x, scale, zero], **attributes),
        case("DequantizeLinear", opset, [d.integers(0, 127, 5, 5, dtype=dtype), scale, zero], **attributes),
    )


def quantized_matmul(d):
    a, b = d.integers(0, 255, *d.shape(0, 1), 3, 9, dtype=np.uint8), d.integers(0, 255, 9, 3, dtype=np.uint8)
    zero, each = d.integers(99, 150, dtype=np.uint8), d.integers(99, 150, *d.pick((), (3,)), dtype=np.uint8)
    scale = np.array(0.0131, np.float32)
    return d.pick(
        case("MatMulInteger", 10, [a, b, zero, each]),
        case("QLinearMatMul", 10, [a, scale, zero, b, np.full(each.shape, scale), each, scale * 3, zero]),
    )


def pad(d):
    x, pads, mode = d.floats(4, 5), d.integers(-1, 2, 4), d.pick("constant", "edge", "reflect")
    return d.pick(
        case("Pad", 7, [x], pads=pads.tolist(), mode=mode, value=2.0),
        case("Pad", 19, [x, np.abs(pads[:2]), d.floats(), np.int32([-1])], mode=d.pick(mode, "wrap")),
        case("Pad", 13, [d.floats(0, 4), ints(0, 1, 0, 2)], mode=mode),
    )


def log_of_sum(d):
    x, op_type = d.integers(1, 99, 3, 4, dtype=d.pick(np.int32, np.float32)), d.pick("ReduceLogSum", "ReduceLogSumExp")
    return d.pick(
        case(op_type, 13, [x], axes=d.pick(None, [-1]), keepdims=d.pick(0, 1)),
        case(op_type, 18, [x, d.pick(None, ints(0))], keepdims=d.pick(0, 1)),
    )


def gemm(d):
    inputs = [d.floats(3, 3), d.floats(3, 3), d.floats(*d.pick((), (3,), (3, 1)))]
    return case("Gemm", d.pick(7, 13), inputs, alpha=d.pick(1.0, 0.5), beta=d.pick(1.0, 2.0), transA=d.pick(0, 1))


def scalars_and_empty_batches(d):
    return d.pick(
        case("Softsign", 13, [d.floats()]),
        case("GlobalAveragePool", 13, [d.floats(d.pick(0, 2), 2, 3)]),
        case("DynamicQuantizeLinear", 11, [d.floats(d.pick(0, 9)) * d.pick(0, 1, 1)], 3),
    )


def contributed(d):
    (x, skip), (gamma, beta, bias) = d.floats(2, 2, 3, 8), d.floats(3, 8)
    return d.pick(
        case(f"com.microsoft.{d.pick('Gelu', 'FastGelu', 'QuickGelu')}", 1, [x]),
        case(f"com.microsoft.{d.pick('BiasGelu', 'FastGelu')}", 1, [x, bias]),
        case("com.microsoft.SkipLayerNormalization", 1, [x, skip, gamma, beta, d.pick(None, bias)], epsilon=0.1),
        case("com.microsoft.SkipSimplifiedLayerNormalization", 1, [x, skip, gamma, bias], epsilon=0.1),
        case("SimplifiedLayerNormalization", 14, [x, gamma], axis=-1, epsilon=0.1),
    )


def labels(d):
    categories = {"cats_strings": ["a", "b"], "cats_int64s": [4, 2]}
    return d.pick(
        case("ai.onnx.ml.ZipMap", 1, [d.floats(3, 2)], classlabels_strings=["a", "b"]),
        case("ai.onnx.ml.CategoryMapper", 1, [d.pick(ints(2, 3, 4), np.array(["b", "c"], object))], **categories),
    )


DRAWS = [
    division, power, erf_and_prelu, cast, softmax, batch_normalization, layer_normalization, squeezing, reshaping,
    split, slicing, gather, scatter, one_hot, top_k, along_an_axis, quantize, quantized_matmul, pad, log_of_sum, gemm,
    scalars_and_empty_batches, contributed, labels,
]  # fmt: skip


@pytest.mark.parametrize("draw", DRAWS)
def test_random_nodes_agree_with_onnxruntime(draw):
    for seed in range(25):
        assert_agrees(**draw(Draw(draw.__name__, seed)))

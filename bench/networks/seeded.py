"""The networks whose runs are benchmarked, with seeded weights and inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, numpy_helper

from networks import classifiers, detectors, mobile, transformers
from networks.builder import Net

CACHED_TOKENS = 64
_IMAGE = 1, 3, 224, 224


def _densenet121(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    x = net.pool(net.relu(net.conv("x", 64, 7, 2)), 3, 1)
    for stage, depth in enumerate((6, 12, 24, 16)):
        if stage:
            x = net.pool(net.conv(net.relu(net.batch_norm(x)), net.widths[x] // 2, 1), 2, kind="AveragePool")
        parts = [x]
        for _ in range(depth):
            parts.append(net.conv(net.relu(net.conv(net.relu(net.batch_norm(net.concat(*parts))), 128, 1)), 32, 3))
        x = net.concat(*parts)
    return net.classes(net.relu(net.batch_norm(x)))


def _yolo_v8n(shape: Sequence[int]) -> ModelProto:
    net = detectors.Yolo(shape)

    def c2f(x: str, width: int, depth: int = 1, has_skip: bool = False) -> str:
        parts = net.split(net.unit(x, width), width // 2, width // 2)
        for _ in range(depth):
            parts.append(net.bottleneck(parts[-1], width // 2, 3, has_skip))
        return net.unit(net.concat(*parts), width)

    def head(x: str, width: int) -> str:
        return net.conv(net.unit(net.unit(x, width, 3), width, 3), width, 1)

    stages = [net.unit("x", 16, 3, 2)]
    for width, depth in (32, 1), (64, 2), (128, 2), (256, 1):
        stages.append(c2f(net.unit(stages[-1], width, 3, 2), width, depth, True))
    large = net.unit(net.fast_pyramid(net.unit(stages[4], 128)), 256)
    middle = c2f(net.concat(net.upsample(large), stages[3]), 128)
    levels = [c2f(net.concat(net.upsample(middle), stages[2]), 64)]
    for lateral in middle, large:
        down = net.unit(levels[-1], net.widths[levels[-1]], 3, 2)
        levels.append(c2f(net.concat(down, lateral), net.widths[lateral]))
    anchors = sum(net.sides[x] ** 2 for x in levels)
    rows = [net.reshape(net.concat(head(x, 64), head(x, 80)), net.batch, 144, -1) for x in levels]
    bins, scores = net.split(net.concat(*rows, axis=2), 64, 80)
    bins = net.op("Softmax", net.transpose(net.reshape(bins, net.batch, 4, 16, anchors), 0, 2, 1, 3), axis=1)
    sides = net.reshape(net.op("Conv", bins, net.weight(1, 16, 1, 1)), net.batch, 4, anchors)
    low = net.op("Sub", net.weight(1, 2, anchors), net.slice(sides, 1, 0, 2))
    high = net.op("Add", net.weight(1, 2, anchors), net.slice(sides, 1, 2, 4))
    boxes = net.concat(net.with_number("Div", net.op("Add", low, high), 2), net.op("Sub", high, low))
    return net.model(net.concat(net.op("Mul", boxes, net.weight(1, anchors)), net.sigmoid(scores)))


def _minilm(shape: Sequence[int]) -> ModelProto:
    return transformers.bert(384, 6, shape, head_width=32)


def _decoder() -> ModelProto:
    """One token's step of SmolLM-135M, as transformers exports it. The cache may have any length."""
    layers, width, inner, heads, cached_heads, head, words = 30, 576, 1536, 9, 3, 64, 49152
    net = Net((1, 1), TensorProto.INT64)
    mask = net.input("attention_mask", (1, "length"), TensorProto.INT64)
    mask = net.op("Cast", net.op("Unsqueeze", mask, net.constant([1, 2])), to=TensorProto.FLOAT)
    mask = net.with_number("Mul", net.op("Sub", net.constant(1, np.float32), mask), -10000)
    positions = net.op("Unsqueeze", net.input("position_ids", (1, 1), TensorProto.INT64), net.constant([1]))
    cos, sin = (net.op("Gather", net.weight(2048, head), positions) for _ in range(2))
    linear = partial(net.linear, has_bias=False)

    def norm(x: str) -> str:
        mean = net.op("ReduceMean", net.with_number("Pow", x, 2), axes=[-1])
        inverse = net.op("Div", net.constant(1, np.float32), net.op("Sqrt", net.with_number("Add", mean, 1e-5)))
        return net.op("Mul", net.weight(width, value=np.float32(1)), net.op("Mul", x, inverse), width=width)

    def split(x: str, count: int) -> str:
        return net.transpose(net.reshape(linear(x, count * head), 0, 0, count, head), 0, 2, 1, 3)

    def rotated(x: str) -> str:
        turned = net.concat(net.op("Neg", net.slice(x, 3, head // 2)), net.slice(x, 3, 0, head // 2), axis=3)
        return net.op("Add", net.op("Mul", x, cos), net.op("Mul", turned, sin))

    def with_cache(x: str) -> str:
        past = net.input(f"past_{len(caches)}", (1, cached_heads, "past", head), TensorProto.FLOAT)
        caches.append(net.op("Concat", past, x, axis=2))
        grouped = net.op("Unsqueeze", caches[-1], net.constant([2]))
        return net.reshape(net.op("Expand", grouped, net.constant([heads // cached_heads, 1, 1])), 1, heads, -1, head)

    caches: list[str] = []
    table = net.weight(words, width)
    x = net.op("Gather", table, "x", width=width)
    for _ in range(layers):
        y = norm(x)
        keys, values = with_cache(rotated(split(y, cached_heads))), with_cache(split(y, cached_heads))
        scores = net.op("MatMul", rotated(split(y, heads)), net.transpose(keys, 0, 1, 3, 2))
        y = net.op("MatMul", net.op("Softmax", net.op("Add", net.with_number("Div", scores, head**0.5), mask)), values)
        x = net.op("Add", x, linear(net.reshape(net.transpose(y, 0, 2, 1, 3), 0, 0, width), width))
        y = norm(x)
        x = net.op("Add", x, linear(net.op("Mul", net.silu(linear(y, inner)), linear(y, inner)), width))
    return net.model(net.op("MatMul", norm(x), net.transpose(table, 1, 0)), *caches)


GRAPHS: dict[str, Callable[[], ModelProto]] = {
    "MiniLM": partial(_minilm, (1, 128)),
    "ResNet-50": partial(classifiers.resnet, (3, 4, 6, 3), 64, 1, _IMAGE),
    "YOLOv8n": partial(_yolo_v8n, (1, 3, 640, 640)),
    "MobileNetV2": partial(mobile.mobilenet_v2, _IMAGE),
    "DenseNet-121": partial(_densenet121, _IMAGE),
    "Decoder": _decoder,
}


def _mean_and_deviation(reader: NodeProto, operand: int, shape: Sequence[int], value: float) -> tuple[float, float]:
    """A product keeps the size of its input, and a norm's scale is near one, so activations stay in range."""
    if operand == 1 and reader.op_type in ("Conv", "Gemm", "MatMul"):
        return 0, (shape[0] if reader.op_type == "MatMul" else math.prod(shape[1:])) ** -0.5
    is_scale = operand == 1 and reader.op_type == "LayerNormalization"
    is_shift = operand in (2, 3) and reader.op_type == "BatchNormalization"
    return 1 if is_scale else 0 if is_shift else value, 0.1


def with_weights(model: ModelProto) -> ModelProto:
    """Replace each ConstantOfShape by a random initializer, in place."""
    graph, random = model.graph, np.random.default_rng(0)
    readers = {name: (node, at) for node in reversed(graph.node) for at, name in enumerate(node.input)}
    constants = {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    replaced = set()
    for node in graph.node:
        if node.op_type == "ConstantOfShape":
            shape = numpy_helper.to_array(constants[node.input[0]]).tolist()
            value = numpy_helper.to_array(node.attribute[0].t).item()
            mean, deviation = _mean_and_deviation(*readers[node.output[0]], shape, value)
            weight = random.standard_normal(shape, np.float32) * deviation + mean
            graph.initializer.append(numpy_helper.from_array(weight, node.output[0]))
            replaced |= {node.input[0], node.output[0]}
    for at in reversed(range(len(graph.node))):
        if graph.node[at].output[0] in replaced:
            del graph.node[at]
    model.ir_version = 8
    return model


def feeds(model: ModelProto, past: int = CACHED_TOKENS) -> dict[str, np.ndarray]:
    """Random inputs. `past` is the length of a decoder's cache."""
    random, sizes, given = np.random.default_rng(1), {"past": past, "length": past + 1}, {}
    for port in model.graph.input:
        shape = [dim.dim_value or sizes[dim.dim_param] for dim in port.type.tensor_type.shape.dim]
        if port.type.tensor_type.elem_type == TensorProto.FLOAT:
            given[port.name] = random.standard_normal(shape, np.float32)
        else:
            given[port.name] = random.integers(1000, size=shape) if port.name == "x" else np.ones(shape, np.int64)
    return given

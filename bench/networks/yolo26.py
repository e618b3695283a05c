"""YOLO26, whose head picks the 300 best boxes itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnx import ModelProto, TensorProto

from networks.detectors import Yolo

_BOXES = 300


def _attention(net: Yolo, x: str) -> str:
    width, side = net.widths[x], net.sides[x]
    heads = net.reshape(net.conv(x, 2 * width, 1), net.batch, width // 64, 128, side * side)
    query, key, value = net.split(heads, 32, 32, 64, axis=2)
    scores = net.with_number("Mul", net.op("MatMul", net.transpose(query, 0, 1, 3, 2), key), 32**-0.5)
    mixed = net.op("MatMul", value, net.transpose(net.op("Softmax", scores), 0, 1, 3, 2))
    mixed, value = (net.reshape(each, net.batch, width, side, side, width=width) for each in (mixed, value))
    x = net.op("Add", x, net.conv(net.op("Add", mixed, net.depthwise(value, 3)), width, 1))
    return net.op("Add", x, net.conv(net.unit(x, 2 * width), width, 1))


def _levels(net: Yolo, base: int) -> list[str]:
    def block(x: str, width: int, inner: int, body: Callable[[str], str]) -> str:
        first, second = net.split(net.unit(x, 2 * inner), inner, inner)
        return net.unit(net.concat(first, second, body(second)), width)

    def plain(x: str) -> str:
        return net.bottleneck(x, net.widths[x] // 2, 3)

    def deep(x: str, width: int) -> str:
        return block(x, width, width // 2, lambda half: net.csp(half, width // 2, 2, kernel=3))

    x = block(net.unit(net.unit("x", base, 3, 2), 2 * base, 3, 2), 4 * base, base, plain)
    small = block(net.unit(x, 4 * base, 3, 2), 8 * base, 2 * base, plain)
    middle = deep(net.unit(small, 8 * base, 3, 2), 8 * base)
    x = deep(net.unit(middle, 16 * base, 3, 2), 16 * base)
    x = net.op("Add", net.unit(net.fast_pyramid(net.conv(x, 8 * base, 1)), 16 * base), x)
    first, second = net.split(net.unit(x, 16 * base), 8 * base, 8 * base)
    large = net.unit(net.concat(first, _attention(net, second)), 16 * base)
    middle = deep(net.concat(net.upsample(large), middle), 8 * base)
    small = deep(net.concat(net.upsample(middle), small), 4 * base)
    middle = deep(net.concat(net.unit(small, 4 * base, 3, 2), middle), 8 * base)
    x = net.concat(net.unit(middle, 8 * base, 3, 2), large)
    return [small, middle, block(x, 16 * base, 8 * base, lambda half: _attention(net, plain(half)))]


def _best(net: Yolo, rows: str, classes: int, extra: int) -> str:
    def unsqueezed(x: str) -> str:
        return net.op("Unsqueeze", x, net.constant([-1]))

    def top(x: str) -> list[str]:
        return net.results(2, "TopK", x, net.constant([_BOXES]))

    def gathered(x: str, index: str) -> str:
        return net.op("GatherElements", x, net.op("Tile", index, net.constant([1, 1, net.widths[x]])), axis=1)

    boxes, scores, *points = net.split(rows, 4, classes, *[extra] * bool(extra), axis=2)
    anchors = unsqueezed(top(net.op("ReduceMax", scores, axes=[-1], keepdims=0))[1])
    best, index = top(net.op("Flatten", gathered(scores, anchors)))
    chosen = net.op("Add", net.op("Div", index, net.constant(classes)), net.constant([[0]] * net.batch))
    anchors = net.op("Gather", net.op("Flatten", anchors, axis=2), chosen)
    labels = net.op("Cast", unsqueezed(net.op("Mod", index, net.constant(classes))), to=TensorProto.FLOAT)
    return net.concat(
        gathered(boxes, anchors), unsqueezed(best), labels, *(gathered(x, anchors) for x in points), axis=2
    )


def yolo26(base: int, is_pose: bool, shape: Sequence[int]) -> ModelProto:
    net = Yolo(shape)
    levels, classes = _levels(net, base), 1 if is_pose else 80
    anchors = sum(net.sides[x] ** 2 for x in levels)

    def branch(body: Callable[[str], str], width: int) -> str:
        return net.concat(*(net.reshape(net.conv(body(x), width, 1), net.batch, width, -1) for x in levels), axis=2)

    def two_convs(width: int) -> Callable[[str], str]:
        return lambda x: net.unit(net.unit(x, width, 3), width, 3)

    def separable(x: str) -> str:
        return net.unit(net.act(net.depthwise(x, 3)), max(4 * base, classes))

    distances, scores = branch(two_convs(base), 4), branch(lambda x: separable(separable(x)), classes)
    near = net.op("Sub", net.weight(1, 2, anchors), net.slice(distances, 1, 0, 2))
    far = net.op("Add", net.weight(1, 2, anchors), net.slice(distances, 1, 2, 4))
    parts = [net.op("Mul", net.concat(near, far), net.weight(1, anchors)), net.sigmoid(scores)]
    if is_pose:
        points = net.reshape(branch(two_convs(85), 51), net.batch, 17, 3, anchors)
        places = net.op(
            "Mul", net.op("Add", net.slice(points, 2, 0, 2), net.weight(2, anchors)), net.weight(1, anchors)
        )
        parts.append(
            net.reshape(net.concat(places, net.sigmoid(net.slice(points, 2, 2, 3)), axis=2), net.batch, 51, -1)
        )
    return net.model(_best(net, net.transpose(net.concat(*parts), 0, 2, 1), classes, 51 * is_pose))

"""Convolutional classifiers for servers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from onnx import ModelProto

from networks.builder import Net


def squeeze_excite(net: Net, x: str, inner: int, act: Callable[[str], str], gate: Callable[[str], str]) -> str:
    squeezed = act(net.conv(net.op("GlobalAveragePool", x), inner, 1))
    return net.op("Mul", x, gate(net.conv(squeezed, net.widths[x], 1)))


def resnet(depths: Sequence[int], inner: int, groups: int, shape: Sequence[int], form: type[Net] = Net) -> ModelProto:
    """`inner` is the width inside the first bottleneck, or 0 for blocks of two 3 by 3 convolutions."""
    net = form(shape)
    x = net.pool(net.relu(net.conv("x", 64, 7, 2)), 3, 1)
    for stage, depth in enumerate(depths):
        width = (256 if inner else 64) << stage
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            if inner:
                y = net.relu(net.conv(x, inner << stage, 1))
                y = net.conv(net.relu(net.conv(y, inner << stage, 3, stride, groups)), width, 1)
            else:
                y = net.conv(net.relu(net.conv(x, width, 3, stride)), width, 3)
            x = net.relu(net.op("Add", y, x if net.widths[x] == width else net.conv(x, width, 1, stride)))
    return net.classes(x)


def se_resnet50(shape: Sequence[int]) -> ModelProto:
    """The authors' form, which has the stride in a block's first convolution."""
    net = Net(shape)
    x = net.pool(net.relu(net.conv("x", 64, 7, 2)), 3, ceil=True)
    for stage, depth in enumerate((3, 4, 6, 3)):
        inner, width = 64 << stage, 256 << stage
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            y = net.conv(net.relu(net.conv(net.relu(net.conv(x, inner, 1, stride)), inner, 3)), width, 1)
            y = squeeze_excite(net, y, width // 16, net.relu, net.sigmoid)
            x = net.relu(net.op("Add", y, x if net.widths[x] == width else net.conv(x, width, 1, stride)))
    return net.classes(x)


def regnet(stages: Sequence[tuple[int, int]], group_width: int, has_se: bool, shape: Sequence[int]) -> ModelProto:
    """Each stage is a depth and a width."""
    net = Net(shape)
    x = net.relu(net.conv("x", 32, 3, 2))
    for depth, width in stages:
        for stride in [2] + [1] * (depth - 1):
            skip = x if stride == 1 else net.conv(x, width, 1, stride)
            y = net.relu(net.conv(net.relu(net.conv(x, width, 1)), width, 3, stride, width // group_width))
            if has_se:
                y = squeeze_excite(net, y, round(net.widths[x] / 4), net.relu, net.sigmoid)
            x = net.relu(net.op("Add", skip, net.conv(y, width, 1)))
    return net.classes(x)


def _three_dense(net: Net, x: str) -> ModelProto:
    x = net.op("Flatten", net.pool(x, 1, stride=1, kind="AveragePool"), width=net.widths[x] * net.sides[x] ** 2)
    return net.model(net.dense(net.relu(net.dense(net.relu(net.dense(x, 4096)), 4096)), 1000))


def vgg(depths: Sequence[int], shape: Sequence[int]) -> ModelProto:
    net, x = Net(shape), "x"
    for width, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
        for _ in range(depth):
            x = net.relu(net.conv(x, width, 3))
        x = net.pool(x, 2)
    return _three_dense(net, x)


def alexnet(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    x = net.pool(net.relu(net.conv("x", 64, 11, 4, pad=2)), 3)
    x = net.pool(net.relu(net.conv(x, 192, 5)), 3)
    for width in (384, 256, 256):
        x = net.relu(net.conv(x, width, 3))
    return _three_dense(net, net.pool(x, 3))


def inception_v4(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)

    def path(x: str, *layers: tuple) -> str:
        """Each layer is a width and a kernel, and then a stride if it has no padding."""
        for width, kernel, *stride in layers:
            x = net.relu(net.conv(x, width, kernel, *stride, pad=0 if stride else None))
        return x

    def pooled(x: str, width: int) -> str:
        return path(net.pool(x, 3, 1, 1, "AveragePool"), (width, 1))

    def forked(x: str) -> str:
        return net.concat(path(x, (256, (1, 3))), path(x, (256, (3, 1))))

    row, column = (1, 7), (7, 1)
    x = path("x", (32, 3, 2), (32, 3, 1), (64, 3))
    x = net.concat(net.pool(x, 3), path(x, (96, 3, 2)))
    x = net.concat(path(x, (64, 1), (96, 3, 1)), path(x, (64, 1), (64, row), (64, column), (96, 3, 1)))
    x = net.concat(path(x, (192, 3, 2)), net.pool(x, 3))
    for _ in range(4):
        x = net.concat(path(x, (96, 1)), path(x, (64, 1), (96, 3)), path(x, (64, 1), (96, 3), (96, 3)), pooled(x, 96))
    x = net.concat(path(x, (384, 3, 2)), path(x, (192, 1), (224, 3), (256, 3, 2)), net.pool(x, 3))
    for _ in range(7):
        first, short = path(x, (384, 1)), path(x, (192, 1), (224, row), (256, column))
        long = path(x, (192, 1), (192, column), (224, row), (224, column), (256, row))
        x = net.concat(first, short, long, pooled(x, 128))
    short, long = path(x, (192, 1), (192, 3, 2)), path(x, (256, 1), (256, row), (320, column), (320, 3, 2))
    x = net.concat(short, long, net.pool(x, 3))
    for _ in range(3):
        first, short = path(x, (256, 1)), forked(path(x, (384, 1)))
        x = net.concat(first, short, forked(path(x, (384, 1), (448, (3, 1)), (512, (1, 3)))), pooled(x, 256))
    return net.classes(x)


def xception(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)

    def separable(x: str, width: int) -> str:
        return net.conv(net.depthwise(x, 3), width, 1)

    x = net.relu(net.conv(net.relu(net.conv("x", 32, 3, 2, pad=0)), 64, 3, pad=0))
    for widths in (128, 128), (256, 256), (728, 728), *[(728, 728, 728)] * 8, (728, 1024):
        y = x
        for width in widths:
            y = separable(y if net.widths[y] == 64 else net.relu(y), width)
        is_reducing = len(widths) == 2
        x = net.op("Add", net.pool(y, 3, 1), net.conv(x, widths[-1], 1, 2)) if is_reducing else net.op("Add", y, x)
    return net.classes(net.relu(separable(net.relu(separable(x, 1536)), 2048)))


def convmixer(width: int, depth: int, kernel: int, patch: int, shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    x = net.batch_norm(net.gelu(net.conv("x", width, patch, patch, pad=0)))
    for _ in range(depth):
        x = net.op("Add", net.batch_norm(net.gelu(net.depthwise(x, kernel))), x)
        x = net.batch_norm(net.gelu(net.conv(x, width, 1)))
    return net.classes(x)


def convnext(depths: Sequence[int], width: int, shape: Sequence[int]) -> ModelProto:
    net = Net(shape)

    def channel_norm(x: str) -> str:
        return net.transpose(net.norm(net.transpose(x, 0, 2, 3, 1)), 0, 3, 1, 2)

    x = channel_norm(net.conv("x", width, 4, 4, pad=0))
    for stage, depth in enumerate(depths):
        if stage:
            x = net.conv(channel_norm(x), width << stage, 2, 2, pad=0)
        for _ in range(depth):
            y = net.norm(net.transpose(net.depthwise(x, 7), 0, 2, 3, 1))
            y = net.linear(net.gelu(net.linear(y, 4 * net.widths[x])), net.widths[x])
            x = net.op("Add", x, net.transpose(net.op("Mul", y, net.weight(net.widths[x])), 0, 3, 1, 2))
    return net.model(net.dense(net.norm(net.op("Flatten", net.op("GlobalAveragePool", x))), 1000))

"""Classifiers that are built from depthwise convolutions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from onnx import ModelProto

from networks.builder import Net
from networks.classifiers import squeeze_excite

# A block is its kernel, inner width, width, whether it has squeeze-and-excite, and stride.
_V3_SMALL = (
    (3, 16, 16, 1, 2), (3, 72, 24, 0, 2), (3, 88, 24, 0, 1), (5, 96, 40, 1, 2), (5, 240, 40, 1, 1), (5, 240, 40, 1, 1),
    (5, 120, 48, 1, 1), (5, 144, 48, 1, 1), (5, 288, 96, 1, 2), (5, 576, 96, 1, 1), (5, 576, 96, 1, 1),
)  # fmt: skip
_V3_LARGE = (
    (3, 16, 16, 0, 1), (3, 64, 24, 0, 2), (3, 72, 24, 0, 1), (5, 72, 40, 1, 2), (5, 120, 40, 1, 1), (5, 120, 40, 1, 1),
    (3, 240, 80, 0, 2), (3, 200, 80, 0, 1), (3, 184, 80, 0, 1), (3, 184, 80, 0, 1), (3, 480, 112, 1, 1),
    (3, 672, 112, 1, 1), (5, 672, 160, 1, 2), (5, 960, 160, 1, 1), (5, 960, 160, 1, 1),
)  # fmt: skip
_GHOST = (
    (3, 16, 16, 0, 1), (3, 48, 24, 0, 2), (3, 72, 24, 0, 1), (5, 72, 40, 1, 2), (5, 120, 40, 1, 1), (3, 240, 80, 0, 2),
    (3, 200, 80, 0, 1), (3, 184, 80, 0, 1), (3, 184, 80, 0, 1), (3, 480, 112, 1, 1), (3, 672, 112, 1, 1),
    (5, 672, 160, 1, 2), (5, 960, 160, 0, 1), (5, 960, 160, 1, 1), (5, 960, 160, 0, 1), (5, 960, 160, 1, 1),
)  # fmt: skip
_EFFICIENT_STAGES = (
    (3, 16, 1, 1), (3, 24, 2, 2), (5, 40, 2, 2), (3, 80, 3, 2), (5, 112, 3, 1), (5, 192, 4, 2), (3, 320, 1, 1),
)  # fmt: skip
"""Each is a kernel, width, depth and first stride."""


def _rounded(width: float, unit: int = 8) -> int:
    nearest = max(unit, int(width + unit / 2) // unit * unit)
    return nearest + unit * (nearest < 0.9 * width)


def mobilenet_v1(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    x = net.relu(net.conv("x", 32, 3, 2))
    for width in (64, 128, 128, 256, 256, *[512] * 6, 1024, 1024):
        x = net.relu(net.conv(net.relu(net.depthwise(x, 3, 2 if 64 < width != net.widths[x] else 1)), width, 1))
    return net.classes(x)


def mobilenet_v2(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    x = net.relu6(net.conv("x", 32, 3, 2))
    for width, depth, first in (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1):
        for stride in [first] + [1] * (depth - 1):
            y = x if width == 16 else net.relu6(net.conv(x, 6 * net.widths[x], 1))
            y = net.conv(net.relu6(net.depthwise(y, 3, stride)), width, 1)
            x = net.op("Add", x, y) if net.widths[x] == width else y
    return net.classes(net.relu6(net.conv(x, 1280, 1)))


def mobilenet_v3(is_large: bool, shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    blocks, relu_blocks, last = (_V3_LARGE, 6, 1280) if is_large else (_V3_SMALL, 3, 1024)
    x = net.hard_swish(net.conv("x", 16, 3, 2))
    for at, (kernel, inner, width, has_se, stride) in enumerate(blocks):
        act = net.relu if at < relu_blocks else net.hard_swish
        y = act(net.depthwise(act(net.conv(x, inner, 1)) if at else x, kernel, stride))
        y = net.conv(
            squeeze_excite(net, y, _rounded(inner // 4), net.relu, net.hard_sigmoid) if has_se else y, width, 1
        )
        x = net.op("Add", y, x) if stride == 1 and net.widths[x] == width else y
    x = net.op("Flatten", net.op("GlobalAveragePool", net.hard_swish(net.conv(x, 6 * net.widths[x], 1))))
    return net.model(net.dense(net.hard_swish(net.dense(x, last)), 1000))


def efficientnet(widening: float, deepening: float, shape: Sequence[int]) -> ModelProto:
    """pycls has the same layers as the paper."""
    net = Net(shape)
    x = net.silu(net.conv("x", _rounded(32 * widening), 3, 2))
    for stage, (kernel, width, depth, first) in enumerate(_EFFICIENT_STAGES):
        for at, stride in enumerate([first] + [1] * (math.ceil(depth * deepening) - 1)):
            y = net.silu(net.depthwise(net.silu(net.conv(x, 6 * net.widths[x], 1)) if stage else x, kernel, stride))
            y = net.conv(
                squeeze_excite(net, y, net.widths[x] // 4, net.silu, net.sigmoid), _rounded(width * widening), 1
            )
            x = net.op("Add", y, x) if at else y
    return net.classes(net.silu(net.conv(x, 4 * net.widths[x], 1)))


def ghostnet(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)

    def ghost(x: str, width: int, has_relu: bool) -> str:
        act = net.relu if has_relu else str
        half = act(net.conv(x, width // 2, 1))
        return net.slice(net.concat(half, act(net.depthwise(half, 3))), 1, 0, width)

    def gate(x: str) -> str:
        return net.with_number("Div", net.relu6(net.with_number("Add", x, 3)), 6)

    x = net.relu(net.conv("x", 16, 3, 2))
    for kernel, inner, width, has_se, stride in _GHOST:
        y = ghost(x, inner, True)
        y = net.depthwise(y, kernel, stride) if stride > 1 else y
        y = ghost(squeeze_excite(net, y, _rounded(inner / 4, 4), net.relu, gate) if has_se else y, width, False)
        x = net.op("Add", y, x if net.widths[x] == width else net.conv(net.depthwise(x, kernel, stride), width, 1))
    x = net.relu(net.conv(net.op("GlobalAveragePool", net.relu(net.conv(x, 960, 1))), 1280, 1))
    return net.model(net.dense(net.op("Flatten", x), 1000))

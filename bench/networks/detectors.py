"""Detectors, with the heads that their authors' export scripts keep. None has non-maximum suppression."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

from onnx import ModelProto

from networks.builder import Net


class Yolo(Net):
    """Adds the blocks that the YOLOs share. `act` follows each convolution of a block."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__(shape)
        self.act: Callable[[str], str] = self.silu

    def unit(self, x: str, width: int, kernel: int = 1, stride: int = 1) -> str:
        return self.act(self.conv(x, width, kernel, stride))

    def bottleneck(self, x: str, inner: int, kernel: int = 1, has_skip: bool = True) -> str:
        y = self.unit(self.unit(x, inner, kernel), self.widths[x], 3)
        return self.op("Add", x, y) if has_skip else y

    def csp(self, x: str, width: int, depth: int, has_skip: bool = True, kernel: int = 1) -> str:
        y = self.unit(x, width // 2)
        for _ in range(depth):
            y = self.bottleneck(y, width // 2, kernel, has_skip)
        return self.unit(self.concat(y, self.unit(x, width // 2)), width)

    def pyramid(self, x: str) -> str:
        return self.concat(x, *(self.pool(x, kernel, kernel // 2, 1) for kernel in (5, 9, 13)))

    def fast_pyramid(self, x: str) -> str:
        parts = [x]
        for _ in range(3):
            parts.append(self.pool(parts[-1], 5, 2, 1))
        return self.concat(*parts)

    def alternating(self, x: str, width: int, count: int) -> str:
        for at in range(count):
            x = self.unit(x, 2 * width, 3) if at % 2 else self.unit(x, width)
        return x

    def by_anchor(self, x: str) -> str:
        side = self.sides[x]
        return self.transpose(self.reshape(self.conv(x, 255, 1), self.batch, 3, 85, side, side), 0, 1, 3, 4, 2)

    def decoded(self, levels: Sequence[str]) -> ModelProto:
        rows = []
        for x in levels:
            grid = 1, 3, self.sides[x], self.sides[x], 2
            centre, size, scores = self.split(self.sigmoid(self.by_anchor(x)), 2, 2, 81, axis=4)
            centre = self.with_number("Mul", self.op("Add", self.with_number("Mul", centre, 2), self.weight(*grid)), 8)
            size = self.op("Mul", self.with_number("Pow", self.with_number("Mul", size, 2), 2), self.weight(*grid))
            rows.append(self.reshape(self.concat(centre, size, scores, axis=4), self.batch, -1, 85))
        return self.model(self.concat(*rows))

    def path_aggregation(self, small: str, middle: str, large: str) -> list[str]:
        """The neck of YOLOv5 and YOLOX. The arguments are named after their strides."""
        width = self.widths[small]
        large = self.unit(large, 2 * width)
        middle = self.unit(self.csp(self.concat(self.upsample(large), middle), 2 * width, 1, False), width)
        levels = [self.csp(self.concat(self.upsample(middle), small), width, 1, False)]
        for lateral in middle, large:
            down = self.unit(levels[-1], self.widths[lateral], 3, 2)
            levels.append(self.csp(self.concat(down, lateral), 2 * self.widths[lateral], 1, False))
        return levels


def yolo_v3(shape: Sequence[int]) -> ModelProto:
    net = Yolo(shape)
    net.act = net.leaky
    x, stages = net.unit("x", 32, 3), []
    for depth in (1, 2, 8, 8, 4):
        x = net.unit(x, 2 * net.widths[x], 3, 2)
        for _ in range(depth):
            x = net.bottleneck(x, net.widths[x] // 2)
        stages.append(x)
    outputs: list[str] = []
    for stage in stages[:1:-1]:
        width = net.widths[stage] // 2
        x = net.alternating(net.concat(net.upsample(net.unit(x, width)), stage) if outputs else stage, width, 5)
        outputs.append(net.by_anchor(net.unit(x, 2 * width, 3)))
    return net.model(*outputs)


def yolo_v4(shape: Sequence[int]) -> ModelProto:
    net = Yolo(shape)
    net.act = net.mish
    x, stages = net.unit("x", 32, 3), []
    for depth in (1, 2, 8, 8, 4):
        width = 2 * net.widths[x]
        x, inner = net.unit(x, width, 3, 2), width // 2 if stages else width
        route, y = net.unit(x, inner), net.unit(x, inner)
        for _ in range(depth):
            y = net.bottleneck(y, width // 2)
        stages.append(x := net.unit(net.concat(net.unit(y, inner), route), width))
    net.act = net.leaky
    levels = [net.alternating(net.pyramid(net.alternating(x, 512, 3)), 512, 3)]
    for stage, width in (stages[3], 256), (stages[2], 128):
        above = net.upsample(net.unit(levels[-1], width))
        levels.append(net.alternating(net.concat(net.unit(stage, width), above), width, 5))
    outputs = [levels.pop()]
    for lateral in reversed(levels):
        width = net.widths[lateral]
        outputs.append(net.alternating(net.concat(net.unit(outputs[-1], width, 3, 2), lateral), width, 5))
    return net.model(*(net.conv(net.unit(x, 2 * net.widths[x], 3), 255, 1) for x in outputs))


def yolo_v5s(shape: Sequence[int]) -> ModelProto:
    """Releases 6.0 to 7.0 have the same layers."""
    net = Yolo(shape)
    stages = [net.act(net.conv("x", 32, 6, 2, pad=2))]
    for width, depth in (64, 1), (128, 2), (256, 3), (512, 1):
        stages.append(net.csp(net.unit(stages[-1], width, 3, 2), width, depth))
    top = net.unit(net.fast_pyramid(net.unit(stages[4], 256)), 512)
    return net.decoded(net.path_aggregation(stages[2], stages[3], top))


def yolox(base: int, shape: Sequence[int]) -> ModelProto:
    net = Yolo(shape)
    corners = (net.slice(net.slice("x", 2, row, step=2), 3, column, step=2) for column in (0, 1) for row in (0, 1))
    stages = [net.unit(net.op("Concat", *corners, axis=1, width=12, side=shape[2] // 2), base, 3)]
    for width, depth in (2 * base, 1), (4 * base, 3), (8 * base, 3):
        stages.append(net.csp(net.unit(stages[-1], width, 3, 2), width, depth))
    top = net.unit(net.pyramid(net.unit(net.unit(stages[3], 16 * base, 3, 2), 8 * base)), 16 * base)
    rows = []
    for level in net.path_aggregation(stages[2], stages[3], net.csp(top, 16 * base, 1, False)):
        x = net.unit(level, 4 * base)
        classes, boxes = (net.unit(net.unit(x, 4 * base, 3), 4 * base, 3) for _ in range(2))
        parts = net.conv(boxes, 4, 1), net.sigmoid(net.conv(boxes, 1, 1)), net.sigmoid(net.conv(classes, 80, 1))
        rows.append(net.reshape(net.concat(*parts), net.batch, 85, -1))
    return net.model(net.transpose(net.concat(*rows, axis=2), 0, 2, 1))


def yolo_v7x(shape: Sequence[int]) -> ModelProto:
    net = Yolo(shape)

    def aggregate(x: str, inner: int, width: int) -> str:
        parts = [net.unit(x, inner), net.unit(x, inner)]
        for _ in range(3):
            parts.append(net.unit(net.unit(parts[-1], inner, 3), inner, 3))
        return net.unit(net.concat(*reversed(parts)), width)

    def halved(x: str, width: int, *lateral: str) -> str:
        pooled = net.unit(net.pool(x, 2), width)
        return net.concat(net.unit(net.unit(x, width), width, 3, 2), pooled, *lateral)

    x = net.unit(net.unit(net.unit(net.unit("x", 40, 3), 80, 3, 2), 80, 3), 160, 3, 2)
    stages = [aggregate(x, 64, 320)]
    for inner, width in (128, 640), (256, 1280), (256, 1280):
        stages.append(aggregate(halved(stages[-1], net.widths[stages[-1]] // 2), inner, width))
    unit = functools.partial(net.unit, width=640)
    pooled = unit(unit(net.pyramid(unit(unit(unit(stages[3]), kernel=3)))), kernel=3)
    laterals = [unit(net.concat(pooled, unit(stages[3])))]
    for stage, inner, width in (stages[2], 256, 320), (stages[1], 128, 160):
        above = net.upsample(net.unit(laterals[-1], width))
        laterals.append(aggregate(net.concat(net.unit(stage, width), above), inner, width))
    levels = [laterals.pop()]
    for inner, width in (256, 320), (512, 640):
        levels.append(aggregate(halved(levels[-1], width // 2, laterals.pop()), inner, width))
    return net.decoded([net.unit(x, 2 * net.widths[x], 3) for x in levels])


def yunet(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)

    def units(x: str, *widths: int) -> str:
        for width in widths:
            x = net.relu(net.depthwise(net.conv(x, width, 1), 3))
        return x

    stages = [units(net.pool(units(net.relu(net.conv("x", 16, 3, 2)), 16), 2), 16, 32, 32, 64)]
    for _ in range(3):
        stages.append(units(net.pool(stages[-1], 2), 64, 64))
    levels = [units(stages[3], 64)]
    for stage in stages[2:0:-1]:
        levels.insert(0, units(net.op("Add", stage, net.upsample(levels[0])), 64))
    outputs = []
    for width in 1, 1, 4, 10:
        for x in levels:
            rows = net.reshape(net.transpose(net.depthwise(net.conv(x, width, 1), 3), 0, 2, 3, 1), net.batch, -1, width)
            outputs.append(net.sigmoid(rows) if width == 1 else rows)
    return net.model(*outputs)

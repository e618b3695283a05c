"""Networks that turn an image into an image."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import ModelProto

from networks.builder import Net


def _two_convs(net: Net, x: str, width: int) -> str:
    return net.relu(net.conv(net.relu(net.conv(x, width, 3)), width, 3))


def unet(shape: Sequence[int]) -> ModelProto:
    """The usual PyTorch form: padded convolutions, and a Pad where an odd size was halved."""
    net = Net(shape)
    skips = [_two_convs(net, "x", 64)]
    for width in (128, 256, 512, 1024):
        skips.append(_two_convs(net, net.pool(skips[-1], 2), width))
    x = skips.pop()
    for skip in reversed(skips):
        x = net.conv_transpose(x, net.widths[skip], 2)
        x = net.op("Pad", x, net.constant([0] * 6 + [net.sides[skip] - net.sides[x]] * 2), side=net.sides[skip])
        x = _two_convs(net, net.concat(skip, x), net.widths[skip])
    return net.model(net.conv(x, 1, 1))


def nested_unet(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    levels: list[list[str]] = []
    for deepest in range(5):
        levels.append([_two_convs(net, net.pool(levels[-1][0], 2) if levels else "x", 32 << deepest)])
        for level in reversed(range(deepest)):
            below = net.bilinear(levels[level + 1][-1], shape[2] >> level, "align_corners")
            levels[level].append(_two_convs(net, net.concat(*levels[level], below), 32 << level))
    return net.model(net.conv(levels[0][-1], 1, 1))


def pix2pix(shape: Sequence[int]) -> ModelProto:
    """The generator. Its LeakyRelu works in place, so the skips carry it."""
    net = Net(shape)
    x, skips = "x", []
    for width in (64, 128, 256, 512, 512, 512, 512):
        skips.append(x := net.leaky(net.conv(x, width, 4, 2, pad=1), 0.2))
    x = net.conv(x, 512, 4, 2, pad=1)
    for skip in reversed(skips):
        x = net.concat(skip, net.batch_norm(net.conv_transpose(net.relu(x), net.widths[skip], 4)))
    return net.model(net.op("Tanh", net.conv_transpose(net.relu(x), 3, 4)))


def _residual_u(net: Net, x: str, height: int, inner: int, width: int) -> str:
    """A block of U2-Net. One of height 0 has four levels, and dilates where the others pool."""

    def conv(x: str, width: int, dilation: int = 1) -> str:
        return net.relu(net.conv(x, width, 3, dilation=dilation))

    y = x = conv(x, width)
    skips: list[str] = []
    for level in range(height - 1 if height else 3):
        skips.append(
            y := conv(net.pool(y, 2, ceil=True) if level and height else y, inner, 1 if height else 1 << level)
        )
    y = conv(y, inner, 2 if height else 8)
    for level, skip in reversed(list(enumerate(skips))):
        y = y if net.sides[y] == net.sides[skip] else net.bilinear(y, net.sides[skip])
        y = conv(net.concat(y, skip), inner if level else width, 1 if height else 1 << level)
    return net.op("Add", y, x)


def u2net(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    skips: list[str] = []
    for block in (7, 32, 64), (6, 32, 128), (5, 64, 256), (4, 128, 512), (0, 256, 512), (0, 256, 512):
        skips.append(_residual_u(net, net.pool(skips[-1], 2, ceil=True) if skips else "x", *block))
    stages = [skips.pop()]
    for block in (0, 256, 512), (4, 128, 256), (5, 64, 128), (6, 32, 64), (7, 16, 64):
        skip = skips.pop()
        stages.insert(0, _residual_u(net, net.concat(net.bilinear(stages[0], net.sides[skip]), skip), *block))
    maps = [net.conv(stage, 1, 3) for stage in stages]
    maps[1:] = [net.bilinear(each, shape[2]) for each in maps[1:]]
    return net.model(*map(net.sigmoid, [net.conv(net.concat(*maps), 1, 1), *maps]))

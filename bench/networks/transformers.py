"""Transformers for text, images and sound."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from onnx import ModelProto, TensorProto

from networks.builder import Net

_Step = Callable[[str], str]


def _mixed(net: Net, scores: str, values: str, width: int) -> str:
    return net.reshape(net.transpose(net.op("MatMul", net.op("Softmax", scores), values), 0, 2, 1, 3), 0, 0, width)


def _heads(net: Net, x: str, heads: int, *, is_key: bool = False) -> str:
    return net.transpose(net.reshape(x, 0, 0, heads, -1), *((0, 2, 3, 1) if is_key else (0, 2, 1, 3)))


def attention(net: Net, x: str, heads: int, mask: _Step = str, asking: str = "") -> str:
    """Attention with three projections. The queries come from `asking`, if that is given."""
    width = net.widths[x]
    query, key, value = (net.linear(each, width) for each in (asking or x, x, x))
    scores = net.op("MatMul", _heads(net, query, heads), _heads(net, key, heads, is_key=True))
    scores = mask(net.with_number("Div", scores, (width / heads) ** 0.5))
    return net.linear(_mixed(net, scores, _heads(net, value, heads), width), width)


def _packed_attention(net: Net, x: str, heads: int, bias: _Step | None = None) -> str:
    """Attention with one projection, as in timm. Swin has a bias, and scales the queries instead of the scores."""
    width = net.widths[x]
    packed = net.transpose(net.reshape(net.linear(x, 3 * width), 0, 0, 3, heads, -1), 2, 0, 3, 1, 4)
    query, key, value = (net.op("Gather", packed, net.constant(at)) for at in range(3))
    scale, key = (width / heads) ** -0.5, net.transpose(key, 0, 1, 3, 2)
    if bias:
        scores = bias(net.op("MatMul", net.with_number("Mul", query, scale), key))
    else:
        scores = net.with_number("Mul", net.op("MatMul", query, key), scale)
    return net.linear(_mixed(net, scores, value, width), width)


def with_mlp(net: Net, x: str, act: _Step, inner: int = 0) -> str:
    return net.op("Add", x, net.linear(act(net.linear(net.norm(x), inner or 4 * net.widths[x])), net.widths[x]))


def _embedded(net: Net, words: int, width: int, length: int) -> str:
    return net.op("Add", net.op("Gather", net.weight(words, width), "x", width=width), net.weight(1, length, width))


def _patches(net: Net, width: int, patch: int) -> str:
    return net.transpose(net.reshape(net.conv("x", width, patch, patch, pad=0), 0, 0, -1), 0, 2, 1, width=width)


def bert(width: int, layers: int, shape: Sequence[int], head_width: int = 64) -> ModelProto:
    net, heads = Net(shape, TensorProto.INT64), width // head_width
    mask, kinds = (net.input(name, shape, TensorProto.INT64) for name in ("attention_mask", "token_type_ids"))
    mask = net.op("Cast", net.op("Unsqueeze", mask, net.constant([1, 2])), to=TensorProto.FLOAT)
    mask = net.with_number("Mul", net.op("Sub", net.constant(1, np.float32), mask), -10000)
    x = net.norm(net.op("Add", _embedded(net, 30522, width, shape[1]), net.op("Gather", net.weight(2, width), kinds)))
    for _ in range(layers):
        x = net.norm(net.op("Add", attention(net, x, heads, lambda scores: net.op("Add", scores, mask)), x))
        x = net.norm(net.op("Add", net.linear(net.gelu(net.linear(x, 4 * width)), width), x))
    return net.model(net.linear(x, 2))


def gpt2(words: int, shape: Sequence[int]) -> ModelProto:
    """As in transformers 2.1, which GPT2-Chinese pins: the mask is a Mul and a Sub."""
    net, (batch, length), width, heads = Net(shape, TensorProto.INT64), shape, 768, 12

    def project(x: str, to: int) -> str:
        weights = net.weight(net.widths[x], to), net.weight(to)
        return net.reshape(net.op("Gemm", net.reshape(x, -1, net.widths[x]), *weights), batch, length, to)

    x, causal = _embedded(net, words, width, length), net.weight(1, 1, length, length)
    for _ in range(12):
        query, key, value = net.split(project(net.norm(x), 3 * width), width, width, width, axis=2)
        scores = net.op("MatMul", _heads(net, query, heads), _heads(net, key, heads, is_key=True))
        scores = net.op("Sub", net.op("Mul", net.with_number("Div", scores, 8), causal), causal)
        x = net.op("Add", project(_mixed(net, scores, _heads(net, value, heads), width), width), x)
        x = net.op("Add", x, project(net.tanh_gelu(project(net.norm(x), 4 * width)), width))
    return net.model(net.linear(net.norm(x), words, has_bias=False))


def vit(width: int, layers: int, patch: int, shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    tokens = net.op("Concat", net.weight(shape[0], 1, width), _patches(net, width, patch), width=width, axis=1)
    x = net.op("Add", tokens, net.weight(1, (shape[2] // patch) ** 2 + 1, width))
    for _ in range(layers):
        x = with_mlp(net, net.op("Add", x, _packed_attention(net, net.norm(x), width // 64)), net.gelu)
    return net.model(net.dense(net.op("Gather", net.norm(x), net.constant(0), axis=1), 1000))


def _window_attention(net: Net, x: str, side: int, window: int, shift: int) -> str:
    width, across, tokens = net.widths[x], side // window, window * window
    heads = width // 32

    def rolled(x: str, by: int) -> str:
        for axis in (1, 2) if by else ():
            x = net.op("Concat", net.slice(x, axis, by), net.slice(x, axis, 0, by), axis=axis)
        return x

    def biased(scores: str) -> str:
        scores = net.op("Add", scores, net.weight(1, heads, tokens, tokens))
        if not shift:
            return scores
        by_window = net.reshape(scores, net.batch, across**2, heads, tokens, tokens)
        masked = net.op("Add", by_window, net.weight(1, across**2, 1, tokens, tokens))
        return net.reshape(masked, -1, heads, tokens, tokens)

    x = net.reshape(rolled(net.reshape(x, -1, side, side, width), shift), -1, across, window, across, window, width)
    x = _packed_attention(net, net.reshape(net.transpose(x, 0, 1, 3, 2, 4, 5), -1, tokens, width), heads, biased)
    x = net.transpose(net.reshape(x, -1, across, across, window, window, width), 0, 1, 3, 2, 4, 5)
    return net.reshape(rolled(net.reshape(x, -1, side, side, width), -shift), -1, side * side, width)


def swin(width: int, third_depth: int, shape: Sequence[int]) -> ModelProto:
    net, side, window = Net(shape), shape[2] // 4, shape[2] // 32
    x = net.norm(_patches(net, width, 4))
    for stage, depth in enumerate((2, 2, third_depth, 2)):
        if stage:
            grid = net.reshape(x, -1, side, side, width)
            parts = [net.slice(net.slice(grid, 1, row, step=2), 2, col, step=2) for col in (0, 1) for row in (0, 1)]
            side, width = side // 2, 2 * width
            x = net.reshape(net.concat(*parts, axis=3), -1, side * side, 2 * width)
            x = net.linear(net.norm(x), width, has_bias=False)
        for at in range(depth):
            shift = window // 2 if at % 2 and side > window else 0
            x = with_mlp(net, net.op("Add", x, _window_attention(net, net.norm(x), side, window, shift)), net.gelu)
    return net.classes(net.transpose(net.norm(x), 0, 2, 1))


def whisper_encoder(width: int, layers: int, shape: Sequence[int]) -> ModelProto:
    net, x, heads = Net(shape), "x", width // 64
    for stride in 1, 2:
        x = net.gelu(net.layer("Conv", x, (width, net.widths[x], 3), strides=[stride], pads=[1, 1]))
    x = net.op("Add", net.transpose(x, 0, 2, 1), net.weight(shape[2] // 2, width))
    for _ in range(layers):
        y = net.norm(x)
        query = net.with_number("Mul", _heads(net, net.linear(y, width), heads), 64**-0.25)
        key = net.with_number("Mul", _heads(net, net.linear(y, width, has_bias=False), heads, is_key=True), 64**-0.25)
        y = _mixed(net, net.op("MatMul", query, key), _heads(net, net.linear(y, width), heads), width)
        x = with_mlp(net, net.op("Add", x, net.linear(y, width)), net.gelu)
    return net.model(net.norm(x))


def _so400m(net: Net, x: str) -> str:
    for _ in range(27):
        x = with_mlp(net, net.op("Add", x, attention(net, net.norm(x), 16)), net.tanh_gelu, 4304)
    return net.norm(x)


def siglip_vision(shape: Sequence[int]) -> ModelProto:
    net = Net(shape)
    x = _so400m(net, net.op("Add", _patches(net, 1152, 14), net.weight(1, (shape[2] // 14) ** 2, 1152)))
    net.widths[probe := net.weight(shape[0], 1, 1152)] = 1152
    return net.model(with_mlp(net, attention(net, x, 16, asking=probe), net.tanh_gelu, 4304))


def siglip_text(shape: Sequence[int]) -> ModelProto:
    net = Net(shape, TensorProto.INT64)
    x = _so400m(net, _embedded(net, 256000, 1152, shape[1]))
    return net.model(net.dense(net.op("Gather", x, net.constant(-1), axis=1), 1152))

"""Operators that the parser lacks, written with those that it has, and in the forms that the converter fuses."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from ascend_sim.analysis.fix.draft import Node
from ascend_sim.analysis.fix.editor import OPSET, TO_THE_END, Editor, Results

_MAX_FRAME = 4096


def _gelu_of(e: Editor, x: str, approximate: str) -> str:
    if approximate == "tanh":
        cubic = e("Mul", e("Pow", x, e.like(3, x)), e.like(0.044715, x))
        curve = e("Tanh", e("Mul", e("Add", x, cubic), e.like(math.sqrt(2 / math.pi), x)))
    else:
        curve = e("Erf", e("Div", x, e.like(math.sqrt(2), x)))
    return e("Mul", e("Mul", x, e.like(0.5, x)), e("Add", curve, e.like(1, x)))


def _gelu(e: Editor, node: Node) -> Results:
    return _gelu_of(e, node.inputs[0], node.get("approximate"))


def _swish(e: Editor, node: Node) -> Results:
    x, alpha = node.inputs[0], node.get("alpha")
    return e("Mul", x, e("Sigmoid", x if alpha == 1 else e("Mul", x, e.like(alpha, x))))


def _group_norm(e: Editor, node: Node) -> Results:
    x, scale, bias = node.inputs
    groups, epsilon, dtype = node.get("num_groups"), node.get("epsilon"), e.element(x)
    grouped = e("Reshape", x, [0, groups, -1])
    if node.opset < 21:  # the scale and the bias were for each group
        return e("Reshape", e("InstanceNormalization", grouped, scale, bias, epsilon=epsilon), e("Shape", x))
    normal = e("InstanceNormalization", grouped, np.ones(groups, dtype), np.zeros(groups, dtype), epsilon=epsilon)
    column = [-1] + [1] * (e.rank(x) - 2)
    scaled = e("Mul", e("Reshape", normal, e("Shape", x)), e("Reshape", scale, column))
    return e("Add", scaled, e("Reshape", bias, column))


def _rms_of(e: Editor, x: str, scale: str, axis: int, epsilon: float) -> str:
    axis = axis if axis < 0 else axis - e.rank(x)
    wide = x if e.element(x) == np.float64 else e.cast(x, np.float32)
    mean = e("ReduceMean", e("Mul", wide, wide), list(range(axis, 0)))
    normal = e("Div", wide, e("Sqrt", e("Add", mean, e.like(epsilon, wide))))
    return e("Mul", e.cast(normal, e.element(scale)), scale)


def _rms_norm(e: Editor, node: Node) -> Results:
    return _rms_of(e, node.inputs[0], node.inputs[1], node.get("axis"), node.get("epsilon"))


def _rotary(e: Editor, node: Node) -> Results:
    given, positions, is_flat = node.inputs[0], node.input(3), e.rank(node.inputs[0]) == 3
    x = e("Reshape", given, [0, 0, node.get("num_heads"), -1]) if is_flat else given
    tables = [e("Gather", table, positions) if positions else table for table in node.inputs[1:3]]
    cos, sin = (e("Unsqueeze", table, [2 if is_flat else 1]) for table in tables)
    rotated = node.get("rotary_embedding_dim")
    half = e.constant([rotated // 2], np.int64) if rotated else e.length(node.inputs[1], -1)
    end = [rotated or TO_THE_END]
    if node.get("interleaved"):
        first, second = (e("Slice", x, [start], end, [3], [2]) for start in (0, 1))
    else:
        first, second = e("Slice", x, [0], half, [3]), e("Slice", x, half, end, [3])
    parts = [
        e("Sub", e("Mul", first, cos), e("Mul", second, sin)),
        e("Add", e("Mul", first, sin), e("Mul", second, cos)),
    ]
    if node.get("interleaved"):
        parts = [e("Reshape", e("Concat", *(e("Unsqueeze", part, [4]) for part in parts), axis=4), [0, 0, 0, -1])]
    if rotated and rotated != e.shape(x)[3]:
        parts.append(e("Slice", x, end, [TO_THE_END], [3]))
    y = e("Concat", *parts, axis=3) if parts[1:] else parts[0]
    return e("Reshape", y, [0, 0, -1]) if is_flat else y


def _positions(e: Editor, length: str) -> str:
    return e("Range", np.array(0, np.int64), e("Squeeze", length, [0]), np.array(1, np.int64))


def _repeated_heads(e: Editor, x: str, q: str) -> str:
    """Give each head of the queries its own keys or values."""
    if e.shape(x)[1] is not None and e.shape(x)[1] == e.shape(q)[1]:
        return x
    heads = e.length(q, 1)
    repeats = e("Concat", [1, 1], e("Div", heads, e.length(x, 1)), [1, 1], axis=0)
    shape = e("Concat", [0], heads, e.length(x, 2), e.length(x, 3), axis=0)
    return e("Reshape", e("Expand", e("Unsqueeze", x, [2]), repeats), shape)


def _attention(e: Editor, node: Node) -> Results:
    """The usual forms. As ONNX defines, a row that is masked everywhere gives zeros."""
    is_windowed = node.get("left_window_size", -1) != -1 or node.get("right_window_size", -1) != -1
    if is_windowed or node.input(6) or any(node.outputs[3:]) or node.get("softcap") or node.get("softmax_precision"):
        return None
    (q, k, v), mask, is_flat = node.inputs[:3], node.input(3), e.rank(node.inputs[0]) == 3
    if e.element(v) != e.element(q):
        return None
    if is_flat:
        counts = node.get("q_num_heads"), node.get("kv_num_heads"), node.get("kv_num_heads")
        split = (e("Reshape", x, [0, 0, heads, -1]) for x, heads in zip((q, k, v), counts, strict=True))
        q, k, v = (e("Transpose", x, perm=[0, 2, 1, 3]) for x in split)
    if node.input(4):
        k, v = e("Concat", node.inputs[4], k, axis=2), e("Concat", node.inputs[5], v, axis=2)
    if (scale := node.get("scale")) is None:
        root = e.cast(e("Pow", e.cast(e.length(q, 3), np.float32), np.array(-0.25, np.float32)), e.element(q))
    else:
        root = e.like(math.sqrt(scale), q)
    keys = e("Transpose", _repeated_heads(e, e("Mul", k, root), q), perm=[0, 1, 3, 2])
    scores, zero, lowest = e("MatMul", e("Mul", q, root), keys), e.like(0, q), e.like(-math.inf, q)
    bias = mask and (e("Where", mask, zero, lowest) if e.element(mask).kind == "b" else e.cast(mask, e.element(q)))
    if bias and node.opset > 23 and (e.shape(mask)[-1] is None or e.shape(mask)[-1] != e.shape(k)[2]):
        missing = e("Sub", e.length(k, 2), e.length(mask, -1))  # a short mask hides the keys after it
        bias = e("Pad", bias, e("Concat", [0] * (2 * e.rank(mask) - 1), missing, axis=0), lowest)
    if node.get("is_causal"):
        rows = e("Unsqueeze", _positions(e, e.length(q, 2)), [1])
        rows = e("Add", rows, e.length(node.inputs[4], 2)) if node.input(4) else rows
        bias = e("Where", e("Less", rows, _positions(e, e.length(k, 2))), lowest, bias or zero)
    weights = e("Softmax", e("Add", scores, bias) if bias else scores, axis=-1)
    if mask:
        weights = e("Where", e("Equal", e("ReduceMax", bias, [-1]), lowest), zero, weights)
    y = e("MatMul", weights, _repeated_heads(e, v, q))
    return [e("Reshape", e("Transpose", y, perm=[0, 2, 1, 3]), [0, 0, -1]) if is_flat else y, k, v]


def _tensor_scatter(e: Editor, node: Node) -> Results:
    cache, update = node.inputs[:2]
    axis = node.get("axis") % (rank := e.rank(cache))
    front = [0, axis, *(at for at in range(1, rank) if at != axis)]
    steps = e("Unsqueeze", _positions(e, e.length(update, axis)), [0])
    rows = e("Unsqueeze", _positions(e, e.length(update, 0)), [1])
    places = e("Add", e("Unsqueeze", node.inputs[2], [1]), steps) if node.input(2) else steps
    places = e("Mod", places, e.length(cache, axis), fmod=1) if node.get("mode") == "circular" else places
    zeros = e("Mul", e("Add", rows, steps), [0])
    indices = e("Concat", *(e("Unsqueeze", e("Add", each, zeros), [2]) for each in (rows, places)), axis=2)
    if axis == 1:
        return e("ScatterND", cache, indices, update)
    y = e("ScatterND", e("Transpose", cache, perm=front), indices, e("Transpose", update, perm=front))
    return e("Transpose", y, perm=np.argsort(front).tolist())


def _stft(e: Editor, node: Node) -> Results:
    """Of a real signal, as a convolution with the windowed waves."""
    x, step = node.inputs[0], int(e.array(node.inputs[1]).item())
    if e.rank(x) == 3 and e.size(x, 2) != 1:
        return None
    window = e.array(node.inputs[2]) if node.input(2) else np.ones(int(e.array(node.inputs[3]).item()))
    if (length := len(window)) > _MAX_FRAME:
        return None
    bins = length // 2 + 1 if node.get("onesided") else length
    angles = -2 * np.pi / length * (np.outer(np.arange(bins), np.arange(length)) % length)
    waves = np.stack([np.cos(angles), np.sin(angles)], 1).round(15)  # exact zeros, since a phase may divide by one
    waves = (waves * window.astype(np.float64)).reshape(-1, 1, length)
    y = e("Conv", e("Reshape", x, [0, 1, -1]), waves.astype(e.element(x)), kernel_shape=[length], strides=[step])
    return e("Reshape", e("Transpose", y, perm=[0, 2, 1]), [0, 0, bins, 2])


def _biased_gelu(e: Editor, node: Node) -> Results:
    x = e("Add", *node.inputs) if node.input(1) else node.inputs[0]
    return _gelu_of(e, x, "tanh" if node.op_type == "FastGelu" else "none")


def _simplified_norm(e: Editor, node: Node) -> Results:
    return None if any(map(e.is_read, node.outputs[1:])) else _rms_norm(e, node)


def _skip_norm(e: Editor, node: Node) -> Results:
    if any(map(e.is_read, node.outputs[1:3])):
        return None
    is_rms, (x, skip, scale), epsilon = "Simplified" in node.op_type, node.inputs[:3], node.get("epsilon")
    bias = node.input(3 if is_rms else 4)
    total = e("Add", e("Add", x, bias) if bias else x, skip)
    if is_rms:
        return [_rms_of(e, total, scale, -1, epsilon), "", "", total]
    return [e("LayerNormalization", total, *filter(None, (scale, node.input(3))), epsilon=epsilon), "", "", total]


def _fused_product(e: Editor, node: Node) -> Results:
    if node.get("transBatchA") or node.get("transBatchB"):
        return None

    def swapped(x: str) -> str:
        rank = e.rank(x)
        return e("Transpose", x, perm=[*range(rank - 2), rank - 1, rank - 2]) if rank > 1 else x

    y = e("MatMul", *(swapped(x) if node.get(f"trans{side}") else x for x, side in zip(node.inputs, "AB", strict=True)))
    return y if node.get("alpha") == 1 else e("Mul", y, e.like(node.get("alpha"), y))


def _with_activation(e: Editor, node: Node) -> Results:
    """FusedConv and FusedGemm."""
    own = [name for name in node.attributes if name.startswith("activation")]
    plain = node.changed(node.inputs[:3], **dict.fromkeys(own))
    (y,) = e.add(dataclasses.replace(plain, op_type=node.op_type.removeprefix("Fused"), domain="", opset=OPSET))
    y, activation = e("Add", y, node.inputs[3]) if node.input(3) else y, node.get("activation")
    numbers = node.get("activation_params") or [node.get(f"activation_{name}") for name in ("alpha", "beta")]
    if activation == "Clip":
        return e("Clip", y, *(e.like(number, y) for number in numbers))
    if activation in ("LeakyRelu", "HardSigmoid"):
        return e(activation, y, **{k: v for k, v in zip(("alpha", "beta"), numbers, strict=False) if v is not None})
    return e(activation, y) if activation in ("Relu", "Sigmoid", "Tanh") else None if activation else y


FORMULAS: dict[str, Callable[[Editor, Node], Results]] = {
    "Attention": _attention,
    "Gelu": _gelu,
    "GroupNormalization": _group_norm,
    "RMSNormalization": _rms_norm,
    "RotaryEmbedding": _rotary,
    "SimplifiedLayerNormalization": _simplified_norm,
    "STFT": _stft,
    "Swish": _swish,
    "TensorScatter": _tensor_scatter,
    **dict.fromkeys(("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu"), _biased_gelu),
    **dict.fromkeys(("com.microsoft.FusedConv", "com.microsoft.FusedGemm"), _with_activation),
    "com.microsoft.FusedMatMul": _fused_product,
    "com.microsoft.QuickGelu": _swish,
    "com.microsoft.SkipLayerNormalization": _skip_norm,
    "com.microsoft.SkipSimplifiedLayerNormalization": _skip_norm,
}
"""By operator, with its domain if it has one. A formula gives None for a form that it does not cover."""

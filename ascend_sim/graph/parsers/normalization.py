"""Softmax, LogSoftmax and the norms."""

from __future__ import annotations

import math

from onnx import TensorProto

from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.registry import onnx_op
from ascend_sim.graph.values import Value, common_dtype
from ascend_sim.ops.common.arguments import resolve_axis
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.ops.reductions import norms
from ascend_sim.ops.reductions.softmax import log_softmax, softmax

_SOFTMAXES = {"Softmax": softmax, "LogSoftmax": log_softmax}


@onnx_op("Softmax", since=13)
@onnx_op("LogSoftmax", since=13)
def softmax_along_axis(g: GraphBuilder, x: Value, *, axis: int = -1) -> Value:
    return Value.on_device(_SOFTMAXES[g.node.op_type](g.tensor(x), axis=axis, **g.launch), x.dtype)


@onnx_op("Softmax", since=1)
@onnx_op("LogSoftmax", since=1)
def softmax_flattened(g: GraphBuilder, x: Value, *, axis: int = 1) -> Value:
    axis = resolve_axis(axis, len(x.shape), g.node.op_type)
    flat = g.tensor(x).reshape(*x.shape[:axis], math.prod(x.shape[axis:]))
    return Value.on_device(_SOFTMAXES[g.node.op_type](flat, **g.launch).reshape(x.shape), x.dtype)


def _check_stash_type(stash_type: int) -> None:
    if stash_type != TensorProto.FLOAT:
        raise NotModelled("the kernel keeps its statistics in float32, which is not this node's stash_type")


@onnx_op("LayerNormalization", since=17, outputs=3)
def layer_normalization(
    g: GraphBuilder, x: Value, scale: Value, bias: Value | None = None, *, axis: int = -1, epsilon: float = 1e-5,
    stash_type: int = TensorProto.FLOAT,
) -> Value | tuple[Value, ...]:  # fmt: skip
    common_dtype(x, scale, bias)
    _check_stash_type(stash_type)
    operands = g.tensor(x), g.tensor(scale), None if bias is None else g.tensor(bias)
    if not any(g.node.outputs[1:]):
        return Value.on_device(norms.layer_norm(*operands, axis=axis, epsilon=epsilon, **g.launch), x.dtype)
    y, *statistics = norms.layer_norm_with_statistics(*operands, axis=axis, epsilon=epsilon, **g.launch)
    return Value.on_device(y, x.dtype), *map(Value.on_device, statistics)


@onnx_op("RMSNormalization", since=23)
def rms_normalization(
    g: GraphBuilder, x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5,
    stash_type: int = TensorProto.FLOAT,
) -> Value:  # fmt: skip
    if scale.dtype is not x.dtype:
        raise NotModelled(f"the kernel takes one dtype, but the input is {x.dtype} and the scale {scale.dtype}")
    _check_stash_type(stash_type)
    result = norms.rms_norm(g.tensor(x), g.tensor(scale), axis=axis, epsilon=epsilon, **g.launch)
    return Value.on_device(result, x.dtype)


@onnx_op("InstanceNormalization", since=6)
def instance_normalization(g: GraphBuilder, x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    common_dtype(x, scale, bias)
    result = norms.instance_norm(g.tensor(x), g.tensor(scale), g.tensor(bias), epsilon=epsilon, **g.launch)
    return Value.on_device(result, x.dtype)

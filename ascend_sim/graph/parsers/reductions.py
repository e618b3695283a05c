"""The Reduce operators, and the global pools."""

from __future__ import annotations

from ascend_sim.errors import invalid_argument
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.registry import onnx_op
from ascend_sim.graph.values import Value
from ascend_sim.ops.reductions.reduce import REDUCTIONS, reduce


def _reduced(g: GraphBuilder, data: Value, axes: list[int] | None, keepdims: int) -> Value:
    result = reduce(g.node.op_type, g.tensor(data), axes=axes, keepdims=bool(keepdims), **g.launch)
    return Value.on_device(result, data.dtype)


def with_axes_attribute(g: GraphBuilder, data: Value, *, axes: list[int] | None = None, keepdims: int = 1) -> Value:
    return _reduced(g, data, axes or None, keepdims)


def with_axes_input(
    g: GraphBuilder, data: Value, axes: Value | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Value:
    listed = [] if axes is None else g.listed(axes, "axes")
    if listed or not noop_with_empty_axes:
        return _reduced(g, data, listed or None, keepdims)
    return data if REDUCTIONS[g.node.op_type].is_identity_on_one_element else _reduced(g, data, [], keepdims)


for _op_type in REDUCTIONS:
    onnx_op(_op_type, since=1)(with_axes_attribute)
    onnx_op(_op_type, since=13 if _op_type == "ReduceSum" else 18)(with_axes_input)


@onnx_op("GlobalAveragePool", since=1)
@onnx_op("GlobalMaxPool", since=1)
def global_pool(g: GraphBuilder, x: Value) -> Value:
    if len(x.shape) < 2:
        raise invalid_argument(f"its input must have the shape [N, C, ...], not {list(x.shape)}")
    return _reduced(g, x, list(range(2, len(x.shape))), keepdims=1)

"""MaxPool, AveragePool and LpPool. Later opsets only add attributes, so one parser serves them all."""

from __future__ import annotations

from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.registry import onnx_op
from ascend_sim.graph.values import Value
from ascend_sim.ops import pooling
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.ops.common.windows import Window


@onnx_op("MaxPool", since=1, outputs=2, fidelity="tile")
def max_pool(
    g: GraphBuilder, x: Value, *, kernel_shape: list[int], strides: list[int] | None = None,
    dilations: list[int] | None = None, pads: list[int] | None = None, auto_pad: str = "NOTSET", ceil_mode: int = 0,
    storage_order: int = 0,
) -> Value:  # fmt: skip
    if any(g.node.outputs[1:]):
        raise NotModelled("the Indices output of MaxPool is not modelled")
    window = Window.of(strides, dilations, pads, auto_pad)
    result = pooling.max_pool(
        g.tensor(x), kernel_shape=kernel_shape, window=window, ceil_mode=bool(ceil_mode), **g.launch
    )
    return Value.on_device(result, x.dtype)


@onnx_op("AveragePool", since=1, fidelity="tile")
def average_pool(
    g: GraphBuilder, x: Value, *, kernel_shape: list[int], strides: list[int] | None = None,
    dilations: list[int] | None = None, pads: list[int] | None = None, auto_pad: str = "NOTSET", ceil_mode: int = 0,
    count_include_pad: int = 0,
) -> Value:  # fmt: skip
    window = Window.of(strides, dilations, pads, auto_pad)
    result = pooling.average_pool(
        g.tensor(x), kernel_shape=kernel_shape, window=window, ceil_mode=bool(ceil_mode),
        count_include_pad=bool(count_include_pad), **g.launch,
    )  # fmt: skip
    return Value.on_device(result, x.dtype)


@onnx_op("LpPool", since=2, fidelity="tile")
def lp_pool(
    g: GraphBuilder, x: Value, *, kernel_shape: list[int], strides: list[int] | None = None,
    dilations: list[int] | None = None, pads: list[int] | None = None, auto_pad: str = "NOTSET", ceil_mode: int = 0,
    p: int = 2,
) -> Value:  # fmt: skip
    window = Window.of(strides, dilations, pads, auto_pad)
    result = pooling.lp_pool(
        g.tensor(x), kernel_shape=kernel_shape, window=window, ceil_mode=bool(ceil_mode), p=p, **g.launch
    )
    return Value.on_device(result, x.dtype)

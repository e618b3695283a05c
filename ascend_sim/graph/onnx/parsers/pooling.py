"""MaxPool, AveragePool and LpPool. Later opsets only add attributes, so one parser serves them all."""

from __future__ import annotations

from ascend_sim.graph.onnx.builder import Builder
from ascend_sim.graph.onnx.registry import onnx_op
from ascend_sim.ops import pooling
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.ops.common.windows import Window
from ascend_sim.runtime.tensor import Tensor


@onnx_op("MaxPool", since=1, outputs=2, fidelity="tile")
def max_pool(
    g: Builder, x: Tensor, *, kernel_shape: list[int], strides: list[int] | None = None,
    dilations: list[int] | None = None, pads: list[int] | None = None, auto_pad: str = "NOTSET", ceil_mode: int = 0,
    storage_order: int = 0,
) -> Tensor:  # fmt: skip
    if any(g.node.outputs[1:]):
        raise NotModelled("the Indices of MaxPool come from the host's reference")
    window = Window.of(strides, dilations, pads, auto_pad)
    return pooling.max_pool(x, kernel_shape=kernel_shape, window=window, ceil_mode=bool(ceil_mode), **g.launch)


@onnx_op("AveragePool", since=1, fidelity="tile")
def average_pool(
    g: Builder, x: Tensor, *, kernel_shape: list[int], strides: list[int] | None = None,
    dilations: list[int] | None = None, pads: list[int] | None = None, auto_pad: str = "NOTSET", ceil_mode: int = 0,
    count_include_pad: int = 0,
) -> Tensor:  # fmt: skip
    window = Window.of(strides, dilations, pads, auto_pad)
    return pooling.average_pool(
        x, kernel_shape=kernel_shape, window=window, ceil_mode=bool(ceil_mode),
        count_include_pad=bool(count_include_pad), **g.launch,
    )  # fmt: skip


@onnx_op("LpPool", since=2, fidelity="tile")
def lp_pool(
    g: Builder, x: Tensor, *, kernel_shape: list[int], strides: list[int] | None = None,
    dilations: list[int] | None = None, pads: list[int] | None = None, auto_pad: str = "NOTSET", ceil_mode: int = 0,
    p: int = 2,
) -> Tensor:  # fmt: skip
    window = Window.of(strides, dilations, pads, auto_pad)
    return pooling.lp_pool(x, kernel_shape=kernel_shape, window=window, ceil_mode=bool(ceil_mode), p=p, **g.launch)

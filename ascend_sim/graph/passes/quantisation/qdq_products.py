"""A float product between DequantizeLinear nodes as an 8-bit product."""

from __future__ import annotations

import numpy as np

from ascend_sim.dtypes import FLOAT16, FLOAT32, INT32, Array
from ascend_sim.graph.ir import Graph, Node, Value
from ascend_sim.graph.passes.base import Target, graph_pass
from ascend_sim.graph.passes.fold_constants import can_fold, fold
from ascend_sim.graph.passes.quantisation.rescaling import Linear, Rescaling, Step, absorb, product_operator, weight
from ascend_sim.runtime.executor import MAX_RANK

_SCALE_TOLERANCE = 1e-6  # a few roundings of float32


def _channel_axis(node: Node, rank: int) -> int:
    """The axis of the weights that the result's channels follow."""
    return {"Conv": 0, "ConvTranspose": 1}.get(node.op_type, 0 if node.attributes.get("transB") else rank - 1)


def _zero_point(name: str, linear: Linear, trailing_axes: int = 0) -> Value | None:
    return weight(name, linear.zero.reshape(-1, *[1] * trailing_axes)) if linear.zero.any() else None


def _bias(given: Value, scale: Array, beta: float) -> tuple[Value | None, Array] | None:
    """A bias as int32 in the scale of the sums, or else as a float shift. None unless it is constant."""
    if given.constant is not None:
        return None, beta * given.constant.read_or(1).astype(np.float32).reshape(-1)
    linear = Linear.of(given.producer, "DequantizeLinear")
    if given.producer is None or linear is None or (integers := given.producer.reads[0]).constant is None:
        return None
    is_in_scale = integers.constant.is_missing or np.allclose(beta * linear.scale, scale, rtol=_SCALE_TOLERANCE, atol=0)
    if integers.type.dtype is INT32 and is_in_scale and not linear.zero.any():
        return integers, np.zeros(1)
    return None, beta * (integers.constant.read_or(1).astype(np.float32).reshape(-1) - linear.zero) * linear.scale


def _make_product(graph: Graph, node: Node, x: Linear, w: Linear) -> None:
    sources = [value.producer for value in node.reads if value.producer]
    a, b = (source.reads[0] for source in sources[:2])
    if a.shape is None or b.shape is None or not all(2 <= len(value.shape or ()) <= MAX_RANK for value in (a, b)):
        return
    axis, copies = _channel_axis(node, len(b.shape)), node.attributes.get("group", 1)
    copies = max(copies, 1) if node.op_type == "ConvTranspose" else 1
    if (a.constant and b.constant) or not (w.is_per_tensor or w.axis == axis):
        return
    scale = node.attributes.get("alpha", 1) * x.scale * np.tile(w.scale, 1 if w.is_per_tensor else copies)
    bias, shift = None, np.zeros(1)
    if given := node.input(2):
        channels = (b.shape[axis] or 0) * copies
        is_row = given.shape == (channels,) or (node.op_type == "Gemm" and given.shape == (1, channels))
        if not is_row or (found := _bias(given, scale, node.attributes.get("beta", 1))) is None:
            return
        bias, shift = found
    w_zero = _zero_point(f"{b.name}/zero", w, trailing_axes=node.op_type == "Gemm" and axis == 0)
    inputs = [a, b, bias, _zero_point(f"{a.name}/zero", x), w_zero, None]
    product = graph.fuse([node], product_operator(node), inputs)
    absorb(Rescaling((product,), (Step(scale, shift),)).fuse(graph), sources)


@graph_pass()
def make_products_of_pairs(graph: Graph, target: Target) -> None:
    """Let a Conv, ConvTranspose, MatMul or Gemm multiply its operands' 8-bit integers, and rescale the sums.

    1. Both operands come from a DequantizeLinear with constant parameters.
    2. The first has one scale. The second has one, or one for each channel of the result.
    3. A bias is a constant row, quantised or not.

    A DequantizeLinear of constants that no product takes in is then folded.
    """
    for node in graph.find("Conv", "ConvTranspose", "MatMul", "Gemm"):
        x, w = (Linear.of(value.producer, "DequantizeLinear") for value in node.reads[:2])
        if x and w and x.is_per_tensor and x.is_8_bit and w.is_8_bit and node.result.type.dtype in (FLOAT16, FLOAT32):
            _make_product(graph, node, x, w)
    for node in filter(can_fold, graph.find("DequantizeLinear")):
        fold(graph, node)

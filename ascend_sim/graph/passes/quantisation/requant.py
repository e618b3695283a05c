"""The nodes between two 8-bit products, as part of the first one's rescaling."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ascend_sim.dtypes import FLOAT16, FLOAT32, Array
from ascend_sim.graph.ir import Graph, Node
from ascend_sim.graph.onnx.parsers.quantisation import full_scale
from ascend_sim.graph.passes.base import Target, graph_pass
from ascend_sim.graph.passes.quantisation.rescaling import PRODUCTS, Linear, Rescaling, Step, dequantiser

_FLOATS = (FLOAT16, FLOAT32)


def _quantised(before: Rescaling, divisor: float, offset: float, low: int, high: int) -> Rescaling:
    """Then `rint(x / divisor + offset)`. The two factors become one, as on the chip."""
    last = before.steps[-1]
    if last.stores:
        return before.followed_by(Step(1 / divisor, offset, True, low, high))
    least, most = (float(np.rint(bound / divisor + offset)) for bound in (last.low, last.high))
    step = Step(last.scale / np.float32(divisor), last.shift / divisor + offset, True, least, most)
    return before.with_last(step._replace(adds=last.adds / divisor).clipped(low, high))


def _ascend_quant(before: Rescaling, node: Node) -> Rescaling | None:
    given = node.attributes
    scale = full_scale(given.get("scale", 0), given.get("sqrt_mode", 0))
    if given.get("round_mode", "Round") != "Round" or not 0 < scale < math.inf:
        return None
    return _quantised(before, 1 / scale, given.get("offset", 0), -128, 127)


def _quantize_linear(before: Rescaling, node: Node) -> Rescaling | None:
    linear = Linear.of(node, "QuantizeLinear")
    if linear is None or not (linear.is_per_tensor and linear.is_8_bit):
        return None
    limits, zero = np.iinfo(linear.zero.dtype), int(linear.zero[0])
    return _quantised(before, float(linear.scale[0]), 0, limits.min - zero, limits.max - zero)._replace(zero=zero)


def _dequantised(before: Rescaling, node: Node) -> Rescaling | None:
    linear = dequantiser(node)
    if not (linear and linear.is_per_tensor and before.steps[-1].rounds and node.result.type.dtype in _FLOATS):
        return None
    return before.followed_by(Step(linear.scale, (before.zero - int(linear.zero[0])) * linear.scale))._replace(zero=0)


def _relu(before: Rescaling, node: Node) -> Rescaling:
    return before.with_last(before.steps[-1].clipped(0))


def _rows(before: Rescaling, node: Node) -> list[Array] | None:
    """The node's other inputs, if they are constants with one element for each channel of the product."""
    shape, rows = before.result.shape or (), [v.constant for v in node.reads if v is not before.result]
    is_matrix = before.nodes[0].op_type == "QuantMatMul"
    channels = shape[-1 if is_matrix else 1] if len(shape) > 1 else None
    if not all(row and row.shape == (channels,) for row in rows) or np.size(before.steps[0].scale) not in (1, channels):
        return None
    return [row.read_or(1).astype(np.float32) for row in rows if row]


@np.errstate(all="ignore")
def _batch_norm(before: Rescaling, node: Node) -> Rescaling | None:
    is_image = before.nodes[0].op_type != "QuantMatMul" or len(before.result.shape or ()) == 2
    if not is_image or node.attributes.get("training_mode") or not (rows := _rows(before, node)):
        return None
    scale, shift, mean, variance = rows
    factor = scale / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
    return before.followed_by(Step(factor, shift - mean * factor))


def _bias(before: Rescaling, node: Node) -> Rescaling | None:
    has_columns = before.nodes[0].op_type == "QuantMatMul" and len(before.nodes[0].reads[1].shape or ()) > 1
    return before.followed_by(Step(shift=rows[0])) if has_columns and (rows := _rows(before, node)) else None


_RULES: dict[str, Callable[[Rescaling, Node], Rescaling | None]] = {
    "AscendQuant": _ascend_quant, "QuantizeLinear": _quantize_linear, "DequantizeLinear": _dequantised,
    "AscendAntiQuant": _dequantised, "Relu": _relu, "BatchNormalization": _batch_norm, "Add": _bias,
}  # fmt: skip


def including(before: Rescaling, node: Node) -> Rescaling | None:
    """The rescaling that also does the work of a reader, if there is one."""
    rule, x = _RULES.get(node.op_type), before.result
    if rule is None or not node.is_fusable or (node.inputs[0] is not x and node.op_type != "Add"):
        return None
    found = rule(before, node) if (x.type.dtype in _FLOATS) != (rule is _dequantised) else None
    return found and found._replace(nodes=(*before.nodes, node))


def extended(rescaling: Rescaling) -> Rescaling:
    """Include one sole reader after the other."""
    while (reader := rescaling.result.sole_reader) and (longer := including(rescaling, reader)):
        rescaling = longer
    return rescaling


@graph_pass(vendor_name="V200RequantFusionPass")
def fold_quant_into_product(graph: Graph, target: Target) -> None:
    """Extend a product's rescaling, so that no float tensor stands between two 8-bit products.

    1. The next node is a Relu, a BatchNormalization, a bias, or a quantiser or a dequantiser with one scale.
    2. Its parameters are constants.
    3. Nothing else reads the result so far.
    """
    for product in graph.find(*PRODUCTS):
        if (rescaling := Rescaling.of(product)) and len((rescaling := extended(rescaling)).nodes) > 1:
            rescaling.fuse(graph)

"""An int8 product and its AscendDequant or AscendRequant as one task."""

from __future__ import annotations

from ascend_sim.dtypes import INT32, UINT64
from ascend_sim.graph.ir import Graph, Node
from ascend_sim.graph.onnx.parsers.quantisation import full_scale, unpacked
from ascend_sim.graph.onnx.parsers.quantised_products import BIAS
from ascend_sim.graph.passes.base import Target, graph_pass
from ascend_sim.graph.passes.quantisation.rescaling import PRODUCTS, Rescaling, Step

_WORD_OF_ONE = 0x3F800000


def _with_bias(graph: Graph, product: Node, add: Node) -> Node:
    bias, shape = add.reads[add.inputs[0] is product.result], product.reads[1].shape or ()
    is_row = len(shape) > 1 and bias.type.static_shape == shape[-1:] and bias.type.dtype is INT32
    if product.op_type != "QuantMatMul" or product.attributes or product.inputs[BIAS] or not is_row:
        return product
    return graph.fuse([product, add], product.operator, [*product.inputs[:BIAS], bias, *product.inputs[BIAS + 1 :]])


def _rescale(graph: Graph, product: Node, end: Node) -> None:
    words = end.reads[1].constant
    if words is None or words.type.dtype is not UINT64 or not words.size:
        return
    scale, offset = unpacked(words.read_or(_WORD_OF_ONE))
    step = Step(full_scale(scale, end.attributes.get("sqrt_mode", 0)), rounds=end.op_type == "AscendRequant")
    steps = (step.clipped(0) if end.attributes.get("relu_flag") else step,)
    Rescaling((product, end), (*steps, Step(shift=offset)) if step.rounds else steps).fuse(graph)


@graph_pass()
def fold_dequant_into_product(graph: Graph, target: Target) -> None:
    """Let a product rescale its sums as they leave the cube.

    1. A MatMul first takes the Add of a row of int32 as its bias.
    2. Only an AscendDequant or an AscendRequant with constant scales reads the sums.
    """
    for node in graph.nodes:
        if node.op_type not in PRODUCTS or node.is_malformed:
            continue
        product = next((_with_bias(graph, node, add) for add in graph.chain(node, "Add")), node)
        for end in (*graph.chain(product, "AscendDequant"), *graph.chain(product, "AscendRequant")):
            _rescale(graph, product, end)

"""The nodes of an exported Mish as one."""

from __future__ import annotations

from ascend_sim.graph.ir import Graph
from ascend_sim.graph.onnx import operators
from ascend_sim.graph.passes.base import Target, graph_pass
from ascend_sim.graph.passes.fusions.matching import operand, other_operand


@graph_pass(vendor_name="SoftplusTanhMulPass")
def fuse_mish(graph: Graph, target: Target) -> None:
    """Replace x * tanh(softplus(x)) with Mish."""
    for softplus, tanh, mul in graph.chains("Softplus", "Tanh", "Mul"):
        x = operand(softplus, 0)
        if other_operand(mul, tanh) is x and target.has_float_kernel("Mish", x):
            graph.fuse([softplus, tanh, mul], operators.built_in("Mish", 1), [x])

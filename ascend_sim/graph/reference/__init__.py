"""Evaluates any ONNX node on the host, for constant folding and `reference` fidelity.

A node runs on the first of these that has its operator's version:
1. Our `routines`, which replace onnx.reference where it is wrong, slow or silent.
2. onnx.reference.
3. The function body in the operator's schema.
"""

from ascend_sim.graph.reference.checks import check_node
from ascend_sim.graph.reference.evaluator import Evaluator
from ascend_sim.graph.reference.schemas import find_schema

__all__ = ["Evaluator", "check_node", "find_schema"]

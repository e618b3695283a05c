"""Expands the operators that the parser lacks."""

from __future__ import annotations

from onnx import defs

from ascend_sim.analysis.fix import reading
from ascend_sim.analysis.fix.draft import Draft, Node
from ascend_sim.analysis.fix.editor import Editor, Results, Unknown, rule
from ascend_sim.analysis.fix.formulas import FORMULAS
from ascend_sim.analysis.fix.passes.fold_constants import rewrite
from ascend_sim.errors import SimError
from ascend_sim.graph.ir import DEFAULT_DOMAIN
from ascend_sim.graph.onnx import registry
from ascend_sim.graph.onnx.rules import table
from ascend_sim.graph.reference import bodies

EXPANDED = "Expanded {op}"
_NO_BETTER = ("SequenceMap", "DynamicQuantizeLinear", "Range")
"""Their bodies hold operators that the parser lacks."""


def can_expand(op_type: str) -> bool:
    if op_type in FORMULAS:
        return True
    schema = defs.get_schema(op_type) if defs.has(op_type) and op_type not in _NO_BETTER else None
    return schema is not None and (schema.has_function or schema.has_context_dependent_function)  # type: ignore[attr-defined]


def _function_body(e: Editor, node: Node) -> Results:
    if (schema := node.schema) is None or node.domain:
        return None
    types = [e.type(name).to_proto() if name else None for name in node.inputs]
    try:
        function = bodies.expand(node.to_proto(), schema, node.opset, types)
    except (SimError, ValueError, RuntimeError):
        return None
    return e.inline(reading.read_function(e.draft, function), node.inputs)


def expansion(e: Editor, node: Node) -> Results:
    """Our own formula, if it covers the node. Otherwise the function body of ONNX's schema."""
    name = f"{node.domain}.{node.op_type}".lstrip(".")
    if not can_expand(name) or e.operator(node) is None or registry.is_users(node.domain or DEFAULT_DOMAIN, name):
        return None
    try:
        results = FORMULAS[name](e, node) if name in FORMULAS else None
    except Unknown:
        results = None
    return results or _function_body(e, node)


@rule("", EXPANDED)
def _unparsed(e: Editor, node: Node) -> Results:
    plugin = table.plugins().get(node.op_type, {}).get(node.domain or DEFAULT_DOMAIN)
    # The vendor's AffineGrid, which ends at opset 16, is older than ONNX's and takes other attributes.
    is_namesake = node.op_type == "AffineGrid" and node.opset > table.OPSETS[-1]
    return expansion(e, node) if plugin is None or is_namesake else None


def expand_operators(draft: Draft) -> None:
    """Replace an operator that the parser has at no opset with simpler ones.

    1. `formulas` has those whose own bodies the converter would not fuse, or that lose precision.
    2. Any other becomes the function body of its schema.
    """
    rewrite(draft, _unparsed)

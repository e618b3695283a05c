"""Computes what is known at conversion. Every other pass does so too, as it goes."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ascend_sim.analysis.fix.draft import MAX_SMALL, Draft, Node
from ascend_sim.analysis.fix.editor import FOLDED, Editor, Results, Rule, rule
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError

_LEFT_FOR_QUANTISATION = ("QuantizeLinear", "DequantizeLinear", "AscendQuant", "AscendWeightQuant")


def _evaluated(e: Editor, node: Node, operands: Sequence[Array | None]) -> list[Array] | None:
    operator = e.operator(node)
    if operator is None or operator.evaluator is None or not operator.is_pure:
        return None
    try:
        results = operator.evaluator(operands)
    except SimError:
        return None
    return results if all(isinstance(result, np.ndarray) for result in results) else None


@rule("", FOLDED)
def _constant(e: Editor, node: Node) -> Results:
    if node.bodies or node.op_type in _LEFT_FOR_QUANTISATION:
        return None
    if not all(name in e.draft.constants for name in node.inputs if name):
        return None
    if any(math.prod(size or 1 for size in e.type(name).shape or ()) > MAX_SMALL for name in node.outputs):
        return None
    results = _evaluated(e, node, [e.array(name) if name else None for name in node.inputs])
    if results is None or any(result.size > MAX_SMALL for result in results):
        return None
    return [e.constant(result) for result in results]


def _sizes(e: Editor, shape: Node) -> Array:
    """The result of a Shape, with -1 for an open dimension."""
    dims = e.shape(shape.inputs[0])[shape.get("start") : shape.get("end")]
    return np.array([-1 if dim is None else dim for dim in dims], np.int64)


@rule("Shape Size", FOLDED)
def _shape(e: Editor, node: Node) -> Results:
    if -1 in (sizes := _sizes(e, node)):
        return None
    return e.constant(sizes if node.op_type == "Shape" else sizes.prod())


@rule("Gather Slice", FOLDED)
def _part_of_shape(e: Editor, node: Node) -> Results:
    if (shape := e.producers.get(node.inputs[0])) is None or shape.op_type != "Shape":
        return None
    results = _evaluated(e, node, [_sizes(e, shape), *(e.array(name) if name else None for name in node.inputs[1:])])
    return None if results is None or -1 in results[0] else e.constant(results[0])


@rule("Identity Cast CastLike Reshape Expand", FOLDED)
def _nothing(e: Editor, node: Node) -> Results:
    x, y = node.inputs[0], node.outputs[0]
    if node.op_type in ("Reshape", "Expand"):
        return x if None not in e.shape(x) and e.shape(x) == e.shape(y) else None
    if node.op_type == "Identity" or e.element(x) == e.element(y):
        return x
    is_plain = node.op_type == "CastLike" and all(e.element(name).isbuiltin == 1 for name in (x, y))
    return e.cast(x, e.element(y)) if is_plain else None


@rule("If", "Replaced an If with the branch that always runs")
def _branch(e: Editor, node: Node) -> Results:
    if (condition := e.draft.array(node.inputs[0])) is None or condition.size != 1:
        return None
    return e.inline(node.bodies["then_branch" if condition.item() else "else_branch"])


def rewrite(draft: Draft, *rules: Rule) -> None:
    """Apply the rules to every node that cannot be folded, and drop the nodes that no output needs."""
    draft.graph = Editor(draft, (_nothing, _constant, _shape, _part_of_shape, _branch, *rules)).walk(draft.graph)


def fold_constants(draft: Draft) -> None:
    """Replace a node with its results.

    1. Its inputs are small constants, and so are its results. The converter folds the others.
    2. It reads only sizes that are fixed.
    3. It is an Identity, or a Cast, Reshape or Expand that changes nothing.
    4. It is an If whose condition is constant.
    """
    rewrite(draft)

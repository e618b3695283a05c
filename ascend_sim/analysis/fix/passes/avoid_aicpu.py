"""Replaces nodes that would run on the AICPU with others that give the same values for every input."""

from __future__ import annotations

import dataclasses

import numpy as np

from ascend_sim.analysis.fix.draft import MAX_SMALL, Draft, Node
from ascend_sim.analysis.fix.editor import Editor, Results, rule
from ascend_sim.analysis.fix.passes.fold_constants import rewrite
from ascend_sim.graph.ir.types import chip_type
from ascend_sim.ops.common.placement import kernels


def has_kernel(e: Editor, op_type: str, operand: str) -> bool:
    """Whether the AI Core has the operator for the operand's type."""
    found = kernels(e.draft.chip, op_type)
    return found is not None and chip_type(e.element(operand)) in found.aicore


def _gains(e: Editor, node: Node, operand: str, *op_types: str) -> bool:
    """Whether the node needs a task, and the AI Core lacks it but has these."""
    if not e.needs_task(node) or has_kernel(e, node.op_type, operand):
        return False
    return all(has_kernel(e, op_type, operand) for op_type in op_types)


@rule("IsNaN", "Replaced {op} with a test of x = x")
def _is_nan(e: Editor, node: Node) -> Results:
    x = node.inputs[0]
    return e("Not", e("Equal", x, x)) if _gains(e, node, x, "Equal") else None


@rule("Where", "")
def _negated_condition(e: Editor, node: Node) -> Results:
    negation = e.producers.get(node.inputs[0])
    is_ours = negation is not None and negation.op_type == "Not" and negation.is_new
    return e.add(node.changed([*negation.inputs, *node.inputs[:0:-1]])) if negation and is_ours else None


@rule("Where", "Replaced a {op} of bool with And and Or")
def _bool_where(e: Editor, node: Node) -> Results:
    condition, a, b = node.inputs
    if e.element(a).kind != "b" or not _gains(e, node, a, "And", "Or", "Not"):
        return None
    return e("Or", e("And", condition, a), e("And", e("Not", condition), b))


@rule("Expand Neg Abs", "Replaced an integer {op} with arithmetic that the AI Core has")
def _integer(e: Editor, node: Node) -> Results:
    x = node.inputs[0]
    if e.element(x).kind != "i" or not _gains(e, node, x, "Add", "Sub", "Max"):
        return None
    if node.op_type == "Expand":
        return e("Add", x, e("ConstantOfShape", node.inputs[1], value=np.zeros(1, e.element(x))))
    negated = e("Sub", e.like(0, x), x)
    return negated if node.op_type == "Neg" else e("Max", x, negated)


@rule("ArgMax ArgMin", "Replaced an integer {op} with a search for its extreme value")
def _integer_search(e: Editor, node: Node) -> Results:
    x, reduction = node.inputs[0], node.op_type.replace("Arg", "Reduce")
    if e.element(x).kind not in "iu" or not _gains(e, node, x, reduction, "Equal"):
        return None
    is_extreme = e.cast(e("Equal", x, e(reduction, x, [node.get("axis")])), np.float32)
    return e.add(dataclasses.replace(node.changed([is_extreme]), op_type="ArgMax"))


@rule("EyeLike", "Replaced {op} with a constant")
def _eye(e: Editor, node: Node) -> Results:
    rows, columns = (e.size(node.inputs[0], axis) for axis in (0, 1))
    is_small = rows * columns <= 64 * MAX_SMALL
    return e.constant(np.eye(rows, columns, node.get("k")), e.element(node.outputs[0])) if is_small else None


def avoid_aicpu(draft: Draft) -> None:
    """Rewrite these, if the chip lacks them on the AI Core.

    1. IsNaN(x) is Not(Equal(x, x)). A Where that reads it swaps its choices instead.
    2. A Where of bool is logic.
    3. An integer Expand adds zeros, Neg subtracts from zero, and Abs is the larger of that and x.
    4. An integer ArgMax or ArgMin finds the first element that equals the extreme value.
    5. EyeLike of a fixed shape is a constant.
    """
    rewrite(draft, _is_nan, _negated_condition, _bool_where, _integer, _integer_search, _eye)

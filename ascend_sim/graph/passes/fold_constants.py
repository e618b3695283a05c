"""Constant folding."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError
from ascend_sim.graph.ir import Constant, Graph, Node, Operator, Role, constants, inference
from ascend_sim.graph.passes.base import Target, graph_pass

_MIN_LAZY_ELEMENTS, _MAX_LAZY_DEPTH = 1 << 20, 16
_MAX_READ_ELEMENTS = 1024  # of a tensor in a weight file
_MIN_MASK_ELEMENTS = 1 << 24
_MAX_CACHED, _MAX_SHAPE_ELEMENTS = 256, 64
_OF_MASKS = (
    "Add", "And", "Equal", "Expand", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Mul", "Not", "Or", "Slice",
    "Sub", "Trilu", "Where",
)  # fmt: skip


def can_fold(node: Node) -> bool:
    operator = node.operator
    if operator.evaluator is None or not all(value is None or value.constant for value in node.inputs):
        return False
    makes_container = node.op_type == "Optional" or "Sequence" in node.op_type.removeprefix("ReverseSequence")
    return operator.is_pure and not makes_container and node.failure is None


def _is_holdable(dims: Array) -> bool:
    return dims.ndim == 1 and dims.dtype == np.int64 and all(dims > 0) and math.prod(dims.tolist()) < 2**32


def _evaluate(operator: Operator, given: list[Any]) -> list[Any]:
    assert operator.evaluator is not None
    if operator.op_type == "ConstantOfShape" and _is_holdable(dims := np.asarray(given[0])):
        # Weightless models make their weights this way. A view costs no time or memory until it is read.
        (filler,) = operator.evaluator([np.ones_like(dims)])
        return [np.broadcast_to(filler, dims.tolist())]
    return operator.evaluator(given)


def _results(operator: Operator, inputs: list[Constant | None]) -> list[Any]:
    is_small = all(each is None or (each.size <= _MAX_SHAPE_ELEMENTS and each.is_small) for each in inputs)
    key = tuple([each and each.fingerprint for each in inputs]) if is_small else None
    if (results := operator.folded.get(key)) is None:
        results = _evaluate(operator, [constant and constant.read() for constant in inputs])
        if is_small and all(isinstance(each, np.ndarray) and each.size <= _MAX_SHAPE_ELEMENTS for each in results):
            if len(operator.folded) >= _MAX_CACHED:
                operator.folded.clear()
            operator.folded[key] = results
    return results


def folded(operator: Operator, inputs: list[Constant | None]) -> list[Constant]:
    """Evaluate an operator in the model's own types, since the converter folds before it narrows."""

    def make(is_invariant: bool) -> list[Constant]:
        return [Constant.of(result, is_invariant=is_invariant) for result in _results(operator, inputs)]

    return constants.shared((folded, operator), [constant for constant in inputs if constant], make)


def _broadcast_size(given: list[Constant]) -> int:
    axes = itertools.zip_longest(*(each.shape[::-1] for each in given), fillvalue=1)
    return math.prod(map(max, axes))


def _can_wait(node: Node, given: list[Constant]) -> bool:
    """Whether folding would need a weight file, or is much work that cannot fail.

    That is converting or rearranging a large weight, or making the attention mask of a long text.
    """
    if any(each.is_missing for each in given):
        return True
    if any(each.depth >= _MAX_LAZY_DEPTH for each in given):
        return False
    if any(each.size > _MAX_READ_ELEMENTS and each.is_on_disk for each in given):
        return True
    if node.op_type in _OF_MASKS:
        return _broadcast_size(given) >= _MIN_MASK_ELEMENTS
    is_safe = node.operator.is_cast or node.role is Role.FREE or node.op_type == "Transpose"
    return is_safe and bool(given and given[0].type.dtype) and given[0].size >= _MIN_LAZY_ELEMENTS


def _lazily_folded(node: Node) -> list[Constant | None] | None:
    """Put off the work until the results are read, so that an estimate does not pay for it."""
    operator, given = node.operator, [value.constant for value in node.inputs if value and value.constant]
    if not _can_wait(node, given):
        return None
    inference.set_output_types(node)
    types, is_given = [value.type for value in node.outputs if value], [value is not None for value in node.inputs]
    if node.is_malformed or any(each.element is None or each.static_shape is None for each in types):
        return None
    if node.role is Role.FREE and any(math.prod(each.static_shape or ()) != given[0].size for each in types):
        return None

    def result(index: int, *arrays: Array) -> Any:
        rest = iter(arrays)
        return _evaluate(operator, [next(rest) if is_there else None for is_there in is_given])[index]

    return [
        value and constants.derive_as((operator, index), given, value.type, functools.partial(result, index))
        for index, value in enumerate(node.outputs)
    ]


def results_of(node: Node) -> Sequence[Constant | None] | None:
    """The results of a node that `can_fold`."""
    given, results = [value and value.constant for value in node.inputs], _lazily_folded(node)
    if results is None and node.is_malformed and any(each and each.is_missing for each in given):
        return None  # lowering words the mistake, without the values
    return results or folded(node.operator, given)


def fold(graph: Graph, node: Node) -> bool:
    """Fold a node that `can_fold`. If that fails, the node stays, and fails if a run reaches it."""
    try:
        if (results := results_of(node)) is not None:
            graph.fold(node, results)
    except SimError as error:
        node.failure = error
    return node.graph is None


@graph_pass()
def fold_constants(graph: Graph, target: Target) -> None:
    """Replace a node with its results.

    1. All its inputs are constants.
    2. It is not random, has no state, and makes no sequence or optional.
    """
    for node in graph:
        if can_fold(node):
            fold(graph, node)

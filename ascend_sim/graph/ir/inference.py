"""Infers a node's output types, and learns from the runs that find others."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError
from ascend_sim.graph.ir.graph import Node
from ascend_sim.graph.ir.operators import Operator
from ascend_sim.graph.ir.types import Type

_MAX_CACHED = 256
_MAX_ELEMENTS = 1024
_SIZED_BY_FLOATS = ("OneHot", "Range", "Resize", "Upsample")


class Mispredicted(Exception):
    """A result has another type than the graph was compiled for. The operator has learnt it, so compile again."""


def may_size_results(operator: Operator, type_: Type) -> bool:
    """Whether the values of such an input may decide the shapes of the results."""
    shape, element = type_.static_shape, type_.element
    if shape is None or element is None or len(shape) > 1 or max(shape, default=0) > _MAX_ELEMENTS:
        return False
    return element.kind == "i" or (element.kind != "O" and operator.op_type in _SIZED_BY_FLOATS)


def infer(operator: Operator, inputs: Sequence[Type | None], data: Sequence[Array | None]) -> list[Type]:
    """Apply the operator's rule, which raises if the inputs do not fit. `data` has the values that are known."""
    key = *inputs, *(None if array is None else array.tobytes() for array in data)
    if (found := operator.inferred.get(key)) is None:
        if operator.evaluator is not None:
            protos = operator.evaluator.infer([each and each.to_proto() for each in inputs], data)
            found = list(map(Type.from_proto, protos))
        elif operator.parser is not None and operator.parser.infer is not None:
            found = operator.parser.infer(inputs, operator.attributes)
        elif operator.parser is not None and operator.parser.infer_from_values is not None:
            found = operator.parser.infer_from_values(operator, inputs, data)
        else:
            found = [Type()] * len(operator.proto.output)
        if len(operator.inferred) >= _MAX_CACHED:
            operator.inferred.clear()
        operator.inferred[key] = found
    return [each._replace(shape=None) for each in found] if operator.has_unpredictable_shapes else found


def _elements(node: Node) -> tuple[np.dtype[np.generic] | None, ...]:
    return tuple(value and value.type.element for value in node.inputs)


def _guess(node: Node, inferred: Type, declared: Type) -> Type:
    """Without a rule, trust the model's declaration, or else take the first input's element type."""
    if inferred.element is not None or inferred.container:
        return inferred
    if declared.element is not None or declared.container:
        return declared._replace(shape=None) if node.operator.can_run else declared
    return Type(next((element for element in _elements(node) if element is not None), None))


def lacks_sizes(node: Node) -> bool:
    """Whether an input that may decide the shapes of its results is in a weight file that is missing."""
    missing = (value for value in node.inputs if value and value.constant and value.constant.is_missing)
    return any(may_size_results(node.operator, value.type) for value in missing)


def _with_declared_shapes(node: Node, inferred: list[Type]) -> list[Type]:
    """Trust the shapes that the model declares for the results, if it was right about the first input."""
    if len(node.origins) != 1 or (origin := node.origins[0]).operator is not node.operator:
        return inferred
    actual, expected = (value and value.type.static_shape for value in (node.inputs[0], origin.inputs[0]))
    if actual is None or actual != expected:
        return inferred
    declared = (value and value.type.static_shape for value in origin.outputs)
    return [
        type_._replace(shape=shape) if shape is not None and type_.allows(shape) else type_
        for type_, shape in zip(inferred, declared, strict=False)
    ]


def set_output_types(node: Node) -> None:
    """Type a node's outputs from its inputs. A node that they do not fit is marked, and fails when it is reached."""
    operator = node.operator
    types = [value and value.type for value in node.inputs]
    known = (v if v and v.constant and not v.constant.is_missing else None for v in node.inputs)
    data = [v.constant.read() if v and v.constant and may_size_results(operator, v.type) else None for v in known]
    found: list[Type] = []
    try:
        found = infer(operator, types, data)
    except SimError:
        node.is_malformed = True
        with contextlib.suppress(SimError):
            found = infer(operator, [each and each._replace(shape=None) for each in types], [None] * len(data))
    if operator.observed:
        found = operator.observed.get(_elements(node), found)
    if lacks_sizes(node):
        found = _with_declared_shapes(node, found)
    for index, value in enumerate(node.outputs):
        if value is not None:
            value.retype(_guess(node, found[index] if index < len(found) else Type(), value.type))


def learn_elements(node: Node, outputs: list[Type], exact: set[int]) -> None:
    """Record the types that a node gives, and which it does not narrow. Raise `Mispredicted` unless that was known."""
    operator = node.operator
    if _elements(node) not in operator.observed or not exact <= operator.exact_outputs:
        operator.observed.setdefault(_elements(node), outputs)
        operator.exact_outputs |= exact
        raise Mispredicted


def distrust_shapes(node: Node) -> None:
    """Stop inferring shapes for a node that gave others. Raise `Mispredicted` unless that was known."""
    operators = [each.operator for each in (node, *node.origins)]
    if not all(operator.has_unpredictable_shapes for operator in operators):
        for operator in operators:
            operator.has_unpredictable_shapes = True
        raise Mispredicted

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


def set_output_types(node: Node) -> None:
    """Type a node's outputs from its inputs. A node that they do not fit is marked, and fails when it is reached."""
    operator = node.operator
    types = [value and value.type for value in node.inputs]
    data = [v.constant.read() if v and v.constant and may_size_results(operator, v.type) else None for v in node.inputs]
    found: list[Type] = []
    try:
        found = infer(operator, types, data)
    except SimError:
        node.is_malformed = True
        with contextlib.suppress(SimError):
            found = infer(operator, [each and each._replace(shape=None) for each in types], [None] * len(data))
    if operator.observed:
        found = operator.observed.get(_elements(node), found)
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

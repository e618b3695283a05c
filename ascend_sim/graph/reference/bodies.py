"""Expands the function body in an operator's schema."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import FunctionProto, NodeProto, TypeProto
from onnx.defs import OpSchema

from ascend_sim.errors import SimError, Status
from ascend_sim.graph.reference.schemas import attribute_protos


def expand(node: NodeProto, schema: OpSchema, opset: int, types: Sequence[TypeProto | None]) -> FunctionProto:
    """The body for these input types, with the node's attributes substituted."""
    attributes = attribute_protos(node, schema)
    if schema.has_context_dependent_function:  # type: ignore[attr-defined]
        given = [b"" if known is None else known.SerializeToString() for known in types]
        body = schema.get_context_dependent_function_with_opset_version(opset, node.SerializeToString(), given)  # type: ignore[attr-defined]
    else:
        body = schema.get_function_with_opset_version(opset) if schema.has_function else b""  # type: ignore[attr-defined]
    if not body:
        raise SimError(
            f"nothing here evaluates version {schema.since_version} of {schema.name} as given", Status.NO_KERNEL
        )
    function = FunctionProto.FromString(body)
    for step in function.node:
        for attribute in [attribute for attribute in step.attribute if attribute.ref_attr_name]:
            name = attribute.name
            if attribute.ref_attr_name in attributes:
                attribute.CopyFrom(attributes[attribute.ref_attr_name])
                attribute.name = name
            else:
                step.attribute.remove(attribute)
    return function

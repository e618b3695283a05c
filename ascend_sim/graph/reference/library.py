"""The operators of onnx.reference, which is imported only when one is needed."""

from __future__ import annotations

from collections.abc import Mapping

from onnx import GraphProto, NodeProto
from onnx.defs import OpSchema

from ascend_sim.graph.reference.schemas import attribute_protos
from ascend_sim.graph.reference.table import Run, used_outputs


def _is_implemented(op_type: str) -> bool:
    from onnx.reference.ops import load_op

    try:  # for a function body it returns a closure or raises, and for its own code it returns a class
        return isinstance(load_op("", op_type, evaluator_cls=lambda body: None), type)
    except RuntimeError:
        return False


def bind(node: NodeProto, schema: OpSchema, opsets: Mapping[str, int]) -> Run | None:
    """None if onnx.reference would only expand the function body, which we do with our own routines."""
    from onnx.reference import ReferenceEvaluator

    if schema.domain == "ai.onnx.preview" or not (schema.domain or _is_implemented(schema.name)):
        return None
    # The library would fill in the defaults of the newest version.
    explicit = NodeProto(
        op_type=schema.name, domain=schema.domain, input=node.input, output=node.output[: used_outputs(node, schema)]
    )
    for name, attribute in attribute_protos(node, schema).items():
        if name in schema.attributes and name != "consumed_inputs":  # a hint of opset 1, with no effect on values
            explicit.attribute.append(attribute)
    # Given a bare node, it would ignore the opsets.
    run: Run = ReferenceEvaluator(GraphProto(node=[explicit]), opsets=dict(opsets)).rt_nodes_[0].run
    return run

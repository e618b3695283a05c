"""The operators of onnx.reference, which is imported only when one is needed."""

from __future__ import annotations

from collections.abc import Mapping

from onnx import GraphProto, NodeProto
from onnx.defs import OpSchema

from ascend_sim.graph.reference.schemas import attribute_protos
from ascend_sim.graph.reference.table import Run, used_outputs


def bind(node: NodeProto, of: OpSchema, opsets: Mapping[str, int]) -> Run | None:
    """Bind a node to onnx.reference. None if that would only expand the function body: we do so with our routines."""
    from onnx.reference import ReferenceEvaluator, ops

    if not of.domain and not any(name.partition("_")[0] == of.name for name in vars(ops._op_list)):
        return None
    if of.domain == "ai.onnx.preview":
        return None
    # The library would fill in the defaults of the newest version.
    explicit = NodeProto(
        op_type=of.name, domain=of.domain, input=node.input, output=node.output[: used_outputs(node, of)]
    )
    for name, attribute in attribute_protos(node, of).items():
        if name in of.attributes and name != "consumed_inputs":  # a hint of opset 1, with no effect on values
            explicit.attribute.append(attribute)
    # Given a bare node, it would ignore the opsets.
    run: Run = ReferenceEvaluator(GraphProto(node=[explicit]), opsets=dict(opsets)).rt_nodes_[0].run
    return run

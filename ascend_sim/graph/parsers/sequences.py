"""The sequence operators. They run on the AICPU, so their tensors have the model's own types."""

from __future__ import annotations

from typing import Any

from onnx import TensorProto

from ascend_sim.errors import invalid_argument
from ascend_sim.graph import protos
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.reference.typing_rules import host_type
from ascend_sim.graph.registry import onnx_op
from ascend_sim.graph.values import Value
from ascend_sim.ops import sequences
from ascend_sim.ops.sequences import TensorSequence


def _task(g: GraphBuilder, **attributes: int) -> dict[str, Any]:
    """The vendor's plugins write opset 11 into `original_type`, whatever the model's."""
    named = {"name": g.node.name, "original_type": f"ai.onnx::11::{g.node.op_type}"}
    return {**g.launch, "attributes": named | attributes}


def _position(g: GraphBuilder, position: Value) -> int:
    found = g.integers(position, "position")
    if found.size != 1:
        raise invalid_argument(f"its position must be one integer, but has the shape {list(found.shape)}")
    return int(found.item())


@onnx_op("SequenceConstruct", since=11)
def construct(g: GraphBuilder, *inputs: Value) -> TensorSequence:
    return sequences.construct([g.tensor(value) for value in inputs], **_task(g))


@onnx_op("SequenceEmpty", since=11, check=lambda given: host_type(given.get("dtype", TensorProto.FLOAT)))
def empty(g: GraphBuilder, *, dtype: int = TensorProto.FLOAT) -> TensorSequence:
    return sequences.empty(g.device, protos.element_type(dtype), **_task(g))


@onnx_op("SequenceInsert", since=11)
def insert(g: GraphBuilder, sequence: TensorSequence, tensor: Value, position: Value | None = None) -> TensorSequence:
    index = None if position is None else _position(g, position)
    return sequences.insert(sequence, g.tensor(tensor), index, **_task(g))


@onnx_op("SequenceErase", since=11)
def erase(g: GraphBuilder, sequence: TensorSequence, position: Value | None = None) -> TensorSequence:
    return sequences.erase(sequence, None if position is None else _position(g, position), **_task(g))


@onnx_op("SequenceAt", since=11)
def at(g: GraphBuilder, sequence: TensorSequence, position: Value) -> Value:
    return Value.on_device(sequences.at(sequence, _position(g, position), **_task(g)))


@onnx_op("SequenceLength", since=11)
def length(g: GraphBuilder, sequence: TensorSequence) -> Value:
    return Value.on_device(sequences.length(sequence, **_task(g)))


@onnx_op("SplitToSequence", since=11)
def split(g: GraphBuilder, x: Value, split: Value | None = None, *, axis: int = 0, keepdims: int = 1) -> TensorSequence:
    lengths = None if split is None else g.integers(split, "split")
    return sequences.split(g.tensor(x), lengths, axis, keepdims, **_task(g, axis=axis, keepdims=keepdims))


@onnx_op("ConcatFromSequence", since=11)
def concat(g: GraphBuilder, sequence: TensorSequence, *, axis: int = 0, new_axis: int = 0) -> Value:
    return Value.on_device(sequences.concat(sequence, axis, new_axis, **_task(g, axis=axis, new_axis=new_axis)))

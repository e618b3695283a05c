"""Add and Mul."""

from __future__ import annotations

from collections.abc import Callable

from ascend_sim import ops
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.registry import onnx_op
from ascend_sim.graph.values import Value
from ascend_sim.runtime.tensor import Tensor


def _binary(g: GraphBuilder, operator: Callable[..., Tensor], a: Value, b: Value) -> Value:
    if a.dtype is not b.dtype:
        raise invalid_argument(f"its inputs must have one dtype, but are {a.dtype} and {b.dtype}")
    return Value.on_device(operator(g.tensor(a), g.tensor(b), **g.launch), a.dtype)


@onnx_op("Add", since=7)
def add(g: GraphBuilder, a: Value, b: Value) -> Value:
    return _binary(g, ops.add, a, b)


@onnx_op("Mul", since=7)
def mul(g: GraphBuilder, a: Value, b: Value) -> Value:
    return _binary(g, ops.mul, a, b)

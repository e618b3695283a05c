"""Cast and CastLike."""

from __future__ import annotations

import contextlib

import numpy as np

from ascend_sim import dtypes, ops
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.graph import folding, protos
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.reference.typing_rules import host_type
from ascend_sim.graph.registry import Role, onnx_op
from ascend_sim.graph.values import Edge, Value
from ascend_sim.ops import elementwise
from ascend_sim.ops.common.placement import NotModelled

_FLOAT8_MAX = {dtypes.FLOAT8_E4M3FN: 448.0, dtypes.FLOAT8_E5M2: 57344.0}


def _cast(g: GraphBuilder, x: Value, dtype: DType, saturate: int) -> Value:
    if dtype is x.dtype:
        return x
    source = g.tensor_as_is(x)
    # The chip's operator lets 8-bit floats overflow, where ONNX by default does not.
    if saturate and dtype in _FLOAT8_MAX and dtype_of(source).kind == "float":
        limit, reason = _FLOAT8_MAX[dtype], "ONNX's Cast saturates, and the chip's does not"
        with contextlib.suppress(NotModelled):  # the AI Core cannot clip every type
            source = elementwise.apply("Clip", source, -limit, limit, reason=reason, **g.subtask("saturate"))
    return Value.on_device(ops.cast(source, g.working_type(dtype), **g.launch), dtype)


# `round_mode` is only for e8m0, which the chip's operator refuses.
@onnx_op("Cast", since=6, role=Role.CHOOSES_TYPE, check=lambda attributes: host_type(attributes["to"]))
def cast(g: GraphBuilder, x: Value, *, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    return _cast(g, x, protos.element_type(to), saturate)


@onnx_op("CastLike", since=15, role=Role.CHOOSES_TYPE)
def cast_like(g: GraphBuilder, x: Value, like: Value, *, saturate: int = 1, round_mode: str = "up") -> Edge | None:
    if x.is_constant:  # only the type of `like` matters
        return folding.fold(g.node, [x, Value.on_host(np.empty(0, like.dtype.numpy))])[0]
    return _cast(g, x, like.dtype, saturate)

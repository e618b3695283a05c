"""Shape operators, Identity and Dropout. They need no kernel, so they add no task and never round."""

from __future__ import annotations

import math

import numpy as np

from ascend_sim.errors import SimError, Status, invalid_argument
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.registry import Role, onnx_op
from ascend_sim.graph.values import Edge, Value
from ascend_sim.ops.common.arguments import distinct_axes
from ascend_sim.runtime.tensor import as_shape


@onnx_op("Identity", since=1, role=Role.FREE)
def identity(g: GraphBuilder, x: Edge) -> Edge:
    return x


@onnx_op("Shape", since=1, role=Role.READS_SHAPE)
def shape(g: GraphBuilder, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return Value.on_host(np.array(x.shape[start:end], np.int64), is_constant=True)


@onnx_op("Size", since=1, role=Role.READS_SHAPE)
def size(g: GraphBuilder, x: Value) -> Value:
    return Value.on_host(np.array(math.prod(x.shape), np.int64), is_constant=True)


@onnx_op("Reshape", since=5, role=Role.FREE)
def reshape(g: GraphBuilder, x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    asked, count = g.listed(shape, "shape"), math.prod(x.shape)
    # A 0 with no dimension to copy becomes -2, which fits nothing.
    dims = [dim if dim or allowzero else x.shape[axis] if axis < len(x.shape) else -2 for axis, dim in enumerate(asked)]
    if dims.count(-1) == 1 and (rest := -math.prod(dims)) > 0:
        dims[dims.index(-1)] = count // rest
    elif dims.count(-1) == 1 and not allowzero:  # an empty tensor: the dimensions that are not 0 decide
        dims[dims.index(-1)] = math.prod(filter(None, x.shape)) // -math.prod(filter(None, dims))
    if min(dims, default=0) < 0 or math.prod(dims) != count:
        raise invalid_argument(f"a tensor of the shape {list(x.shape)} cannot be reshaped to {asked}")
    return x.reshaped(as_shape(dims))


@onnx_op("Flatten", since=1, role=Role.FREE)
def flatten(g: GraphBuilder, x: Value, *, axis: int = 1) -> Value:
    if not -len(x.shape) <= axis <= len(x.shape):
        raise invalid_argument(f"its axis {axis} is out of range for {len(x.shape)} dimensions")
    return x.reshaped(as_shape([math.prod(x.shape[:axis]), math.prod(x.shape[axis:])]))


@onnx_op("Squeeze", since=1, role=Role.FREE)
def squeeze_by_attribute(g: GraphBuilder, x: Value, *, axes: list[int] | None = None) -> Value:
    dropped = distinct_axes(axes, len(x.shape)) if axes else {axis for axis, dim in enumerate(x.shape) if dim == 1}
    if any(x.shape[axis] != 1 for axis in dropped):
        raise invalid_argument(f"the axes {axes} of the shape {list(x.shape)} are not all of length 1")
    return x.reshaped(as_shape([dim for axis, dim in enumerate(x.shape) if axis not in dropped]))


@onnx_op("Squeeze", since=13, role=Role.FREE)
def squeeze(g: GraphBuilder, x: Value, axes: Value | None = None) -> Value:
    return squeeze_by_attribute(g, x, axes=None if axes is None else g.listed(axes, "axes"))


@onnx_op("Unsqueeze", since=1, role=Role.FREE)
def unsqueeze_by_attribute(g: GraphBuilder, x: Value, *, axes: list[int]) -> Value:
    rank, dims = len(x.shape) + len(axes), iter(x.shape)
    added = distinct_axes(axes, rank)
    return x.reshaped(as_shape([1 if axis in added else next(dims) for axis in range(rank)]))


@onnx_op("Unsqueeze", since=13, role=Role.FREE)
def unsqueeze(g: GraphBuilder, x: Value, axes: Value) -> Value:
    return unsqueeze_by_attribute(g, x, axes=g.listed(axes, "axes"))


@onnx_op("Dropout", since=7, outputs=2, role=Role.FREE)
def dropout_with_typed_mask(g: GraphBuilder, x: Value, *, ratio: float = 0.5) -> tuple[Value, Value]:
    return x, Value.on_host(np.broadcast_to(np.ones((), x.dtype.numpy), x.shape), is_constant=True)


@onnx_op("Dropout", since=10, outputs=2, role=Role.FREE)
def dropout_by_attribute(g: GraphBuilder, x: Value, *, ratio: float = 0.5) -> tuple[Value, Value]:
    return x, Value.on_host(np.broadcast_to(True, x.shape), is_constant=True)


@onnx_op("Dropout", since=12, outputs=2, role=Role.FREE)
def dropout(
    g: GraphBuilder, x: Value, ratio: Value | None = None, training_mode: Value | None = None, *, seed: int = 0
) -> tuple[Value, Value]:
    if training_mode is not None and g.read(training_mode).any() and (ratio is None or g.read(ratio).any()):
        raise SimError("the converter takes Dropout only at inference, but training_mode is set", Status.NO_KERNEL)
    return dropout_by_attribute(g, x)

"""The operators that move data: Transpose, Concat, Split, Slice, Gather, Expand, Tile, Pad and the block moves."""

from __future__ import annotations

import sys

import numpy as np

from ascend_sim.errors import invalid_argument
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.registry import onnx_op
from ascend_sim.graph.values import Value, common_dtype
from ascend_sim.integers import ceil_div
from ascend_sim.ops import layout
from ascend_sim.ops.common.arguments import resolve_axis

_ANY_NUMBER = sys.maxsize


def _optional_list(g: GraphBuilder, value: Value | None, what: str) -> list[int] | None:
    return None if value is None else g.listed(value, what)


@onnx_op("Transpose", since=1, fidelity="tile")
def transpose(g: GraphBuilder, x: Value, *, perm: list[int] | None = None) -> Value:
    return Value.on_device(layout.transpose(g.tensor(x), perm=perm, **g.launch), x.dtype)


@onnx_op("Concat", since=4, fidelity="tile")
def concat(g: GraphBuilder, first: Value, *others: Value, axis: int) -> Value:
    dtype = common_dtype(first, *others)
    inputs = [g.tensor(value) for value in (first, *others)]
    return Value.on_device(layout.concat(*inputs, axis=axis, **g.launch), dtype)


@onnx_op("Split", since=2, outputs=_ANY_NUMBER, fidelity="tile")
def split_by_attribute(
    g: GraphBuilder, x: Value, *, axis: int = 0, split: list[int] | None = None
) -> tuple[Value, ...]:
    count, length = len(g.node.outputs), x.shape[resolve_axis(axis, len(x.shape), "Split")]
    if not split and length % count:
        raise invalid_argument(f"an axis of {length} cannot be split into {count} equal parts")
    lengths = split or [length // count] * count
    if len(lengths) != count:
        raise invalid_argument(f"it has {count} outputs, but its split is {lengths}")
    parts = layout.split(g.tensor(x), lengths=lengths, axis=axis, **g.launch)
    return tuple(Value.on_device(part, x.dtype) for part in parts)


@onnx_op("Split", since=13, outputs=_ANY_NUMBER, fidelity="tile")
def split_by_input(g: GraphBuilder, x: Value, split: Value | None = None, *, axis: int = 0) -> tuple[Value, ...]:
    return split_by_attribute(g, x, axis=axis, split=_optional_list(g, split, "split"))


@onnx_op("Split", since=18, outputs=_ANY_NUMBER, fidelity="tile")
def split(
    g: GraphBuilder, x: Value, split: Value | None = None, *, axis: int = 0, num_outputs: int | None = None
) -> tuple[Value, ...]:
    if num_outputs is None:
        return split_by_input(g, x, split, axis=axis)
    if split is not None:
        raise invalid_argument("it takes a split or num_outputs, but not both")
    if num_outputs != len(g.node.outputs):
        raise invalid_argument(f"it has {len(g.node.outputs)} outputs, but its num_outputs is {num_outputs}")
    length = x.shape[resolve_axis(axis, len(x.shape), "Split")]
    chunk = ceil_div(length, num_outputs)
    lengths = [min(chunk, max(length - index * chunk, 0)) for index in range(num_outputs)]
    return split_by_attribute(g, x, axis=axis, split=lengths)


@onnx_op("Slice", since=1, fidelity="tile")
def slice_by_attribute(
    g: GraphBuilder, x: Value, *, starts: list[int], ends: list[int], axes: list[int] | None = None
) -> Value:
    return Value.on_device(layout.strided_slice(g.tensor(x), starts=starts, ends=ends, axes=axes, **g.launch), x.dtype)


@onnx_op("Slice", since=10, fidelity="tile")
def slice_by_input(
    g: GraphBuilder, x: Value, starts: Value, ends: Value, axes: Value | None = None, steps: Value | None = None
) -> Value:
    result = layout.strided_slice(
        g.tensor(x), starts=g.listed(starts, "starts"), ends=g.listed(ends, "ends"),
        axes=_optional_list(g, axes, "axes"), steps=_optional_list(g, steps, "steps"), **g.launch,
    )  # fmt: skip
    return Value.on_device(result, x.dtype)


@onnx_op("Gather", since=1, fidelity="tile")
def gather(g: GraphBuilder, x: Value, indices: Value, *, axis: int = 0) -> Value:
    return Value.on_device(layout.gather(g.tensor(x), g.tensor(indices), axis=axis, **g.launch), x.dtype)


@onnx_op("Expand", since=8, fidelity="tile")
def expand(g: GraphBuilder, x: Value, shape: Value) -> Value:
    return Value.on_device(layout.expand(g.tensor(x), shape=g.listed(shape, "shape"), **g.launch), x.dtype)


@onnx_op("Tile", since=6, fidelity="tile")
def tile(g: GraphBuilder, x: Value, repeats: Value) -> Value:
    return Value.on_device(layout.tile(g.tensor(x), repeats=g.listed(repeats, "repeats"), **g.launch), x.dtype)


@onnx_op("Pad", since=2, fidelity="tile")
def pad_by_attribute(
    g: GraphBuilder, x: Value, *, pads: list[int], mode: str = "constant", value: float = 0.0
) -> Value:
    with np.errstate(all="ignore"):
        constant = Value.on_host(np.array(value).astype(x.dtype.numpy), is_constant=True)
    return Value.on_device(layout.pad(g.tensor(x), g.tensor(constant), pads=pads, mode=mode, **g.launch), x.dtype)


@onnx_op("Pad", since=11, fidelity="tile")
def pad(
    g: GraphBuilder, x: Value, pads: Value, constant_value: Value | None = None, axes: Value | None = None, *,
    mode: str = "constant",
) -> Value:  # fmt: skip
    if constant_value is not None and constant_value.dtype is not x.dtype:
        raise invalid_argument(f"its constant_value must be {x.dtype}, as its input is, not {constant_value.dtype}")
    result = layout.pad(
        g.tensor(x), None if constant_value is None else g.tensor(constant_value), pads=g.listed(pads, "pads"),
        mode=mode, axes=_optional_list(g, axes, "axes"), **g.launch,
    )  # fmt: skip
    return Value.on_device(result, x.dtype)


@onnx_op("DepthToSpace", since=1, fidelity="tile")
def depth_to_space(g: GraphBuilder, x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    return Value.on_device(layout.depth_to_space(g.tensor(x), blocksize=blocksize, mode=mode, **g.launch), x.dtype)


@onnx_op("SpaceToDepth", since=1, fidelity="tile")
def space_to_depth(g: GraphBuilder, x: Value, *, blocksize: int, mode: str = "DCR") -> Value:
    return Value.on_device(layout.space_to_depth(g.tensor(x), blocksize=blocksize, mode=mode, **g.launch), x.dtype)

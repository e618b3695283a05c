"""The operators that move data: Transpose, Concat, Split, Slice, Gather, Expand, Tile, Pad and the block moves."""

from __future__ import annotations

import sys

import numpy as np

from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.onnx.builder import Builder, common_dtype, listed
from ascend_sim.graph.onnx.registry import onnx_op
from ascend_sim.integers import ceil_div
from ascend_sim.ops import layout
from ascend_sim.ops.common.arguments import resolve_axis
from ascend_sim.runtime.tensor import Tensor

_ANY_NUMBER = sys.maxsize


def _optional_list(g: Builder, value: Tensor | None, what: str) -> list[int] | None:
    return None if value is None else listed(g, value, what)


@onnx_op("Transpose", since=1, fidelity="tile")
def transpose(g: Builder, x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    return layout.transpose(x, perm=perm, **g.launch)


@onnx_op("Concat", since=4, fidelity="tile")
def concat(g: Builder, *inputs: Tensor, axis: int) -> Tensor:
    common_dtype(*inputs)
    return layout.concat(*inputs, axis=axis, **g.launch)


@onnx_op("Split", since=2, outputs=_ANY_NUMBER, fidelity="tile")
def split_by_attribute(g: Builder, x: Tensor, *, axis: int = 0, split: list[int] | None = None) -> tuple[Tensor, ...]:
    count, length = len(g.node.outputs), x.shape[resolve_axis(axis, x.ndim, "Split")]
    if not split and length % count:
        raise invalid_argument(f"an axis of {length} cannot be split into {count} equal parts")
    lengths = split or [length // count] * count
    if len(lengths) != count:
        raise invalid_argument(f"it has {count} outputs, but its split is {lengths}")
    parts = layout.split(x, lengths=lengths, axis=axis, **g.launch)
    return tuple(parts)


@onnx_op("Split", since=13, outputs=_ANY_NUMBER, fidelity="tile")
def split_by_input(g: Builder, x: Tensor, split: Tensor | None = None, *, axis: int = 0) -> tuple[Tensor, ...]:
    return split_by_attribute(g, x, axis=axis, split=_optional_list(g, split, "split"))


@onnx_op("Split", since=18, outputs=_ANY_NUMBER, fidelity="tile")
def split(
    g: Builder, x: Tensor, split: Tensor | None = None, *, axis: int = 0, num_outputs: int | None = None
) -> tuple[Tensor, ...]:
    if num_outputs is None:
        return split_by_input(g, x, split, axis=axis)
    if split is not None:
        raise invalid_argument("it takes a split or num_outputs, but not both")
    if num_outputs != len(g.node.outputs):
        raise invalid_argument(f"it has {len(g.node.outputs)} outputs, but its num_outputs is {num_outputs}")
    length = x.shape[resolve_axis(axis, x.ndim, "Split")]
    chunk = ceil_div(length, num_outputs)
    lengths = [min(chunk, max(length - index * chunk, 0)) for index in range(num_outputs)]
    return split_by_attribute(g, x, axis=axis, split=lengths)


@onnx_op("Slice", since=1, fidelity="tile")
def slice_by_attribute(
    g: Builder, x: Tensor, *, starts: list[int], ends: list[int], axes: list[int] | None = None
) -> Tensor:
    return layout.strided_slice(x, starts=starts, ends=ends, axes=axes, **g.launch)


@onnx_op("Slice", since=10, fidelity="tile")
def slice_by_input(
    g: Builder, x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
) -> Tensor:
    return layout.strided_slice(
        x, starts=listed(g, starts, "starts"), ends=listed(g, ends, "ends"),
        axes=_optional_list(g, axes, "axes"), steps=_optional_list(g, steps, "steps"), **g.launch,
    )  # fmt: skip


@onnx_op("Gather", since=1, fidelity="tile")
def gather(g: Builder, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return layout.gather(x, indices, axis=axis, **g.launch)


@onnx_op("Expand", since=8, fidelity="tile")
def expand(g: Builder, x: Tensor, shape: Tensor) -> Tensor:
    return layout.expand(x, shape=listed(g, shape, "shape"), **g.launch)


@onnx_op("Tile", since=6, fidelity="tile")
def tile(g: Builder, x: Tensor, repeats: Tensor) -> Tensor:
    return layout.tile(x, repeats=listed(g, repeats, "repeats"), **g.launch)


@onnx_op("Pad", since=2, fidelity="tile")
def pad_by_attribute(g: Builder, x: Tensor, *, pads: list[int], mode: str = "constant", value: float = 0.0) -> Tensor:
    with np.errstate(all="ignore"):
        constant = g.constant(np.array(value).astype(x.dtype))
    return layout.pad(x, constant, pads=pads, mode=mode, **g.launch)


@onnx_op("Pad", since=11, fidelity="tile")
def pad(
    g: Builder, x: Tensor, pads: Tensor, constant_value: Tensor | None = None, axes: Tensor | None = None, *,
    mode: str = "constant",
) -> Tensor:  # fmt: skip
    if constant_value is not None and dtype_of(constant_value) is not dtype_of(x):
        raise invalid_argument(
            f"its constant_value must be {dtype_of(x)}, as its input is, not {dtype_of(constant_value)}"
        )
    return layout.pad(
        x, constant_value, pads=listed(g, pads, "pads"),
        mode=mode, axes=_optional_list(g, axes, "axes"), **g.launch,
    )  # fmt: skip


@onnx_op("DepthToSpace", since=1, fidelity="tile")
def depth_to_space(g: Builder, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    return layout.depth_to_space(x, blocksize=blocksize, mode=mode, **g.launch)


@onnx_op("SpaceToDepth", since=1, fidelity="tile")
def space_to_depth(g: Builder, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    return layout.space_to_depth(x, blocksize=blocksize, mode=mode, **g.launch)

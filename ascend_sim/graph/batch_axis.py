"""Finds the axis of a model's inputs that counts its samples."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ascend_sim.graph.ir import Node, Value
from ascend_sim.graph.onnx.importer import Model
from ascend_sim.profiling.profile import Profile

_BATCH_NAME = re.compile(r".*batch.*|n|b|bs|bsz", re.IGNORECASE)
_OTHER_NAME = re.compile(r".*(seq|len|time|frame|token|node|edge|point|height|width|channel).*|[thwl]", re.IGNORECASE)
_BATCH_FIRST = {"Conv", "ConvTranspose", "ConvInteger", "QLinearConv", "MaxPool", "AveragePool", "GlobalAveragePool"}
_RECURRENT = {"LSTM", "GRU", "RNN"}
_KEEP_AXES = {"Cast", "Identity", "Add", "Sub", "Mul", "Div", "Pad", "Resize", "QuantizeLinear", "DequantizeLinear"}
_MAX_DEPTH = 8


class BatchAxis(NamedTuple):
    axes: dict[str, int]
    """By input. The first is the one that was judged, and the others follow from it."""
    is_guess: bool
    """Whether it is the first axis only by convention."""

    def size(self, shapes: Mapping[str, Sequence[int]]) -> int | None:
        name, axis = next(iter(self.axes.items()))
        return shapes[name][axis] if axis < len(shapes.get(name, ())) else None

    def resized(self, shapes: Mapping[str, Sequence[int]], size: int) -> dict[str, tuple[int, ...]]:
        return {
            name: tuple(size if axis == self.axes.get(name) else dim for axis, dim in enumerate(dims))
            for name, dims in shapes.items()
        }


def _by_name(dims: Sequence[int | str | None]) -> int | None:
    named = [axis for axis, dim in enumerate(dims) if isinstance(dim, str) and _BATCH_NAME.fullmatch(dim)]
    return min(named, key=lambda axis: ("batch" not in str(dims[axis]).lower(), axis), default=None)


def _by_readers(value: Value, rank: int, depth: int = 0) -> int | None:
    """The axis that a convolution, a pooling or a recurrent layer takes for the batch."""
    for node, ports in value.readers.items():
        if not isinstance(node, Node) or not any(node.outputs):
            continue
        if node.op_type in _RECURRENT and not ports.isdisjoint((0, 4, 5, 6)):
            return 0 if 4 in ports or node.attributes.get("layout") else 1
        if node.op_type in _BATCH_FIRST and 0 in ports:
            return 0
        others = [each for each in node.inputs if each and each is not value]
        keeps_axes = node.op_type in _KEEP_AXES and all(e.constant and len(e.constant.shape) <= rank for e in others)
        goes_on = (keeps_axes or node.op_type == "Transpose") and depth < _MAX_DEPTH
        if goes_on and (axis := _by_readers(node.result, rank, depth + 1)) is not None:
            order = node.attributes.get("perm") or range(rank)[:: 1 if keeps_axes else -1]
            return order[axis] if axis < len(order) else None
    return None


def _is_first_by_convention(dims: Sequence[int | str | None], model: Model) -> bool:
    """Whether an output keeps the first axis, and nothing suggests that it counts something else."""
    first = dims[0]
    if len(dims) < 2 or _OTHER_NAME.fullmatch(str(first)):
        return False
    if len(dims) == 3 and first != 1 and (dims[1] == 1 or 3 in (first, dims[2])):  # time first, or a lone image
        return False
    shapes = [port.description.shape for port in model.outputs]
    leading = [shape[0] if shape else None for shape in shapes if shape != []]
    if isinstance(first, int):
        return first == 1 or first in leading or None in leading
    return not all(isinstance(size, int) for size in leading)


def find(model: Model, given_axis: int | None = None) -> BatchAxis | None:
    """None if the batch cannot be told. `given_axis` is that of the first input. Otherwise it is:

    1. The axis whose name says so.
    2. The axis that the first layer takes for the batch.
    3. The first axis, by convention.
    """
    declared = {p.description.name: dims for p in model.inputs if (dims := p.description.shape) and not p.is_sequence}
    values = dict(zip((port.description.name for port in model.inputs), model.graph.inputs, strict=True))
    named = {name: axis for name, dims in declared.items() if (axis := _by_name(dims)) is not None}
    read = {name: _by_readers(values[name], len(dims)) for name, dims in declared.items() if name not in named}
    known = named | {name: axis for name, axis in read.items() if axis is not None and axis < len(declared[name])}
    if (first := next(iter(declared), None)) is None:
        return None
    is_guess = given_axis is None and not known
    if given_axis is not None:
        known = {first: given_axis} if given_axis < len(declared[first]) else {}
    elif is_guess and _is_first_by_convention(declared[first], model):
        known = {first: 0}
    if not known:
        return None
    name, axis = next(iter(known.items()))
    batch = declared[name][axis]
    for name, dims in declared.items():
        if isinstance(batch, str) and batch in dims:
            known.setdefault(name, dims.index(batch))
        elif len(dims) > max(axis, 1) and (dims[axis] == batch or (not isinstance(dims[axis], int) and not named)):
            known.setdefault(name, axis)
    return BatchAxis(known, is_guess)


def describe_inputs(profile: Profile, model: Model, shapes: Mapping[str, Sequence[int]]) -> None:
    """Record the shape of each input, and the batch. `shapes` has those that the model leaves open."""
    found = {port.description.name: shapes.get(port.description.name, port.fixed_shape) for port in model.inputs}
    profile.input_shapes = {name: tuple(shape) for name, shape in found.items() if shape is not None}
    profile.batch_size = axis.size(profile.input_shapes) if (axis := find(model)) else None

"""Finds how many positions a decoder has tables for."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ascend_sim.graph.ir import Node, Role, Value
from ascend_sim.graph.onnx.importer import Model

_MOVES = {"Cast", "Identity", "Reshape", "Unsqueeze", "Squeeze", "Flatten", "Expand", "Tile", "Slice", "Transpose"}
_MIN_ROWS = 16  # a shorter constant is rather a shape


def _stored(value: Value | None) -> Value | None:
    """The constant of which a value is a copy."""
    while value and not value.constant and value.producer and value.producer.op_type in ("Cast", "Identity"):
        value = value.producer.input(0)
    return value if value and value.constant else None


def _integer(value: Value | None) -> int | None:
    stored = _stored(value)
    is_integer = stored and stored.type.dtype and stored.type.dtype.kind == "int" and stored.number == stored.number
    return int(stored.number) if stored and is_integer else None


def _rows(value: Value | None, axis: int | None) -> int:
    shape = stored.constant.shape if (stored := _stored(value)) and stored.constant else ()
    return shape[axis] if axis is not None and -len(shape) <= axis < len(shape) else 0


def _offset(node: Node, offsets: dict[Value | None, int], masks: Collection[Value | None]) -> int | None:
    """If the node's result is each token's position plus a number, that number."""
    first, second = node.input(0), node.input(1)
    if node.op_type == "Range":
        return 0 if _integer(node.input(2)) == 1 and _integer(second) is None else None
    if node.op_type == "CumSum":
        return 1 if first in masks else None
    if node.op_type in _MOVES:
        return offsets.get(first)
    if node.op_type == "Where":
        return offsets.get(node.input(2), offsets.get(second))
    if node.op_type in ("Add", "Sub", "Mul") and (first in offsets) != (second in offsets):
        own, other = (first, second) if first in offsets else (second, first)
        if node.op_type == "Mul":
            return offsets[own] if other in masks else None
        if node.op_type == "Sub":
            return offsets[own] - number if own is first and (number := _integer(other)) is not None else None
        return offsets[own] + (_integer(other) or 0)  # any other addend is the length of the cache
    return None


def _tables(model: Model, positions: Collection[str], mask: str | None) -> Iterator[tuple[int, str]]:
    named = dict(zip((port.description.name for port in model.inputs), model.graph.inputs, strict=True))
    offsets: dict[Value | None, int] = {named[name]: 0 for name in positions}
    masks: set[Value | None] = {named[mask]} if mask else set()
    varying: set[Value | None] = set(model.graph.inputs)
    for node in model.graph.all_nodes():
        if node.role is Role.CONSTANT or not node.outputs or not node.outputs[0]:
            continue
        if not varying.isdisjoint(node.inputs):
            varying.update(filter(None, node.outputs))
        if node.op_type in _MOVES and node.input(0) in masks:
            masks.add(node.result)
        if (offset := _offset(node, offsets, masks)) is not None:
            offsets[node.result] = offset
        if node.op_type == "Gather" and node.input(1) in offsets:
            yield _rows(node.input(0), node.attributes.get("axis", 0)) - offsets[node.input(1)], node.name
        elif node.op_type == "Slice" and node.input(2) in varying:
            yield _rows(node.input(0), _sliced_axis(node)), node.name
        elif node.op_type == "RotaryEmbedding":
            yield from ((_rows(table, 0), node.name) for table in node.inputs[1:4])


def _sliced_axis(node: Node) -> int | None:
    axes = node.input(3)
    if axes and axes.producer and axes.producer.op_type == "Unsqueeze":
        axes = axes.producer.input(0)
    return _integer(axes) if axes else 0


def find(model: Model, positions: Collection[str], mask: str | None) -> tuple[int, str] | None:
    """The fewest rows of a constant that is indexed by position or cut to the length, and the node that does so.

    `positions` names the inputs that hold positions. A model that computes its rotations has no such limit.
    """
    return min((table for table in _tables(model, positions, mask) if table[0] >= _MIN_ROWS), default=None)

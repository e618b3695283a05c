"""A Pad and the Conv or pooling that reads it as one node.

For all three passes, the Pad adds a constant around the height and the width of images, and removes nothing. Its
amounts and its value are constants.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim.graph.ir import Graph, Node
from ascend_sim.graph.onnx import operators
from ascend_sim.graph.passes.base import Target, graph_pass
from ascend_sim.graph.passes.fusions.matching import operand

_RANK = 4
_MAX_CONV_PAD = 255


class _Padded(NamedTuple):
    pad: Node
    reader: Node
    fill: float
    pads: list[int]
    """Those of both nodes together: top, left, bottom and right."""

    @property
    def fits_pooling(self) -> bool:
        """Whether every window still holds an element, and the same windows are made."""
        attributes = self.reader.attributes
        if attributes.get("ceil_mode") and any(self.pads[2:]):
            return False
        is_dense = all(step == 1 for step in attributes.get("dilations", ()))
        return is_dense and all(n < size for n, size in zip(self.pads, attributes["kernel_shape"] * 2, strict=False))

    def fuse(self, graph: Graph, **attributes: int) -> None:
        operator = operators.changed(self.reader.operator, None, pads=self.pads, auto_pad=None, **attributes)
        inputs = self.pad.inputs[0], *self.reader.inputs[1:]
        graph.fuse([self.pad, self.reader], operator, inputs, name=self.reader.name)


def _integers(pad: Node, index: int, default: list[int]) -> list[int]:
    """The list on an input. Empty unless it is a constant."""
    if (value := pad.input(index)) is None:
        return default
    is_list = value.type.dtype is not None and value.type.dtype.kind == "int" and len(value.shape or ()) == 1
    known = value.constant.read_if_known() if value.constant and is_list else None
    return [] if known is None else known.tolist()


def _spatial_pads(pad: Node) -> list[int] | None:
    amounts, axes = _integers(pad, 1, pad.attributes.get("pads", [])), _integers(pad, 3, list(range(_RANK)))
    distinct = {axis % _RANK for axis in axes if -_RANK <= axis < _RANK}
    if not axes or len(distinct) < len(axes) or len(amounts) != 2 * len(axes) or min(amounts) < 0:
        return None
    before, after = [0] * _RANK, [0] * _RANK
    for at, axis in enumerate(axes):
        before[axis], after[axis] = amounts[at], amounts[at + len(axes)]
    return None if any(before[:2] + after[:2]) else before[2:] + after[2:]


def _padded(graph: Graph, target: Target, op_type: str) -> Iterator[_Padded]:
    for pad, reader in graph.chains("Pad", op_type):
        x, value, added = operand(pad, 0), pad.input(2), _spatial_pads(pad)
        if added is None or len(x.shape or ()) != _RANK or pad.attributes.get("mode", "constant") != "constant":
            continue
        auto_pad, own = reader.attributes.get("auto_pad", "NOTSET"), reader.attributes.get("pads", [0] * len(added))
        is_explicit = auto_pad == "NOTSET" or (auto_pad == "VALID" and not any(own))
        if is_explicit and len(own) == len(added) and min(own) >= 0 and target.has_float_kernel(op_type, x):
            fill = pad.attributes.get("value", 0) if value is None else value.number
            yield _Padded(pad, reader, fill, [a + b for a, b in zip(added, own, strict=True)])


@graph_pass(vendor_name="PadConv2dFusionPass")
def fold_pad_into_conv(graph: Graph, target: Target) -> None:
    """Add a Pad of zeros to a Conv's own padding.

    1. The sum is at most 255 on each side.
    2. At the top and the bottom, it is less than the kernel's height.
    """
    for found in _padded(graph, target, "Conv"):
        height = (*(operand(found.reader, 1).shape or ())[2:], None)[0]
        if found.fill == 0 and max(found.pads) <= _MAX_CONV_PAD and max(found.pads[::2]) < (height or 0):
            found.fuse(graph)


@graph_pass(vendor_name="Padv3dAvgpoolFusionPass")
def fold_pad_into_average_pool(graph: Graph, target: Target) -> None:
    """Add a Pad of zeros to an AveragePool's own padding, and count it in the averages.

    1. The sum is less than the kernel on each side.
    2. The pooling has no padding of its own, or counts that too.
    """
    for found in _padded(graph, target, "AveragePool"):
        attributes, can_count = found.reader.attributes, found.reader.operator.opset >= 7
        counts_all = attributes.get("count_include_pad") or not any(attributes.get("pads", ()))
        if found.fill == 0 and can_count and counts_all and found.fits_pooling:
            found.fuse(graph, count_include_pad=1)


@graph_pass(vendor_name="PadMaxPoolFusionPass")
def fold_pad_into_max_pool(graph: Graph, target: Target) -> None:
    """Add a Pad to a MaxPool's own padding.

    1. The sum is less than the kernel on each side.
    2. The fill is never the maximum: it is minus infinity, or zero after a Relu.
    """
    for found in _padded(graph, target, "MaxPool"):
        before = operand(found.pad, 0).producer
        follows_relu = before is not None and before.op_type == "Relu" and not before.operator.is_user_defined
        if (found.fill == -math.inf or (found.fill == 0 and follows_relu)) and found.fits_pooling:
            found.fuse(graph)

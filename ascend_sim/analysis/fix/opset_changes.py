"""Converts one node from its opset to another."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from onnx.defs import OpSchema

from ascend_sim.analysis.fix.draft import Node, type_name
from ascend_sim.analysis.fix.editor import Editor, Unknown
from ascend_sim.graph import reference
from ascend_sim.graph.onnx import operators

_REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare"
_BECAME_INPUTS: dict[str, tuple[int, tuple[str, ...]]] = {
    **dict.fromkeys(_REDUCTIONS.split(), (18, ("axes",))),
    **dict.fromkeys(("ReduceSum", "Squeeze", "Unsqueeze"), (13, ("axes",))),
    "Split": (13, ("split",)), "Dropout": (12, ("ratio",)), "Clip": (11, ("min", "max")),
    "Pad": (11, ("pads", "value")), "Slice": (10, ("starts", "ends", "axes")), "TopK": (10, ("k",)),
}  # fmt: skip
"""The opset from which these attributes are the inputs after the first."""
_NEW_VALUES = {
    ("Pad", "mode"): {"wrap": 19},
    ("Resize", "coordinate_transformation_mode"): {"half_pixel_symmetric": 19},
    **{(op, "reduction"): {"max": 18, "min": 18, "mean": 29} for op in ("ScatterND", "ScatterElements")},
}
"""The opset that brought each of these values of an attribute."""
_FIRST_WITH_NEGATIVE_AXES = 11


class Inconvertible(Exception):
    """The other opset has no equal form. The argument says of what."""


def _to_inputs(e: Editor, node: Node, names: tuple[str, ...]) -> Node:
    def value(name: str) -> str:
        if name not in node.attributes:
            return ""
        given = node.get(name)
        if isinstance(given, float):
            return e.constant(given, np.float32) if name == "ratio" else e.like(given, node.inputs[0])
        return e.constant(np.atleast_1d(given), np.int64)

    return node.changed([node.inputs[0], *map(value, names)], **dict.fromkeys(names))


def _to_attribute(e: Editor, node: Node, name: str) -> Node:
    if node.op_type == "Dropout":
        raise Inconvertible("training")
    if node.input(1) and e.type(node.inputs[1]).shape != (0,):
        if (values := e.draft.array(node.inputs[1])) is None:
            if node.op_type == "Split":
                raise Inconvertible("lengths that are not constant")
            raise Inconvertible("axes that are not constant")
        return node.changed(node.inputs[:1], noop_with_empty_axes=None, **{name: values.reshape(-1).tolist()})
    if node.get("noop_with_empty_axes"):
        raise Inconvertible("noop_with_empty_axes")
    return node.changed(node.inputs[:1])


def _softmax(e: Editor, node: Node, opset: int) -> Node:
    """Before opset 13 it flattened the axes from `axis` on."""
    axis = node.get("axis")
    if axis != -1 and axis != e.rank(node.inputs[0]) - 1:
        raise Inconvertible("an axis other than the last")
    return node.changed(axis=axis)


def _roi_align(e: Editor, node: Node, opset: int) -> Node:
    if opset < 16 and node.get("coordinate_transformation_mode") != "output_half_pixel":
        raise Inconvertible("half_pixel coordinates")
    return node.changed(coordinate_transformation_mode=None if opset < 16 else "output_half_pixel")


def _grid_sample(e: Editor, node: Node, opset: int) -> Node:
    mode = node.get("mode").removeprefix("bi")
    if opset < 20 and e.type(node.inputs[0]).shape is not None and e.rank(node.inputs[0]) != 4:
        raise Inconvertible("other than two spatial axes")
    return node.changed(mode="bi" * (opset < 20 and mode != "nearest") + mode)


def _resize(e: Editor, node: Node, opset: int) -> Node:
    """From opset 13, an input that is not used is omitted. Before, it is empty."""
    if node.get("coordinate_transformation_mode") == "tf_half_pixel_for_nn":
        raise Inconvertible("tf_half_pixel_for_nn")
    x, *rest = (name if e.type(name).shape != (0,) else "" for name in map(node.input, range(4)))
    if opset < 13:
        rest[:2] = (name or e.constant([], np.float32) for name in rest[:2])
    return node.changed([x, *rest])


def _int64_indices(e: Editor, node: Node, opset: int) -> Node:
    return node.changed([node.inputs[0], e.cast(node.inputs[1], np.int64), *node.inputs[2:]])


def _gemm(e: Editor, node: Node, opset: int) -> Node:
    if e.rank(node.inputs[0]) != 2:
        raise Inconvertible("an input that is not a matrix")
    return node


def _cast(e: Editor, node: Node, opset: int) -> Node:
    """These attributes matter only for floats of 8 bits or fewer, and the check of types refuses those."""
    return node.changed(saturate=None, round_mode=None) if e.element(node.outputs[0]).kind in "biuf" else node


def _last_window(e: Editor, node: Node, opset: int) -> Node:
    """From opset 22, ceil_mode leaves out a window that would start in the padding."""
    x, kernel = node.inputs[0], node.get("kernel_shape")
    if not node.get("ceil_mode") or None in (e.type(x).shape or [None])[-len(kernel) :]:
        return node
    pads = node.get("pads") or [0] * 2 * len(kernel)
    strides, dilations = (node.get(name) or [1] * len(kernel) for name in ("strides", "dilations"))
    starts_outside, needs_ceiling = False, False
    for at, (window, stride, dilation) in enumerate(zip(kernel, strides, dilations, strict=True)):
        size = e.size(x, at + 2) + pads[at]
        room = size + pads[at + len(kernel)] - (window - 1) * dilation - 1
        is_outside = -(-room // stride) * stride >= size
        starts_outside |= is_outside
        needs_ceiling |= room % stride > 0 and not is_outside
    return node.changed(ceil_mode=None) if starts_outside and not needs_ceiling else node


def _optional(e: Editor, node: Node, opset: int) -> Node:
    if not e.type(node.input(0)).container.startswith("optional"):
        raise Inconvertible("an input that is not optional")
    return node


def _average_pool(e: Editor, node: Node, opset: int) -> Node:
    return node.changed(dilations=None) if set(node.get("dilations") or ()) <= {1} else node


def _refuse(what: str) -> Callable[[Editor, Node, int], Node]:
    def refuse(e: Editor, node: Node, opset: int) -> Node:
        raise Inconvertible(what)

    return refuse


_CHANGES: dict[str, dict[int, Callable[[Editor, Node, int], Node]]] = {
    **{op: {13: _softmax} for op in ("Softmax", "LogSoftmax", "Hardmax")},
    **{op: {29: _int64_indices} for op in ("GatherND", "ScatterND")},
    **{op: {19: _cast, 24: _cast} for op in ("Cast", "CastLike")},
    **{op: {18: _optional} for op in ("OptionalGetElement", "OptionalHasElement")},
    "AveragePool": {19: _average_pool, 22: _last_window}, "LpPool": {18: _average_pool, 22: _last_window},
    "MaxPool": {22: _last_window}, "RoiAlign": {16: _roi_align},
    "GridSample": {20: _grid_sample}, "Resize": {11: _refuse("its old inputs"), 13: _resize}, "Gemm": {29: _gemm},
    "Scan": {9: _refuse("a batch axis")}, "Upsample": {9: _refuse("scales as an attribute")},
    "GroupNormalization": {21: _refuse("a scale for each channel")}, "DFT": {20: _refuse("an axis as an input")},
    "MeanVarianceNormalization": {29: lambda e, node, opset: node.changed(axes=node.get("axes"))},
    "Range": {27: lambda e, node, opset: node.changed(stash_type=None)},
}  # fmt: skip
"""What to do to a node that crosses an opset, in either direction. Other changes show in the schemas."""


def _without_new_attributes(node: Node, own: OpSchema, other: OpSchema) -> Node:
    extra = [name for name in node.attributes if name not in other.attributes and name in own.attributes]
    for name in extra:
        default = own.attributes[name].default_value
        if not default.type or operators.attribute_value(default) != node.get(name):
            raise Inconvertible(f"{name}={node.get(name)}")
    return node.changed(**dict.fromkeys(extra))


def _require_ports(e: Editor, node: Node, own: OpSchema, other: OpSchema) -> None:
    if not other.min_input <= len(node.inputs) <= other.max_input or len(node.outputs) > other.max_output:
        raise Inconvertible(f"{len(node.inputs)} inputs and {len(node.outputs)} outputs")
    for names, formals, allowed in (node.inputs, own.inputs, other.inputs), (node.outputs, own.outputs, other.outputs):
        for at, name in enumerate(names):
            if (found := e.type(name)).element is not None and not found.container:
                spelled = type_name(found.element)
                was_allowed = at >= len(formals) or spelled in formals[at].types
                if was_allowed and spelled not in allowed[min(at, len(allowed) - 1)].types:
                    raise Inconvertible(str(found.element))


def converted(e: Editor, node: Node, opset: int) -> Node:
    """The node in the form of another opset. It may read new constants."""
    own, other = node.schema, reference.find_schema(node.domain, node.op_type, opset)
    if own is None or (other is not None and other.since_version == own.since_version and not other.deprecated):
        return node.at(opset)
    if other is None or other.deprecated:
        raise Inconvertible("")
    low, high = sorted((node.opset, opset))
    has_axes = any(name.startswith("ax") or name == "indices" for name in (*own.attributes, *_names(own)))
    if opset < _FIRST_WITH_NEGATIVE_AXES <= node.opset and (has_axes or node.op_type in _BECAME_INPUTS):
        raise Inconvertible("axes")
    for (op_type, name), values in _NEW_VALUES.items():
        if op_type == node.op_type and values.get(node.get(name), 0) > opset:
            raise Inconvertible(f"{name}={node.get(name)}")
    try:
        for since, change in _CHANGES.get(node.op_type, {}).items():
            node = change(e, node, opset) if low < since <= high else node
        since, names = _BECAME_INPUTS.get(node.op_type, (0, ()))
        if low < since <= high:
            node = _to_inputs(e, node, names) if opset >= since else _to_attribute(e, node, names[0])
    except Unknown:
        raise Inconvertible("an input of unknown type or rank") from None
    if node.op_type == "Split" and opset >= 18 and not node.input(1):
        node = node.changed(num_outputs=len(node.outputs))
    node = _without_new_attributes(node, own, other)
    _require_ports(e, node, own, other)
    return node.at(opset)


def _names(schema: OpSchema) -> list[str]:
    return [formal.name for formal in schema.inputs]

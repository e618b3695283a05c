"""Rewrites the forms of pooling, padding and resizing that the parser refuses or misreads."""

from __future__ import annotations

import numpy as np

from ascend_sim.analysis.fix.draft import Draft, Node
from ascend_sim.analysis.fix.editor import TO_THE_END, Editor, Results, Unknown, rule
from ascend_sim.analysis.fix.passes.fold_constants import rewrite
from ascend_sim.errors import SimError


@rule("Conv MaxPool AveragePool LpPool", "Replaced the auto_pad of {op} with pads")
def _same_padding(e: Editor, node: Node) -> Results:
    if (mode := node.get("auto_pad")) not in ("SAME_UPPER", "SAME_LOWER") or node.origin not in e.draft.flagged:
        return None
    kernel, totals = node.get("kernel_shape") or [], []
    strides, dilations = (node.get(name) or [1] * len(kernel) for name in ("strides", "dilations"))
    for axis, (window, stride, dilation) in enumerate(zip(kernel, strides, dilations, strict=False), 2):
        left_over = 1 if stride == 1 else e.size(node.inputs[0], axis) % stride or stride
        totals.append(max((window - 1) * dilation + 1 - left_over, 0))
    less, more = [total // 2 for total in totals], [total - total // 2 for total in totals]
    pads = less + more if mode == "SAME_UPPER" else more + less
    return e.add(node.changed(auto_pad=None, ceil_mode=None, pads=pads)) if totals else None


@rule("GlobalMaxPool", "Replaced {op} over three or more axes with ReduceMax")
def _global_pool(e: Editor, node: Node) -> Results:
    rank = e.rank(node.inputs[0])
    return e("ReduceMax", node.inputs[0], list(range(2, rank))) if rank > 4 else None


def _for_every_axis(e: Editor, values: str, axes: list[int], others: str, rank: int) -> str:
    """Spread one or two values for each of `axes` over all axes. `others` has the values for the rest."""
    places = {axis % rank: at for at, axis in enumerate(axes)}
    count = e.size(others, 0)
    picks = [
        count + half * len(axes) + places[axis] if axis in places else half * rank + axis
        for half in range(count // rank)
        for axis in range(rank)
    ]
    return e("Gather", e("Concat", others, values, axis=0), picks)


@rule("Pad", "Gave {op} pads for every axis")
def _pad_axes(e: Editor, node: Node) -> Results:
    if not node.input(3):
        return None
    x, rank = node.inputs[0], e.rank(node.inputs[0])
    pads = _for_every_axis(e, node.inputs[1], e.array(node.inputs[3]).tolist(), e.constant([0] * 2 * rank), rank)
    return e.add(node.changed([x, pads, node.input(2)]))


@rule("Pad", "Replaced a {op} that wraps with Slice and Concat")
def _wrap(e: Editor, node: Node) -> Results:
    if node.get("mode") != "wrap" or not node.input(1) or node.input(3):
        return None
    x, pads = node.inputs[0], e.array(node.inputs[1]).reshape(2, -1)
    for axis, (before, after) in enumerate(pads.T.tolist()):
        if before or after:
            if min(before, after) < 0 or max(before, after) > e.size(x, axis):
                return None
            head = [e("Slice", x, [-before], [TO_THE_END], [axis])] if before else []
            tail = [e("Slice", x, [0], [after], [axis])] if after else []
            x = e("Concat", *head, x, *tail, axis=axis)
    return x


def _is_given(e: Editor, name: str) -> bool:
    return bool(name) and e.type(name).shape != (0,)


@rule("Resize", "Gave {op} scales or sizes for every axis")
def _resize_axes(e: Editor, node: Node) -> Results:
    if not (axes := node.get("axes")) or node.get("keep_aspect_ratio_policy") != "stretch":
        return None
    x, rank = node.inputs[0], e.rank(node.inputs[0])
    roi, scales, sizes = (name if _is_given(e, name) else "" for name in map(node.input, (1, 2, 3)))
    roi = roi and _for_every_axis(e, roi, axes, e.constant([0] * rank + [1] * rank, e.element(roi)), rank)
    scales = scales and _for_every_axis(e, scales, axes, e.constant([1] * rank, np.float32), rank)
    sizes = sizes and _for_every_axis(e, sizes, axes, e("Shape", x), rank)
    return e.add(node.changed([x, roi, scales, sizes], axes=None))


@rule("Resize Upsample", "Replaced a nearest {op} that the chip would get wrong with Gather")
def _nearest(e: Editor, node: Node) -> Results:
    x, operator = node.inputs[0], e.operator(node)
    is_cropped = node.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    if node.get("mode") != "nearest" or is_cropped or node.origin not in e.draft.flagged:
        return None
    if operator is None or operator.evaluator is None:
        return None
    shape, rest = [e.size(x, axis) for axis in range(e.rank(x))], [e.array(n) if n else None for n in node.inputs[1:]]
    for axis, size in enumerate(shape):
        # Resizing the positions along an axis shows which element each result copies.
        line = [size if at == axis else 1 for at in range(len(shape))]
        try:
            (resized,) = operator.evaluator([np.broadcast_to(np.arange(size).reshape(line), shape), *rest])
        except SimError:
            raise Unknown from None
        if not resized.size:
            return None
        picks = resized[tuple(slice(None) if at == axis else 0 for at in range(len(shape)))].tolist()
        x = x if picks == list(range(size)) else e("Gather", x, picks, axis=axis)
    return x


@rule("Resize", "Gave a nearest {op} four axes")
def _nearest_line(e: Editor, node: Node) -> Results:
    x, scales, sizes = node.inputs[0], node.input(2), node.input(3)
    if node.get("mode") != "nearest" or e.rank(x) != 3 or node.opset < 11 or _is_given(e, node.input(1)):
        return None
    if node.get("keep_aspect_ratio_policy", "stretch") != "stretch":
        return None
    longer = [e("Concat", n, np.ones(1, e.element(n)), axis=0) if _is_given(e, n) else n for n in (scales, sizes)]
    return e("Squeeze", e.add(node.changed([e("Unsqueeze", x, [3]), node.input(1), *longer]))[0], [3])


def as_resize(e: Editor, node: Node) -> Results:
    """An Upsample, or a Resize of opset 10, in the form that Resize has from opset 11."""
    scales, mode = node.input(1) or e.constant(node.get("scales"), np.float32), node.get("mode")
    if mode == "nearest" and node.op_type == "Resize" and e.array(scales).min() < 1:
        return None  # runtimes round these in their own ways
    modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return e(
        "Resize", node.inputs[0], np.empty(0, np.float32), scales, mode=mode.replace("bilinear", "linear"), **modes
    )


@rule("Resize Upsample", "Gave {op} the coordinates that its opset implies")
def _old_resize(e: Editor, node: Node) -> Results:
    is_old = node.op_type == "Upsample" or node.opset < 11
    return as_resize(e, node) if is_old and (node.get("mode") != "nearest" or not node.input(1)) else None


def rewrite_windows(draft: Draft) -> None:
    """Give each of these an equal form.

    1. An auto_pad that the parser refuses or drops becomes pads, if the sizes that decide them are fixed.
    2. GlobalMaxPool over more than two axes becomes ReduceMax.
    3. The axes of Pad and Resize go, and the other inputs cover every axis.
    4. A Pad that wraps becomes Slices.
    5. A nearest Resize that the chip refuses or rounds otherwise becomes a Gather for each axis, if its shape is fixed.
       Otherwise one of three axes gets a fourth.
    6. A linear Upsample, or Resize of opset 10, names its coordinates.
    """
    rewrite(draft, _same_padding, _global_pool, _pad_axes, _wrap, _nearest, _resize_axes, _nearest_line, _old_resize)

"""Rewrites the attributes that the parser refuses or drops."""

from __future__ import annotations

import math

import numpy as np

from ascend_sim.analysis.fix.bounds import Bounds
from ascend_sim.analysis.fix.draft import Draft, Node
from ascend_sim.analysis.fix.editor import TO_THE_END, Editor, Results, rule
from ascend_sim.analysis.fix.passes.fold_constants import rewrite

_SELU = 1.6732632, 1.050701


@rule("Shape", "Replaced the start and end of {op} with a Slice")
def _shape(e: Editor, node: Node) -> Results:
    if not node.attributes:
        return None
    start, end, whole = node.get("start"), node.get("end"), e("Shape", node.inputs[0])
    return whole if not start and end is None else e("Slice", whole, [start], [TO_THE_END if end is None else end], [0])


@rule("Split", "Gave {op} the lengths of its parts")
def _split(e: Editor, node: Node) -> Results:
    if not (count := node.get("num_outputs")):
        return None
    total = e.length(node.inputs[0], node.get("axis"))
    part = e("Div", e("Add", total, [count - 1]), [count])
    lengths = e("Concat", *[part] * (count - 1), e("Sub", total, e("Mul", part, [count - 1])), axis=0)
    return e.add(node.changed([node.inputs[0], lengths], num_outputs=None))


@rule("ArgMax ArgMin", "Replaced the select_last_index of {op} with a reversed input")
def _last_index(e: Editor, node: Node) -> Results:
    if not node.get("select_last_index"):
        return None
    x, axis = node.inputs[0], node.get("axis")
    (first,) = e.add(node.changed([e("Slice", x, [-1], [-TO_THE_END], [axis], [-1])], select_last_index=None))
    return e("Sub", e("Squeeze", e("Sub", e.length(x, axis), [1]), [0]), first)


@rule("Clip DepthToSpace Dropout", "Removed a {op} that does nothing")
def _idle(e: Editor, node: Node) -> Results:
    x = node.inputs[0]
    if node.op_type == "Clip":
        return x if node.opset > 10 and not any(node.inputs[1:]) else None
    if node.op_type == "DepthToSpace":
        return x if node.get("blocksize") == 1 else None
    has_mask = any(map(e.is_read, node.outputs[1:]))
    if (node.input(2) and e.array(node.inputs[2]).item()) or (has_mask and node.opset < 12):
        return None
    return [x, e("ConstantOfShape", e("Shape", x), value=np.ones(1, bool))] if has_mask else x


@rule("GatherND", "Replaced the batch_dims of {op} with indices")
def _batch_dims(e: Editor, node: Node) -> Results:
    if not (count := node.get("batch_dims")):
        return None
    x, indices = node.inputs
    rank, columns = e.rank(indices), []
    shape = e("Concat", e("Slice", e("Shape", indices), [0], [-1]), [1], axis=0)
    for axis in range(count):
        places = e("Range", np.array(0), e("Squeeze", e.length(indices, axis), [0]), np.array(1))
        columns.append(e("Expand", e("Reshape", places, [-1] + [1] * (rank - axis - 1)), shape))
    return e("GatherND", x, e("Concat", *columns, e.cast(indices, np.int64), axis=-1))


@rule("Gemm", "Replaced the alpha of {op} with a Mul")
def _alpha(e: Editor, node: Node) -> Results:
    if node.input(2) or node.get("alpha") == 1 or e.element(node.inputs[0]).kind in "iu":
        return None
    return e("Mul", e.add(node.changed(alpha=None))[0], e.like(node.get("alpha"), node.inputs[0]))


def flattened(e: Editor, node: Node) -> Results:
    """A Softmax or its like from before opset 13, along the last axis of a matrix."""
    x = node.inputs[0]
    (y,) = e.add(node.changed([e("Flatten", x, axis=node.get("axis"))], axis=-1).at(13))
    return e("Reshape", y, e("Shape", x))


@rule("Softmax LogSoftmax Hardmax", "Flattened the input of {op}, as its opset implies")
def _flattening(e: Editor, node: Node) -> Results:
    return flattened(e, node) if node.opset < 13 and node.origin in e.draft.flagged and node.get("axis") != -1 else None


@rule("IsInf", "Replaced the choice of sign in {op} with a comparison")
def _one_infinity(e: Editor, node: Node) -> Results:
    x, positive, negative = node.inputs[0], node.get("detect_positive"), node.get("detect_negative")
    if positive == negative:
        return None if positive else e("ConstantOfShape", e("Shape", x), value=np.zeros(1, bool))
    return e("And", e("IsInf", x), e("Greater" if positive else "Less", x, e.like(0, x)))


@rule("Selu", "Replaced a {op} of other constants with Elu")
def _selu(e: Editor, node: Node) -> Results:
    x, alpha, gamma = node.inputs[0], node.get("alpha"), node.get("gamma")
    if all(math.isclose(own, usual, rel_tol=1e-5) for own, usual in zip((alpha, gamma), _SELU, strict=True)):
        return None
    return e("Mul", e("Elu", x, alpha=alpha), e.like(gamma, x))


@rule("Mod", "Replaced the fmod=0 of {op} with fmod=1, and corrected its sign")
def _remainder(e: Editor, node: Node) -> Results:
    a, b = node.inputs
    is_integer = e.element(a).kind in "iu"
    if node.get("fmod") or (is_integer and node.origin not in e.draft.flagged):
        return None
    left = e("Mod", a, b, fmod=1)
    operands = [Bounds().of(e, name) for name in (a, b)]
    if is_integer and all(each.low >= 0 and not each.assumptions for each in operands):
        return left
    zero = e.like(0, a)
    is_opposite = e("Xor", e("Less", left, zero), e("Less", b, zero))
    is_short = e("And", is_opposite, e("Not", e("Equal", left, zero)))
    if is_integer:  # runtimes lack Where for some integers
        return e("Add", left, e("Mul", e.cast(is_short, e.element(b)), b))
    return e("Where", is_short, e("Add", left, b), left)


@rule("LSTM GRU", "Replaced the layout of {op} with Transposes")
def _layout(e: Editor, node: Node) -> Results:
    if not node.get("layout"):
        return None
    swapped = (0, 5, 6)  # the input and the first states
    inputs = [e("Transpose", x, perm=[1, 0, 2]) if x and at in swapped else x for at, x in enumerate(node.inputs)]
    results = e.add(node.changed(inputs, layout=None))
    return [y and e("Transpose", y, perm=[1, 0, 2] if at else [2, 0, 1, 3]) for at, y in enumerate(results)]


SHAPE_RULES = (_shape,)
"""For the passes that expand a function body after this one."""


def rewrite_attributes(draft: Draft) -> None:
    """Give each of these an equal form.

    1. The start and end of Shape become a Slice, and the num_outputs of Split its lengths.
    2. ArgMax and ArgMin find the last index as the first of the reversed input.
    3. A Clip with no limits, a DepthToSpace of single elements and a Dropout that is not training go.
    4. The batch_dims of GatherND become indices, and the alpha of a Gemm with no bias a Mul.
    5. Softmax and its like flatten their input themselves before opset 13.
    6. IsInf of one sign compares, Selu of other constants is an Elu, and Mod corrects the sign of its result.
    7. LSTM and GRU take time first.
    """
    rules = _shape, _split, _last_index, _idle, _batch_dims, _alpha, _flattening, _one_infinity, _selu, _remainder
    rewrite(draft, *rules, _layout)

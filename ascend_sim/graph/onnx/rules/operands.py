"""The facts about a node that need the chip, or the types and shapes of its operands.

They tell whether a dropped attribute makes a difference. A fact is None if the shapes that it needs are unknown.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

from ascend_sim.dtypes import Array, DType
from ascend_sim.graph.ir import Constant, Node
from ascend_sim.graph.ir.types import Dims
from ascend_sim.graph.onnx.rules.forms import Form, input_name

_HALF = Fraction(1, 2)
_MAX_ELEMENTS = 4096


class Operand(NamedTuple):
    dtype: DType | None = None
    shape: Dims | None = None
    small_constant: Constant | None = None

    @property
    def values(self) -> Array | None:
        return self.small_constant and self.small_constant.read_if_known()


class TypedForm(NamedTuple):
    form: Form
    family: str
    node: Node
    """The node after shape inference."""

    def input(self, index: str | int) -> Operand:
        if (value := self.node.input(int(index))) is None:
            return Operand()
        is_small = value.constant is not None and value.type.dtype and value.constant.size <= _MAX_ELEMENTS
        return Operand(value.type.dtype, value.shape, value.constant if is_small else None)

    @property
    def shape(self) -> tuple[int, ...] | None:
        return value.type.static_shape if (value := self.node.input(0)) else None

    @property
    def result_shape(self) -> tuple[int, ...] | None:
        return value.type.static_shape if (value := self.node.outputs[0]) else None


def _may_be_negative(node: TypedForm, *indices: str) -> bool:
    def may_be(index: str) -> bool:
        operand = node.input(index)
        if operand.values is not None:
            return bool((operand.values < 0).any())
        is_unsigned = operand.dtype is not None and operand.dtype.numpy.kind == "u"
        return not is_unsigned and input_name(node.form, index) in node.form.from_data

    return any(map(may_be, indices))


def _flattening_matters(node: TypedForm, default_axis: str) -> bool | None:
    """Whether all the axes from ONNX's `axis` on hold more elements than the one axis that the chip works along."""
    if not node.shape:
        return None
    axis = node.form.attributes["axis"]
    return math.prod(node.shape[axis:]) != node.shape[axis if "axis" in node.form.given else int(default_axis)]


def _slices_shape(node: TypedForm) -> bool:
    start, end = node.form.attributes.get("start"), node.form.attributes.get("end")
    return bool(start) or end is not None if node.shape is None else node.shape[start:end] != node.shape


def _splits_unevenly(node: TypedForm) -> bool | None:
    return None if not node.shape else node.shape[node.form.attributes["axis"]] % len(node.form.outputs) != 0


def _windows(node: TypedForm) -> list[tuple[int, int, int]]:
    """The input's length, the window's length and the stride, along each pooled axis."""
    kernel = node.form.attributes["kernel_shape"]
    strides = node.form.attributes.get("strides") or [1] * len(kernel)
    return list(zip((node.shape or ())[2:], kernel, strides, strict=False))


def _same_padding(node: TypedForm) -> list[int]:
    """The total padding of each axis under SAME. Unknown shapes count as padded."""
    return [max(window - (size % stride or stride), 0) for size, window, stride in _windows(node)] or [1]


def _window_overhangs(node: TypedForm) -> bool:
    windows = _windows(node)
    pads = node.form.attributes.get("pads") or [0] * 2 * len(windows)
    spare = [(size + sum(pads[at :: len(windows)]) - window) % step for at, (size, window, step) in enumerate(windows)]
    return not windows or any(spare)


def _resized(node: TypedForm) -> list[tuple[int, int]] | None:
    """The length of each axis before and after a Resize."""
    before, after = node.shape, node.result_shape
    return None if before is None or after is None else list(zip(before, after, strict=True))


def _may_shrink(node: TypedForm) -> bool:
    lengths = _resized(node)
    return lengths is None or any(after < before for before, after in lengths)


def _resizes(node: TypedForm, *axes: str) -> bool | None:
    lengths = _resized(node)
    return None if lengths is None else any(len(set(lengths[int(axis)])) > 1 for axis in axes)


def _has_given_sizes(node: TypedForm) -> bool:
    sizes, shape = node.input(3).values, node.result_shape
    if sizes is None or shape is None:
        return False
    return bool([shape[axis] for axis in node.form.attributes.get("axes") or range(len(shape))] == sizes.tolist())


def _lists_every_axis(node: TypedForm, name: str) -> bool:
    axes = node.form.attributes[name]
    return node.shape is not None and [axis % len(node.shape) for axis in axes] == list(range(len(node.shape)))


_ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda x: math.ceil(x - _HALF),
    "round_prefer_ceil": lambda x: math.floor(x + _HALF),
}
_CHIP_ROUNDS = ("half_pixel", "pytorch_half_pixel", "align_corners")
"""The coordinate modes that the chip's nearest kernel has. It takes any other for asymmetric, and rounds down."""


def _nearest(mode: str, rounding: str, before: int, after: int, scale: Fraction) -> list[int]:
    """The input element that each output element of an axis copies. A long axis repeats its pattern."""

    def position(at: int) -> Fraction:
        if mode == "align_corners":
            return Fraction(at * (before - 1), max(after - 1, 1))
        if mode == "asymmetric" or (mode == "pytorch_half_pixel" and after == 1):
            return at / scale
        return (at + _HALF) / scale - (0 if mode == "tf_half_pixel_for_nn" else _HALF)

    return [min(max(_ROUNDINGS[rounding](position(at)), 0), before - 1) for at in range(min(after, _MAX_ELEMENTS))]


def _nearest_picks_others(node: TypedForm) -> bool:
    """Whether the chip's nearest kernel, which knows only the two lengths, copies other elements than ONNX does."""
    attributes, lengths = node.form.attributes, _resized(node)
    own = attributes.get("coordinate_transformation_mode", "asymmetric"), attributes.get("nearest_mode", "floor")
    chip = (own[0].removeprefix("pytorch_"), "round_prefer_ceil") if own[0] in _CHIP_ROUNDS else ("asymmetric", "floor")
    if lengths is None:
        return own != chip
    scales = node.input(1 if node.form.opset == 10 else 2).values
    for axis, (before, after) in enumerate(lengths):
        if axis < 2 or not before or not after:
            continue
        scale = ratio = Fraction(after, before)
        if scales is not None and scales.size == len(lengths) and not math.isclose(scales[axis], ratio, rel_tol=1e-6):
            scale = Fraction(float(scales[axis]))
        if (own, scale) != (chip, ratio) and _nearest(own[0], own[1], before, after, scale) != _nearest(
            chip[0], chip[1], before, after, ratio
        ):
            return True
    return False


OPERAND_FACTS: dict[str, Callable[..., Any]] = {
    "family": lambda node: node.family,
    "dtype": lambda node, index: (dtype := node.input(index).dtype) and dtype.name,
    "rank": lambda node, index: None if (shape := node.input(index).shape) is None else len(shape),
    "axis_from_front": lambda node: node.form.attributes["axis"] % len(node.shape) if node.shape else None,
    "same_padding": _same_padding,
    "same_padding_is_odd": lambda node: any(total % 2 for total in _same_padding(node)),
    "may_be_negative": _may_be_negative,
    "flattening_matters": _flattening_matters,
    "slices_shape": _slices_shape,
    "splits_unevenly": _splits_unevenly,
    "window_overhangs": _window_overhangs,
    "may_shrink": _may_shrink,
    "resizes": _resizes,
    "has_given_sizes": _has_given_sizes,
    "lists_every_axis": _lists_every_axis,
    "nearest_picks_others": _nearest_picks_others,
}

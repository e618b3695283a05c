"""Resize and Upsample, an axis at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import along, axes_of, choice, listed, one_of, require
from ascend_sim.graph.reference.routines.casts import truncated
from ascend_sim.graph.reference.table import routine, shape_rule

_NEAREST: dict[str, Callable[[Array], Any]] = {
    "round_prefer_floor": lambda at: np.ceil(at - 0.5),
    "round_prefer_ceil": lambda at: np.floor(at + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}


class Pass(NamedTuple):
    """Resamples one axis. The arrays have the axes (tap, output), and a position outside reads the nearest end."""

    axis: int
    positions: Array
    weights: Array | None
    """None if there is one tap, which is copied."""


@routine("Upsample")
@routine("Resize", before=11)
def upsample(x: Array, *given: Array | None, **attributes: Any) -> Array:
    for each in _by_axis(x.ndim, *given, **attributes):
        x = resize(x, **each)
    return x


def _by_axis(
    rank: int, given: Array | None = None, *, mode: str, scales: Any = None, height_scale: float = 1,
    width_scale: float = 1,
) -> list[dict[str, Any]]:  # fmt: skip
    """An Upsample as the arguments of a Resize for each axis."""
    scales = scales if given is None else given
    factors = np.array([1, 1, height_scale, width_scale] if scales is None else scales, np.float32)
    require(factors.shape == (rank,), f"{rank} scales are needed, not {factors.size}")
    shared = {"mode": "linear" if mode == "bilinear" else mode, "coordinate_transformation_mode": "asymmetric"}
    return [
        {**shared, "scales": factor, "axes": [axis], "nearest_mode": "floor" if factor >= 1 else "ceil"}
        for axis, factor in enumerate(factors)
    ]


@routine("Resize", since=11)
def resize(x: Array, *given: Array | None, extrapolation_value: float = 0, **attributes: Any) -> Array:
    y, (passes, outside) = x, _passes(x.shape, *given, **attributes)
    for axis, positions, weights in passes:
        taps = (y.take(tap, axis, mode="clip") for tap in positions)
        if weights is None:
            (y,) = taps
            continue
        weights = weights.astype(y.dtype if y.dtype.kind == "f" else np.float64)
        y = cast(Array, sum(tap * along(weight, axis, x.ndim) for tap, weight in zip(taps, weights, strict=True)))
    if outside.any():
        y = np.where(outside, np.array(extrapolation_value).astype(y.dtype), y)
    if x.dtype.kind in "iu" and y.dtype.kind == "f":
        return truncated(np.clip(np.rint(y), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max), x.dtype)
    return y


def passes_of(shape: Sequence[int], given: Sequence[Array | None], attributes: Mapping[str, Any]) -> list[Pass] | None:
    """What a Resize or an Upsample with these further inputs does to floats, or None if it extrapolates."""
    if "coordinate_transformation_mode" not in attributes:
        return [one for each in _by_axis(len(shape), *given, **attributes) for one in _passes(shape, **each)[0]]
    named = {name: value for name, value in attributes.items() if name != "extrapolation_value"}
    passes, outside = _passes(shape, *given, **named)
    return None if outside.any() else passes


def _passes(
    shape: Sequence[int],
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    mode: str,
    coordinate_transformation_mode: str,
    nearest_mode: str,
    axes: Sequence[int] = (),
    keep_aspect_ratio_policy: str = "stretch",
    antialias: int = 0,
    exclude_outside: int = 0,
    cubic_coeff_a: float = -0.75,
) -> tuple[list[Pass], Array]:
    """The passes, and a mask of the results that lie outside the input."""
    one_of("mode", mode, "nearest", "linear", "cubic")
    chosen = axes_of(axes or range(len(shape)), len(shape))
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    regions = _regions(roi, len(chosen), crops=crops)
    lengths = np.array([shape[axis] for axis in chosen])
    counts, factors = _output_sizes(lengths, regions, listed(scales), listed(sizes), keep_aspect_ratio_policy)
    passes, outside = list[Pass](), np.zeros((), bool)
    for axis, count, factor, region in zip(chosen, counts, factors, regions.T, strict=True):
        length = shape[axis]
        require(length or not count, f"axis {axis} is empty, and cannot be resized to {count}")
        if count == length and (not count or (factor == 1 and region.tolist() == [0, 1])):
            continue
        at = _coordinates(coordinate_transformation_mode, length, count, factor, region)
        if crops:
            outside = outside | along((at < 0) | (at > length - 1), axis, len(shape))
        if mode == "nearest":
            # Rounded as the scale was, so that 3 / 0.6 is 5 and not just below it.
            nearest = choice("nearest_mode", nearest_mode, _NEAREST)(at.astype(np.float32).astype(np.float64))
            passes.append(Pass(axis, nearest.astype(np.intp)[None], None))
        else:
            stretch, cubic_a = min(factor, 1) if antialias and count else 1, cubic_coeff_a if mode == "cubic" else None
            passes.append(Pass(axis, *_taps(length, at, stretch, cubic_a, exclude_outside)))
    return passes, outside


@shape_rule("Resize", "Upsample", reads=(1, 2, 3))
def resized_shape(x: Array, *given: Array | None, version: int, op_type: str, **attributes: Any) -> list[list[int]]:
    """ONNX's inference multiplies in float64, and so takes 10 times 0.7 for 6."""
    roi, scales, sizes, *_ = *given, None, None, None
    if op_type == "Upsample" or version < 11:
        usual = attributes.get("scales") or [1, 1, attributes.get("height_scale", 1), attributes.get("width_scale", 1)]
        roi, scales = None, np.array(usual if roi is None else roi, np.float32)
    chosen, shape = axes_of(attributes.get("axes") or range(x.ndim), x.ndim), np.array(x.shape, int)
    regions = _regions(roi, len(chosen), crops=attributes.get("coordinate_transformation_mode") == "tf_crop_and_resize")
    policy = attributes.get("keep_aspect_ratio_policy", "stretch")
    with np.errstate(all="ignore"):
        shape[list(chosen)], _ = _output_sizes(shape[list(chosen)], regions, listed(scales), listed(sizes), policy)
    return [shape.tolist()]


def _regions(roi: Array | None, axes: int, *, crops: bool) -> Array:
    bounds = listed(roi) if crops else [0] * axes + [1] * axes
    require(len(bounds) == 2 * axes, f"roi must have {2 * axes} values, not {len(bounds)}")
    return np.reshape(bounds, (2, -1))


def _output_sizes(
    lengths: Array, regions: Array, scales: list[float], sizes: list[int], policy: str
) -> tuple[Array, Array]:
    """The output's length along each axis, and the scale."""
    require(bool(scales) != bool(sizes), "exactly one of scales and sizes must be given")
    require(len(scales or sizes) == len(lengths), f"{len(lengths)} scales or sizes are needed, not {scales or sizes}")
    if scales:
        require(all(0 < scale < math.inf for scale in scales), f"scales must be positive, not {scales}")
        counts = (lengths * (regions[1] - regions[0]) * scales).astype(np.float32)
        return np.floor(counts).astype(int), np.array(scales)
    require(min(sizes) >= 0, f"sizes cannot be negative: {sizes}")
    pick = choice("keep_aspect_ratio_policy", policy, {"stretch": None, "not_larger": min, "not_smaller": max})
    factors = np.divide(sizes, lengths)
    if pick is None:
        return np.array(sizes), factors
    return np.floor(pick(factors) * lengths + 0.5).astype(int), np.full_like(factors, pick(factors))


def _coordinates(transformation: str, length: int, count: int, scale: float, region: Array) -> Array:
    """The input coordinate of each output element."""
    place = np.arange(count)
    centred = (place + 0.5) / scale - 0.5
    cornered = place * (length - 1) / max(count - 1, 1)
    start, end = region
    sources: dict[str, Array] = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + (length - count / scale) / 2,
        "pytorch_half_pixel": centred * (count > 1),
        "tf_half_pixel_for_nn": (place + 0.5) / scale,
        "align_corners": cornered,
        "asymmetric": place / scale,
        "tf_crop_and_resize": start * (length - 1) + (end - start) * (cornered + (length - 1) / 2 * (count == 1)),
    }
    return choice("coordinate_transformation_mode", transformation, sources)


def tap_weights(distance: Array, cubic_a: float | None) -> Array:
    """Keys' cubic filter, or the linear one."""
    d = np.abs(distance)
    if cubic_a is None:
        return np.where(d >= 1, 0, 1 - d)
    near, far = ((cubic_a + 2) * d - (cubic_a + 3)) * d * d + 1, cubic_a * (((d - 5) * d + 8) * d - 4)
    return np.where(d <= 1, near, np.where(d < 2, far, 0))


def _taps(length: int, at: Array, stretch: float, cubic_a: float | None, exclude_outside: int) -> tuple[Array, Array]:
    radius = math.ceil((1 if cubic_a is None else 2) / stretch)
    taps = np.floor(at).astype(np.intp) + np.arange(1 - radius, radius + 1)[:, None]
    weights = tap_weights((taps - at) * stretch, cubic_a)
    if exclude_outside:
        weights *= (taps >= 0) & (taps < length)
    return taps, weights / weights.sum(0)

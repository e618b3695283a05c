"""Region-of-interest pooling and non-maximum suppression."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import choice, listed, one_of, require, scalar
from ascend_sim.graph.reference.table import routine


@routine("NonMaxSuppression")
def non_max_suppression(
    boxes: Array,
    scores: Array,
    max_boxes: Array | None = None,
    iou_threshold: Array | None = None,
    score_threshold: Array | None = None,
    *,
    center_point_box: int,
) -> Array:
    fits = scores.ndim == 3 and boxes.shape == (len(scores), scores.shape[2], 4)
    require(fits, f"boxes of shape {list(boxes.shape)} do not fit scores of shape {list(scores.shape)}")
    limit, overlap = scalar("max_output_boxes_per_class", max_boxes, 0), scalar("iou_threshold", iou_threshold, 0)
    min_score = listed(score_threshold)
    first, second = boxes[..., :2], boxes[..., 2:]
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    lows, highs = np.minimum(first, second), np.maximum(first, second)
    selected = []
    for image, label in np.ndindex(scores.shape[:2]):
        row, low, high = scores[image, label], lows[image], highs[image]
        left = np.flatnonzero(row > min_score[0]) if min_score else np.arange(len(row))
        left = left[np.argsort(-row[left], kind="stable")]
        for _ in range(min(limit, len(left))):
            if not len(left):
                break
            best, left = left[0], left[1:]
            selected.append((image, label, best))
            shared = _area(np.maximum(low[left], low[best]), np.minimum(high[left], high[best]))
            union = _area(low[left], high[left]) + _area(low[best], high[best]) - shared
            left = left[~(shared / union > overlap)]
    return np.reshape(selected, (-1, 3))


def _area(low: Array, high: Array) -> Any:
    sides = np.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def _check_regions(x: Array, rois: Array, images: Array) -> None:
    fits = x.ndim == 4 and images.ndim == 1 and rois.shape == (len(images), 4) and np.isfinite(rois).all()
    require(fits, "the input must have rank 4, and each region four finite coordinates and a batch index")
    require(((images >= 0) & (images < len(x))).all(), f"a region's batch index is outside the batch of {len(x)}")


@routine("RoiAlign")
def roi_align(
    x: Array,
    rois: Array,
    images: Array,
    *,
    mode: str,
    output_height: int,
    output_width: int,
    sampling_ratio: int,
    spatial_scale: float,
    coordinate_transformation_mode: str = "output_half_pixel",
) -> Array:
    _check_regions(x, rois, images)
    one_of("mode", mode, "avg", "max")
    shifts = {"half_pixel": 0.5, "output_half_pixel": 0}
    shift = choice("coordinate_transformation_mode", coordinate_transformation_mode, shifts)
    y = np.zeros((len(rois), x.shape[1], output_height, output_width), x.dtype)
    for pooled, image, roi in zip(y, images, rois * spatial_scale - shift, strict=True):
        width, height = roi[2:] - roi[:2] if shift else np.maximum(roi[2:] - roi[:2], 1)
        rows, row_weights = _bin_taps(roi[1], height, output_height, sampling_ratio, x.shape[2])
        columns, column_weights = _bin_taps(roi[0], width, output_width, sampling_ratio, x.shape[3])
        if rows.size and columns.size:
            terms = x[image][:, rows[..., None, None], columns] * (row_weights[..., None, None] * column_weights)
            # As in ONNX's own cases, "max" is over the weighted neighbours and not the interpolated samples.
            pooled[:] = terms.max((2, 4)) if mode == "max" else terms.mean((2, 4)) * 4
    return y


def _bin_taps(start: Any, extent: Any, bins: int, ratio: int, length: int) -> tuple[Array, Array]:
    """The indices and weights of each sample's two neighbours, as [bin, tap]."""
    samples = ratio if ratio > 0 else math.ceil(extent / bins)
    at = start + (np.arange(bins)[:, None] + (np.arange(samples) + 0.5) / max(samples, 1)) * (extent / bins)
    inside, at = (at >= -1) & (at <= length), np.clip(at, 0, length - 1)
    low = at.astype(np.intp)
    weights = np.hstack([(1 - (at - low)) * inside, (at - low) * inside])
    return np.hstack([low, np.minimum(low + 1, length - 1)]), weights.astype(extent.dtype)


@routine("MaxRoiPool")
def max_roi_pool(x: Array, rois: Array, *, pooled_shape: list[int], spatial_scale: float) -> Array:
    _check_regions(x, rois[:, 1:], rois[:, 0])
    scaled = rois[:, 1:] * spatial_scale
    corners = np.trunc(scaled + np.copysign(0.5, scaled)).astype(int)
    y = np.zeros((len(rois), x.shape[1], *pooled_shape), x.dtype)
    for pooled, image, (left, top, right, bottom) in zip(y, rois[:, 0].astype(int), corners, strict=True):
        rows, columns = _bins(top, bottom, pooled_shape[0]), _bins(left, right, pooled_shape[1])
        for row, column in np.ndindex(*pooled_shape):
            if (region := x[image, :, rows[row], columns[column]]).size:
                pooled[:, row, column] = region.max((1, 2))
    return y


def _bins(first: int, last: int, count: int) -> list[slice]:
    extent = max(last - first + 1, 1)
    return [
        slice(max(first + index * extent // count, 0), max(first - (-(index + 1) * extent // count), 0))
        for index in range(count)
    ]

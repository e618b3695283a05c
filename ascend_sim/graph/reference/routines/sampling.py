"""GridSample and DeformConv, which interpolate between pixels."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import along, choice, listed, one_of, require
from ascend_sim.graph.reference.routines.convolution import add_bias, kernel_sliding
from ascend_sim.graph.reference.routines.resize import tap_weights
from ascend_sim.graph.reference.table import routine

_RADII = {"nearest": 0, "linear": 1, "bilinear": 1, "cubic": 2, "bicubic": 2}


@routine("GridSample")
def grid_sample(x: Array, grid: Array, *, mode: str, padding_mode: str, align_corners: int) -> Array:
    fits = grid.ndim == x.ndim > 2 and len(grid) == len(x) and grid.shape[-1] == x.ndim - 2
    require(fits, f"a grid of shape {list(grid.shape)} does not fit an input of shape {list(x.shape)}")
    one_of("padding_mode", padding_mode, "zeros", "border", "reflection")
    places = [
        (at + 1) / 2 * (length - 1) if align_corners else ((at + 1) * length - 1) / 2
        for at, length in zip(np.moveaxis(grid, -1, 0)[::-1], x.shape[2:], strict=True)
    ]
    return _sampled(x, places, choice("mode", mode, _RADII), padding_mode, align_corners)


def _sampled(x: Array, places: Sequence[Array], radius: int, padding: str = "zeros", align_corners: int = 0) -> Array:
    """Sample [batch, channel, ...] at `places`, which has [batch, ...] coordinates for each spatial axis."""
    batch = along(np.arange(len(x)), 0, places[0].ndim)
    by_axis = [_taps(at, size, radius, padding, align_corners) for at, size in zip(places, x.shape[2:], strict=True)]
    pixels, total = np.ascontiguousarray(np.moveaxis(x, 1, -1)), None
    for corner in itertools.product(*by_axis):
        indices, weights = zip(*corner, strict=True)
        weight, values = functools.reduce(np.multiply, weights)[..., None], pixels[(batch, *indices)]
        term = np.where(weight == 0, np.zeros((), x.dtype), values * weight if radius else values)
        total = term if total is None else total + term
    return np.moveaxis(np.asarray(total), -1, 1)


def _taps(at: Array, length: int, radius: int, padding: str, align_corners: int) -> Iterator[tuple[Array, Array]]:
    at = np.clip(at, -(2.0**22), 2.0**22) if padding != "reflection" else at
    base = np.floor(at) if radius else np.rint(at)
    for offset in range(1 - radius, radius + 1) if radius else [0]:
        weight = tap_weights(base - at + offset, -0.75 if radius == 2 else None) if radius else np.ones_like(at)
        index = np.nan_to_num(base).astype(np.intp) + offset
        if padding == "zeros":
            weight = weight * ((index >= 0) & (index < length))
        elif padding == "reflection":
            period = max(2 * (length - align_corners), 1)
            index = np.minimum(index % period, period - 1 + align_corners - index % period)
        yield np.clip(index, 0, length - 1), weight


@routine("DeformConv")
def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *,
    group: int,
    offset_group: int,
    **attributes: Any,
) -> Array:
    sliding = kernel_sliding(x, w, group, **attributes)
    counts = sliding.counts
    rank, taps, images = len(counts), sliding.kernel.prod(), len(x) * offset_group
    shape = [len(x), offset_group * taps * rank, *counts]
    require(list(offset.shape) == shape, f"offset must have shape {listed(shape)}, not {list(offset.shape)}")
    in_kernel = np.indices(tuple(sliding.kernel)).reshape(rank, -1).T * sliding.dilations - sliding.before
    corners = np.indices(tuple(counts)).reshape(rank, -1) * sliding.strides[:, None]
    places = offset.reshape(images, taps, rank, -1) + (in_kernel[..., None] + corners).astype(x.dtype)
    columns = _sampled(x.reshape(images, -1, *x.shape[2:]), list(np.moveaxis(places, 2, 0)), radius=1)
    if mask is not None:
        columns = columns * mask.reshape(images, 1, taps, counts.prod())
    y = w.reshape(group, len(w) // group, -1) @ columns.reshape(len(x), group, -1, counts.prod())
    return add_bias(y.reshape(len(x), len(w), *counts), bias)

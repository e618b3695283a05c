"""States a convolution as products of its weights and the windows of its input. Nothing is padded or unfolded.

Here an input has the axes (group, channel, image, *position), a result (group, filter, image, *position), and the
weights (group, filter, channel, *tap). In a transposed convolution, the axes of its phases follow the filter's.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Iterator, Sequence

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.integers import round_up
from ascend_sim.isa._products import MAX_GROUPED_TERMS
from ascend_sim.ops.common.windows import Axis, Phase
from ascend_sim.ops.cube.arithmetic import CubeOperand, Rearrange, Result
from ascend_sim.ops.cube.host_products import HostProduct

# With more filters in a group, it pays to pack the windows of its channels.
_MAX_GROUPED_FILTERS, _MAX_IN_RAGGED_ROWS = 32, 8
_LANES = 8


def _pointwise(length: int) -> Axis:
    return Axis(length, length, taps=1, stride=1, dilation=1, pad=0)


def _product(x: CubeOperand, w: CubeOperand, result: Result, axes: tuple[Axis, ...]) -> HostProduct:
    windows, row_axes = (_pointwise(x.values.shape[2]), *axes), w.values.ndim - len(axes) - 2
    groups, filters = len(w.values), math.prod(w.values.shape[1 : 1 + row_axes])
    is_pointwise = all(axis._replace(dilation=1) == _pointwise(axis.inputs) for axis in axes)
    width = next((axis.outputs for axis in reversed(axes) if axis.inputs > 1), 1)
    if is_pointwise:
        most = _MAX_IN_RAGGED_ROWS if groups > 1 else 0
    else:  # without packing, each row of windows takes whole vectors
        most = _MAX_GROUPED_FILTERS if width >= 0.75 * round_up(width, _LANES) else _MAX_IN_RAGGED_ROWS
    is_grouped = filters <= most and w.values.size <= groups * filters * MAX_GROUPED_TERMS and x.values.itemsize <= 4
    if is_pointwise and not is_grouped:
        return HostProduct(w, x.viewed(lambda array: np.moveaxis(array, 1, -1)), result, row_axes, len(windows))
    return HostProduct(w, x, result, row_axes, len(windows), windows, is_grouped)


def _by_group(groups: int) -> Rearrange:
    """Return the view from (image, channel, *position) to this module's layout."""

    def rearrange(array: Array) -> Array:
        images, channels, *positions = array.shape
        split = array.reshape(images, groups, channels // groups, *positions)
        return split.transpose(1, 2, 0, *range(3, split.ndim))

    return rearrange


def _split(w: CubeOperand, groups: int) -> CubeOperand:
    return w.viewed(lambda array: array.reshape(groups, len(array) // groups, *array.shape[1:]))


def convolve(
    x: CubeOperand, w: CubeOperand, result: Result, *, axes: tuple[Axis, ...], groups: int
) -> Iterator[HostProduct]:
    """The arrays have ONNX's layouts."""
    by_group = _by_group(groups)
    yield _product(x.viewed(by_group), _split(w, groups), result.viewed(by_group), axes)


def _alike(axis: Axis) -> list[list[Phase]]:
    """Join successive phases that read the same windows, with successive taps. They are more filters of one product."""
    runs = itertools.groupby(axis.phases(), lambda phase: (phase.axis, (phase.taps.start or 0) - phase.outputs.start))
    return [list(run) for _, run in runs]


def _by_phase(firsts: Sequence[slice], counts: Sequence[int], array: Array) -> Array:
    """Take `firsts` of the last axes. New axes after the filter's move them on by one position for each phase."""
    first = operator.itemgetter((..., *firsts))(array)
    strides = (*first.strides[:2], *array.strides[-len(firsts) :], *first.strides[2:])
    return np.lib.stride_tricks.as_strided(first, (*first.shape[:2], *counts, *first.shape[2:]), strides)


def convolve_transposed(
    x: CubeOperand, w: CubeOperand, result: Result, *, axes: tuple[Axis, ...], groups: int
) -> Iterator[HostProduct]:
    """The arrays have ONNX's layouts. Each phase is a plain convolution, so that no zeros are inserted."""
    by_group = _by_group(groups)
    x, w, result = x.viewed(by_group), _split(w, groups).viewed(lambda a: a.swapaxes(1, 2)), result.viewed(by_group)
    for runs in itertools.product(*map(_alike, axes)):
        counts, (plain, taps, outputs) = [len(run) for run in runs], zip(*(run[0] for run in runs), strict=True)
        weights = w.viewed(functools.partial(_by_phase, taps, counts))
        yield _product(x, weights, result.viewed(functools.partial(_by_phase, outputs, counts)), plain)

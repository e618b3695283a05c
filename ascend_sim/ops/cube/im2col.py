"""States a convolution as products of its weights and the windows of its input. Nothing is padded or unfolded.

Here an input has the axes (group, channel, image, *position), a result (group, filter, image, *position), and the
weights (group, filter, channel, *tap).
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.ops.common.windows import Axis
from ascend_sim.ops.cube.arithmetic import CubeOperand, Rearrange, Result
from ascend_sim.ops.cube.host_products import HostProduct

_MAX_GROUPED_FILTERS = 4  # with more in a group, it pays to pack the windows of its channels


def _pointwise(length: int) -> Axis:
    return Axis(length, length, taps=1, stride=1, dilation=1, pad=0)


def _product(x: CubeOperand, w: CubeOperand, result: Result, axes: tuple[Axis, ...]) -> HostProduct:
    groups, filters, channels = w.values.shape[:3]
    windows = (_pointwise(x.values.shape[2]), *axes)
    is_grouped = groups > 1 and (channels == 1 or filters <= _MAX_GROUPED_FILTERS) and x.values.itemsize <= 4
    if not is_grouped and all(axis._replace(dilation=1) == _pointwise(axis.inputs) for axis in axes):
        return HostProduct(w, x.viewed(lambda array: np.moveaxis(array, 1, -1)), result, len(windows))
    return HostProduct(w, x, result, len(windows), windows, is_grouped)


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


def convolve_transposed(
    x: CubeOperand, w: CubeOperand, result: Result, *, axes: tuple[Axis, ...], groups: int
) -> Iterator[HostProduct]:
    """The arrays have ONNX's layouts. Each phase is a plain convolution, so that no zeros are inserted."""
    by_group = _by_group(groups)
    x, w, result = x.viewed(by_group), _split(w, groups).viewed(lambda a: a.swapaxes(1, 2)), result.viewed(by_group)
    for phases in itertools.product(*(axis.phases() for axis in axes)):
        plain, taps, outputs = zip(*phases, strict=True)
        weights = w.viewed(operator.itemgetter((..., *taps)))
        yield _product(x, weights, result.viewed(operator.itemgetter((..., *outputs))), plain)

"""Gathering, scattering and selecting by index."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import along, axis_of, choice, require, scalar
from ascend_sim.graph.reference.table import routine, shape_rule
from ascend_sim.runtime.tensor import Shape

_COMBINE: dict[str, Any] = {
    "none": None, "add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum, "mean": np.add,
}  # fmt: skip


def _element_index(data: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    require(indices.ndim == data.ndim, f"indices must have the data's rank {data.ndim}, not {indices.ndim}")
    index: list[Array] = list(np.indices(indices.shape, sparse=True))
    index[axis_of(axis, data.ndim)] = indices
    return tuple(index)


def _tuple_index(data: Array, indices: Array, batch_dims: int = 0) -> tuple[Array, ...]:
    fits = 0 <= batch_dims < indices.ndim and batch_dims + indices.shape[-1] <= data.ndim
    fits = fits and data.shape[:batch_dims] == indices.shape[:batch_dims]
    require(fits, f"indices of shape {list(indices.shape)} do not fit data of shape {list(data.shape)}")
    return *np.indices(indices.shape[:-1], sparse=True)[:batch_dims], *np.moveaxis(indices, -1, 0)


@routine("GatherElements")
def gather_elements(data: Array, indices: Array, *, axis: int) -> Array:
    return data[_element_index(data, indices, axis)]


@routine("GatherND")
def gather_nd(data: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    return np.asarray(data[_tuple_index(data, indices, batch_dims)], data.dtype)


@routine("Scatter", "ScatterElements")
def scatter_elements(data: Array, indices: Array, updates: Array, *, axis: int, reduction: str = "none") -> Array:
    return _scattered(data, _element_index(data, indices, axis), updates, indices.shape, reduction)


@routine("ScatterND")
def scatter_nd(data: Array, indices: Array, updates: Array, *, reduction: str = "none") -> Array:
    # A leading axis of one gives even an empty tuple something to index.
    index = np.zeros(indices.shape[:-1], int), *_tuple_index(data, indices)
    shape = indices.shape[:-1] + data.shape[indices.shape[-1] :]
    return _scattered(data[None], index, updates, shape, reduction).reshape(data.shape)


def _scattered(data: Array, index: tuple[Array, ...], updates: Array, shape: tuple[int, ...], reduction: str) -> Array:
    require(updates.shape == shape, f"updates must have shape {list(shape)}, not {list(updates.shape)}")
    combine = choice("reduction", reduction, _COMBINE)
    integral = data.dtype.kind in "iu"
    if reduction == "mean":  # widen, so that sums cannot overflow
        require(data.dtype.kind not in "bOUc", f"there is no mean of {data.dtype}")
        data, updates = (values.astype(object if integral else np.longdouble) for values in (data, updates))
    result = data.copy()
    if combine is None:
        result[index] = updates
    else:
        combine.at(result, index, updates)
    if reduction == "mean":
        counts = np.ones(data.shape, int)
        np.add.at(counts, index, 1)
        return result // counts if integral else result / counts
    return result


@routine("OneHot")
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int, version: int) -> Array:
    count, axis = int(scalar("depth", depth)), axis_of(axis, indices.ndim + 1)
    require(count > 0 and values.shape == (2,), "OneHot needs a positive depth and two values")
    places = np.expand_dims(indices.astype(np.int64), axis)
    if version >= 11:
        places = np.where(places < 0, places + count, places)
    return np.where(places == along(np.arange(count), axis, places.ndim), values[1:], values[:1])


@shape_rule("TopK", reads=(1,))
def top_k_shapes(x: Array, k: Array | int, *, axis: int) -> list[Shape]:
    count, axis = scalar("k", k), axis_of(axis, x.ndim)
    require(0 <= count <= x.shape[axis], f"k must be from 0 to {x.shape[axis]}, not {count}")
    return [(*x.shape[:axis], count, *x.shape[axis + 1 :])] * 2


def _first_in_order(x: Array, count: int, largest: int) -> Array:
    """A stable sort's first indices along the last axis, from a partition of keys that hold a value and its index."""
    bits = (x + np.float32(0)).view(np.int32)  # the sum makes -0 equal to 0
    ranks = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    ranks[np.isnan(x)] = 0x7FFFFFFF
    keys = (~ranks if largest else ranks).astype(np.int64, order="C") << 32
    keys |= np.arange(x.shape[-1])
    keys.partition(count - 1)
    return np.sort(keys[..., :count]) & 0xFFFFFFFF


@routine("TopK")
def top_k(x: Array, k: Array | int, *, axis: int, largest: int = 1) -> tuple[Array, Array]:
    """Ties keep their input order. NaN is the largest value."""
    count, length = top_k_shapes(x, k, axis=axis)[0][axis], x.shape[axis]
    if x.dtype == np.float32 and 0 < 2 * count < length < 2**32:
        order = _first_in_order(x.swapaxes(axis, -1), count, largest).swapaxes(axis, -1)
    elif largest:
        order = length - 1 - np.flip(np.flip(x, axis).argsort(axis, kind="stable"), axis)
    else:
        order = x.argsort(axis, kind="stable")
    order = order.take(np.arange(count), axis)
    return np.take_along_axis(x, order, axis), order


@routine("ReverseSequence")
def reverse_sequence(x: Array, lengths: Array, *, batch_axis: int, time_axis: int) -> Array:
    require({batch_axis, time_axis} == {0, 1} and x.ndim > 1, "batch_axis and time_axis must be the first two axes")
    by_time = x.swapaxes(0, time_axis)
    return reversed_within(by_time, checked_lengths(lengths, by_time)).swapaxes(0, time_axis)


def checked_lengths(lengths: Array, x: Array) -> Array:
    steps, batch = x.shape[:2]
    fits = lengths.shape == (batch,) and ((lengths >= 0) & (lengths <= steps)).all()
    require(fits, f"sequence_lens must be {batch} lengths from 0 to {steps}")
    return lengths


def reversed_within(x: Array, lengths: Array) -> Array:
    """Reverse each sequence of [time, batch, ...] up to its length."""
    time = np.arange(len(x))[:, None]
    return x[np.where(time < lengths, lengths - 1 - time, time), np.arange(len(lengths))]

"""Sequences, optionals and maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import axis_of, choice, listed, require, scalar
from ascend_sim.graph.reference.routines.casts import cast
from ascend_sim.graph.reference.routines.shapes import split_tensor
from ascend_sim.graph.reference.table import routine


@routine("SequenceInsert")
def sequence_insert(sequence: list[Array], x: Array, position: Array | None = None) -> list[Array]:
    at = scalar("position", position, len(sequence))
    require(abs(at) <= len(sequence), f"position {at} is out of range for a sequence of {len(sequence)}")
    return [*sequence[:at], x, *sequence[at:]]


@routine("SplitToSequence")
def split_to_sequence(x: Array, split: Array | None = None, *, axis: int, keepdims: int) -> list[Array]:
    length, sizes = x.shape[axis_of(axis, x.ndim)], listed(split)
    if split is None or not split.ndim:
        each = scalar("split", split, 1)
        require(each > 0, f"split must be positive, not {each}")
        sizes = [min(each, length - start) for start in range(0, length, each)]
    parts = split_tensor(x, sizes, outputs=len(sizes), version=18, axis=axis) if sizes or length else ()
    return [part.squeeze(axis) if split is None and not keepdims else part for part in parts]


@routine("Optional", "Identity")
def identity(value: Any = None) -> Any:
    return value


@routine("OptionalGetElement")
def optional_get_element(value: Any) -> Any:
    require(value is not None, "the optional is empty")
    return value


@routine("ai.onnx.ml.ZipMap")
def zip_map(x: Array, *, classlabels_int64s: Sequence[int] = (), classlabels_strings: Sequence[str] = ()) -> Any:
    labels: Sequence[Any] = classlabels_int64s or classlabels_strings
    require(x.ndim in (1, 2) and x.shape[-1] == len(labels), f"{len(labels)} labels do not fit shape {list(x.shape)}")
    return [dict(zip(labels, row, strict=True)) for row in np.atleast_2d(x).tolist()]


@routine("ai.onnx.ml.CastMap")
def cast_map(x: dict[int, Any], *, cast_to: str, map_form: str, max_map: int) -> Array:
    to = choice("cast_to", cast_to, {"TO_FLOAT": "FLOAT", "TO_STRING": "STRING", "TO_INT64": "INT64"})
    keys = sorted(x) if map_form == "DENSE" else range(max_map)
    zero = "0" if any(isinstance(value, str) for value in x.values()) else 0
    return cast(np.array([[x.get(key, zero) for key in keys]]), to=to)


@routine("ai.onnx.ml.CategoryMapper")
def category_mapper(
    x: Array, *, cats_strings: list[str], cats_int64s: list[int], default_string: str, default_int64: int
) -> Array:
    names = dict(zip(cats_int64s, cats_strings, strict=True))
    if x.dtype.kind == "i":
        return np.array([names.get(number, default_string) for number in x.flat], object).reshape(x.shape)
    numbers = dict(zip(cats_strings, cats_int64s, strict=True))
    return np.array([numbers.get(name, default_int64) for name in x.flat], np.int64).reshape(x.shape)

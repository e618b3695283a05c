"""Checking what a caller feeds to a run against the model's inputs."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph.protos import Port
from ascend_sim.graph.values import Edge, Value
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime.device import Device


def _array(port: Port, given: Any) -> Array:
    """An array keeps its dtype, which must be the model's. Python numbers and lists take the model's."""
    assert port.dtype is not None
    name, shape = port.description.name, port.description.shape
    try:
        array = np.asarray(given)
        are_integers = array.dtype.kind in "iu" and port.dtype.kind in ("int", "uint")
        fits = not array.size or are_integers or np.can_cast(array.dtype, port.dtype.numpy, "same_kind")
        if fits and not hasattr(given, "dtype"):
            array = np.asarray(given, port.dtype.numpy)
        found = dtypes.of(array.dtype)
    except (ValueError, TypeError, OverflowError, SimError):
        raise invalid_argument(f"input {name!r} must be an array of {port.dtype}, not {reprlib.repr(given)}") from None
    if found is not port.dtype:
        raise invalid_argument(f"input {name!r} must be {port.dtype}, not {found}")
    # onnxruntime does not hold a sequence's elements to the declared shape either.
    if shape is not None and not port.is_sequence:
        fixed = zip(shape, array.shape, strict=False)
        if len(shape) != array.ndim or any(isinstance(wanted, int) and wanted != size for wanted, size in fixed):
            raise invalid_argument(f"input {name!r} must have the shape {shape}, not {list(array.shape)}")
    return array


def _edge(device: Device, port: Port, given: Any) -> Edge:
    assert port.dtype is not None
    if not port.is_sequence:
        return Value.on_host(_array(port, given))
    if not isinstance(given, list | tuple):
        raise invalid_argument(f"input {port.description.name!r} is a sequence, so it takes a list of arrays")
    return TensorSequence(port.dtype, tuple(device.tensor(_array(port, element)) for element in given))


def fed_edges(device: Device, inputs: list[Port], feeds: Mapping[str, Any]) -> dict[str, Edge]:
    if not isinstance(feeds, Mapping):
        raise invalid_argument(f"the feeds are a dict of arrays by input name, not a {type(feeds).__name__}")
    ports = {port.description.name: port for port in inputs}
    problems = [f"input {name!r} is missing" for name in ports if name not in feeds]
    problems += [f"{name!r} is not an input" for name in feeds if name not in ports]
    if problems:
        raise invalid_argument(
            f"{'; '.join(problems)}. The model's inputs are: {', '.join(map(repr, ports)) or 'none'}"
        )
    return {name: _edge(device, port, feeds[name]) for name, port in ports.items()}

"""Checks a run's feeds against the model's inputs."""

from __future__ import annotations

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph.execute.host_data import HostSlot, from_host, storages_of
from ascend_sim.graph.onnx.builder import Data
from ascend_sim.graph.onnx.protos import Port
from ascend_sim.ops.sequences import TensorSequence
from ascend_sim.runtime.device import Device


def check_shape(port: Port, given: Sequence[int]) -> None:
    # onnxruntime does not hold a sequence's elements to the declared shape either.
    if (shape := port.description.shape) is not None and not port.is_sequence:
        fixed = zip(shape, given, strict=False)
        if len(shape) != len(given) or any(isinstance(wanted, int) and wanted != size for wanted, size in fixed):
            raise invalid_argument(f"input {port.description.name!r} must have the shape {shape}, not {list(given)}")


def _foreign_array(port: Port, given: Any) -> Array:
    """Check an array of strings, or of a type that the chips lack."""
    try:
        array = np.asarray(given)
    except ValueError:
        raise invalid_argument(f"input {port.description.name!r} must be an array, not {reprlib.repr(given)}") from None
    if array.dtype.newbyteorder("=") != port.element and not (port.element == np.object_ and array.dtype.kind in "US"):
        raise invalid_argument(f"input {port.description.name!r} must be {port.description.type}, not {array.dtype}")
    check_shape(port, array.shape)
    return array.astype(port.element)


def _array(port: Port, given: Any) -> Array:
    """Check an array, which must have the model's dtype. Python numbers and lists are converted to it."""
    if port.dtype is None:
        return _foreign_array(port, given)
    name = port.description.name
    try:
        array = np.asarray(given)
        if not hasattr(given, "dtype"):
            are_integers = array.dtype.kind in "iu" and port.dtype.kind in ("int", "uint")
            if not array.size or are_integers or np.can_cast(array.dtype, port.dtype.numpy, "same_kind"):
                array = np.asarray(array.tolist() if are_integers else given, port.dtype.numpy)  # astype would wrap
        found = dtypes.of(array.dtype)
    except (ValueError, TypeError, OverflowError, SimError):
        raise invalid_argument(f"input {name!r} must be an array of {port.dtype}, not {reprlib.repr(given)}") from None
    if found is not port.dtype:
        raise invalid_argument(f"input {name!r} must be {port.dtype}, not {found}")
    check_shape(port, array.shape)
    return array if array.dtype.isnative else array.astype(found.numpy)


def _value(port: Port, given: Any) -> Any:
    if port.element is None or (given is None and port.is_optional):
        return given
    if not port.is_sequence:
        return _array(port, given)
    if not isinstance(given, list | tuple):
        raise invalid_argument(f"input {port.description.name!r} is a sequence, so it takes a list of arrays")
    return [_array(port, element) for element in given]


def check_names(inputs: list[Port], given: Mapping[str, Any], needed: list[Port]) -> None:
    names = dict.fromkeys(port.description.name for port in inputs)
    problems = [f"input {port.description.name!r} is missing" for port in needed if port.description.name not in given]
    problems += [f"{name!r} is not an input" for name in given if name not in names]
    if problems:
        raise invalid_argument(
            f"{'; '.join(problems)}. The model's inputs are: {', '.join(map(repr, names)) or 'none'}"
        )


def checked(inputs: list[Port], feeds: Mapping[str, Any]) -> dict[str, Any]:
    """Each input's array, list of arrays, map or None, in the model's order."""
    if not isinstance(feeds, Mapping):
        raise invalid_argument(f"the feeds are a dict of arrays by input name, not a {type(feeds).__name__}")
    ports = {port.description.name: port for port in inputs}
    if ports.keys() != feeds.keys():
        check_names(inputs, feeds, [port for port in inputs if not port.is_optional])
    return {name: _value(port, feeds.get(name)) for name, port in ports.items()}


def as_data(device: Device, inputs: list[Port], given: Mapping[str, Any]) -> list[Data]:
    """Wrap the result of `checked`."""

    def wrapped(port: Port, value: Any) -> Data:
        if isinstance(value, list) and not value and port.dtype is not None:
            return TensorSequence(port.dtype, ())
        return from_host(device, value, is_fed=True)

    return [wrapped(port, given[port.description.name]) for port in inputs]


def forget(inputs: list[Data]) -> None:
    """Let go of the caller's arrays, and of their copies on the device."""
    for slot in storages_of(inputs):
        if isinstance(slot, HostSlot):
            slot.source = slot.home = None

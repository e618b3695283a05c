"""Argument checks for the routines."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.errors import invalid_argument
from ascend_sim.ops.common.arguments import resolve_axis

Integers: TypeAlias = Sequence[int] | Array
"""Integers that are an attribute in some opsets and an input in others."""

_Choice = TypeVar("_Choice")


def require(condition: Any, complaint: str) -> None:
    if not condition:
        raise invalid_argument(complaint)


def choice(name: str, value: str, among: Mapping[str, _Choice]) -> _Choice:
    one_of(name, value, *among)
    return among[value]


def one_of(name: str, value: str, *among: str) -> None:
    require(value in among, f"{name} must be one of {', '.join(among)}, not {value!r}")


def listed(values: Any) -> list[Any]:
    """The values as a flat list, which is empty for an omitted input."""
    return [] if values is None else np.ravel(values).tolist()


def scalar(name: str, value: Any, default: Any = None) -> Any:
    values = listed(value)
    if not values and default is not None:
        return default
    require(len(values) == 1, f"{name} must have one element, not {len(values)}")
    return values[0]


def axis_of(axis: int, rank: int) -> int:
    return resolve_axis(axis, rank, "the node")


def axes_of(axes: Integers | None, rank: int) -> tuple[int, ...]:
    found = tuple(axis_of(axis, rank) for axis in listed(axes))
    require(len(set(found)) == len(found), f"axes {listed(axes)} name an axis twice")
    return found


def along(values: Array, axis: int, rank: int) -> Array:
    """Reshape a vector to broadcast along `axis`."""
    return values.reshape([values.size if at == axis else 1 for at in range(rank)])


def per_channel(name: str, values: Array, x: Array, axis: int = 1) -> Array:
    """Reshape a scalar, or a vector with one value per index of `axis`, to broadcast against `x`."""
    if values.size == 1:
        return values.reshape(())
    axis = axis_of(axis, x.ndim)
    require(values.shape == (x.shape[axis],), f"{name} must have shape [{x.shape[axis]}], not {list(values.shape)}")
    return along(values, axis, x.ndim)

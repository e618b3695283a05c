"""Expands a grid of values, or a list of configs, into the configs of a search."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ascend_sim.analysis.tune import structs
from ascend_sim.errors import invalid_argument

Config: TypeAlias = dict[str, Any]
Configs: TypeAlias = Mapping[str, Any] | Iterable[Mapping[str, Any]]

_MAX_CANDIDATES = 100_000
_EXAMPLE = 'a dict of values to try, such as {"tile": [1024, 2048]}, or a list of dicts with one candidate each'


def is_axis(value: object) -> bool:
    """Whether this lists values to try. Text, bytes and structs are single values."""
    if isinstance(value, np.ndarray):
        return value.ndim > 0 and not structs.names(value)
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | bytearray) and not structs.names(value)


def _values(name: str, axis: Iterable[Any]) -> list[Any]:
    values = list(itertools.islice(sorted(axis) if isinstance(axis, set) else axis, _MAX_CANDIDATES + 1))
    if not values:
        raise invalid_argument(f"there is no value of `{name}` to try")
    return [value.item() if isinstance(value, np.integer) else value for value in values]


def _call(function: Callable[[Config], Any], config: Config, what: str) -> Any:
    try:
        return function(dict(config))
    except KeyError as error:
        raise invalid_argument(
            f"{what} asks for {error}, but the config has {', '.join(config) or 'nothing'}"
        ) from error


def expand(configs: Configs | None, shared: Mapping[str, Any], prune: Callable[[Config], bool] | None) -> list[Config]:
    """Return every config that `prune` leaves, with the last name varying fastest.

    `shared` is a grid that applies to each config, but for the names that the config sets itself.
    """
    listed: list[Mapping[str, Any]]
    if configs is None or isinstance(configs, Mapping):
        listed, grid = [{}], dict(configs or {})
    elif not isinstance(configs, Iterable) or not (listed := list(configs)):
        raise invalid_argument(f"configs is {_EXAMPLE}, not {configs!r:.200}")
    else:
        grid = {}
    for each in (grid, *listed):
        if not isinstance(each, Mapping) or not all(isinstance(name, str) for name in each):
            raise invalid_argument(f"configs is {_EXAMPLE}, but it has {each!r:.200}")
    grid |= {name: value for name, value in shared.items() if name not in grid}
    derived = {name: value for name, value in grid.items() if callable(value)}
    axes = {
        name: _values(name, value if is_axis(value) else [value]) for name, value in grid.items() if name not in derived
    }
    if len(listed) * math.prod(map(len, axes.values())) > _MAX_CANDIDATES:
        raise invalid_argument(f"a search has at most {_MAX_CANDIDATES:,} candidates; give it fewer values")

    found = []
    for given in listed:
        free = [name for name in axes if name not in given]
        for values in itertools.product(*(axes[name] for name in free)):
            config = dict(given) | dict(zip(free, values, strict=True))
            for name, function in derived.items():
                if name not in config:
                    config[name] = _call(function, config, f"the function for `{name}`")
            if prune is None or not _call(prune, config, "prune"):
                found.append(config)
    if not found:
        raise invalid_argument("prune leaves no candidate. It returns True for a config that is to be left out")
    return found

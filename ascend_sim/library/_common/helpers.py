"""The host's side of a routine: the functions that size its scratch space and fill in its tiling."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from ascend_sim import chips
from ascend_sim.chips import Chip

_P = ParamSpec("_P")
_R = TypeVar("_R")


class TmpSize(NamedTuple):
    """Bytes of scratch space: the most that a call can use, and the least that it works in."""

    max_value: int
    min_value: int


class TmpBufferFactor(NamedTuple):
    """A call works in `max_live_node_count` times its source's bytes, plus `extra_buf`."""

    max_live_node_count: int
    extra_buf: int = 0


def helper(function: Callable[Concatenate[Chip, _P], _R]) -> Callable[Concatenate[Chip | str, _P], _R]:
    """Mark a host helper. Its callers may name the chip."""

    @functools.wraps(function)
    def wrapper(chip: Chip | str, /, *args: _P.args, **keywords: _P.kwargs) -> _R:
        return function(chips.find(chip), *args, **keywords)

    return wrapper

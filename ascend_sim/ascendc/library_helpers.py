"""Answers a C++ program's calls of the library's host helpers. See include/asim/library/host_helpers.h."""

from __future__ import annotations

import ctypes
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np

from ascend_sim import library
from ascend_sim.chips import Chip


def _words(value: Any) -> Iterator[int]:
    if isinstance(value, tuple | list):
        for each in value:
            yield from _words(each)
    else:
        yield int(np.float32(value).view(np.uint32) if isinstance(value, float | np.floating) else value)


def answer(chip: Chip, name: str, address: int, capacity: int, *arguments: Any) -> int:
    """Write the helper's flattened result as up to `capacity` int64 at `address`, and return how many there are."""
    words: list[Any] = list(_words(operator.attrgetter(name)(library)(chip, *arguments)))
    (ctypes.c_int64 * capacity).from_address(address)[: len(words)] = words
    return len(words)

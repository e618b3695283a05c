"""Pairs the rows of two tables, whatever their order."""

from __future__ import annotations

from collections import deque

import numpy as np

from ascend_sim.dtypes import Array


def distances(actual: Array, expected: Array, scales: Array) -> Array:
    """The largest difference in any column, as a share of that column's scale. With a scale of 0 it must be equal."""
    with np.errstate(all="ignore"):
        shares = np.nan_to_num(np.abs(actual - expected) / scales, nan=np.inf, posinf=np.inf)
    found: Array = np.where((actual == expected) | ~np.isfinite(expected), 0, shares).max(-1, initial=0)
    return found


def match(actual: Array, expected: Array, scales: Array, limit: float) -> Array:
    """Give as many expected rows as possible an actual row within `limit`. Return its index for each, or -1.

    Rows that agree where they stand start as pairs. The others are added along augmenting paths, nearest first.
    """
    partners, owners = np.full(len(expected), -1), np.full(len(actual), -1)
    common = min(len(actual), len(expected))
    in_place = np.flatnonzero(distances(actual[:common], expected[:common], scales) <= limit)
    partners[in_place] = owners[in_place] = in_place
    reached_from = np.full(len(actual), -1)  # what a failed search reached leads nowhere, so it stays marked
    for start in np.flatnonzero(partners < 0):
        waiting = deque([start])
        while waiting:
            row = waiting.popleft()
            away = distances(actual, expected[row], scales)
            near = np.flatnonzero((away <= limit) & (reached_from < 0))
            reached_from[near] = row
            if (free := near[owners[near] < 0]).size:
                at = free[away[free].argmin()]
                while at >= 0:
                    row = reached_from[at]
                    owners[at], partners[row], at = row, at, partners[row]
                reached_from[:] = -1
                break
            waiting.extend(owners[near])
    return partners

"""Random operators. Each node has its own seeded generator: sessions repeat, but successive calls differ."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import RandomState

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import require, scalar
from ascend_sim.graph.reference.table import routine


@routine("RandomNormal", "RandomNormalLike")
def normal(like: Array | None = None, *, mean: float, scale: float, rng: RandomState, shape: Sequence[int] = ()) -> Any:
    return mean + scale * rng.standard_normal(shape if like is None else like.shape)


@routine("RandomUniform", "RandomUniformLike")
def uniform(like: Array | None = None, *, low: float, high: float, rng: RandomState, shape: Sequence[int] = ()) -> Any:
    return rng.uniform(low, high, shape if like is None else like.shape)


@routine("Bernoulli")
def bernoulli(chance: Array, *, rng: RandomState) -> Any:
    return rng.random_sample(chance.shape) < chance


@routine("Multinomial")
def multinomial(logits: Array, *, sample_size: int, rng: RandomState) -> Array:
    require(logits.ndim == 2 and logits.shape[1], f"the input must be [batch, classes], not {list(logits.shape)}")
    totals = np.exp(logits - logits.max(1, keepdims=True), dtype=np.float64).cumsum(1)
    require(np.isfinite(totals).all(), "each row needs a finite largest log-probability, and no NaN")
    draws = [row.searchsorted(rng.random_sample(sample_size) * row[-1], "right") for row in totals]
    return np.reshape(draws, (len(logits), sample_size))


@routine("Dropout")
def dropout(
    x: Array, ratio: Any = None, training_mode: Array | None = None, *, rng: RandomState, is_test: int = 1
) -> tuple[Array, Array]:
    if is_test and not scalar("training_mode", training_mode, False):
        return x, np.ones(x.shape, bool)
    dropped = scalar("ratio", ratio, 0.5)
    require(0 <= dropped < 1, f"ratio must be at least 0 and below 1, not {dropped}")
    kept = np.asarray(rng.random_sample(x.shape) >= dropped)
    return x * kept / (1 - dropped), kept

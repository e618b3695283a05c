"""Reductions and running totals."""

from __future__ import annotations

from typing import Any

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.reference.arguments import Integers, axes_of, axis_of, scalar
from ascend_sim.graph.reference.routines.casts import truncated
from ascend_sim.graph.reference.table import routine


@routine("CumSum", "CumProd")
def cumulative(x: Array, axis: Array, *, exclusive: int, reverse: int, op_type: str) -> Array:
    combine = np.add if op_type == "CumSum" else np.multiply
    chosen, order = axis_of(scalar("axis", axis), x.ndim), slice(None, None, -1 if reverse else 1)
    totals = combine.accumulate(x.swapaxes(chosen, -1)[..., order], -1, x.dtype)
    if exclusive:
        totals = np.concatenate([np.full_like(totals[..., :1], combine.identity), totals[..., :-1]], -1)
    return totals[..., order].swapaxes(chosen, -1)


@routine("ReduceLogSum", "ReduceLogSumExp")
def log_of_sum(
    x: Array, axes: Integers | None = None, *, op_type: str, keepdims: int, noop_with_empty_axes: int = 0
) -> Any:
    chosen = axes_of(axes, x.ndim) or tuple(range(0 if noop_with_empty_axes else x.ndim))
    terms, shift = x.astype(np.float64), np.zeros(())
    if op_type == "ReduceLogSumExp":
        peak = terms.max(chosen, keepdims=True, initial=-np.inf)
        shift = np.where(np.isfinite(peak), peak, 0)
        terms = np.exp(terms - shift)
    y = np.log(terms.sum(chosen, keepdims=True)) + shift
    y = y if keepdims else y.squeeze(chosen)
    return truncated(y, x.dtype) if x.dtype.kind in "iu" else y

"""Computes the AI Core's Cast on the host, for pairs with no route. The rules are explicit,
since NumPy's results for NaN and overflow depend on the processor."""

from __future__ import annotations

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType
from ascend_sim.isa import _lane_loops

_CHUNK = 1 << 16  # keeps the temporaries in the cache


def narrowed(values: Array, dtype: np.dtype[np.generic]) -> Array:
    """`values.astype(dtype)`, which raises the overflow flags as a lane loop would."""
    with np.errstate(all="ignore"):
        narrow = values.astype(dtype, copy=False)
        if dtype == np.float16 and (beyond := values[np.isinf(narrow)]).size:
            sizes = np.abs(beyond.real.astype(np.float64))
            _lane_loops.note_rounded(sizes.min())
            _lane_loops.note_rounded(sizes.max())
    return narrow


def _truncated(values: Array, dtype: DType) -> Array:
    """Round toward zero and saturate. NaN gives 0."""
    limit = 2.0 ** (dtype.bits - 1)
    wide = values.astype(np.float64)
    whole = np.where(np.abs(wide) < limit, wide, 0).astype(dtype.numpy)
    whole[wide >= limit] = np.iinfo(dtype.numpy).max
    whole[wide <= -limit] = np.iinfo(dtype.numpy).min
    return whole


def _convert(values: Array, src: DType, dst: DType, saturates: bool) -> Array:
    if dst is dtypes.BOOL:
        return np.asarray(values != 0)
    if dst.kind != "float":
        through = dtypes.INT64 if dst is dtypes.INT64 else dtypes.INT32
        return (_truncated(values, through) if src.kind == "float" else values).astype(dst.numpy)
    if dst.bits > 16:
        return values.astype(dst.numpy)
    narrow = narrowed(values.astype(np.float32), dst.numpy)
    return np.nan_to_num(narrow) if saturates else narrow


def convert(dst: Array, src: Array, *, saturates: bool) -> None:
    """Cast a flat array. `saturates` is whether the device clamps the destination's float type."""
    types = dtypes.of(src.dtype), dtypes.of(dst.dtype)
    with np.errstate(all="ignore"):
        for start in range(0, src.size, _CHUNK):
            dst[start : start + _CHUNK] = _convert(src[start : start + _CHUNK], *types, saturates)

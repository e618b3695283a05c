"""The values of a Resize of floats, on the host's threads."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, dtype_of
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.pooling._pools import Resampler
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.tensor import Tensor, dense_strides


def resampler(out: Tensor, x: Tensor, passes: Sequence[tuple[int, Array, Array | None]]) -> Resampler | None:
    """The routine that takes `x` through the passes to `out`, or None if it cannot."""
    lengths = dict(enumerate(x.shape)) | {axis: positions.shape[1] for axis, positions, _ in passes}
    is_plain = all(
        each.size and dtype_of(each) in dtypes.WORKING_FLOATS and each.strides == dense_strides(each.shape)
        for each in (out, x)
    )
    if not (passes and is_plain and tuple(lengths.values()) == out.shape):
        return None
    pool, saturating = context_of(x.device).core_pool.pool, host_routines.saturates(x.device, dtype_of(out))
    return Resampler(pool, dtype_of(x), dtype_of(out), x.shape, passes, saturating=saturating)

"""Helpers for operators that are computed on the host."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType, dtype_of
from ascend_sim.host import memory
from ascend_sim.isa import _array_loops
from ascend_sim.library._formulas.host_cast import narrowed
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor, host_view, storage_of


def nbytes(*tensors: Tensor) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def _convert(dst: Array, src: Array, flags: int = 0) -> Array:
    """Convert between float32 and one of the `WORKING_FLOATS`. The shapes must match."""
    types = dtypes.of(src.dtype), dtypes.of(dst.dtype)
    raw_src, raw_dst = src.view(f"u{src.itemsize}"), dst.view(f"u{dst.itemsize}")
    _array_loops.convert(raw_dst, raw_src, types[0].code, types[1].code, flags)
    return dst


def as_float32(values: Array, out: Array | None = None) -> Array:
    """Convert to float32, into `out` if given. Otherwise float32 `values` are not copied."""
    if out is None and values.dtype == np.float32:
        return values
    out = np.empty(values.shape, np.float32) if out is None else out
    if values.dtype.isnative and values.itemsize == 2 and dtypes.of(values.dtype) in dtypes.WORKING_FLOATS:
        return _convert(out, values)
    out[...] = values
    return out


def clipped(values: Array, dtype: DType) -> Array:
    """Convert a weight to float16 or bfloat16, clamping to the finite range. NaN is kept."""
    memory.require(dtype.nbytes(values.size), "a weight")
    with np.errstate(over="ignore"):
        return _convert(np.empty(values.shape, dtype.numpy), as_float32(values), _array_loops.CLIP)


def saturates(device: Device, dtype: DType) -> bool:
    return device.float_mode == "saturate" and dtype.name in device.chip.family.saturating


def round_into(out: Array, values: Array, *, saturating: bool) -> None:
    """Round `values` to the type of `out`. When `saturating`, overflow gives the largest number and NaN gives 0."""
    if values.dtype == np.float32 and dtypes.of(out.dtype) in dtypes.WORKING_FLOATS:
        values = values if values.shape == out.shape else np.broadcast_to(values, out.shape)
        _convert(out, values, _array_loops.SATURATE if saturating else 0)
        return
    narrow = narrowed(values, out.dtype)
    out[...] = np.nan_to_num(narrow) if saturating else narrow


def read_float32(x: Tensor) -> Array:
    """Return a float tensor of up to 32 bits as float32, possibly without a copy."""
    return as_float32(host_view(x))


def store(out: Tensor, values: Array) -> None:
    """Round float32 `values` of its shape into the dense `out`, overflowing as its device does."""
    round_into(host_view(out), np.asarray(values), saturating=saturates(out.device, dtype_of(out)))


@contextlib.contextmanager
def writing(out: Tensor) -> Iterator[Array]:
    """Yield a new tensor's elements for writing. 4-bit elements are packed on exit."""
    elements = host_view(out)
    yield elements
    if dtype_of(out).bits == 4 and out.size:
        storage_of(out).bytes[: out.nbytes] = dtypes.to_bytes(elements)

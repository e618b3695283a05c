"""MaxPool, AveragePool and LpPool. A window is reduced one spatial axis after the other."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType, dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.ops import cube
from ascend_sim.ops.common import host_routines, tile_tasks
from ascend_sim.ops.common.arguments import with_axis_length
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.ops.common.windows import Axis, Window
from ascend_sim.ops.pooling import _pools, schedules
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Tensor, assign, host_view

_FLOATS = dtypes.named("float16 bfloat16 float32 float64")
_ORDERED = (*_FLOATS, *dtypes.named("ints"))
_FIRST_SPATIAL_AXIS = 2  # after the batch and the channels
_MAX_OVERHANG = 1 << 16  # taps that read only padding; each is a vector call to time
_DEFAULT = Window()

_Axes = tuple[Axis, ...]


def _reduced(device: Device, values: Array, axes: _Axes) -> Array:
    """Sum each window of floats, or find the largest of its integers, ignoring the padding."""
    combine, identity = (np.add, 0) if values.dtype.kind == "f" else (np.maximum, np.iinfo(values.dtype).min)
    for at, axis in enumerate(axes, _FIRST_SPATIAL_AXIS):
        if axis.taps <= axis.outputs:
            values = _pools.reduced(context_of(device).core_pool.pool, values, at, axis)
            continue
        result = np.empty(with_axis_length(values.shape, at, axis.outputs), values.dtype)
        source, target = values.swapaxes(0, at), result.swapaxes(0, at)
        for window, (_, positions) in enumerate(map(axis.taps_of, range(axis.outputs))):  # a few long windows
            combine.reduce(source[positions], 0, values.dtype, out=target[window], initial=identity)
        values = result
    return values


def _sort_keys(bits: Array) -> Array:
    """Map float bits to integers of the same order. The map is its own inverse."""
    flips = bits >> (8 * bits.itemsize - 1)
    flips &= np.iinfo(bits.dtype).max
    flips ^= bits
    return flips


def _negative_nans(dtype: DType) -> int:
    """Count the negative NaNs: the bit patterns above -inf's."""
    return ~int(np.array(-np.inf, dtype.numpy).view(f"i{dtype.nbytes(1)}"))


def _maxima(out: Tensor, x: Tensor, axes: _Axes) -> None:
    """Floats are compared as integers, which is fast, and puts +0 above -0 on any host."""
    values = host_view(x)
    if dtype_of(x).kind != "float":
        assign(out, _reduced(x.device, values, axes))
        return
    # The subtraction wraps negative NaNs to the top, and makes -inf the smallest key.
    keys, nans = _sort_keys(values.view(f"i{values.itemsize}")), _negative_nans(dtype_of(x))
    keys -= nans
    assign(out, _sort_keys(_reduced(x.device, keys, axes) + nans).view(x.dtype))


def _in_wide_floats(compute: Callable[[Device, Array, _Axes], Array], out: Tensor, x: Tensor, axes: _Axes) -> None:
    with np.errstate(all="ignore"):
        if dtype_of(x) is dtypes.FLOAT64:
            assign(out, compute(x.device, host_view(x), axes))
        else:
            host_routines.store(out, compute(x.device, host_routines.read_float32(x), axes))


def _divisors(device: Device, axis: Axis, count_include_pad: bool) -> Array:
    """Count the taps that each window averages. Taps beyond the padding never count."""
    if count_include_pad:
        axis = axis._replace(inputs=axis.pad + axis.inputs + axis.end_pad, pad=0)
    return np.maximum(_reduced(device, np.ones((1, 1, axis.inputs)), (axis,)).reshape(-1), 1)


def _means(count_include_pad: bool, device: Device, values: Array, axes: _Axes) -> Array:
    sums, divisors = _reduced(device, values, axes), (_divisors(device, axis, count_include_pad) for axis in axes)
    sums /= functools.reduce(np.multiply.outer, divisors).astype(sums.dtype)
    return sums


def _norms(p: int, device: Device, values: Array, axes: _Axes) -> Array:
    return _reduced(device, np.abs(values) ** p, axes) ** (1 / p)


def _pool(
    onnx_op: str, routine: Callable[[Tensor, Tensor, _Axes], None], x: Tensor, kernel_shape: Sequence[int],
    window: Window, ceil_mode: bool, executor: Executor | None, name: str | None, **attributes: Any,
) -> Tensor:  # fmt: skip
    ex, sums, taps = phase_one(executor, x), routine is not _maxima, tuple(kernel_shape)
    if not taps or len(taps) != x.ndim - _FIRST_SPATIAL_AXIS:
        raise invalid_argument(
            f"{onnx_op} needs a batch, channels and an axis for each number of its kernel_shape {list(taps)}, "
            f"but has {x!r}"
        )
    axes = window.axes(x.shape[_FIRST_SPATIAL_AXIS:], taps, ceil_mode=ceil_mode)
    if any(axis.taps > axis.inputs + _MAX_OVERHANG for axis in axes):
        raise invalid_argument(f"the kernel_shape {list(taps)} may exceed {x!r} by at most {_MAX_OVERHANG:,}")
    if dtype_of(x) not in (_FLOATS if sums else _ORDERED):
        raise NotModelled(f"{onnx_op} is not modelled for {dtype_of(x)}")
    out = ex.alloc_tensor((*x.shape[:_FIRST_SPATIAL_AXIS], *(axis.outputs for axis in axes)), dtype_of(x))
    if not out.size:
        return out
    given = {"kernel_shape": list(taps), **window._asdict(), "ceil_mode": ceil_mode, **attributes}
    schedule = schedules.separable(x.device.chip, x.shape, out.shape, taps, dtype_of(x).nbytes(1), sums=sums)
    work = functools.partial(routine, out, x, axes)
    task = tile_tasks.launcher(onnx_op, name, {k: v for k, v in given.items() if v}, (x,), (out,), schedule, work)
    if task.engine == "AI_CORE" and x.size:
        task.cost = cube.window_sum_cost(x.device, dtype_of(x), x.shape, taps, out.shape)
    ex.append(task)
    return out


def max_pool(
    x: Tensor, *, kernel_shape: Sequence[int], window: Window = _DEFAULT, ceil_mode: bool = False,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """The largest element of each window. NaN wins, as in the vector unit's maximum."""
    return _pool("MaxPool", _maxima, x, kernel_shape, window, ceil_mode, executor, name)


def average_pool(
    x: Tensor, *, kernel_shape: Sequence[int], window: Window = _DEFAULT, ceil_mode: bool = False,
    count_include_pad: bool = False, executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """The mean of each window. 16-bit floats are summed in float32, and rounded once."""
    routine = functools.partial(_in_wide_floats, functools.partial(_means, count_include_pad))
    return _pool(
        "AveragePool", routine, x, kernel_shape, window, ceil_mode, executor, name, count_include_pad=count_include_pad
    )


def lp_pool(
    x: Tensor, *, kernel_shape: Sequence[int], window: Window = _DEFAULT, ceil_mode: bool = False, p: int = 2,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """The `p`-norm of each window, summed as in `average_pool`."""
    if p < 1:
        raise invalid_argument(f"the p of LpPool must be at least 1, not {p}")
    routine = functools.partial(_in_wide_floats, functools.partial(_norms, p))
    return _pool("LpPool", routine, x, kernel_shape, window, ceil_mode, executor, name, p=p)

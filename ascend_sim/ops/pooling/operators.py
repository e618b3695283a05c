"""MaxPool, AveragePool and LpPool. A window is reduced one spatial axis after the other."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.host._threads import ThreadPool
from ascend_sim.ops import cube
from ascend_sim.ops.common import host_routines, tile_tasks
from ascend_sim.ops.common.arguments import with_axis_length
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.ops.common.windows import Axis, Window
from ascend_sim.ops.pooling import schedules
from ascend_sim.ops.pooling._pools import Pool
from ascend_sim.runtime._work import Work
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Tensor, assign, dense_strides, host_view

_FLOATS = dtypes.named("float16 bfloat16 float32 float64")
_ORDERED = (*_FLOATS, *dtypes.named("ints"))
_FIRST_SPATIAL_AXIS = 2  # after the batch and the channels
_MAX_OVERHANG = 1 << 16  # taps that read only padding; each is a vector call to time
_DEFAULT = Window()

_Axes = tuple[Axis, ...]


def _threads(device: Device) -> ThreadPool:
    return context_of(device).core_pool.pool


def _call(routine: Pool, out: Array, values: Array) -> None:
    dense = np.ascontiguousarray(values)
    routine([out.ctypes.data, dense.ctypes.data])


def _native_work(bind: Callable[[], Pool], out: Tensor, x: Tensor) -> Callable[[], None]:
    if x.strides == dense_strides(x.shape):
        return Work(bind, (out, x))
    return lambda: _call(bind(), host_view(out), host_view(x))


def _sums(device: Device, values: Array, axes: _Axes) -> Array:
    """Sum each window, ignoring the padding."""
    for at, axis in enumerate(axes, _FIRST_SPATIAL_AXIS):
        result = np.empty(with_axis_length(values.shape, at, axis.outputs), values.dtype)
        if axis.taps <= axis.outputs:
            _call(Pool(_threads(device), dtypes.of(values.dtype), values.shape, at, (axis,), sums=True), result, values)
        else:  # a few long windows
            source, target = values.swapaxes(0, at), result.swapaxes(0, at)
            for window, (_, positions) in enumerate(map(axis.taps_of, range(axis.outputs))):
                np.add.reduce(source[positions], 0, values.dtype, out=target[window], initial=0)
        values = result
    return values


def _maxima(out: Tensor, x: Tensor, axes: _Axes) -> Callable[[], None]:
    return _native_work(lambda: Pool(_threads(x.device), dtype_of(x), x.shape, _FIRST_SPATIAL_AXIS, axes), out, x)


def _in_wide_floats(compute: Callable[[Array], Array], out: Tensor, x: Tensor) -> None:
    with np.errstate(all="ignore"):
        if dtype_of(x) is dtypes.FLOAT64:
            assign(out, compute(host_view(x)))
        else:
            host_routines.store(out, compute(host_routines.read_float32(x)))


def _counts(device: Device, axis: Axis, count_include_pad: bool) -> Array:
    """Count the taps that each window averages. Taps beyond the padding never count."""
    if count_include_pad:
        axis = axis._replace(inputs=axis.pad + axis.inputs + axis.end_pad, pad=0)
    return np.maximum(_sums(device, np.ones((1, 1, axis.inputs)), (axis,)).reshape(-1), 1)


def _means(count_include_pad: bool, out: Tensor, x: Tensor, axes: _Axes) -> Callable[[], None]:
    def divisors() -> Array:
        return functools.reduce(np.multiply.outer, (_counts(x.device, axis, count_include_pad) for axis in axes))

    def compute(values: Array) -> Array:
        sums = _sums(x.device, values, axes)
        sums /= divisors().astype(sums.dtype)
        return sums

    def bind() -> Pool:
        return Pool(
            _threads(x.device), dtype_of(x), x.shape, _FIRST_SPATIAL_AXIS, axes, sums=True, divisors=divisors(),
            saturating=host_routines.saturates(x.device, dtype_of(x)),
        )  # fmt: skip

    if dtype_of(x) is dtypes.FLOAT64 or any(axis.taps > axis.outputs for axis in axes):
        return functools.partial(_in_wide_floats, compute, out, x)
    return _native_work(bind, out, x)


def _norms(p: int, out: Tensor, x: Tensor, axes: _Axes) -> Callable[[], None]:
    return functools.partial(_in_wide_floats, lambda v: _sums(x.device, np.abs(v) ** p, axes) ** (1 / p), out, x)


def _pool(
    onnx_op: str, work_of: Callable[[Tensor, Tensor, _Axes], Callable[[], None]], x: Tensor,
    kernel_shape: Sequence[int], window: Window, ceil_mode: bool, executor: Executor | None, name: str | None,
    **attributes: Any,
) -> Tensor:  # fmt: skip
    ex, sums, taps = phase_one(executor, x), work_of is not _maxima, tuple(kernel_shape)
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
    work = work_of(out, x, axes)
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
    means = functools.partial(_means, count_include_pad)
    return _pool(
        "AveragePool", means, x, kernel_shape, window, ceil_mode, executor, name, count_include_pad=count_include_pad
    )


def lp_pool(
    x: Tensor, *, kernel_shape: Sequence[int], window: Window = _DEFAULT, ceil_mode: bool = False, p: int = 2,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """The `p`-norm of each window, summed as in `average_pool`."""
    if p < 1:
        raise invalid_argument(f"the p of LpPool must be at least 1, not {p}")
    return _pool("LpPool", functools.partial(_norms, p), x, kernel_shape, window, ceil_mode, executor, name, p=p)

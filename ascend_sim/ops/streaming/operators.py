"""The vendor's operators for streaming models: FillWindowCache and RepeatWithPad. Both only move data."""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from ascend_sim.dtypes import Array, dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.ops.common import tile_tasks
from ascend_sim.ops.common.arguments import checked_int, resolve_axis, with_axis_length
from ascend_sim.ops.common.data_movement import Flow, Traffic
from ascend_sim.ops.common.host_routines import nbytes, writing
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor, host_view


def _launcher(
    op_type: str, name: str | None, attributes: Mapping[str, int], inputs: tuple[Tensor, ...], out: Tensor,
    read_bytes: int, work: Callable[[], None],
) -> Launcher:  # fmt: skip
    """The vendor publishes no kernel of either operator for these chips, so their placement is assumed."""
    traffic = Traffic(Flow(read_bytes), Flow(out.nbytes))
    return tile_tasks.launcher(op_type, name, attributes, inputs, (out,), traffic, work, is_assumed=True)


def _at_least_one(value: int, what: str) -> int:
    if checked_int(value, what) < 1:
        raise invalid_argument(f"{what} must be at least 1, not {value}")
    return int(value)


def fill_window_cache(
    x: Tensor, window: Tensor | None, *, axis: int, cache_depth: int, executor: Executor | None = None,
    name: str | None = None,
) -> Tensor:  # fmt: skip
    """Return a window of `cache_depth` chunks along `axis`: `window` without its oldest chunk, then `x`.

    `window` is the previous result, or None to start from zeros. It is not modified.
    """
    inputs = (x,) if window is None else (x, window)
    ex = phase_one(executor, *inputs)
    depth = _at_least_one(cache_depth, "the cache_depth of FillWindowCache")
    along = resolve_axis(axis, len(x.shape), "FillWindowCache")
    chunk = x.shape[along]
    shape, kept = with_axis_length(x.shape, along, chunk * depth), chunk * (depth - 1)
    if window is not None and (window.shape != shape or dtype_of(window) is not dtype_of(x)):
        raise invalid_argument(
            f"the window of FillWindowCache holds {dtype_of(window)}{list(window.shape)}, but x is "
            f"{dtype_of(x)}{list(x.shape)} and needs {dtype_of(x)}{list(shape)}; "
            "set clean_cache when x changes shape or dtype"
        )
    out = ex.alloc_tensor(shape, dtype_of(x))
    if not out.size:
        return out

    def work() -> None:
        with writing(out) as elements:
            slices = elements.swapaxes(0, along)
            slices[:kept] = np.zeros((), x.dtype) if window is None else host_view(window).swapaxes(0, along)[chunk:]
            slices[kept:] = host_view(x).swapaxes(0, along)

    read_bytes = (x if window is None else out).nbytes
    ex.append(_launcher("FillWindowCache", name, {"axis": axis, "cache_depth": depth}, inputs, out, read_bytes, work))
    return out


def _source_slices(counts: Array, length: int, capacity: int) -> Array:
    """Return the index in the input of each output slice that is not padding."""
    if counts.size and counts.min() < 0:
        raise invalid_argument(f"the repeats of RepeatWithPad cannot be negative, but one is {counts.min()}")
    # Clipping first keeps the sums from overflowing.
    clipped = np.minimum(counts.astype(np.uint64).reshape(-1), capacity).astype(np.int64)
    ends = np.minimum(np.cumsum(np.broadcast_to(clipped, length)), capacity)
    return np.repeat(np.arange(length), np.diff(ends, prepend=0))


def repeat_with_pad(
    x: Tensor, repeats: Tensor, pad_value: Tensor | None = None, *, capacity: int, axis: int = -1,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """Repeat each slice of `x` along `axis`, then cut or pad the end to `capacity` slices.

    `repeats` holds one count for all slices, or one for each. `pad_value` has one element, and is zero if left out.
    """
    inputs = (x, repeats) if pad_value is None else (x, repeats, pad_value)
    ex = phase_one(executor, *inputs)
    capacity = _at_least_one(capacity, "the capacity of RepeatWithPad")
    along = resolve_axis(axis, len(x.shape), "RepeatWithPad")
    length = x.shape[along]
    if dtype_of(repeats).kind not in ("int", "uint") or len(repeats.shape) > 1 or repeats.size not in (1, length):
        raise invalid_argument(
            f"the repeats of RepeatWithPad are one integer, or a list of one for each of the {length} slices along "
            f"axis {axis}, not {repeats!r}"
        )
    if pad_value is not None and (pad_value.size != 1 or dtype_of(pad_value) is not dtype_of(x)):
        raise invalid_argument(f"the pad_value of RepeatWithPad must be one {dtype_of(x)}, as x is, not {pad_value!r}")
    out = ex.alloc_tensor(with_axis_length(x.shape, along, capacity), dtype_of(x))
    if not out.size:
        return out

    def work() -> None:
        sources = _source_slices(host_view(repeats), length, capacity)
        padding = np.zeros((), x.dtype) if pad_value is None else host_view(pad_value).reshape(())
        with writing(out) as elements:
            slices = elements.swapaxes(0, along)
            slices[: sources.size] = host_view(x).swapaxes(0, along)[sources]
            slices[sources.size :] = padding

    attributes = {"axis": axis, "capacity": capacity}
    ex.append(_launcher("RepeatWithPad", name, attributes, inputs, out, nbytes(*inputs), work))
    return out

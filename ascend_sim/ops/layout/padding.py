"""Pad."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ascend_sim.dtypes import Array, dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.ops.common import data_movement, tile_tasks
from ascend_sim.ops.common.arguments import distinct_axes
from ascend_sim.ops.common.data_movement import Flow, Traffic
from ascend_sim.ops.common.host_routines import writing
from ascend_sim.ops.layout import views
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Tensor, host_view

# For each mode, maps positions outside an axis to the positions that they copy.
_SOURCES: dict[str, Callable[[Array, int], Array]] = {
    "edge": lambda at, length: np.clip(at, 0, length - 1),
    "reflect": lambda at, length: length - 1 - abs(at % max(2 * length - 2, 1) - (length - 1)),
    "wrap": lambda at, length: at % length,
}


def _margins(x: Tensor, pads: Sequence[int], axes: Sequence[int] | None) -> list[tuple[int, int]]:
    """Return each axis's (before, after) padding."""
    axes = list(range(x.ndim) if axes is None else axes)
    distinct_axes(axes, x.ndim)
    if len(pads) != 2 * len(axes):
        raise invalid_argument(f"Pad needs two pads for each of {len(axes)} axes, not {list(pads)}")
    margins = [(0, 0)] * x.ndim
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        if x.shape[axis] + before + after < 0:
            raise invalid_argument(f"the pads {list(pads)} remove more than axis {axis} of {x!r} has")
        margins[axis] = before, after
    return margins


def _traffic(kept: Tensor, interior: Tensor, out: Tensor) -> Traffic:
    """The rows are padded in UB, so the output is written in one run."""
    if not kept.size:
        return Traffic(Flow(0), Flow(out.nbytes))
    copy = data_movement.strided(kept, interior)
    if copy.stalls:
        return data_movement.repacked(copy.read, Flow(out.nbytes), copy.rows)
    read = copy.read if copy.shuffled else copy.read._replace(runs=max(copy.read.runs, copy.written.runs))
    return copy._replace(read=read, written=Flow(out.nbytes), shuffled=out.nbytes - kept.nbytes * (not copy.shuffled))


def pad(
    x: Tensor, value: Tensor | None = None, *, pads: Sequence[int], mode: str = "constant",
    axes: Sequence[int] | None = None, executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """Pad `x`. `pads` lists all the starts, then all the ends. A negative pad crops first.

    The mode "constant" adds the one element of `value`, or zero. "edge", "reflect" and "wrap" add copies.
    """
    inputs = (x,) if value is None or mode != "constant" else (x, value)
    ex = phase_one(executor, *inputs)
    if mode != "constant" and mode not in _SOURCES:
        raise invalid_argument(f"the mode of Pad is one of constant, {', '.join(_SOURCES)}, not {mode!r}")
    if any(each.size != 1 or dtype_of(each) is not dtype_of(x) for each in inputs[1:]):
        raise invalid_argument(f"the value of Pad must be one {dtype_of(x)}, as its input is, not {value!r}")
    margins = _margins(x, pads, axes)
    if not any(pads):
        return views.contiguous(x, executor=executor, name=name)
    shape = tuple(n + before + after for n, (before, after) in zip(x.shape, margins, strict=True))
    kept = x[tuple(slice(max(-before, 0), after if after < 0 else None) for before, after in margins)]
    if mode != "constant" and not kept.size and 0 not in shape:
        raise invalid_argument(f"Pad in the mode {mode!r} has nothing of {x!r} to copy, with the pads {list(pads)}")
    out = ex.alloc_tensor(shape, dtype_of(x))
    if not out.size:
        return out
    inside = tuple(
        slice(max(before, 0), max(before, 0) + n) for n, (before, _) in zip(kept.shape, margins, strict=True)
    )

    def work() -> None:
        with writing(out) as elements:
            if mode == "constant":
                elements[...] = np.zeros((), x.dtype) if value is None else host_view(value).reshape(())
            if kept.size:
                elements[inside] = host_view(kept)
            for axis, filled in enumerate(inside if mode in _SOURCES else ()):
                slices = elements[(slice(None),) * (axis + 1) + inside[axis + 1 :]].swapaxes(0, axis)
                outside = np.r_[: filled.start, filled.stop : shape[axis]]
                slices[outside] = slices[filled.start + _SOURCES[mode](outside - filled.start, kept.shape[axis])]

    attributes = {"mode": mode, "pads": [margin[side] for side in (0, 1) for margin in margins]}
    ex.append(tile_tasks.launcher("Pad", name, attributes, inputs, (out,), _traffic(kept, out[inside], out), work))
    return out

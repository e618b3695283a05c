"""Operators that copy between strided views of their inputs and outputs."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.ops.common import data_movement, loop_nest, tile_tasks
from ascend_sim.ops.common.arguments import distinct_axes, resolve_axis, with_axis_length
from ascend_sim.ops.layout import views
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.launcher_list import EagerLauncherList, LauncherList
from ascend_sim.runtime.tensor import Shape, Tensor, as_shape, broadcast_to, is_flat, restrided

# With the channels split as the mode says, the order that gives [batch, channel, height, row, width, column].
_DEPTH_ORDERS = {"DCR": (0, 3, 4, 1, 5, 2), "CRD": (0, 1, 4, 2, 5, 3)}


def _launcher(
    onnx_op: str, name: str | None, attributes: Mapping[str, Any], inputs: Sequence[Tensor], outputs: Sequence[Tensor],
    sources: Sequence[Tensor], targets: Sequence[Tensor],
) -> Launcher:  # fmt: skip
    """Build a task that copies `sources`, views of the inputs, to `targets`, views of the outputs."""
    pairs = [(source, target) for source, target in zip(sources, targets, strict=True) if source.size]
    traffic = data_movement.combined([data_movement.strided(*pair) for pair in pairs])
    if traffic.stalls and len(pairs) > 1:  # short pieces are joined or cut in UB, so both sides move in long runs
        whole = data_movement.Flow(sum(target.nbytes for _, target in pairs), len(pairs), len(pairs))
        traffic = data_movement.repacked(whole, whole, traffic.rows)
    return tile_tasks.launcher(onnx_op, name, attributes, tuple(inputs), tuple(outputs), traffic, views.copier(pairs))


def _dense(
    ex: LauncherList | EagerLauncherList, onnx_op: str, name: str | None, attributes: Mapping[str, Any],
    x: Tensor, view: Tensor, shape: Shape | None = None,
) -> Tensor:  # fmt: skip
    """Return `view`, a view of `x`, as a dense tensor, reshaped to `shape` if given."""
    shape = view.shape if shape is None else shape
    if view.size and view.size == x.size and is_flat(view):
        return view.reshape(shape)
    out = ex.alloc_tensor(shape, dtype_of(x))
    if out.size:
        ex.append(_launcher(onnx_op, name, attributes, [x], [out], [view], [restrided(out, view.shape, None)]))
    return out


def _parts(x: Tensor, axis: int, lengths: Sequence[int]) -> list[Tensor]:
    """Cut `x` into consecutive views along `axis`."""
    starts = itertools.accumulate(lengths, initial=0)
    return [
        restrided(x, with_axis_length(x.shape, axis, length), x.strides, x.offset + start * x.strides[axis])
        for length, start in zip(lengths, starts, strict=False)
    ]


def transpose(
    x: Tensor, *, perm: Sequence[int] | None = None, executor: Executor | None = None, name: str | None = None
) -> Tensor:
    """`x` with its axes in the order `perm`, by default reversed."""
    ex = phase_one(executor, x)
    return _dense(ex, "Transpose", name, {} if perm is None else {"perm": list(perm)}, x, x.transpose(perm))


def strided_slice(
    x: Tensor, *, starts: Sequence[int], ends: Sequence[int], axes: Sequence[int] | None = None,
    steps: Sequence[int] | None = None, executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """ONNX's Slice. A negative start or end counts from the back, and both are clamped to the axis."""
    ex = phase_one(executor, x)
    axes = list(range(len(starts)) if axes is None else axes)
    steps = [1] * len(starts) if steps is None else steps
    attributes = {"starts": list(starts), "ends": list(ends), "axes": axes, "steps": list(steps)}
    if len(set(map(len, attributes.values()))) > 1 or 0 in steps:
        raise invalid_argument(
            f"Slice needs a start, an end and a step other than 0 for each axis, but has {attributes}"
        )
    distinct_axes(axes, x.ndim)
    index = [slice(None)] * x.ndim
    for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
        index[axis] = slice(max(start, -x.shape[axis]), end, step)  # going backwards, Python would start before 0
    return _dense(ex, "Slice", name, attributes, x, x[tuple(index)])


def expand(x: Tensor, *, shape: Sequence[int], executor: Executor | None = None, name: str | None = None) -> Tensor:
    """`x` broadcast with `shape`, in which a 1 keeps the length that `x` has."""
    ex = phase_one(executor, x)
    full = as_shape(loop_nest.common_shape("Expand", (x.shape, as_shape(shape))))
    return _dense(ex, "Expand", name, {}, x, broadcast_to(x, full))


def tile(x: Tensor, *, repeats: Sequence[int], executor: Executor | None = None, name: str | None = None) -> Tensor:
    """Repeat `x` along each axis, by the counts in `repeats`."""
    ex = phase_one(executor, x)
    if len(repeats) != x.ndim or min(repeats, default=0) < 0:
        raise invalid_argument(f"Tile needs a count from 0 for each axis of {x!r}, not {list(repeats)}")
    pairs = list(zip(as_shape(repeats), x.shape, strict=True))
    view = restrided(x, tuple(itertools.chain(*pairs)), tuple(step for stride in x.strides for step in (0, stride)))
    return _dense(ex, "Tile", name, {"repeats": list(repeats)}, x, view, tuple(count * n for count, n in pairs))


def _check_blocks(onnx_op: str, x: Tensor, blocksize: int, mode: str) -> None:
    if x.ndim != 4 or blocksize < 1:
        raise invalid_argument(f"{onnx_op} takes 4 dimensions and a blocksize from 1, not {x!r} and {blocksize}")
    if mode not in _DEPTH_ORDERS:
        raise invalid_argument(f"the mode of {onnx_op} is {' or '.join(_DEPTH_ORDERS)}, not {mode!r}")


def depth_to_space(
    x: Tensor, *, blocksize: int, mode: str = "DCR", executor: Executor | None = None, name: str | None = None
) -> Tensor:
    """Channels become squares of pixels. In the mode DCR the output's channel varies fastest, and in CRD slowest."""
    ex = phase_one(executor, x)
    _check_blocks("DepthToSpace", x, blocksize, mode)
    batch, depth, height, width = x.shape
    channels, rest = divmod(depth, blocksize**2)
    if rest:
        raise invalid_argument(f"DepthToSpace needs a multiple of {blocksize**2} channels, but {x!r} has {depth}")
    x, order = views.contiguous(x, executor=executor), _DEPTH_ORDERS[mode]
    lengths = (batch, channels, height, blocksize, width, blocksize)
    view = x.reshape(lengths[order.index(axis)] for axis in range(6)).transpose(order)
    shape = (batch, channels, height * blocksize, width * blocksize)
    return _dense(ex, "DepthToSpace", name, {"blocksize": blocksize, "mode": mode}, x, view, shape)


def space_to_depth(
    x: Tensor, *, blocksize: int, mode: str = "DCR", executor: Executor | None = None, name: str | None = None
) -> Tensor:
    """The inverse of `depth_to_space`."""
    ex = phase_one(executor, x)
    _check_blocks("SpaceToDepth", x, blocksize, mode)
    batch, channels, height, width = x.shape
    if height % blocksize or width % blocksize:
        raise invalid_argument(f"SpaceToDepth needs a height and a width that {blocksize} divides, but has {x!r}")
    x, rows, columns = views.contiguous(x, executor=executor), height // blocksize, width // blocksize
    view = x.reshape(batch, channels, rows, blocksize, columns, blocksize)
    view = view.transpose(_DEPTH_ORDERS[mode].index(axis) for axis in range(6))
    shape = (batch, channels * blocksize**2, rows, columns)
    return _dense(ex, "SpaceToDepth", name, {"blocksize": blocksize, "mode": mode}, x, view, shape)


def concat(*inputs: Tensor, axis: int, executor: Executor | None = None, name: str | None = None) -> Tensor:
    """Join the inputs along `axis`."""
    ex = phase_one(executor, *inputs)
    if not inputs:
        raise invalid_argument("Concat needs at least one input")
    first = inputs[0]
    along = resolve_axis(axis, first.ndim, "Concat")
    across = (dtype_of(first), first.ndim, with_axis_length(first.shape, along, 0))
    for x in inputs:
        if (dtype_of(x), x.ndim, with_axis_length(x.shape, along, 0)) != across:
            raise invalid_argument(
                f"the inputs of Concat may differ only along axis {axis}, but has {first!r} and {x!r}"
            )
    filled, lengths = [x for x in inputs if x.size], [x.shape[along] for x in inputs]
    if len(filled) == 1:
        return _dense(ex, "Concat", name, {"axis": axis}, filled[0], filled[0])
    out = ex.alloc_tensor(with_axis_length(first.shape, along, sum(lengths)), dtype_of(first))
    if out.size:
        ex.append(_launcher("Concat", name, {"axis": axis}, inputs, [out], inputs, _parts(out, along, lengths)))
    return out


def split(
    x: Tensor, *, lengths: Sequence[int], axis: int = 0, executor: Executor | None = None, name: str | None = None
) -> list[Tensor]:
    """Cut `x` along `axis` into parts of these lengths, in one task."""
    ex = phase_one(executor, x)
    along = resolve_axis(axis, x.ndim, "Split")
    if min(lengths, default=-1) < 0 or sum(lengths) != x.shape[along]:
        raise invalid_argument(
            f"the parts of Split must be lengths from 0 that add up to the axis's {x.shape[along]}, not {list(lengths)}"
        )
    parts, attributes = _parts(x, along, lengths), {"axis": axis}
    if sum(part.size > 0 for part in parts) <= 1:
        return [_dense(ex, "Split", name, attributes, x, part) for part in parts]
    outputs = [ex.alloc_tensor(part.shape, dtype_of(x)) for part in parts]
    ex.append(_launcher("Split", name, attributes, [x], [out for out in outputs if out.size], parts, outputs))
    return outputs

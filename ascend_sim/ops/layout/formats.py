"""TransData: converts between plain tensors and the cube's blocked formats.

    NC1HWC0      [N, C, H, W] is stored as [N, C1, H, W, C0], with any number of spatial axes
    FRACTAL_Z    [N, C, H, W] is stored as [C1 * H * W, N1, 16, C0], likewise
    FRACTAL_NZ   [..., M, N] is stored as [..., N1, M1, 16, C0]

A split axis is first padded with zeros. C0 defaults to the elements in 32 bytes.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.ops.common import data_movement
from ascend_sim.ops.common.arguments import checked_int
from ascend_sim.ops.common.data_movement import Traffic
from ascend_sim.ops.cube.formats import FRACTAL_ROWS
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Shape, ShapeLike, Tensor, as_shape, assign, host_view, restrided

FORMATS = ("NC1HWC0", "FRACTAL_Z", "FRACTAL_NZ")
_WIDE_C0_PASSES = 2  # assumed: a C0 of two blocks is transposed by halves, which are then interleaved
_REASON = "the cube reads and writes blocked formats"


class Blocking(NamedTuple):
    """A plain tensor is padded to `padded`, viewed as `split`, transposed by `order`, and viewed as `stored`."""

    padded: Shape
    split: Shape
    order: Shape
    stored: Shape


def blocking(form: str, shape: Shape, c0: int) -> Blocking:
    if form not in FORMATS or len(shape) < 2 or c0 < 1:
        raise invalid_argument(
            f"TransData takes one of {', '.join(FORMATS)}, two or more axes and a C0 from 1, "
            f"not {form!r}, {list(shape)} and {c0}"
        )
    if form == "FRACTAL_NZ":
        batch, m1, n1 = shape[:-2], ceil_div(shape[-2], FRACTAL_ROWS), ceil_div(shape[-1], c0)
        rows = m1 * FRACTAL_ROWS
        split = math.prod(batch), rows, n1, c0
        return Blocking((*batch, rows, n1 * c0), split, (0, 2, 1, 3), (*batch, n1, m1, FRACTAL_ROWS, c0))
    n, c1, spatial = shape[0], ceil_div(shape[1], c0), shape[2:]
    pixels = math.prod(spatial)
    if form == "NC1HWC0":
        return Blocking((n, c1 * c0, *spatial), (n, c1, c0, pixels), (0, 1, 3, 2), (n, c1, *spatial, c0))
    n1 = ceil_div(n, FRACTAL_ROWS)
    n = n1 * FRACTAL_ROWS
    return Blocking((n, c1 * c0, *spatial), (n, c1, c0, pixels), (1, 3, 0, 2), (c1 * pixels, n1, FRACTAL_ROWS, c0))


def plain_shape(form: str, stored: Shape) -> Shape:
    """Return the padded plain shape. FRACTAL_Z, which hides its spatial axes, and other formats are unchanged."""
    if form == "NC1HWC0" and len(stored) >= 3:
        return stored[0], stored[1] * stored[-1], *stored[2:-1]
    if form == "NDC1HWC0" and len(stored) == 6:
        return stored[0], stored[2] * stored[5], stored[1], *stored[3:5]
    if form == "FRACTAL_NZ" and len(stored) >= 4:
        return *stored[:-4], stored[-3] * stored[-2], stored[-4] * stored[-1]
    return stored


def _traffic(plain: Tensor, form: str, blocks: Blocking, *, to_blocks: bool) -> Traffic:
    """Return the transposition's traffic. Only the blocked side has padding."""
    dense = Tensor(plain.device, Slot(0), dtype_of(plain), blocks.split)
    views = dense.transpose(blocks.order), restrided(dense, tuple(blocks.split[axis] for axis in blocks.order), None)
    traffic = data_movement.strided(*(views if to_blocks else views[::-1]), pads_rows=True)
    side = "read" if to_blocks else "written"
    flow = getattr(traffic, side)
    runs = ceil_div(flow.runs * plain.size, dense.size)
    if is_wide := form != "FRACTAL_NZ" and dtype_of(plain).nbytes(blocks.stored[-1]) > BLOCK_BYTES:
        traffic = traffic._replace(shuffled=_WIDE_C0_PASSES * traffic.shuffled)
    row_bytes = dtype_of(plain).nbytes(blocks.split[-1])  # the pixels of one channel
    if row_bytes > REGISTER_BYTES and row_bytes % BLOCK_BYTES:  # padded in UB, so each is a burst of its own
        runs, flow = max(runs, plain.nbytes // row_bytes), flow._replace(is_ragged=True)
    flows: dict[str, Any] = {side: flow._replace(nbytes=plain.nbytes, runs=runs)}
    # Profiles show overlapping pipes only on the way into NC1HWC0, and not on a chip with one core.
    overlaps = to_blocks and form == "NC1HWC0" and not is_wide and plain.device.chip.vector_cores > 1
    return traffic._replace(**flows, is_serial=not overlaps)


def _c0(x: Tensor, given: int | None) -> int:
    return 8 * BLOCK_BYTES // dtype_of(x).bits if given is None else checked_int(given, "the C0 of TransData")


def _launcher(
    x: Tensor, out: Tensor, form: str, blocks: Blocking, work: Callable[[], None], name: str | None, *, to_blocks: bool
) -> Launcher:
    cost = data_movement.traffic_cost(x.device, _traffic(x if to_blocks else out, form, blocks, to_blocks=to_blocks))
    src, dst = ("ND", form) if to_blocks else (form, "ND")
    return Launcher(
        name=name or "TransData", op_type="TransData", engine="AI_VECTOR_CORE", fidelity="tile", reason=_REASON,
        attributes={"src_format": src, "dst_format": dst}, inputs=(x,), outputs=(out,), cost=cost, work=work,
    )  # fmt: skip


def timing_only_launcher(plain: Tensor, form: str, *, to_blocks: bool, name: str, c0: int | None = None) -> Launcher:
    """Build a TransData that takes time but leaves the tensor unchanged. The tensor must not be empty."""
    blocks = blocking(form, plain.shape, _c0(plain, c0))
    return _launcher(plain, plain, form, blocks, lambda: None, name, to_blocks=to_blocks)


def to_format(
    x: Tensor, form: str, *, c0: int | None = None, executor: Executor | None = None, name: str | None = None
) -> Tensor:
    """Convert `x` to one of `FORMATS`."""
    ex = phase_one(executor, x)
    blocks = blocking(form, x.shape, _c0(x, c0))
    out = ex.alloc_tensor(blocks.stored, dtype_of(x))

    def work() -> None:
        padded = np.zeros(blocks.padded, x.dtype)
        padded[tuple(map(slice, x.shape))] = host_view(x)
        assign(out, padded.reshape(blocks.split).transpose(blocks.order).reshape(blocks.stored))

    if out.size:
        ex.append(_launcher(x, out, form, blocks, work, name, to_blocks=True))
    return out


def from_format(
    x: Tensor, form: str, shape: ShapeLike, *, executor: Executor | None = None, name: str | None = None
) -> Tensor:
    """Convert `x` from one of `FORMATS` to a plain tensor of `shape`."""
    ex, dims, c0 = phase_one(executor, x), as_shape(shape), max((1, *x.shape[-1:]))
    blocks = blocking(form, dims, c0)
    if x.shape != blocks.stored:
        raise invalid_argument(f"{form} stores {list(dims)} as {list(blocks.stored)}, but TransData was given {x!r}")
    out = ex.alloc_tensor(dims, dtype_of(x))

    def work() -> None:
        split = host_view(x).reshape([blocks.split[axis] for axis in blocks.order]).transpose(np.argsort(blocks.order))
        assign(out, split.reshape(blocks.padded)[tuple(map(slice, dims))])

    if out.size:
        ex.append(_launcher(x, out, form, blocks, work, name, to_blocks=False))
    return out

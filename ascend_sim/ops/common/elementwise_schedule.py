"""The schedule of all elementwise operators. An operator supplies a `Formula` that computes one tile.

The output is split among the cores along one axis. Each core streams its share through double buffers. A tile is part
of a row, or several whole rows. A broadcast input is expanded in UB, so a formula sees only full tiles. An input
is fetched again only when it changes.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ascend_sim import kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.plan import BlockShare, Plan
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor
from ascend_sim.library._tiles import grids
from ascend_sim.ops.common import lane_tasks, tiling, ub_broadcast
from ascend_sim.ops.common.arguments import with_axis_length
from ascend_sim.ops.common.loop_nest import Nest
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Launcher, plan_cost
from ascend_sim.runtime.tensor import Shape, Tensor

Body = Callable[..., None]
"""Takes the output tile, the input tiles and a count. It must not modify the inputs."""

_RESERVED_BYTES = 128
_VALUE_BUFFERS = 3  # two in the queue, and one for Brcb
_SMALL_TILE, _MAX_SMALL_TILES = 256, 32  # elements; tiles per core, above which latency dominates
_MAX_IMBALANCE = 1.5  # favours an outer axis, which keeps copies long


class Formula(NamedTuple):
    """The computation of one tile. Plans are cached by formula, so create each only once."""

    output: DType
    inputs: tuple[DType, ...]
    prepare: Callable[[int], Body] | None
    """Called once per block with a tile's capacity in elements, to set up scratch and constants.
    With None, the plan only moves tiles, and gives only cycles."""
    scratch_bits: int = 0
    """`prepare` allocates this much per element, plus `fixed_bytes`."""
    fixed_bytes: int = 0
    tile_unit: int = 128
    """A tile's capacity is a multiple of this. On a 950, a core's share is a multiple of `core_unit`."""
    core_unit: int = 512
    cores_follow_input: bool = False
    """Whether a 950's core count follows the first input's size instead of the output's."""
    behind_cube: Formula | None = None
    """The form that the vendor's kernel has as a product's epilogue, if it differs. Only its cycles are used."""

    @property
    def types(self) -> tuple[DType, ...]:
        return self.output, *self.inputs


class _TileShape(NamedTuple):
    rows: int
    columns: int
    pitch: int
    """The row stride in UB, in elements. Rows are block-aligned."""


def row_unit(formula: Formula) -> int:
    """An element count that is whole blocks in each of the dtypes."""
    return 8 * BLOCK_BYTES // min(dtype.bits for dtype in formula.types)


def can_broadcast(chip: Chip, formula: Formula, nest: Nest) -> bool:
    """Whether the kernel can broadcast efficiently. If not, expand the inputs to the output's shape first."""
    if math.prod(nest.dims[-2:]) < _SMALL_TILE and math.prod(nest.dims[:-2]) > _MAX_SMALL_TILES * chip.vector_cores:
        return False
    if len(nest.dims) > 1 and nest.dims[-1] % row_unit(formula) and not chip.family.copy_pad_bits:
        return False
    inputs = zip(formula.inputs, nest.strides[1:], strict=True)
    return all(strides[-1] or ub_broadcast.can_broadcast_values(chip, dtype) for dtype, strides in inputs)


def _split(chip: Chip, formula: Formula, dims: Shape) -> tuple[int, int]:
    """Return the axis to split among the cores, and the length of a share."""
    size = math.prod(dims)
    driving = (formula.inputs[0] if formula.cores_follow_input else formula.output).nbytes(size)
    if not tiling.has_registers(chip):
        driving = max(dtype.nbytes(size) for dtype in formula.types)
    share = tiling.per_core(chip, size, driving, formula.core_unit)
    if len(dims) == 1:
        return 0, share
    lengths = [ceil_div(dim, ceil_div(size, share)) for dim in dims]
    lengths[-1] = min(round_up(lengths[-1], REGISTER_BYTES), dims[-1])
    loads = [length / dim for length, dim in zip(lengths, dims, strict=True)]
    axis = next(axis for axis, load in enumerate(loads) if load <= _MAX_IMBALANCE * min(loads))
    return axis, lengths[axis]


def _choose_tile(chip: Chip, formula: Formula, nest: Nest, dims: Shape) -> _TileShape:
    """Choose the tile for a block whose share of the nest is `dims`."""
    values = sum(not strides[-1] for strides in nest.strides)
    free_bytes = (
        tiling.usable_ub(chip) - _RESERVED_BYTES - formula.fixed_bytes - values * _VALUE_BUFFERS * REGISTER_BYTES
    )
    bits = 2 * sum(dtype.bits for dtype in formula.types) + formula.scratch_bits
    unit, columns = formula.tile_unit, dims[-1]
    if len(dims) > 1 and columns == nest.dims[-1]:
        pitch = round_up(columns, row_unit(formula))
        limit = 8 * free_bytes // (bits + ceil_div(8 * values * _VALUE_BUFFERS * BLOCK_BYTES, pitch)) // unit * unit
        if (rows := min(limit // pitch, ub_broadcast.MAX_VALUES, dims[-2])) > 1:
            return _TileShape(tiling.equal_tiles(dims[-2], rows, 1), columns, pitch)
    limit = max(8 * free_bytes // bits // unit, 1) * unit
    fixed = min(limit, round_up(columns, unit))
    length = fixed if tiling.has_registers(chip) else tiling.equal_tiles(columns, limit, unit)
    return _TileShape(1, min(length, columns), round_up(length, row_unit(formula)))


def _move_rows(dst: KernelTensor, src: KernelTensor, tile: _TileShape) -> None:
    if tile.rows == 1 or tile.columns == tile.pitch:
        tiling.move(dst, src, tile.rows * tile.columns)
        return
    length = dtype_of(src).nbytes(tile.columns)
    gap = dtype_of(src).nbytes(tile.pitch) // BLOCK_BYTES - ceil_div(length, BLOCK_BYTES)
    gaps = (0, gap) if isinstance(src, GlobalTensor) else (gap, 0)
    kernel.data_copy_pad(dst.view("uint8"), src.view("uint8"), kernel.DataCopyExtParams(tile.rows, length, *gaps))


class _InputLoader:
    """Owns one input's buffers, and loads and broadcasts its tiles."""

    def __init__(self, dtype: DType, strides: Shape, tile: _TileShape, capacity: int, buffers: int) -> None:
        self._type, self._queue = dtype, kernel.TQue("VECIN")
        self._has_columns = bool(strides[-1])
        self._has_rows = tile.rows > 1 and bool(strides[-2])
        self._is_full = self._has_columns and (self._has_rows or tile.rows == 1)
        if self._has_columns:
            size = dtype.nbytes(capacity if self._is_full else tile.pitch)
        else:
            size = ub_broadcast.value_bytes(tile.rows if self._has_rows else 1)
            self._scratch = kernel.alloc("uint8", size).view(dtype)
        kernel.TPipe().init_buffer(self._queue, buffers, size)
        if not self._is_full:
            self._expanded = kernel.alloc(dtype, capacity)

    @contextlib.contextmanager
    def fetched(self, src: GlobalTensor, tile: _TileShape) -> Iterator[LocalTensor]:
        rows = tile.rows if self._has_rows else 1
        staged = self._queue.alloc_tensor(self._type)
        if self._has_columns:
            _move_rows(staged, src, tile._replace(rows=rows))
        else:
            ub_broadcast.load_values(staged, src, rows)
        self._queue.en_que(staged)
        staged = self._queue.de_que()
        if self._is_full:
            yield staged
            self._queue.free_tensor(staged)
            return
        blocks = self._type.nbytes(tile.pitch) // BLOCK_BYTES
        if self._has_columns:
            grids.broadcast(self._expanded, staged, tile.rows, blocks, row_step=0, block_step=1)
        else:
            values = ub_broadcast.values_as_blocks(self._scratch, staged, rows)
            grids.broadcast(self._expanded, values, rows, blocks * tile.rows // rows, row_step=1, block_step=0)
        self._queue.free_tensor(staged)
        yield self._expanded


class _BlockLoops:
    """One block's loops over its part of the nest."""

    def __init__(self, formula: Formula, nest: Nest, dims: Shape) -> None:
        chip = current_block().host.chip
        self._formula, self._strides, self._dims = formula, nest.strides, dims
        self.tile = tile = _choose_tile(chip, formula, nest, dims)
        self._steps = ((1,) * len(dims) + (tile.rows, tile.columns))[2:]
        # Each tensor changes from tile to tile only in the loops down to this depth.
        tiled = [axis for axis, dim in enumerate(dims) if dim > self._steps[axis]]
        self._depths = [max((axis + 1 for axis in tiled if strides[axis]), default=0) for strides in nest.strides]
        capacity = round_up(tile.rows * tile.pitch, formula.tile_unit)
        max_buffers = max(1, min(2, chip.family.event_ids // len(formula.inputs)))
        self._inputs = [
            _InputLoader(dtype, strides, tile, capacity, max_buffers if depth else 1)
            for dtype, strides, depth in zip(formula.inputs, nest.strides[1:], self._depths[1:], strict=True)
        ]
        self._results = kernel.TQue("VECOUT")
        kernel.TPipe().init_buffer(self._results, 2 if self._depths[0] else 1, formula.output.nbytes(capacity))
        self._body = None if formula.prepare is None else formula.prepare(capacity)

    def run(self, depth: int, tensors: list[GlobalTensor], tile: _TileShape, ready: dict[int, LocalTensor]) -> None:
        with contextlib.ExitStack() as held:
            ready = ready | {
                index: held.enter_context(source.fetched(tensors[index], tile))
                for index, source in enumerate(self._inputs, start=1)
                if self._depths[index] == depth
            }
            if depth == len(self._dims):
                self._finish(tensors[0], [ready[index] for index in sorted(ready)], tile)
                return
            moving = [(tensor, strides[depth]) for tensor, strides in zip(tensors, self._strides, strict=True)]
            for start, length in tiling.tiles(self._dims[depth], self._steps[depth], *moving):
                inner = tile._replace(columns=length) if depth == len(self._dims) - 1 else tile._replace(rows=length)
                views = [tensor[start * stride :] for tensor, stride in moving]
                self.run(depth + 1, views, tile if depth < len(self._dims) - 2 else inner, ready)

    def _finish(self, dst: GlobalTensor, operands: list[LocalTensor], tile: _TileShape) -> None:
        result = self._results.alloc_tensor(self._formula.output)
        if self._body is not None:
            self._body(result, *operands, (tile.rows - 1) * tile.pitch + tile.columns)
        self._results.en_que(result)
        result = self._results.de_que()
        _move_rows(dst, result, tile)
        self._results.free_tensor(result)


@tiling.per_device
def plan(device: Device, formula: Formula, nest: Nest) -> Plan:
    """Plan the kernel. Its tensors are the output, then the inputs, all dense. `can_broadcast` must hold."""
    axis, length = _split(device.chip, formula, nest.dims)

    def elementwise_kernel(*arguments: GlobalTensor | int) -> None:
        tensors = [tensor for tensor in arguments if isinstance(tensor, GlobalTensor)]
        loops = _BlockLoops(formula, nest, tuple(dim for dim in arguments if isinstance(dim, int)))
        loops.run(0, tensors, loops.tile, {})

    shares = [
        BlockShare(tuple(start * strides[axis] for strides in nest.strides), with_axis_length(nest.dims, axis, part))
        for start, part in tiling.pieces(nest.dims[axis], length)
    ]
    sizes = [math.prod(itertools.compress(nest.dims, strides)) for strides in nest.strides]
    return Plan(context_of(device).core_pool, elementwise_kernel, list(zip(formula.types, sizes, strict=True)), shares)


def flat_plan(device: Device, formula: Formula, size: int) -> Plan:
    """Plan the kernel for inputs of the output's shape."""
    return plan(device, formula, Nest((size,), ((1,),) * len(formula.types)))


def launcher(
    formula: Formula, schedule: Plan, out: Tensor, *inputs: Tensor, name: str, op_type: str, reason: str,
    on_host: Callable[[], None] | None = None, on_cores: Callable[[], None] | None = None,
) -> Launcher:  # fmt: skip
    """Build the task. `on_host` computes the values if the formula only moves tiles. `on_cores` replaces the plan."""
    work: Callable[[], None] = lane_tasks.work(formula, schedule, out, inputs, on_cores)
    if formula.prepare is None:
        assert on_host is not None
        work, reason = on_host, f"{reason}; its instructions are not published, so the values come from the host"
    return Launcher(
        name=name, op_type=op_type, engine="AI_VECTOR_CORE", fidelity="tile" if work is on_host else "instruction",
        reason=reason, inputs=inputs, outputs=(out,), cost=plan_cost(out.device, schedule), work=work,
        schedule=formula,
    )  # fmt: skip


def epilogue_cycles(task: Launcher) -> int:
    """The vector work that an elementwise task adds to each core, if it is fused behind a product."""
    out, cost = task.outputs[0], task.cost
    if isinstance(task.schedule, Formula) and task.schedule.behind_cube:
        cost = plan_cost(out.device, flat_plan(out.device, task.schedule.behind_cube, out.size))
    alone, cores = cost.uncached, out.device.chip.vector_cores
    return alone.pipe_cycles.get("V", 0) * min(alone.block_dim, cores) // cores

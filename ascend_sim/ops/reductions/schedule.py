"""The schedule of the reductions, Softmax and the norms. An operator supplies a program over `Rows`.

Each core streams its rows through double buffers, and computes in the accumulator's type. Rows
that fit UB are read once. Longer ones are read again for each fold and for the store, and the steps so far are redone.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import round_up
from ascend_sim.isa.scalars import Bits, to_bits
from ascend_sim.launch.plan import BlockShare, Plan
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.library._tiles import grids
from ascend_sim.library._tiles.combiners import Combiner
from ascend_sim.library._tiles.grids import Call, Grid
from ascend_sim.ops.common import tiling
from ascend_sim.ops.common.placement import Placement
from ascend_sim.ops.reductions.panels import Panel, fill_padding
from ascend_sim.ops.reductions.row_tiling import STATISTICS, Extent, RowProgram, RowTiling, Strides, last_piece
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost, Launcher, plan_work
from ascend_sim.runtime.tensor import Tensor


class _RowOperand(NamedTuple):
    tensor: GlobalTensor
    strides: Strides

    @property
    def line_stride(self) -> int:
        return max(self.strides.row, self.strides.element)


_GROUPS, _ROWS, _ELEMENTS = range(3)  # the fields of Strides


def _walk(
    operands: list[_RowOperand], axis: int, count: int, step: int, minimum: int
) -> Iterator[tuple[list[_RowOperand], int]]:
    """Yield the operands and the length of each tile along one axis."""
    last = last_piece(count, step, minimum)
    moving = [(tensor, strides[axis]) for tensor, strides in operands if strides[axis]]

    def at(start: int) -> list[_RowOperand]:
        return [_RowOperand(tensor[start * strides[axis] :], strides) for tensor, strides in operands]

    for start, length in tiling.tiles(count - last, step, *moving):
        yield at(start), length
    if last:
        yield at(count - last), last


class _BlockBuffers:
    """Owns one block's buffers, and loads and stores its tiles."""

    def __init__(self, layout: RowTiling, rows: int, workspace: GlobalTensor) -> None:
        self.layout, self.tile = layout, layout.tile(rows)
        program, wide, room = layout.program, layout.wide, layout.buffers(self.tile)
        self._inbound, self._outbound = kernel.TQue("VECIN"), kernel.TQue("VECOUT")
        depth = 1 if program.in_strips and not layout.in_lines else 2
        kernel.TPipe().init_buffer(self._inbound, depth, program.source.nbytes(room.tile))
        kernel.TPipe().init_buffer(self._outbound, min(depth, self.tile.output_buffers), layout.result_bytes(room))
        self.convert = layout.casts.prepare(room.tile)
        self.widened = None if program.source is wide else kernel.alloc(wide, room.tile)
        self.spare = kernel.alloc(wide, room.spare)
        self.piece, self.constant, *self.statistics = (kernel.alloc(wide, room.statistic) for _ in range(STATISTICS))
        self.parameters = [kernel.alloc(wide, room.parameter) for _ in program.parameters]
        self.fold = layout.fold(wide, self.tile.rows, self.spare, workspace)
        self.has_whole_rows = self.tile.length == layout.length

    @contextlib.contextmanager
    def fetched(self, source: _RowOperand, panel: Panel, into: LocalTensor | None) -> Iterator[LocalTensor]:
        """Load a panel, and convert it to the accumulator's type in `into`. With None, yield the queue's buffer."""
        staged = self._inbound.alloc_tensor(dtype_of(source.tensor))
        panel.load(staged, source.tensor, source.line_stride)
        self._inbound.en_que(staged)
        staged = self._inbound.de_que()
        if into is None:
            yield staged
        else:
            self.assign(into, staged, panel.size)
        self._inbound.free_tensor(staged)
        if into is not None:
            yield into

    def fetch_parameter(self, index: int, source: _RowOperand, panel: Panel) -> None:
        with self.fetched(source, panel, self.parameters[index]):
            pass

    def add(self, x: LocalTensor, addend: _RowOperand, panel: Panel) -> None:
        with self.fetched(addend, panel, None) as staged:
            if self.widened is None:
                kernel.add(x, x, staged, panel.size)
                return
            self.convert(self.spare, staged, panel.size)
            kernel.add(x, x, self.spare, panel.size)
            if self.layout.program.addend == "rounded":
                self.convert(staged, x, panel.size)
                self.convert(x, staged, panel.size)

    def assign(self, dst: LocalTensor, src: LocalTensor, count: int) -> None:
        if dtype_of(dst) is dtype_of(src):
            kernel.data_copy(dst, src, round_up(count, grids.per_block(dtype_of(dst))))
        else:
            self.convert(dst, src, count)

    @contextlib.contextmanager
    def stored(self, target: _RowOperand, panel: Panel) -> Iterator[LocalTensor]:
        """Yield a buffer to fill, and store it on exit."""
        result = self._outbound.alloc_tensor(dtype_of(target.tensor))
        yield result
        self._outbound.en_que(result)
        result = self._outbound.de_que()
        panel.store(target.tensor, result, target.line_stride)
        self._outbound.free_tensor(result)


class Statistic:
    """A value for each row of a tile. Its methods change it in place, and return it."""

    def __init__(self, tensor: LocalTensor, count: int, constant: LocalTensor) -> None:
        self.tensor, self._count, self._constant = tensor, count, constant

    def map(self, call: Call) -> Statistic:
        call(self.tensor, self.tensor, self._count)
        return self

    def apply(self, call: Call, other: Statistic | float) -> Statistic:
        call(self.tensor, self.tensor, self._operand(other), self._count)
        return self

    def assign(self, other: Statistic) -> Statistic:
        kernel.muls(self.tensor, other.tensor, 1, self._count)
        return self

    def invert(self) -> Statistic:
        """Uses Div, since the chips' Reciprocal is imprecise."""
        kernel.div(self.tensor, self._operand(1), self.tensor, self._count)
        return self

    def _operand(self, value: Statistic | float) -> LocalTensor:
        if isinstance(value, Statistic):
            return value.tensor
        kernel.duplicate(self._constant, Bits(to_bits(value, dtype_of(self._constant))), self._count)
        return self._constant


class _Piece(NamedTuple):
    """The part of a tile's rows that is in UB."""

    x: LocalTensor
    panel: Panel
    operands: list[_RowOperand]


class Rows:
    """The rows of one tile, which a program changes step by step. A statistic must not change once it is applied."""

    def __init__(self, core: _BlockBuffers, operands: list[_RowOperand], count: int) -> None:
        self._core, self._layout, self._operands, self._count = core, core.layout, operands, count
        self._input = len(core.layout.program.outputs)
        self._steps: list[Callable[[LocalTensor, _Piece], None]] = []
        self._free = iter(core.statistics)
        self._stores = iter(range(core.layout.program.stores))
        self._targets = iter(operands[core.layout.program.stores : self._input])
        self._held: _Piece | None = None
        self.length = core.layout.length

    def run(self) -> None:
        program = self._layout.program
        with contextlib.ExitStack() as stack:
            if self._core.has_whole_rows:
                self._held = stack.enter_context(self._fetched(self._operands, self.length))
            program.body(self, *program.constants)

    def map(self, call: Call) -> None:
        self._steps.append(lambda dst, piece: call(dst, piece.x, piece.panel.size))

    def apply(self, call: Call, statistic: Statistic) -> None:
        self._combine(call, lambda piece: self._core.fold.broadcast(statistic.tensor, self._count))

    def apply_parameter(self, call: Call, index: int) -> None:
        core, unit = self._core, self._layout.unit

        def operand(piece: _Piece) -> Grid:
            source = piece.operands[self._input + 1 + index]
            if source.strides.row:
                core.fetch_parameter(index, source, Panel(self._count, unit, unit))
                return Grid(core.parameters[index], unit, 0)
            if not core.has_whole_rows:
                core.fetch_parameter(index, source, piece.panel._replace(lines=1))
            return Grid(core.parameters[index], 0)

        self._combine(call, operand)

    def fold(self, combiner: Combiner, of: Call | None = None) -> Statistic:
        """Reduce the rows, or the one-source call `of` applied to them."""
        core, layout, result = self._core, self._layout, next(self._free)
        count = self._count * core.fold.lanes(layout.wide) if layout.in_lines else layout.panel(self._count, 1).pitch
        if not core.has_whole_rows:
            kernel.duplicate(result, combiner.identity(layout.wide), count)
        for x, panel, _ in self._pieces():
            if of is not None:
                of(core.spare, x, panel.size)
            core.fold.fold(
                combiner, result if core.has_whole_rows else core.piece, x if of is None else core.spare, panel
            )
            if not core.has_whole_rows:
                combiner.call(result, result, core.piece, count)
        core.fold.finish(combiner, result, self._count)
        return Statistic(result, count, core.constant)

    def store(self) -> None:
        """Write the rows to the next output. If a step is pending, they cannot be used afterwards."""
        core, is_padded = self._core, self._layout.stored_length != self.length
        last = self._steps.pop() if self._steps and core.widened is None and not is_padded else None
        output = next(self._stores)
        for piece in self._pieces():
            with core.stored(piece.operands[output], piece.panel) as result:
                if is_padded:  # the last row's padding was read from beyond the input
                    fill_padding(piece.x, piece.panel, 0)
                if last is None:
                    core.assign(result, piece.x, piece.panel.size)
                else:
                    last(result, piece)

    def emit(self, statistic: Statistic) -> None:
        """Write the next of the program's `statistics`."""
        core, panel = self._core, Panel(1, self._count, self._layout.unit)
        if self._layout.in_lines:  # statistics are contiguous, so only the last tile's can be ragged
            panel = panel._replace(unit=self._count)
        with core.stored(next(self._targets), panel) as result:
            core.assign(result, core.fold.packed(statistic.tensor, self._count), panel.size)

    def _combine(self, call: Call, operand: Callable[[_Piece], Grid]) -> None:
        def step(dst: LocalTensor, piece: _Piece) -> None:
            lines, pitch = piece.panel.lines, piece.panel.pitch
            grids.combine(call, Grid(dst, pitch), Grid(piece.x, pitch), operand(piece), lines, pitch)

        self._steps.append(step)

    @contextlib.contextmanager
    def _fetched(self, operands: list[_RowOperand], length: int) -> Iterator[_Piece]:
        panel = self._layout.panel(self._count, length)
        with self._core.fetched(operands[self._input], panel, self._core.widened) as x:
            if self._layout.program.addend:
                self._core.add(x, operands[-1], panel)
            yield _Piece(x, panel, operands)

    def _pieces(self) -> Iterator[_Piece]:
        """Yield the rows piece by piece, with the pending steps applied."""
        if self._held is not None:
            yield self._stepped(self._held)
            self._steps.clear()
            return
        step = self._core.tile.length
        for operands, length in _walk(self._operands, _ELEMENTS, self.length, step, self._layout.min_length):
            with self._fetched(operands, length) as piece:
                yield self._stepped(piece)

    def _stepped(self, piece: _Piece) -> _Piece:
        for step in self._steps:
            step(piece.x, piece)
        return piece


class RowSchedule(NamedTuple):
    plan: Plan
    stored_length: int
    stalls: tuple[tuple[str, float], ...]

    def cost(self, device: Device) -> Cost:
        return Cost(device.chip, self.plan.demand._replace(stalls=self.stalls))


@tiling.per_device
def schedule(device: Device, program: RowProgram, extent: Extent) -> RowSchedule:
    """`extent.needs_transposing` must not hold, and a program with parameters takes only the last axis."""
    layout = RowTiling(device.chip, program, extent)
    described, parts = layout.operands(), layout.shares()

    def rows_kernel(*arguments: GlobalTensor | int) -> None:
        *tensors, workspace = (tensor for tensor in arguments if isinstance(tensor, GlobalTensor))
        groups, rows = (count for count in arguments if isinstance(count, int))
        operands = [_RowOperand(tensor, strides) for tensor, (_, _, strides) in zip(tensors, described, strict=True)]
        core = _BlockBuffers(layout, rows, workspace)
        for index, source in enumerate(operands[len(program.outputs) + 1 :]):
            if core.has_whole_rows and not source.strides.row:
                core.fetch_parameter(index, source, layout.panel(1, layout.length))
        for group, _ in _walk(operands, _GROUPS, groups, 1, 1):
            for tile, count in _walk(group, _ROWS, rows, core.tile.rows, layout.min_rows):
                Rows(core, tile, count).run()

    room = layout.fold.workspace_bytes_per_row * max(
        layout.tile(rows).rows for rows in {rows for _, (_, rows) in parts}
    )
    shares = [
        BlockShare(
            (*(group * strides.group + row * strides.row for _, _, strides in described), index * room), (groups, rows)
        )
        for index, ((group, groups), (row, rows)) in enumerate(parts)
    ]
    sizes = [(dtype, size) for dtype, size, _ in described]
    sizes.append((dtypes.UINT8, room * len(parts)))
    plan = Plan(context_of(device).core_pool, rows_kernel, sizes, shares, workspaces=1)
    stalls = (("ragged_row_cycles", max(rows for _, (_, rows) in parts)),) if layout.has_ragged_ends else ()
    return RowSchedule(plan, layout.stored_length, stalls)


def launcher(
    found: RowSchedule, outputs: tuple[Tensor, ...], inputs: tuple[Tensor, ...], placement: Placement, name: str
) -> Launcher:
    return Launcher(
        name=name, op_type=placement.vendor_op, engine=placement.engine, fidelity="instruction",
        reason=placement.reason, inputs=inputs, outputs=outputs,
        cost=found.cost(inputs[0].device), work=plan_work(found.plan, (*outputs, *inputs)),
    )  # fmt: skip

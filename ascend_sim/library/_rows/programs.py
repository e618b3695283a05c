"""Runs a program over the rows of a caller's tensors."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ascend_sim import micro
from ascend_sim.dtypes import FLOAT32, dtype_of
from ascend_sim.integers import round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, has_registers, refusal, vector_loop
from ascend_sim.library._common.routines import current_call
from ascend_sim.library._rows import in_registers, in_tiles
from ascend_sim.library._rows.layout import NZ_WIDTH, Columns, Layout, Lines, Operand, PerRow
from ascend_sim.library._tiles.grids import per_block
from ascend_sim.micro._purity import Immutable

Rows = Any
"""The `Rows` of `in_tiles` or of `in_registers`."""


class Program(Immutable):
    """`body(rows, *operands, *constants)`, and the number of statistics that it holds at once."""

    def __init__(self, body: Callable[..., None], statistics: int, is_for_tiles: bool) -> None:
        self.body, self.statistics, self.is_for_tiles = body, statistics, is_for_tiles


def program(statistics: int, *, is_for_tiles: bool = False) -> Callable[[Callable[..., None]], Program]:
    """A program that works on ranges of columns is only for tiles."""
    return lambda body: Program(body, statistics, is_for_tiles)


def layout_of(src: LocalTensor, rows: int, pitch: int, length: int, *, nz_rows: int = 0) -> Layout:
    """Check a caller's extents."""
    block, name = current_block(), current_call().name
    dtype = dtype_of(block.operand(src, LocalTensor))
    rows, pitch = whole(rows, "the number of rows"), whole(pitch, "the padded length of a row")
    unit = NZ_WIDTH if nz_rows else per_block(dtype)
    if rows == 1 and not nz_rows:  # no row follows, so programs need not pad it
        pitch = round_up(pitch, unit)
    if pitch % unit:
        why = "in the NZ format" if nz_rows else f"or {BLOCK_BYTES} bytes"
        raise refusal(
            f"a row of {name} must be padded to a multiple of {unit} elements, {why}, not {pitch}", "misaligned"
        )
    if dtype.nbytes(max(rows, nz_rows) * pitch) > 2 * block.host.chip.ub_bytes:
        raise refusal(f"the {rows} rows of {pitch} elements of {name} are more than UB holds", "out-of-bounds")
    return Layout(rows, whole(length, "the length of a row", pitch), pitch, nz_rows)


def optional(kind: Callable[..., Operand], tensor: LocalTensor | None, *details: Any) -> Operand | None:
    return None if tensor is None else kind(tensor, *details)


@micro.vector_function
def _in_registers(
    program: Program, layout: Layout, tensors: tuple[LocalTensor | None, ...], kinds: tuple[Hashable, ...],
    constants: tuple[Hashable, ...], lengths: tuple[int, ...],
) -> None:  # fmt: skip
    operands: list[Operand | None] = []
    steps = []
    for tensor, kind in zip(tensors, kinds, strict=True):
        if tensor is None or kind == Columns.__name__:
            operands.append(optional(Columns, tensor))
        else:
            operand = Lines(tensor) if kind == Lines.__name__ else PerRow(tensor, bool(kind))
            operands.append(operand)
            steps.append((tensor, operand.step if isinstance(operand, PerRow) else layout.row_step))
    rows = in_registers.Rows(layout, lengths)
    for row in vector_loop(layout.rows, *steps):
        rows.row = row
        program.body(rows, *operands, *constants)


def run(
    program: Program, layout: Layout, operands: Sequence[Operand | None], *constants: Hashable,
    scratch: LocalTensor | None, limit: int, tiles: int | None = None, lengths: tuple[int, ...] = (),
) -> None:  # fmt: skip
    """`limit` is the most scratch space that the vendor's call can use.

    By default the program has one tile, which lies in the first operand if that is float32. `lengths` are those of any
    folds over part of a row.
    """
    block = current_block()
    types = [dtype_of(block.operand(each.tensor, LocalTensor)) for each in operands if each is not None]
    if not (layout.rows and layout.length):
        return
    if has_registers() and not program.is_for_tiles:
        tensors = tuple(None if each is None else each.tensor[0:] for each in operands)  # a view each, for its own step
        kinds = tuple(each.fills_block if isinstance(each, PerRow) else type(each).__name__ for each in operands)
        _in_registers(program, layout, tensors, kinds, constants, lengths)
        return
    tiles = int(types[0] is not FLOAT32) if tiles is None else tiles
    applied = (dtype_of(each.tensor) for each in operands[2:] if isinstance(each, Lines | Columns))
    unit = max(map(per_block, (FLOAT32, *applied)))
    rows = in_tiles.Rows(layout, Scratch(scratch), limit, tiles, program.statistics, unit)
    for _ in rows.batches():
        program.body(rows, *operands, *constants)

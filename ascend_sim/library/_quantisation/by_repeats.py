"""The steps of a quantisation by tensor-level calls, in as large pieces as the scratch space holds."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import dtypes
from ascend_sim.dtypes import FLOAT16, FLOAT32, DType, dtype_of
from ascend_sim.integers import pieces, round_up
from ascend_sim.isa import scalars
from ascend_sim.isa.scalars import Bits
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, ordered
from ascend_sim.library._quantisation.steps import Sharing, Step
from ascend_sim.library._tiles import elements, grids
from ascend_sim.library._tiles.grids import Grid, per_block

_GRANULE = 64  # whole blocks of every type


def _convert(dst: LocalTensor, src: LocalTensor, count: int) -> None:
    if dtype_of(src) is dtypes.UINT64:  # its low word is a float32
        elements.pack(dst, Grid(src.view(FLOAT32), 0), 1, 2 * count, elements.EVEN)
    else:
        ordered.cast(dst, src, "RINT" if dtype_of(dst) is dtypes.BFLOAT16 else "NONE", count)


def _apply(dst: Grid, src: Grid, work: Grid, rows: int, width: int, steps: Sequence[Step]) -> None:
    """With several rows, the three have the same pitch."""
    count, x = (rows - 1) * work.pitch + width, src.tensor
    if dtype_of(x).bits <= 8 and dtype_of(work.tensor) is FLOAT32:
        x = dst.tensor.view(FLOAT16)
        _convert(x, src.tensor, count)
    if dtype_of(x) is not dtype_of(work.tensor):
        _convert(work.tensor, x, count)
        x = work.tensor
    for op, operand in steps:
        if isinstance(operand, Bits):
            getattr(ordered, f"{op}s")(work.tensor, x, operand, count)
        else:
            grids.combine(getattr(ordered, op), work, Grid(x, work.pitch), Grid(operand, 0), rows, width)
        x = work.tensor
    if dtype_of(dst.tensor) is not dtype_of(x):
        _convert(dst.tensor, x, count)


def _by_scalars(
    dst: Grid, src: Grid, rows: int, width: int, steps: Sequence[Step], sharing: Sharing, working: DType,
    scratch: LocalTensor | None,
) -> None:  # fmt: skip
    """For values that are shared along a row. The scalar unit reads each."""
    elements.hand_over("V_S")
    for row in range(rows):
        for number, (at, count) in enumerate(pieces(width, sharing.columns or width)):
            values = [x if isinstance(x, Bits) else x.get_value(sharing.start(row) + number) for _, x in steps]
            own = [Step(op, Bits(scalars.to_bits(x, working))) for (op, _), x in zip(steps, values, strict=True)]
            run(Grid(dst.at(row, at), 0), Grid(src.at(row, at), 0), 1, count, own, Sharing(0, 1, 0), working, scratch)
    elements.hand_over("S_V")


def run(
    dst: Grid, src: Grid, rows: int, width: int, steps: Sequence[Step], sharing: Sharing, working: DType,
    scratch: LocalTensor | None,
) -> None:  # fmt: skip
    tensors = {op: operand for op, operand in steps if not isinstance(operand, Bits)}
    if tensors and sharing.columns != 1:
        _by_scalars(dst, src, rows, width, steps, sharing, working, scratch)
        return
    foreign, in_dst = [op for op in tensors if dtype_of(tensors[op]) is not working], dtype_of(dst.tensor) is working
    step, batch, converted, spare = width, rows if dst.pitch == src.pitch else 1, {}, None
    if buffers := len(foreign) + (not in_dst):
        space = Scratch(scratch)
        room = space.size // working.nbytes(1)
        if buffers * round_up(width, per_block(working)) > room:
            step, batch = min(max(room // buffers // _GRANULE, 1) * _GRANULE, width), 1
        converted = {op: space.take(working, step) for op in foreign}
        if not in_dst:
            batch = min(batch, max(space.size // working.nbytes(src.pitch or 1), 1))
            spare = space.take(working, (batch - 1) * src.pitch + step)
    for first, group in pieces(rows, sharing.rows or rows):
        for at, count in pieces(width, step):
            parts = {op: values[sharing.start(first) + at :] for op, values in tensors.items()}
            for op, buffer in converted.items():
                _convert(buffer, parts[op], count)
            own = [Step(op, (parts | converted).get(op, operand)) for op, operand in steps]
            for row, number in pieces(group, batch):
                out, x = (Grid(grid.at(first + row, at), grid.pitch) for grid in (dst, src))
                _apply(out, x, out if spare is None else Grid(spare, src.pitch), number, count, own)

"""On a chip with no Fixpipe, the vector unit puts a tile's bias in L0C, and takes its sums out, through scratch UB."""

from __future__ import annotations

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.enums import Memory
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, refusal
from ascend_sim.library._matmul import results
from ascend_sim.library._matmul.memories import hand_over
from ascend_sim.library._matmul.problems import Place, Problem, Tile
from ascend_sim.library._matmul.records import SIDE, c0_of
from ascend_sim.library._matmul.results import Output


def require(holds: object, what: str) -> None:
    if not holds:
        raise refusal(f"on {current_block().host.chip.name}, the simulator's Matmul has no {what}", "unsupported")


def put_bias(p: Problem, bias: Place, tile: Tile, sums: LocalTensor, pitch: int) -> None:
    row, strips = bias.here()[tile.column :], ceil_div(tile.columns, SIDE)
    require(dtype_of(row) is p.types.sums, f"bias of {dtype_of(row)}")
    space = Scratch(p.scratch).take(p.types.sums, strips * SIDE)
    kernel.pipe_barrier("ALL")
    kernel.data_copy(space, row, round_up(tile.columns, c0_of(p.types.sums)))
    kernel.pipe_barrier("ALL")
    for first in range(0, pitch, SIDE):
        kernel.broad_cast_vec_to_mm(sums[first * SIDE :], space, strips, 1, 0, pitch // SIDE - 1)
    hand_over("V_M")


def drain(p: Problem, tile: Tile, out: Output, sums: LocalTensor, src_pitch: int) -> None:
    kind, (start, pitch) = p.types.c, results.placement(p, tile, out.place.memory, out.pitch)
    dst, c0, is_scaled = (
        out.place.here()[start:],
        c0_of(kind.dtype),
        kind.dtype.bits < 32 and p.types.sums is dtypes.INT32,
    )
    require(kind.dtype.bits >= 16 and not isinstance(out.scale, Place), "8-bit results, nor a scale for each column")
    require(kind.format != "COLUMN_MAJOR" and out.copy_out is None, "COLUMN_MAJOR results, nor a callback for C")
    require(
        kind.format == "NZ" or not (pitch % c0 or tile.columns % c0),
        "ND result unless its rows are multiples of 32 bytes",
    )
    require(out.place.memory is not Memory.L1, "results in L1")
    if is_scaled and out.scale is None:
        raise refusal(f"converting sums to {kind.dtype} takes a scale; call SetQuantScalar", "quantisation")
    mode = kernel.DataCopyEnhancedParams(
        "BLOCK_MODE_MATRIX", "DEQ16" if is_scaled else "DEQ_NONE", out.scale if isinstance(out.scale, int) else 0,
        is_relu=p.config.enable_relu,
    )  # fmt: skip
    scratch, strip = Scratch(p.scratch, kind.dtype.nbytes(src_pitch * SIDE)), src_pitch * SIDE
    most = min(scratch.size // kind.dtype.nbytes(strip), ceil_div(tile.columns, SIDE))
    space = scratch.take(kind.dtype, most * strip)
    if out.atomic:
        results.ATOMICS[out.atomic](kind.dtype)
    for first in range(0, tile.columns, most * SIDE):
        columns = range(first, min(first + most * SIDE, tile.columns), SIDE)
        kernel.pipe_barrier("V")
        bursts = kernel.DataCopyParams(len(columns), src_pitch // SIDE, 0, 0)
        kernel.data_copy_enhanced(space, sums[first * src_pitch :], bursts, mode)
        kernel.pipe_barrier("V")
        hand_over("V_MTE3")
        for column in columns:
            blocks, gap = ceil_div(min(SIDE, tile.columns - column), c0), SIDE if kind.format == "NZ" else pitch
            rows = kernel.DataCopyParams(tile.rows, blocks, SIDE // c0 - blocks, gap // c0 - blocks)
            kernel.data_copy(
                dst[column * (pitch if kind.format == "NZ" else 1) :], space[(column - first) * src_pitch :], rows
            )
        hand_over("MTE3_V")
    kernel.pipe_barrier("V")
    if out.atomic:
        kernel.set_atomic_none()

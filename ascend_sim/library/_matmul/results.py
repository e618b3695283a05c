"""Where a tile of C goes, and the Fixpipe calls that take it there."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ascend_sim import dtypes, kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import round_up
from ascend_sim.isa import cube
from ascend_sim.isa.enums import Memory
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import KernelTensor, LocalTensor
from ascend_sim.library._common import refusal
from ascend_sim.library._matmul.problems import Place, Problem, Tile
from ascend_sim.library._matmul.records import SIDE, MatmulTypes, c0_of

ATOMICS = {1: kernel.set_atomic_add, 2: kernel.set_atomic_max, 3: kernel.set_atomic_min}
_HALVES = {"SPLIT_M": 1, "SPLIT_N": 2}  # Fixpipe's dual_dst_ctl
CopyOut = Callable[[KernelTensor, LocalTensor, Tile, Any], None]
"""Given the tile's place in C, its sums, the tile and the Fixpipe params that would move it, it moves the tile."""


class Output(NamedTuple):
    place: Place
    pitch: int | None
    """C's elements in a row, or rows in a strip. With None, each tile is written whole at the start."""
    atomic: int = 0
    scale: int | Place | None = None
    sub_block: int = 0
    copy_out: CopyOut | None = None

    def after(self, elements: int) -> Output:
        return self._replace(place=self.place.after(elements))


def strip_width(p: Problem) -> int:
    return SIDE // 2 if p.config.is_enable_channel_split else max(SIDE, c0_of(p.types.c.dtype))


def pitch_for(p: Problem, rows: int, columns: int, *, is_padded: bool) -> int:
    """The pitch of a C of this shape. `is_padded` asks for whole blocks, or with NZ whole fractals."""
    kind = p.types.c
    if kind.format == "NZ":
        return round_up(rows, SIDE) if is_padded or p.config.is_enable_channel_split else rows
    length = rows if kind.format == "COLUMN_MAJOR" else columns
    return round_up(length, c0_of(kind.dtype)) if kind.format == "ND_ALIGN" or is_padded else length


def placement(p: Problem, tile: Tile, memory: Memory, pitch: int | None) -> tuple[int, int]:
    """The offset of the tile's first element, and its pitch."""
    form, halves = p.types.c.format, _HALVES.get(p.config.policy, 0)
    row, column = tile.row // (1 + (halves == 1)), tile.column // (1 + (halves == 2))
    if pitch is None:
        rows = round_up(tile.rows, SIDE) // (1 + (halves == 1)) if form == "NZ" else tile.rows
        columns = round_up(tile.columns, 2 * SIDE) // 2 if halves == 2 else tile.columns
        return 0, rows if form == "NZ" else pitch_for(p, rows, columns, is_padded=memory is not Memory.GM)
    if form == "NZ":
        return column * pitch + row * strip_width(p), pitch
    return column * pitch + row if form == "COLUMN_MAJOR" else row * pitch + column, pitch


def end_of(p: Problem, tile: Tile, memory: Memory, pitch: int | None) -> int:
    """The offset after the tile's last element."""
    start, pitch = placement(p, tile, memory, pitch)
    if p.types.c.format == "NZ":
        width = strip_width(p)
        return start + (round_up(tile.columns, width) - width) * pitch + tile.rows * width
    lines, length = (tile.columns, tile.rows) if p.types.c.format == "COLUMN_MAJOR" else (tile.rows, tile.columns)
    return start + (lines - 1) * pitch + length


def quant_mode(chip: Chip, types: MatmulTypes, scale: int | Place | None) -> str:
    """A scale that the types have no use for is ignored, as the vendor's library does."""
    plain, scaled = (cube.conversion(chip, types.sums, types.c.dtype, scaled=each) for each in (False, True))
    if scaled and scale is not None and (types.a.dtype.bits <= 8 or not plain):
        return "V" * isinstance(scale, Place) + scaled
    if not plain:
        what = f"{types.sums} sums to {types.c.dtype}"
        if scaled:
            raise refusal(f"converting {what} takes a scale; call SetQuantScalar or SetQuantVector", "quantisation")
        raise refusal(f"on {chip.name}, no Fixpipe converts {what}", "unsupported")
    return plain


def _calls(p: Problem, tile: Tile, out: Output, pitch: int) -> Iterator[tuple[int, int, int, str, int]]:
    """For each call: its offset in C, its first column and their number, its layout, and `dst_stride`."""
    form, chip = p.types.c.format, current_block().host.chip
    if form != "NZ":
        columns = round_up(tile.columns, 2 * SIDE) if p.config.policy == "SPLIT_N" else tile.columns
        yield 0, 0, columns, "COLUMN_MAJOR" if form == "COLUMN_MAJOR" else "ROW_MAJOR", pitch
        return
    width = strip_width(p)
    stride = pitch * width // (1 if cube.has(chip, "element_nz_stride") else c0_of(p.types.c.dtype))
    whole = round_up(tile.columns, min(width, SIDE))
    if whole > tile.columns and out.place.memory is Memory.GM and width >= SIDE:  # the padding has no values to store
        whole = tile.columns // width * width
        yield whole * pitch, whole, tile.columns - whole, "ROW_MAJOR", width
    if whole:
        yield 0, 0, whole, "NZ", stride


def drain(
    p: Problem, tile: Tile, out: Output, sums: LocalTensor, src_pitch: int, scales: LocalTensor | None, unit_flag: int
) -> None:  # fmt: skip
    chip, (start, pitch) = current_block().host.chip, placement(p, tile, out.place.memory, out.pitch)
    dst, halves = out.place.here()[start:], _HALVES.get(p.config.policy, 0)
    if dtype_of(dst) is not p.types.c.dtype:
        raise refusal(f"C is {p.types.c.dtype}, but this tensor is {dtype_of(dst)}")
    common: dict[str, Any] = {
        "relu_en": p.config.enable_relu, "quant_pre": quant_mode(chip, p.types, out.scale), "unit_flag": unit_flag,
        "deq_scalar": out.scale if isinstance(out.scale, int) else None,
        "is_channel_split": p.config.is_enable_channel_split,
    }  # fmt: skip
    kind = kernel.FixpipeParamsV220
    if cube.has(chip, "fixpipe_3510"):
        kind = kernel.FixpipeParamsArch3510
        common |= {"dual_dst_ctl": halves, "sub_block_id": 0 if halves else out.sub_block}
    if out.atomic:
        ATOMICS[out.atomic](p.types.c.dtype)
    rows = round_up(tile.rows, 2) if halves == 1 else tile.rows
    for offset, first, columns, layout, stride in _calls(p, tile, out, pitch):
        params = kind(columns, rows, src_pitch, stride, **common)
        if out.copy_out is not None:
            out.copy_out(dst, sums.view(dtypes.INT8), tile, params)
        else:
            kernel.fixpipe(
                dst[offset:], sums[first * src_pitch :], params, layout, None if scales is None else scales[first:]
            )
    if out.atomic:
        kernel.set_atomic_none()

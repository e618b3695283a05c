"""Four ways to reduce each row of a tile to a statistic, and to broadcast it back.

A row is the elements reduced together: a line of the tile if the last axis is reduced, otherwise a column.
"""

from __future__ import annotations

import abc
import functools

from ascend_sim import dtypes, kernel, micro
from ascend_sim.chips import Family
from ascend_sim.dtypes import DType
from ascend_sim.integers import ceil_div
from ascend_sim.isa import catalogue
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.library._common import ordered
from ascend_sim.library._tiles import grids
from ascend_sim.library._tiles.combiners import Combiner, RegisterFold
from ascend_sim.library._tiles.grids import BLOCKS_PER_REPEAT, WORDS_PER_BLOCK, Grid, per_block, per_repeat
from ascend_sim.ops.common import ub_broadcast
from ascend_sim.ops.reductions.panels import Panel, fill_padding

_BLOCK_BITS = BLOCK_BYTES.bit_length() - 1


@micro.vector_function
def _halve_in_registers(dst: LocalTensor, src: LocalTensor, op: str, lines: int, width: int, dst_pitch: int) -> None:
    """Like `grids.halve` down to one register, in the same order, but with no call or store per level."""
    lanes = REGISTER_BYTES // 4
    every, tail = micro.create_mask(src.dtype), micro.update_mask(src.dtype, width % lanes)
    fold = RegisterFold(op, dtypes.FLOAT32, ceil_div(width, lanes), every, tail if width % lanes else None)

    def load(start: int, register: micro.RegTensor, index: int) -> None:
        micro.load_align(register, src[start + index * lanes :])

    for line in range(lines):
        micro.store_align(dst[line * dst_pitch :], fold(functools.partial(load, line * width)), every)


class Fold(abc.ABC):
    """Reduces tiles of up to `rows` rows. `spare` holds half a tile, plus a repeat per line or one more line."""

    ub_bytes_per_row = 0
    workspace_bytes_per_row = 0

    def __init__(self, dtype: DType, rows: int, spare: LocalTensor, workspace: GlobalTensor) -> None:
        self._type, self._spare, self._workspace = dtype, spare, workspace
        self._allocate(rows)

    def _allocate(self, rows: int) -> None:  # noqa: B027
        pass

    @staticmethod
    def lanes(dtype: DType) -> int:
        """The elements that one row's statistic takes."""
        return 1

    @abc.abstractmethod
    def fold(self, combiner: Combiner, dst: LocalTensor, x: LocalTensor, panel: Panel) -> None:
        """Reduce `x` into `dst`. Results for pieces of the same rows combine elementwise before `finish`."""

    def finish(self, combiner: Combiner, statistic: LocalTensor, rows: int) -> None:  # noqa: B027
        pass

    @abc.abstractmethod
    def broadcast(self, statistic: LocalTensor, rows: int) -> Grid:
        """Broadcast `statistic` to the tile's shape."""

    def packed(self, statistic: LocalTensor, rows: int) -> LocalTensor:
        """Return `statistic` with one element per row."""
        return statistic

    def _to_repeats(self, combiner: Combiner, x: LocalTensor, panel: Panel) -> tuple[Grid, int]:
        """Fold each line to one repeat or less. Return the lines and their width."""
        lanes = per_repeat(self._type)
        fill_padding(x, panel, combiner.identity(self._type))
        if current_block().host.chip.family.has_micro_api and self._type is dtypes.FLOAT32 and panel.pitch > 2 * lanes:
            pitch = panel.pitch if x is self._spare else lanes
            _halve_in_registers(self._spare, x, combiner.register_op, panel.lines, panel.pitch, pitch)
            return Grid(self._spare, pitch), lanes
        folded = grids.halve(combiner.call, self._spare, Grid(x, panel.pitch), panel.lines, panel.pitch, lanes)
        return folded, min(lanes, panel.pitch)


class Columns(Fold):
    """Reduces columns by combining lines, so a statistic is a line."""

    def fold(self, combiner: Combiner, dst: LocalTensor, x: LocalTensor, panel: Panel) -> None:
        folded = grids.halve(combiner.call, self._spare, Grid(x, panel.size), 1, panel.size, panel.pitch)
        kernel.data_copy(dst, folded.tensor, panel.pitch)

    def broadcast(self, statistic: LocalTensor, rows: int) -> Grid:
        return Grid(statistic, 0)


class Lines(Fold):
    """Reduces lines with the whole-repeat reduction instructions, and broadcasts with Brcb."""

    ub_bytes_per_row = BLOCK_BYTES

    @staticmethod
    def is_supported(family: Family, combiner: Combiner, dtype: DType, *, broadcasts: bool) -> bool:
        instructions = catalogue.tensor_instructions(family.instruction_set)
        return all(dtype in instructions.get(name, ()) for name in [combiner.instruction, *["brcb"] * broadcasts])

    def _allocate(self, rows: int) -> None:
        self._blocks = kernel.alloc("uint8", ub_broadcast.value_bytes(rows)).view(self._type)

    def fold(self, combiner: Combiner, dst: LocalTensor, x: LocalTensor, panel: Panel) -> None:
        assert combiner.reduce_repeat is not None
        folded, width = self._to_repeats(combiner, x, panel)
        for line, repeats in grids.repeat_batches(panel.lines):
            combiner.reduce_repeat(dst[line:], folded.at(line, 0), width, repeats, 1, 1, folded.stride)

    def broadcast(self, statistic: LocalTensor, rows: int) -> Grid:
        kernel.brcb(self._blocks, statistic, ceil_div(rows, BLOCKS_PER_REPEAT))
        return Grid(self._blocks, per_block(self._type), 0)


class RotatedLines(Fold):
    """Reduces lines without those instructions, or Gather. Only a copy from global memory can then cross lanes.

    Each line is folded to one block, which is written out twice in a row and read back in every rotation. Combining
    the rotations leaves the same bits in all lanes, so a statistic is a block.
    """

    ub_bytes_per_row = BLOCK_BYTES + REGISTER_BYTES
    workspace_bytes_per_row = 2 * BLOCK_BYTES
    lanes = staticmethod(per_block)

    def _allocate(self, rows: int) -> None:
        self._outbound, self._inbound = kernel.TQue("VECOUT"), kernel.TQue("VECIN")
        kernel.TPipe().init_buffer(self._outbound, 1, rows * BLOCK_BYTES)
        kernel.TPipe().init_buffer(self._inbound, 1, rows * BLOCK_BYTES * per_block(self._type))

    def fold(self, combiner: Combiner, dst: LocalTensor, x: LocalTensor, panel: Panel) -> None:
        lanes = per_block(self._type)
        folded, width = self._to_repeats(combiner, x, panel)
        folded = grids.halve(combiner.call, self._spare, folded, panel.lines, width, lanes)
        grids.copy(Grid(dst, lanes), folded, panel.lines, lanes)

    def finish(self, combiner: Combiner, statistic: LocalTensor, rows: int) -> None:
        lanes, doubled = per_block(self._type), self._workspace.view(self._type)
        size = rows * lanes
        blocks = self._outbound.alloc_tensor(self._type)
        kernel.data_copy(blocks, statistic, size)
        self._outbound.en_que(blocks)
        blocks = self._outbound.de_que()
        for start in (0, lanes):
            kernel.data_copy(doubled[start:], blocks, kernel.DataCopyParams(rows, 1, 0, 1))
        self._outbound.free_tensor(blocks)
        kernel.set_flag("MTE3_MTE2")
        kernel.wait_flag("MTE3_MTE2")
        rotations = self._inbound.alloc_tensor(self._type)
        for turn in range(lanes):
            kernel.data_copy(rotations[turn * size :], doubled[turn:], kernel.DataCopyParams(rows, 1, 1, 0))
        self._inbound.en_que(rotations)
        rotations = self._inbound.de_que()
        grids.halve(combiner.call, rotations, Grid(rotations, lanes * size), 1, lanes * size, size)
        kernel.data_copy(statistic, rotations, size)
        self._inbound.free_tensor(rotations)

    def broadcast(self, statistic: LocalTensor, rows: int) -> Grid:
        return Grid(statistic, per_block(self._type), 0)

    def packed(self, statistic: LocalTensor, rows: int) -> LocalTensor:
        """Lane n of the result's blocks is taken from lane n of the rows n, n + lanes, and so on."""
        lanes, words = per_block(self._type), self._type.bits // 16
        dst, src = self._spare.view(dtypes.UINT16), statistic.view(dtypes.UINT16)
        params = kernel.BinaryRepeatParams(1, lanes, lanes, BLOCKS_PER_REPEAT, *[BLOCKS_PER_REPEAT * lanes] * 2)
        repeats, blocks = ceil_div(rows, per_repeat(self._type)), min(ceil_div(rows, lanes), BLOCKS_PER_REPEAT)
        for lane in range(min(lanes, rows)):
            bits = sum((1 << words) - 1 << (block * WORDS_PER_BLOCK + lane * words) for block in range(blocks))
            part = src[lane * WORDS_PER_BLOCK :]
            kernel.or_(dst, part, part, repeat=repeats, mask=divmod(bits, 2**64)[::-1], params=params)
        return self._spare


class GatheredLines(RotatedLines):
    """Rotates each block in UB with Gather, by a half, a quarter and an eighth. It gives the bits of `RotatedLines`."""

    workspace_bytes_per_row = 0

    @staticmethod
    def is_supported(family: Family, dtype: DType) -> bool:
        instructions = catalogue.tensor_instructions(family.instruction_set)
        needed = ("arange", "shift_lefts", "shift_rights")
        return dtype in instructions["gather"] and all(dtypes.INT32 in instructions[name] for name in needed)

    def _allocate(self, rows: int) -> None:
        size = rows * per_block(self._type)
        self._turned = kernel.alloc(self._type, size)
        own, start = (kernel.alloc(dtypes.INT32, size) for _ in range(2))
        ordered.create_vec_index(own, 0, size)
        ordered.muls(own, own, self._type.nbytes(1), size)
        self._offsets = []
        for turn in (BLOCK_BYTES // 2, BLOCK_BYTES // 4, BLOCK_BYTES // 8):
            offsets = kernel.alloc(dtypes.INT32, size)
            ordered.adds(offsets, own, turn, size)
            for source, call in ((offsets, ordered.sub), (own, ordered.add)):  # wrap around, into its own block
                ordered.shift_right(start, source, _BLOCK_BITS, size)
                ordered.shift_left(start, start, _BLOCK_BITS, size)
                call(offsets, offsets, start, size)
            self._offsets.append(offsets.view(dtypes.UINT32))

    def finish(self, combiner: Combiner, statistic: LocalTensor, rows: int) -> None:
        size = rows * per_block(self._type)
        for offsets in self._offsets:
            ordered.gather(self._turned, statistic, offsets, 0, size)
            combiner.call(statistic, statistic, self._turned, size)

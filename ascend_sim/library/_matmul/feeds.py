"""Brings one operand's base blocks to L0, through the chunks that L1 has room for."""

from __future__ import annotations

from typing import NamedTuple

from ascend_sim import dtypes, kernel
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.enums import Memory
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._matmul import budget, moves
from ascend_sim.library._matmul.budget import Cut, Side
from ascend_sim.library._matmul.memories import Fence, Part, Parts
from ascend_sim.library._matmul.moves import Extent
from ascend_sim.library._matmul.problems import Matrix, Problem
from ascend_sim.library._matmul.records import MX_GROUP, SIDE, c0_of

_INDEX_BYTES = 8  # for each row of a strip of a sparse operand


class L1(NamedTuple):
    """What the feeds of a core share."""

    parts: Parts
    fence: Fence
    turns: list[int]
    """For B and for A: how many chunks have been copied. They take their buffers in turn."""


class Chunk(NamedTuple):
    """The part of an operand that one buffer has, as an NZ matrix whose strips have `pitch` rows."""

    data: LocalTensor
    table: LocalTensor
    pitch: int
    first_outer: int
    first_k: int
    outer: int
    k: int


def sides(p: Problem) -> tuple[Side, Side]:
    a, b = (
        Side(kind.dtype, matrix.k_is_rows, matrix.place.memory is Memory.L1, p.types.is_mx)
        for kind, matrix in ((p.types.a, p.a), (p.types.b, p.b))
    )
    return a, b._replace(is_sparse=p.sparse_index is not None)


class Feed:
    def __init__(self, p: Problem, is_left: bool, l1: L1) -> None:
        index, t = 0 if is_left else 1, p.tiling
        self.side, self._is_left, self._l1 = sides(p)[index], is_left, l1
        self._matrix, self._extent, self._k, self._base_k = (p.a, p.b)[index], (p.m, p.n)[index], p.k, t.base_k
        self._table = p.scales[index] if p.scales else None if is_left else p.sparse_index
        cut, self._base = budget.cuts(t, p.config.is_mdl)[index], (t.base_m, t.base_n)[index]
        if self.side.is_in_l1:
            cut = Cut(round_up(self._extent, self._base), round_up(p.k, t.base_k), 1)
        self._cut, self._chunk_bytes = cut, self.side.l1_bytes(cut.outer, cut.k)
        self.size = cut.buffers * self._chunk_bytes
        self._depth = ceil_div(p.k, cut.k)
        self._band = 1 if p.config.is_mdl else (t.step_m, t.step_n)[index]
        self._kept = max(cut.buffers - 2, 0) if self._band * self._depth > cut.buffers else 0
        """If a band does not fit, its first chunks stay, and the rest pass through two buffers."""
        self._chunks: dict[tuple[int, int], Chunk] = {}

    def settle_at(self, start: int, space: LocalTensor) -> None:
        self._start, self._space, self._chunks = start, space, {}
        self._buffers: dict[int, tuple[LocalTensor, LocalTensor]] = {}

    def fetch(self, outer: int, k: int) -> tuple[Chunk, Part | None, bool]:
        """Find the chunk with this element. Return it, its part of L1, and whether MTE2 is bringing it."""
        cut, l1 = self._cut, self._l1
        where = outer // cut.outer, k // cut.k
        part = l1.parts.by_content.get((self, where))
        if where in self._chunks and (part or not self.size):
            return self._chunks[where], part, False
        slot = where[0] % self._band * self._depth + where[1]
        if slot >= self._kept:
            slot = self._kept + l1.turns[self._is_left] % (cut.buffers - self._kept)
            l1.turns[self._is_left] += 1
        offset = slot * self._chunk_bytes
        part = l1.parts.claim(self._start + offset, self._chunk_bytes, l1.fence, (self, where)) if self.size else None
        chunk = self._chunks[where] = self._copy(offset, where[0] * cut.outer, where[1] * cut.k)
        return chunk, part, part is not None

    def _buffer_at(self, offset: int) -> tuple[LocalTensor, LocalTensor]:
        """The room for a chunk's elements, and for its table."""
        if offset not in self._buffers:
            side, space = self.side, self._space[offset:]
            table = space[0 if side.is_in_l1 else side.bytes_of(self._cut.outer, self._cut.k) :]
            self._buffers[offset] = space.view(side.dtype), table
        return self._buffers[offset]

    def _copy(self, offset: int, first_outer: int, first_k: int) -> Chunk:
        side, matrix = self.side, self._matrix
        outer, k = min(self._cut.outer, self._extent - first_outer), min(self._cut.k, self._k - first_k)
        (data, table), source = self._buffer_at(offset), matrix.place.here()
        pitch = round_up(k, side.k_unit) if side.k_is_rows else round_up(outer, SIDE)
        part = Extent(first_k, first_outer, k, outer)
        if not side.k_is_rows:
            part = Extent(first_outer, first_k // (1 + side.is_sparse), outer, k // (1 + side.is_sparse))
        if side.is_in_l1:
            data, pitch = source, matrix.pitch
        elif matrix.copy_in is not None:
            row, column = first_outer // self._base, first_k // self._base_k
            place = (row, column, outer, k) if self._is_left else (column, row, k, outer)
            matrix.copy_in(self._space[offset:].view(dtypes.INT8), source, *place)
        else:
            (moves.nz_to_l1 if matrix.is_nz else moves.nd_to_l1)(data, pitch, source, matrix.pitch, part)
        chunk = Chunk(data, table, pitch, first_outer, first_k, outer, k)
        if self._table is None:
            return chunk
        return self._copy_indices(chunk, self._table, part) if side.is_sparse else self._copy_scales(chunk, self._table)

    def _copy_indices(self, chunk: Chunk, index: Matrix, part: Extent) -> Chunk:
        c0, per_block = c0_of(self.side.dtype), BLOCK_BYTES // _INDEX_BYTES
        source = index.place.here()[(part.column // c0 * index.pitch + part.row) * _INDEX_BYTES :]
        blocks, strips = chunk.pitch // per_block, ceil_div(part.columns, c0)
        moves.copy_strips(chunk.table, blocks, source, index.pitch // per_block, strips, blocks)
        return chunk

    def _copy_scales(self, chunk: Chunk, scales: Matrix) -> Chunk:
        """A pair of scales moves as one 16-bit element. In L1 the pairs are an NZ matrix whose rows are k."""
        source, table = scales.place.here().view(dtypes.FLOAT16), chunk.table.view(dtypes.FLOAT16)
        part = Extent(chunk.first_k // MX_GROUP, chunk.first_outer, ceil_div(chunk.k, MX_GROUP), chunk.outer)
        if scales.place.memory is Memory.L1:
            cells = ceil_div(self._k, MX_GROUP)
            table = source[part.column * cells + part.row * SIDE :]
        elif scales.is_nz:
            moves.nz_to_l1(table, part.rows, source, scales.pitch, part)
        elif scales.k_is_rows:
            moves.nd_to_l1(table, part.rows, source, scales.pitch, part)
        else:
            by_column = kernel.Dn2NzParams(1, part.rows, part.columns, 0, scales.pitch, part.rows, 1, 0)
            kernel.data_copy(table, source[part.column * scales.pitch + part.row :], by_column)
        c0, depth = c0_of(self.side.dtype), round_up(chunk.k, MX_GROUP)
        if self.side.is_in_l1:
            pass
        elif self.side.k_is_rows:
            moves.zero_blocks(chunk.data[chunk.k * c0 :], ceil_div(chunk.outer, c0), depth - chunk.k, chunk.pitch)
        else:
            filled = round_up(chunk.k, c0)
            moves.zero_blocks(chunk.data[filled * chunk.pitch :], (depth - filled) // c0, chunk.pitch, chunk.pitch)
        return chunk._replace(table=table.view(dtypes.UINT8))

    def load(self, dst: LocalTensor, chunk: Chunk, first_outer: int, first_k: int, outer: int, k: int) -> None:
        side, c0 = self.side, c0_of(self.side.dtype)
        at_outer, at_k = first_outer - chunk.first_outer, (first_k - chunk.first_k) // (1 + side.is_sparse)
        start = at_outer * chunk.pitch + at_k * c0 if side.k_is_rows else at_k * chunk.pitch + at_outer * c0
        if self._table is None:
            moves.load_block(dst, chunk.data[start:], side, self._is_left, outer, k, chunk.pitch)
            return
        for _, to, at, params in moves.loads(current_block().host.chip, side, self._is_left, outer, k, chunk.pitch):
            if side.is_sparse:
                index = chunk.table[(start + at) * _INDEX_BYTES // c0 :]
                kernel.load_data_with_sparse(dst[to:], chunk.data[start + at :], index, params)
            else:
                is_whole = self._table.place.memory is Memory.L1
                cells, pitch = ceil_div(k, MX_GROUP), ceil_div(self._k if is_whole else chunk.k, MX_GROUP)
                window = kernel.LoadData2DMxParams(
                    at_outer // SIDE, at_k // MX_GROUP, outer // SIDE, cells, pitch, cells
                )
                kernel.load_data_mx(dst, chunk.data[start:], chunk.table.view(dtypes.FLOAT8_E8M0), params, window)

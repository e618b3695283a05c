"""The cube core's part of every Matmul: it multiplies a tile into L0C, and drains it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import round_up
from ascend_sim.isa import cube
from ascend_sim.isa.enums import Memory
from ascend_sim.launch.block import Block, ScalarWork, current_block
from ascend_sim.launch.encoder import encoded
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import refusal
from ascend_sim.library._matmul import budget, moves, results, through_ub
from ascend_sim.library._matmul.feeds import L1, Feed
from ascend_sim.library._matmul.memories import Fence, Part, Parts, hand_over
from ascend_sim.library._matmul.problems import Place, Problem, Tile, borrowed
from ascend_sim.library._matmul.records import MX_GROUP, SIDE
from ascend_sim.library._matmul.results import Output

_KEEPS_FLAG, _FLIPS_FLAG = 2, 3
_SMALL_PRODUCT = 10 * SIDE * SIDE  # a smaller one needs a barrier before the next adds to it


@encoded
def _product(
    call: Callable[..., None], dst: LocalTensor, a: LocalTensor, b: LocalTensor, fields: tuple[Any, ...]
) -> None:
    call(dst, a, b, kernel.MmadParams(*fields))


class _Sums(NamedTuple):
    """The tile in L0C."""

    tensor: LocalTensor
    part: Part
    pitch: int
    has_unit_flags: bool


class _Layout:
    """A problem's buffers. They end at the top of L1, since a kernel's own start at the bottom."""

    def __init__(self, p: Problem, l1: L1) -> None:
        self.feeds, self.sums = (Feed(p, True, l1), Feed(p, False, l1)), p.types.sums
        self.bias_bytes = budget.row_bytes(p.types.bias.dtype, p.tiling.base_n) * (p.bias is not None)
        self.scale_bytes = budget.row_bytes(dtypes.UINT64, p.tiling.base_n) * p.has_scale_vector
        self.size = self.feeds[0].size + self.feeds[1].size + self.bias_bytes + self.scale_bytes
        chip = current_block().host.chip
        self.start = chip.l1_bytes - self.size
        if self.start < 0:
            raise refusal(f"invalid tiling: it takes {self.size} bytes of L1, which has {chip.l1_bytes}")
        for feed, matrix, outer in zip(self.feeds, (p.a, p.b), (p.m, p.n), strict=True):
            if feed.side.is_in_l1 and matrix.place.address is not None:
                check_room(matrix.place.address + feed.side.bytes_of(outer, p.k), self.size)
        self.l1 = borrowed(Memory.L1, self.start, self.size)
        offset = 0
        for feed in self.feeds:
            feed.settle_at(self.start + offset, self.l1[offset:])
            offset += feed.size
        self.bias_offset, self.scale_offset = offset, offset + self.bias_bytes
        l0a, l0b, self.l0c = (
            borrowed(memory, 0, chip.memory_bytes(memory.name)) for memory in (Memory.L0A, Memory.L0B, Memory.L0C)
        )
        a, b = (feed.side.dtype for feed in self.feeds)
        self.halves = [(l0a[at * l0a.size // 2 :].view(a), l0b[at * l0b.size // 2 :].view(b)) for at in range(2)]


class CubeSide:
    """One for each block. Flags stay set between calls, so that tiles overlap; the block's end waits for them."""

    def __init__(self, block: Block) -> None:
        self._chip = block.host.chip
        self._has_fixpipe = self._chip.family.has_fixpipe
        through_ub.require(cube.has(self._chip, "load_gap"), "form at all")
        self._has_neighbours, self._checked_size = block.handles > len(block.host.argument_names), 0
        self._l1 = L1(Parts(), Fence("MTE1_MTE2"), [0, 0])
        self._products, self._drains, self._scale_reads = (
            Fence("M_MTE1"),
            Fence("FIX_M" if self._has_fixpipe else "V_M"),
            Fence("FIX_MTE2"),
        )
        self._l0c, self._l0_marks, self._bias_mark, self._plain_drain = Parts(), [-1, -1], -1, -1
        self._steps = self._tiles = 0
        self._sums: _Sums | None = None
        self._is_drained, self._may_use_flags = True, cube.has(self._chip, "unit_flag")
        self._hf32 = False, False

    def finish(self) -> None:
        self._drop_unit_flags()
        self.set_hf32((False, False))
        for fence in (self._l1.fence, self._products, self._drains, self._scale_reads):
            fence.settle()

    def set_hf32(self, mode: tuple[bool, bool]) -> None:
        if mode != self._hf32:
            self._hf32 = mode
            kernel.set_hf32_mode(mode[0])
            kernel.set_hf32_trans_mode("NEAREST_ZERO" if mode[1] else "NEAREST_EVEN")

    def _layout(self, p: Problem) -> _Layout:
        if not p.layouts:
            p.layouts.append(layout := _Layout(p, self._l1))
            if self._has_neighbours and layout.size > self._checked_size:
                self._checked_size = layout.size
                block = current_block()
                mark = LocalTensor(block, block.new_handle(), 0, dtypes.UINT8, 0, -1, Memory.L1)
                check_room(block.command("alloc", (mark,), args=(False,), part=Memory.L1, reads=True), layout.size)
        return p.layouts[0]  # type: ignore[no-any-return]

    def _drop_unit_flags(self) -> None:
        """Sums that are not drained at once, such as partial ones, need plain flags from then on."""
        if self._sums is not None and self._sums.has_unit_flags and not self._is_drained:
            kernel.pipe_barrier("ALL")
            kernel.set_fix_pipe_config(is_unit_flag=True)
            self._may_use_flags, self._sums = False, self._sums._replace(has_unit_flags=False)

    def multiply(
        self, p: Problem, tile: Tile, *, adds: bool = False, is_last: bool = True, into: LocalTensor | None = None
    ) -> None:
        """Compute a tile, or add it to the one in L0C. `is_last` is False if another will be added to it."""
        layout = self._layout(p)
        self._drop_unit_flags()
        self.set_hf32(p.hf32)
        (left, right), t = layout.feeds, p.tiling
        rows, columns = round_up(tile.rows, left.side.outer_unit), round_up(tile.columns, right.side.outer_unit)
        if into is None:
            sums = self._resume_sums(rows, columns) if adds else self._new_sums(p, layout, tile, rows, columns, is_last)
            self._sums, self._is_drained = sums, False
        target, has_flags = (sums.tensor, sums.has_unit_flags) if into is None else (into, False)
        if not self._has_fixpipe:
            through_ub.require(
                all(feed.side.outer_unit == SIDE for feed in layout.feeds), "8-bit A as [k, m] or B as [k, n]"
            )
            if p.bias is not None and not adds and not tile.first_k:
                through_ub.put_bias(p, p.bias, tile, target, rows)
                adds = True
        halves = budget.is_double(t)
        m = rows if round_up(tile.rows, SIDE) < rows or tile.rows == 1 else tile.rows
        n = columns if round_up(tile.columns, SIDE) < columns else tile.columns
        multiply = kernel.mmad_mx if p.types.is_mx else kernel.mmad_with_sparse if p.sparse_index else kernel.mmad
        # A tiling that is read at run time doubles the scalar work for a base block, and NORM's copies add as much.
        scalar_steps = 1 + (not p.config.has_constant_tiling) + (not p.config.is_mdl)
        for first_k in range(tile.first_k, tile.end_k, t.base_k):
            k, is_first = min(t.base_k, tile.end_k - first_k), first_k == tile.first_k and not adds
            bias = p.bias if is_first and not first_k else None
            half = self._steps % 2 if halves else 0
            self._steps += 1
            ScalarWork.MATMUL_STEP.charge(scalar_steps)
            a, b = layout.halves[half]
            self._load(layout, tile, (a, b), first_k, k, self._l0_marks[half] if halves else max(self._l0_marks), bias)
            if not is_first and rows * columns < _SMALL_PRODUCT:
                kernel.pipe_barrier("M")
            flag = (_FLIPS_FLAG if first_k + k == tile.end_k else _KEEPS_FLAG) * has_flags
            depth = round_up(k, MX_GROUP) if p.types.is_mx else k
            fields = m, n, depth, flag, bias is not None, is_first and bias is None, left.side.k_is_rows
            _product(multiply, target, a, b, fields)
            self._l0_marks[half] = self._products.next
            if not halves:
                self._l0_marks[1] = self._products.next
            if bias is not None:
                self._bias_mark = self._products.next
            self._products.mark()

    def _new_sums(self, p: Problem, layout: _Layout, tile: Tile, rows: int, columns: int, is_last: bool) -> _Sums:
        is_snug = (rows, columns) == (round_up(tile.rows, SIDE), round_up(tile.columns, SIDE))
        is_plain = p.config.is_enable_channel_split or p.config.policy == "SPLIT_N" or p.has_own_drain
        flags = self._may_use_flags and p.config.wants_unit_flag and is_snug and is_last and not is_plain
        size = p.types.sums.nbytes(rows * columns)
        start = self._tiles % 2 * layout.l0c.size // 2 if p.tiling.db_l0c == 2 and 2 * size <= layout.l0c.size else 0
        self._tiles += 1
        if flags:
            self._drains.wait(self._plain_drain)
        part = self._l0c.claim(start, size, self._drains, waits=not flags)
        return _Sums(layout.l0c[start:].view(p.types.sums), part, rows, flags)

    def _resume_sums(self, rows: int, columns: int) -> _Sums:
        sums = self._sums
        if sums is None or sums.pitch != rows or sums.part.end - sums.part.start < 4 * rows * columns:
            raise refusal("a partial sum adds to the last tile, but L0C has none of this shape")
        self._drains.wait(sums.part.mark)
        return sums._replace(has_unit_flags=False)

    def _load(
        self, layout: _Layout, tile: Tile, l0: tuple[LocalTensor, LocalTensor], first_k: int, k: int, l0_mark: int,
        bias: Place | None,
    ) -> None:  # fmt: skip
        """Bring a step's operands to L0, once the products up to `l0_mark` have finished."""
        spans = (tile.row, tile.rows), (tile.column, tile.columns)
        fetched = [feed.fetch(first, first_k) for feed, (first, _) in zip(layout.feeds, spans, strict=True)]
        if bias is not None:
            row, bias_part = self._row_in_l1(layout, bias, tile, layout.bias_offset, layout.bias_bytes, self._l1.fence)
        if bias is not None or fetched[0][2] or fetched[1][2]:
            hand_over("MTE2_MTE1")
        self._products.wait(l0_mark)
        leaves_a_chunk = bias is not None
        for feed, dst, (first, count), (chunk, part, _) in zip(layout.feeds, l0, spans, fetched, strict=True):
            feed.load(dst, chunk, first, first_k, round_up(count, feed.side.outer_unit), k)
            if part is not None:
                part.note_read()
                leaves_a_chunk |= first_k + k == chunk.first_k + chunk.k
        if bias is not None:
            self._products.wait(self._bias_mark)
            count = budget.row_bytes(dtype_of(row), tile.columns) // dtype_of(row).nbytes(1)
            kernel.data_copy(borrowed(Memory.BT, 0, layout.sums.nbytes(count)).view(layout.sums), row, count)
            if bias_part is not None:
                bias_part.note_read()
        if leaves_a_chunk:
            self._l1.fence.mark()
        hand_over("MTE1_M")

    def _row_in_l1(
        self, layout: _Layout, row: Place, tile: Tile, offset: int, size: int, fence: Fence
    ) -> tuple[LocalTensor, Part | None]:
        """The tile's biases or scales."""
        source = row.here()[tile.column :]
        if row.memory is Memory.L1:
            return source, None
        part = self._l1.parts.claim(layout.start + offset, size, fence)
        moves.row_to_l1(layout.l1[offset:], source, tile.columns)
        return layout.l1[offset:].view(dtype_of(source)), part

    def drain(self, p: Problem, tile: Tile, out: Output) -> None:
        sums, scales, part = self._sums, None, None
        assert sums is not None
        if not self._has_fixpipe:
            hand_over("M_V")
            through_ub.drain(p, tile, out, sums.tensor, sums.pitch)
            sums.part.note_read()
            return
        if isinstance(out.scale, Place) and results.quant_mode(self._chip, p.types, out.scale).startswith("V"):
            layout = self._layout(p)
            offset, size = layout.scale_offset, layout.scale_bytes
            scales, part = self._row_in_l1(layout, out.scale, tile, offset, size, self._scale_reads)
            hand_over("MTE2_FIX")
        has_flags = sums.has_unit_flags and not self._is_drained
        if not has_flags:
            hand_over("M_FIX")
            self._plain_drain = self._drains.next
        results.drain(p, tile, out, sums.tensor, sums.pitch, scales, _FLIPS_FLAG * has_flags)
        self._is_drained = True
        sums.part.note_read()
        self._drains.mark()
        if part is not None:
            part.note_read()


def check_room(used: int, size: int) -> None:
    total = current_block().host.chip.l1_bytes
    if used + size > total:
        raise refusal(
            f"Matmul's tiling takes {size} bytes of L1, and the kernel's own buffers reach {used}, but it has {total}",
            "ub-overflow",
        )


def cube_side() -> CubeSide:
    block = current_block()
    side: CubeSide | None = block.residents.get(CubeSide)
    if side is None:
        side = block.residents[CubeSide] = CubeSide(block)
    return side

"""Copies lines of any length between global memory and UB, where they are block-aligned.

A chip without DataCopyPad moves only whole blocks. There, a ragged line's last elements get a second copy that
overlaps the first, so nothing past the line is written.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ascend_sim import kernel
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.isa.scalars import Scalar
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.library._tiles.grids import MAX_STRIDE, Grid, repeat_batches
from ascend_sim.ops.common import tiling

_MAX_GAP_BLOCKS, _MAX_GAP_BYTES = 0xFFFF, 0xFFFFFFFF


def _can_pad() -> bool:
    return bool(current_block().host.chip.family.copy_pad_bits)


class Panel(NamedTuple):
    """`lines` runs of `width` elements."""

    lines: int
    width: int
    unit: int
    """An element count that is whole blocks in every dtype of the panel."""

    @property
    def pitch(self) -> int:
        return round_up(self.width, self.unit)

    @property
    def size(self) -> int:
        return self.lines * self.pitch

    @property
    def _overlaps(self) -> bool:
        return self.unit < self.width < self.pitch and not _can_pad()

    @property
    def padding_mask(self) -> int:
        """A mask of the lanes in a line's last `unit` that are padding or duplicates."""
        spare = self.pitch - self.width
        return (1 << spare) - 1 << (0 if self._overlaps else self.unit - spare)

    def load(self, dst: LocalTensor, src: GlobalTensor, stride: int) -> None:
        """`stride` is the line pitch in global memory, in elements."""
        for local, remote, width in self._parts():
            self._move(dst[local:], src[remote:], stride, width, inbound=True)

    def store(self, dst: GlobalTensor, src: LocalTensor, stride: int) -> None:
        """Without DataCopyPad, a line shorter than `unit` is written up to a whole block."""
        for index, (local, remote, width) in enumerate(self._parts()):
            if index:
                kernel.pipe_barrier("MTE3")
            self._move(src[local:], dst[remote:], stride, width, inbound=False)

    def _parts(self) -> list[tuple[int, int, int]]:
        """List each copy's UB start, global start and width. The last overwrites what spare lanes wrote."""
        head = self.pitch - self.unit
        return [(head, self.width - self.unit, self.unit), (0, 0, head)] if self._overlaps else [(0, 0, self.width)]

    def _move(self, local: LocalTensor, remote: GlobalTensor, stride: int, width: int, *, inbound: bool) -> None:
        if self.lines == 1 or width == stride == self.pitch:
            tiling.move(local if inbound else remote, remote if inbound else local, self.lines * width)
            return
        length, pitch, stride = (dtype_of(local).nbytes(count) for count in (width, self.pitch, stride))
        blocks = ceil_div(length, BLOCK_BYTES)
        # DataCopy's gaps are whole blocks, so one copy takes only lines with the same offset in a block.
        period = 1 if _can_pad() else BLOCK_BYTES // math.gcd(stride, BLOCK_BYTES)
        if period * stride > (_MAX_GAP_BYTES if _can_pad() else _MAX_GAP_BLOCKS * BLOCK_BYTES):
            period = self.lines
        for first in range(min(period, self.lines)):
            bursts = ceil_div(self.lines - first, period)
            ends = [local.view("uint8")[first * pitch :], remote.view("uint8")[first * stride :]]
            remote_gap = stride - length if _can_pad() else period * stride // BLOCK_BYTES - blocks
            gaps = [remote_gap, period * pitch // BLOCK_BYTES - blocks] if bursts > 1 else [0, 0]
            (dst, src), (src_gap, dst_gap) = (ends, gaps) if inbound else (ends[::-1], gaps[::-1])
            if _can_pad():
                kernel.data_copy_pad(dst, src, kernel.DataCopyExtParams(bursts, length, src_gap, dst_gap))
            else:
                kernel.data_copy(dst, src, kernel.DataCopyParams(bursts, blocks, src_gap, dst_gap))


def fill_padding(x: LocalTensor, panel: Panel, value: Scalar) -> None:
    if not panel.padding_mask:
        return
    ends = Grid(x[panel.pitch - panel.unit :], panel.pitch)
    near = ends.stride <= MAX_STRIDE
    for line, repeats in repeat_batches(panel.lines) if near else tiling.pieces(panel.lines, 1):
        kernel.duplicate(ends.at(line, 0), value, (panel.padding_mask, 0), repeats, 1, ends.stride if near else 0)

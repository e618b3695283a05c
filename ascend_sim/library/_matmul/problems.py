"""One core's product as a kernel has set it up, and the tiles that it is computed in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ascend_sim.dtypes import UINT8, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.enums import Memory
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor, memory_of
from ascend_sim.library._matmul.records import MatmulConfig, MatmulTypes, TCubeTiling

CopyIn = Callable[[LocalTensor, GlobalTensor, int, int, int, int], None]
"""Given L1, the matrix, a block's row and column, and its height and width, it writes the block as NZ."""


class Place(NamedTuple):
    """A tensor that any core of a group can name. A local one is known by its address."""

    tensor: KernelTensor
    address: int | None = None

    @classmethod
    def of(cls, tensor: KernelTensor) -> Place:
        block = current_block()
        at = region_of(block.operand(tensor, KernelTensor))
        if isinstance(tensor, GlobalTensor):
            return cls(GlobalTensor(block.host, at.handle, at.offset, dtype_of(tensor), at.size, at.end))
        return cls(tensor, None if block.place.is_cube else block.core.address_of(at.handle) + at.offset)

    @property
    def memory(self) -> Memory:
        return memory_of(self.tensor)

    def after(self, elements: int) -> Place:
        distance = dtype_of(self.tensor).nbytes(elements)
        return Place(self.tensor[elements:], None if self.address is None else self.address + distance)

    def here(self) -> Any:
        """The tensor, for the calls of the cube core."""
        if self.address is None:
            return self.tensor
        size = current_block().host.chip.memory_bytes(self.memory.name) - self.address
        return borrowed(self.memory, self.address, size).view(dtype_of(self.tensor))


def borrowed(memory: Memory, address: int, size: int) -> LocalTensor:
    """Bytes of a local memory, which stay free for the kernel's own buffers."""
    block = current_block()
    tensor = LocalTensor(block, block.new_handle(), 0, UINT8, size, size, memory)
    block.command("place", (tensor,), count=size, args=(address, True), part=memory)
    return tensor


class Matrix(NamedTuple):
    """An operand, or its scales, as it is stored. Its other axis, m or n, is called outer."""

    place: Place
    k_is_rows: bool
    is_nz: bool
    pitch: int
    """The elements of a row, or with NZ the rows of a strip."""
    copy_in: CopyIn | None = None

    def after(self, elements: int) -> Matrix:
        return self._replace(place=self.place.after(elements))


class Tile(NamedTuple):
    row: int
    column: int
    rows: int
    columns: int
    first_k: int
    end_k: int


@dataclass(frozen=True, eq=False)
class Problem:
    """L1 keeps an operand's blocks for as long as the tiles are of one Problem."""

    types: MatmulTypes
    config: MatmulConfig
    tiling: TCubeTiling
    m: int
    n: int
    k: int
    a: Matrix
    b: Matrix
    scales: tuple[Matrix, Matrix] | None
    sparse_index: Matrix | None
    bias: Place | None
    hf32: tuple[bool, bool]
    """Whether it is on, and whether ties round away from zero."""
    has_scale_vector: bool
    has_own_drain: bool
    scratch: LocalTensor | None
    layouts: list[Any] = field(default_factory=list, init=False)
    """The cube core's buffers for it, once it has begun."""

    @property
    def moves_along_n(self) -> bool:
        """Whether the tiles come row by row."""
        return bool(self.tiling.iterate_order if self.config.iterate_order is None else self.config.iterate_order)

    def tiles(self) -> Iterator[Tile]:
        t, policy = self.tiling, self.config.policy
        down, across = ceil_div(self.m, t.base_m), ceil_div(self.n, t.base_n)
        if self.moves_along_n:
            order = _in_bands(down, across, t.step_m)
        else:
            order = ((i, j) for j, i in _in_bands(across, down, t.step_n))
        depth = t.base_k if self.config.is_partial_output else round_up(self.k, t.base_k)
        for i, j in order:
            if (policy == "TRIAN_UPPER" and i > j) or (policy == "TRIAN_LOWER" and i < j):
                continue
            row, column = i * t.base_m, j * t.base_n
            rows, columns = min(t.base_m, self.m - row), min(t.base_n, self.n - column)
            for k in range(0, self.k, depth):
                yield Tile(row, column, rows, columns, k, min(k + depth, self.k))


def _in_bands(lines: int, length: int, width: int) -> Iterator[tuple[int, int]]:
    """Walk along bands of `width` lines, crossing the band at each step."""
    for first in range(0, lines, width):
        for step in range(length):
            for line in range(first, min(first + width, lines)):
                yield line, step

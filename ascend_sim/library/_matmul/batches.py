"""Where the matrices of a batch lie, by their layout, and which of them each product takes."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim.integers import round_up
from ascend_sim.isa.enums import Memory
from ascend_sim.library._common import refusal
from ascend_sim.library._matmul import results
from ascend_sim.library._matmul.problems import Matrix, Problem, Tile
from ascend_sim.library._matmul.records import MX_GROUP, SIDE, MatmulType, TCubeTiling, c0_of


class Axes(NamedTuple):
    b: int
    s: int
    n: int
    g: int
    d: int


def axes_of(t: TCubeTiling) -> tuple[Axes, Axes, Axes]:
    first, size = TCubeTiling._fields.index("a_layout_info_b"), len(Axes._fields)
    a, b, c = (Axes(*t[at : at + size]) for at in range(first, first + 3 * size, size))
    return a, b, c


class Series(NamedTuple):
    """The matrices of one of A, B and C."""

    layout: str
    axes: Axes
    pitch: int
    stride: int

    @classmethod
    def of(cls, kind: MatmulType, axes: Axes, pitch: int, size: int) -> Series:
        """`pitch` and `size` are those of a matrix that is stored by itself."""
        if kind.layout in ("BSNGD", "SBNGD"):
            return cls(kind.layout, axes, axes.n * axes.g * axes.d * (axes.b if kind.layout == "SBNGD" else 1), axes.d)
        return cls(kind.layout, axes, pitch, size)

    def start(self, index: int) -> int:
        if self.layout != "BSNGD":
            return index * self.stride
        whole, head = divmod(index, self.axes.n * self.axes.g)
        return whole * self.axes.s * self.pitch + head * self.stride


def operand_series(kind: MatmulType, axes: Axes, matrix: Matrix, outer: int, k: int) -> Series:
    (rows, columns), c0 = (k, outer) if matrix.k_is_rows else (outer, k), c0_of(kind.dtype)
    if not matrix.is_nz:
        return Series.of(kind, axes, columns, rows * columns)
    pitch = round_up(rows, max(SIDE, c0) if matrix.k_is_rows and matrix.place.memory is Memory.L1 else SIDE)
    return Series.of(kind, axes, pitch, pitch * round_up(columns, c0))


class Batch:
    """The products of one IterateBatch. An operand with fewer matrices gives each to several products in a row."""

    def __init__(self, p: Problem, counts: tuple[int, int], strides: tuple[int, int], memory: Memory) -> None:
        self._p, self._counts, self._strides, (a, b, c) = p, counts, strides, axes_of(p.tiling)
        if min(counts) < 1 or max(counts) % min(counts):
            raise refusal(f"a batch has {counts[0]} of A and {counts[1]} of B, but one must be a multiple of the other")
        if "NONE" in (p.types.a.layout, p.types.b.layout):
            raise refusal("a batch needs a layout in the MatmulType of A and of B")
        is_plain = p.types.a.layout == "NORMAL"
        if not is_plain and counts[0] != counts[1] and counts[0] * b.g != counts[1] * a.g:
            raise refusal("the simulator's Matmul broadcasts a batch only along G", "unsupported")
        self._operands = operand_series(p.types.a, a, p.a, p.m, p.k), operand_series(p.types.b, b, p.b, p.n, p.k)
        pitch = results.pitch_for(p, p.m, p.n, is_padded=p.types.c.format == "NZ")
        lines = {"NZ": round_up(p.n, results.strip_width(p)), "COLUMN_MAJOR": p.n}.get(p.types.c.format, p.m)
        self.c = Series.of(p.types.c, c, pitch, pitch * lines)
        self._terms = max(a.g, b.g) if c.g == 1 and not is_plain else 1
        """The products that add up to one matrix of C."""
        self.size = max(counts) // self._terms
        last = Tile(0, 0, p.m, p.n, 0, p.k)
        self.span = self.c.start(self.size - 1) + results.end_of(p, last, memory, self.c.pitch)
        """The elements from the first of a batch's C to the last."""

    def sums(self, loop: int) -> Iterator[tuple[int, list[Problem]]]:
        """For each matrix of C in the `loop`th batch: its offset, and its products."""
        p = self._p
        for index in range(self.size):
            at = loop * self.size + index
            bias = p.bias and p.bias.after(at * p.n * p.config.is_bias_batch)
            terms = range(index * self._terms, (index + 1) * self._terms)
            yield self.c.start(at), [dataclasses.replace(self._product(loop, term), bias=bias) for term in terms]

    def _product(self, loop: int, index: int) -> Problem:
        p, matrices, scales = self._p, [], []
        for side, (matrix, outer) in enumerate(((p.a, p.m), (p.b, p.n))):
            series, count = self._operands[side], self._counts[side]
            own = index * count // max(self._counts)
            start = series.start(loop * count) + own * (self._strides[side] or series.stride)
            matrices.append(matrix.after(start)._replace(pitch=series.pitch))
            if p.scales:
                table, pairs = p.scales[side], round_up(p.k, MX_GROUP) // MX_GROUP
                size = 2 * pairs * (round_up(outer, SIDE) if table.is_nz else outer)
                pitch = outer if table.k_is_rows and not table.is_nz else pairs
                scales.append(table.after((loop * count + own) * size)._replace(pitch=pitch))
        return dataclasses.replace(p, a=matrices[0], b=matrices[1], scales=(scales[0], scales[1]) if scales else None)

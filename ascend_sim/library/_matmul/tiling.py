"""Chooses a Matmul's tiling: the cores' shares, the base block, and the cut of L1. The choice is our own."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.library._common import helper
from ascend_sim.library._matmul import budget
from ascend_sim.library._matmul.budget import Side
from ascend_sim.library._matmul.records import SIDE, MatmulType, MatmulTypes, TCubeTiling, c0_of

__all__ = ["MatmulTilingOptions", "get_matmul_tiling"]

Triple = tuple[int, int, int]
_FREE = (-1, -1, -1)
_SIDES = (16, 32, 64, 128, 256)
_K_BYTES = 128  # a shallower base block leaves the cube waiting for its loads
_CUBE_BYTES, _COPY_BYTES, _UNEVEN = 8192, 64, 1.5  # the first two are for each cycle
_MX_COLUMNS = 128  # a narrower share makes the rows of its scales short to copy
_MX_FACTORS = 0x01010101  # the scales come to L1 with their operand


@dataclass(frozen=True)
class MatmulTilingOptions:
    """What the setters of the vendor's tiling classes ask for. A triple is m, n and k, and -1 leaves a value free."""

    dim: int = 1
    """The cores that may share the product."""
    org_shape: tuple[int, int, int, int] | None = None
    single_shape: Triple = _FREE
    max_single: Triple = _FREE
    min_single: Triple = _FREE
    align_split: Triple = _FREE
    split_k: bool = False
    fix_split: Triple = _FREE
    max_base: Triple = _FREE
    min_base: Triple = _FREE
    buffer_space: tuple[int, int, int, int] = (-1, -1, -1, -1)
    """Bytes of L1, L0C, UB and BT."""
    first_n: bool = False
    has_scale_vector: bool = False
    is_sparse: bool = False
    n_buffer_33: bool = False
    layouts: tuple[tuple[int, ...], ...] = ((0,) * 5,) * 3
    """B, S, N, G and D for each of A, B and C."""
    batch_num: int = 0


def _within(value: int, least: int, most: int) -> bool:
    return least <= value and (most <= 0 or value <= most)


class _Search:
    def __init__(self, chip: Chip, types: MatmulTypes, has_bias: bool, shape: Triple, o: MatmulTilingOptions) -> None:
        self.chip, self.types, self.has_bias, self.shape, self.o = chip, types, has_bias, shape, o
        self.a, b = (
            Side(
                kind.dtype,
                (kind.is_trans != bool(index)) != (kind.format == "COLUMN_MAJOR"),
                kind.is_in_l1,
                types.is_mx,
            )
            for index, kind in enumerate(types[:2])
        )
        self.b = b._replace(is_sparse=o.is_sparse)
        self.units = self.a.outer_unit, self.b.outer_unit, max(SIDE, self.a.k_unit, self.b.k_unit)
        self.l1, self.l0c, self.ub, self.bt = (
            min(given, chip.memory_bytes(memory)) if given >= 0 else chip.memory_bytes(memory)
            for given, memory in zip(o.buffer_space, ("L1", "L0C", "UB", "BT"), strict=True)
        )

    def shares(self, axis: int) -> list[int]:
        """The extents that a core may get along one axis, largest first."""
        o, extent = self.o, self.shape[axis]
        if o.single_shape[axis] > 0:
            return [min(o.single_shape[axis], extent)]
        is_local = any(
            kind.is_in_l1 or kind.is_in_ub for kind in (self.types[:1], self.types[1:2], self.types[:2])[axis]
        )
        parts = 1 if is_local or (axis == 2 and not o.split_k) else o.dim
        unit = max(self.units[axis], max(c0_of(self.types.c.dtype), _MX_COLUMNS * self.types.is_mx) * (axis == 1))
        unit = round_up(unit, o.align_split[axis]) if o.align_split[axis] > 1 else unit
        least = min(max(o.min_single[axis], o.fix_split[axis]), extent)
        found = {min(round_up(ceil_div(extent, count), unit), extent) for count in range(1, parts + 1)}
        found |= {
            bound for bound in (least, o.max_single[axis]) if parts > 1 and 0 < bound < extent and not bound % unit
        }
        return sorted((each for each in found if _within(each, least, o.max_single[axis])), reverse=True)

    def cores(self, single: Sequence[int]) -> int:
        m, n, k = (ceil_div(extent, share) for extent, share in zip(self.shape, single, strict=True))
        return m * n * k

    def splits(self) -> list[Triple]:
        """The ways to share the product, best first."""
        o = self.o
        ways = list(itertools.product(self.shares(0), self.shares(1), self.shares(2)))
        is_fixed = min(o.single_shape[:2]) > 0
        ways = [way for way in ways if self.cores(way) <= o.dim] or ways[:1] * is_fixed

        return sorted(ways, key=lambda way: (self.cycles(way), -way[2], way[0]))

    def cycles(self, single: Triple) -> float:
        """Roughly, for one core. Many kernels handle no tails, and launch pairs of vector cores, so both cost extra."""
        fixed, cores = self.o.fix_split, self.cores(single)
        m, n, k = (round_up(each, max(sizes)) for each, *sizes in zip(single, self.units, fixed, strict=True))
        loads = self.a.dtype.nbytes((m * (n // fixed[1] if fixed[1] > 0 else 1) + n) * k)
        cycles = self.a.dtype.nbytes(m * n * k) / _CUBE_BYTES + (loads + self.types.c.dtype.nbytes(m * n)) / _COPY_BYTES
        is_even = not any(extent % share for extent, share in zip(self.shape, single, strict=True))
        return cycles if is_even and (cores == 1 or not cores % 2) else _UNEVEN * cycles

    def base_sides(self, axis: int, single: int) -> list[int]:
        o, unit = self.o, self.units[axis]
        if o.fix_split[axis] > 0:
            return [o.fix_split[axis]]
        whole = round_up(single, unit)
        sides = {*(side for side in (*_SIDES, *(512, 1024) * (axis == 2)) if side <= whole), whole}
        sides |= {round_up(ceil_div(whole, ceil_div(whole, most)), unit) for most in _SIDES[-2:] if axis < 2}
        sides |= {round_up(o.min_base[axis], unit), o.max_base[axis] // unit * unit} & set(range(1, whole + 1))
        limit = o.max_base[axis] if o.max_base[axis] > 0 or axis == 2 else max(_SIDES[-1], o.min_base[axis])
        return [side for side in sides if not side % unit and _within(side, min(o.min_base[axis], whole), limit)]

    def bases(self, single: Triple) -> Iterator[Triple]:
        """The base blocks that fit L0, best first."""
        chip, found = self.chip, []
        deep = min(8 * _K_BYTES // self.a.dtype.bits, round_up(single[2], self.units[2]))
        for m, n, k in itertools.product(*(self.base_sides(axis, single[axis]) for axis in range(3))):
            l0 = max(self.a.bytes_of(m, k) / chip.l0a_bytes, self.b.bytes_of(n, k) / chip.l0b_bytes)
            fits_ub = not self.types.c.is_in_ub or self.types.c.dtype.nbytes(m * n) <= self.ub
            fits_bt = not (self.has_bias and chip.memory_bytes("BT")) or 4 * n <= self.bt
            fits_k = not self.o.n_buffer_33 or (single[0] <= 3 * m and single[2] <= 3 * k)
            if l0 <= 1 and 4 * m * n <= self.l0c and fits_ub and fits_bt and fits_k:
                loads = ceil_div(single[0], m) * single[1] + ceil_div(single[1], n) * single[0]
                loads = (
                    int(loads * _UNEVEN) if single[0] % min(m, single[0]) or single[1] % min(n, single[1]) else loads
                )
                found.append(((2 * l0 > 1, k < deep, loads, m * n, -n, -k), (m, n, k)))
        return (base for _, base in sorted(found))

    def fill_l1(self, single: Triple, base: Triple) -> TCubeTiling | None:
        """Two buffers of each operand, one base block wide and as deep as fits."""
        (m, n, k), chip, o = base, self.chip, self.o
        rows = budget.row_bytes(self.types.bias.dtype, n) * self.has_bias
        rows += budget.row_bytes(dtypes.UINT64, n) * (o.has_scale_vector or budget.needs_scales(self.types))
        step_m, blocks = ceil_div(single[0], m) if o.n_buffer_33 else 1, ceil_div(single[2], k)
        a, b = step_m * self.a.l1_bytes(m, k), self.b.l1_bytes(n, k)
        steps = [blocks, *(2**power for power in reversed(range(blocks.bit_length())) if not o.n_buffer_33)]
        fitting = [(step, count) for count in (2, 1) for step in steps if rows + count * step * (a + b) <= self.l1]
        if not fitting:
            return None
        step, buffers = fitting[0]
        used, scratch = rows + buffers * step * (a + b), 0 if chip.family.has_fixpipe else 4 * SIDE * max(m, n)
        is_double = 2 * self.a.bytes_of(m, k) <= chip.l0a_bytes and 2 * self.b.bytes_of(n, k) <= chip.l0b_bytes
        tiling = TCubeTiling(
            min(self.cores(single), o.dim), *self.whole, *single, *base, buffers * step * step_m, buffers * step,
            step_m=step_m, step_n=1, is_bias=int(self.has_bias), trans_length=scratch, iterate_order=int(o.first_n),
            share_l1_size=used, share_l0c_size=4 * m * n, share_ub_size=scratch, batch_m=1, batch_n=1, single_batch_m=1,
            single_batch_n=1, step_ka=step, step_kb=step, db_l0a=1 + is_double, db_l0b=1 + is_double, db_l0c=1,
            batch_num=o.batch_num, mx_type_para=_MX_FACTORS * self.types.is_mx,
        )  # fmt: skip
        names = (name for name in tiling._fields if "layout_info" in name)
        return tiling._replace(**dict(zip(names, itertools.chain(*o.layouts), strict=True)))

    @property
    def whole(self) -> tuple[int, int, int, int]:
        return self.o.org_shape or (*self.shape, self.shape[2])


@helper
def get_matmul_tiling(
    chip: Chip, shape: Triple, a: MatmulType, b: MatmulType, c: MatmulType, bias: MatmulType | None = None,
    options: MatmulTilingOptions | None = None,
) -> TCubeTiling:  # fmt: skip
    """A valid tiling, for NORM and for MDL, of a product of `shape`, which is m, n and k."""
    search = _Search(chip, MatmulTypes(a, b, c, bias or c), bias is not None, shape, options or MatmulTilingOptions())
    if min(shape) < 1 or search.o.dim < 1:
        raise invalid_argument(f"a Matmul's extents and cores must be at least 1, not {shape} and {search.o.dim}")
    for fixed, unit, name in zip(search.o.fix_split, (SIDE, SIDE, c0_of(a.dtype)), "mnk", strict=True):
        if fixed > 0 and fixed % unit:
            raise invalid_argument(f"base_{name} is fixed at {fixed}, but must be a multiple of {unit}")
    for single in search.splits():
        for base in search.bases(single):
            if tiling := search.fill_l1(single, base):
                return tiling
    raise invalid_argument(f"no tiling of a {' x '.join(map(str, shape))} product fits {chip.name} and these options")

"""What a tiling takes of each memory, and the vendor's rules for a valid one."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.library._matmul.records import MX_GROUP, SIDE, MatmulTypes, TCubeTiling, c0_of

_POSITIVE = "base_m base_n base_k depth_a1 depth_b1 step_m step_n".split()  # noqa: SIM905
_SCALE_RATIO, _INDEX_RATIO = 32, 4  # an operand's elements for each byte of its scales, or of its indices


class Side(NamedTuple):
    """How one operand is stored, as far as its room depends on that."""

    dtype: DType
    k_is_rows: bool
    is_in_l1: bool = False
    is_mx: bool = False
    is_sparse: bool = False

    @property
    def outer_unit(self) -> int:
        return max(SIDE, c0_of(self.dtype)) if self.k_is_rows else SIDE

    @property
    def k_unit(self) -> int:
        if self.is_mx or self.is_sparse:
            return MX_GROUP if self.is_mx else 2 * c0_of(self.dtype)
        return max(SIDE, c0_of(self.dtype)) if self.k_is_rows else c0_of(self.dtype)

    def bytes_of(self, outer: int, k: int) -> int:
        """A block in whole fractals."""
        return self.dtype.nbytes(round_up(outer, self.outer_unit) * round_up(k, self.k_unit)) // (1 + self.is_sparse)

    def table_bytes(self, outer: int, k: int) -> int:
        """A block's scales or indices."""
        elements = self.bytes_of(outer, k) * 8 // self.dtype.bits
        return elements // _SCALE_RATIO * self.is_mx + elements // _INDEX_RATIO * self.is_sparse

    def l1_bytes(self, outer: int, k: int) -> int:
        return (0 if self.is_in_l1 else self.bytes_of(outer, k)) + self.table_bytes(outer, k)


class Cut(NamedTuple):
    """L1 has `buffers` chunks of an operand. One copy fills a chunk."""

    outer: int
    k: int
    buffers: int


def cuts(t: TCubeTiling, is_mdl: bool) -> tuple[Cut, Cut]:
    if not is_mdl:
        return Cut(t.base_m, t.base_k, t.depth_a1), Cut(t.base_n, t.base_k, t.depth_b1)
    return (
        Cut(t.step_m * t.base_m, t.step_ka * t.base_k, min(t.depth_a1 // (t.step_m * t.step_ka), 2)),
        Cut(t.step_n * t.base_n, t.step_kb * t.base_k, min(t.depth_b1 // (t.step_n * t.step_kb), 2)),
    )


def row_bytes(dtype: DType, base_n: int) -> int:
    """A tile's biases or scales in L1."""
    return round_up(dtype.nbytes(base_n), 2 * BLOCK_BYTES)


def is_double(t: TCubeTiling) -> bool:
    return t.db_l0a == t.db_l0b == 2


def needs_scales(types: MatmulTypes) -> bool:
    """Whether no Fixpipe gives C's type without a scale."""
    return types.c.dtype is not types.sums and (types.sums is dtypes.INT32 or types.c.dtype.bits == 8)


def field_faults(t: TCubeTiling, is_mdl: bool) -> Iterator[str]:
    for name in _POSITIVE + ["step_ka", "step_kb"] * is_mdl:
        if getattr(t, name) < 1:
            yield f"{name} is {getattr(t, name)}, but must be at least 1"
    if t.iterate_order not in (0, 1):
        yield f"iterate_order is {t.iterate_order}, but must be 0 or 1"


def faults(chip: Chip, t: TCubeTiling, is_mdl: bool, a: Side, b: Side, k: int, has_bias: bool) -> Iterator[str]:
    """What is wrong with a tiling whose fields are in range, for a product that is `k` deep."""
    for name, unit in (("base_m", SIDE), ("base_n", SIDE), ("base_k", c0_of(a.dtype))):
        if getattr(t, name) % unit:
            yield f"{name} is {getattr(t, name)}, but must be a multiple of {unit}"
    if k > t.base_k and t.base_k % (unit := max(a.k_unit, b.k_unit)):
        yield f"base_k is {t.base_k}, but for these operands it must be a multiple of {unit}"
    if has_bias and not t.is_bias:
        yield "is_bias is 0, but the kernel has set a bias"
    buffers = 1 + is_double(t)
    needs = {
        "L0A": buffers * a.bytes_of(t.base_m, t.base_k), "L0B": buffers * b.bytes_of(t.base_n, t.base_k),
        "L0C": (1 + (t.db_l0c == 2)) * t.base_m * t.base_n * 4, "BT": 4 * t.base_n * has_bias,
    }  # fmt: skip
    for memory, size in needs.items():
        if size > chip.memory_bytes(memory) > 0:
            yield f"its base blocks take {size} bytes of {memory}, which has {chip.memory_bytes(memory)}"
    for side, cut, (depth, step, step_k) in zip(
        (a, b), cuts(t, is_mdl), (("depth_a1", "step_m", "step_ka"), ("depth_b1", "step_n", "step_kb")), strict=True
    ):
        if is_mdl and not side.is_in_l1:
            if not cut.buffers:
                yield f"{depth} is {getattr(t, depth)}, but MDL needs at least {step} * {step_k}"
            elif getattr(t, step) > 1 and ceil_div(k, cut.k) > cut.buffers:
                yield f"{step} is {getattr(t, step)}, but MDL needs 1 unless L1 holds all of k"

"""The reductions that take a pattern: "AR" gives a result for each row, and "RA" one for each column."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.launch._arguments import switch
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import Scratch, discard, has_registers, ordered, refusal, routine
from ascend_sim.library._reductions import by_repeats, in_registers
from ascend_sim.library._tiles import elements
from ascend_sim.library._tiles.combiners import MAX, MIN, PRODUCT, SUM, Combiner
from ascend_sim.library._tiles.grids import Grid, per_block, per_repeat

__all__ = ["reduce_all", "reduce_any", "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum"]

_FLOAT = {"A2 950": "float32"}
_SUMMED = {"A2": "float32", "950": "int32 uint32 int64 uint64 float32"}
_COMPARED = {
    "A2": "float16 float32",
    "950": "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32",
}
_LOGICAL = {"A2 950": "uint8 float32"}
_SHORT_ROW = 8
_KEPT_IN_REGISTERS = 16  # beyond so many registers for a result, the vendor's routine surely stores partial ones


def _in_registers(
    combiner: Combiner, dst: LocalTensor, src: LocalTensor, rows: int, width: int, by_row: bool, in_place: bool
) -> None:
    dtype, op = dtype_of(src), combiner.register_op
    if not by_row or width == 1:
        in_registers.reduce_columns(dst, src, op, *((1, rows) if by_row else (rows, width)))
    elif width <= _SHORT_ROW < rows and dtype.bits in (16, 32):
        in_registers.reduce_short_rows(dst, src, op, rows, width)
    else:
        has_instruction = dtype.bits > 8 and dtype is not dtypes.BFLOAT16
        kind = combiner.instruction.removeprefix("reduce.") if has_instruction else ""
        in_registers.reduce_rows(dst, src, op, kind, combiner.identity(dtype), rows, width)
    depth = ceil_div(width, per_repeat(dtype)) if by_row else ceil_div(rows, max(per_repeat(dtype) // width, 1))
    spared = round_up(rows if by_row else width, per_block(dtype))  # operators leave the results there
    if in_place and depth > _KEPT_IN_REGISTERS and spared < rows * width // 2:
        discard(src[spared:], rows * width // 2 - spared)


def _by_repeats(
    combiner: Combiner, dst: LocalTensor, src: LocalTensor, rows: int, width: int, by_row: bool, in_place: bool,
    scratch: LocalTensor | None,
) -> None:  # fmt: skip
    call = combiner.call
    if dtype_of(src) is dtypes.UINT8 and not by_row:  # two truth values at a time
        dst, src, width = dst.view(dtypes.UINT16), src.view(dtypes.UINT16), ceil_div(width, 2)
        call = ordered.or_ if combiner is MAX else ordered.and_
    dtype = dtype_of(src)
    x = Grid(src, round_up(width, per_block(dtype)))

    def spare(count: int) -> LocalTensor:
        return src if in_place else Scratch.exactly(scratch, dtype, count)

    if not by_row:
        by_repeats.reduce_columns(call, dst, x, rows, width, spare)
    elif dtype is dtypes.UINT8:
        by_repeats.reduce_byte_rows(combiner, dst, x, rows, width, Scratch(scratch))
    elif combiner is PRODUCT:
        by_repeats.multiply_rows(dst, x, rows, width, Scratch(scratch), in_place)
    else:
        by_repeats.reduce_rows(combiner, dst, x, rows, width, spare)


class _Reduction(Protocol):
    def __call__(
        self, dst: LocalTensor, src: LocalTensor, shape: Sequence[int], pattern: str,
        scratch: LocalTensor | None = None, *, is_reuse_source: bool = False,
    ) -> None: ...  # fmt: skip


def _reduction(name: str, table: dict[str, str], combiner: Combiner, doc: str, *, averages: bool = False) -> _Reduction:
    def call(
        dst: LocalTensor, src: LocalTensor, shape: Sequence[int], pattern: str, scratch: LocalTensor | None = None, *,
        is_reuse_source: bool = False,
    ) -> None:  # fmt: skip
        elements.common_type(dst, src)
        if pattern not in ("AR", "RA"):
            raise refusal(f"the library reduces by the patterns AR and RA, not {pattern!r}", "unsupported")
        (rows, width), by_row, in_place = elements.matrix(shape), pattern == "AR", switch(is_reuse_source, "reuse")
        if not rows * width:
            return
        if has_registers():
            _in_registers(combiner, dst, src, rows, width, by_row, in_place)
        else:
            _by_repeats(combiner, dst, src, rows, width, by_row, in_place, scratch)
        if averages:
            results, terms = (rows, width) if by_row else (width, rows)
            ordered.muls(dst, dst, np.float32(1) / np.float32(terms), results)

    call.__name__, call.__qualname__, call.__doc__ = name, name, doc
    return routine(table)(call)


reduce_sum = _reduction("reduce_sum", _SUMMED, SUM, "The sum of each row or column.")
reduce_mean = _reduction("reduce_mean", _FLOAT, SUM, "The mean of each row or column.", averages=True)
reduce_prod = _reduction("reduce_prod", _FLOAT, PRODUCT, "The product of each row or column.")
reduce_max = _reduction("reduce_max", _COMPARED, MAX, "The largest element of each row or column.")
reduce_min = _reduction("reduce_min", _COMPARED, MIN, "The smallest element of each row or column.")
reduce_any = _reduction("reduce_any", _LOGICAL, MAX, "Whether each row or column of zeros and ones has a one.")
reduce_all = _reduction("reduce_all", _LOGICAL, MIN, "Whether each row or column of zeros and ones has no zero.")

"""Reductions and histograms."""

from __future__ import annotations

import enum

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.isa.enums import ReduceType, parse
from ascend_sim.isa.instructions import OPCODES
from ascend_sim.micro._calls import lanewise, typed
from ascend_sim.micro._registers import MaskReg, RegTensor, in_function, number

__all__ = ["HistogramsBinType", "HistogramsType", "histograms", "pair_reduce_elem", "reduce", "reduce_data_block"]


class HistogramsBinType(enum.Enum):
    BIN0 = 0
    BIN1 = 1


class HistogramsType(enum.Enum):
    FREQUENCY = 0
    ACCUMULATE = 1


def histograms(
    dst: RegTensor, src: RegTensor, mask: MaskReg, bins: HistogramsBinType | str = "BIN0",
    kind: HistogramsType | str = "FREQUENCY",
) -> None:  # fmt: skip
    """Count active bytes in 128 uint16 bins from 0 (BIN0) or 128 (BIN1). ACCUMULATE also counts smaller bytes."""
    block = in_function()
    registers = typed(block, "the counters", dst, dtypes.UINT16), number(block, src, RegTensor)
    block.register(
        OPCODES[f"histograms.{parse(HistogramsType, kind).name}"], dtype_of(src).code, *registers,
        mask=number(block, mask, MaskReg), part=parse(HistogramsBinType, bins).value,
    )  # fmt: skip


def _reduce(name: str, dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType | str) -> None:
    block, chosen = in_function(), parse(ReduceType, kind)
    number(block, src, RegTensor)
    if chosen is ReduceType.SUM and dtype_of(src) in (dtypes.INT16, dtypes.UINT16):
        typed(block, f"a sum of {dtype_of(src)}", dst, dtypes.of(f"{dtype_of(src).kind}32"))
        dst = dst.view(dtype_of(src))
    lanewise(f"{name}.{chosen.name}", dst, src, mask=mask)


def reduce(dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType | str = "SUM") -> None:
    """SUM, MAX or MIN of the active lanes into lane 0, combining neighbours as a binary tree.

    MAX and MIN put the number of the first lane that holds the result in lane 1, as a raw integer.
    """
    _reduce("reduce", dst, src, mask, kind)


def reduce_data_block(dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType | str = "SUM") -> None:
    """`reduce` inside each 32-byte block, into lanes 0 to 7, with no indices."""
    _reduce("reduce_data_block", dst, src, mask, kind)


def pair_reduce_elem(dst: RegTensor, src: RegTensor, mask: MaskReg, kind: ReduceType | str = "SUM") -> None:
    """dst[i] = src[2 * i] + src[2 * i + 1]. The upper half is 0."""
    if parse(ReduceType, kind) is not ReduceType.SUM:
        raise in_function().misuse("pair_reduce_elem has only SUM", "unsupported")
    lanewise("pair_reduce_elem", dst, src, mask=mask)

"""The quantisation calls. They differ in their types, in their steps, and in who shares a scale."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import FLOAT16, FLOAT32, DType, dtype_of
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa import scalars
from ascend_sim.isa.enums import RoundMode, parse
from ascend_sim.isa.scalars import Bits, Scalar
from ascend_sim.launch._arguments import whole
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import has_registers, refusal, require, routine
from ascend_sim.library._quantisation import by_repeats, in_registers
from ascend_sim.library._quantisation.steps import Sharing, Step
from ascend_sim.library._tiles import elements
from ascend_sim.library._tiles.grids import Grid, per_block

__all__ = [
    "QuantizePolicy",
    "anti_quantize",
    "ascend_anti_quant",
    "ascend_dequant",
    "ascend_quant",
    "dequantize",
    "quantize",
]

Operand: TypeAlias = "LocalTensor | Scalar"

_FLOATS, _FLOAT4 = "float16 bfloat16 float32", "float4_e2m1 float4_e1m2"
_BYTES = "int8 hifloat8 float8_e4m3fn float8_e5m2"
_NARROW = dtypes.named("int4 int8 hifloat8")  # these may be worked on in 16 bits, and the others only in float32
_GROUP_UNIT = 32
_PER_CHANNEL = Sharing(0, 1, 0)


class QuantizePolicy(enum.Enum):
    PER_TENSOR = 0
    PER_CHANNEL = 1
    PER_TOKEN = 2
    PER_GROUP = 3


def _groups(group_size: int, width: int, along_rows: bool) -> Sharing:
    return Sharing(1, group_size, ceil_div(width, group_size)) if along_rows else Sharing(group_size, 1, width)


def _sharing(policy: QuantizePolicy | str, scale: Operand, width: int, group_size: int, k_dim: int) -> Sharing:
    chosen = parse(QuantizePolicy, policy)
    if isinstance(scale, LocalTensor) == (chosen is QuantizePolicy.PER_TENSOR):
        raise refusal("the scale is a scalar for PER_TENSOR, and a tensor for the other policies")
    if chosen is not QuantizePolicy.PER_GROUP:
        return Sharing(1, 0, 1) if chosen is QuantizePolicy.PER_TOKEN else _PER_CHANNEL
    if not whole(group_size, "the group size") or group_size % _GROUP_UNIT:
        raise refusal(f"a group is a multiple of {_GROUP_UNIT} elements, not {group_size}", "out-of-range")
    return _groups(group_size, width, whole(k_dim, "k_dim", 1) == 1)


def _has_type(operand: Operand, dtype: DType) -> bool:
    """A Python number takes the type of the data."""
    if isinstance(operand, LocalTensor):
        return dtype_of(operand) is dtype
    return not isinstance(operand, np.generic) or dtypes.of(operand.dtype) is dtype


def _run(
    dst: LocalTensor, src: LocalTensor, rows: int, width: int, operands: dict[str, Operand | None], sharing: Sharing,
    working: DType, scratch: LocalTensor | None, *, mode: RoundMode | str = "RINT", pitches: Sequence[int] = (),
) -> None:  # fmt: skip
    """`operands` has the steps in order. `pitches` are those of `dst` and `src`, if they are not dense."""
    steps = [
        Step(op, operand if isinstance(operand, LocalTensor) else Bits(scalars.to_bits(operand, working)))
        for op, operand in operands.items()
        if operand is not None
    ]
    dst_pitch, src_pitch = pitches or (width, width)
    if dst_pitch == src_pitch == width and all(isinstance(operand, Bits) for _, operand in steps):
        rows, width = 1, rows * width
    if not rows * width:
        return
    out, x = Grid(dst, dst_pitch), Grid(src, src_pitch)
    for grid in (out, x) * (rows > 1):
        elements.require_blocks(dtype_of(grid.tensor), grid.pitch, "a row")
    if has_registers():
        in_registers.run(out, x, rows, width, steps, sharing, working, parse(RoundMode, mode))
    else:
        by_repeats.run(out, x, rows, width, steps, sharing, working, scratch)


def _require_operands(table: dict[str, str], *operands: Operand | None) -> None:
    for operand in operands:
        if isinstance(operand, LocalTensor):
            require(table, operand, "a scale or an offset")


@routine({"910 310P A2": "int8", "950": _BYTES})
def ascend_quant(
    dst: LocalTensor, src: LocalTensor, scale: Operand, offset: Operand, count: int, scratch: LocalTensor | None = None,
    *, channels: int | None = None,
) -> None:  # fmt: skip
    """src * scale + offset, rounded and saturated. A tensor's first `channels` values are used again and again.

    The arithmetic is in float16, even for a float32 source, unless the result is one of the two FP8 types.
    """
    sources = {"910 310P A2": "float16 float32", "950": _FLOATS}
    require(sources, src, "the source")
    _require_operands(sources, scale, offset)
    (count,) = elements.extents((count,), "the count")
    width = count if channels is None else whole(channels, "the number of scales")
    if count and (not width or count % width):
        raise refusal(f"the count of {count} must be a multiple of the {width} scales", "out-of-range")
    working = FLOAT16 if dtype_of(dst) in _NARROW else FLOAT32
    _run(dst, src, count // (width or 1), width, {"mul": scale, "add": offset}, _PER_CHANNEL, working, scratch)


@routine({"310P": "float16 float32", "A2 950": _FLOATS})
def ascend_dequant(
    dst: LocalTensor, src: LocalTensor, scale: Operand, shape: Sequence[int], scratch: LocalTensor | None = None, *,
    count: int | None = None, single_row: bool = True,
) -> None:  # fmt: skip
    """src * scale in float32, for the first `count` columns. The rows of `dst` are padded to whole blocks.

    With `single_row`, one row that is a multiple of a `count` of whole blocks is taken for several rows.
    """
    require({"310P A2 950": "int32"}, src, "the source")
    _require_operands({"310P": "uint64 float32", "A2 950": "uint64 bfloat16 float32"}, scale)
    (rows, pitch), unit = elements.matrix(shape), per_block(dtype_of(dst))
    width = pitch if count is None else whole(count, "the columns that count", pitch)
    if single_row and rows == 1 and width and not width % unit and not pitch % width:
        rows, pitch = pitch // width, width
    _run(dst, src, rows, width, {"mul": scale}, _PER_CHANNEL, FLOAT32, scratch, pitches=(round_up(pitch, unit), pitch))


def _restore(
    dst: LocalTensor, src: LocalTensor, scale: Operand, offset: Operand | None, shape: Sequence[int], sharing: Sharing,
    scratch: LocalTensor | None, *, may_be_narrow: bool = True,
) -> None:  # fmt: skip
    is_float4 = dtype_of(src) in dtypes.named(_FLOAT4)
    _require_operands({"310P A2": _FLOATS, "950": f"{_FLOATS} float8_e8m0"}, scale, offset)
    is_narrow = may_be_narrow and dtype_of(dst) is FLOAT16 and dtype_of(src) in _NARROW and _has_type(scale, FLOAT16)
    operands = {"add": None if is_float4 else offset, "mul": scale}
    _run(dst, src, *elements.matrix(shape), operands, sharing, FLOAT16 if is_narrow else FLOAT32, scratch)


@routine({"310P": "float16", "A2 950": "float16 bfloat16"})
def ascend_anti_quant(
    dst: LocalTensor, src: LocalTensor, offset: Operand | None, scale: Operand, shape: Sequence[int],
    scratch: LocalTensor | None = None, *, is_transpose: bool = False, groups: int = 1,
) -> None:  # fmt: skip
    """(src + offset) * scale. `shape` is [K, N], or [N, K] if transposed. A tensor has a value for each N and group."""
    require({"310P": "int8", "A2": "int8 int4", "950": f"{_BYTES} {_FLOAT4}"}, src, "the source")
    rows, width = elements.matrix(shape)
    size = ceil_div(width if is_transpose else rows, max(whole(groups, "the number of groups"), 1)) or 1
    sharing = Sharing(1, 0, 1) if is_transpose and groups == 1 else _groups(size, width, is_transpose)
    _restore(dst, src, scale, offset, shape, sharing, scratch)


@routine({"950": f"{_BYTES} {_FLOAT4}"})
def quantize(
    dst: LocalTensor, src: LocalTensor, scale: Operand, offset: Operand | None, shape: Sequence[int], *,
    policy: QuantizePolicy | str = "PER_TENSOR", group_size: int = 0, k_dim: int = 1,
    round_mode: RoundMode | str = "CAST_RINT",
) -> None:  # fmt: skip
    """src * scale + offset, rounded and saturated. A group lies along the axis `k_dim`."""
    require({"950": _FLOATS}, src, "the source")
    _require_operands({"950": _FLOATS}, scale, offset)
    rows, width = elements.matrix(shape)
    working = dtype_of(src) if dtype_of(dst) in _NARROW and _has_type(scale, dtype_of(src)) else FLOAT32
    operands = {"mul": scale, "add": None if dtype_of(dst).bits == 4 else offset}
    sharing = _sharing(policy, scale, width, group_size, k_dim)
    _run(dst, src, rows, width, operands, sharing, working, None, mode=round_mode)


@routine({"950": _FLOATS})
def dequantize(
    dst: LocalTensor, src: LocalTensor, scale: Operand, shape: Sequence[int], *,
    policy: QuantizePolicy | str = "PER_TENSOR", group_size: int = 0, k_dim: int = 1,
) -> None:  # fmt: skip
    """src * scale in float32. The rows of `dst` are padded to whole blocks."""
    require({"950": "int32 float32"}, src, "the source")
    _require_operands({"950": f"uint64 {_FLOATS}"}, scale)
    rows, width = elements.matrix(shape)
    sharing, pitch = _sharing(policy, scale, width, group_size, k_dim), round_up(width, per_block(dtype_of(dst)))
    _run(dst, src, rows, width, {"mul": scale}, sharing, FLOAT32, None, pitches=(pitch, width))


@routine({"950": _FLOATS})
def anti_quantize(
    dst: LocalTensor, src: LocalTensor, scale: Operand, offset: Operand | None, shape: Sequence[int], *,
    policy: QuantizePolicy | str = "PER_TENSOR", group_size: int = 0, k_dim: int = 1,
) -> None:  # fmt: skip
    """(src + offset) * scale."""
    require({"950": f"{_BYTES} {_FLOAT4}"}, src, "the source")
    sharing = _sharing(policy, scale, elements.matrix(shape)[1], group_size, k_dim)
    _restore(dst, src, scale, offset, shape, sharing, None, may_be_narrow=not isinstance(scale, LocalTensor))

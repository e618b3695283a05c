"""The steps of a quantisation in a 950's registers. Every type takes the low end of a lane of the widest."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim import dtypes, micro
from ascend_sim.dtypes import BFLOAT16, FLOAT16, FLOAT32, UINT8, UINT16, UINT32, DType, dtype_of
from ascend_sim.integers import pieces
from ascend_sim.isa import catalogue
from ascend_sim.isa.enums import RoundMode
from ascend_sim.isa.scalars import Bits
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._quantisation.steps import Sharing, Step
from ascend_sim.library._tiles import registers
from ascend_sim.library._tiles.elements import as_bits
from ascend_sim.library._tiles.grids import Grid, per_repeat
from ascend_sim.library._tiles.registers import Masks

_NEAREST = RoundMode.CAST_RINT


def _next_type(have: DType, want: DType) -> DType:
    """The next stop on the way, where no instruction converts directly."""
    if (have, want) in catalogue.register_casts():
        return want
    if have is BFLOAT16:
        return FLOAT32
    if want is dtypes.INT8:
        return dtypes.INT16 if have is FLOAT32 else FLOAT16
    return FLOAT16 if have is dtypes.INT8 else BFLOAT16


def _converted(x: micro.RegTensor, want: DType, mask: micro.MaskReg, mode: RoundMode = _NEAREST) -> micro.RegTensor:
    """A rounding mode that a pair lacks gives way to its default, as the vendor documents."""
    while (have := dtype_of(x)) is not want:
        result = micro.RegTensor(_next_type(have, want))
        rounds = catalogue.register_casts()[have, dtype_of(result)].rounds
        trait = micro.CastTrait(
            "ZERO", "SAT", "ZEROING", next((m for m in (mode, _NEAREST, *rounds) if m in rounds), "UNKNOWN")
        )
        if dtype_of(result).bits == 4:  # these casts work on dense lanes
            micro.pack(x.view(UINT16), x.view(UINT32))
        micro.cast(result, x, micro.create_mask(UINT8) if 4 in (have.bits, dtype_of(result).bits) else mask, trait)
        if have.bits == 4:
            micro.unpack(result.view(UINT32), result.view(UINT16))
        x = result
    return x


def _loaded(src: LocalTensor, at: int, lane: DType) -> micro.RegTensor:
    register = micro.RegTensor(lane)
    registers.load_widened(register, as_bits(src), at // 2 if dtype_of(src).bits == 4 else at)
    return register.view(src.dtype)


def _operand(
    values: LocalTensor, sharing: Sharing, row: int, at: int, lane: DType, mask: micro.MaskReg
) -> micro.RegTensor:
    """Of a uint64, the low word is a float32."""
    words = 2 if dtype_of(values) is dtypes.UINT64 else 1
    values, start = values.view(FLOAT32) if words == 2 else values, sharing.start(row)
    if sharing.columns == words == 1:
        return _loaded(values, start + at, lane)
    bits, register = dtype_of(values).bits, micro.RegTensor(lane)
    if not sharing.columns:
        micro.load_align(register.view(values.dtype), values[words * start :], dist=f"BRC_B{bits}")
        return register.view(values.dtype)
    index = registers.lane_numbers(lane.bits, at)
    micro.duplicate(register, sharing.columns)
    micro.div(index, index, register, mask)
    micro.adds(index, index, start, mask)
    if words == 2:
        micro.add(index, index, index, mask)
    index_type = UINT32 if bits == 32 else UINT16
    micro.gather(register.view(index_type), as_bits(values), index.view(index_type), mask)
    return register.view(values.dtype)


@micro.vector_function
def _run(
    dst: LocalTensor, src: LocalTensor, pitches: tuple[int, int], rows: int, width: int,
    steps: tuple[tuple[str, LocalTensor | Bits], ...], shares: tuple[int, ...], working: DType, mode: RoundMode,
) -> None:  # fmt: skip
    sharing = Sharing(*shares)  # as an argument, a class with methods would keep this from being recorded
    widths = {
        dtype_of(each).bits for each in (dst, src, *(operand for _, operand in steps)) if not isinstance(each, Bits)
    }
    lane = UINT16 if widths <= {8, 16} and working is FLOAT16 else UINT32
    masks, held = Masks(lane), {op: micro.RegTensor(working) for op, _ in steps}
    for op, operand in steps:
        if isinstance(operand, Bits):
            micro.duplicate(held[op], operand)
    for at, count in pieces(width, per_repeat(lane)):
        mask, held_for = masks[count], None
        for row in range(rows):
            if held_for != sharing.start(row):
                held_for = sharing.start(row)
                held |= {
                    op: _converted(_operand(operand, sharing, row, at, lane, mask), working, mask)
                    for op, operand in steps
                    if not isinstance(operand, Bits)
                }
            x = _converted(_loaded(src, row * pitches[1] + at, lane), working, mask)
            for op, _ in steps:
                getattr(micro, op)(x, x, held[op], mask)
            x, out = _converted(x, dtype_of(dst), mask, mode), as_bits(dst[row * pitches[0] + at :])
            registers.store_narrowed(out, x.view(lane), masks[count // 2] if dtype_of(dst).bits == 4 else mask)


def run(
    dst: Grid,
    src: Grid,
    rows: int,
    width: int,
    steps: Sequence[Step],
    sharing: Sharing,
    working: DType,
    mode: RoundMode,
) -> None:
    plain_steps = tuple((op, operand) for op, operand in steps)
    _run(dst.tensor, src.tensor, (dst.pitch, src.pitch), rows, width, plain_steps, tuple(sharing), working, mode)

"""Runs a cast route as one vector function.

Each element stays in the low end of a lane as wide as the route's widest type, so each Cast has the layout ZERO. An
UNPACK load spreads narrow elements out to that pitch, and a PACK store closes them up. Only a Cast to or from a 4-bit
type needs its 16-bit side dense.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from ascend_sim import dtypes, micro
from ascend_sim.dtypes import UNSIGNED_OF_BITS, DType, dtype_of
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.launch.plan import loop
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.ops.casts.routes import CastStep, Route

_REGISTER_BITS = 8 * REGISTER_BYTES
_NIBBLE_PITCH = 16
_MAX_PACK4_PITCH = 32
_LOW_HALVES = {16: "DS_B8", 32: "DS_B16", 64: "DINTLV_B32"}


class RegisterCast(NamedTuple):
    """One trip of the cast's loop, which converts `elements` elements."""

    elements: int
    load: str
    steps: tuple[CastStep, ...]
    store: str
    store_lane: DType
    store_lanes: int


def _respace(pitch: int, wanted: int) -> list[CastStep]:
    if pitch == wanted:
        return []
    action, after = ("unpack", 2 * pitch) if pitch < wanted else ("pack", pitch // 2)
    return [CastStep(action, UNSIGNED_OF_BITS[pitch], UNSIGNED_OF_BITS[after]), *_respace(after, wanted)]


def _memory_pitch(dtype: DType, pitch: int) -> int:
    """The nearest pitch that a load or store distribution has for this type."""
    return _NIBBLE_PITCH if dtype.bits == 4 else min(pitch, max(_MAX_PACK4_PITCH, 2 * dtype.bits))


@functools.cache
def lower(route: Route, src: DType, dst: DType) -> RegisterCast:
    halved = bool(route) and route[0].action == "as" and route[0].dst.bits < src.bits
    widest = max([src.bits >> halved, *(step.dst.bits for step in route)])
    wanted = [_NIBBLE_PITCH if 4 in (step.src.bits, step.dst.bits) else widest for step in route]
    pitch = widest if halved else _memory_pitch(src, widest)
    loads = {1: "NORM", 2: f"UNPACK_B{src.bits}", 4: "UNPACK4_B8"}
    load = _LOW_HALVES[src.bits] if halved else loads[pitch // src.bits]
    steps: list[CastStep] = []
    for step, needed in zip(route, wanted, strict=True):
        steps += _respace(pitch, needed) + ([] if step.action == "as" else [step])
        pitch = needed
    steps += _respace(pitch, _memory_pitch(dst, pitch))
    pitch, elements = _memory_pitch(dst, pitch), _REGISTER_BITS // widest
    store = {1: "NORM", 2: f"PACK_B{pitch}", 4: "PACK4_B32"}[pitch // dst.bits]
    per_lane = 2 if dst.bits == 4 else 1
    return RegisterCast(elements, load, tuple(steps), store, UNSIGNED_OF_BITS[pitch * per_lane], elements // per_lane)


def _operands(step: CastStep) -> tuple[micro.MaskReg, tuple[micro.RegTensor, ...], micro.MaskReg | None]:
    """Create a step's masks and constants, once before the loop."""
    mask = micro.create_mask(dtypes.UINT8 if step.src.bits == 4 else step.src)
    if step.action != "nonzero":
        return mask, (), None
    truths = tuple(micro.RegTensor(UNSIGNED_OF_BITS[step.src.bits]) for _ in range(2))
    micro.duplicate(truths[0], 1)
    micro.duplicate(truths[1], 0)
    return mask, truths, micro.MaskReg()


def _issue(
    step: CastStep, dst: micro.RegTensor, src: micro.RegTensor, mask: micro.MaskReg,
    truths: tuple[micro.RegTensor, ...], differs: micro.MaskReg | None,
) -> None:  # fmt: skip
    if differs is not None:
        micro.compares(differs, src, 0, mask, "NE")
        micro.select(dst.view(truths[0].dtype), truths[0], truths[1], differs)
    elif step.action == "cast":
        micro.cast(dst, src, mask, micro.CastTrait("ZERO", "SAT", "ZEROING", step.round_mode))
    elif step.action in ("pack", "unpack"):
        (micro.pack if step.action == "pack" else micro.unpack)(dst, src)
    else:
        (micro.shift_lefts if step.action == "shift_left" else micro.shift_rights)(dst, src, step.constant, mask)


def converted(value: micro.RegTensor, program: RegisterCast, mask: micro.MaskReg) -> micro.RegTensor:
    """Cast `value` inside a vector function. Only for float casts, whose steps need just a full mask."""
    for step in program.steps:
        source, value = value.view(step.src), micro.RegTensor(step.dst)
        _issue(step, value, source, mask, (), None)
    return value


@micro.vector_function
def _convert(dst: LocalTensor, src: LocalTensor, trips: int, program: RegisterCast) -> None:
    values = [micro.RegTensor(src.dtype), *(micro.RegTensor(step.dst) for step in program.steps)]
    loaded = (values[0], micro.RegTensor(src.dtype)) if program.load.startswith("DINTLV") else (values[0],)
    operands = [_operands(step) for step in program.steps]
    stored = micro.update_mask(program.store_lane, program.store_lanes)
    with loop(trips, (dst, program.elements), (src, program.elements)):
        micro.load_align(*loaded, src, dist=program.load)
        for at, step in enumerate(program.steps):
            _issue(step, values[at + 1], values[at].view(step.src), *operands[at])
        micro.store_align(dst, values[-1].view(program.store_lane), stored, dist=program.store)


def convert(dst: LocalTensor, src: LocalTensor, count: int, route: Route) -> None:
    """Convert whole registers, so that no mask changes in the loop. Both buffers must have room for the excess."""
    program = lower(route, dtype_of(src), dtype_of(dst))
    _convert(dst, src, ceil_div(count, program.elements), program)

"""The instruction sequences that cast one dtype to another, from `data/cast_routes.csv`.

A row's `on` names a kind of vector unit or some families. The first row whose instructions the chip has is used.
A row lists the steps between the source and the destination. A bool counts as int8 at either end:

    float32       Cast to that type; between integers of one width, nothing
    ceil:int32    the same, rounding up
    as:uint8      no instruction: the low bits of each lane, or on registers also the lane with the zeros above it
    nonzero       1 where the value is not zero, by Compare and Select
    and:0xFF      that instruction, with a constant if one is given
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from ascend_sim import chips, dtypes
from ascend_sim.chips import Family
from ascend_sim.dtypes import DType
from ascend_sim.isa import catalogue
from ascend_sim.isa.enums import RoundMode

_INSTRUCTIONS = {"shift_left": "shift_lefts", "shift_right": "shift_rights", "nonzero": "compares.NE"}


class CastStep(NamedTuple):
    action: str
    src: DType
    dst: DType
    constant: int = 0
    round_mode: RoundMode = RoundMode.CAST_NONE


Route = tuple[CastStep, ...]


@functools.cache
def _rows() -> list[tuple[list[str], tuple[DType, ...], tuple[DType, ...], list[str]]]:
    return [
        (row["on"].split(), dtypes.named(row["src"]), dtypes.named(row["dst"]), row["steps"].split())
        for row in chips.read_table("cast_routes.csv", "ascend_sim.ops")
    ]


def _stored(dtype: DType) -> DType:
    return dtypes.INT8 if dtype is dtypes.BOOL else dtype


def _conversion(family: Family, src: DType, dst: DType, forced: RoundMode | None = None) -> CastStep | None:
    if src is dst or (src.bits == dst.bits and {src.kind, dst.kind} == {"int", "uint"}):
        return CastStep("as", src, dst)
    modes = catalogue.tensor_casts(family).get((src, dst))
    if modes is None:
        return None
    if src.kind == "float" and dst.kind != "float":
        wanted = [forced or RoundMode.CAST_TRUNC]
    else:
        wanted = [RoundMode.CAST_ROUND if dst is dtypes.HIFLOAT8 else RoundMode.CAST_RINT, RoundMode.CAST_NONE]
    return next((CastStep("cast", src, dst, round_mode=mode) for mode in wanted if mode in modes.rounds), None)


def _step(family: Family, src: DType, text: str) -> CastStep | None:
    action, _, argument = text.partition(":")
    if action == "as":
        return CastStep("as", src, dtypes.of(argument))
    if action == "ceil":
        return _conversion(family, src, dtypes.of(argument), RoundMode.CAST_CEIL)
    supported = catalogue.tensor_instructions(family.instruction_set).get(_INSTRUCTIONS.get(action, action))
    if supported is None:
        return _conversion(family, src, dtypes.of(action))
    if src not in supported and action != "and":  # bits have no type
        return None
    return CastStep(action, src, dtypes.INT8 if action == "nonzero" else src, int(argument or "0", 0))


def _follow(family: Family, src: DType, texts: list[str]) -> Route | None:
    steps: list[CastStep] = []
    for text in texts:
        step = _step(family, steps[-1].dst if steps else src, text)
        if step is None:
            return None
        if step.action != "as" or step.src is not step.dst:
            steps.append(step)
    return tuple(steps)


@functools.lru_cache(maxsize=4096)
def find(family: Family, src: DType, dst: DType) -> Route | None:
    """Return the steps for this pair, or None if no known instructions give Cast's results."""
    src = _stored(src)
    for on, sources, destinations, texts in _rows():
        if (family.vector_unit in on or family.name in on) and src in sources and dst in destinations:
            route = _follow(family, src, [*texts, _stored(dst).name])
            if route is not None:
                return route
    return None


def widest_bits(route: Route) -> int:
    return max((max(step.src.bits, step.dst.bits) for step in route), default=8)

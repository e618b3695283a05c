"""Casts inside a kernel, on registers or on tensors as the chip allows."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ascend_sim.chips import Family
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.ops.casts import register_cast, routes, tensor_cast

Convert = Callable[[LocalTensor, LocalTensor, int], None]
"""Takes the destination, the source and a count."""


class Conversions(NamedTuple):
    """The casts of some dtype pairs, and the UB that they need."""

    prepare: Callable[[int], Convert]
    """Called once per block with a tile's capacity in elements."""
    unit: int
    """The capacity must be a multiple of this."""
    scratch_bits: int = 0
    fixed_bytes: int = 0


def conversions(family: Family, *pairs: tuple[DType, DType]) -> Conversions | None:
    """None if one of the pairs has no route."""
    found = {pair: route for pair in pairs if (route := routes.find(family, *pair)) is not None}
    if len(found) < len(set(pairs)):
        return None
    on_registers, chosen = family.vector_unit == "register", list(found.values())

    def prepare(capacity: int) -> Convert:
        convert = register_cast.convert if on_registers else tensor_cast.Converter(chosen, capacity)
        return lambda dst, src, count: convert(dst, src, count, found[dtype_of(src), dtype_of(dst)])

    if on_registers:
        return Conversions(prepare, max(register_cast.lower(route, *pair).elements for pair, route in found.items()))
    return Conversions(prepare, 128, tensor_cast.scratch_bits(chosen), tensor_cast.constant_bytes(chosen))

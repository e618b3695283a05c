"""Lowers a Cast node to Cast instructions with the vendor's named traits."""

from __future__ import annotations

from ascend_sim import chips, dtypes, micro
from ascend_sim.ascendc.codegen.cpp_syntax import API, require_cpp_type, type_name
from ascend_sim.ascendc.codegen.function import MASK, Value, VectorFunction, VirtualRegister
from ascend_sim.dtypes import DType
from ascend_sim.errors import invalid_argument
from ascend_sim.isa import catalogue
from ascend_sim.ops.casts import routes

SOC = "Ascend950PR_9589"


def trait_definition(name: str) -> list[str]:
    trait: micro.CastTrait = getattr(micro, name)
    return [
        f"static constexpr {API}CastTrait {name} = {{",
        f"    {API}RegLayout::{trait.layout.name}, {API}SatMode::{trait.sat_mode.name},",
        f"    {API}MaskMergeMode::{trait.merge_mode.name}, AscendC::RoundMode::{trait.round_mode.name}}};",
    ]


def _instruction(f: VectorFunction, x: VirtualRegister, dst: DType) -> VirtualRegister:
    trait = micro.cast_trait_name(x.dtype, dst)
    rounds = catalogue.register_casts()[x.dtype, dst].rounds
    if rounds and getattr(micro, trait).round_mode not in rounds:
        # The source is a 16-bit float. Widening to float32 is exact, and float32's traits do round.
        return _instruction(f, _instruction(f, x, dtypes.FLOAT32), dst)
    f.traits.add(trait)
    return f.emit(f"Cast<{type_name(dst)}, {type_name(x.dtype)}, {trait}>", dst, x, MASK, role=dst.name)


def convert(f: VectorFunction, x: Value, dst: DType) -> Value:
    src = x.dtype
    if require_cpp_type(dst) is src:
        return x
    if src is dtypes.BOOL:
        return f.from_bool(x, dst)
    if dst is dtypes.BOOL:
        return f.compare("NE", x, 0)
    register = f.in_register(x)
    if (src, dst) in catalogue.register_casts():
        return _instruction(f, register, dst)
    route = routes.find(chips.find(SOC).family, src, dst)
    if route is None:
        raise invalid_argument(f"no instructions of a 950 cast {src} to {dst}")
    for step in route:
        register = {"cast": _instruction, "as": VectorFunction.reinterpret}[step.action](f, register, step.dst)
    return register

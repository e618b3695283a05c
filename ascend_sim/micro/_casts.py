"""Cast and Truncate, and the traits that the vendor's code generator names."""

from __future__ import annotations

from dataclasses import dataclass

from ascend_sim import dtypes
from ascend_sim.dtypes import DTypeLike, dtype_of
from ascend_sim.isa.enums import MaskMergeMode, RegLayout, RoundMode, SatMode, parse
from ascend_sim.isa.instructions import OPCODES
from ascend_sim.micro._calls import lanewise, merge_flag
from ascend_sim.micro._purity import Immutable
from ascend_sim.micro._registers import MaskReg, RegTensor, in_function, number

__all__ = [
    "CastTrait",
    "cast",
    "cast_trait_bf16_2_float",
    "cast_trait_float_2_bf16",
    "cast_trait_float_2_half",
    "cast_trait_float_2_int32",
    "cast_trait_float_2_int64",
    "cast_trait_half_2_int8",
    "cast_trait_int16_2_uint8",
    "cast_trait_int32_2_float",
    "cast_trait_int32_2_int16",
    "cast_trait_int64_2_float",
    "cast_trait_name",
    "cast_trait_none",
    "truncate",
]


@dataclass(frozen=True, init=False)
class CastTrait(Immutable):
    """How a Cast places, saturates, masks and rounds. A field that a pair does not use is ignored."""

    layout: RegLayout
    sat_mode: SatMode
    merge_mode: MaskMergeMode
    round_mode: RoundMode

    def __init__(
        self,
        layout: RegLayout | str = "UNKNOWN",
        sat_mode: SatMode | str = "UNKNOWN",
        merge_mode: MaskMergeMode | str = "ZEROING",
        round_mode: RoundMode | str = "UNKNOWN",
    ) -> None:
        object.__setattr__(self, "layout", parse(RegLayout, layout))
        object.__setattr__(self, "sat_mode", parse(SatMode, sat_mode))
        object.__setattr__(self, "merge_mode", parse(MaskMergeMode, merge_mode))
        object.__setattr__(self, "round_mode", parse(RoundMode, round_mode))


cast_trait_float_2_half = CastTrait("ZERO", "NO_SAT", "ZEROING", "CAST_RINT")
cast_trait_float_2_int64 = CastTrait("ZERO", "NO_SAT", "ZEROING", "CAST_TRUNC")
cast_trait_float_2_int32 = CastTrait("UNKNOWN", "NO_SAT", "ZEROING", "CAST_TRUNC")
cast_trait_float_2_bf16 = CastTrait("ZERO", "NO_SAT", "ZEROING", "CAST_RINT")
cast_trait_half_2_int8 = CastTrait("ZERO", "NO_SAT", "ZEROING", "CAST_TRUNC")
cast_trait_bf16_2_float = CastTrait("ZERO", "UNKNOWN", "ZEROING", "UNKNOWN")
cast_trait_int32_2_float = CastTrait("UNKNOWN", "UNKNOWN", "ZEROING", "CAST_RINT")
cast_trait_int32_2_int16 = CastTrait("ZERO", "NO_SAT", "ZEROING", "CAST_NONE")
cast_trait_int64_2_float = CastTrait("ZERO", "UNKNOWN", "ZEROING", "CAST_RINT")
cast_trait_int16_2_uint8 = CastTrait("ZERO", "NO_SAT", "ZEROING", "UNKNOWN")
cast_trait_none = CastTrait("ZERO", "UNKNOWN", "ZEROING", "CAST_NONE")

# A trait's name does not tell which pairs use it.
_PAIRS_BY_TRAIT = {
    "cast_trait_float_2_half": ["float32 float16"],
    "cast_trait_float_2_int64": ["float32 int64", "float32 int16", "float16 uint8"],
    "cast_trait_float_2_int32": ["float32 int32"],
    "cast_trait_float_2_bf16": ["float32 bfloat16"],
    "cast_trait_half_2_int8": ["float16 int8"],
    "cast_trait_bf16_2_float": [
        "bfloat16 float32", "float16 float32", "int16 float32", "uint8 float16", "int8 float16", "int8 int16",
    ],
    "cast_trait_int32_2_float": ["int32 float32"],
    "cast_trait_int32_2_int16": ["int32 int16", "int64 int32"],
    "cast_trait_int64_2_float": ["int64 float32"],
    "cast_trait_int16_2_uint8": ["int16 uint8"],
}  # fmt: skip
NAMED_PAIRS = {dtypes.named(pair): name for name, pairs in _PAIRS_BY_TRAIT.items() for pair in pairs}
_TRAITS = {name: trait for name, trait in globals().items() if isinstance(trait, CastTrait)}


def cast_trait_name(src: DTypeLike, dst: DTypeLike) -> str:
    """The trait that the vendor's code generator gives this pair; `cast_trait_none` for all but 18."""
    return NAMED_PAIRS.get((dtypes.of(src), dtypes.of(dst)), "cast_trait_none")


def cast(dst: RegTensor, src: RegTensor, mask: MaskReg, trait: CastTrait | str) -> None:
    """Convert as many lanes as fit a register in the wider type. `trait` may be the name of a predefined trait.

    The trait's layout places the narrower elements within the wide lanes. The source element's mask bit applies.
    """
    block = in_function()
    registers = number(block, dst, RegTensor), number(block, src, RegTensor)
    chosen = _TRAITS.get(trait) if isinstance(trait, str) else trait
    if not isinstance(chosen, CastTrait):
        raise block.misuse(f"{trait!r} is neither a CastTrait nor one of {', '.join(_TRAITS)}")
    block.register(
        OPCODES["cast"], dtype_of(src).code, *registers, mask=number(block, mask, MaskReg),
        dst_dtype=dtype_of(dst).code, round=chosen.round_mode.value, part=chosen.layout.value,
        saturation=chosen.sat_mode.value, flags=merge_flag(block, chosen.merge_mode),
    )  # fmt: skip


def truncate(dst: RegTensor, src: RegTensor, mask: MaskReg, round_mode: RoundMode | str = "CAST_NONE") -> None:
    """Round floats to whole numbers of the same type, in any direction despite the name."""
    lanewise("truncate", dst, src, mask=mask, round=parse(RoundMode, round_mode).value)

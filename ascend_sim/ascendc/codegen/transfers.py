"""Generates loads and stores, between packed elements in UB and one element per lane in a register."""

from __future__ import annotations

from ascend_sim import dtypes
from ascend_sim.ascendc.codegen.cpp_syntax import API, type_name
from ascend_sim.ascendc.codegen.function import MASK, MicroCall, Transfer, VirtualRegister
from ascend_sim.dtypes import DType


def _loaded_bits(dtype: DType, lane_bits: int) -> int:
    """Return the widest lane that a load distribution gives this type. Going on from 32 to 64 bits takes an UnPack."""
    return min(lane_bits, max(32, 2 * dtype.bits))


def reads_ahead(dtype: DType, lane_bits: int) -> bool:
    """Whether a load also reads the next iteration's elements."""
    return _loaded_bits(dtype, lane_bits) < lane_bits


def calls(transfer: Transfer, lane_bits: int) -> list[MicroCall]:
    register, stem, is_store = transfer
    dtype, address = register.dtype, f"{stem}_ub + i * LANES"
    bits, is_stepped = _loaded_bits(dtype, lane_bits), reads_ahead(dtype, lane_bits)
    load = store = ""
    if bits > dtype.bits:
        unpack, pack = (
            (f"UNPACK_B{dtype.bits}", f"PACK_B{bits}") if bits == 2 * dtype.bits else ("UNPACK4_B8", "PACK4_B32")
        )
        load = f"<{type_name(dtype)}, {API}LoadDist::DIST_{unpack}>"
        store = f"<{type_name(dtype)}, {API}StoreDist::DIST_{pack}>"
    if not is_stepped:
        if is_store:
            return [MicroCall(f"StoreAlign{store}", (address, register, MASK))]
        return [MicroCall(f"LoadAlign{load}", (register, address))]
    words, words_mask = VirtualRegister(dtype, f"{stem}_b32"), VirtualRegister(dtypes.BOOL, f"{stem}_b32")
    as_words, as_lanes = words.view(dtypes.UINT32), register.view(dtypes.UINT64)
    if is_store:
        return [
            MicroCall("Pack<uint32_t, uint64_t>", (as_words, as_lanes)),
            MicroCall("Pack", (words_mask, MASK)),
            MicroCall(f"StoreAlign{store}", (address, words, words_mask)),
        ]
    return [
        MicroCall(f"LoadAlign{load}", (words, address)),
        MicroCall("UnPack<uint64_t, uint32_t>", (as_lanes, as_words)),
    ]

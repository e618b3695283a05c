"""Where a register-level Cast puts its elements, which ones it converts, and what it refuses."""

import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from support.casts import (
    FIVE,
    FOLLOW_TRAIT,
    LAYOUTS,
    PAIRS,
    ROUND_MODES,
    cast_registers,
    cast_values,
    entries,
    expected,
    from_bytes,
    places,
    run,
    sample,
)
from support.reference.format_arrays import unsigned
from support.reference.formats import BITS, INTEGERS

import ascend_sim as sim
from ascend_sim import micro

every_pair = pytest.mark.parametrize("pair", PAIRS.values(), ids=str)
NOISE = np.random.default_rng(1).integers(0, 256, 1024, dtype=np.uint8)
MASKS = [
    *(np.random.default_rng(2).random((2, 256)) < 0.5),
    *(np.arange(256) % n == 0 for n in (2, 4, 8)),
    np.zeros(256, bool),
]
TYPES = [*BITS, "bool", "complex32", "complex64"]


def trait_for(pair, layout="ZERO", merge_mode="ZEROING", sat_mode="SAT"):
    return micro.CastTrait(layout, sat_mode, merge_mode, (*pair.rounds, "UNKNOWN")[0])


def modelled(pair, layout, mask):
    source, destination, bit = places(pair.src, pair.dst, layout)
    bits = from_bytes(NOISE, pair.src).reshape(4, -1)[:, source].reshape(-1)
    converted = expected(bits, *pair[:2], (*pair.rounds, "UNKNOWN")[0], pair.dst in INTEGERS).reshape(4, -1)
    result = np.zeros((4, 2048 // BITS[pair.dst]), unsigned(pair.dst))
    result[:, destination] = np.where(mask[bit], converted, 0)
    return result


def refusal(src, dst, trait, ctrl=()):
    with pytest.raises(sim.KernelError) as caught:
        cast_registers(NOISE[:256], src, dst, trait, ctrl=ctrl)
    return str(caught.value)


@every_pair
def test_the_source_elements_mask_bit_governs(pair):
    for layout, mask in itertools.product(range(pair.layouts), MASKS):
        got = cast_registers(NOISE, *pair[:2], trait_for(pair, LAYOUTS[layout]), mask=mask)
        np.testing.assert_array_equal(got, modelled(pair, layout, mask))


@every_pair
def test_merging_is_a_masked_move_at_the_destination_width(pair):
    trait = trait_for(pair, merge_mode="MERGING")
    if 4 in (BITS[pair.src], BITS[pair.dst]):
        assert "MERGING" in refusal(*pair[:2], trait)
        return
    old = from_bytes(np.full(256, 0xA5, np.uint8), pair.dst)
    for mask in MASKS:
        wanted = np.where(mask[:: BITS[pair.dst] // 8], modelled(pair, 0, mask), old)
        np.testing.assert_array_equal(cast_registers(NOISE, *pair[:2], trait, mask=mask), wanted)
    if pair.layouts > 1:
        assert "MERGING" in refusal(*pair[:2], trait_for(pair, "ONE", "MERGING"))


def test_worked_layout_examples():
    def cast(given, src, dst, layout, every=1):
        raw = np.resize(np.array(given, src), 2048 // BITS[src]).view(np.uint8)
        return cast_registers(raw, src, dst, trait_for(PAIRS[src, dst], layout), mask=np.arange(256) % every == 0)[0]

    assert cast([1, 2], "float32", "float16", "ZERO")[:4].tolist() == [0x3C00, 0, 0x4000, 0]
    assert cast([1, 2], "float32", "float16", "ONE")[:4].tolist() == [0, 0x3C00, 0, 0x4000]
    for layout, every, wanted in [("ZERO", 2, [1, 3]), ("ONE", 2, [2, 4]), ("ZERO", 4, [1, 3]), ("ONE", 4, [0, 0])]:
        assert cast([1, 2, 3, 4], "float16", "float32", layout, every).view(np.float32)[:2].tolist() == wanted
    nibbles = cast(np.array([1, -6, 0.5, 3], ml_dtypes.bfloat16), "bfloat16", "float4_e2m1", "ONE")
    assert bytes(nibbles[:16:2] | nibbles[1:16:2] << 4).hex() == "00f2000000510000"


@micro.vector_function
def cast_64_lanes(out, source, mask_bits, src, dst, trait):
    a, d = (micro.RegTensor(name, registers=BITS[name] // 32) for name in (src, dst))
    mask = micro.MaskReg()
    micro.load_align(mask, mask_bits)
    micro.load_align(a, source.view(src))
    micro.cast(d, a, mask, trait)
    micro.store_align(out.view(dst), d, micro.create_mask(np.uint8))


@pytest.mark.parametrize("pair", [pair for pair in PAIRS.values() if "int64" in pair], ids=str)
@pytest.mark.parametrize("layout", ["ZERO", "ONE", "UNKNOWN"])
def test_two_register_int64_goes_lane_for_lane(pair, layout):
    bits, trait = sample(pair.src, 64), trait_for(pair, layout)
    converted = expected(bits, *pair[:2], trait.round_mode.name, pair.dst in INTEGERS)
    for mask in MASKS:
        out, mask_bits = np.ones(64, unsigned(pair.dst)), np.packbits(mask, bitorder="little")
        got = run(lambda *local: cast_64_lanes(*local, *pair[:2], trait), out, bits, mask_bits)
        np.testing.assert_array_equal(got, np.where(mask[::4], converted, 0))


@pytest.mark.parametrize("src", [name for name in TYPES if name != "float64"])
def test_a_missing_pair_is_refused_with_the_legal_ones(src):
    assert len(PAIRS) == 56
    legal = {dst for source, dst in PAIRS if source == src}
    for dst in set(TYPES) - legal - {"float64"}:
        message = refusal(src, dst, micro.cast_trait_float_2_half)
        assert set(re.findall(r"\w+", re.search("casts to: (.*)", message)[1])) & set(TYPES) == legal


@every_pair
def test_a_field_is_checked_only_if_the_pair_uses_it(pair):
    def assert_ignored(trait, ctrl=()):
        got = cast_registers(NOISE, *pair[:2], trait, ctrl=ctrl)
        np.testing.assert_array_equal(got, modelled(pair, 0, np.ones(256, bool)))

    for mode in {*ROUND_MODES, "UNKNOWN"} - set(pair.rounds):
        trait = micro.CastTrait("ZERO", "SAT", "ZEROING", mode)
        if pair.rounds:
            assert set(re.findall(r"CAST_[A-Z]+", refusal(*pair[:2], trait).split("use one of")[1])) == set(pair.rounds)
        else:
            assert_ignored(trait)
    for layout in [*LAYOUTS[pair.layouts :], "UNKNOWN"]:
        if pair.layouts > 1:
            advice = refusal(*pair[:2], trait_for(pair, layout)).split("use one of")[1]
            assert tuple(re.findall("|".join(LAYOUTS), advice)) == LAYOUTS[: pair.layouts]
        else:
            assert_ignored(trait_for(pair, layout))
    if pair.has_sat_mode:
        assert "SAT or NO_SAT" in refusal(*pair[:2], trait_for(pair, sat_mode="UNKNOWN"), FOLLOW_TRAIT)
    else:
        assert_ignored(trait_for(pair, sat_mode="UNKNOWN"), FOLLOW_TRAIT)


@pytest.mark.parametrize("mode", ["CAST_ODD", "CAST_HYBRID", "UNKNOWN"])
def test_truncate_refuses_other_modes(mode):
    @micro.vector_function
    def truncate(data):
        register = micro.RegTensor(np.float32)
        micro.load_align(register, data.view(np.float32))
        micro.truncate(register, register, micro.create_mask(np.float32), mode)

    with pytest.raises(sim.KernelError) as caught:
        run(truncate, NOISE)
    assert all(legal in str(caught.value) for legal in FIVE)


NAMED = entries("""
float_2_half ZERO NO_SAT CAST_RINT float32-float16
float_2_int64 ZERO NO_SAT CAST_TRUNC float32-int64 float32-int16 float16-uint8
float_2_int32 UNKNOWN NO_SAT CAST_TRUNC float32-int32
float_2_bf16 ZERO NO_SAT CAST_RINT float32-bfloat16
half_2_int8 ZERO NO_SAT CAST_TRUNC float16-int8
bf16_2_float ZERO UNKNOWN UNKNOWN bfloat16-float32 float16-float32 int16-float32 uint8-float16 int8-float16 int8-int16
int32_2_float UNKNOWN UNKNOWN CAST_RINT int32-float32
int32_2_int16 ZERO NO_SAT CAST_NONE int32-int16 int64-int32
int64_2_float ZERO UNKNOWN CAST_RINT int64-float32
int16_2_uint8 ZERO NO_SAT UNKNOWN int16-uint8
""")


@pytest.mark.parametrize("row", NAMED, ids=lambda row: row[0])
def test_named_traits(row):
    name, (layout, sat_mode, mode, *pairs) = f"cast_trait_{row[0]}", row[1:]
    assert getattr(micro, name) == micro.CastTrait(layout, sat_mode, "ZEROING", mode)
    for src, dst in (pair.split("-") for pair in pairs):
        assert micro.cast_trait_name(src, dst) == name
        bits = sample(src, 256)
        np.testing.assert_array_equal(
            cast_values(bits, src, dst, name), expected(bits, src, dst, mode, dst in INTEGERS)
        )


def test_every_other_pair_gets_cast_trait_none():
    named = {tuple(pair.split("-")) for row in NAMED for pair in row[4:]}
    assert len(named) == 18
    assert {micro.cast_trait_name(*pair) for pair in set(itertools.product(TYPES, TYPES)) - named} == {
        "cast_trait_none"
    }
    assert micro.cast_trait_none == micro.CastTrait("ZERO", "UNKNOWN", "ZEROING", "CAST_NONE")
    assert "cast_trait_float_2_half" in refusal("float32", "float16", "cast_trait_typo")

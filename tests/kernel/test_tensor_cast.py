"""kernel.cast on every family."""

import itertools
import re

import numpy as np
import pytest
from support.casts import (
    FIVE,
    PAIRS,
    ROUND_MODES,
    assert_same,
    device,
    entries,
    expected,
    from_bytes,
    round_modes,
    run,
    sample,
    to_bytes,
)
from support.reference import format_arrays, formats
from support.reference.format_arrays import unsigned
from support.reference.formats import BITS, INTEGERS

import ascend_sim as sim
from ascend_sim import kernel


def table(text):
    return {(src, dst): round_modes(modes) for src, dst, *modes in entries(text)}


FIRST = table("""
float16 float32 NONE; int8 float16 NONE; uint8 float16 NONE; float32 float16 NONE ODD; int32 float32 NONE
float16 int8 NONE FLOOR CEIL ROUND TRUNC; float16 uint8 NONE FLOOR CEIL ROUND TRUNC
float16 int32 five; float32 int32 five
""")
LATER = FIRST | table("""
float32 float16 NONE five ODD; float16 int8 NONE five; float16 uint8 NONE five; int32 float32 NONE five
int16 float16 NONE five; float16 int16 five; int32 int16 NONE; float32 bfloat16 five; bfloat16 int32 five
float32 int16 five; float32 int64 five; int64 float32 five; float32 float32 five
bfloat16 float32 NONE; int16 float32 NONE; int32 int64 NONE; int64 int32 NONE
""")
A2 = LATER | table("float16 int4 NONE five; int4 float16 NONE")
ON_950 = {key: pair.rounds or ("CAST_NONE",) for key, pair in PAIRS.items() if "float8_e8m0" not in key}
# For each chip and float mode: its pairs but the scaled one, and whether casts to floats saturate.
CHIPS = {
    ("Ascend910A", None): (FIRST, True),
    ("Ascend310P3", None): (FIRST | table("int16 float16 NONE; float16 int16 RINT; float16 int4 NONE"), True),
    ("Ascend310B1", None): (LATER | table("int32 float16 NONE five"), True),
    ("Ascend910B4", None): (A2, False),
    ("Ascend910B4", "saturate"): (A2, True),
    ("Ascend910_9392", None): (A2, False),
    ("Ascend950PR_9589", None): (ON_950 | {("float32", "float32"): FIVE}, False),
}
SCALED = ("int32", "float16")
every_chip = pytest.mark.parametrize("chip", CHIPS, ids=str)
every_pair = pytest.mark.parametrize(("chip", "src", "dst"), [(c, *p) for c in CHIPS for p in CHIPS[c][0]], ids=str)


def cast(chip, bits, src, dst, *args, ctrl=(), scale=None, **keywords):
    def body(out, source):
        if scale is not None:
            kernel.set_deq_scale(scale)
        kernel.cast(out.view(dst), source.view(src), *args, **keywords)

    out = to_bytes(np.full(bits.size, 5, unsigned(dst)), dst)
    return from_bytes(run(body, out, to_bytes(bits, src), ctrl=ctrl, dev=device(*chip)), dst)


@np.errstate(invalid="ignore")
def modelled(chip, bits, src, dst, mode, wraps=False):
    if src != dst:
        return expected(bits, src, dst, mode, not wraps if dst in INTEGERS else CHIPS[chip][1])
    whole = format_arrays.to_whole(format_arrays.values(bits, src), mode).astype(np.float32)
    whole[whole == 0] = 0  # never negative
    return np.where(np.isnan(whole), 0x7FFF_FFFF, whole.view(np.uint32))


@every_pair
def test_values_and_modes(chip, src, dst):
    bits, legal = sample(src, 2048), CHIPS[chip][0][src, dst]
    for mode, wraps in itertools.product(legal, [0, 1]):
        got = cast(chip, bits, src, dst, mode, bits.size, ctrl=[(59, 1)] * wraps)
        assert_same(got, modelled(chip, bits, src, dst, mode, wraps), bits, (mode, wraps))
    for mode in set(ROUND_MODES) - set(legal):
        with pytest.raises(sim.KernelError) as caught:
            cast(chip, bits, src, dst, mode, bits.size)
        assert set(re.findall(r"CAST_[A-Z]+", str(caught.value).split("use one of")[1])) == set(legal)


@every_pair
def test_counts_and_masks_leave_the_rest_alone(chip, src, dst):
    lanes, mode = 2048 // max(BITS[src], BITS[dst]), CHIPS[chip][0][src, dst][0]
    bits, index = sample(src, 4 * lanes), np.arange(4 * lanes)
    wanted, unit = modelled(chip, bits, src, dst, mode), 2 if 4 in (BITS[src], BITS[dst]) else 1
    for count in (unit, lanes - unit, lanes, lanes + unit, 3 * lanes - unit):
        assert_same(cast(chip, bits, src, dst, mode, count), np.where(index < count, wanted, 5), bits, count)
    word = 0xC3_0F33 << lanes // 2 - 8 & 2**lanes - 1
    chosen = np.array([word >> lane & 1 for lane in range(lanes)], bool)
    for mask, active in ((lanes - 6, np.arange(lanes) < lanes - 6), ((word % 2**64, word >> 64), chosen)):
        got = cast(chip, bits, src, dst, mode, mask=mask, repeat=3)
        assert_same(got, np.where(np.tile(active, 4) & (index < 3 * lanes), wanted, 5), bits, mask)


@every_chip
@pytest.mark.parametrize("count", [255 * 64 - 1, 255 * 64, 255 * 64 + 1, 256 * 64 + 1])
def test_counts_around_255_repeats(chip, count):
    bits = sample("float32", 257 * 64)
    wanted = np.where(np.arange(bits.size) < count, modelled(chip, bits, "float32", "float16", "CAST_NONE"), 5)
    assert_same(cast(chip, bits, "float32", "float16", "CAST_NONE", count), wanted, bits, count)


@every_chip
def test_missing_pairs_are_refused(chip):
    types, legal = set(BITS) - {"float64"}, {*CHIPS[chip][0], SCALED}
    for src, dst in set(itertools.product(types, types)) - legal:
        with pytest.raises(sim.KernelError) as caught:
            cast(chip, np.zeros(64, unsigned(src)), src, dst, "CAST_NONE", 64)
        listed = set(re.findall(r"\w+", re.search("casts to: (.*)", str(caught.value))[1])) & types
        assert listed == {to for source, to in legal if source == src}


@pytest.mark.parametrize("chip", [chip for chip in CHIPS if SCALED not in CHIPS[chip][0]], ids=str)
@pytest.mark.parametrize("scale", [1.0, -0.375, 1365 * 2.0**-24, 2.0**-24])
def test_int32_to_float16_is_scaled_and_ignores_the_mode(chip, scale):
    bits = sample("int32", 512)
    products = [float(x) * scale for x in bits.view(np.int32)]  # 42 bits at most, so exact
    wanted = np.array([formats.encode(x, "float16", saturate=CHIPS[chip][1]) for x in products])
    for mode in ("CAST_NONE", "CAST_CEIL"):
        assert_same(cast(chip, bits, *SCALED, mode, bits.size, scale=scale), wanted, bits, mode)


@pytest.mark.parametrize(("src", "dst"), [("float16", "int4"), ("int4", "float16")])
@pytest.mark.parametrize("soc", ["Ascend910B4", "Ascend950PR_9589"])
def test_an_odd_count_of_4_bit_elements_is_refused(soc, src, dst):
    with pytest.raises(sim.KernelError, match="must be even"):
        cast((soc, None), sample(src, 128), src, dst, "CAST_NONE", 3)


@pytest.mark.parametrize(
    ("soc", "ctrl", "result"),
    [("Ascend910A", (48, 1), 0x7BFF), ("Ascend910B4", (48, 0), 0x7BFF), ("Ascend910B4", (60, 0), 0x7C00),
     ("Ascend950PR_9589", (48, 0), 0x7BFF), ("Ascend950PR_9589", (60, 0), 0x7BFF)],
)  # fmt: skip
def test_ctrl_acts_only_where_the_chip_has_the_bit(soc, ctrl, result):
    huge = np.full(64, 1e9, np.float32).view(np.uint32)
    assert set(cast((soc, None), huge, "float32", "float16", "CAST_NONE", 64, ctrl=[ctrl])) == {result}

"""The values that a register-level Cast gives."""

import itertools

import en_dtypes
import gfloat
import gfloat.formats
import ml_dtypes
import numpy as np
import pytest
from support.casts import FIVE, FOLLOW_TRAIT, LAYOUTS, PAIRS, assert_same, cast_values, expected, inputs, run, sample
from support.reference import format_arrays, formats
from support.reference.format_arrays import unsigned

from ascend_sim import kernel, micro

every_pair = pytest.mark.parametrize("pair", PAIRS.values(), ids=str)


def cast(bits, src, dst, round_mode="UNKNOWN", saturate=False, layout=0):
    trait = micro.CastTrait(LAYOUTS[layout], "SAT" if saturate else "NO_SAT", "ZEROING", round_mode)
    return cast_values(bits, src, dst, trait, layout=layout, ctrl=FOLLOW_TRAIT)


@every_pair
def test_array_reference_agrees_with_exact_one(pair):
    bits = sample(pair.src, 256)
    for mode, flags in itertools.product(pair.rounds or ["CAST_RINT"], [(False, False), (True, False), (True, True)]):
        exact = np.array([formats.convert(x, *pair[:2], mode, *flags) for x in bits], unsigned(pair.dst))
        assert_same(expected(bits, *pair[:2], mode, *flags), exact, bits, (mode, flags))


@every_pair
def test_every_input_in_every_mode_and_layout(pair):
    bits = inputs(pair.src)
    for mode, saturate in itertools.product(pair.rounds or ["UNKNOWN"], [False, True]):
        wanted = expected(bits, *pair[:2], mode, saturate)
        for layout in range(pair.layouts):
            assert_same(cast(bits, *pair[:2], mode, saturate, layout), wanted, bits, (mode, saturate, layout))


@every_pair
def test_ctrl_decides_saturation(pair):
    bits, mode = sample(pair.src, 128), (*pair.rounds, "UNKNOWN")[0]
    for b60, b59, b48, b50, asked in itertools.product([0, 1], repeat=5):
        by_ctrl = not (b59 if pair.dst in formats.INTEGERS else b48)
        trait = micro.CastTrait("ZERO", ["NO_SAT", "SAT"][asked], "ZEROING", mode)
        ctrl = (60, b60), (59, b59), (48, b48), (50, b50)
        wanted = expected(bits, *pair[:2], mode, by_ctrl if b60 else bool(asked), bool(b50))
        assert_same(cast_values(bits, *pair[:2], trait, ctrl=ctrl), wanted, bits, (ctrl, asked))


@every_pair
def test_by_default_integers_saturate_and_floats_overflow(pair):
    bits, mode = sample(pair.src, 128), (*pair.rounds, "UNKNOWN")[0]
    wanted = expected(bits, *pair[:2], mode, pair.dst in formats.INTEGERS)
    for sat_mode in ("SAT", "NO_SAT", "UNKNOWN"):
        got = cast_values(bits, *pair[:2], micro.CastTrait("ZERO", sat_mode, "ZEROING", mode))
        assert_same(got, wanted, bits, sat_mode)


def test_ctrl_starts_afresh_for_each_launch():
    seen = []
    for ctrl in ((), ((60, 0), (59, 1), (50, 1), (48, 0)), ()):
        run(lambda _: seen.append(kernel.get_ctrl_spr(0, 63)), np.zeros(32, np.uint8), ctrl=ctrl)
    assert seen == [0x1001_0000_0000_0008, 0x0804_0000_0000_0008, 0x1001_0000_0000_0008]


GFLOAT_NAMES = {"float32": "binary32", "float16": "binary16", "bfloat16": "bfloat16", "float8_e4m3fn": "ocp_e4m3",
                "float8_e5m2": "ocp_e5m2", "float4_e2m1": "ocp_e2m1"}  # fmt: skip
GFLOAT_MODES = dict(
    zip(FIVE, ["TiesToEven", "TiesToAway", "TowardNegative", "TowardPositive", "TowardZero"], strict=True)
)
HOST_TYPES = {
    "hifloat8": en_dtypes.hifloat8,
    "float4_e1m2": en_dtypes.float4_e1m2,
    "float4_e2m1": ml_dtypes.float4_e2m1fn,
}


def assert_same_numbers(got, wanted):
    np.testing.assert_array_equal(got, wanted)
    np.testing.assert_array_equal(np.signbit(got[got == 0]), np.signbit(wanted[got == 0]))


@pytest.mark.parametrize("pair", [p for p in PAIRS.values() if p.rounds and p.dst in GFLOAT_NAMES], ids=str)
@np.errstate(all="ignore")
def test_against_gfloat(pair):
    form = getattr(gfloat.formats, f"format_info_{GFLOAT_NAMES[pair.dst]}")
    x = format_arrays.values(inputs(pair.src), pair.src)
    bits, x = inputs(pair.src)[~np.isnan(x)], x[~np.isnan(x)]
    choices = [False, True] if pair.has_sat_mode else [pair.dst == "float4_e2m1"]
    for mode, saturate in itertools.product([mode for mode in FIVE if mode in pair.rounds], choices):
        got = format_arrays.values(cast(bits, *pair[:2], mode, saturate), pair.dst)
        assert_same_numbers(got, gfloat.round_ndarray(form, x, gfloat.RoundMode[GFLOAT_MODES[mode]], saturate))


@pytest.mark.parametrize("pair", [p for p in PAIRS.values() if "int" not in p.dst and "e8m0" not in str(p)], ids=str)
@np.errstate(all="ignore")
def test_against_numpy_ml_dtypes_and_en_dtypes(pair):
    src, dst = (HOST_TYPES.get(name, name) for name in pair[:2])
    bits = inputs(pair.src)
    if "float4" in pair.dst:  # it has no NaN, and each library has its own substitute
        bits = bits[~np.isnan(bits.view(src))]
    x = bits.view(src).astype(np.float32)
    got = cast(bits, *pair[:2], "CAST_ROUND" if pair.dst == "hifloat8" else "CAST_RINT")
    assert_same_numbers(got.view(dst).astype(np.float32), x.astype(dst).astype(np.float32))


ROUNDED = [[2, -2, 4, -1], [3, -3, 4, -1], [2, -3, 3, -1], [3, -2, 4, 0], [2, -2, 3, 0]]
TO_HALF = dict(zip([*FIVE, "CAST_ODD"], [0x3C00, 0x3C01, 0x3C00, 0x3C01, 0x3C00, 0x3C01], strict=True))
EXAMPLES = [
    *[("float32", "int32", mode, True, [2.5, -2.5, 3.5, -0.7], out) for mode, out in zip(FIVE, ROUNDED, strict=True)],
    *[("float32", "float16", mode, False, [1 + 2**-11], [out]) for mode, out in TO_HALF.items()],
    ("float16", "uint8", "CAST_RINT", False, [257, 65504], [1, 224]),
    ("float16", "int8", "CAST_RINT", False, [65504, np.inf, -np.inf, np.nan], [-32, 127, -128, 0]),
    ("float32", "int32", "CAST_RINT", False, [np.finfo(np.float32).max], [0]),
    ("int16", "uint32", "UNKNOWN", False, [-1, 5], [0, 5]),
    ("float32", "float8_e4m3fn", "CAST_RINT", False, [448, 464, 465, np.inf], [0x7E, 0x7E, 0x7F, 0x7F]),
    ("float32", "float16", "CAST_RINT", True, [np.nan, np.inf, -1e9], [0, 0x7BFF, 0xFBFF]),
    ("bfloat16", "float8_e8m0", "UNKNOWN", False, [1, -1.99, np.inf, np.nan], [127, 127, 0xFF, 0xFF]),
    ("float32", "hifloat8", "CAST_HYBRID", False, [16], [0x41]),
    (
        "float32",
        "hifloat8",
        "CAST_ROUND",
        False,
        [1, 1.0625, -0.5, 0.3, 14, 15.5, 18],
        [8, 9, 0x98, 0x32, 0x2E, 64, 65],
    ),
    ("float32", "hifloat8", "CAST_ROUND", False, [40959, 40960, 2**-23, 1.5 * 2**-16], [0x6E, 0x6F, 1, 0x7E]),
]


@pytest.mark.parametrize(("src", "dst", "mode", "saturate", "given", "results"), EXAMPLES)
def test_worked_examples(src, dst, mode, saturate, given, results):
    bits, wanted = np.array(given, src).view(unsigned(src)), [x % 2 ** formats.BITS[dst] for x in results]
    assert cast(bits, src, dst, mode, saturate).tolist() == wanted
    assert [formats.convert(x, src, dst, mode.replace("UNKNOWN", "CAST_RINT"), saturate) for x in bits] == wanted


@micro.vector_function
def truncate_rows(data, name, mode):
    register, mask = micro.RegTensor(name), micro.create_mask(name)
    for at in range(0, data.size, 256):
        micro.load_align(register, data[at:].view(name))
        micro.truncate(register, register, mask, mode)
        micro.store_align(data[at:].view(name), register, mask)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("mode", ["CAST_NONE", *FIVE])
def test_truncate(name, mode):
    bits = inputs(name)[: inputs(name).size // 128 * 128]
    wanted = format_arrays.to_whole(format_arrays.values(bits, name), mode)
    wanted[wanted == 0] = 0  # never negative
    for chunk, inf_nan in itertools.product([slice(None, 2**15), slice(-(2**15), None)], [0, 1]):
        got = run(lambda data: truncate_rows(data, name, mode), bits[chunk], ctrl=[(48, inf_nan)])
        assert_same_numbers(format_arrays.values(got, name), wanted[chunk])

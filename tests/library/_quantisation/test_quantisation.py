"""The quantisation calls, each in the least scratch space that its helper gives."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float4_e2m1fn, float8_e4m3fn, float8_e8m0fnu
from support.routines import A2, P310, REGISTERS, assert_holds, blank, numbers, run

from ascend_sim import library

SHAPE = 34, 160


def floats(shape, dtype, scale=1.0, seed=0):
    return (np.random.default_rng(seed).normal(size=shape) * scale).astype(dtype)


@pytest.mark.parametrize("soc", [P310, A2, REGISTERS])
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_ascend_quant_computes_in_float16(soc, dtype):
    x, scale, offset = floats((3, 160), dtype, 60), floats(160, dtype, seed=1), floats(160, dtype, 9, seed=2)
    y, half = blank(480, "i1"), x.astype("f2")
    for least in library.get_ascend_quant_max_min_tmp_size(soc, x.shape, x.itemsize):
        result = run(soc, lambda y, x, tmp: library.ascend_quant(y, x, 1.3, 0.7, 480, tmp), y, x, scratch=least)
        assert_holds(result, np.rint(half * np.float16(1.3) + np.float16(0.7)).clip(-128, 127))

        def body(y, x, scale, offset, tmp):
            library.ascend_quant(y, x, scale, offset, 480, tmp, channels=160)

        result = run(soc, body, y, x, scale, offset, scratch=least)
        assert_holds(result, np.rint(half * scale.astype("f2") + offset.astype("f2")).clip(-128, 127))


@pytest.mark.parametrize("soc", [A2, REGISTERS])
@pytest.mark.parametrize(("dtype", "scale_type"), [("f2", "u8"), ("f4", "f4"), (bfloat16, bfloat16), (bfloat16, None)])
@pytest.mark.parametrize(("shape", "count"), [((3, 72), 67), ((1, 96), 32), ((5, 80), 80)])
def test_ascend_dequant(soc, dtype, scale_type, shape, count):
    x = numbers(shape, "i4", -5000, 5000)
    scale = floats(count, bfloat16).astype("f4") if scale_type else np.full(count, 0.3, "f4")
    stored = scale.view("u4") + np.uint64(7 << 32) if scale_type == "u8" else scale.astype(scale_type or "f4")

    def body(y, x, scale, tmp):
        library.ascend_dequant(y, x, scale if scale_type else 0.3, shape, tmp, count=count)

    rows = x.reshape(-1, count) if shape[0] == 1 else x
    pitch = rows.shape[1] + -rows.shape[1] % (32 // np.dtype(dtype).itemsize)
    for space in library.get_ascend_dequant_max_min_tmp_size(soc, shape, 4):
        y = run(soc, body, blank(len(rows) * pitch, dtype), x, stored, scratch=space).reshape(-1, pitch)
        assert_holds(y[:, :count].ravel(), rows[:, :count].astype("f4") * scale)


@pytest.mark.parametrize("soc", [A2, REGISTERS])
@pytest.mark.parametrize("dtype", ["f2", bfloat16])
@pytest.mark.parametrize(("is_transpose", "groups"), [(False, 1), (False, 2), (True, 1), (True, 3)])
def test_ascend_anti_quant(soc, dtype, is_transpose, groups):
    x, sizes = numbers((4, 96), "i1"), (4, groups) if is_transpose else (groups, 96)
    scale, offset = floats(sizes, dtype), floats(sizes, dtype, 9, seed=1)

    def body(y, x, offset, scale, tmp):
        library.ascend_anti_quant(y, x, offset, scale, (4, 96), tmp, is_transpose=is_transpose, groups=groups)

    least = library.get_ascend_anti_quant_max_min_tmp_size(soc, x.shape, sizes, is_transpose, dtype == "f2").min_value
    y, working = run(soc, body, blank(x.size, dtype), x, offset, scale, scratch=least), "f2" if dtype == "f2" else "f4"
    scale, offset = (
        each.astype(working).repeat(x.shape[is_transpose] // groups, int(is_transpose)) for each in (scale, offset)
    )
    assert_holds(y, (x.astype(working) + offset) * scale)


POLICIES = [
    ({"policy": "PER_CHANNEL"}, (34, 1)),
    ({"policy": "PER_TOKEN"}, (1, 160)),
    ({"policy": "PER_GROUP", "group_size": 32, "k_dim": 0}, (32, 1)),
    ({"policy": "PER_GROUP", "group_size": 96, "k_dim": 1}, (1, 96)),
]


def shared(group, dtype, seed, shape=SHAPE):
    """Random values, one for each group, and the same for each element."""
    values = floats([-(-size // each) for size, each in zip(shape, group, strict=True)], dtype, 2, seed)
    return values, values.repeat(group[0], 0).repeat(group[1], 1)[: shape[0], : shape[1]]


@pytest.mark.parametrize(("options", "group"), POLICIES)
@pytest.mark.parametrize(
    ("wide", "scale_type", "narrow"),
    [("f2", "f2", "i1"), (bfloat16, "f4", "i1"), (bfloat16, bfloat16, "i1"), ("f4", bfloat16, float8_e4m3fn)],
)
def test_policies(options, group, wide, scale_type, narrow):
    x, working = floats(SHAPE, wide, 20), wide if wide == scale_type else "f4"
    (scale, scales), (offset, offsets) = shared(group, scale_type, 1), shared(group, scale_type, 2)
    scales, offsets = scales.astype(working), offsets.astype(working)
    y = run(
        REGISTERS,
        lambda *t: library.quantize(*t, SHAPE, round_mode="FLOOR", **options),
        blank(x.size, narrow),
        x,
        scale,
        offset,
    )
    exact = x.astype(working) * scales + offsets
    assert_holds(y, np.floor(exact.astype("f4")).clip(-128, 127) if narrow == "i1" else exact.clip(-448, 448))
    back = run(REGISTERS, lambda *t: library.anti_quantize(*t, SHAPE, **options), blank(x.size, wide), y, scale, offset)
    assert_holds(back, (y.reshape(SHAPE).astype("f4") + offsets.astype("f4")) * scales.astype("f4"))
    sums = numbers(SHAPE, "i4", -999, 999)
    back = run(REGISTERS, lambda *t: library.dequantize(*t, SHAPE, **options), blank(x.size, wide), sums, scale)
    assert_holds(back, sums.astype("f4") * scales.astype("f4"))


def test_float4_with_a_scale_for_each_group():
    shape, options = (2, 128), {"policy": "PER_GROUP", "group_size": 32}
    x, (scale, scales) = floats(shape, bfloat16), shared((1, 32), "f4", 1, shape)
    y = run(
        REGISTERS,
        lambda y, *t: library.quantize(y.view("float4_e2m1"), *t, None, shape, **options),
        blank(128, "u1"),
        x,
        scale,
    )
    codes = (x.astype("f4") * scales).astype(bfloat16).astype(float4_e2m1fn)
    assert_holds(y, codes.view("u1").reshape(-1, 2) @ [1, 16])
    powers = 2.0 ** numbers((2, 4), "i4", -3, 4)

    def body(back, y, powers):
        library.anti_quantize(back, y.view("float4_e2m1"), powers, None, shape, **options)

    back = run(REGISTERS, body, blank(256, "f2"), y, powers.astype(float8_e8m0fnu))
    assert_holds(back, codes.astype("f4") * powers.repeat(32, 1))

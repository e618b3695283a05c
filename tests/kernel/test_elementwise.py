"""Element-wise calls against the model, in the count form and the mask form."""

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, assert_same, device, device_of, every_model, in_ub, random_mask, samples
from support.reference.repeats import DTYPES, active_lanes, dtype_of, positions

import ascend_sim as sim
from ascend_sim import kernel

BINARY = ["add", "sub", "mul", "div", "max", "min", "and_", "or_", "mul_add_dst", "fused_mul_add"]
WITH_SCALAR = ["adds", "muls", "maxs", "mins", "leaky_relu", "axpy", "shift_left", "shift_right", "duplicate"]
UNARY = ["abs", "relu", "exp", "ln", "sqrt", "rsqrt", "reciprocal", "not_", "copy"]
every_call = pytest.mark.parametrize("call", BINARY + WITH_SCALAR + UNARY)


def operands(rng, call, dtype, count):
    old, a, b = (samples(rng, dtype, count) for _ in range(3))
    if call in WITH_SCALAR:
        b[:] = rng.integers(0, 8 * dtype.itemsize) if call.startswith("shift") else b[0]
    return old, a, b


def run(model, call, arrays, *extent, **options):
    def body(dst, a, b):
        scalar = int(arrays[2][0]) if call.startswith("shift") else arrays[2][0]
        sources = (a, b) if call in BINARY else (a,) if call in UNARY else (a, scalar)
        getattr(kernel, call)(dst, *sources[call == "duplicate" :], *extent)

    return in_ub(device_of(model), body, *arrays, **options)


@every_model
@every_call
def test_count_form_and_each_familys_dtypes(model, call):
    rng = np.random.default_rng(1)
    for dtype in map(dtype_of, DTYPES):
        if dtype.name not in model.dtypes(call):
            with pytest.raises(sim.KernelError) as caught:
                run(model, call, [np.ones(32, dtype)] * 3, 32)
            assert caught.value.kind == "unsupported"
            assert all(name in str(caught.value) for name in model.dtypes(call))
            continue
        block, lanes = 32 // dtype.itemsize, 256 // dtype.itemsize
        arrays = operands(rng, call, dtype, 5 * lanes)
        results = model.elementwise(call, *arrays)
        for count in (0, 1, block - 1, block + 1, lanes - 1, lanes, lanes + 1, 5 * lanes - block):
            expected = np.concatenate([results[:count], arrays[0][count:]])
            assert_same(run(model, call, arrays, count, check=count % 2 == 1), expected, count)


@every_model
@pytest.mark.parametrize("check", [True, False])
def test_a_count_may_exceed_255_repeats(model, check):
    count = 300 * 128 + 5
    old, a, _ = operands(np.random.default_rng(2), "add", np.dtype(np.float16), count)
    got = in_ub(device_of(model), lambda dst, src: kernel.add(dst, dst, src, count), old, a, check=check)
    assert_same(got, np.concatenate([model.elementwise("add", old, old, a)[:count], old[count:]]))


@every_model
@every_call
def test_mask_form_with_random_strides(model, call):
    rng = np.random.default_rng([3, *call.encode(), *model.soc.encode()])
    for dtype in (dtype for dtype in map(dtype_of, model.dtypes(call)) if dtype.itemsize > 1):
        old, a, b = arrays = operands(rng, call, dtype, 3072 // dtype.itemsize)
        for trial in range(4):
            mask, repeats = random_mask(rng, dtype), int(rng.integers(0, 5))
            blocks = [int(rng.integers(low, 3)) for low in (1, 0, 0)]
            steps = [8 * blocks[0] + int(rng.integers(3)), *map(int, rng.choice([0, 1, 8, 11], 2))]
            expected, lanes = old.copy(), active_lanes(mask, dtype)
            for repeat in range(repeats):
                to, x, y = (positions(lanes, repeat, *strides, dtype) for strides in zip(blocks, steps, strict=True))
                expected[to] = model.elementwise(call, old[to], a[x], b[y])
            if call in BINARY:
                params = (kernel.BinaryRepeatParams(*blocks, *steps),)
            else:
                params = (kernel.UnaryRepeatParams(*blocks[:2], *steps[:2]),)
            params = (blocks[0], steps[0]) if call == "duplicate" else params
            got = run(model, call, arrays, mask, repeats, *params, check=trial % 2 == 0)
            assert_same(got, expected, mask, repeats, params)


@every_model
@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize("call", ["add", "sub", "mul", "max", "min"])
def test_accumulation_into_the_second_source(model, call, check):
    rows = np.random.default_rng(4).uniform(0.5, 1.5, (40, 64)).astype(np.float32)
    expected = rows[0].copy()
    for row in rows:
        expected[:50] = model.elementwise(call, expected, row, expected)[:50]
    params = kernel.BinaryRepeatParams(dst_rep_stride=0, src1_rep_stride=0)

    def body(total, source):
        getattr(kernel, call)(total, source, total, mask=50, repeat=40, params=params)

    assert_same(in_ub(device_of(model), body, rows[0], rows, check=check), expected)


@every_model
def test_the_mask_is_sticky_until_a_count_form(model):
    def body(dst):
        kernel.duplicate(dst, 1, mask=3, repeat=1)
        kernel.duplicate(dst[128:], 2, repeat=1)
        kernel.set_vector_mask(1, 4)
        kernel.duplicate(dst[256:], 3, None, 1)
        kernel.set_mask_count()
        kernel.set_vector_mask(130)
        kernel.duplicate(dst[384:], 4, repeat=1)
        kernel.duplicate(dst[640:], 5, 1)
        kernel.duplicate(dst[768:], 6, repeat=1)
        kernel.set_vector_mask(0)
        kernel.duplicate(dst[896:], 7, repeat=1)
        kernel.reset_mask()
        kernel.duplicate(dst[1024:], 8, repeat=1)

    expected = np.zeros(1280, np.int16)
    expected[:3], expected[128:131], expected[[258, 320]], expected[384:514] = 1, 2, 3, 4
    expected[640], expected[768:896], expected[1024:1152] = 5, 6, 8
    assert_same(in_ub(device_of(model), body, np.zeros(1280, np.int16)), expected)


@pytest.mark.parametrize(
    ("soc", "float_mode", "expected"),
    [("Ascend310P3", None, 65504), (A2, None, np.inf), (A2, "saturate", 65504), (REGISTERS, None, np.inf)],
)
def test_float16_overflow(soc, float_mode, expected):
    got = in_ub(device(soc, float_mode), lambda x: kernel.add(x, x, x, 16), np.full(16, 60000, np.float16))
    assert (got == expected).all()


def test_ctrl_switches_the_overflow_mode_for_one_launch():
    def saturating(x):
        assert kernel.get_ctrl_spr(48, 48) == 1
        kernel.set_ctrl_spr(48, 48, 0)
        kernel.add(x, x, x, 16)

    for _ in range(2):
        assert (in_ub(device(), saturating, np.full(16, 60000, np.float16)) == 65504).all()


@pytest.mark.parametrize("soc", ["Ascend310B1", A2, REGISTERS])
def test_rounding_to_a_whole_number_gives_no_minus_zero(soc):
    got = in_ub(device(soc), lambda x: kernel.cast(x, x, "RINT", 8), np.full(8, -0.0, np.float32))
    assert not np.signbit(got).any()


@pytest.mark.parametrize("call", ["add", "sub", "mul", "div"])
def test_complex_arithmetic_on_a_950(call):
    a = (np.arange(40) * (3 - 2j)).astype(np.complex64)
    b = np.resize(np.array([1 + 1j, 2j, -4], np.complex64), 40)
    got = in_ub(device(REGISTERS), lambda x, y: getattr(kernel, call)(x, x, y, 40), a, b)
    assert (got == {"add": a + b, "sub": a - b, "mul": a * b, "div": a / b}[call]).all()


def test_a_strided_cast_has_a_repeat_of_the_wider_type():
    source = np.arange(192, dtype=np.float32)
    params = kernel.UnaryRepeatParams(1, 1, 5, 16)
    expected = np.zeros(160, np.float16)
    expected[:40], expected[80:120] = source[:40], source[128:168]
    got = in_ub(device(), lambda dst, src: kernel.cast(dst, src, "NONE", 40, 2, params), expected * 0, source)
    assert_same(got, expected)

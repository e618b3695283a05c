"""MatMul, Gemm, Einsum and the 8-bit products, against NumPy in wider types."""

import ml_dtypes
import numpy as np
import pytest
from support.cube import any_bytes, by_onnxruntime, simulated, whole_numbers
from support.graph import P3, assert_same
from support.ops import SOCS, bits_of, device, run
from support.products import summed_in_order

import ascend_sim as sim
from ascend_sim import dtypes
from ascend_sim.isa import _lane_loops
from ascend_sim.ops import cube

SHAPES = [
    ((5,), (5,)), ((5,), (2, 5, 3)), ((2, 4, 5), (5,)), ((4, 5), (5, 1)), ((2, 3, 4, 5), (5, 6)), ((4, 5), (3, 5, 6)),
    ((2, 1, 4, 5), (3, 5, 6)), ((3, 4, 5), (1, 1, 5, 6)), ((3, 0), (0, 4)), ((700, 300), (300, 900)),
    ((7, 1, 90, 130), (5, 130, 110)), ((3, 9000), (9000, 2)),
]  # fmt: skip


def product(family, *arrays, float_mode=None, threads=1, **options):
    return run(cube.matmul, *map(device(family, float_mode, threads=threads).tensor, arrays), **options)


@pytest.mark.parametrize(("left", "right"), SHAPES)
@pytest.mark.parametrize("transposed", [(False, False), (True, False), (False, True)])
def test_shapes_follow_numpy_and_the_sum_is_rounded_once(left, right, transposed):
    rng = np.random.default_rng(1)
    a, b = whole_numbers(rng, left, np.float16, 15), whole_numbers(rng, right, np.float16, 15)
    bias = whole_numbers(rng, right[-1] if b.ndim > 1 else 1, np.float16) / 4
    given = [x.mT if on and x.ndim > 1 else x for x, on in zip((a, b), transposed, strict=True)]
    actual, _ = product("910B", *given, bias, transpose_a=transposed[0], transpose_b=transposed[1], threads=2)
    assert_same(actual, (a.astype(float) @ b.astype(float) + bias.squeeze()).astype(np.float16))


@pytest.mark.parametrize("family", SOCS)
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64, np.int32, np.uint64])
def test_each_dtype_runs_on_the_engine_that_has_it(family, dtype):
    rng = np.random.default_rng(2)
    a, b = abs(whole_numbers(rng, (9, 40), int)), abs(whole_numbers(rng, (40, 7), int))
    actual, (task,) = product(family, a.astype(dtype), b.astype(dtype))
    assert_same(actual, (a @ b).astype(dtype))
    on_cube = dtype is np.float16 or (dtype in (ml_dtypes.bfloat16, np.float32) and family not in ("910", "310P"))
    assert (task.engine, task.fidelity) == (("AI_CORE", "tile") if on_cube else ("AI_CPU", "reference"))
    assert task.op_type == ("MatMulV3" if family == "950" else "MatMulV2")


def test_wide_integers_are_exact_and_float32_keeps_its_mantissa():
    assert product("950", np.int64([2**60 + 1, 1]), np.int64([1, 2]))[0] == 2**60 + 3
    assert product("950", np.float32([1 + 2**-23]), np.float32([1]))[0] == np.float32(1 + 2**-23)


@pytest.mark.parametrize(("family", "mode"), [("310P", None), ("910B", "saturate"), ("910B", None), ("950", None)])
def test_only_the_result_overflows_and_as_the_device_does(family, mode):
    a = np.float16([[65504, 65504], [65504, -65504], [np.inf, -np.inf], [np.nan, 1], [2**-24, 2**-24], [-np.inf, 0]])
    actual, _ = product(family, a, np.float16([2, 2]), float_mode=mode)
    clamped, free = [65504, 0, 0, 0, 2**-22, -65504], [np.inf, 0, np.nan, np.nan, 2**-22, -np.inf]
    assert_same(actual, np.float16(clamped if mode or family == "310P" else free))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
@pytest.mark.parametrize(("m", "k", "n"), [(130, 300, 410), (1, 700, 1100), (900, 600, 3), (2, 17000, 2)])
def test_sums_run_from_the_bias_in_increasing_k_at_any_simd_level_and_threads(dtype, m, k, n, monkeypatch):
    rng, wide = np.random.default_rng(3), np.float64 if dtype is np.float64 else np.float32
    a, b, bias = rng.normal(size=(m, k)).astype(dtype), rng.normal(size=(k, n)).astype(dtype), rng.normal(size=n)
    expected = summed_in_order(a, b, bias.astype(wide))
    for level in _lane_loops.LEVELS:
        monkeypatch.setattr(_lane_loops, "LEVEL", level)
        for threads in (1, 2, 5):
            actual, _ = product("950", a, b, bias.astype(wide), dtype=dtypes.of(wide), threads=threads)
            assert np.array_equal(bits_of(actual), bits_of(expected))


def test_views_empty_results_and_a_second_launch():
    dev, values = device("950"), np.arange(12, dtype=np.float32).reshape(3, 4)
    x, ex = dev.tensor(values), sim.Executor(dev, repeatable=True)
    assert run(cube.matmul, x[:0], x.transpose())[1] == []
    out = ex.keep(cube.matmul(x[:, 1:], x[::-1], x[1, ::-1], executor=ex))
    for now in (values, values + 1):
        x.copy_from(now)
        ex.launch()
        assert_same(out.numpy(), now[:, 1:] @ now[::-1] + now[1, ::-1])


@pytest.mark.parametrize(
    ("addend", "attributes", "tasks"),
    [
        ((5,), {}, 1), ((1, 5), {}, 1), ((4, 1), {}, 2), ((), {"alpha": 0.5}, 3), ((4, 5), {"beta": 2.0}, 3),
        ((5,), {"beta": 0.0}, 1),
    ],
)  # fmt: skip
def test_gemm_takes_more_tasks_for_what_is_not_a_bias(addend, attributes, tasks):
    rng = np.random.default_rng(4)
    inputs = [whole_numbers(rng, shape) for shape in ((3, 4), (5, 3), addend)]
    actual, ran = simulated("Gemm", *inputs, transA=1, transB=1, **attributes)
    assert_same(actual, by_onnxruntime("Gemm", *inputs, transA=1, transB=1, **attributes))
    assert len(ran) == tasks and ran[0].op_type == "MatMulV3"


@pytest.mark.parametrize(
    ("equation", "left", "right", "tasks"),
    [
        ("bhqd,bhkd->bhqk", (2, 3, 4, 5), (2, 3, 6, 5), 1), ("ij, jk", (4, 5), (5, 6), 1), ("i,i", (5,), (5,), 1),
        ("i,j->ij", (4,), (5,), 1), ("...ij,jk", (2, 3, 4, 5), (5, 6), 1), ("kj,ji", (4, 5), (5, 6), 2),
        ("bqhd,bkhd->bhqk", (2, 4, 3, 5), (2, 6, 3, 5), 3), ("abc,cbd->da", (2, 3, 4), (4, 3, 5), 3),
    ],
)  # fmt: skip
def test_an_einsum_that_is_a_product_runs_on_the_cube(equation, left, right, tasks):
    rng = np.random.default_rng(5)
    a, b = whole_numbers(rng, left), whole_numbers(rng, right)
    actual, ran = simulated("Einsum", a, b, equation=equation)
    assert_same(actual, np.einsum(equation, a, b))
    assert len(ran) == tasks and sum(task.engine == "AI_CORE" for task in ran) == 1


@pytest.mark.parametrize("types", [(np.uint8, np.int8), (np.int8, np.uint8)])
@pytest.mark.parametrize(
    ("left", "right", "a_zero", "b_zero"),
    [
        ((4, 7), (7, 3), None, None), ((4, 7), (7, 3), (4,), (3,)), ((2, 4, 7), (7, 3), (2, 4, 1), (1,)),
        ((2, 4, 7), (2, 7, 3), (), (2, 1, 3)), ((7,), (2, 7, 3), (), (3,)), ((200, 1100), (1100, 500), (200,), (500,)),
    ],
)  # fmt: skip
def test_integer_products_are_exact(types, left, right, a_zero, b_zero):
    rng = np.random.default_rng(6)
    a, b = any_bytes(rng, left, types[0]), any_bytes(rng, right, types[1])
    zeros = [] if a_zero is None else [any_bytes(rng, a_zero, types[0]), any_bytes(rng, b_zero, types[1])]
    actual, (task,) = simulated("MatMulInteger", a, b, *zeros, soc=P3)
    za, zb = zeros or np.zeros(2)
    assert_same(
        actual, ((a.astype(float) - (za[:, None] if za.ndim == 1 else za)) @ (b.astype(float) - zb)).astype("i")
    )
    assert (task.engine, task.fidelity) == ("AI_CORE", "tile")


@pytest.mark.parametrize(("k", "expected"), [(259, 259 * 65025), (33025, 33025 * 65025), (33026, 2**31 - 1)])
def test_integer_sums_pass_24_bits_and_saturate_at_32(k, expected):
    a = np.full(k, 255, np.uint8)
    assert simulated("MatMulInteger", a, a)[0] == expected


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@pytest.mark.parametrize("columns", [(), (30,)])
def test_requantising_agrees_with_onnxruntime(dtype, columns):
    rng, middle = np.random.default_rng(7), dtype(np.iinfo(dtype).min + 128)
    a = any_bytes(rng, (2, 20, 300), dtype), np.float32(0.02), any_bytes(rng, (), dtype)
    b = any_bytes(rng, (300, 30), dtype), np.float32(rng.uniform(0.01, 0.02, columns)), np.full(columns, middle)
    inputs = (*a, *b, np.float32(0.3), dtype(9))
    expected = by_onnxruntime("QLinearMatMul", *inputs)
    assert len(np.unique(expected)) > 200 and expected.max() == np.iinfo(dtype).max
    assert_same(simulated("QLinearMatMul", *inputs)[0], expected)


def test_scales_may_go_by_row_against_a_vector():
    a = np.int8([[10, 20], [30, 40]]), np.float32([1, 0.5]), np.int8([0, 10])
    actual, _ = simulated("QLinearMatMul", *a, np.int8([1, 2]), np.float32(1), np.int8(0), np.float32(2), np.int8(1))
    assert_same(actual, np.int8([26, 21]))


@pytest.mark.parametrize("rows", [(), (4, 1)])
def test_a_second_launch_reads_the_scales_and_zero_points_again(rows):
    dev, rng = device("950"), np.random.default_rng(8)
    ex, a, b = sim.Executor(dev, repeatable=True), any_bytes(rng, (2, 4, 9), np.uint8), any_bytes(rng, (9, 8), np.int8)

    def drawn():
        zeros = any_bytes(rng, rows, np.uint8), any_bytes(rng, 8, np.int8)
        scales = (
            np.array(2.0 ** rng.integers(low, low + 3, shape), "f") for low, shape in ((-6, rows), (0, 8), (4, ()))
        )
        return *zeros, *scales, any_bytes(rng, (), np.int8)

    given = cube.Quantisation(*map(dev.tensor, drawn()))
    out = ex.keep(cube.quantised_matmul(dev.tensor(a), dev.tensor(b), given, executor=ex))
    for _ in range(2):
        a_zero, b_zero, a_scale, b_scale, out_scale, out_zero = now = drawn()
        for tensor, values in zip(given, now, strict=False):
            tensor.copy_from(values)
        ex.launch()
        exact = (a.astype(int) - a_zero) @ (b.astype(int) - b_zero) * a_scale * b_scale / out_scale
        assert_same(out.numpy(), (np.rint(exact) + out_zero).clip(-128, 127).astype(np.int8))


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


@pytest.mark.parametrize(
    ("op_type", "inputs", "message"),
    [
        ("MatMul", (ones(2, 3), ones(4, 2)), "3 columns meet 4 rows"),
        ("MatMul", (ones(), ones(1)), "vectors and matrices"),
        ("MatMul", (ones(2, 1, 1), ones(3, 1, 1)), "cannot broadcast"),
        ("MatMul", (ones(1), ones(1, dtype=np.float16)), "one dtype"),
        ("MatMul", (ones(1, dtype=bool), ones(1, dtype=bool)), "does not take bool"),
        ("Gemm", (ones(1, 2, 3), ones(3, 2)), "must be a matrix"),
        ("Gemm", (ones(1, 3), ones(3, 2), ones(2, 2)), "does not broadcast"),
        ("MatMulInteger", (ones(2), ones(2)), "int8 or uint8"),
        ("MatMulInteger", (ones(2, dtype="b"), ones(2, dtype="b"), np.uint8(1)), "zero point"),
        ("MatMulInteger", (ones(2, 3, dtype="b"), ones(3, 2, dtype="b"), ones(3, dtype="b")), "one for each row"),
    ],
)
def test_bad_input_is_refused_with_its_cause(op_type, inputs, message):
    with pytest.raises(sim.SimError, match=message):
        simulated(op_type, *inputs)


@pytest.mark.parametrize("family", SOCS)
def test_float16_operands_can_give_their_float32_sums_at_the_cost_of_writing_them(family):
    rng = np.random.default_rng(3)
    a, b = whole_numbers(rng, (2048, 32), np.float16, 200), whole_numbers(rng, (32, 512), np.float16, 200)
    sums, (wide,) = product(family, a, b, dtype=dtypes.FLOAT32)
    assert_same(sums, (a.astype(float) @ b.astype(float)).astype(np.float32))
    assert wide.engine == "AI_CORE" and wide.duration_us > product(family, a, b)[1][0].duration_us

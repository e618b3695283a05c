"""Matmul's values and schedule on a cube core, against NumPy. The operands are small integers, so sums are exact."""

import random

import ml_dtypes
import numpy as np
import pytest
from support.fractals import c0_of, up
from support.kernel import A2, REGISTERS, device

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.library import Matmul, MatmulConfig, MatmulTilingOptions, MatmulType, get_matmul_tiling

HALVES, FLOATS = MatmulType("f2"), MatmulType("f4")


def numbers(dtype, *shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


def in_strips(matrix, width):
    rows, columns = matrix.shape
    padded = np.pad(matrix, [(0, up(rows, 16) - rows), (0, up(columns, width) - columns)])
    return padded.reshape(len(padded), -1, width).transpose(1, 0, 2).copy()


def tiling_of(shape, types=(HALVES, HALVES, FLOATS), soc=A2, **options):
    return get_matmul_tiling(soc, shape, *types, options=MatmulTilingOptions(**options))


def run(body, c, *arrays, tiling, types=(HALVES, HALVES, FLOATS), soc=A2, transposes=(False, False), **config):
    """Call `body(matmul, c, *others)` once A and B are set. Return C and the task."""

    @kernel.cube
    def product(c, a, b, *others):
        matmul = Matmul(*types, config=MatmulConfig(**config))
        matmul.init(tiling)
        matmul.set_tensor_a(a, transposes[0])
        matmul.set_tensor_b(b, transposes[1])
        body(matmul, c, *others)

    dev = device(soc)
    out = dev.tensor(c)
    task = dev.launch(product, 1, out, *(dev.tensor(np.ascontiguousarray(each)) for each in arrays))
    return out.numpy(), task


@pytest.mark.parametrize("seed", range(60))
def test_random_products(seed):
    r = random.Random(seed)
    soc = r.choice([A2, A2, REGISTERS, REGISTERS, "Ascend310B1", "Ascend310P3"])
    more = {
        A2: ["f4", "i1", ml_dtypes.bfloat16],
        REGISTERS: ["f4", "i1", ml_dtypes.float8_e4m3fn],
        "Ascend310B1": ["i1"],
    }
    dtype = r.choice(["f2", *more.get(soc, [])])
    sums, (m, n, k) = "i4" if dtype == "i1" else "f4", (r.choice([1, 7, 33, 64, 150]) for _ in range(3))
    n = up(n, 16) if soc == "Ascend310P3" else n
    a, b, bias = numbers(dtype, m, k), numbers(dtype, k, n), numbers(sums, n)
    forms, transposes = [r.choice(["ND", "NZ"]) for _ in range(3)], (r.random() < 0.5, r.random() < 0.5)
    types = [MatmulType(dtype, format=forms[at], is_trans=transposes[at]) for at in range(2)]
    types += [MatmulType(sums, format=forms[2]), MatmulType(sums)]
    tiling = tiling_of((m, n, k), types, soc, fix_split=(32, 64, 32), first_n=r.random() < 0.5)
    steps = r.choice([1, 2]), r.choice([1, 2])
    tiling = tiling._replace(
        step_ka=steps[0], step_kb=steps[1], depth_a1=steps[0] * r.choice([1, 2]), depth_b1=steps[1] * r.choice([1, 2]),
        db_l0a=r.choice([1, 2]), db_l0c=r.choice([1, 2]),
    )  # fmt: skip
    stored = [each.T if turned else each for each, turned in zip((a, b), transposes, strict=True)]
    stored = [in_strips(each, c0_of(dtype)) if forms[at] == "NZ" else each for at, each in enumerate(stored)]

    def body(matmul, c, bias):
        matmul.set_bias(bias)
        while matmul.iterate():
            matmul.get_tensor_c(c)

    c, _ = run(
        body, np.zeros(m * up(n, 16), sums), *stored, bias, tiling=tiling, types=types, soc=soc, transposes=transposes,
        template=r.choice(["NORM", "MDL"]), en_unit_flag=r.random() < 0.5,
    )  # fmt: skip
    c = c[: m * n].reshape(m, n) if forms[2] == "ND" else np.hstack(c.reshape(-1, m, 16))[:, :n]
    np.testing.assert_array_equal(c, a.astype(float) @ b.astype(float) + bias)


A, B = numbers("f2", 64, 96), numbers("f2", 96, 64)
C, TILES = A.astype("f4") @ B, tiling_of((64, 64, 96), fix_split=(16, 16, 96))


@pytest.mark.parametrize(
    ("fields", "first"),
    [
        ({}, [(0, 0), (1, 0), (2, 0)]),
        ({"step_n": 2}, [(0, 0), (0, 1), (1, 0)]),
        ({"iterate_order": 1}, [(0, 0), (0, 1), (0, 2)]),
        ({"iterate_order": 1, "step_m": 2}, [(0, 0), (1, 0), (0, 1)]),
    ],
)
def test_the_order_of_the_tiles(fields, first):
    c, _ = run(lambda matmul, c: matmul.iterate_all(c, sequential=True), 0 * C, A, B, tiling=TILES._replace(**fields))
    for tile, (i, j) in zip(c.reshape(-1, 16, 16), first, strict=False):
        np.testing.assert_array_equal(tile, C[16 * i : 16 * i + 16, 16 * j : 16 * j + 16])


def test_a_triangle_skips_tiles_and_an_atomic_adds():
    c, _ = run(lambda matmul, c: matmul.iterate_all(c, 1), np.ones_like(C), A, B, tiling=TILES, policy="TRIAN_UPPER")
    np.testing.assert_array_equal(c, 1 + C * np.kron(np.triu(np.ones((4, 4))), np.ones((16, 16))))


def test_partial_sums():
    def body(matmul, c, b):
        matmul.iterate()
        matmul.set_tensor_b(b)
        matmul.iterate(partial_sum=True)
        matmul.get_tensor_c(c)

    np.testing.assert_array_equal(run(body, 0 * C, A, B, 2 * B, tiling=tiling_of((64, 64, 96)))[0], 3 * C)


@pytest.mark.parametrize("soc", [A2, REGISTERS])
def test_a_scale_for_each_column(soc):
    def body(matmul, c, scales):
        matmul.set_quant_vector(scales)
        matmul.iterate_all(c)

    scales, types = 2 ** (np.arange(64, dtype="f4") % 3), (MatmulType("i1"), MatmulType("i1"), HALVES)
    tiling, words = tiling_of((64, 64, 96), types, soc, fix_split=(32, 32, 32)), scales.view("u4").astype("u8")
    c, _ = run(body, np.zeros_like(C, "f2"), A.astype("i1"), B.astype("i1"), words, tiling=tiling, types=types, soc=soc)
    np.testing.assert_array_equal(c, C * scales)


@pytest.mark.parametrize("transposes", [(False, False), (True, True)])
def test_mx_with_a_tail_along_k(transposes):
    def body(matmul, c, of_a, of_b):
        matmul.set_tensor_scale_a(of_a.view(ml_dtypes.float8_e8m0fnu), transposes[0])
        matmul.set_tensor_scale_b(of_b.view(ml_dtypes.float8_e8m0fnu), transposes[1])
        matmul.iterate_all(c)

    fp8, powers = ml_dtypes.float8_e4m3fn, numbers("i4", 2, 64, 4) // 2
    types = [MatmulType(fp8, is_trans=transposes[0], scale_format="ND")] * 2 + [FLOATS]
    by_outer = (powers + 127).astype("u1").reshape(2, 64, 2, 2)
    scales = [each.swapaxes(0, 1) if transposes[at] != at else each for at, each in enumerate(by_outer)]
    stored = [(each.T if transposes[0] else each).astype(fp8) for each in (A, B)]
    tiling = tiling_of((64, 64, 96), types, REGISTERS, fix_split=(32, 32, 64))
    c, _ = run(body, 0 * C, *stored, *scales, tiling=tiling, types=types, soc=REGISTERS, transposes=transposes)
    of_a, of_b = 2.0 ** powers.repeat(32, 2)[..., :96]
    np.testing.assert_array_equal(c, (A * of_a) @ (B * of_b.T))


@pytest.mark.parametrize(("layout", "axes"), [("NORMAL", (0, 1, 2)), ("BSNGD", (1, 0, 2))])
def test_a_batch_broadcasts_an_operand(layout, axes):
    a, b = numbers("f2", 4, 20, 48), numbers("f2", 2, 24, 48)
    types = [MatmulType(dtype, layout=layout) for dtype in ("f2", "f2", "f4")]
    tiling = tiling_of((20, 24, 48), layouts=((1, 20, 2, 2, 48), (1, 24, 2, 1, 48), (1, 20, 2, 2, 24)))
    c = (a.astype("f4") @ b.repeat(2, 0).swapaxes(1, 2)).transpose(axes).copy()
    got, _ = run(
        lambda matmul, c: matmul.iterate_batch(c, 4, 2), 0 * c, a.transpose(axes), b.transpose(axes), tiling=tiling,
        types=types, transposes=(False, True),
    )  # fmt: skip
    np.testing.assert_array_equal(got, c)


def test_each_step_of_tuning_saves_time():
    a, b, c = np.zeros((256, 1024), "f2"), np.zeros((1024, 256), "f2"), np.zeros((256, 256), "f4")
    best = tiling_of((256, 256, 1024), fix_split=(128, 256, 64))
    single = best._replace(depth_a1=1, depth_b1=1)
    steps = [
        (single._replace(db_l0a=1), "NORM", False),
        (single, "NORM", False),
        (best, "NORM", False),
        (best, "NORM", True),
    ]
    cycles = [
        run(Matmul.iterate_all, c, a, b, tiling=tiling, template=template, en_unit_flag=flag)[1].cycles
        for tiling, template, flag in steps
    ]
    assert cycles == sorted(set(cycles), reverse=True)


def test_l1_keeps_what_fits():
    tiling = TILES._replace(depth_a1=4, depth_b1=1)
    assert run(Matmul.iterate_all, C, A, B, tiling=tiling)[1].read_bytes == A.nbytes + B.nbytes


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ({"base_m": 24}, "base_m is 24, but must be a multiple of 16"),
        ({"base_m": 256, "base_n": 256, "base_k": 16}, "262144 bytes of L0C"),
        ({"base_m": 256}, "bytes of L0A"),
        ({"step_kb": 0}, "step_kb is 0"),
        ({"step_ka": 4}, "MDL needs at least step_m \\* step_ka"),
        ({"step_m": 2, "base_k": 32}, "MDL needs 1 unless L1 holds all of k"),
        ({"step_ka": 200, "depth_a1": 400}, "bytes of L1"),
    ],
)
def test_an_invalid_tiling_is_reported(fields, text):
    with pytest.raises(sim.KernelError, match=f"invalid tiling: .*{text}"):
        run(Matmul.iterate_all, C, A, B, tiling=TILES._replace(**fields), template="MDL")


@pytest.mark.parametrize(
    ("options", "fields"),
    [
        ({"dim": 8}, {"used_core_num": 8, "single_core_k": 512}),
        ({"dim": 8, "single_shape": (128, 320, -1)}, {"single_core_m": 128, "single_core_n": 320, "used_core_num": 4}),
        ({"dim": 4, "single_shape": (256, 640, -1), "split_k": True}, {"single_core_k": 128}),
        ({"fix_split": (48, -1, 32)}, {"base_m": 48, "base_k": 32}),
        ({"max_base": (32, 64, 16)}, {"base_m": 32, "base_n": 64, "base_k": 16}),
        ({"org_shape": (1, 2, 3, 4), "first_n": True}, {"m": 1, "n": 2, "ka": 3, "kb": 4, "iterate_order": 1}),
    ],
)
def test_the_tiling_honours_its_options(options, fields):
    assert tiling_of((256, 640, 512), **options)._asdict().items() >= fields.items()


def test_the_tiling_keeps_to_its_buffers():
    tiling = tiling_of((256, 640, 512), buffer_space=(40_000, 16_384, -1, -1))
    assert tiling.share_l1_size <= 40_000
    assert 4 * tiling.base_m * tiling.base_n <= 16_384
    with pytest.raises(sim.SimError, match="no tiling"):
        tiling_of((256, 640, 512), fix_split=(256, 256, -1))

"""The reductions and prefix sums, each in the least scratch space that its helper gives."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.routines import A2, P310, REGISTERS, assert_holds, blank, numbers, padded, run

import ascend_sim as sim
from ascend_sim import kernel, library

SHAPES = [(1, 1), (70, 3), (19, 8), (5, 44), (2, 128), (3, 333), (1, 2100)]


def operand(kind, shape, dtype):
    if kind in ("any", "all"):
        return ((np.random.default_rng(0).random(shape) < 1 / max(shape)) == (kind == "any")).astype(dtype)
    if kind == "prod":
        return np.random.default_rng(0).choice([-1, 0.5, 2], shape).astype(dtype)
    return numbers(shape, dtype)


@pytest.mark.parametrize(
    ("soc", "kind", "dtype"),
    [(soc, kind, "f4") for soc in (A2, REGISTERS) for kind in ("sum", "prod", "min")]
    + [(A2, "max", "f2"), (A2, "mean", "f4"), (A2, "any", "u1"), (A2, "all", "u1"), (REGISTERS, "all", "u1")]
    + [(REGISTERS, "sum", "i8"), (REGISTERS, "max", "i1"), (REGISTERS, "max", bfloat16), (REGISTERS, "min", "u2")],
)
@pytest.mark.parametrize("pattern", ["AR", "RA"])
def test_patterns(soc, kind, dtype, pattern):
    for shape, reuse in [(shape, reuse) for shape in SHAPES for reuse in (False, True)[: 1 + (soc == A2)]]:
        x, helper = operand(kind, shape, dtype), getattr(library, f"get_reduce_{kind}_max_min_tmp_size")
        least = helper(soc, shape, x.itemsize, pattern, reuse).min_value * (soc == A2)
        expected = getattr(np, kind)(x.astype("f8"), pattern.index("R"))
        stored = padded(x) if soc == A2 else x

        def body(y, x, tmp):
            getattr(library, f"reduce_{kind}")(y, x, shape, pattern, tmp, is_reuse_source=reuse)  # noqa: B023

        y, after = run(soc, body, blank(expected.size, dtype), stored, scratch=least, keep=2)
        is_paired = soc == A2 and x.itemsize == 1 and pattern == "RA"
        assert_holds(y[: expected.size] if is_paired else y, expected, rtol=2e-7 * (kind == "mean"))
        assert reuse or after.tobytes().startswith(stored.tobytes())


@pytest.mark.parametrize("soc", [A2, REGISTERS])
@pytest.mark.parametrize(
    ("pattern", "shape"), [("AR", (20, 136)), ("AR", (70, 8)), ("RA", (20, 136)), ("RA", (300, 8))]
)
def test_the_results_may_replace_a_reused_source(soc, pattern, shape):
    x, y = numbers(shape, "f4"), blank(shape[pattern.index("A")], "f4")

    def body(y, x):
        library.reduce_sum(x, x, shape, pattern, is_reuse_source=True)
        kernel.pipe_barrier("ALL")
        kernel.adds(y, x, 0, shape[pattern.index("A")])

    assert_holds(run(soc, body, y, x), x.sum(pattern.index("R")))


@pytest.mark.parametrize(("pattern", "shape"), [("AR", (3, 70)), ("AR", (20, 3)), ("RA", (3, 70))])
def test_ragged_rows_may_start_anywhere_on_a_950(pattern, shape):
    x, count = numbers(211, "f4"), shape[pattern.index("A")]
    start = int(shape[1] > 8)  # short rows are gathered, from an aligned address
    y = run(REGISTERS, lambda y, x: library.reduce_sum(y[1:], x[start:], shape, pattern), blank(count + 1, "f4"), x)
    assert_holds(y[1:], x[start : start + np.prod(shape)].reshape(shape).sum(pattern.index("R")))


def test_a_reused_source_is_lost_on_a_950_too():
    def body(x, y):
        library.reduce_sum(y, x, (40, 64), "RA", is_reuse_source=True)

    with pytest.raises(sim.KernelError) as caught:
        run(REGISTERS, body, numbers((40, 64), "f4"), blank(64, "f4"))
    assert caught.value.kind == "uninitialised"


@pytest.mark.parametrize(
    ("pattern", "shape"), [("AR", (3, 70)), ("AR", (3, 5)), ("RA", (3, 70)), ("RA", (5, 3)), ("RA", (4, 3))]
)
@pytest.mark.parametrize("call", [library.reduce_sum, library.reduce_prod])
def test_a_load_past_the_source_does_not_race_with_its_neighbour(call, pattern, shape):
    def both(y, x):
        size = shape[0] * shape[1]
        out, tile, following = (kernel.alloc("f4", count) for count in (72, size, 64))
        kernel.duplicate(tile, 1, size)
        kernel.data_copy(following, x, 64)
        call(out, tile, shape, pattern)
        kernel.pipe_barrier("ALL")
        kernel.data_copy_pad(y, out, 1)

    dev = sim.Device(REGISTERS)
    y = dev.empty(1, "f4")
    dev.launch(both, 1, y, dev.tensor(np.zeros(64, "f4")))
    assert y.numpy()[0] == (shape[pattern.index("R")] if call is library.reduce_sum else 1)


def tree_sum(x):
    while x.shape[1] > 1:
        x = padded(x, 2, 0)
        x = x[:, ::2] + x[:, 1::2]
    return x[:, 0]


@pytest.mark.parametrize(("soc", "dtype"), [(P310, "f2"), (A2, "f4"), (A2, "f2"), (REGISTERS, "f4")])
@pytest.mark.parametrize("width", [5, 4200])
def test_sum_and_mean_add_neighbours_in_a_tree(soc, dtype, width):
    x = np.random.default_rng(0).normal(size=(3, width)).astype(dtype)
    y, factor = blank(3, dtype), np.float32(1) / np.float32(width)
    least = library.get_sum_max_min_tmp_size(soc, width, x.itemsize).min_value
    assert_holds(
        run(soc, lambda y, x, tmp: library.sum(y, x, (3, width), tmp), y, padded(x), scratch=least), tree_sum(x)
    )
    assert_holds(
        run(soc, lambda y, x: library.mean(y, x, (3, width)), y, padded(x)), tree_sum(x) * factor.astype(dtype)
    )
    least = library.get_mean_max_min_tmp_size(soc, width, x.itemsize, 4).min_value
    wide = run(soc, lambda y, x, tmp: library.mean(y, x, (3, width), tmp, acc_type="f4"), y, padded(x), scratch=least)
    assert_holds(wide, tree_sum(x.astype("f4")) * factor)


@pytest.mark.parametrize(("soc", "high", "reuse"), [(P310, 8, False), (A2, 99, True), (REGISTERS, 9999, False)])
def test_reduce_xor_sum(soc, high, reuse):
    a, b = (numbers(150, "i2", -high * (soc == A2), high, seed) for seed in (0, 1))

    def body(y, a, b, tmp):
        library.reduce_xor_sum(y, a, b, 150, tmp, is_reuse_source=reuse)

    least = library.get_reduce_xor_sum_max_min_tmp_size(soc, (150,), 2, reuse).min_value
    assert_holds(run(soc, body, blank(1, "i2"), a, b, scratch=least), min((a ^ b).sum(), 32767))


@pytest.mark.parametrize(
    ("soc", "dtype", "width"), [(P310, "f2", 16), (A2, "f4", 24), (REGISTERS, "f2", 32), (REGISTERS, "f4", 72)]
)
@pytest.mark.parametrize("axis", [0, 1])
def test_cum_sum(soc, dtype, width, axis):
    sklansky = (soc, dtype) == (REGISTERS, "f2")
    x = numbers((35, width), dtype) if sklansky else np.random.default_rng(0).normal(size=(35, width)).astype(dtype)

    def body(y, last, x, tmp):
        library.cum_sum(y, last, x, (35, width), tmp, is_last_axis=axis == 1, sklansky=sklansky)

    least = library.get_cum_sum_max_min_tmp_size(soc, x.shape, x.itemsize, axis == 1).min_value
    y, last = run(soc, body, blank(x.size, dtype), blank(width, dtype), x, scratch=least, keep=2)
    assert_holds(y, x.astype("f4").cumsum(axis))
    assert_holds(last, x.astype("f4").cumsum(axis)[-1])

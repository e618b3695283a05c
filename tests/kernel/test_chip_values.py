"""Results in which the chips differ from one another, or from plain arithmetic."""

import numpy as np
import pytest
from support.kernel import A2, FAMILIES, REGISTERS, assert_same, device, device_of, every_model, in_ub
from support.reference.estimates import estimated

import ascend_sim as sim
from ascend_sim import kernel

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)


def in_place(dev, call, values):
    return in_ub(dev, lambda tensor: getattr(kernel, call)(tensor, tensor, tensor.size), values)


@every_model
@pytest.mark.parametrize("call", ["reciprocal", "rsqrt"])
def test_reciprocal_and_rsqrt_of_every_half_and_of_floats_in_every_binade(model, call):
    floats = (np.arange(2**15, dtype=np.uint32) * 0x20003).view(np.float32)
    for values in (EVERY_HALF, floats):
        assert_same(in_place(device_of(model), call, values), model.elementwise(call, values, values, values))


@pytest.mark.parametrize("soc", FAMILIES)
def test_rsqrt_of_one(soc):
    assert set(in_place(device(soc), "rsqrt", np.ones(8, np.float32))) == {1 if soc == REGISTERS else 0.998046875}


def test_the_worst_estimate_is_as_documented():
    x = np.add.outer(np.arange(257, 1025) / 256, [0, -1e-9])  # both ends of each interval
    errors = [abs(estimated("reciprocal", x) * x - 1), abs(estimated("rsqrt", x) * np.sqrt(x) - 1)]
    assert round(100 * np.max(errors), 2) == 0.33


@pytest.mark.parametrize("algo", ["INTRINSIC", "PRECISION_1ULP_FTZ_FALSE"])
def test_rsqrt_on_a_950_is_sqrt_and_then_div(algo):
    def in_one_step(values, _):
        kernel.rsqrt(values, values, values.size, algo=algo)

    def in_two_steps(values, ones):
        kernel.sqrt(values, values, values.size, algo=algo)
        kernel.div(values, ones, values, values.size, algo=algo)

    arrays = EVERY_HALF[: 2**15], np.ones(2**15, np.float16)
    assert_same(*(in_ub(device(REGISTERS), body, *arrays) for body in (in_one_step, in_two_steps)))


@pytest.mark.parametrize(("soc", "results"), [("Ascend310P3", [127, 0]), (A2, [127, 0]), (REGISTERS, [0, 2])])
def test_the_int16_sum_of_a_relu_cast_wraps_only_on_a_950(soc, results):
    def body(dst, a):
        kernel.add_relu_cast(dst, a, a, 2)

    sums = in_ub(device(soc), body, np.zeros(32, np.int8), np.resize(np.int16([32767, -32767]), 16))
    assert sums[:2].tolist() == results


@pytest.mark.parametrize(("dtype", "real"), [("complex32", np.float16), ("complex64", np.float32)])
@pytest.mark.parametrize("count", [1, 64, 101])
def test_abs_of_complex_elements(dtype, real, count):
    def body(dst, src):
        kernel.abs(dst, src.view(dtype), count)

    scales = np.arange(128) % 9
    arrays = np.full(128, -1, real), np.outer(scales, [3, -4]).astype(real).ravel()
    assert in_ub(device(REGISTERS), body, *arrays).tolist() == [*(5 * scales[:count]), *[-1] * (128 - count)]
    with pytest.raises(sim.KernelError):
        in_ub(device(A2), body, *arrays)


@pytest.mark.parametrize(
    ("soc", "dtype", "route", "moved"),
    [(soc, "int4", route, 64) for soc in (A2, REGISTERS) for route in ("in", "within", "out")]
    + [(REGISTERS, "float4_e2m1", route, moved) for route, moved in (("in", 32), ("within", 64), ("out", 32))],
)
def test_the_bytes_that_a_copy_of_64_four_bit_elements_moves(soc, dtype, route, moved):
    def run(y, x):
        src, dst = kernel.alloc(np.uint8, 96), kernel.alloc(np.uint8, 96)
        kernel.data_copy(src, x, 96)
        kernel.data_copy(dst, y, 96)
        kernel.pipe_barrier("ALL")
        kernel.data_copy((y if route == "out" else dst).view(dtype), (x if route == "in" else src).view(dtype), 64)
        kernel.pipe_barrier("ALL")
        if route != "out":
            kernel.data_copy(y, dst, 96)

    y, x = (device(soc).tensor(np.full(96, byte, np.uint8)) for byte in (0, 0x21))
    device(soc).launch(run, 1, y, x)
    assert y.numpy().tolist() == [0x21] * moved + [0] * (96 - moved)

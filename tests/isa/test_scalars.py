"""A scalar that its dtype cannot hold is an error, and one that only rounds is not."""

from math import inf, nan

import ml_dtypes
import numpy as np
import pytest
from support.micro import evaluate, run

import ascend_sim as sim
from ascend_sim import dtypes, kernel, micro
from ascend_sim.isa import scalars
from ascend_sim.ops.reductions.norms import rms_norm

REFUSED = {
    "bool": [2, -1, 0.5],
    "int4": [8, -9, 0.5],
    "int16": [0.5, 70000, 32768, -32769, nan, inf, np.float32(0.5), np.uint16(40000), np.array([70000])],
    "uint8": [-1, 256, np.int8(-1)],
    "int64": [2**63, 2.0**63],
    "uint64": [-1, 2**64],
    "float4_e2m1": [8, 0.2, inf, nan],
    "float4_e1m2": [2, 0.1],
    "float8_e4m3fn": [465, 1e-4, -inf],
    "float8_e5m2": [1e5, 1e-6],
    "float8_e8m0": [-1, 1e39, 1e-50],
    "hifloat8": [1e5, 1e-8],
    "float16": [1e5, -65520, 1e-8, 2.0**-25, np.float32(1e5), 10**400, -(10**400)],
    "bfloat16": [3.4e38, 1e-45],
    "float32": [1e39, 1e-46, np.float64(1e300)],
    "complex32": [1e5, 1 + 1e-8j],
    "complex64": [1e39j],
}
HELD = [
    (np.bool_, [True, 0, 1.0]),
    (np.int16, [-32768, 32767, 2.0, -0.0, True, np.int64(-5), np.float16(3)]),
    (np.uint64, [2**64 - 1, 2.0**63]),
    (np.float16, [0.1, 65519, 2049, 3e-8, inf, -inf, -0.0, np.float64(0.1)]),
    (np.float32, [0.1, 2**24 + 1, 2.0**70, 1e-45, 3.4028235e38]),
    (np.complex64, [0.1 + 0.2j, 3, complex(inf, -0.0)]),
    (ml_dtypes.float8_e4m3fn, [0.3, 460, 0.001, nan, -0.0]),
    (ml_dtypes.float8_e8m0fnu, [4, 2.0**127, 2.0**-127]),
    (ml_dtypes.float4_e2m1fn, [6.5, 0.3, -0.0]),
]


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    for value in REFUSED[name]:
        with pytest.raises(sim.KernelError, match="cannot hold"):
            scalars.checked_bits(value, dtypes.of(name))


@pytest.mark.parametrize(("kind", "values"), HELD)
def test_held(kind, values):
    dtype = dtypes.of(kind)
    for value in values:
        expected = int.from_bytes(kind(value).tobytes(), "little")
        assert scalars.checked_bits(value, dtype) == expected * (0x11 if dtype.bits == 4 else 1), value


def test_nan_is_a_float():
    assert np.isnan(evaluate(lambda dst, mask: micro.duplicate(dst, nan), np.float16)).all()


def test_a_bit_pattern_may_have_either_sign():
    def bits(value, dtype):
        return scalars.checked_bits(scalars.bit_pattern(value, dtype), dtype)

    assert [bits(0xFF00, dtypes.INT16), bits(~0x8000, dtypes.UINT16)] == [0xFF00, 0x7FFF]
    for value in (0x10000, 0.5):
        with pytest.raises(sim.KernelError, match="cannot hold"):
            bits(value, dtypes.INT16)


CALLS = {
    "adds": lambda t, x, v: kernel.adds(t, t, v, 128),
    "duplicate": lambda t, x, v: kernel.duplicate(t, v, 128),
    "compares": lambda t, x, v: kernel.compares(kernel.alloc(np.uint8, 32), t, v, "LT", 128),
    "create_vec_index": lambda t, x, v: kernel.create_vec_index(t, v, 16),
    "set_value": lambda t, x, v: t.set_value(0, v),
    "set_pad_value": lambda t, x, v: kernel.set_pad_value(v, np.int16),
    "padding": lambda t, x, v: kernel.data_copy_pad(t, x, 3, kernel.DataCopyPadExtParams(True, 0, 1, v)),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_kernel_calls(call):
    dev = sim.Device("Ascend950PR_9589")
    with pytest.raises(sim.KernelError, match=r"write -25536 for the same bits\n.*lambda t, x, v"):
        dev.launch(lambda x: call(kernel.alloc(np.int16, 128), x, 40000), 1, dev.tensor(np.zeros(128, np.int16)))


def test_micro_calls():
    with pytest.raises(sim.KernelError, match="not a whole number"):
        evaluate(lambda dst, a, mask: micro.muls(dst, a, 0.5, mask), np.int32, [10])
    with pytest.raises(sim.KernelError, match="from 0 to 255"):
        run(lambda: micro.duplicate(micro.RegTensor(np.uint8), -1))


def test_unsigned_lanes_shift_by_a_negative_amount():
    assert evaluate(lambda dst, a, mask: micro.shift_lefts(dst, a, -1, mask), np.uint16, [10])[0] == 5


def test_bitwise_calls_and_indices_that_wrap():
    def body(masked, indices):
        words, counted = kernel.alloc(np.int16, 16), kernel.alloc(np.int8, 512)
        kernel.duplicate(words, -1, 16)
        kernel.pipe_barrier("V")
        kernel.ands(words, words, 0xFF00, 16)
        kernel.create_vec_index(counted, 0, 512)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(masked, words, 16)
        kernel.data_copy(indices, counted, 512)

    dev = sim.Device("Ascend950PR_9589")
    masked, indices = dev.empty(16, np.int16), dev.empty(512, np.int8)
    dev.launch(body, 1, masked, indices)
    assert masked.numpy().tolist() == [-256] * 16
    assert np.array_equal(indices.numpy(), np.arange(512).astype(np.int8))


def test_an_operator_converts_its_own_scalars():
    x = sim.Device("Ascend910B4").tensor(np.full((2, 64), 2, np.float32))
    assert np.allclose(rms_norm(x, None, epsilon=1e-60).numpy(), 1)

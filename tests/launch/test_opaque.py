"""Python's operators refuse tensors and registers, and leave hashing and identity alone."""

import numpy as np
import pytest
from support.micro import DEVICE, run

import ascend_sim as sim
from ascend_sim import kernel, micro

EVERYWHERE = [
    "not t", "t == 0", "0 == t", "t != 0.0", "t == other", "t != t", "t < 1", "1 <= t", "0 in t", "t in (0, 1)",
    "int(t)", "float(t)", "range(t)", "max(t)", "any(t)", "sum(t)", "t + 1", "2 * t", "t & other", "-t", "abs(t)",
]  # fmt: skip
IN_KERNELS = ["list(t)", "list(reversed(t))", "np.asarray(t)", "np.sum(t)", "np.float32(2) * t", "np.float32(0) == t"]
MAKERS = {
    "buffer": lambda t: t[:8],
    "pointer": micro.Pointer,
    "register": lambda t: micro.RegTensor(np.float32),
    "mask": lambda t: micro.MaskReg(),
    "address": lambda t: micro.AddrReg(),
}


def check(t, other, expressions, advice):
    for expression in expressions:
        with pytest.raises(sim.SimError, match=advice):
            eval(expression, {"t": t, "other": other, "np": np})
    assert {t: 1, other: 2}[t] == 1 and t in {other, t} and t in [t] and t not in (None, "text")


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_in_a_vector_function(make):
    advice = r"get_value|micro\.select|create_addr_reg"
    run(lambda t: check(make(t), make(t), EVERYWHERE + IN_KERNELS, advice), np.zeros(64, np.float32))


def test_a_global_tensor():
    def body(x):
        check(x, kernel.alloc(np.float32, 8), EVERYWHERE + IN_KERNELS, "get_value")
        assert len(x) == 8

    DEVICE.launch(body, 1, DEVICE.empty(8, np.float32))


def test_a_device_tensor():
    t = DEVICE.tensor(np.array([0, 1]))
    check(t, t[:], EVERYWHERE, r"t\.numpy\(\)")
    assert (t == t) is True  # weak dictionaries rely on it
    assert (t == np.zeros(2)).tolist() == [True, False]
    assert np.array([5, 6])[t].tolist() == (t + np.full(2, 5)).tolist() == [5, 6]
    assert [int(row.numpy()) for row in t] == [0, 1]

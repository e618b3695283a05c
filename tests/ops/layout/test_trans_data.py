"""The blocked formats, against the place that each element has by its definition."""

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim.ops import layout

PLACES = {
    "NC1HWC0": lambda n, c, h, w, c0: (n, c // c0, h, w, c % c0),
    "FRACTAL_Z": lambda n, c, h, w, c0: ((c // c0 * 18 + h) * 21 + w, n // 16, n % 16, c % c0),
    "FRACTAL_NZ": lambda n, c, h, w, c0: (n, c, w // c0, h // 16, h % 16, w % c0),
}


@pytest.mark.parametrize("form", PLACES)
@pytest.mark.parametrize(("dtype", "c0"), [("float16", 16), ("float32", 8), ("int8", 32)])
def test_there_and_back(form, dtype, c0):
    device = sim.Device("Ascend910B2")
    values = np.random.default_rng(0).integers(1, 100, (17, 19, 18, 21)).astype(dtype)
    with device.profile() as profile:
        stored = layout.to_format(device.tensor(values), form)
        back = layout.from_format(stored, form, values.shape)
    assert np.array_equal(stored.numpy()[PLACES[form](*np.indices(values.shape), c0)], values)
    assert np.count_nonzero(stored.numpy()) == values.size
    assert np.array_equal(back.numpy(), values)
    assert [(task.op_type, task.fidelity) for task in profile.tasks] == [("TransData", "tile")] * 2


def test_wrong_formats_and_shapes_are_refused():
    x = sim.Device("Ascend910B2").empty((2, 1, 4, 4, 16), "float16")
    with pytest.raises(sim.SimError, match="FRACTAL_NZ"):
        layout.to_format(x, "NHWC")
    with pytest.raises(sim.SimError, match=r"as \[2, 2, 4, 4, 16\]"):
        layout.from_format(x, "NC1HWC0", (2, 17, 4, 4))

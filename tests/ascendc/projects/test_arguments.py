import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.ascendc.projects import arguments


@pytest.mark.parametrize(
    ("written", "expected"), [(0, (16, 0)), (32, (8, 8)), (34, (8, 8)), (36, (7, 9)), (64, (0, 0))]
)
def test_an_element_is_unwritten_if_any_of_its_bytes_is(written, expected):
    def write(y):
        tile = kernel.alloc("float16", 32)
        kernel.duplicate(tile, 1.0, 32)
        kernel.pipe_barrier("ALL")
        kernel.data_copy_pad(y.view("float16"), tile, written // 2)

    dev = sim.Device("Ascend910B4")
    dev.launch(write, 1, y := dev.empty(16, np.float32))
    assert arguments.unwritten(y) == expected

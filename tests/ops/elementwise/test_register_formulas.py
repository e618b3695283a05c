"""On a 950 a formula is one vector function, with the bits of its separate calls and fewer cycles."""

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim.ops import elementwise
from ascend_sim.ops.elementwise import operator, tensor_formula


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("op_type", ["Gelu", "Erf", "Mish", "Elu", "Softplus"])
def test_fusing_changes_only_the_cycles(monkeypatch, op_type, dtype):
    def run():
        operator._compile.cache_clear()
        device = sim.Device("Ascend950PR_9589")
        values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
        with device.profile() as profile:
            y = elementwise.apply(op_type, sim.ops.cast(device.tensor(values), dtype))
        operator._compile.cache_clear()
        return y.numpy().tobytes(), profile.tasks[-1].pipe_cycles["V"]

    fused = run()
    monkeypatch.setattr(tensor_formula, "_in_registers", lambda *_: None)
    separate = run()
    assert fused[0] == separate[0] and fused[1] < separate[1]

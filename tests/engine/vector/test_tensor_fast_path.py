"""With the checker off, element-wise instructions skip their lowering. The results must be the same."""

import numpy as np
import pytest
from support.kernel import device, in_ub

import ascend_sim as sim
from ascend_sim import kernel

SOCS = ["Ascend910B4", "Ascend950PR_9589"]


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize(("to", "source"), [(8, 0), (0, 8), (56, 0), (64, 0), (0, 0)])
def test_a_repeat_reads_all_before_it_writes(soc, to, source):
    values, count = np.arange(512, dtype=np.float32), 6 * 64 + 9
    got = in_ub(device(soc), lambda x: kernel.adds(x[to:], x[source:], 1000, count), values, check=False)
    for at in range(0, count, 64):
        length = min(64, count - at)
        values[to + at :][:length] = values[source + at :][:length] + 1000
    assert np.array_equal(got, values)


@pytest.mark.parametrize("soc", SOCS)
@pytest.mark.parametrize("strides", [(3, 1, 8, 8), (1, 3, 8, 8), (1, 1, 17, 8), (1, 0, 8, 24)])
def test_strides_that_leave_the_buffer_are_still_refused(soc, strides):
    def body(dst, src):
        kernel.abs(dst, src, 57, 2, kernel.UnaryRepeatParams(*strides))

    with pytest.raises(sim.KernelError, match="out-of-bounds"):
        in_ub(device(soc), body, *np.ones((2, 24 * 8), np.float32), check=False)

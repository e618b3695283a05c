"""A call that is encoded once gives what running its Python every time does."""

import numpy as np
import pytest
from support.kernel import A2

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.launch.encoder import encoded

ROW = 64


def copying(calls):
    @encoded
    def copy_in(dst, src, count):
        calls.append(count)
        kernel.data_copy(dst[8:], src, count)
        event_id = kernel.TPipe().fetch_event_id("MTE2_MTE3")
        kernel.set_flag("MTE2_MTE3", event_id)
        kernel.wait_flag("MTE2_MTE3", event_id)

    def copy_rows(y, x, rows, holds_id_from):
        for row in range(rows):
            if row == holds_id_from:
                held = kernel.TPipe().alloc_event_id("MTE2_MTE3")
                kernel.set_flag("MTE2_MTE3", held)
            tile = kernel.alloc("float32", ROW + 8)
            copy_in(tile, x[row * ROW :], ROW)
            kernel.data_copy(y[row * ROW :], tile[8:], ROW)
        if holds_id_from is not None:
            kernel.wait_flag("MTE2_MTE3", held)

    return copy_rows


@pytest.mark.parametrize(("holds_id_from", "python_calls"), [(None, 1), (3, 3)])
def test_a_replay_fills_in_the_tensors_and_checks_its_event_id(holds_id_from, python_calls):
    dev, x, tasks = sim.Device(A2), np.arange(5 * ROW, dtype=np.float32), []
    for record, expected in ((True, python_calls), (False, 5)):
        y, calls = dev.empty(x.shape, x.dtype), []
        tasks.append(dev.launch(copying(calls), 1, y, dev.tensor(x), 5, holds_id_from, record=record))
        np.testing.assert_array_equal(y.numpy(), x)
        assert len(calls) == expected
    assert tasks[0] == tasks[1]


def test_a_replay_keeps_the_end_of_a_view():
    @encoded
    def clear(dst):
        kernel.duplicate(dst, 0.0, ROW)

    def clear_twice():
        clear(kernel.alloc("float32", ROW))
        clear(kernel.alloc("float32", ROW)[:8])

    with pytest.raises(sim.KernelError) as caught:
        sim.Device(A2).launch(clear_twice, 1)
    assert caught.value.kind == "out-of-bounds"

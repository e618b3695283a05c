import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim.ops.layout.views import view_copy
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.executor import launcher_list, phase_one


@pytest.fixture
def dev():
    return sim.Device("Ascend910B1")


def doubled(x, executor, kernel=aicpu.ADD):
    y = executor.alloc_tensor(x.shape, x.dtype)
    space = aicpu.TaskSpace("Add")
    launcher_list(executor).append(
        space.launcher(x.device, kernel, name="a", reason="", attributes={}, inputs=(x, x), outputs=(y,))
    )
    return y


def refused(status, text, call, *args):
    with pytest.raises(sim.SimError, match=text) as caught:
        call(*args)
    assert caught.value.status == status


def test_a_chain_of_three_needs_two_buckets(dev):
    ex = sim.Executor(dev)
    first = doubled(dev.tensor(np.ones(1024, "f4")), ex)
    last = doubled(doubled(first, ex), ex)
    assert ex.workspace_size == 9216
    refused(161002, "not been launched", last.numpy)
    assert len(ex.launch()) == 3
    assert (last.reshape(2, -1).numpy() == 8).all()
    refused(161002, "keep", first.numpy)
    refused(161002, "spent", ex.launch)


def test_a_kept_tensor_holds_its_bucket(dev):
    ex = sim.Executor(dev)
    first = ex.keep(doubled(dev.tensor(np.ones(1024, "f4")), ex))
    doubled(doubled(first, ex), ex)
    assert ex.workspace_size == 3 * 4608
    ex.launch()
    assert (first.numpy() == 2).all()


def test_phase_one_checks(dev):
    refused(161001, "None", phase_one, None, None)
    refused(161002, "another Device", phase_one, sim.Executor(dev), sim.Device(dev.soc).tensor(1))
    refused(161002, "at most 8", phase_one, None, dev.empty((1,) * 9, "f4"))


def test_a_repeatable_executor_swaps_addresses(dev):
    ex, x, y = sim.Executor(dev, repeatable=True), dev.tensor([1, 2]), dev.tensor([0, 0])
    view_copy(doubled(x, ex), y, executor=ex)
    assert (len(ex.launch()), ex.workspace_size, y.numpy().tolist()) == (1, 0, [2, 4])
    other = dev.tensor([5, 6, 0, 0])
    ex.set_address(x, other[:2])
    ex.set_address(y, other[2:])
    ex.launch()
    assert (other.numpy().tolist(), y.numpy().tolist()) == ([5, 6, 10, 12], [2, 4])
    refused(161002, "only the address", ex.set_address, x, other)
    ex.set_address(y, other[1:3])
    refused(161002, "overlaps", ex.launch)


def test_plans_that_cannot_repeat():
    dev = sim.Device("Ascend910A")
    x, y, same, copying = dev.tensor([1, 2]), dev.tensor([0, 0, 0]), sim.Executor(dev), sim.Executor(dev)
    view_copy(x, x, executor=same)
    view_copy(doubled(x, copying), y[:2], executor=copying)
    refused(561000, "same address", same.set_repeatable)
    refused(561000, "device-to-device", copying.set_repeatable)


def test_an_output_that_is_still_read_is_not_written_early(dev):
    ex, x = sim.Executor(dev), dev.tensor([1, 2, 3])
    view_copy(doubled(x[::-1], ex), x, executor=ex)
    assert [task.op_type for task in ex.launch()] == ["Add", "TensorMove"]
    assert x.numpy().tolist() == [6, 4, 2]


@pytest.mark.parametrize("waits", [False, True])
def test_streams_overlap_unless_an_event_orders_them(dev, waits):
    ex, one, two = sim.Executor(dev, repeatable=True), dev.stream(), dev.stream()
    y, start = doubled(dev.tensor([3]), ex), one.record()
    (task,) = ex.launch(one)
    done = one.record()
    if waits:
        two.wait(done)
    ex.launch(two)
    end = two.record()
    assert not end.query()
    assert y.numpy() == 6
    assert end.query() and dev.event().query()
    assert start.elapsed_time(end) == pytest.approx((1 + waits) * task.duration_us / 1000)


def test_a_fault_surfaces_at_synchronize(dev):
    ex, stream, y = sim.Executor(dev), dev.stream(), dev.tensor([0])
    view_copy(doubled(dev.tensor([3]), ex, kernel=lambda: 1 / 0), y, executor=ex)
    ex.launch(stream)
    refused(507018, "division", y.numpy)
    refused(507018, "division", stream.synchronize)
    dev.synchronize()
    refused(161002, "failed while writing", y.numpy)
    y.copy_from(4)
    assert y.numpy() == 4

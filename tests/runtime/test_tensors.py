import dataclasses

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim import chips
from ascend_sim.ops.layout.views import contiguous, view_copy
from ascend_sim.runtime.allocator import reserved_bytes
from ascend_sim.runtime.tensor import address_of, storage_of

VALUES = np.arange(24, dtype="i4").reshape(4, 6)


@pytest.fixture
def dev():
    return sim.Device("Ascend910B1")


@pytest.mark.parametrize("chip", chips.all_chips(), ids=lambda chip: chip.name)
def test_every_chip_moves_a_tensor(chip):
    assert np.array_equal(contiguous(sim.Device(chip).tensor(VALUES).transpose()), VALUES.T)


def test_the_allocator_reuses_blocks_and_knows_its_capacity():
    assert [reserved_bytes(size) for size in (480, 481, 4096)] == [512, 1024, 4608]
    dev = sim.Device(dataclasses.replace(chips.find("Ascend910B1"), dram_bytes=8192))
    first = dev.empty(4096, "u1")
    address = address_of(first)
    with pytest.raises(sim.SimError, match="out of device memory"):
        dev.empty(4096, "u1")
    del first
    assert address_of(dev.empty(4096, "u1")) == address


@pytest.mark.parametrize(
    "array", [VALUES.T, np.broadcast_to(VALUES, (2, 4, 6)), VALUES.astype(">f4"), np.array(2.5), VALUES[:0]]
)
def test_awkward_arrays_round_trip(dev, array):
    assert np.array_equal(dev.tensor(array).numpy(), array)


@pytest.mark.parametrize(
    ("call", "status"),
    [
        (lambda dev: dev.tensor(["a"]), 161002),
        (lambda dev: dev.tensor([None]), 161002),
        (lambda dev: dev.tensor([[1], [2, 3]]), 161002),
        (lambda dev: dev.tensor(np.broadcast_to(1.0, 2**40), "f4"), 207001),
        (lambda dev: dev.empty((0, 2**62, 2**62), "f4"), 207001),
        (lambda dev: sim.Executor(dev).alloc_tensor(2**40, "f4"), 207001),
        (lambda dev: dev.tensor(VALUES).as_strided(3, -1, 1), 161002),
        (lambda dev: dev.tensor(VALUES).as_strided(3, 12), 161002),
        (lambda dev: dev.tensor(VALUES).transpose().reshape(-1), 161002),
        (lambda dev: dev.tensor(VALUES)[4], 161002),
        (lambda dev: dev.tensor(VALUES)[[0, 1]], 161002),
    ],
)
def test_bad_input_is_refused(dev, call, status):
    with pytest.raises(sim.SimError) as caught:
        call(dev)
    assert caught.value.status == status


@pytest.mark.parametrize("dtype", ["float32", "int4"])
@pytest.mark.parametrize(
    ("index", "op_types"),
    [
        (np.s_[1:3], []),
        (np.s_[3:1], []),
        (np.s_[:, 1:4], ["Slice"]),
        (np.s_[None, ..., 1::4], ["StridedSlice"]),
        (np.s_[-1, ::-1], ["AsStrided"]),
    ],
)
def test_slices_read_and_write_as_in_numpy(dev, dtype, index, op_types):
    x, y = dev.tensor(VALUES % 7, dtype), dev.tensor(0 * VALUES, dtype)
    with dev.profile() as profile:
        dense = contiguous(x[index])
    assert [task.op_type for task in profile.tasks] == op_types
    view_copy(dense, y[index])
    wanted = 0 * VALUES
    wanted[index] = (VALUES % 7)[index]
    assert np.array_equal(y.numpy().astype(int), wanted)


@pytest.mark.parametrize(("dtype", "last"), [("i4", ["BroadcastTo"]), ("bool", ["Cast", "BroadcastTo", "Cast"])])
def test_a_view_is_sliced_transposed_and_broadcast(dev, dtype, last):
    ex = sim.Executor(dev)
    dense = contiguous(dev.tensor(VALUES, dtype).as_strided((2, 3, 4), (0, 1, 6)), executor=ex)
    assert [task.op_type for task in ex.launch()] == ["Slice", "Transpose", *last]
    assert np.array_equal(dense, np.stack([VALUES[:, :3].T] * 2).astype(dtype))


def test_a_partial_write_leaves_the_rest_unwritten(dev):
    y = dev.empty(4, "i2")
    y[::2].copy_from(5)
    assert y.numpy().tolist() == [5, -1, 5, -1]
    assert storage_of(y).written.tolist() == [1, 1, 0, 0] * 2

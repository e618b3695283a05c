"""Blocks that are long enough to run beside the Python of later ones."""

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.runtime.context import context_of

BLOCKS, ROW, TRIPS = 24, 512, 120


def add_one(y, x, source_row, spoil=None):
    """Block `n` writes row `n + 1` of y. It makes enough instructions to be a wave by itself."""
    index = kernel.get_block_idx()
    row = kernel.alloc(np.float32, ROW)
    kernel.data_copy(row, x[source_row(index) * ROW :], ROW)
    kernel.pipe_barrier("ALL")
    for _ in range(TRIPS):
        kernel.adds(row, row, 1.0, ROW)
        kernel.pipe_barrier("ALL")
    if spoil:
        spoil(index, y, row)
    kernel.data_copy(y[(index + 1) * ROW :], row, ROW)


def launched(threads, *arguments, check=False):
    dev = sim.Device("Ascend910B4", threads=threads)
    y = dev.tensor(np.zeros((BLOCKS + 1, ROW), np.float32))
    return dev.launch(add_one, BLOCKS, y, y, *arguments, check=check), y.numpy()


@pytest.mark.parametrize("threads", [2, 5])
@pytest.mark.parametrize(("source_row", "steps"), [(lambda n: 0, [1] * BLOCKS), (lambda n: n, range(1, BLOCKS + 1))])
def test_blocks_see_what_earlier_ones_wrote(threads, source_row, steps):
    task, values = launched(threads, source_row)
    assert task == launched(1, source_row)[0]
    np.testing.assert_array_equal(values[1:], np.outer(steps, np.full(ROW, TRIPS)))


def test_a_block_that_reads_data_waits_for_the_wave_before_it():
    seen = []

    def peek(index, y, row):
        if index % 5 == 4:
            seen.append(y.get_value(index * ROW))

    launched(2, lambda n: 0, peek)
    assert seen == [TRIPS] * 4


def test_a_fault_in_a_wave_comes_before_an_error_in_later_python():
    def spoil(index, y, row):
        if index == 3:
            kernel.data_copy(y[(index + 1) * ROW :], kernel.alloc(np.float32, ROW), ROW)
            kernel.pipe_barrier("ALL")
        if index == 4:
            raise ValueError

    with pytest.raises(sim.KernelError) as caught:
        launched(2, lambda n: 0, spoil, check=True)
    assert (caught.value.kind, caught.value.block) == ("uninitialised", 3)


def test_an_interrupted_launch_frees_the_workers():
    def spoil(index, y, row):
        if index == 9:
            raise KeyboardInterrupt

    dev = sim.Device("Ascend910B4", threads=2)
    y = dev.tensor(np.zeros((BLOCKS + 1, ROW), np.float32))
    with pytest.raises(KeyboardInterrupt):
        dev.launch(add_one, BLOCKS, y, y, lambda n: 0, spoil, check=False)
    dev.close()
    assert context_of(dev).core_pool.pool.live_workers == 0


def test_a_fault_stops_a_wave_that_later_blocks_would_join():
    def spoil(index, y, row):
        if index in (5, 20):  # only the checker, on a worker, sees that nothing wrote this
            kernel.add(row, row, kernel.alloc(np.float32, ROW), ROW)
            kernel.pipe_barrier("ALL")

    with pytest.raises(sim.KernelError) as caught:
        launched(3, lambda n: 0, spoil, check=True)
    assert (caught.value.kind, caught.value.block) == ("uninitialised", 5)


@pytest.mark.parametrize("is_a_view", [False, True])
def test_a_block_that_writes_an_input_waits_for_the_blocks_that_read_it(is_a_view):
    def read_late(y, x, same):
        index, row = kernel.get_block_idx(), kernel.alloc(np.float32, 32 * ROW)
        for _ in range(TRIPS if index else 20 * TRIPS):
            kernel.duplicate(row, 7.0, ROW if index else 32 * ROW)
            kernel.exp(row[ROW:], row[ROW:], 8 if index else 31 * ROW)
        kernel.pipe_barrier("ALL")
        if index:
            kernel.data_copy(same if is_a_view else x, row, ROW)
        else:
            kernel.data_copy(row, x, ROW)
            kernel.pipe_barrier("ALL")
            kernel.data_copy(y, row, ROW)

    dev = sim.Device("Ascend910B4", threads=2)
    y, x = dev.empty(ROW, np.float32), dev.tensor(np.ones(ROW, np.float32))
    dev.launch(read_late, 2, y, x, x, check=False)
    assert (y.numpy() == 1).all() and (x.numpy() == 7).all()

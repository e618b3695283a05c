"""What a block may ask while its instructions are only stored, and what must make it run."""

import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.launch.block import current_block

BLOCKS, ROW = 5, 64


def fill_rows(y, table, stored):
    """Block `n` fills row `n + 1` of y with 1 + the first element of the table's row `n`."""
    index, pipe = kernel.get_block_idx(), kernel.TPipe()
    row, taken = kernel.alloc(np.float32, ROW), pipe.alloc_event_id("V_MTE3")
    kernel.duplicate(row, table.get_value(index * ROW) + 1, ROW)
    event = pipe.fetch_event_id("V_MTE3")
    kernel.set_flag("V_MTE3", event)
    kernel.wait_flag("V_MTE3", event)
    kernel.data_copy(y[(index + 1) * ROW :], row, ROW)
    assert (taken, event) == (0, 1)
    stored.append(current_block().program is not None)


def launched(threads, table_of, **options):
    dev, stored = sim.Device("Ascend910B4", threads=threads), []
    y = dev.tensor(np.zeros((BLOCKS + 1) * ROW, np.float32))
    task = dev.launch(fill_rows, BLOCKS, y, table_of(dev, y), stored, **options)
    return task, y.numpy()[ROW::ROW].tolist(), stored


def test_event_ids_and_a_table_leave_blocks_stored():
    def table_of(dev, y):
        return dev.tensor(np.arange(BLOCKS * ROW, dtype=np.float32))

    task, values, stored = launched(2, table_of)
    assert values == [n * ROW + 1 for n in range(BLOCKS)] and all(stored)
    assert task == launched(1, table_of)[0]


def test_a_table_that_another_argument_stores_to_is_read_after_the_store():
    _, values, stored = launched(2, lambda dev, y: y, check=False)
    assert values == [1, 2, 3, 4, 5] and stored == [True, False, False, False, False]


def test_an_unwritten_table_stops_the_block_at_the_read():
    stored, dev = [], sim.Device("Ascend910B4", threads=2)
    with pytest.raises(sim.KernelError, match="uninitialised"):
        dev.launch(fill_rows, BLOCKS, dev.empty(8 * ROW, np.float32), dev.empty(8 * ROW, np.float32), stored)
    assert not stored


def test_a_block_that_polls_a_clean_flag_lets_the_writer_run():
    def hand_over(flag, out):
        if kernel.get_block_idx():
            flag.set_value(0, 7)
        else:
            while not flag.get_value(0):
                kernel.data_cache_clean_and_invalid(flag)
            out.set_value(0, flag.get_value(0))
        kernel.data_cache_clean_and_invalid(flag if kernel.get_block_idx() else out)

    tasks = []
    for threads in (1, 2):
        dev = sim.Device("Ascend910B4", threads=threads)
        flag, out = (dev.tensor(np.zeros(16, np.int32)) for _ in range(2))
        tasks.append(dev.launch(hand_over, 2, flag, out))
        assert out.numpy()[0] == 7
    assert tasks[0] == tasks[1]

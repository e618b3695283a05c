"""Blocks that wait for each other by polling global memory."""

import numpy as np
import pytest
from support.checker import A2, A5

import ascend_sim as sim
from ascend_sim import kernel
from ascend_sim.launch import cross_core

I32, LINE, ROW = np.int32, 16, 256


@pytest.fixture(autouse=True)
def little_patience(monkeypatch):
    monkeypatch.setattr(cross_core, "_MAX_STALL", 100_000)


def run(function, blocks, *args, soc=A2, threads=1, **options):
    """Return the rows of data and the cycles. Both tensors start as zeros."""
    dev = sim.Device(soc, threads=threads)
    data, flags = dev.tensor(np.zeros((blocks + 1, ROW), I32)), dev.tensor(np.zeros((blocks + 1) * LINE, I32))
    task = dev.launch(function, blocks, data, flags, *args, **options)
    return data.numpy(), task.cycles


def fill(tensor, value, count, tile):
    kernel.duplicate(tile, value, count)
    kernel.pipe_barrier("ALL")
    kernel.data_copy(tensor, tile, count)


def add_one(to, source, tile):
    kernel.data_copy(tile, source, ROW)
    kernel.pipe_barrier("ALL")
    kernel.adds(tile, tile, 1, ROW)
    kernel.pipe_barrier("ALL")
    kernel.data_copy(to, tile, ROW)


def set_by_copy(flag, value, tile):
    fill(flag, value, 8, tile)
    kernel.pipe_barrier("ALL")


def set_by_atomic(flag, value, tile):
    kernel.set_atomic_add(I32)
    set_by_copy(flag, 1, tile)
    kernel.set_atomic_none()


def set_by_flush(flag, value, tile):
    flag.set_value(0, value)
    kernel.data_cache_clean_and_invalid(flag, "SINGLE_CACHE_LINE")


def set_by_bypass(flag, value, tile):
    kernel.write_gm_by_pass_dcache(flag, value)


def read_by_copy(flag, tile):
    kernel.data_copy(tile, flag, 8)
    kernel.pipe_barrier("ALL")
    return tile.get_value(0)


def read_by_scalar(flag, tile):
    kernel.data_cache_clean_and_invalid(flag, "SINGLE_CACHE_LINE")
    return flag.get_value(0)


each_setter = pytest.mark.parametrize("setter", [set_by_copy, set_by_atomic, set_by_flush, set_by_bypass])
each_reader = pytest.mark.parametrize("reader", [read_by_copy, read_by_scalar])
each_direction = pytest.mark.parametrize("backwards", [False, True])


def relay(data, flags, setter, reader, backwards, mistake=None):
    """Each block waits for its row, and passes it on with one added."""
    place = kernel.get_block_num() - 1 - kernel.get_block_idx() if backwards else kernel.get_block_idx()
    tile, small = kernel.alloc(I32, ROW), kernel.alloc(I32, 8)
    while place and reader(flags[place * LINE :], small) == 0 and mistake != "looks once":
        pass
    if mistake == "signals first":
        setter(flags[(place + 1) * LINE :], 1, small)
    add_one(data[(place + 1) * ROW :], data[place * ROW :], tile)
    kernel.pipe_barrier("ALL")
    if mistake != "signals first":
        setter(flags[(place + 1) * LINE :], 1, small)


@each_setter
@each_reader
@each_direction
def test_a_relay_runs_clean_and_takes_the_time_of_all_its_legs(setter, reader, backwards):
    (rows, cycles), (_, leg) = (run(relay, blocks, setter, reader, backwards) for blocks in (5, 4))
    assert rows[:, -1].tolist() == list(range(6))
    assert 1.1 < cycles / leg < 1.3
    unchecked = run(relay, 5, setter, reader, backwards, check=False, threads=2)
    assert (unchecked[0] == rows).all() and unchecked[1] == cycles


@each_setter
@each_reader
@each_direction
@pytest.mark.parametrize("mistake", ["looks once", "signals first"])
def test_a_flag_orders_only_what_it_should(setter, reader, backwards, mistake):
    with pytest.raises(sim.KernelError, match=r"^cross-block"):
        run(relay, 3, setter, reader, backwards, mistake)


@each_reader
@pytest.mark.parametrize("has_barrier", [False, True])
def test_a_copied_flag_can_overtake_the_copy_before_it(reader, has_barrier):
    def send(data, flags):
        tile = kernel.alloc(I32, ROW)
        if kernel.get_block_idx() == 0:
            fill(data, 1, ROW, tile)
            if has_barrier:
                kernel.pipe_barrier("MTE3")
            kernel.data_copy(flags, tile, 8)
            return
        while not reader(flags, tile):
            pass
        add_one(data[ROW:], data, tile)

    if has_barrier:
        assert run(send, 2)[0][1, 0] == 2
    else:
        with pytest.raises(sim.KernelError, match="signals before MTE3 has finished"):
            run(send, 2)


@each_reader
@pytest.mark.parametrize("missing", [0, 1])
def test_a_counter_makes_a_barrier(reader, missing):
    def rounds(data, flags):
        block, blocks = kernel.get_block_idx(), kernel.get_block_num()
        tile, small = kernel.alloc(I32, ROW), kernel.alloc(I32, 8)
        for step in range(1, 9):
            if step % 2:
                kernel.data_copy(tile, data[(block + 1) % blocks * ROW :], ROW)
            else:
                kernel.adds(tile, tile, block, ROW)
                kernel.pipe_barrier("ALL")
                kernel.data_copy(data[block * ROW :], tile, ROW)
            kernel.pipe_barrier("ALL")
            set_by_atomic(flags, 1, small)
            while reader(flags, small) < step * blocks - missing:
                pass

    if missing:
        with pytest.raises(sim.KernelError, match=r"^cross-block"):
            run(rounds, 6)
    else:
        assert run(rounds, 6)[0][:6, 0].tolist() == [sum((b + k) % 6 for k in range(4)) for b in range(6)]


@each_setter
@each_reader
@each_direction
def test_a_producer_and_a_consumer_reuse_their_flags(setter, reader, backwards):
    def pair(data, flags):
        tile, small = kernel.alloc(I32, ROW), kernel.alloc(I32, 8)
        is_producer = kernel.get_block_idx() == backwards
        mine, theirs = (flags, flags[LINE:]) if is_producer else (flags[LINE:], flags)
        for trip in range(1, 20):
            while reader(theirs, small) < trip - is_producer:
                pass
            add_one(*((data, data[ROW:]) if is_producer else (data[ROW:], data)), tile)
            kernel.pipe_barrier("ALL")
            setter(mine, trip, small)

    assert run(pair, 2)[0][:2, 0].tolist() == [37, 38]


@pytest.mark.parametrize("gatherer", [0, 3, 7])
def test_one_copy_polls_the_flags_of_all_blocks(gatherer):
    def gather(data, flags):
        block, tile = kernel.get_block_idx(), kernel.alloc(I32, 8 * ROW)
        fill(data[block * ROW :], block, ROW, tile)
        kernel.pipe_barrier("ALL")
        set_by_copy(flags[block * 8 :], 1, tile)
        while block == gatherer:
            kernel.data_copy(tile, flags, 64)
            kernel.pipe_barrier("ALL")
            if all(tile.get_value(8 * other) for other in range(8)):
                kernel.data_copy(tile, data, 8 * ROW)
                data.set_value(8 * ROW, sum(tile.get_value(other * ROW) for other in range(8)))
                return

    assert run(gather, 8)[0][8, 0] == 28


@pytest.mark.parametrize("master", [0, 15])
def test_one_large_store_releases_all_the_blocks_that_poll(master):
    def meet(data, flags):
        block, tile = kernel.get_block_idx(), kernel.alloc(I32, ROW)
        if block == master:
            fill(data, 7, ROW, tile)
            kernel.pipe_barrier("ALL")
            fill(flags, 1, 16 * LINE, tile)
            return
        while not read_by_copy(flags[block * LINE :], tile):
            pass
        add_one(data[(block + 1) * ROW :], data, tile)

    assert run(meet, 16)[0][1:, 0].tolist() == [8 * (block != master) for block in range(16)]


@each_reader
def test_a_loop_polls_every_blocks_flag_for_a_rising_value(reader):
    def rounds(data, flags):
        block, small = kernel.get_block_idx(), kernel.alloc(I32, 8)
        for step in range(1, 4):
            set_by_flush(flags[block * LINE :], step, small)
            while min([reader(flags[other * LINE :], small) for other in range(3)]) < step:
                pass
        data.set_value(block * ROW, step)

    assert run(rounds, 3)[0][:3, 0].tolist() == [3] * 3


@each_reader
def test_a_wait_that_its_first_read_satisfies(reader):
    def chain(data, flags):
        block, small = kernel.get_block_idx(), kernel.alloc(I32, 8)
        for earlier in reversed(range(block)):
            while reader(flags[earlier * LINE :], small) < 1:
                pass
        for value in (1, 2):
            set_by_flush(flags[block * LINE :], value, small)
        data.set_value(block * ROW, 1)

    assert run(chain, 4)[0].sum() == 4


@each_direction
def test_data_that_a_loop_reads_before_its_flag_is_unordered(backwards):
    def early(data, flags):
        if kernel.get_block_idx() == backwards:
            set_by_flush(data, 42, None)
            set_by_flush(flags, 1, None)
            return
        while True:
            read_by_scalar(data, None)
            if read_by_scalar(flags, None):
                return

    with pytest.raises(sim.KernelError, match=r"^cross-block.*`data`"):
        run(early, 2)


@each_direction
def test_a_flag_that_is_cleared_before_anyone_has_seen_it(backwards):
    def pulse(data, flags):
        for value in (1, 0) * (kernel.get_block_idx() == backwards):
            set_by_flush(flags, value, None)
        while kernel.get_block_idx() != backwards and read_by_scalar(flags, None) != 1:
            pass

    with pytest.raises(sim.KernelError, match="can put the old value back"):
        run(pulse, 2)


def test_a_flag_that_nobody_has_cleared():
    def wait(flags):
        if kernel.get_block_idx() == 0:
            set_by_flush(flags, 1, None)
        while read_by_scalar(flags, None) != 1:
            pass

    dev = sim.Device(A2)
    with pytest.raises(sim.KernelError, match="clear it before the launch"):
        dev.launch(wait, 2, dev.empty(LINE, I32))


def test_a_loop_that_waits_for_the_clock_takes_that_time():
    def delay(data, flags, counts):
        start = kernel.get_system_cycle()
        while kernel.get_system_cycle() - start < counts:
            pass

    chip = sim.Device(A2).chip
    wanted = 50_000 * chip.mhz / chip.family.system_counter_mhz
    assert wanted <= run(delay, 1, 50_000)[1] - run(delay, 1, 0)[1] <= 1.04 * wanted


def test_scalar_atomics_make_a_lock_and_find_the_last_block():
    def count(data, flags):
        tile = kernel.alloc(I32, ROW)
        while kernel.atomic("cas", flags, 1, 0):
            pass
        add_one(data, data, tile)
        kernel.pipe_barrier("ALL")
        kernel.write_gm_by_pass_dcache(flags, 0)
        if kernel.atomic("add", flags[LINE:], 1) == kernel.get_block_num() - 1:
            add_one(data[ROW:], data, tile)

    assert run(count, 5, soc=A5)[0][:2, 0].tolist() == [5, 6]


@each_reader
@each_direction
@pytest.mark.parametrize("trips", [10, 32, 40, 50, 100])
def test_a_loop_that_ends_by_itself_is_no_wait(reader, backwards, trips):
    def reread(data, flags):
        tile = kernel.alloc(I32, 8)
        if kernel.get_block_idx() == backwards:
            set_by_bypass(flags, 1, tile)
        else:
            data.set_value(0, sum(reader(flags, tile) for _ in range(trips)))

    with pytest.raises(sim.KernelError, match=r"^cross-block"):
        run(reread, 2)


@pytest.mark.parametrize("blocks", [1, 3])
def test_a_bounded_loop_that_rereads_one_value_ends(blocks):
    def total(data, flags):
        data.set_value(kernel.get_block_idx() * ROW, sum(flags.get_value(0) + 1 for _ in range(70_000)))

    assert run(total, blocks)[0][:blocks, 0].tolist() == [70_000] * blocks


@each_reader
@pytest.mark.parametrize(("blocks", "words"), [(1, "no other block to change it"), (2, "no other block can change it")])
def test_a_poll_that_nobody_answers_is_a_deadlock(reader, blocks, words):
    def wait(data, flags):
        tile = kernel.alloc(I32, 8)
        while not reader(flags, tile):
            kernel.duplicate(tile, 0, 8)
            kernel.pipe_barrier("ALL")

    with pytest.raises(sim.KernelError, match=f"^deadlock.* byte 0 of global tensor `flags`.*{words}"):
        run(wait, blocks)


def test_a_poll_that_copies_its_flag_only_once_is_a_deadlock():
    def wait(data, flags):
        tile = kernel.alloc(I32, 8)
        read_by_copy(flags, tile)
        while not tile.get_value(1):
            pass

    with pytest.raises(sim.KernelError, match=r"(?s)^deadlock.* byte 4 of buffer `tile`.*on every trip"):
        run(wait, 1)


@pytest.mark.parametrize("pollers", [39, 40])
def test_a_block_starts_only_when_a_core_is_free(pollers):
    def wait_for_the_last(data, flags):
        if kernel.get_block_idx() == 40:
            set_by_bypass(flags, 1, None)
        while kernel.get_block_idx() < pollers and not read_by_scalar(flags, None):
            pass
        data.set_value(kernel.get_block_idx() * ROW, 1)

    if pollers < 40:
        assert run(wait_for_the_last, 41)[0].sum() == 41
    else:
        with pytest.raises(sim.KernelError, match="runs 40 blocks at a time"):
            run(wait_for_the_last, 41)


def test_a_race_is_reported_in_place_of_the_fault_that_its_old_value_causes():
    def divide(data, flags):
        if kernel.get_block_idx() == 0:
            set_by_bypass(flags, 4, None)
        else:
            data.set_value(0, 8 // int(read_by_scalar(flags, None)))

    with pytest.raises(sim.KernelError, match=r"^cross-block"):
        run(divide, 2)

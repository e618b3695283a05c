"""Blocks that wait for each other, and results that do not depend on how the host runs them."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.kernel import A2, REGISTERS, device, fault, flag

from ascend_sim import kernel, micro


@pytest.fixture(autouse=True)
def no_thread_is_left():
    yield
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("block ")]


def by_flag(mode, flag_id=0):
    kernel.cross_core_set_flag(mode, "MTE3", flag_id)
    kernel.cross_core_wait_flag(flag_id)


def pass_round(rows, meet, rounds, partner):
    """In each round, every block takes its partner's row and adds 1."""
    me, tile = kernel.get_block_idx(), kernel.alloc(np.float32, 8)
    for _ in range(rounds):
        kernel.data_copy(tile, rows[8 * partner(me) :], 8)
        flag("MTE2_V")
        kernel.adds(tile, tile, 1, 8)
        flag("V_MTE3")
        meet()
        kernel.data_copy(rows[8 * me :], tile, 8)
        meet()
        flag("MTE3_MTE2")


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("soc", "blocks", "meet"),
    [("Ascend910A", 3, kernel.sync_all), ("Ascend310P3", 8, kernel.sync_all), (A2, 1, kernel.sync_all),
     (REGISTERS, 64, kernel.sync_all), (A2, 40, lambda: by_flag(0)), (REGISTERS, 5, lambda: by_flag(0, 15))],
)  # fmt: skip
def test_rounds_over_all_blocks(soc, blocks, meet, threads):
    dev, values = device(soc, threads=threads), np.arange(8 * blocks, dtype=np.float32)
    rows = dev.tensor(values)
    dev.launch(pass_round, blocks, rows, meet, 4, lambda me: (me + 1) % blocks)
    assert (rows.numpy() == np.roll(values, -32) + 4).all()


@pytest.mark.parametrize("threads", [1, 2])
def test_pairs_meet_by_themselves_even_in_more_blocks_than_cores(threads):
    def some_pairs(rows):
        pass_round(rows, lambda: by_flag(1), kernel.get_block_idx() // 2 % 4, lambda me: me ^ 1)

    dev, values = device(threads=threads), np.arange(800, dtype=np.float32).reshape(50, 2, 8)
    rows = dev.tensor(values)
    dev.launch(some_pairs, 100, rows)
    for pair, got in enumerate(rows.numpy()):
        assert (got == np.roll(values[pair], pair % 4, axis=0) + pair % 4).all()


def test_flags_and_sync_all_mix_with_no_false_race():
    def run(rows):
        me = kernel.get_block_idx()
        pass_round(rows, lambda: by_flag(1), 2 if me < 2 else 0, lambda me: me ^ 1)
        kernel.sync_all()
        pass_round(rows, lambda: by_flag(0), 1, lambda me: 3 - me)

    rows = device().tensor(np.zeros((4, 8), np.float32))
    device().launch(run, 4, rows)
    assert list(rows.numpy()[:, 0]) == [1, 1, 3, 3]


def test_producers_need_not_wait():
    def run(rows):
        me, tile = kernel.get_block_idx(), kernel.alloc(np.float32, 32)
        kernel.duplicate(tile, me, 8)
        flag("V_MTE3")
        kernel.data_copy(rows[8 * me :], tile, 8)
        kernel.cross_core_set_flag(0, "MTE3", 2)
        if me == 1:
            kernel.cross_core_wait_flag(2)
            seen.extend(rows.get_value(8 * block) for block in (0, 2, 3))

    seen = []
    device(threads=2).launch(run, 4, device(threads=2).empty(32, np.float32))
    assert seen == [0, 2, 3]


def test_a_flag_of_pairs_does_not_order_other_blocks():
    def run(y):
        tile = kernel.alloc(np.float32, 8)
        kernel.duplicate(tile, 0, 8)
        flag("V_MTE3")
        by_flag(1)
        if kernel.get_block_idx() % 2:
            kernel.data_copy(y, tile, 8)

    assert fault(device(), run, device().empty(8, np.float32), blocks=4).kind == "cross-block"


@pytest.mark.parametrize("meet", [kernel.sync_all, lambda: by_flag(0)])
@pytest.mark.parametrize(("culprit", "at"), list(itertools.product(range(3), range(3))))
@pytest.mark.parametrize("threads", [1, 2])
def test_a_block_that_fails_or_ends_early_never_hangs(meet, culprit, at, threads):
    def run(error):
        for round_number in range(3):
            if (kernel.get_block_idx(), round_number) == (culprit, at):
                if error:
                    raise error
                return
            meet()

    dev = device(threads=threads)
    error = fault(dev, run, None, blocks=3)
    assert error.kind == "deadlock" and f"waits for block {culprit}, which ends" in str(error)
    assert error.lines[0].file == __file__
    for kind in (ZeroDivisionError, KeyboardInterrupt):
        with pytest.raises(kind):
            dev.launch(run, 3, kind)


def crossed_waits():
    by_flag(0, kernel.get_block_idx())


@pytest.mark.parametrize(
    ("soc", "run", "blocks", "kind", "words"),
    [
        (A2, kernel.sync_all, 41, "deadlock", "at most 40 blocks"),
        (A2, lambda: by_flag(0), 41, "deadlock", "at most 40 blocks"),
        (A2, lambda: by_flag(1), 3, "deadlock", "even number"),
        (A2, crossed_waits, 2, "deadlock", "something else"),
        (A2, lambda: kernel.cross_core_wait_flag(0), 2, "deadlock", "made none"),
        (A2, lambda: [kernel.cross_core_set_flag(0, "V", 0) for _ in range(16)], 1, "flag-set-twice", "15"),
        (A2, lambda: by_flag(2), 2, "unsupported", "modes 0"),
        (A2, lambda: by_flag(0, 16), 2, "out-of-range", "0 to 15"),
        ("Ascend310P3", lambda: by_flag(0), 2, "unsupported", "sync_all"),
        ("Ascend310B1", kernel.sync_all, 1, "unsupported", "two launches"),
    ],
)
def test_waits_that_cannot_end(soc, run, blocks, kind, words):
    error = fault(device(soc), run, blocks=blocks)
    assert error.kind == kind and words in str(error)


@micro.vector_function
def square(tile):
    value, mask = micro.RegTensor(np.float32), micro.create_mask(np.float32)
    micro.load_align(value, tile)
    micro.mul(value, value, value, mask)
    micro.store_align(tile, value, mask)


def mixed(y, x, source, target, atomic=False):
    """Some blocks read data and print, and the others can be stored and run later."""
    me, tile = kernel.get_block_idx(), kernel.alloc(np.float32, 64)
    kernel.data_copy(tile, (y if source == "y" else x)[64 * max(me - 1, 0) :], 64)
    flag("MTE2_V")
    square(tile)
    kernel.adds(tile, tile, -0.5, 64)
    print(me, (tile.get_value(1), kernel.get_system_cycle()) if me % 25 == 7 else "")
    flag("V_MTE3")
    if atomic:
        kernel.set_atomic_add(np.float32)
    kernel.data_copy(y[target * me :], tile, 64)
    kernel.set_atomic_none()


def outcome(dev, *args, **options):
    values = np.random.default_rng(14).uniform(-1, 1, 64 * 80).astype(np.float32)
    y = dev.tensor(values)
    task = dev.launch(mixed, 80, y, dev.tensor(values), *args, **options)
    return y.numpy().tobytes(), task.cycles, tuple(task.pipe_cycles.items())


@pytest.mark.parametrize(
    ("args", "checks"),
    [(("x", 64), (True, False)), (("x", 0, True), (True, False)), (("x", 8), (False,)), (("y", 64), (False,))],
    ids=["independent", "atomic", "racing writes", "racing reads"],
)
def test_bits_cycles_and_prints_do_not_depend_on_the_host(args, checks, capsys):
    seen = {
        (outcome(device(REGISTERS, threads=threads), *args, check=check, record=record), capsys.readouterr().out)
        for threads, check, record in itertools.product((1, 2, 4), checks, (True, False))
    }
    assert len(seen) == 1
    assert [int(line.split()[0]) for line in seen.pop()[1].splitlines()] == list(range(80))


def test_python_threads_can_share_a_device():
    dev = device(REGISTERS, threads=2)

    def work(_):
        rows = dev.tensor(np.zeros(32, np.float32))
        dev.launch(pass_round, 4, rows, kernel.sync_all, 3, lambda me: 3 - me)
        return outcome(dev, "x", 64), rows.numpy().tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(12))) == {work(0)}

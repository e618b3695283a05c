"""The search, on Python kernels."""

import collections
import ctypes
import dataclasses
import random
import warnings
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pytest
from support.generators import random_kernels

import ascend_sim as sim
from ascend_sim import kernel

SIZE = 1024
VALUES = np.linspace(1, 2, SIZE, dtype=np.float32)


def sync(event):
    kernel.set_flag(event)
    kernel.wait_flag(event)


def double(y, x, tile, fault=None):
    buffer = kernel.alloc(np.float32, tile)
    for start in range(kernel.get_block_idx() * tile, x.size, kernel.get_block_num() * tile):
        kernel.data_copy(buffer, x[start:], tile)
        if fault != "race":
            sync("MTE2_V")
        kernel.muls(buffer, buffer, {"wrong": 3, "rounding": 2.000002}.get(fault, 2), tile)
        sync("V_MTE3")
        kernel.data_copy(y[start:], buffer, tile)
        sync("MTE3_MTE2")
        if fault == "short":
            return
    if fault == "raises":
        raise ValueError("no such tile")


@pytest.fixture
def dev():
    with sim.Device("Ascend910B4") as device:
        yield device


@pytest.fixture
def pair(dev):
    return dev.empty(SIZE, np.float32), dev.tensor(VALUES)


def test_it_launches_the_fastest_of_a_grid_and_times_each_as_a_launch_would(dev, pair):
    with dev.profile() as profile:
        tuning = sim.tune(double, [1, 4], *pair, configs={"tile": [64, 256, 1 << 16]}, l2="warm")
    np.testing.assert_array_equal(pair[0].numpy(), 2 * VALUES)
    *timed, overflow, _ = tuning.candidates
    tasks = [dev.launch(double, blocks, *pair, tile, l2="warm") for tile in (64, 256) for blocks in (1, 4)]
    assert [(c.cycles, c.duration_us, c.bound) for c in timed] == [(t.cycles, t.duration_us, t.bound) for t in tasks]
    assert tuning.best_config == {"tile": 256, "block_dim": 4}
    assert profile.tasks == [tuning.task] == tasks[-1:]
    assert (overflow.error.split()[0], overflow.cycles) == ("ub-overflow", None)
    assert not any(each.reads_data for each in timed)
    assert str(tuning).startswith("double is fastest with tile=256, block_dim=4.")
    assert "Dropped 2 of 6:\n  tile=65536, block_dim=1 and 1 more: ub-overflow" in str(tuning)
    assert tuning.table().count("ub-overflow") == 2


def test_functions_of_the_config_and_pruning(pair):
    configs = {"_parts": [1, 2, 4], "tile": lambda c: SIZE // c["_parts"]}
    tuning = sim.tune(double, lambda c: c["_parts"], *pair, configs=configs, prune=lambda c: c["tile"] == 512)
    assert [tuple(each.config.values()) for each in tuning.candidates] == [(1, 1024, 1), (4, 256, 4)]


def test_a_list_of_configs_and_of_kernels(pair):
    def by_keyword(y, x, *, tile):
        double(y, x, tile)

    tuning = sim.tune([double, by_keyword], 1, *pair, configs=[{"tile": 64}, {"tile": 128, "block_dim": 2}])
    expected = [(tile, blocks, each) for tile, blocks in ((64, 1), (128, 2)) for each in (double, by_keyword)]
    assert [(c.config["tile"], c.config["block_dim"], c.config["kernel"]) for c in tuning.candidates] == expected
    assert tuning.candidates[2].cycles == tuning.candidates[3].cycles < tuning.candidates[1].cycles


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("race", "read-after-write"),
        ("wrong", "wrong-output: `y` differs from the first candidate's in 1,024 of 1,024 elements; element 0 is 3.0"),
        ("short", "in 512 of 1,024 elements; element 512 is nan"),
        ("raises", "ValueError: no such tile (test_tune.py:"),
    ],
)
def test_a_faster_candidate_that_is_wrong_gives_way_to_the_next(pair, fault, reason):
    configs = [{"tile": 32}, {"tile": 512, "fault": fault}, {"tile": 128}]
    tuning = sim.tune(double, 1, *pair, configs=configs, auto_sync=False)
    assert tuning.best is tuning.candidates[2]
    assert reason in tuning.candidates[1].error
    np.testing.assert_array_equal(pair[0].numpy(), 2 * VALUES)


def test_an_output_that_holds_the_result_already_hides_no_skipped_work(dev):
    configs = [{"tile": 128}, {"tile": 512, "fault": "short"}]
    tuning = sim.tune(double, 1, dev.tensor(2 * VALUES), dev.tensor(VALUES), configs=configs)
    assert tuning.best_config["tile"] == 128 and not tuning.unwritten
    assert "skips 512 elements of `y`" in tuning.candidates[1].error


def test_a_winner_that_leaves_a_part_unwritten_is_called_out(pair):
    tuning = sim.tune(double, 1, *pair, configs={"tile": 256, "fault": "short"})
    assert "768 of the 1,024 elements of `y` unwritten" in str(tuning).splitlines()[1]


def test_the_first_candidate_that_works_is_the_reference(pair):
    configs = [{"tile": 32, "fault": "race"}, {"tile": 64}, {"tile": 512, "fault": "wrong"}]
    assert sim.tune(double, 1, *pair, configs=configs).best_config["tile"] == 64


@pytest.mark.parametrize(
    ("options", "tile"), [({}, 512), ({"tolerance": 0}, 64), ({"tolerance": 0, "scratch": "y"}, 512)]
)
def test_rounding_and_scratch_are_no_difference(pair, options, tile):
    configs = [{"tile": 64}, {"tile": 512, "fault": "rounding"}]
    assert sim.tune(double, 1, *pair, configs=configs, **options).best_config["tile"] == tile


def repeat_by_data(y, x, tile, source):
    """The number of passes is 2, as the kernel learns in one of several ways."""
    buffer = kernel.alloc(np.float32, 64)
    kernel.data_copy(buffer, x, 64)
    kernel.pipe_barrier("ALL")
    kernel.data_copy(y, buffer, 64)
    kernel.pipe_barrier("ALL")
    first = buffer.numpy()[0] if source == "peek" else {"input": x, "output": y, "buffer": buffer}[source].get_value(0)
    for _ in range(int(first) + 1):
        kernel.pipe_barrier("ALL")
        double(y, x, tile)


@pytest.mark.parametrize("source", ["input", "output", "buffer", "peek"])
def test_values_are_computed_only_if_the_kernel_reads_one(dev, source):
    y, x = dev.tensor(np.zeros(SIZE, np.float32)), dev.tensor(VALUES)
    tuning = sim.tune(repeat_by_data, 1, y, x, None, source, configs={"tile": [256, 512]})
    for each in tuning.candidates:
        assert each.cycles == dev.launch(repeat_by_data, 1, y, x, each.config["tile"], source).cycles
        assert each.reads_data == (source != "input")


@pytest.mark.filterwarnings("ignore::ascend_sim.KernelWarning")
def test_random_kernels_that_signal_and_poll_are_timed_exactly(dev):
    reads_data = set()
    for seed in range(20):
        program = random_kernels.Builder(random.Random(seed), dev.soc, auto_sync=True).build()
        sizes = random_kernels.DATA_BYTES, 2 * program.blocks * random_kernels.BUFFER_BYTES
        arrays = [np.ones(size, np.int8) for size in sizes] + [np.zeros(random_kernels.FLAG_BYTES // 4, np.int32)]
        arrays += [np.arange(random_kernels.MOST_VALUES, dtype=np.int32).repeat(8), np.zeros(1 << 16, np.int32)]
        tuning = sim.tune(random_kernels.play, program.blocks, *map(dev.tensor, arrays), program, {})
        assert tuning.best.cycles == tuning.task.cycles, seed
        reads_data.add(tuning.best.reads_data)
    assert reads_data == {False, True}


def test_no_candidate_sees_the_writes_of_another(dev):
    seen = set()

    def in_place(y, x, tile):
        seen.add(float(x.get_value(0)))
        kernel.pipe_barrier("ALL")
        double(y, x, tile)
        y.numpy()

    whole = dev.tensor(np.concatenate([VALUES, VALUES]))
    sim.tune(in_place, 1, whole[SIZE:], whole[SIZE:], configs={"tile": [128, 256, 512]})
    assert seen == {1}
    np.testing.assert_array_equal(whole.numpy(), np.concatenate([VALUES, 2 * VALUES]))


@pytest.mark.parametrize("interrupted_run", range(5))  # two timings, two checks and the launch
def test_an_interrupt_leaves_the_tensors_as_they_were(dev, pair, interrupted_run):
    runs = iter(range(5))

    def interrupted(y, x, tile):
        double(y, x, tile)
        kernel.pipe_barrier("ALL")
        double(x, x, tile)
        if next(runs) == interrupted_run:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sim.tune(interrupted, 1, *pair, configs={"tile": [256, 512]})
    np.testing.assert_array_equal(pair[1].numpy(), VALUES)
    with pytest.raises(sim.KernelError, match="uninitialised"):
        dev.launch(double, 1, pair[1], pair[0], 512)


def test_only_the_winners_launch_warns(pair):
    def leaks(y, x, tile):
        double(y, x, tile)
        kernel.set_atomic_add(np.float32)

    with warnings.catch_warnings(record=True, action="always") as seen:
        sim.tune(leaks, 1, *pair, configs={"tile": [128, 256, 512]})
    assert [each.message.kind for each in seen] == ["register-left-set"]


def test_a_key_skips_the_search(dev, pair):
    def run(*tensors, **options):
        return sim.tune(double, 1, *tensors, configs={"tile": [128, 256, 512]}, **options)

    small = dev.empty(256, np.float32), pair[1][:256]
    first, again, other = run(*pair, key="x"), run(*pair, key="x"), run(*small, key="x")
    assert (first.is_cached, again.is_cached, other.is_cached, run(*pair).is_cached) == (False, True, False, False)
    assert again.candidates == first.candidates
    run(*pair, key=[])
    assert run(*small, key=[]).best_config["tile"] == 256  # the remembered 512 fails, so it searches again


class Inner(ctypes.Structure):
    _fields_ = (("tile", ctypes.c_uint16),)


class Outer(ctypes.Structure):
    _fields_ = (("size", ctypes.c_uint8), ("inner", Inner))


@pytest.mark.parametrize(
    "struct",
    [
        Outer(),
        np.zeros((), [("size", "u1"), ("inner", [("tile", "u2")])])[()],
        dataclasses.make_dataclass("Outer", ["inner"])(collections.namedtuple("Inner", "tile")(0)),
    ],
)
def test_the_fields_of_a_struct(pair, struct):
    def tile_of(tiling):
        return int(tiling["inner"]["tile"] if isinstance(tiling, np.void) else tiling.inner.tile)

    def tiled(y, x, tiling):
        double(y, x, tile_of(tiling))

    tuning = sim.tune(tiled, 1, *pair, struct, configs={"inner.tile": [64, 256, 65536 + 512]})
    assert (tuning.best_config["inner.tile"], tile_of(struct)) == (256, 0)
    assert ("overflow" if dataclasses.is_dataclass(struct) else "cannot hold") in tuning.candidates[2].error


def test_an_executor_gives_the_same_table(pair):
    configs = {"tile": [64, 256, 1 << 16]}
    with ThreadPoolExecutor(2) as pool:
        tuning = sim.tune(double, [1, 2], *pair, configs=configs, executor=pool)
    assert tuning.candidates == sim.tune(double, [1, 2], *pair, configs=configs).candidates


def test_a_broken_executor_is_named(pair):
    class Broken(Executor):
        def submit(self, *_):
            (future := Future()).set_exception(OSError("gone"))
            return future

    with pytest.raises(sim.SimError, match="the executor could not run it: OSError: gone"):
        sim.tune(double, 1, *pair, configs={"tile": [64]}, executor=Broken())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"configs": {"tile": [64], "falt": [0]}}, "no `falt` to tune. Did you mean `fault`"),
        ({"configs": {"fault": [0]}}, "double needs `tile`"),
        ({"configs": {"tile": []}}, "no value of `tile`"),
        ({"configs": [64]}, "configs is a dict"),
        ({"configs": {"tile": lambda c: c["size"]}}, "`tile` asks for 'size'"),
        ({"configs": {"tile": [64]}, "prune": lambda c: True}, "prune leaves no candidate"),
        ({"configs": {"tile": [64]}, "key": "n"}, "`n` is not an argument"),
        ({"configs": {"tile": [64]}, "tolerance": -1}, "tolerance must be"),
        (
            {"configs": {"tile": [1 << 16, 1 << 17]}},
            "no candidate of double works. With tile=65536, block_dim=1:\nub-ov",
        ),
        ({"tile": [64]}, 'write configs={"tile"'),
    ],
)
def test_a_wrong_call(pair, options, message):
    with pytest.raises(sim.SimError, match=message):
        sim.tune(double, 1, *pair, **options)

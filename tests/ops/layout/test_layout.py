"""The operators that move data: their bits against NumPy, their tasks, and how their cycles follow the layout."""

import numpy as np
import pytest
from support.ops import ONE_OF_EACH_KIND, bits_of, device, run

import ascend_sim as sim
from ascend_sim import dtypes
from ascend_sim.ops import layout
from ascend_sim.ops.common import data_movement
from ascend_sim.runtime.tensor import restrided
from ascend_sim.timing.task_timing import Misses

SHAPE = (2, 8, 6, 10)
PICKS = np.int64([[5, -6, 0], [-1, 2, 2]])
PADS = [(0, 1), (2, 0), (7, 13), (1, 1)]


def padding(mode):
    flat = [pair[side] for side in (0, 1) for pair in PADS]
    return lambda x: layout.pad(x, pads=flat, mode=mode), lambda a: np.pad(a, PADS, mode)


MOVES = {
    "transpose": (lambda x: layout.transpose(x, perm=[2, 0, 3, 1]), lambda a: a.transpose(2, 0, 3, 1)),
    "reversed axes": (layout.transpose, np.transpose),
    "slice": (
        lambda x: layout.strided_slice(x, starts=[-1, 1], ends=[-99, 99], axes=[-1, 1], steps=[-3, 2]),
        lambda a: a[:, 1::2, :, ::-3],
    ),
    "expand": (lambda x: layout.expand(x, shape=[3, 1, 1, 6, 1]), lambda a: np.stack([a] * 3)),
    "tile": (lambda x: layout.tile(x, repeats=[2, 1, 1, 3]), lambda a: np.tile(a, [2, 1, 1, 3])),
    "concat": (lambda x: layout.concat(x, x[..., :0], x[..., 3:], axis=-1), lambda a: np.block([a, a[..., 3:]])),
    "split": (lambda x: layout.split(x, lengths=[1, 0, 5], axis=2)[2], lambda a: a[:, :, 1:]),
    "gather": (lambda x: layout.gather(x, x.device.tensor(PICKS), axis=2), lambda a: a[:, :, PICKS]),
    "depth to space and back": (
        lambda x: layout.space_to_depth(layout.depth_to_space(x, blocksize=2, mode="CRD"), blocksize=2, mode="CRD"),
        lambda a: a,
    ),
    **{f"pad {mode}": padding(mode) for mode in ("constant", "edge", "reflect", "wrap")},
}


def any_bits(name, shape=SHAPE):
    """Random patterns, so with NaNs of every payload, infinities, subnormals and -0."""
    dtype = dtypes.of(name)
    top = 2 if dtype.kind == "bool" else min(256, 2**dtype.bits)
    raw = np.random.default_rng(0).integers(0, top, (*shape[:-1], shape[-1] * dtype.numpy.itemsize), np.uint8)
    return raw.view(dtype.numpy)


def assert_moved(actual, expected):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(bits_of(actual), bits_of(np.ascontiguousarray(expected)))


@pytest.mark.parametrize("move", MOVES)
def test_every_width_keeps_its_bits(move):
    ours, numpys = MOVES[move]
    for name in ("bool", "int4", "uint8", "float16", "bfloat16", "float32", "int64", "complex128"):
        values = any_bits(name)
        assert_moved(run(ours, device("950").tensor(values))[0], numpys(values))


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("move", MOVES)
def test_a_strided_input_in_many_tiles(move, family):
    (ours, numpys), values = MOVES[move], any_bits("float16", (90, 6, 8, 5))
    result, tasks = run(ours, device(family, small=True).tensor(values).transpose()[::-1])
    assert_moved(result, numpys(values.T[::-1]))
    assert {(task.engine, task.fidelity) for task in tasks} == {("AI_VECTOR_CORE", "tile")}


@pytest.mark.parametrize("move", MOVES)
def test_an_empty_batch_takes_no_task(move):
    if not move.startswith("pad"):
        (ours, numpys), values = MOVES[move], np.zeros((0, *SHAPE[1:]), np.float32)
        result, tasks = run(ours, device("910B").tensor(values))
        assert (result.shape, tasks) == (numpys(values).shape, [])
    else:
        empty, mode = device("910B").empty((0, 3), np.float32), move.split()[1]
        result, tasks = run(layout.pad, empty, pads=[0, 1, 0, 1], mode=mode)
        assert (result.shape, tasks) == ((0, 5), [])


@pytest.mark.parametrize(
    ("move", "shape"),
    [
        (lambda x: layout.transpose(x, perm=[1, 0, 2]), (4, 1, 6)),
        (lambda x: layout.strided_slice(x, starts=[0, -9], ends=[9, 2**63 - 1]), (1, 4, 6)),
        (lambda x: layout.expand(x, shape=[1, 1, 1, 6]), (1, 1, 4, 6)),
        (lambda x: layout.tile(x, repeats=[1, 1, 1]), (1, 4, 6)),
        (lambda x: layout.concat(x[:0], x, axis=0), (1, 4, 6)),
        (lambda x: layout.split(x, lengths=[0, 4], axis=1)[1], (1, 4, 6)),
        (lambda x: layout.pad(x, pads=[0] * 6), (1, 4, 6)),
    ],
)
def test_a_move_that_changes_nothing_takes_no_task(move, shape):
    values = any_bits("float32", (1, 4, 6))
    result, tasks = run(move, device("910B").tensor(values))
    assert_moved(result, values.reshape(shape))
    assert tasks == []


def test_a_transpose_too_large_for_the_hosts_cache_even_onto_itself():
    values = any_bits("float32", (1030, 1030))
    x = device("950").tensor(values)
    assert_moved(run(layout.transpose, x)[0], values.T)
    assert_moved(run(sim.ops.view_copy, x.transpose(), x)[0], values.T)


def test_scalars():
    dev = device("310P")
    assert run(layout.expand, dev.tensor(np.float32(7)), shape=[2])[0].tolist() == [7, 7]
    assert run(layout.gather, dev.tensor(np.int64([4, 5, 6])), dev.tensor(np.int32(-1)))[0].tolist() == 6
    assert run(layout.transpose, dev.tensor(np.float32(7)))[0].tolist() == 7


def test_a_concat_of_thousands_is_one_task_that_pays_for_each_input():
    dev, rng = device("910B"), np.random.default_rng(1)
    parts = [rng.integers(99, size=(2, n), dtype=np.int32) for n in rng.integers(4, size=3000)]
    result, (task,) = run(layout.concat, *map(dev.tensor, parts), axis=1)
    assert_moved(result, np.concatenate(parts, 1))
    half = dev.tensor(result[:, ::2])
    assert task.cycles > 2 * run(layout.concat, half, half, axis=1)[1][0].cycles


def test_negative_pads_remove_before_any_are_added():
    x = device("950").tensor(np.int32([1, 2, 3, 4]))
    assert run(layout.pad, x, pads=[-1, 4], mode="wrap")[0].tolist() == [2, 3, 4, 2, 3, 4, 2]
    assert run(layout.pad, x, pads=[3, -2], mode="reflect")[0].tolist() == [2, 1, 2, 1, 2]
    assert run(layout.pad, x, x[3], pads=[-6, 4])[0].tolist() == [4, 4]


def test_a_dtype_with_no_ai_core_kernel_moves_on_the_aicpu():
    for family, engine, fidelity in (("910B", "AI_CPU", "reference"), ("950", "AI_VECTOR_CORE", "tile")):
        result, (task,) = run(layout.expand, device(family).tensor(np.int64([1, 2])), shape=[2, 1])
        assert (result.tolist(), task.engine, task.fidelity) == ([[1, 2], [1, 2]], engine, fidelity)


def test_gather_reads_its_indices_at_each_launch():
    dev = device("910B")
    executor, indices, out = sim.Executor(dev, repeatable=True), dev.empty(2, np.int64), dev.empty(2, np.int32)
    picked = layout.gather(dev.tensor(np.int32([10, 20, 30])), indices, executor=executor)
    sim.ops.view_copy(picked, out, executor=executor)
    for picks, expected in (([0, 2], [10, 30]), ([-2, -3], [20, 10])):
        indices.copy_from(picks)
        executor.launch()
        assert out.numpy().tolist() == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: layout.gather(x, x.device.tensor([0, 2])), "index 2 of Gather is out of range.*from -2 to 1"),
        (lambda x: layout.gather(x, x.device.tensor([-3])), "index -3 of Gather"),
        (lambda x: layout.gather(x, x.device.tensor(np.uint64([2**64 - 1]))), "index 18446744073709551615"),
        (lambda x: layout.gather(x[:0], x.device.tensor([0])), "the axis is empty"),
        (lambda x: layout.gather(x, x), "must be integers"),
        (lambda x: layout.transpose(x, perm=[0, 1, 1, 2]), "not an order"),
        (lambda x: layout.strided_slice(x, starts=[0], ends=[1], steps=[0]), "a step other than 0"),
        (lambda x: layout.strided_slice(x, starts=[0, 0], ends=[1]), "a start, an end"),
        (lambda x: layout.strided_slice(x, starts=[0, 0], ends=[1, 1], axes=[3, -1]), "distinct"),
        (lambda x: layout.expand(x, shape=[3]), "cannot broadcast"),
        (lambda x: layout.expand(x, shape=[-1]), "negative"),
        (lambda x: layout.expand(x, shape=[2**40, 1, 1, 1, 1]), "out of device memory"),
        (lambda x: layout.tile(x, repeats=[2]), "for each axis"),
        (lambda x: layout.concat(x, x[:1], axis=1), "differ only along axis 1"),
        (lambda x: layout.concat(x, x.view(np.int32), axis=1), "differ only along"),
        (lambda x: layout.concat(x, axis=4), "out of range"),
        (lambda x: layout.split(x, lengths=[3, -1]), "add up to the axis's 2"),
        (lambda x: layout.pad(x, pads=[1, 1]), "two pads for each of 4 axes"),
        (lambda x: layout.pad(x, pads=[-2, -1], axes=[0]), "remove more"),
        (lambda x: layout.pad(x, pads=[-2, 1], axes=[0], mode="edge"), "nothing of"),
        (lambda x: layout.pad(x, pads=[0] * 8, mode="mirror"), "the mode of Pad"),
        (lambda x: layout.pad(x, x, pads=[0] * 8), "must be one float32"),
        (lambda x: layout.depth_to_space(x, blocksize=3), "a multiple of 9"),
        (lambda x: layout.depth_to_space(x, blocksize=0), "a blocksize from 1"),
        (lambda x: layout.space_to_depth(x, blocksize=3), "that 3 divides"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(sim.SimError, match=message):
        call(device("910B").tensor(np.zeros(SHAPE, np.float32)))


def planned(family, operator, *shapes, **attributes):
    """The cost from phase one alone, on float16 and then int32 operands."""
    dev = device(family)
    executor, operands = sim.Executor(dev), map(dev.empty, shapes, (np.float16, np.int32))
    operator(*operands, **attributes, executor=executor)
    (launcher,) = executor.launchers
    return launcher.cost


@pytest.mark.parametrize("family", ["310P", "910B", "950"])
def test_cycles_follow_the_length_of_the_bursts(family):
    def swapped(run_length):
        return planned(family, layout.transpose, (64, 65536 // run_length, run_length), perm=[1, 0, 2])

    whole_requests, one_element = swapped(512), swapped(1)
    one_block = planned(family, layout.strided_slice, (1 << 18, 256), starts=[0], ends=[16], axes=[1])
    # A burst of 32 bytes fetches a request of 128. Write-backs are left out, since both wait for as many.
    short, long = (
        cost.demand.timing(cost.chip, Misses(cost.demand.read_bytes, 0)).pipe_cycles["MTE2"]
        for cost in (one_block, whole_requests)
    )
    assert short / long == pytest.approx(128 / 32, rel=0.1)
    assert whole_requests.pipe_cycles["V"] == one_block.pipe_cycles["V"] == 0 < one_element.pipe_cycles["V"]


def test_a_transposition_reads_in_tiles_and_not_in_one_run():
    chip, view = device("910B").chip, device("910B").empty((4096, 4096), np.float32).transpose()
    traffic = data_movement.strided(view, restrided(view, view.shape, None))
    runs = [flow.nbytes // flow.runs for flow in (traffic.read, traffic.written)]
    assert traffic.is_serial and min(runs) >= 256 and runs[0] * runs[1] // 4 <= chip.ub_bytes


def test_gather_pays_for_a_copy_of_each_row():
    rows, chip = 48 * 2000, device("910B").chip
    task = planned("910B", layout.gather, (50000, 16), (rows,))
    assert task.pipe_cycles["MTE2"] >= rows / task.block_dim * chip.timing("copy_interval")
    assert task.cycles > 2 * planned("910B", layout.strided_slice, (rows + 1, 16), starts=[1], ends=[rows + 1]).cycles


@pytest.mark.parametrize("small", [False, True])
def test_any_view_has_a_schedule_that_fits_ub_and_is_no_faster_than_memory(small):
    rng = np.random.default_rng(2)
    for family in ONE_OF_EACH_KIND * 12:
        dev, shape = device(family, small=small), rng.choice([2, 3, 16, 17, 64, 255], 3)
        view = dev.empty(shape, np.int16)[tuple(slice(rng.integers(2), None, rng.choice([1, 1, 3])) for _ in shape)]
        executor = sim.Executor(dev)
        out = layout.tile(view.transpose(rng.permutation(3)), repeats=[1, 2, 1], executor=executor)
        assert executor.launchers[0].cost.cycles >= out.nbytes / (dev.chip.dram_gbps * 1e3 / dev.chip.mhz)

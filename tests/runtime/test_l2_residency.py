"""What L2 carries from task to task, and timing an executor without running it."""

import dataclasses

import numpy as np
import pytest
from onnx import parser

import ascend_sim as sim
from ascend_sim import chips, kernel
from ascend_sim.dtypes import UINT8
from ascend_sim.launch.plan import BlockShare, Plan, loop
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.executor import launcher_list
from ascend_sim.timing.task_timing import Misses

MIB = 1 << 20
CHIP = dataclasses.replace(chips.find("Ascend910B4"), l2_bytes=8 * MIB)


def chain(size, length=3, chip=CHIP):
    """Each task adds a tensor of `size` bytes to itself."""
    dev = sim.Device(chip)
    executor, x = sim.Executor(dev, repeatable=True), dev.tensor(np.zeros(size // 4, np.float32))
    for _ in range(length):
        x = sim.ops.add(x, x, executor=executor)
    return executor


def dram_mib(executor, start):
    return [round(task.dram_bytes / MIB) for task in launcher_list(executor).timed_tasks(start)]


def test_a_result_that_fits_stays_for_the_next_task():
    executor = chain(2 * MIB)
    assert (dram_mib(executor, "cold"), dram_mib(executor, "warm")) == ([2, 0, 0], [0, 0, 0])


def test_tensors_that_do_not_fit_come_from_dram_and_go_back():
    executor = chain(32 * MIB)
    assert (dram_mib(executor, "cold"), dram_mib(executor, "warm")) == ([60, 64, 64], [64, 64, 64])
    assert {task.bound for task in launcher_list(executor).timed_tasks("cold")} == {"DRAM"}


def test_workspace_that_is_reused_takes_no_more_of_l2():
    assert dram_mib(chain(2 * MIB, length=12), "warm") == [0] * 12


def test_a_model_adds_the_fetch_of_each_kernel():
    warm, steady = (launcher_list(chain(2 * MIB, 1)).timed_tasks(start)[0] for start in ("warm", "steady"))
    one_core_us = CHIP.timing("code_fetch_us_per_core")
    assert one_core_us < steady.duration_us - warm.duration_us <= one_core_us * warm.block_dim + 1e-9
    assert warm.cycles == steady.cycles


def test_every_launch_starts_cold_and_nothing_is_timed_twice():
    executor = chain(MIB)
    first, second = executor.launch(), executor.launch()
    assert first == launcher_list(executor).timed_tasks("cold") and all(
        a is b for a, b in zip(first, second, strict=True)
    )


@pytest.mark.parametrize("change", [{"dram_gbps": 400}, {"l2_bytes": MIB}, {"mhz": 1000}])
def test_timing_again_for_a_changed_chip_is_as_planning_for_it(change):
    executor, changed = chain(2 * MIB), dataclasses.replace(CHIP, **change)
    assert launcher_list(executor).timings("cold", CHIP) != launcher_list(executor).timings("cold", changed)
    assert launcher_list(executor).timings("cold", changed) == launcher_list(chain(2 * MIB, chip=changed)).timings(
        "cold", changed
    )


@pytest.mark.parametrize("soc", ["Ascend310P3", "Ascend910B4", "Ascend950PR_9589"])
def test_runs_and_estimates_of_a_model_agree_exactly(soc):
    model = parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        g (float[256, 512] x, float[512, 512] w) => (float[512, 256] y) {
            p = MatMul(x, w)  r = Relu(p)  s = Softmax(r)  a = Add(s, x)  y = Transpose(a)
        }""")
    session = sim.InferenceSession(model, dataclasses.replace(chips.find(soc), l2_bytes=MIB))
    feed, profiles = {"x": np.ones((256, 512), np.float32), "w": np.ones((512, 512), np.float32)}, []
    for _ in range(2):
        session.run(None, feed)
        profiles += [session.last_profile.tasks, session.estimate().tasks]
    assert all(tasks == profiles[0] for tasks in profiles)
    assert 0 < sum(t.dram_bytes for t in profiles[0]) < sum(t.read_bytes + t.written_bytes for t in profiles[0])


def test_a_long_loop_of_a_plan_takes_as_long_as_its_trips_written_out():
    def trip(y, x, queue):
        tile = queue.alloc_tensor(np.uint8)
        kernel.data_copy(tile, x, 4096)
        queue.en_que(tile)
        tile = queue.de_que()
        kernel.data_copy(y, tile, 4096)
        queue.free_tensor(tile)

    def copy(y, x, is_rolled):
        queue = kernel.TQueBind("VECIN", "VECOUT")
        kernel.TPipe().init_buffer(queue, 2, 4096)
        if is_rolled:
            with loop(30, (y, 40 * 4096), (x, 40 * 4096)), loop(40, (y, 4096), (x, 4096)):
                trip(y, x, queue)
        for at in range(1200 * is_rolled, 1201):
            trip(y[at * 4096 :], x[at * 4096 :], queue)

    size, core_pool = 1201 * 4096, context_of(sim.Device(CHIP)).core_pool
    rolled, flat = (
        Plan(core_pool, copy, [(UINT8, size)] * 2, [BlockShare((0, 0), (way,))]).demand for way in (True, False)
    )
    assert len(rolled.tapes[0]) < len(flat.tapes[0]) / 4 and rolled.read_bytes == flat.read_bytes == size
    misses = Misses(size, size)
    assert rolled.timing(CHIP, misses).cycles == pytest.approx(flat.timing(CHIP, misses).cycles, rel=0.01)

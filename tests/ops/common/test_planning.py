"""Placement, the cache of plans, and operators under an executor."""

import gc
import weakref

import numpy as np
import onnx
import pytest
from support.ops import SOCS, device

import ascend_sim as sim
from ascend_sim import chips, ops
from ascend_sim.ops.common import placement, tiling
from ascend_sim.ops.common.data_movement import copy_cost
from ascend_sim.ops.common.placement import kernels, place


def test_every_operator_has_one_row_for_each_family():
    rows = placement.rows()
    socs = {chip.family.name: chip for chip in chips.all_chips()}
    keys = [
        (row["onnx_op"], family) for row in rows for family in row["families"].replace("all", " ".join(socs)).split()
    ]
    missing = {op for op, _ in keys for family in socs if not kernels(socs[family], op)}
    assert len(keys) == len(set(keys)) >= 172 * len(socs)
    # Only the vendor's own operators are absent from some chips, and the two that we time as its fused kernels.
    assert set(filter(onnx.defs.has, missing)) == {"Attention", "RotaryEmbedding"}
    assert all(kernels(socs[family], op) for op, family in keys)


@pytest.mark.parametrize(
    ("family", "op", "dtype", "engine", "has_kernel", "words"),
    [
        ("910B", "Abs", "int64", "AI_VECTOR_CORE", True, "has an AI Core Abs kernel for int64"),
        ("310P", "Abs", "int64", "AI_CPU", True, "only for int32, float16, float32"),
        ("310P", "Conv", "float16", "AI_CORE", True, "float16"),
        ("310P", "Conv", "float32", "AI_CPU", False, "not convertible"),
        ("950", "AffineGrid", "float32", "AI_CPU", True, "no AI Core AffineGrid kernel"),
        ("950", "Loop", "float32", "AI_CPU", False, "no known Loop kernel"),
    ],
)
def test_place(family, op, dtype, engine, has_kernel, words):
    placement = place(chips.find(SOCS[family]), op, dtype)
    assert (placement.engine, placement.has_kernel) == (engine, has_kernel)
    assert words in placement.reason


def test_other_facts_of_a_row():
    chip = chips.find(SOCS["950"])
    assert kernels(chip, "And").vendor_op == "LogicalAnd"
    assert kernels(chip, "Reshape").is_free


@pytest.mark.parametrize("family", SOCS)
def test_a_long_copy_takes_as_long_as_its_bytes(family):
    dev, size = device(family), 1 << 28
    sustained = dev.chip.dram_gbps * 1e3 * dev.chip.timing("dram_efficiency")
    at_full_rate = (2 + dev.chip.timing("dram_turnaround")) * size / sustained
    assert at_full_rate <= copy_cost(dev, size, size).duration_us < 1.2 * at_full_rate
    assert copy_cost(dev, 0, 0).cycles < copy_cost(dev, 0, 1).cycles < copy_cost(dev, 1, 1).cycles


def test_the_cache_is_bounded_and_keeps_what_is_used():
    made = []
    cached = tiling.per_device(lambda dev, key: made.append(key))
    dev = device("950")
    for key in range(1, 2000):
        cached(dev, key), cached(dev, 0)
    cached(dev, 1), cached(device("910"), 0)
    assert (made.count(0), made.count(1)) == (2, 2)


def test_plans_do_not_keep_their_device_alive():
    dev = sim.Device(SOCS["950"], threads=1)
    ops.add(ops.cast(ops.fill((9,), dev.tensor(1, np.float32)), "int32"), dev.tensor([1], np.int32))
    alive = weakref.ref(dev)
    del dev
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("family", SOCS)
def test_a_chain_through_the_workspace(family):
    dev = device(family)
    ex = sim.Executor(dev)
    out = dev.empty((3, 50), np.float16)
    with dev.profile() as profile:
        value = ops.cast(dev.tensor([2.5], np.float32), np.float16, executor=ex)  # it exists only at launch
        filled = ops.fill((3, 50), value, executor=ex)
        total = ops.add(filled, dev.tensor(np.arange(50), np.float16), executor=ex)
        ops.view_copy(ops.mul(total, value, executor=ex), out, executor=ex)
        assert not profile.tasks
        ex.launch()
    assert out.numpy().tolist() == [[(2.5 + n) * 2.5 for n in range(50)]] * 3
    assert [task.op_type for task in profile.tasks if task.op_type != "BroadcastTo"] == ["Cast", "Fill", "Add", "Mul"]


@pytest.mark.parametrize("family", ["310P", "910B", "950"])
@pytest.mark.parametrize("dtype", ["int8", "int16", "int64"])
def test_a_repeated_fill_reads_its_value_anew(family, dtype):
    dev = device(family)
    ex, value = sim.Executor(dev, repeatable=True), dev.tensor([0], dtype)
    out = ops.fill((300,), value, executor=ex)
    for number in (5, -7, 5):
        value.copy_from(number)
        ex.launch()
        assert out.numpy().tolist() == [number] * 300


@pytest.mark.parametrize("family", SOCS)
def test_nothing_beyond_the_output_is_written(family):
    dev = device(family)
    ex, whole = sim.Executor(dev), dev.tensor(np.full(64, -1, np.float16))
    ops.view_copy(ops.cast(dev.tensor([1, 2, 3], np.float32), np.float16, executor=ex), whole[5:8], executor=ex)
    ex.launch()
    assert whole.numpy().tolist() == [-1] * 5 + [1, 2, 3] + [-1] * 56

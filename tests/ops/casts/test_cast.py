import itertools

import numpy as np
import pytest
from support.ops import ONE_OF_EACH_KIND, SOCS, around, bits_of, device, from_bits, run
from support.reference import operator_cast as reference

import ascend_sim as sim
from ascend_sim import dtypes, ops
from ascend_sim.library._formulas import host_cast
from ascend_sim.ops.casts.operator import aicore_pairs

MODES = [("910", "saturate"), ("310P", "saturate"), ("310B", "saturate"), ("910B", "inf_nan"), ("910B", "saturate"),
         ("910_93", "inf_nan"), ("950", "inf_nan")]  # fmt: skip
FROM_INT64 = {("int64", dst) for dst in ("float16", "uint8", "int32", "bool")}
TO_INT64 = {(src, "int64") for src in ("bool", "uint8", "int32")}
WITHOUT_A_ROUTE = {
    "910": FROM_INT64 | TO_INT64,
    "310P": FROM_INT64 | TO_INT64 | {("float32", "int16"), ("int16", "float32")},
    "310B": {("int64", "int32")},
    "910B": {("int64", "int32"), ("int64", "uint32")},
    "910_93": {("int64", "int32"), ("int64", "uint32")},
    "950": set(),
}


def check(dev, src, dst, size=None):
    """Cast the reference's inputs, repeated or cut to `size`, and return the task."""
    raw, family = reference.inputs(src), dev.chip.family.name
    size = size or raw.size + raw.size % 2
    picked = np.arange(size) * (1 if size >= raw.size else 7919) % raw.size
    got, (task,) = run(ops.cast, from_bits(dev, raw[picked], src), dst)
    assert got.dtype == dtypes.of(dst).numpy
    got, wanted = reference.decode(dst, bits_of(got)), reference.expected(src, dst, family, dev.float_mode)[picked]
    wrong = reference.mismatches(got, wanted)[:5]
    assert not wrong.size, f"{src} to {dst}, {size}: {reference.decode(src, raw[picked])[wrong]} gave {got[wrong]}"
    return task


@pytest.mark.parametrize(("family", "float_mode"), MODES)
def test_every_aicore_pair(family, float_mode):
    for src, dst in reference.aicore_pairs(family):
        task = check(device(family, float_mode), src, dst)
        assert (task.op_type, task.engine, task.attributes) == ("Cast", "AI_VECTOR_CORE", {})
        assert task.fidelity == ("tile" if (src, dst) in WITHOUT_A_ROUTE[family] else "instruction"), (src, dst)
        assert f"{src} to {dst}" in task.reason
        assert ("host" in task.reason) == (task.fidelity == "tile")


@pytest.mark.parametrize("family", ["910B", "950"])
def test_every_pair_over_several_tiles_without_the_checker(family):
    for src, dst in reference.aicore_pairs(family):
        check(device(family, small=True, checked=False), src, dst, 30002)


@pytest.mark.parametrize(
    ("family", "count"), [("910", 33), ("310B", 33), ("310P", 36), ("910B", 90), ("910_93", 90), ("950", 159)]
)
def test_the_dispatch_table(family, count):
    listed = {(src.name, dst.name) for src, dst in aicore_pairs(family)}
    assert listed == set(reference.aicore_pairs(family))
    assert len(listed) == count - 1  # the vendor's count includes a 1-bit mask, which is not a dtype here


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_sizes_around_every_boundary(family):
    pairs = [("float32", "float16"), ("int8", "float32"), ("float16", "uint8"), ("float32", "bool"), ("int32", "int64")]
    dev = device(family, small=True)
    for (src, dst), size in itertools.product(pairs, around(1, 8, 16, 32, 64, 96, 128, 256, 384, 1024, 2048, 3072)):
        check(dev, src, dst, size)
    # Tiles are multiples of 32 elements, and each of the three cores gets a third.
    for size in around(*range(3 * 1024, 3 * 2816, 3 * 32)):
        check(dev, "float32", "float16", size)


def test_small_and_odd_sizes_of_every_950_pair():
    for (src, dst), size in itertools.product(reference.aicore_pairs("950"), (1, 33, 257)):
        check(device("950"), src, dst, size + (dst == "int4"))


@pytest.mark.parametrize(("family", "dst", "blocks"), [("950", "float16", 64), ("910B", "float16", 46)])
def test_the_vendors_tiling(family, dst, blocks):
    dev = device(family)
    assert run(ops.cast, dev.tensor(np.zeros(100_000, np.float32)), dst)[1][0].block_dim == blocks


@pytest.mark.parametrize(
    ("family", "size", "blocks"), [("950", 1024, 1), ("950", 1025, 2), ("910B", 1024, 1), ("910B", 1025, 2)]
)
def test_when_a_second_core_starts(family, size, blocks):
    assert check(device(family), "float32", "float16", size).block_dim == blocks


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_threads_and_the_checker_change_nothing(family):
    devices = device(family), device(family, threads=2, checked=False)
    first, second = (check(dev, "float32", "float16", 400_003) for dev in devices)
    assert first == second
    assert first.cycles > 0


def test_double_buffering_overlaps_the_pipes():
    task = check(device("950", small=True), "float32", "float16", 100_000)
    assert task.cycles < 0.8 * sum(task.pipe_cycles[pipe] for pipe in ("MTE2", "V", "MTE3"))


@pytest.mark.parametrize("saturates", [False, True])
def test_the_host_routine_on_pairs_that_also_have_instructions(saturates):
    for src, dst in [("int64", "float16"), ("int64", "bfloat16"), ("float32", "int64"), ("float32", "float16")]:
        values = reference.inputs(src).view(src)
        got = np.empty(values.size, dtypes.of(dst).numpy)
        host_cast.convert(got, values, saturates=saturates)
        wanted = reference.expected(src, dst, "910B", "saturate" if saturates else "inf_nan")
        assert not reference.mismatches(reference.decode(dst, bits_of(got)), wanted).size


@pytest.mark.parametrize(
    ("family", "src", "dst", "attributes"),
    [
        ("310P", "int64", "float32", {"dst_type": "float32"}),
        ("310B", "float32", "bfloat16", {"dst_type": "bfloat16"}),
        ("950", "uint64", "int32", {"dst_type": "int32"}),
        ("910B", "float64", "float32", {"dst_type": "float32"}),
        ("910B", "complex64", "float32", {"SrcT": "complex64", "DstT": "float32", "Truncate": False}),
    ],
)
def test_other_pairs_go_to_the_aicpu(family, src, dst, attributes):
    got, (task,) = run(ops.cast, device(family).tensor([[0, 1], [2, 100]], src), dst, name="node")
    assert got.tolist() == [[0, 1], [2, 100]]
    assert got.dtype == dtypes.of(dst).numpy
    assert (task.name, task.engine, task.fidelity) == ("node", "AI_CPU", "reference")
    assert list(task.attributes.items()) == list(attributes.items())
    assert f"no AI Core Cast from {src} to {dst}" in task.reason


def test_the_same_dtype_is_the_input_itself():
    x = device("910").tensor([1.0], "float8_e5m2")
    with x.device.profile() as profile:
        assert ops.cast(x, "float8_e5m2") is x
    assert not profile.tasks


@pytest.mark.parametrize("family", SOCS)
def test_an_empty_input_gives_no_task_but_is_checked(family):
    x = device(family).empty((3, 0), np.float32)
    for dst in ("float16", "uint64"):
        got, tasks = run(ops.cast, x, dst)
        assert (got.shape, got.dtype, tasks) == ((3, 0), np.dtype(dst), [])
    with pytest.raises(
        sim.SimError, match=r"no Cast from float32 to float8_e8m0; it casts float32 to .*float16"
    ) as caught:
        ops.cast(x, "float8_e8m0")
    assert caught.value.status == 561103


def test_refusals():
    dev = device("950")
    with pytest.raises(sim.SimError, match="even last dimension"):
        ops.cast(dev.tensor(np.zeros((2, 3), np.int32)), "int4")
    with pytest.raises(sim.SimError, match="no Cast from float32 to hifloat8"):
        ops.cast(device("910B").tensor([1], np.float32), "hifloat8")
    with pytest.raises(sim.SimError, match="not an Ascend dtype"):
        ops.cast(dev.tensor([1]), "float12")
    with pytest.raises(sim.SimError):
        ops.cast(np.zeros(3), "float16")


def test_a_scalar_and_a_strided_input():
    dev = device("950")
    assert run(ops.cast, dev.tensor(2.5, np.float32), "int32")[0].tolist() == 2
    got, tasks = run(ops.cast, dev.tensor(np.arange(6, dtype=np.float32)).reshape(2, 3).transpose(), "int8")
    assert got.tolist() == [[0, 3], [1, 4], [2, 5]]
    assert [task.op_type for task in tasks] == ["Transpose", "Cast"]


@pytest.mark.parametrize(
    ("family", "src"), [("910", "int8"), ("310P", "float16"), ("910B", "int8"), ("950", "float4_e2m1")]
)
def test_an_input_that_starts_anywhere(family, src):
    values = np.arange(5000) % 5
    x = device(family).tensor(values.astype(np.float32), src)
    for start in (1, 2, 3, 33):
        assert ops.cast(x[start:-2], np.float32).numpy().tolist() == values[start:-2].tolist()

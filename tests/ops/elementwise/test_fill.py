import numpy as np
import pytest
from support.ops import ONE_OF_EACH_KIND, SOCS, around, device, run

import ascend_sim as sim
from ascend_sim import dtypes, ops

BASE = {"float32", "float16", "int32", "int64", "int8", "bool"}
EXTENDED = BASE | {"bfloat16", "uint16", "uint32", "uint64"}
AICPU_ONLY = {"uint8", "int16", "float64", "complex64", "complex128"}


def pattern(name, seed=0):
    """One element whose bytes all differ."""
    dtype = dtypes.of(name).numpy
    raw = (np.arange(dtype.itemsize) * 37 + 0x91 + seed).astype(np.uint8)
    return np.array([seed % 2 == 0]) if name == "bool" else raw.view(dtype)


def check(dev, shape, value):
    got, (task,) = run(ops.fill, shape, dev.tensor(value))
    assert (got.shape, got.dtype) == (shape, value.dtype)
    assert got.tobytes() == value.tobytes() * got.size
    return task


@pytest.mark.parametrize("family", SOCS)
def test_placement_and_attributes(family):
    on_aicore = EXTENDED if family in ("910B", "910_93", "950") else BASE
    for name in sorted(on_aicore | AICPU_ONLY | EXTENDED - {"bfloat16"}):
        task = check(device(family), (3, 5, 7), pattern(name))
        assert task.op_type == "Fill"
        assert name in task.reason
        if name in on_aicore:
            assert (task.engine, task.fidelity, task.attributes) == ("AI_VECTOR_CORE", "instruction", {})
        else:
            assert task.engine == "AI_CPU"
            assert list(task.attributes.items()) == [("index_type", "int64"), ("T", name)]


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("name", ["int8", "float16", "float32", "int64"])
def test_sizes_around_every_boundary(family, name):
    for size in around(1, 4, 32, 64, 128, 192, 256, 512, 1024, 3072, 4096, 6144, 12288, 24576, 49152):
        check(device(family, small=True), (size,), pattern(name))
    check(device(family), (), pattern(name))


def test_more_than_255_repeats_of_a_64_bit_value():
    check(device("310B"), (50_001,), pattern("int64"))


@pytest.mark.parametrize("family", ["310P", "950"])
def test_every_value_keeps_its_bits_and_takes_the_same_cycles(family):
    dev = device(family)
    assert len({check(dev, (70,), np.array([value], np.int8)).cycles for value in range(-128, 128)}) == 1
    for bits in (0x8000, 0x7C00, 0xFE01, 0x7D00, 1):
        check(dev, (70,), np.array([bits], np.uint16).view(np.float16))
    for value in (False, True):
        check(dev, (70,), np.array([value]))


@pytest.mark.parametrize(("family", "name", "blocks"), [("950", "float32", 49), ("910B", "float16", 46)])
def test_the_vendors_tiling(family, name, blocks):
    assert check(device(family), (100_000,), pattern(name)).block_dim == blocks


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_threads_and_the_checker_change_nothing(family):
    devices = device(family), device(family, threads=2, checked=False)
    first, second = (check(dev, (400_003,), pattern("float32")) for dev in devices)
    assert first == second


@pytest.mark.parametrize("index_type", ["int32", "int64"])
def test_dims_as_a_tensor(index_type):
    dev = device("950")
    got, (task,) = run(ops.fill, dev.tensor([2, 3], index_type), dev.tensor([[7]], np.uint8), name="node")
    assert got.tolist() == [[7] * 3] * 2
    assert (task.name, dict(task.attributes)) == ("node", {"index_type": index_type, "T": "uint8"})
    assert run(ops.fill, dev.empty(0, index_type), dev.tensor(1.5, np.float32))[0].tolist() == 1.5


@pytest.mark.parametrize("family", SOCS)
def test_an_empty_output_has_no_task_and_no_dtype_check(family):
    for name in ("float32", "bfloat16", "float8_e5m2"):
        got, tasks = run(ops.fill, (4, 0), device(family).tensor([1], name))
        assert (got.shape, got.dtype, tasks) == ((4, 0), dtypes.of(name).numpy, [])


@pytest.mark.parametrize(
    ("family", "name"), [("910", "bfloat16"), ("310P", "bfloat16"), ("310B", "bfloat16"), ("950", "float8_e5m2")]
)
def test_no_kernel(family, name):
    with pytest.raises(sim.SimError, match=f"no Fill kernel for {name}") as caught:
        ops.fill((2,), device(family).tensor([1], name))
    assert caught.value.status == 561103


def test_bad_arguments():
    dev = device("950")
    one = dev.tensor([1], np.float32)
    for dims, value, message in [
        ((2,), dev.tensor([1, 2]), "one element"),
        ((2,), dev.empty(0, np.int32), "one element"),
        ((-1,), one, "negative"),
        (dev.tensor([2, -1]), one, "negative"),
        ((2.5,), one, "integers"),
        (dev.tensor([2.0]), one, "int32 or int64"),
        (dev.tensor([[2]]), one, "1-D"),
        ((1,) * 9, one, "8"),
        (device("910").tensor([2]), one, "(?i)device"),
    ]:
        with pytest.raises(sim.SimError, match=message) as caught:
            ops.fill(dims, value)
        assert caught.value.status == 161002
    with pytest.raises(sim.SimError):
        ops.fill((2,), 1.0)

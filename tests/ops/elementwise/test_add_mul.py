import itertools

import numpy as np
import pytest
from support.ops import ONE_OF_EACH_KIND, SOCS, around, bits_of, device, run
from support.reference import operator_cast as reference

import ascend_sim as sim
from ascend_sim import dtypes, ops

OPERATORS = [(ops.add, np.add), (ops.mul, np.multiply)]
DTYPES = [t.name for t in dtypes.named("bool ints float16 bfloat16 float32 float64 complex64 complex128")]
BROADCASTS = [
    ((), ()), ((5000,), ()), ((1,), (777,)), ((40, 64), (64,)), ((300, 3), (3,)), ((3000, 2), (3000, 1)),
    ((70, 1), (1, 96)), ((7, 33), (7, 1)), ((2, 9000), (9000,)), ((2, 9001), (2, 1)), ((6, 320), (6, 1)),
    ((2, 5, 7, 32), (5, 1, 1)), ((4, 1, 6, 1, 32), (3, 1, 5, 1)), ((5, 1, 37), (5, 11, 1)), ((2, 3, 4), (1, 2, 3, 4)),
]  # fmt: skip


def values(name, shape, seed):
    random, dtype = np.random.default_rng(seed), dtypes.of(name)
    if dtype.kind == "bool":
        return np.asarray(random.random(shape) < 0.5)
    if dtype.kind == "complex":  # whole numbers, so that no order of operations rounds
        return np.asarray(random.integers(-99, 99, shape) + 1j * random.integers(-99, 99, shape), dtype.numpy)
    if dtype.kind == "float":
        return np.asarray(random.normal(0, 20, shape)).astype(dtype.numpy)
    return random.integers(np.iinfo(name).min, np.iinfo(name).max, shape, name, endpoint=True)


def check(dev, name, left, right, operators=OPERATORS):
    a, b = values(name, left, 1), values(name, right, 2)
    for ours, theirs in operators:
        got, tasks = run(ours, dev.tensor(a), dev.tensor(b))
        wanted = np.asarray(theirs(a, b))
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        assert np.array_equal(got, wanted), (name, left, right, theirs)
        assert a.dtype.kind == "c" or got.tobytes() == wanted.tobytes()
    return tasks


@pytest.mark.parametrize("family", SOCS)
def test_every_dtype(family):
    a2_on = family in ("910B", "910_93", "950")
    for name, operator in itertools.product(DTYPES, OPERATORS):
        on_aicore = {"bool", "int8", "uint8", "int32", "int64", "float16", "float32"}
        on_aicore |= ({"bfloat16", "complex64"} if a2_on else set()) | ({"bfloat16"} if family == "310B" else set())
        if operator[0] is ops.mul:
            on_aicore |= (set() if family == "910" else {"int16"}) | ({"float64"} if family == "950" else set())
        (task,) = check(device(family, small=True), name, (5003,), (5003,), [operator])
        assert task.op_type == operator[0].__name__.title()
        assert name in task.reason
        if name not in on_aicore:
            assert (task.engine, task.fidelity) == ("AI_CPU", "reference")
            continue
        on_host = name == "float64" or (name in ("int64", "complex64") and family != "950")
        assert (task.engine, task.fidelity) == ("AI_VECTOR_CORE", "tile" if on_host else "instruction"), name


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("name", ["int8", "uint8"])
def test_every_pair_of_8_bit_values(family, name):
    dev, column = device(family), np.arange(256).astype(name)
    a, b = np.repeat(column, 256), np.tile(column, 256)
    for ours, theirs in OPERATORS:
        assert np.array_equal(ours(dev.tensor(a), dev.tensor(b)).numpy(), theirs(a, b))


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
@pytest.mark.parametrize("name", ["uint8", "float16", "float32", "int64", "float64"])
def test_broadcasting(family, name):
    for left, right in BROADCASTS:
        check(device(family, small=True), name, left, right, OPERATORS[:1])
        check(device(family, checked=False), name, right, left, OPERATORS[1:])


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_seeded_shapes(family):
    random = np.random.default_rng(7)
    for _ in range(60):
        shape = [*random.choice([1, 2, 3, 7], random.integers(0, 4)), random.choice([1, 5, 16, 32, 100, 128, 2100])]
        left, right = (tuple(int(dim) if random.random() < 0.65 else 1 for dim in shape) for _ in range(2))
        name = random.choice(["bool", "bfloat16", "float16", "int32"])
        check(device(family, small=True), str(name), left, right[random.integers(len(right)) :], OPERATORS[1:])


@pytest.mark.parametrize(
    "shapes",
    [((3, 20000), (3, 1)), ((9, 5000), (9, 1)), ((9, 5000), (5000,)), ((5000, 8), (5000, 1)), ((5000, 8), (8,))],
)
def test_strides_and_repeats_beyond_one_instruction(shapes):
    check(device("310B"), "float32", *shapes)
    check(device("310P"), "float16", *shapes)


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_sizes_around_every_boundary(family):
    for size in around(1, 8, 64, 128, 1024, 2048, *range(384, 384 * 11, 384)):
        check(device(family, small=True), "float32", (size,), (size,), OPERATORS[:1])
        check(device(family, small=True), "int8", (size,), (1,), OPERATORS[1:])


@pytest.mark.parametrize(
    ("family", "right", "tasks"),
    [
        *((family, right, ["Mul"]) for family in ("310B", "910B", "950") for right in [(), (30,), (50, 1)]),
        ("310P", (), ["Mul"]),
        ("310P", (30,), ["BroadcastTo", "Mul"]),  # rows that are not whole blocks need DataCopyPad
        ("910", (), ["BroadcastTo", "Mul"]),
    ],
)
def test_which_broadcasts_take_one_task(family, right, tasks):
    assert [task.op_type for task in check(device(family), "float32", (50, 30), right)] == tasks


def test_a_broadcast_input_is_read_once():
    dev = device("310B", checked=False)
    (full,), (row,) = (check(dev, "float32", (6000, 128), right) for right in [(6000, 128), (128,)])
    assert row.pipe_cycles["MTE2"] < 0.6 * full.pipe_cycles["MTE2"]


@pytest.mark.parametrize(
    ("family", "mode", "wanted"),
    [("310P", None, 65504), ("910B", "saturate", 65504), ("910B", None, np.inf), ("950", None, np.inf)],
)
def test_overflow_follows_the_float_mode(family, mode, wanted):
    x = device(family, mode).tensor([60000, -60000], np.float16)
    assert ops.add(x, x).numpy().tolist() == [wanted, -wanted]


@pytest.mark.parametrize("family", ONE_OF_EACH_KIND)
def test_threads_and_the_checker_change_nothing(family):
    devices = device(family), device(family, threads=2, checked=False)
    first, second = (check(dev, "float32", (500, 768), (768,)) for dev in devices)
    assert first == second


def test_empty_operands_give_no_task():
    dev = device("950")
    got, tasks = run(ops.add, dev.empty((0, 1), np.float32), dev.tensor([1, 2, 3], np.float32))
    assert (got.shape, tasks) == ((0, 3), [])


def test_bad_arguments():
    dev = device("950")
    for a, b, message in [
        (dev.tensor([1, 2]), dev.tensor([1, 2, 3]), r"cannot broadcast the shapes \(2,\) and \(3,\)"),
        (dev.empty(0, np.int64), dev.tensor([1, 2]), "cannot broadcast"),
        (dev.tensor([1]), dev.tensor([1.0]), "int64 and float64"),
        (dev.empty(0, "hifloat8"), dev.empty(0, "hifloat8"), "does not take hifloat8"),
    ]:
        with pytest.raises(sim.SimError, match=message) as caught:
            ops.mul(a, b)
        assert caught.value.status == 161002


def test_many_tiny_tiles_are_broadcast_first():
    assert [task.op_type for task in check(device("950"), "float32", (5000, 1, 2), (2, 2))][-2:] == [
        "BroadcastTo",
        "Mul",
    ]
    assert len(check(device("950"), "float32", (50, 1, 2), (2, 2))) == 1


@pytest.mark.parametrize("family", ["910B", "950"])
@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32"])
def test_infinities_nans_zeros_and_subnormals(family, name):
    dev, raw = device(family), reference.inputs(name)
    a, b = raw.view(dtypes.of(name).numpy), np.random.default_rng(3).permutation(raw).view(dtypes.of(name).numpy)
    for (ours, theirs), other in itertools.product(OPERATORS, (b, a, -a)):
        with np.errstate(all="ignore"):
            wanted = reference.decode(name, bits_of(theirs(a, other)))
        got = reference.decode(name, bits_of(ours(dev.tensor(a), dev.tensor(other)).numpy()))
        assert not reference.mismatches(got, wanted).size

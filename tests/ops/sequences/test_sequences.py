"""The sequence operators, against Python's lists and NumPy."""

import ml_dtypes
import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim.ops import sequences
from ascend_sim.ops.streaming import repeat_with_pad
from ascend_sim.runtime.executor import Executor


@pytest.fixture(scope="module")
def dev():
    return sim.Device("Ascend910B2")


@pytest.fixture
def three(dev):
    return sequences.construct(dev.tensor(values, np.int32) for values in ([1], [2, 2], [3]))


def lists(seq):
    return [tensor.numpy().tolist() for tensor in seq.tensors]


@pytest.mark.parametrize("position", [None, *range(-3, 4)])
def test_insert_follows_a_list_and_leaves_its_input(dev, three, position):
    wanted = [[1], [2, 2], [3]]
    wanted.insert(3 if position is None else position, [9])
    assert lists(sequences.insert(three, dev.tensor([9], np.int32), position)) == wanted
    assert lists(three) == [[1], [2, 2], [3]]


@pytest.mark.parametrize("position", [None, *range(-3, 3)])
def test_erase_and_at_follow_a_list(three, position):
    wanted, index = [[1], [2, 2], [3]], -1 if position is None else position
    assert sequences.at(three, index).numpy().tolist() == wanted.pop(index)
    assert lists(sequences.erase(three, position)) == wanted


def test_each_operator_is_one_aicpu_task(dev):
    x = dev.tensor([1, 2], np.float16)
    with dev.profile() as profile:
        none = sequences.empty(dev, np.float16, name="start", attributes={"original_type": "ai.onnx::11::X"})
        count = sequences.length(none, device=dev).numpy()
        sequences.at(sequences.insert(none, x, 0), 0)
        sequences.erase(sequences.construct([x]))
        sequences.concat(sequences.split(x), 0)
    assert (count.dtype, count.shape, count.item()) == (np.int64, (), 0)
    listing = [f"Sequence{verb}" for verb in ("Empty", "Length", "Insert", "At", "Construct", "Erase")]
    assert [task.op_type for task in profile.tasks] == [*listing, "SplitToSequence", "ConcatFromSequence"]
    assert {task.engine for task in profile.tasks} == {"AI_CPU"}
    assert (profile.tasks[0].name, profile.tasks[0].attributes["original_type"]) == ("start", "ai.onnx::11::X")


def test_only_split_and_concat_are_charged_for_bytes(dev):
    def durations(size):
        x = dev.tensor(np.ones((1, size), np.float32))
        with dev.profile() as profile:
            sequences.concat(sequences.construct([sequences.at(sequences.split(x), 0)]), 0)
        return np.array([task.duration_us for task in profile.tasks])

    assert np.sign(durations(500_000) - durations(1)).tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("dtype", [np.bool_, np.float16, np.complex128, ml_dtypes.bfloat16, ml_dtypes.int4])
@pytest.mark.parametrize(
    ("split", "keepdims", "picks"),
    [
        (None, 0, [0, 1, 2]),
        (None, 1, [[0], [1], [2]]),
        (2, 0, [[0, 1], [2]]),
        (5, 1, [[0, 1, 2]]),
        ([1, 0, 2], 0, [[0], [], [1, 2]]),
    ],
)
def test_split_and_back(dev, dtype, split, keepdims, picks):
    x = (np.arange(15).reshape(5, 3) % 7).astype(dtype)
    seq = sequences.split(dev.tensor(x), None if split is None else np.array(split), -1, keepdims)
    assert lists(seq) == [x[:, pick].tolist() for pick in picks]
    assert sequences.concat(seq, -1, new_axis=split is None and not keepdims).numpy().tolist() == x.tolist()


def test_an_empty_axis_splits_into_no_tensors(dev):
    assert sequences.split(dev.empty((0, 2), np.int8)).tensors == ()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dev, seq: sequences.at(seq, 3), "from -3 to 2"),
        (lambda dev, seq: sequences.erase(seq, -4), "from -3 to 2"),
        (lambda dev, seq: sequences.insert(seq, seq.tensors[0], 4), "from -3 to 3"),
        (lambda dev, seq: sequences.insert(seq, dev.tensor([1.0])), "sequence of int32 cannot hold"),
        (lambda dev, seq: sequences.construct([]), "at least one"),
        (lambda dev, seq: sequences.erase(sequences.empty(dev, "int8"), device=dev), "is empty"),
        (lambda dev, seq: sequences.length(sequences.empty(dev, "int8")), "device="),
        (lambda dev, seq: sequences.concat(sequences.empty(dev, "int8"), 0), "is empty"),
        (lambda dev, seq: sequences.concat(seq, 0, 1), r"one shape.* tensor 1 is \[2\]"),
        (lambda dev, seq: sequences.concat(seq, 1), "axis 1"),
        (lambda dev, seq: sequences.split(seq.tensors[1], np.array(0)), "at least 1"),
        (lambda dev, seq: sequences.split(seq.tensors[1], np.array([3, -1])), "add up"),
        (lambda dev, seq: sequences.split(seq.tensors[1], np.array([1])), "add up"),
        (lambda dev, seq: sequences.split(seq.tensors[1], np.array(1.0)), "integer"),
    ],
)
def test_bad_calls_are_refused(dev, three, call, message):
    with pytest.raises(sim.SimError, match=message):
        call(dev, three)


def test_a_held_tensor_outlives_reuse_of_the_workspace(dev):
    executor, once = Executor(dev), dev.tensor(1)

    def copied(x):
        return repeat_with_pad(x, once, capacity=300, executor=executor)

    seq = sequences.construct([copied(dev.tensor(np.arange(300)))], executor=executor)
    other = dev.tensor(np.full(300, -1))
    for _ in range(4):
        other = copied(other)
    joined = sequences.concat(sequences.insert(seq, other, executor=executor), 0, executor=executor)
    parts = sequences.split(joined, np.array(300), executor=executor)
    first = sequences.at(parts, 0, executor=executor)
    executor.launch()
    assert lists(parts) == [[*range(300)], [-1] * 300]
    assert first.numpy().tolist() == lists(seq)[0] == [*range(300)]

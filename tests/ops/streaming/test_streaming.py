"""FillWindowCache and RepeatWithPad, against lists built one slice at a time."""

from collections import deque

import ml_dtypes
import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim.ops.streaming import fill_window_cache, repeat_with_pad
from ascend_sim.runtime.executor import Executor

DTYPES = [np.int8, np.float16, ml_dtypes.bfloat16, np.float32, np.uint64, np.complex64, ml_dtypes.int4]


@pytest.fixture(scope="module")
def dev():
    return sim.Device("Ascend950PR_9589")


def same(tensor, wanted):
    got = tensor.numpy()
    return (got.dtype, got.shape, got.tobytes()) == (wanted.dtype, wanted.shape, wanted.tobytes())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("axis", "depth"), [(0, 1), (1, 3), (-1, 2), (-3, 4)])
def test_the_window_slides_and_earlier_windows_stay(dev, dtype, axis, depth):
    random, window, seen = np.random.default_rng(0), None, []
    chunks = deque([np.zeros((3, 1, 5), dtype)] * depth, depth)
    for _ in range(depth + 2):
        chunks.append(random.integers(1, 8, (3, 1, 5)).astype(dtype))
        window = fill_window_cache(dev.tensor(chunks[-1]), window, axis=axis, cache_depth=depth)
        seen.append((window, np.concatenate(chunks, axis)))
    assert all(same(*pair) for pair in seen)


@pytest.mark.parametrize(
    ("dtype", "engine", "fidelity"), [(np.float16, "AI_VECTOR_CORE", "tile"), (np.float32, "AI_CPU", "reference")]
)
def test_the_window_is_placed_by_dtype_and_charged_by_size(dev, dtype, engine, fidelity):
    with dev.profile() as profile:
        for size in (8, 100_000):
            fill_window_cache(dev.tensor(np.ones(size, dtype)), None, axis=0, cache_depth=4, name="cache")
    small, large = profile.tasks
    assert (small.name, small.op_type, small.engine, small.fidelity) == ("cache", "FillWindowCache", engine, fidelity)
    assert small.attributes["cache_depth"] == 4
    assert large.duration_us > small.duration_us


@pytest.mark.parametrize(
    ("window", "axis", "depth", "message"),
    [
        (None, 0, 0, "cache_depth"),
        (None, 0, 1.5, "cache_depth"),
        (None, 1, 2, "axis 1 .* from -1 to 0"),
        (np.zeros(6, np.float16), 0, 2, "clean_cache"),
        (np.zeros(4, np.int16), 0, 2, "clean_cache"),
    ],
)
def test_a_bad_window_is_refused(dev, window, axis, depth, message):
    window = None if window is None else dev.tensor(window)
    with pytest.raises(sim.SimError, match=message):
        fill_window_cache(dev.tensor([1, 2], np.float16), window, axis=axis, cache_depth=depth)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("capacity", [1, 5, 6, 7, 200])
def test_slices_are_repeated_then_cut_or_padded(dev, dtype, axis, capacity):
    x, counts = np.random.default_rng(1).integers(0, 7, (3, 3, 3)).astype(dtype), [2, 0, 4]
    slices = [x.take(index, axis) for index, count in enumerate(counts) for _ in range(count)]
    slices += [np.full((3, 3), 7, dtype)] * capacity
    y = repeat_with_pad(
        dev.tensor(x), dev.tensor(counts, np.int8), dev.tensor([7], dtype), capacity=capacity, axis=axis
    )
    assert same(y, np.stack(slices[:capacity], axis))


@pytest.mark.parametrize(
    ("x", "repeats", "wanted"),
    [
        ([1, 2], 2, [1, 1, 2, 2, 0]),
        ([1, 2], [2], [1, 1, 2, 2, 0]),
        ([1, 2], 0, [0, 0, 0, 0, 0]),
        ([], [], [0, 0, 0, 0, 0]),
        ([1, 2, 3], [1, 2**63 - 1, 2**63 - 1], [1, 2, 2, 2, 2]),
    ],
)
def test_single_missing_and_huge_counts(dev, x, repeats, wanted):
    assert (
        repeat_with_pad(dev.tensor(x, np.int32), dev.tensor(repeats, np.int64), capacity=5).numpy().tolist() == wanted
    )


@pytest.mark.parametrize(
    ("repeats", "pad", "capacity", "message"),
    [
        ([1, 1], np.float32(0), 0, "capacity"),
        ([1, -1], np.float32(0), 4, "negative"),
        ([1, 1, 1], np.float32(0), 4, "each of the 2 slices"),
        ([1.0, 1.0], np.float32(0), 4, "integer"),
        ([[1, 1]], np.float32(0), 4, "repeats"),
        ([1, 1], np.float16(0), 4, "pad_value"),
        ([1, 1], np.zeros(2, np.float32), 4, "pad_value"),
    ],
)
def test_bad_repeats_are_refused(dev, repeats, pad, capacity, message):
    with pytest.raises(sim.SimError, match=message):
        repeat_with_pad(dev.tensor([1, 2], np.float32), dev.tensor(repeats), dev.tensor(pad), capacity=capacity)


def test_empty_outputs_give_no_task(dev):
    x = dev.empty((0, 2), np.float16)
    with dev.profile() as profile:
        assert fill_window_cache(x, None, axis=1, cache_depth=3).shape == (0, 6)
        assert repeat_with_pad(x, dev.tensor(1), capacity=5).shape == (0, 5)
    assert profile.tasks == []


def test_repeats_are_read_at_launch(dev):
    executor = Executor(dev)
    counts = fill_window_cache(dev.tensor([3], np.int16), None, axis=0, cache_depth=2, executor=executor)
    y = repeat_with_pad(dev.tensor([5, 6], np.int32), counts, capacity=4, executor=executor)
    executor.launch()
    assert y.numpy().tolist() == [6, 6, 6, 0]

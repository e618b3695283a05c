"""Runs tensor-level calls on buffers that hold given values."""

import functools

import ml_dtypes
import numpy as np
import pytest

import ascend_sim as sim
from ascend_sim import kernel
from support.reference.repeats import MODELS, is_float, wide

A2, REGISTERS = "Ascend910B4", "Ascend950PR_9589"
FAMILIES = ["Ascend910A", "Ascend310P3", "Ascend310B1", A2, "Ascend910_9382", REGISTERS]
every_model = pytest.mark.parametrize("model", MODELS, ids=str)
every_family = pytest.mark.parametrize("soc", FAMILIES)


@functools.cache
def device(soc=A2, float_mode=None, threads=1):
    return sim.Device(soc, float_mode=float_mode, threads=threads)


def device_of(model):
    return device(model.soc, model.float_mode)


def flag(event, event_id=0):
    kernel.set_flag(event, event_id)
    kernel.wait_flag(event, event_id)


def in_ub(dev, body, *arrays, **options):
    """Call `body` on a buffer for each array, and return what the first then holds."""

    def run(*tensors):
        buffers = [kernel.alloc(tensor.dtype, tensor.size) for tensor in tensors]
        for buffer, tensor in zip(buffers, tensors, strict=True):
            kernel.data_copy(buffer, tensor, tensor.size)
        kernel.pipe_barrier("ALL")
        buffers[0].view(np.uint8).get_value(0)  # so that overwriting it draws no warning
        kernel.pipe_barrier("ALL")
        body(*buffers)
        kernel.pipe_barrier("ALL")
        kernel.data_copy(tensors[0], buffers[0], tensors[0].size)

    tensors = [dev.tensor(array) for array in arrays]
    dev.launch(run, 1, *tensors, **options)
    return tensors[0].numpy()


def call(soc, body, outs, *arrays, scratch=None, **options):
    """Run `body(*outs, *arrays[, scratch])` in UB with no automatic barriers. `outs` holds (dtype, count)."""

    def run(*tensors):
        buffers = [kernel.alloc(tensor.dtype, tensor.size) for tensor in tensors]
        for buffer, tensor in zip(buffers, tensors, strict=True):
            kernel.data_copy(buffer, tensor, tensor.size)
        kernel.pipe_barrier("ALL")
        for buffer in buffers:
            buffer.view(np.uint8).get_value(0)  # so that overwriting it draws no warning
        kernel.pipe_barrier("ALL")
        body(*buffers, *([] if scratch is None else [kernel.alloc(np.uint8, max(scratch, 32))[:scratch]]))
        kernel.pipe_barrier("ALL")
        for buffer, tensor in zip(buffers[: len(outs)], tensors, strict=False):
            kernel.data_copy(tensor, buffer, tensor.size)

    dev = device(soc)
    given = [np.ones(count, dtype) for dtype, count in outs] + [np.ravel(array) for array in arrays]
    tensors = [dev.tensor(np.concatenate([each, np.ones(-each.size % 32, each.dtype)])) for each in given]
    dev.launch(run, 1, *tensors, **{"auto_sync": False} | options)
    results = [tensor.numpy() for tensor in tensors]
    for result, (_, count) in zip(results, outs, strict=False):
        assert (result[count:] == 1).all(), "a routine wrote past its count"
    return [result[:count] for result, (_, count) in zip(results, outs, strict=False)]


def fault(dev, fn, *args, blocks=1, **options):
    with pytest.raises(sim.KernelError) as caught:
        dev.launch(fn, blocks, *args, **options)
    return caught.value


def samples(rng, dtype, count):
    """A mix of random bits, ordinary numbers and edge values, in whole 32-byte blocks."""
    count += 32 - count % 32
    values = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    if is_float(dtype):
        info = ml_dtypes.finfo(dtype)
        edges = np.array([0, -0.0, 1, np.inf, -np.inf, np.nan, info.max, info.min, info.smallest_subnormal], dtype)
        ordinary = rng.normal(0, 3, count).astype(dtype)
    else:
        edges = np.array([0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        ordinary = rng.integers(-9, 9, count).astype(dtype)
    kind = rng.integers(0, 4, count)
    values[kind < 2] = ordinary[kind < 2]
    values[kind == 2] = rng.choice(edges, count)[kind == 2]
    return values


def random_mask(rng, dtype):
    if rng.integers(2):
        return int(rng.integers(0, 256 // dtype.itemsize + 1))
    return [int(word) for word in rng.integers(0, 2**64, 2, np.uint64)]


def assert_same(got, expected, *context):
    """Assert equal bits, or NaN on both sides."""
    bits = f"u{got.dtype.itemsize}"
    differs = got.view(bits) != expected.view(bits)
    if is_float(got.dtype):
        differs &= ~(np.isnan(wide(got)) & np.isnan(wide(expected)))
    at = np.flatnonzero(differs)[:4]
    assert not at.size, f"{context} {got.dtype} at {at}: {got[at]} instead of {expected[at]}"

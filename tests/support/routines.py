"""Runs a library routine on buffers of the least sizes, with no synchronisation assumed."""

import warnings

import numpy as np

from ascend_sim import kernel
from support.kernel import device

P310, A2, REGISTERS = "Ascend310P3", "Ascend910B4", "Ascend950PR_9589"
UNTOUCHED = 0x5A


def blank(count, dtype):
    return np.full(count * np.dtype(dtype).itemsize, UNTOUCHED, np.uint8).view(dtype)


def padded(x, unit=None, fill=np.nan):
    """Pad the rows to whole blocks, or to `unit` elements, with a value that would spoil a result."""
    fill = fill if x.dtype.kind not in "iub" else 1
    return np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % (unit or 32 // x.itemsize))], constant_values=fill)


def run(soc, body, *arrays, scratch=None, keep=None):
    """Call `body` on a buffer for each array, and then `scratch` bytes. Return what the first `keep` buffers hold.

    The bytes that round a buffer up to whole blocks are returned too. With no `keep`, only the first is returned.
    """
    raw = [np.frombuffer(x.tobytes() + bytes([UNTOUCHED]) * (-x.nbytes % 32), np.uint8) for x in arrays]

    def launch(*tensors):
        buffers = [kernel.alloc(np.uint8, tensor.size) for tensor in tensors]
        space = [] if scratch is None else [kernel.alloc(np.uint8, max(scratch, 32))[:scratch]]
        for buffer, tensor in zip(buffers, tensors, strict=True):
            kernel.data_copy(buffer, tensor, tensor.size)
        kernel.pipe_barrier("ALL")
        for buffer in buffers:
            buffer.get_value(0)  # so that overwriting it draws no warning
        kernel.pipe_barrier("ALL")
        body(*(buffer.view(x.dtype) for buffer, x in zip(buffers, arrays, strict=True)), *space)
        kernel.pipe_barrier("ALL")
        for buffer, tensor in zip(buffers[: keep or 1], tensors, strict=False):
            kernel.data_copy(tensor, buffer, tensor.size)

    tensors = [device(soc).tensor(x) for x in raw]
    with warnings.catch_warnings():
        warnings.simplefilter("error", append=True)  # after a test's own filters
        device(soc).launch(launch, 1, *tensors, auto_sync=False)
    results = [tensor.numpy().view(x.dtype) for tensor, x in zip(tensors[: keep or 1], arrays, strict=False)]
    return results if keep else results[0]


def assert_holds(result, expected, **tolerance):
    """`result` starts with `expected`, and nothing after that was written."""
    expected = np.asarray(expected).ravel()
    if tolerance:
        np.testing.assert_allclose(result[: expected.size].astype(float), expected.astype(float), **tolerance)
    else:
        np.testing.assert_array_equal(result[: expected.size], expected.astype(result.dtype))
    assert (result[expected.size :].view(np.uint8) == UNTOUCHED).all()


def numbers(shape, dtype, low=-50, high=50, seed=0):
    """Whole numbers, so that sums are exact in any order and sorts have ties."""
    low = max(low, 0) if np.dtype(dtype).kind in "ub" else low
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)

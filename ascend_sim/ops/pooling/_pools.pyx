"""The loops of csrc/pooling/ over NumPy arrays, on the host's threads."""
from libc.stdint cimport int64_t, uint8_t

from ascend_sim.host._threads cimport ThreadPool, is_interrupted

import functools
import math

import numpy as np

from ascend_sim import dtypes

cdef extern from "pooling/axis.h" nogil:
    ctypedef int DTypeCode "asim_dtype"
    ctypedef struct Tap "asim_pool_tap"
    ctypedef struct PoolAxis "asim_pool_axis":
        void* to
        const void* source "from"
        int64_t inputs, outputs, inner, stride, tap_count
        const Tap* taps
        bint (*is_interrupted)() noexcept nogil
    ctypedef int (*Loop "asim_pool_loop")(const PoolAxis* axis, int64_t row, int64_t stop) noexcept nogil
    Loop asim_pool_loop_of(DTypeCode dtype)

cdef enum:
    ITEM_ELEMENTS = 1 << 13  # of the result, which stay in the cache from tap to tap
    ITEMS_PER_THREAD = 4  # less work is not worth sharing

cdef struct Run:
    PoolAxis axis
    Loop loop
    int64_t rows, item_rows


cdef int run_item(void* context, int64_t item, int worker) noexcept nogil:
    cdef Run* run = <Run*>context
    return run.loop(&run.axis, item * run.item_rows, min((item + 1) * run.item_rows, run.rows))


@functools.lru_cache(maxsize=64)
def _taps(axis):
    """The fields of `asim_pool_tap` for each tap that reads anything."""
    reached = map(axis.windows_of, range(axis.taps))
    rows = [(windows.start, windows.stop - windows.start, read.start) for windows, read in reached if windows.stop]
    return np.array(rows, np.int64).reshape(-1, 3)


def reduced(ThreadPool pool not None, values, int at, axis):
    """Reduce the windows along the axis `at`, tap by tap: floats to their sum, and integers to the largest."""
    cdef Run run
    run.loop = asim_pool_loop_of(dtypes.of(values.dtype).code)
    if run.loop == NULL or not values.dtype.isnative or at < 0 or values.shape[at] != axis.inputs:
        raise ValueError(f"cannot pool {axis} along the axis {at} of {values.dtype}{list(values.shape)}")
    before, after = values.shape[:at], values.shape[at + 1:]
    result = np.empty((*before, axis.outputs, *after), values.dtype)
    if not result.size:
        return result
    cdef const uint8_t[::1] source = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    cdef uint8_t[::1] to = result.reshape(-1).view(np.uint8)
    cdef const int64_t[:, ::1] taps = _taps(axis)
    run.axis.to, run.axis.tap_count, run.axis.is_interrupted = &to[0], taps.shape[0], is_interrupted
    if taps.shape[0]:
        run.axis.source, run.axis.taps = &source[0], <const Tap*>&taps[0, 0]
    else:
        run.axis.source = run.axis.taps = <const Tap*>&to[0]  # neither is read
    run.axis.inputs, run.axis.outputs, run.axis.inner = axis.inputs, axis.outputs, math.prod(after)
    run.axis.stride = min(axis.stride, axis.inputs)  # with a longer one, a tap is inside for one window
    run.rows, run.item_rows = math.prod(before), 1 + ITEM_ELEMENTS // (run.axis.outputs * run.axis.inner)
    cdef int64_t items = (run.rows + run.item_rows - 1) // run.item_rows
    with nogil:
        pool.run(run_item, &run, items, min(1 + items // ITEMS_PER_THREAD, pool.threads))
    return result

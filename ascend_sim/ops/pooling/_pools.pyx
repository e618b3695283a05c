"""Pools and resampling as passes along the axes of dense arrays, with the loops of csrc/pooling/."""
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t, uint8_t

from ascend_sim.host._routines cimport DONE, Routine
from ascend_sim.host._shares cimport run_in_shares
from ascend_sim.host._threads cimport ThreadPool, is_interrupted
from ascend_sim.isa._lane_loops cimport note_overflows, take_overflows

import functools
import math

import numpy as np

from ascend_sim import dtypes
from ascend_sim.host import memory
from ascend_sim.isa import _lane_loops

cdef extern from "pooling/planes.h" nogil:
    """
    typedef _Atomic unsigned SharedFlags;
    #define raise_flags(to, flags) (*(to) |= (flags))
    """
    ctypedef unsigned SharedFlags
    ctypedef int DTypeCode "asim_dtype"
    ctypedef enum Form "asim_pool_form":
        ASIM_AS_STORED, ASIM_AS_KEYS, ASIM_AS_FLOAT32
    ctypedef struct ArrayLoops "asim_array_loops"
    ctypedef struct Tap "asim_pool_tap"
    ctypedef struct PoolAxis "asim_pool_axis":
        int64_t inputs, outputs, inner, stride, tap_count
        const Tap* taps
        const int64_t* positions
        const float* weights
        bint (*is_interrupted)() noexcept nogil
    ctypedef int (*Loop "asim_pool_loop")(const PoolAxis* axis, int64_t rows) noexcept nogil
    ctypedef struct Pass "asim_pool_pass":
        PoolAxis axis
        Loop loop
        int64_t rows
    ctypedef struct Planes "asim_planes":
        const Pass* passes
        int pass_count
        Form form
        DTypeCode from_dtype, to_dtype
        int from_size, to_size
        int64_t inputs, outputs, widest
        const float* divisors
        const ArrayLoops* arrays
        bint saturate
    void raise_flags(SharedFlags* to, unsigned flags)
    Loop asim_pool_loop_of(DTypeCode dtype, bint by_windows)
    int asim_resample(const PoolAxis* axis, int64_t rows) noexcept
    int asim_run_planes(const Planes* planes, char* to, const char* source, int64_t first, int64_t count)

cdef enum:
    ITEM_ELEMENTS = 1 << 13  # which stay in the cache from pass to pass
    ITEMS_PER_THREAD = 2  # less work is not worth sharing

cdef struct Run:
    const Planes* planes
    uint8_t** data
    int64_t count, at_once
    SharedFlags overflows, failures


cdef int run_item(void* context, int64_t item, int worker) noexcept nogil:
    cdef Run* run = <Run*>context
    cdef int64_t first = item * run.at_once, count = min(run.at_once, run.count - first)
    cdef int status = asim_run_planes(run.planes, <char*>run.data[0], <const char*>run.data[1], first, count)
    cdef unsigned overflows = take_overflows()
    if overflows or status:
        raise_flags(&run.overflows, overflows)
        raise_flags(&run.failures, status < 0)
    return status


@functools.lru_cache(maxsize=64)
def _taps(axis, bint by_windows):
    """The fields of `asim_pool_tap` for each tap, or each window, that reads anything."""
    reached = map(axis.taps_of, range(axis.outputs)) if by_windows else map(axis.windows_of, range(axis.taps))
    rows = [(at if by_windows else run.start, run.stop - run.start, read.start)
            for at, (run, read) in enumerate(reached) if run.stop]
    return np.array(rows, np.int64).reshape(-1, 3)


cdef class Passes(Routine):
    """Its operands are the dense result and input. Only their axes from `first_axis` on change."""

    cdef Planes planes
    cdef ThreadPool pool
    cdef int first_axis
    cdef int64_t count
    cdef list shape, tables

    def __dealloc__(self):
        PyMem_Free(<void*>self.planes.passes)

    cdef begin(self, ThreadPool pool, source, to, shape, int first_axis, int passes, Form form):
        cdef Planes* planes = &self.planes
        if passes < 1 or not 0 <= first_axis <= len(shape):
            raise ValueError(f"{passes} passes cannot start from the axis {first_axis} of {shape}")
        self.pool, self.operands, self.shape, self.tables, self.first_axis = pool, 2, list(shape), [], first_axis
        self.count = math.prod(shape[:first_axis])
        planes.inputs = planes.widest = math.prod(shape[first_axis:])
        planes.form, planes.from_dtype, planes.to_dtype = form, source.code, to.code
        planes.from_size, planes.to_size = source.nbytes(1), to.nbytes(1)
        planes.arrays = <const ArrayLoops*><size_t>_lane_loops.ARRAY_LOOPS[_lane_loops.LEVEL]
        planes.passes = <Pass*>PyMem_Calloc(passes, sizeof(Pass))
        if planes.passes == NULL:
            raise MemoryError

    cdef PoolAxis* add(self, Loop loop, int at, int64_t outputs) except NULL:
        cdef Planes* planes = &self.planes
        cdef Pass* to = <Pass*>planes.passes + planes.pass_count
        to.loop, to.rows, to.axis.is_interrupted = loop, math.prod(self.shape[self.first_axis:at]), is_interrupted
        to.axis.inputs, to.axis.outputs, to.axis.inner = self.shape[at], outputs, math.prod(self.shape[at + 1:])
        self.shape[at] = outputs
        elements = math.prod(self.shape[self.first_axis:])
        memory.require(2 * max(planes.from_size, 4) * min(self.count, self.pool.threads) * elements, "a plane")
        planes.outputs = elements
        planes.widest, planes.pass_count = max(planes.widest, planes.outputs), planes.pass_count + 1
        return &to.axis

    cdef const void* kept(self, array, dtype) except NULL:
        self.tables.append(np.ascontiguousarray(array, dtype))
        return <const void*><size_t>self.tables[len(self.tables) - 1].ctypes.data

    cdef int run(self, uint8_t** data) except -1:
        cdef Run run
        if not (self.count and self.planes.outputs):
            return DONE
        run.planes, run.data, run.count, run.overflows, run.failures = &self.planes, data, self.count, 0, 0
        run.at_once = max(ITEM_ELEMENTS // self.planes.widest, 1)
        cdef int64_t items = (run.count + run.at_once - 1) // run.at_once
        cdef int64_t paying = run.count * self.planes.widest // (<int>ITEM_ELEMENTS * <int>ITEMS_PER_THREAD)
        with nogil:
            run_in_shares(self.pool, run_item, &run, items, min(paying, self.pool.threads))
        note_overflows(run.overflows)
        if run.failures:
            raise MemoryError("there is no room for the planes between two passes")
        return DONE


cdef class Pool(Passes):
    """Reduces windows along successive `axes` from `first_axis` on, ignoring the padding.

    It finds their largest element, or it `sums` floats tap by tap. With `divisors`, one for each result of a plane,
    floats of up to 32 bits are summed and divided in float32, and rounded once.
    """

    def __cinit__(self, ThreadPool pool not None, dtype, shape, int first_axis, axes, *, bint sums=False, divisors=None,
                  bint saturating=False):
        cdef Form form = ASIM_AS_KEYS if dtype.kind == "float" and not sums else ASIM_AS_STORED
        cdef PoolAxis* to
        working = dtypes.of(f"int{dtype.bits}") if form == ASIM_AS_KEYS else dtype
        if divisors is not None:
            form, working = ASIM_AS_FLOAT32, dtypes.FLOAT32 if sums and dtype in dtypes.WORKING_FLOATS else dtypes.BOOL
        if asim_pool_loop_of(working.code, False) == NULL or sums != (working.kind == "float"):
            raise ValueError(f"there is no such pool of {dtype}")
        if tuple([axis.inputs for axis in axes]) != tuple(shape[first_axis:first_axis + len(axes)]):
            raise ValueError(f"cannot pool {axes} from the axis {first_axis} of {list(shape)}")
        self.begin(pool, dtype, dtype, shape, first_axis, len(axes), form)
        for at, axis in enumerate(axes, first_axis):
            by_windows = not sums and axis.taps > axis.outputs
            to, taps = self.add(asim_pool_loop_of(working.code, by_windows), at, axis.outputs), _taps(axis, by_windows)
            to.taps, to.tap_count = <const Tap*>self.kept(taps, np.int64), len(taps)
            # With a longer step, an entry has one position.
            to.stride = min(axis.dilation if by_windows else axis.stride, axis.inputs)
        if divisors is not None:
            self.planes.divisors = <const float*>self.kept(divisors.reshape(self.planes.outputs), np.float32)
            self.planes.saturate = saturating


cdef class Resampler(Passes):
    """Resamples floats of up to 32 bits in float32, and rounds once.

    A pass is an axis, and positions and weights with the axes (tap, output). Without weights it copies its one tap.
    A position outside the axis reads the nearest end.
    """

    def __cinit__(self, ThreadPool pool not None, source, to, shape, passes, *, bint saturating=False):
        cdef PoolAxis* axis
        if source not in dtypes.WORKING_FLOATS or to not in dtypes.WORKING_FLOATS or 0 in shape:
            raise ValueError(f"cannot resample {source}{list(shape)} to {to}")
        self.begin(pool, source, to, shape, min([each[0] for each in passes], default=0), len(passes), ASIM_AS_FLOAT32)
        self.planes.saturate = saturating
        for at, positions, weights in passes:
            is_weighted = weights is not None and weights.shape == positions.shape and len(weights) % 2 == 0
            if not (len(positions) == 1 if weights is None else is_weighted and len(weights)):
                raise ValueError("a pass needs one tap, or an even number with a weight for each position")
            axis = self.add(asim_resample, at, positions.shape[1])
            axis.positions = <const int64_t*>self.kept(positions.clip(0, axis.inputs - 1), np.int64)
            axis.tap_count = len(positions)
            if weights is not None:
                axis.weights = <const float*>self.kept(weights, np.float32)

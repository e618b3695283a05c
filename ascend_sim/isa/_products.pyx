"""The matrix product of csrc/product/, for Mmad and over NumPy arrays, run without the GIL."""
cimport cython
from cpython.buffer cimport PyBUF_STRIDED_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport uintptr_t

from ascend_sim.host._routines cimport DONE, Routine
from ascend_sim.host._shares cimport run_in_shares
from ascend_sim.host._threads cimport ThreadPool, is_interrupted
from ascend_sim.isa._lane_loops cimport note_overflows

import math

from ascend_sim import dtypes
from ascend_sim.isa import _lane_loops

cdef extern from "product/job.h" nogil:
    """
    typedef _Atomic unsigned SharedFlags;
    #define raise_flags(to, flags) (*(to) |= (flags))
    """
    enum:
        ASIM_JOB_OUT, ASIM_JOB_A, ASIM_JOB_B, ASIM_JOB_BIAS, ASIM_JOB_A_ZERO, ASIM_JOB_B_ZERO, ASIM_JOB_ADDEND
        ASIM_JOB_STORED, ASIM_JOB_STACKS, ASIM_MAX_AXES, ASIM_MAX_DIRECT_TERMS
    ctypedef unsigned SharedFlags
    ctypedef int DTypeCode "asim_dtype"
    ctypedef struct Loops "asim_product_loops"
    ctypedef struct Axes "asim_axes":
        int count
        const int64_t* lengths
        const int64_t* strides
    ctypedef struct Matrix "asim_matrix":
        const void* data
        DTypeCode dtype
        Axes across, depth
    ctypedef struct WindowAxis "asim_window_axis":
        int64_t inputs, outputs, taps, stride, dilation, pad, pitch
    ctypedef struct Windows "asim_windows":
        int rank
        const WindowAxis* axes
        int64_t taps, channel_pitch, size, filters, group_pitch
    ctypedef struct Product "asim_product":
        int64_t m, n, k
        Windows windows
        int hf32_bits
        DTypeCode c_dtype
    ctypedef struct Stack "asim_stack":
        Matrix matrix
        Axes batch
        int size
    ctypedef struct Step "asim_step":
        Stack scale, shift
        float adds, low, high
        bint rounds, stores
    ctypedef struct JobState "asim_job":
        const Loops* loops
        bint (*is_interrupted)() noexcept nogil
        Product product
        int64_t batch
        Stack* stacks
        const Step* steps
        int step_count
        bint saturate
    void raise_flags(SharedFlags* to, unsigned flags)
    const Loops* asim_product_level(const char* level)
    int64_t asim_cut_job(JobState* job, int* threads)
    int asim_run_item(const JobState* job, int64_t item, unsigned* overflows)
    int asim_mmad(const Loops* loops, const Mmad* operands)

cdef enum:
    FEW_COLUMNS = 8  # which would not fill a vector
    INDICES = 3  # an array's batch, and the two of its matrices

cdef struct Run:
    JobState job
    SharedFlags overflows, failures

MAX_REACH = 1 << 61  # of a window's axis, with its padding
MAX_GROUPED_TERMS = ASIM_MAX_DIRECT_TERMS
ZZ, NZ, VECTOR = ASIM_ZZ, ASIM_NZ, ASIM_VECTOR

cdef dict LOOPS = {level: <size_t>asim_product_level(level) for level in _lane_loops.LEVELS}
cdef const Loops* CHOSEN = loops_at(None)
cdef tuple BYTES = dtypes.named("int8 uint8")
cdef tuple RESCALED = (*BYTES, *dtypes.WORKING_FLOATS)
# The types that each array may have, in the order of ASIM_JOB_OUT and the rest, by the type of the sums.
cdef dict TYPES_BY_SUM = {
    dtypes.FLOAT32: [dtypes.WORKING_FLOATS] * 4,
    dtypes.INT32: [(dtypes.INT32, *RESCALED), BYTES, BYTES, (dtypes.INT32,), BYTES, BYTES, RESCALED, RESCALED],
    dtypes.FLOAT64: [(dtypes.FLOAT64,)] * 4,
    dtypes.INT64: [(dtypes.INT64,)] * 4,
}


cdef const Loops* loops_at(str level) except NULL:
    return <const Loops*><size_t>LOOPS[level or _lane_loops.LEVEL]


cdef int mmad(const Mmad* operands) noexcept nogil:
    return asim_mmad(CHOSEN, operands)


cdef int run_item(void* context, int64_t item, int worker) noexcept nogil:
    cdef Run* run = <Run*>context
    cdef unsigned overflows = 0
    cdef int status = asim_run_item(&run.job, item, &overflows)
    if overflows or status:
        raise_flags(&run.overflows, overflows)
        raise_flags(&run.failures, status < 0)
    return status


cdef uintptr_t address_of(array) except? 0:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDED_RO)
    cdef uintptr_t address = <uintptr_t>view.buf
    PyBuffer_Release(&view)
    return address


cdef sum_type(list arrays):
    """Check the arrays' types, and return that of the sums."""
    out, a = arrays[0], dtypes.of(arrays[1].dtype)
    sums = dtypes.INT32 if a in BYTES else dtypes.FLOAT32 if a in dtypes.WORKING_FLOATS else a
    cdef list allowed = TYPES_BY_SUM.get(sums, [])
    for at, array in enumerate(arrays):
        if array is None:
            continue
        if at >= len(allowed) or not array.dtype.isnative or dtypes.of(array.dtype) not in allowed[at]:
            raise ValueError(f"products of {a} cannot be summed in {out.dtype}, with an array of {array.dtype}")
    return sums


@cython.final
cdef class Job:
    """out[..., i, j] = bias[..., i, j] + the sum over p of a[..., i, p] * b[..., j, p], rounded once.

    The arrays may have any strides, and the operands' batch axes broadcast. p may span several axes, i `row_axes` and
    j `column_axes`. The bias has the shape of `out`, and is broadcast along i or j.

    With `windows`, an `Axis` for each axis of j, `b` is a convolution's input with the axes (*batch, channel,
    *position), and p is a channel and a tap. If `is_grouped`, the one batch axis is summed with i, without packing.

    8-bit operands may have zero points, which have their shapes and are broadcast along p. Windows take only one.
    Their sums are exact, and saturate to int32. `steps` then take them to the type of `out`. Each is a `Step` of
    ops/cube with its scale and its shift. Those, `addend` and `stored` are None or have the shape of `out`.

    The job keeps the steps. Of other arrays it keeps only addresses, so its caller keeps them alive, or says in `run`
    how far they have moved.
    """

    cdef JobState job
    cdef int64_t* axes  # pairs of lengths and strides, for every index of every array
    cdef WindowAxis[<int>ASIM_MAX_AXES] window_axes
    cdef Py_ssize_t used
    cdef bint is_swapped
    cdef tuple steps

    def __cinit__(self, out, a, b, bias=None, a_zero=None, b_zero=None, addend=None, stored=None, *, steps=(),
                  int row_axes=1, int column_axes=1, windows=None, bint is_grouped=False, int hf32_bits=0,
                  bint saturating=False, str level=None):
        cdef JobState* job = &self.job
        cdef Product* product = &job.product
        cdef Stack* stacks = job.stacks
        cdef int first_column = out.ndim - column_axes, batch_axes = first_column - row_axes - is_grouped
        cdef list arrays = [out, a, b, bias, a_zero, b_zero, addend, stored]
        if min(batch_axes + 1, row_axes, column_axes, a.ndim - first_column, b.ndim - batch_axes - column_axes) < 1:
            raise ValueError("an operand needs the batch axes of the sums, and then at least one axis for each index")
        if max(out.ndim, a.ndim, b.ndim) > ASIM_MAX_AXES:
            raise ValueError(f"an array may have {ASIM_MAX_AXES} axes")
        if not out.flags.writeable or stored is not None and not stored.flags.writeable:
            raise ValueError("a result must be an array that can be written")
        if not 0 <= hf32_bits < 23:
            raise ValueError(f"float32 cannot be rounded to {hf32_bits} mantissa bits")
        product.c_dtype, product.hf32_bits, self.steps = sum_type(arrays).code, hf32_bits, tuple(steps)
        job.loops, job.is_interrupted, job.saturate = loops_at(level), is_interrupted, saturating
        batch, rows, columns = out.shape[:batch_axes], out.shape[batch_axes:first_column], out.shape[first_column:]
        job.batch, product.m, product.n = math.prod(batch), math.prod(rows), math.prod(columns)
        self.is_swapped = product.n < min(product.m, FEW_COLUMNS) and windows is None  # vectors run along a row

        cdef Py_ssize_t count = sum([array is not None for array in arrays]) + 2 * len(self.steps)
        self.axes = <int64_t*>PyMem_Calloc(count * (max(out.ndim, a.ndim, b.ndim) + INDICES), 2 * sizeof(int64_t))
        job.steps = <Step*>PyMem_Calloc(len(self.steps) + 1, sizeof(Step))
        if self.axes == NULL or job.steps == NULL:
            raise MemoryError
        for at in (ASIM_JOB_OUT, ASIM_JOB_BIAS, ASIM_JOB_ADDEND, ASIM_JOB_STORED):
            self.describe_like(&stacks[<int>at], arrays[at], out, batch, rows)
        self.describe_steps(out, batch, rows)
        product.k = self.describe(&stacks[<int>ASIM_JOB_A], a, batch, rows)
        self.describe_zero(&stacks[<int>ASIM_JOB_A_ZERO], a_zero, a, batch, rows)
        if windows is None and not is_grouped:
            depth = self.describe(&stacks[<int>ASIM_JOB_B], b, batch, columns)
            self.describe_zero(&stacks[<int>ASIM_JOB_B_ZERO], b_zero, b, batch, columns)
        else:
            depth = self.describe_windows(b, windows, batch, rows[:is_grouped], columns)
            self.describe_zero(&stacks[<int>ASIM_JOB_B_ZERO], b_zero, b, batch, ())
        if depth != product.k:
            raise ValueError(f"operands of the shapes {a.shape} and {b.shape} differ in depth")
        cdef Matrix start = stacks[<int>ASIM_JOB_BIAS].matrix
        if start.data and not (is_constant(start.depth) or is_constant(start.across) and not is_grouped):
            raise ValueError("a bias must be broadcast along the columns of the sums, or if not grouped their rows")
        if is_grouped and depth:
            if b.itemsize > 4 or a.dtype != b.dtype and b.itemsize > 1 or depth > MAX_GROUPED_TERMS:
                raise ValueError(f"groups take up to {MAX_GROUPED_TERMS} terms, of one type of up to 32 bits")
            product.windows.filters = math.prod(rows[1:])
        if self.is_swapped:
            product.m, product.n = product.n, product.m

    def __dealloc__(self):
        PyMem_Free(self.axes)
        PyMem_Free(<void*>self.job.steps)

    cdef Axes joined(self, shape, byte_strides, int64_t itemsize) except *:
        """Describe these axes of an array as one index, with as few axes as possible."""
        cdef Py_ssize_t room = len(shape) + 1
        cdef int64_t* lengths = &self.axes[self.used]
        cdef int64_t* strides = lengths + room
        cdef int64_t length, stride
        cdef Axes axes
        cdef int last = 0
        lengths[0], strides[0] = 1, 0
        for length, stride in zip(shape, byte_strides):
            if length == 1:
                continue
            stride //= itemsize
            if lengths[last] != 1 and strides[last] != stride * length:
                last += 1
                lengths[last] = 1
            lengths[last] *= length
            strides[last] = stride
        self.used += 2 * room
        axes.count, axes.lengths, axes.strides = last + 1, lengths, strides
        return axes

    cdef describe(self, Stack* to, array, tuple batch, tuple across):
        """Check an array's axes against those of the sums, and return the length of its last index."""
        cdef int start = len(batch), stop = start + len(across)
        shape, strides, itemsize = array.shape, array.strides, array.itemsize
        if shape[start:stop] != across or any([own not in (1, length) for own, length in zip(shape, batch)]):
            raise ValueError(f"an operand of the shape {shape} cannot give sums with the axes {batch + across}")
        to.matrix.data, to.matrix.dtype, to.size = <void*>address_of(array), dtypes.of(array.dtype).code, itemsize
        batch_strides = [stride if length > 1 else 0 for length, stride in zip(shape, strides)]
        to.batch = self.joined(batch, batch_strides, itemsize)
        to.matrix.across = self.joined(across, strides[start:stop], itemsize)
        to.matrix.depth = self.joined(shape[stop:], strides[stop:], itemsize)
        return math.prod(shape[stop:])

    cdef describe_like(self, Stack* to, array, out, tuple batch, tuple rows):
        if array is None:
            return
        if array.shape != out.shape:
            raise ValueError(f"an array of the shape {array.shape} does not go with sums of the shape {out.shape}")
        self.describe(to, array, batch, rows)
        cdef Axes across = to.matrix.across
        if self.is_swapped:
            to.matrix.across = to.matrix.depth
            to.matrix.depth = across

    cdef describe_zero(self, Stack* to, zero, operand, tuple batch, tuple across):
        if zero is None or not operand.size:
            return
        if zero.shape == operand.shape:
            self.describe(to, zero, batch, across)
        if not (to.matrix.data and is_constant(to.matrix.depth)):
            raise ValueError("a zero point needs the shape of its operand, and must be broadcast along the terms")

    cdef describe_steps(self, out, tuple batch, tuple rows):
        cdef Step* to = <Step*>self.job.steps
        if self.steps and (self.job.product.c_dtype != dtypes.INT32.code or dtypes.of(out.dtype) not in RESCALED):
            raise ValueError("steps take the sums of 8-bit operands to floats or to 8 bits")
        for step, scale, shift in self.steps:
            if any([factor is not None and factor.dtype != dtypes.FLOAT32.numpy for factor in (scale, shift)]):
                raise ValueError("a step's scale and shift must be float32")
            self.describe_like(&to.scale, scale, out, batch, rows)
            self.describe_like(&to.shift, shift, out, batch, rows)
            to.rounds, to.adds, to.stores = step.rounds, step.adds, step.stores
            clips = step.low > -math.inf or step.high < math.inf
            to.low, to.high = (step.low, step.high) if clips else (-math.inf, math.inf)
            to += 1
        self.job.step_count = len(self.steps)

    cdef describe_windows(self, b, windows, tuple batch, tuple groups, tuple columns):
        """Describe a convolution's input, and return its number of terms. `groups` is empty unless they are summed."""
        cdef Windows* w = &self.job.product.windows
        cdef WindowAxis* to
        cdef int at, channel = len(batch) + len(groups)
        if [(axis.inputs, axis.outputs) for axis in windows] != list(zip(b.shape[channel + 1:], columns, strict=True)):
            raise ValueError(f"the windows do not lead from the shape {b.shape} to {columns}")
        if min(b.strides) < 0 or b.dtype.kind == "i" and b.itemsize > 1:
            raise ValueError("windows cannot read wide integers, or an array with a negative stride")
        self.describe(&self.job.stacks[<int>ASIM_JOB_B], b, batch, groups)
        pitches = [stride // b.itemsize for stride in b.strides]
        for at, axis in enumerate(windows):
            stride, dilation = axis.stride if axis.outputs > 1 else 1, axis.dilation if axis.taps > 1 else 1
            reach = axis.outputs * stride + axis.taps * dilation + abs(axis.pad)
            if min(stride, dilation, axis.taps + 1) < 1:
                raise ValueError(f"{axis} is not an axis of windows")
            if reach > MAX_REACH:
                raise MemoryError(f"with their padding, its windows cover {reach} positions")
            if at and axis.inputs == axis.outputs == axis.taps == 1 and not axis.pad:
                continue  # vectors run along the last axis, so it must not be one that only pads the rank
            to = &self.window_axes[w.rank]
            w.rank += 1
            to.inputs, to.outputs, to.taps, to.pad = axis.inputs, axis.outputs, axis.taps, axis.pad
            to.stride, to.dilation, to.pitch = stride, dilation, pitches[channel + 1 + at]
        w.axes, w.taps = self.window_axes, math.prod([axis.taps for axis in windows])
        w.size = 1 + sum([(length - 1) * pitch for length, pitch in zip(b.shape, pitches)]) if b.size else 0
        w.channel_pitch, w.group_pitch = pitches[channel], pitches[channel - 1] if groups else 0
        return b.shape[channel] * <object>w.taps

    def run(self, ThreadPool pool=None, *distances):
        """Compute it, on the pool's threads if given. Each array lies so many bytes beyond where it was."""
        cdef int64_t[<int>ASIM_JOB_STACKS] moves = (distances + (0,) * ASIM_JOB_STACKS)[:ASIM_JOB_STACKS]
        self.compute(pool, moves)

    cdef int compute(self, ThreadPool pool, const int64_t* distances) except -1:
        cdef Run run
        cdef Stack* stacks = run.job.stacks
        cdef int at, threads = 1 if pool is None else pool.threads
        cdef int64_t items
        run.job, run.overflows, run.failures = self.job, 0, 0
        if not (run.job.batch and run.job.product.m and run.job.product.n):
            return 0
        for at in range(<int>ASIM_JOB_STACKS):
            if stacks[at].matrix.data:
                stacks[at].matrix.data = <const void*>(<uintptr_t>stacks[at].matrix.data + <uintptr_t>distances[at])
        if self.is_swapped:
            swap(&stacks[<int>ASIM_JOB_A], &stacks[<int>ASIM_JOB_B])
            swap(&stacks[<int>ASIM_JOB_A_ZERO], &stacks[<int>ASIM_JOB_B_ZERO])
        items = asim_cut_job(&run.job, &threads)
        with nogil:
            run_in_shares(pool, run_item, &run, items, threads)
        note_overflows(run.overflows)
        if run.failures:
            raise MemoryError("there is no room for a product's packed operands")
        return 0


cdef bint is_constant(Axes axes) noexcept:
    return axes.count == 1 and not axes.strides[0]


cdef void swap(Stack* first, Stack* second) noexcept:
    cdef Stack was = first[0]
    first[0] = second[0]
    second[0] = was


cdef const uint8_t* start_of(const uint8_t[::1] raw):
    if raw is None:
        return NULL
    return &raw[0]


def run_mmad(uint8_t[::1] c, a, b, sizes, types, int a_layout, *, bint k_aligned=False, bint accumulate=False,
             bias=None, bint saturate=False, int hf32_bits=0, bint hf32_ties_away=False, a_scales=None, b_scales=None,
             sparse_index=None, str level=None):
    """Run `mmad` on arrays of bytes at any SIMD level, for tests and benchmarks. Like `mmad`, it checks nothing.

    `sizes` are m, n and k, and `types` those of A, B and C.
    """
    cdef Mmad op
    op.m, op.n, op.k = sizes
    op.a_dtype, op.b_dtype, op.c_dtype = [dtype.code for dtype in types]
    op.a, op.b, op.c, op.bias = start_of(a), start_of(b), &c[0], start_of(bias)
    op.a_layout, op.k_aligned, op.accumulate, op.saturate = a_layout, k_aligned, accumulate, saturate
    op.hf32_bits, op.hf32_ties_away = hf32_bits, hf32_ties_away
    op.a_scales, op.b_scales, op.sparse_index = start_of(a_scales), start_of(b_scales), start_of(sparse_index)
    if asim_mmad(loops_at(level), &op):
        raise MemoryError("there is no room for a product's packed operands")


cdef class Jobs(Routine):
    """Runs the jobs of one task. They were described while their eight arrays lay at `origins`."""

    cdef list jobs
    cdef ThreadPool pool
    cdef int64_t[<int>ASIM_JOB_STACKS] origins

    def __cinit__(self, list jobs not None, ThreadPool pool not None, origins):
        self.jobs, self.pool, self.operands, self.origins = jobs, pool, ASIM_JOB_STACKS, origins

    cdef int run(self, uint8_t** data) except -1:
        cdef int64_t[<int>ASIM_JOB_STACKS] distances
        cdef int at
        for at in range(<int>ASIM_JOB_STACKS):
            distances[at] = <int64_t>data[at] - self.origins[at]
        for job in self.jobs:
            (<Job?>job).compute(self.pool, distances)
        return DONE

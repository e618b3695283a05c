"""The matrix product of csrc/product/, for Mmad and over NumPy arrays, run without the GIL."""
cimport cython
from cpython.buffer cimport PyBUF_STRIDED_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uintptr_t

from ascend_sim.host._routines cimport DONE, Routine
from ascend_sim.host._threads cimport ThreadPool, is_interrupted, raise_interrupt
from ascend_sim.isa._lane_loops cimport note_overflows, take_overflows

import math

from ascend_sim import dtypes
from ascend_sim.isa import _lane_loops

cdef extern from "product/job.h" nogil:
    """
    typedef _Atomic unsigned SharedFlags;
    #define raise_flags(to, flags) (*(to) |= (flags))
    """
    enum:
        ASIM_JOB_A, ASIM_JOB_B, ASIM_JOB_BIAS, ASIM_JOB_OUT, ASIM_JOB_ARRAYS
    ctypedef unsigned SharedFlags
    ctypedef int DTypeCode "asim_dtype"
    ctypedef struct Loops "asim_product_loops"
    ctypedef struct ArrayLoops "asim_array_loops"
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
        int64_t m, n, k, first
        Matrix a, b
        Windows windows
        int hf32_bits
        DTypeCode c_dtype
    ctypedef struct JobState "asim_job":
        const Loops* loops
        const ArrayLoops* arrays
        bint (*is_interrupted)() noexcept nogil
        Product product
        Matrix bias, out
        bint saturate
        int64_t batch
        Axes batch_axes[4]
    void raise_flags(SharedFlags* to, unsigned flags)
    const Loops* asim_product_level(const char* level)
    int64_t asim_cut_job(JobState* job, int* threads)
    int asim_run_item(const JobState* job, int64_t item)
    int asim_mmad(const Loops* loops, const Mmad* operands)

cdef enum:
    MAX_AXES = 32  # of an array
    FEW_COLUMNS = 8  # which would not fill a vector
    INDICES = 3  # an array's batch, and the two of its matrices

cdef struct Run:
    JobState job
    SharedFlags overflows, failures

MAX_REACH = 1 << 61  # of a window's axis, with its padding
ZZ, NZ, VECTOR = ASIM_ZZ, ASIM_NZ, ASIM_VECTOR

cdef dict LOOPS = {level: <size_t>asim_product_level(level) for level in _lane_loops.LEVELS}
cdef const Loops* CHOSEN = loops_at(None)
cdef dict OPERANDS_BY_SUM = {
    dtypes.FLOAT32: dtypes.WORKING_FLOATS,
    dtypes.INT32: dtypes.named("int8 uint8 float32"),
    dtypes.FLOAT64: (dtypes.FLOAT64,),
    dtypes.INT64: (dtypes.INT64,),
}


cdef const Loops* loops_at(str level) except NULL:
    return <const Loops*><size_t>LOOPS[level or _lane_loops.LEVEL]


cdef int mmad(const Mmad* operands) noexcept nogil:
    return asim_mmad(CHOSEN, operands)


cdef int run_item(void* context, int64_t item, int worker) noexcept nogil:
    cdef Run* run = <Run*>context
    cdef int status = asim_run_item(&run.job, item)
    raise_flags(&run.overflows, take_overflows())
    raise_flags(&run.failures, status < 0)
    return status


cdef uintptr_t address_of(array) except? 0:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDED_RO)
    cdef uintptr_t address = <uintptr_t>view.buf
    PyBuffer_Release(&view)
    return address


cdef const void* moved(const void* data, int64_t distance) noexcept:
    return <const void*>(<uintptr_t>data + <uintptr_t>distance)


cdef sum_type(out, a, b, bias):
    """Check the arrays' types, and return that of the sums."""
    cdef list arrays = [out, a, b] if bias is None else [out, a, b, bias]
    types = [dtypes.of(array.dtype) for array in arrays]
    sums = dtypes.FLOAT32 if types[0] in dtypes.WORKING_FLOATS else types[0]
    allowed = OPERANDS_BY_SUM.get(sums, ())
    for array, dtype in zip(arrays[1:], types[1:]):
        if dtype not in allowed or not (array.dtype.isnative and out.dtype.isnative):
            raise ValueError(f"products of {array.dtype} cannot be summed in {out.dtype}")
    if bias is not None and sums is dtypes.INT32:
        raise ValueError("sums of int32 take no bias")
    return sums


@cython.final
cdef class Job:
    """out[..., i, j] = bias[..., i, j] + the sum over p in `terms` of a[..., i, p] * b[..., j, p], rounded once.

    The arrays may have any strides, and the operands' batch axes broadcast. p may span several axes, and j
    `column_axes`. The bias has the shape of `out`, and is broadcast along i or j.

    With `windows`, an `Axis` for each axis of j, `b` is a convolution's input with the axes (*batch, channel,
    *position), and p is a channel and a tap. If `is_grouped`, the one batch axis is summed with i, without packing.

    The job keeps addresses and not arrays. Its caller keeps them alive, or says in `run` how far they have moved.
    """

    cdef JobState job
    cdef int64_t[<int>ASIM_JOB_ARRAYS * (<int>MAX_AXES + <int>INDICES)] lengths, strides
    cdef WindowAxis[<int>MAX_AXES] window_axes
    cdef int used
    cdef bint is_swapped

    def __init__(self, out, a, b, bias=None, *, slice terms=slice(None), int column_axes=1, windows=None,
                 bint is_grouped=False, int hf32_bits=0, bint saturating=False, str level=None):
        cdef JobState* job = &self.job
        cdef Product* product = &job.product
        cdef int first_column = out.ndim - column_axes, batch_axes = first_column - 1 - is_grouped
        if batch_axes < 0 or column_axes < 1 or a.ndim <= first_column or b.ndim <= first_column - 1 + column_axes:
            raise ValueError("an operand needs the batch axes of the sums, and then at least one axis for each index")
        if max(out.ndim, a.ndim, b.ndim) > MAX_AXES or not out.flags.writeable:
            raise ValueError(f"an array may have {MAX_AXES} axes, and the result must be one that can be written")
        if not 0 <= hf32_bits < 23:
            raise ValueError(f"float32 cannot be rounded to {hf32_bits} mantissa bits")
        self.used, product.c_dtype, product.hf32_bits = 0, sum_type(out, a, b, bias).code, hf32_bits
        job.loops, job.is_interrupted, job.saturate = loops_at(level), is_interrupted, saturating
        job.arrays = <const ArrayLoops*><size_t>_lane_loops.ARRAY_LOOPS[level or _lane_loops.LEVEL]
        batch, rows, columns = out.shape[:batch_axes], out.shape[batch_axes:first_column], out.shape[first_column:]
        job.batch, product.m, product.n = math.prod(batch), math.prod(rows), math.prod(columns)

        self.describe(ASIM_JOB_OUT, &job.out, out, batch, rows)
        depth = self.describe(ASIM_JOB_A, &product.a, a, batch, rows)
        if windows is None and not is_grouped:
            b_depth = self.describe(ASIM_JOB_B, &product.b, b, batch, columns)
        else:
            b_depth = self.describe_windows(b, windows, batch, rows, columns)
            if is_grouped and (b.itemsize > 4 or a.dtype != b.dtype and product.c_dtype != dtypes.INT32.code):
                raise ValueError("groups take operands of one type, of up to 32 bits")
        if depth != b_depth:
            raise ValueError(f"operands of the shapes {a.shape} and {b.shape} differ in depth")
        product.first, stop, _ = terms.indices(depth)
        product.k = max(stop - product.first, 0)
        self.describe(ASIM_JOB_BIAS, &job.bias, out if bias is None else bias, batch, rows)
        if bias is None:
            job.bias.data = NULL
        elif bias.shape != out.shape or not (is_constant(job.bias.across) or is_constant(job.bias.depth)):
            raise ValueError("a bias needs the shape of the sums, and must be broadcast along their rows or columns")
        self.is_swapped = product.n < min(product.m, FEW_COLUMNS) and windows is None
        if self.is_swapped:  # vectors run along a row of the sums
            product.m, product.n, product.a, product.b = product.n, product.m, product.b, product.a
            transpose(&job.out)
            transpose(&job.bias)
            swap(&job.batch_axes[<int>ASIM_JOB_A], &job.batch_axes[<int>ASIM_JOB_B])

    cdef Axes joined(self, shape, byte_strides, int64_t itemsize) except *:
        """Describe these axes of an array as one index, with as few axes as possible."""
        cdef int64_t* lengths = &self.lengths[self.used]
        cdef int64_t* strides = &self.strides[self.used]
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
        self.used += last + 1
        axes.count, axes.lengths, axes.strides = last + 1, lengths, strides
        return axes

    cdef describe(self, int which, Matrix* matrix, array, tuple batch, tuple across):
        """Check an array's axes against those of the sums, and return the length of its last index."""
        cdef int start = len(batch), stop = start + len(across)
        shape, strides, itemsize = array.shape, array.strides, array.itemsize
        if shape[start:stop] != across or any([own not in (1, length) for own, length in zip(shape, batch)]):
            raise ValueError(f"an operand of the shape {shape} cannot give sums with the axes {batch + across}")
        matrix.data, matrix.dtype = <const void*>address_of(array), dtypes.of(array.dtype).code
        batch_strides = [stride if length > 1 else 0 for length, stride in zip(shape, strides)]
        self.job.batch_axes[which] = self.joined(batch, batch_strides, itemsize)
        matrix.across = self.joined(across, strides[start:stop], itemsize)
        matrix.depth = self.joined(shape[stop:], strides[stop:], itemsize)
        return math.prod(shape[stop:])

    cdef describe_windows(self, b, windows, tuple batch, tuple rows, tuple columns):
        """The same for a convolution's input. `rows` has two axes if they are grouped."""
        cdef Windows* w = &self.job.product.windows
        cdef WindowAxis* to
        cdef int at, channel = len(batch) + len(rows) - 1
        if [(axis.inputs, axis.outputs) for axis in windows] != list(zip(b.shape[channel + 1:], columns, strict=True)):
            raise ValueError(f"the windows do not lead from the shape {b.shape} to {columns}")
        if min(b.strides) < 0 or b.dtype.kind == "i" and b.itemsize > 1:
            raise ValueError("windows cannot read wide integers, or an array with a negative stride")
        self.describe(ASIM_JOB_B, &self.job.product.b, b, batch, rows[:len(rows) - 1])
        pitches = [stride // b.itemsize for stride in b.strides]
        for at, axis in enumerate(windows):
            stride, dilation = axis.stride if axis.outputs > 1 else 1, axis.dilation if axis.taps > 1 else 1
            reach = axis.outputs * stride + axis.taps * dilation + abs(axis.pad)
            if min(stride, dilation, axis.taps + 1) < 1:
                raise ValueError(f"{axis} is not an axis of windows")
            if reach > MAX_REACH:
                raise MemoryError(f"with their padding, its windows cover {reach} positions")
            to = &self.window_axes[at]
            to.inputs, to.outputs, to.taps, to.pad = axis.inputs, axis.outputs, axis.taps, axis.pad
            to.stride, to.dilation, to.pitch = stride, dilation, pitches[channel + 1 + at]
        w.rank, w.axes, w.taps = len(columns), self.window_axes, math.prod([axis.taps for axis in windows])
        w.size = 1 + sum([(length - 1) * pitch for length, pitch in zip(b.shape, pitches)]) if b.size else 0
        w.channel_pitch = pitches[channel]
        if len(rows) > 1:
            w.filters, w.group_pitch = rows[1], pitches[channel - 1]
        return b.shape[channel] * <object>w.taps

    def run(self, ThreadPool pool=None, int64_t out=0, int64_t a=0, int64_t b=0, int64_t bias=0):
        """Compute it, on the pool's threads if given. Each array lies so many bytes beyond where it was."""
        cdef Run run
        cdef Product* product = &run.job.product
        cdef int threads = 1 if pool is None else pool.threads
        cdef int64_t item, items
        run.job, run.overflows, run.failures = self.job, 0, 0
        if not (run.job.batch and product.m and product.n):
            return
        if self.is_swapped:
            a, b = b, a
        product.a.data, product.b.data = moved(product.a.data, a), moved(product.b.data, b)
        run.job.out.data = moved(run.job.out.data, out)
        if run.job.bias.data:
            run.job.bias.data = moved(run.job.bias.data, bias)
        items = asim_cut_job(&run.job, &threads)
        with nogil:
            if threads > 1:
                pool.run(run_item, &run, items, threads)
            else:
                for item in range(items):
                    if run_item(&run, item, 0):
                        break
                raise_interrupt()
        note_overflows(run.overflows)
        if run.failures:
            raise MemoryError("there is no room for a product's packed operands")


cdef bint is_constant(Axes axes) noexcept:
    return axes.count == 1 and not axes.strides[0]


cdef void swap(Axes* first, Axes* second) noexcept:
    cdef Axes was = first[0]
    first[0] = second[0]
    second[0] = was


cdef void transpose(Matrix* matrix) noexcept:
    swap(&matrix.across, &matrix.depth)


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
    """Runs the jobs of one task. They were described while its `out`, `a`, `b` and `bias` lay at `origins`."""

    cdef list jobs
    cdef ThreadPool pool
    cdef int64_t[4] origins

    def __cinit__(self, list jobs not None, ThreadPool pool not None, origins):
        self.jobs, self.pool, self.operands, self.origins = jobs, pool, 4, origins

    cdef int run(self, uint8_t** data) except -1:
        for job in self.jobs:
            job.run(self.pool, <int64_t>data[0] - self.origins[0], <int64_t>data[1] - self.origins[1],
                    <int64_t>data[2] - self.origins[2], <int64_t>data[3] - self.origins[3])
        return DONE

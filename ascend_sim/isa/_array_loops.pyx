"""The loops of csrc/arrays.h over NumPy arrays, run without the GIL."""
from cpython.buffer cimport PyBUF_STRIDED, PyBUF_STRIDED_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport uint16_t, uint32_t

from ascend_sim.isa._csrc cimport ASIM_DST_AT, ASIM_KEEP_NAN, ASIM_SATURATE, ASIM_SRC_AT

from ascend_sim.isa import _lane_loops

cdef extern from "arrays.h" nogil:
    ctypedef struct Loops "asim_array_loops":
        void (*convert)(void* to, const void* source, size_t count, uint32_t mode) noexcept nogil

SATURATE, CLIP = ASIM_SATURATE, ASIM_KEEP_NAN

cdef enum:
    STAGED = 512        # the elements of a strided row that are staged at a time
    MIN_NOGIL_BYTES = 8192  # a smaller conversion ends before another thread could use the GIL

cdef struct Conversion:
    const Loops* loops
    Py_buffer to, source
    uint32_t mode
    int outer_axes
    Py_ssize_t row, to_step, source_step


cdef const Loops* loops_at(str level) except NULL:
    return <const Loops*><size_t>_lane_loops.ARRAY_LOOPS[level or _lane_loops.LEVEL]


cdef void copy_row(char* to, Py_ssize_t to_step, const char* source, Py_ssize_t source_step, Py_ssize_t count,
                   Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    if width == 2:
        for i in range(count):
            (<uint16_t*>(to + i * to_step))[0] = (<const uint16_t*>(source + i * source_step))[0]
    else:
        for i in range(count):
            (<uint32_t*>(to + i * to_step))[0] = (<const uint32_t*>(source + i * source_step))[0]


cdef void convert_row(const Conversion* c, char* to, const char* source) noexcept nogil:
    cdef uint32_t[<int>STAGED] read, made
    cdef Py_ssize_t count, done = 0
    if c.to_step == c.to.itemsize and c.source_step == c.source.itemsize:
        c.loops.convert(to, source, c.row, c.mode)
        return
    while done < c.row:
        count = min(c.row - done, <Py_ssize_t>STAGED)
        copy_row(<char*>read, c.source.itemsize, source + done * c.source_step, c.source_step, count, c.source.itemsize)
        if c.to_step == c.to.itemsize:
            c.loops.convert(to + done * c.to_step, read, count, c.mode)
        else:
            c.loops.convert(made, read, count, c.mode)
            copy_row(to + done * c.to_step, c.to_step, <char*>made, c.to.itemsize, count, c.to.itemsize)
        done += count


cdef void convert_from_axis(const Conversion* c, int axis, char* to, const char* source) noexcept nogil:
    cdef Py_ssize_t i
    if axis == c.outer_axes:
        convert_row(c, to, source)
        return
    for i in range(c.to.shape[axis]):
        convert_from_axis(c, axis + 1, to + i * c.to.strides[axis], source + i * c.source.strides[axis])


cdef void find_rows(Conversion* c) noexcept nogil:
    """Join the last axes into one row, as far as both arrays step through them evenly."""
    cdef int axis
    c.row, c.to_step, c.source_step, c.outer_axes = 1, c.to.itemsize, c.source.itemsize, c.to.ndim
    for axis in range(c.to.ndim - 1, -1, -1):
        if c.to.shape[axis] > 1:
            if c.row == 1:
                c.to_step, c.source_step = c.to.strides[axis], c.source.strides[axis]
            elif c.to.strides[axis] != c.row * c.to_step or c.source.strides[axis] != c.row * c.source_step:
                return
        c.row *= c.to.shape[axis]
        c.outer_axes = axis


def convert(to, source, uint32_t source_code, uint32_t to_code, uint32_t flags, str level=None):
    """Convert between strided arrays of one shape, which hold the bits of the dtypes and must not partly overlap."""
    cdef Conversion c
    if to.shape != source.shape:
        raise ValueError(f"cannot convert the shape {source.shape} to {to.shape}")
    if not to.size:
        return
    c.loops, c.mode = loops_at(level), flags | source_code << ASIM_SRC_AT | to_code << ASIM_DST_AT
    PyObject_GetBuffer(to, &c.to, PyBUF_STRIDED)
    try:
        PyObject_GetBuffer(source, &c.source, PyBUF_STRIDED_RO)
        find_rows(&c)
        if c.to.len < MIN_NOGIL_BYTES:
            convert_from_axis(&c, 0, <char*>c.to.buf, <const char*>c.source.buf)
        else:
            with nogil:
                convert_from_axis(&c, 0, <char*>c.to.buf, <const char*>c.source.buf)
        PyBuffer_Release(&c.source)
    finally:
        PyBuffer_Release(&c.to)

from libc.stdint cimport int32_t, int64_t, uint8_t

cdef struct Link:
    int32_t older, newer


cdef class L2Cache:
    cdef uint8_t* states
    cdef Link* links  # a ring through the lines that are held, and one more that marks its ends
    cdef int64_t lines, capacity, held
    cdef readonly int64_t missed, written_back

    cdef void touch(self, int64_t first, int64_t end, bint writes) noexcept nogil

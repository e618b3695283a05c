from libc.stdint cimport int32_t, int64_t, uint8_t

cdef struct Link:
    int32_t older, newer


cdef class L2Cache:
    cdef uint8_t* states
    cdef Link* links  # the LRU order: a ring through the cached lines and one sentinel
    cdef int64_t lines, capacity, held
    cdef readonly int64_t missed, written_back

    cdef void touch(self, int64_t first, int64_t end, bint writes) noexcept nogil

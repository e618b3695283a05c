from libc.stdint cimport int64_t, uint64_t

from ascend_sim.engine._tables cimport Table

cdef enum:
    MAX_KEY_WORDS = 512

cdef struct Key:
    int64_t length
    uint64_t words[<int>MAX_KEY_WORDS]


cdef class CallTable:
    cdef Table table
    cdef list items

    # Return what was put there for a key, or `missing`.
    cdef object get(self, const Key* key, object missing)
    cdef int put(self, const Key* key, object item) except -1
    cdef void clear(self) noexcept

from libc.stdint cimport int64_t, uint64_t

from ascend_sim.engine._tables cimport Table

cdef enum:
    MAX_KEY_WORDS = 512

# The words of its key follow.
cdef struct Entry:
    int64_t item, length
    Entry* next  # what was asked for after it. A loop repeats its calls in order, so that saves the hashing

cdef struct Key:
    int64_t length
    uint64_t words[<int>MAX_KEY_WORDS]


cdef class CallTable:
    cdef Table table
    cdef list items
    cdef Entry* last  # what `get` last found

    # Return what was put there for a key, or `missing`.
    cdef object get(self, const Key* key, object missing)
    cdef int put(self, const Key* key, object item) except -1
    cdef void clear(self) noexcept

from libc.stdint cimport int64_t

# One item of a job, run by thread number `worker`; the caller is 0. Nonzero stops later items from starting.
ctypedef int (*Work)(void* context, int64_t item, int worker) noexcept nogil

cdef struct Shared


cdef class ThreadPool:
    cdef Shared* shared
    cdef readonly int threads

    # Run items 0 to `items` - 1, handed out in order, on up to `most_threads` threads, and wait for them.
    cdef void run(self, Work work, void* context, int64_t items, int most_threads) noexcept nogil

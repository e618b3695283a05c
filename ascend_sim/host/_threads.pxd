from libc.stdint cimport int64_t

# Runs one item on thread `worker` (0 is the caller). A nonzero result stops later items from starting.
ctypedef int (*Work)(void* context, int64_t item, int worker) noexcept nogil

cdef struct PoolState

# True once a signal handler has raised, as for Ctrl-C. Long native work polls this and stops.
cdef bint is_interrupted() noexcept nogil
# Raise the handler's exception, if any. Call it after work that polls outside `ThreadPool.run`.
cdef int raise_interrupt() except -1 nogil


cdef class ThreadPool:
    cdef PoolState* shared
    cdef readonly int threads
    cdef object __weakref__

    # Run items 0 to `items` - 1, handed out in order, on up to `max_threads` threads, and wait for them.
    cdef int run(self, Work work, void* context, int64_t items, int max_threads) except -1 nogil

    # Start a job without waiting. Returns False, with nothing started, if no worker is free.
    cdef bint start(self, Work work, void* context, int64_t items, int max_threads) noexcept nogil
    # Raise the started job's number of items. Returns False, and does not, if an item has failed.
    cdef bint extend(self, int64_t items, int max_threads) noexcept nogil
    # Help with the rest of the job, or cancel it, then wait for the workers. Call it on the thread that started it.
    cdef void finish(self, bint cancel) noexcept nogil

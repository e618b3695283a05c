from libc.stdint cimport int64_t

# One item of a job, run by thread number `worker`; the caller is 0. Nonzero stops later items from starting.
ctypedef int (*Work)(void* context, int64_t item, int worker) noexcept nogil

cdef struct PoolState

# Long native work asks this often, and gives up once it is true: a signal handler has raised, as for Ctrl-C.
cdef bint is_interrupted() noexcept nogil
# Raise what the handler did, if anything. It must follow any work that asks outside `ThreadPool.run`.
cdef int raise_interrupt() except -1 nogil


cdef class ThreadPool:
    cdef PoolState* shared
    cdef readonly int threads
    cdef object __weakref__

    # Run items 0 to `items` - 1, handed out in order, on up to `max_threads` threads, and wait for them.
    cdef int run(self, Work work, void* context, int64_t items, int max_threads) except -1 nogil

    # The same in two halves, between which the caller is free. False means that no worker is, and nothing was started.
    cdef bint start(self, Work work, void* context, int64_t items, int max_threads) noexcept nogil
    cdef bint is_busy(self) noexcept nogil
    # The thread that started the job takes part in the rest of it, or has it given up, and waits for the workers.
    cdef void finish(self, bint cancel) noexcept nogil

from libc.stdint cimport int64_t

from ascend_sim.host._threads cimport ThreadPool, Work

# Like `ThreadPool.run`, for items that may run in any order. Without a pool, the caller runs them all.
cdef int run_in_shares(ThreadPool pool, Work work, void* context, int64_t items, int max_threads) except -1 nogil

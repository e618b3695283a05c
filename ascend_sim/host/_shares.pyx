"""Gives each thread a contiguous share of a job's items. A thread that has finished its share helps with the others.

Successive jobs then leave the same part of a tensor to the same core, and find it in that core's cache.
"""
from ascend_sim.host._threads cimport raise_interrupt

cdef extern from * nogil:
    """
    typedef struct { _Alignas(128) _Atomic int64_t next; int64_t end; } Share;
    #define take_item(share) ((share)->next++)
    """
    ctypedef struct Share:
        int64_t next, end
    int64_t take_item(Share* share)

cdef enum:
    MAX_SHARES = 64  # further threads join in these

cdef struct Job:
    Work work
    void* context
    int count
    Share[<int>MAX_SHARES] shares


cdef int run_shares(void* context, int64_t _, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Share* share
    cdef int64_t item
    cdef int turn, other
    for turn in range(job.count):
        share = &job.shares[(worker + turn) % job.count]
        while share.next < share.end:
            item = take_item(share)
            if item < share.end and job.work(job.context, item, worker):
                for other in range(job.count):
                    job.shares[other].next = job.shares[other].end
                return 1
    return 0


cdef int run_in_shares(ThreadPool pool, Work work, void* context, int64_t items, int max_threads) except -1 nogil:
    cdef int at, threads = 1 if pool is None else min(pool.threads, max_threads, items)
    cdef int64_t item
    cdef Job job
    if threads <= 1:
        for item in range(items):
            if work(context, item, 0):
                break
        return raise_interrupt()
    job.work, job.context, job.count = work, context, min(threads, MAX_SHARES)
    for at in range(job.count):  # the caller starts first, so its share is rounded up
        job.shares[at].next = (items * at + job.count - 1) // job.count
        job.shares[at].end = (items * (at + 1) + job.count - 1) // job.count
    return pool.run(run_shares, &job, threads, threads)

"""Native worker threads, which never hold the GIL. They start on first use and end with the pool.

Python needs the GIL to handle a signal, so the thread that submitted the job takes it periodically.
"""
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF, Py_INCREF
from libc.stdlib cimport calloc, free
from posix.time cimport CLOCK_MONOTONIC, CLOCK_REALTIME, clock_gettime, timespec

from ascend_sim.host import fork

cdef extern from "<pthread.h>" nogil:
    ctypedef struct pthread_t:
        pass
    ctypedef struct pthread_mutex_t:
        pass
    ctypedef struct pthread_cond_t:
        pass
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)
    int pthread_join(pthread_t, void**)
    int pthread_mutex_init(pthread_mutex_t*, void*)
    int pthread_mutex_lock(pthread_mutex_t*)
    int pthread_mutex_trylock(pthread_mutex_t*)
    int pthread_mutex_unlock(pthread_mutex_t*)
    int pthread_cond_init(pthread_cond_t*, void*)
    int pthread_cond_wait(pthread_cond_t*, pthread_mutex_t*)
    int pthread_cond_timedwait(pthread_cond_t*, pthread_mutex_t*, const timespec*)
    int pthread_cond_broadcast(pthread_cond_t*)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef enum:
    MAX_THREADS = 256
    NANOSECONDS = 1_000_000_000
    POLL_NANOSECONDS = 100_000_000
    YIELD_NANOSECONDS = 100_000  # longer than the small tasks between two jobs of a model
    SPIN_NANOSECONDS = 300_000
    LOCK_TRIES = 200
    CALLS_PER_CLOCK = 32  # of is_interrupted, between reads of the clock

cdef extern from * nogil:
    """
    typedef struct { void *job, *error; int is_worker; unsigned calls; long long period; } ThreadState;
    static _Thread_local ThreadState this_thread;
    typedef _Atomic int Flag;
    #ifdef __x86_64__
    #define relax() __builtin_ia32_pause()
    #else
    #define relax()
    #endif
    """
    void relax()
    ctypedef bint Flag
    ctypedef struct ThreadState:
        void* job    # the PoolState that this thread works for, or NULL
        void* error  # a reference to what a signal handler raised, or NULL
        bint is_worker
        unsigned calls
        long long period  # the time of the last poll, in POLL_NANOSECONDS
    ThreadState this_thread

cdef struct PoolState:
    pthread_mutex_t owner  # held for a whole job
    pthread_mutex_t lock   # guards the rest
    pthread_cond_t wake, idle
    pthread_t[<int>MAX_THREADS] workers
    int started, numbered, running, allowed
    bint closing
    Flag is_interrupted
    Flag has_items, is_idle  # hints for a thread that spins
    Work work
    void* context
    void* outer_job  # the owner's previous job
    int64_t next_item, items


cdef void handle_signals(ThreadState* state) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        Py_INCREF(error)
        state.error = <void*>error
        if state.job != NULL:
            (<PoolState*>state.job).is_interrupted = True


cdef bint is_interrupted() noexcept nogil:
    cdef ThreadState* state = &this_thread
    cdef timespec now
    if state.is_worker:
        return (<PoolState*>state.job).is_interrupted
    state.calls += 1
    if state.error == NULL and not state.calls % CALLS_PER_CLOCK:
        clock_gettime(CLOCK_REALTIME, &now)
        period = (<long long>now.tv_sec * NANOSECONDS + now.tv_nsec) // POLL_NANOSECONDS
        if period != state.period:
            state.period = period
            handle_signals(state)
    return state.error != NULL


cdef int raise_interrupt() except -1 nogil:
    if this_thread.error == NULL:
        return 0
    with gil:
        error, this_thread.error = <object>this_thread.error, NULL
        Py_DECREF(error)
        raise error


cdef void reset(PoolState* shared) noexcept nogil:
    pthread_mutex_init(&shared.owner, NULL)
    pthread_mutex_init(&shared.lock, NULL)
    pthread_cond_init(&shared.wake, NULL)
    pthread_cond_init(&shared.idle, NULL)
    shared.started = shared.numbered = shared.running = shared.items = shared.next_item = 0
    shared.closing = False


cdef void lock(PoolState* shared) noexcept nogil:
    """It is held for nanoseconds, and a thread that slept on it would take microseconds to wake."""
    cdef int _
    for _ in range(<int>LOCK_TRIES):
        if not pthread_mutex_trylock(&shared.lock):
            return
        relax()
    pthread_mutex_lock(&shared.lock)


cdef void take_items(PoolState* shared, int worker) noexcept nogil:
    """The caller holds the lock."""
    cdef int64_t item
    cdef int failed
    shared.running += 1
    while shared.next_item < shared.items:
        item = shared.next_item
        shared.next_item += 1
        shared.has_items, shared.is_idle = shared.next_item < shared.items, False
        pthread_mutex_unlock(&shared.lock)
        failed = shared.work(shared.context, item, worker)
        lock(shared)
        if failed:
            shared.items = 0
    shared.running -= 1
    shared.has_items, shared.is_idle = False, not shared.running
    if not shared.running:
        pthread_cond_broadcast(&shared.idle)


cdef long long nanoseconds() noexcept nogil:
    cdef timespec now
    clock_gettime(CLOCK_MONOTONIC, &now)
    return <long long>now.tv_sec * NANOSECONDS + now.tv_nsec


cdef void spin_until(PoolState* shared, const Flag* flag) noexcept nogil:
    """Wait briefly without sleeping, since waking takes as long as a small task. The caller holds the lock.

    On a busy host, a thread that yields is gone for milliseconds. So it yields only once the wait is long enough to
    suggest that the other thread needs this very core.
    """
    cdef long long start = nanoseconds(), waited
    pthread_mutex_unlock(&shared.lock)
    while not flag[0] or pthread_mutex_trylock(&shared.lock):
        waited = nanoseconds() - start
        if waited > SPIN_NANOSECONDS:
            pthread_mutex_lock(&shared.lock)
            return
        if waited > YIELD_NANOSECONDS:
            sched_yield()
        else:
            relax()


cdef void await_workers(PoolState* shared) noexcept nogil:
    """The caller holds the lock."""
    cdef timespec until
    if shared.running:
        spin_until(shared, &shared.is_idle)
    while shared.running:
        clock_gettime(CLOCK_REALTIME, &until)
        until.tv_sec += (until.tv_nsec + POLL_NANOSECONDS) // NANOSECONDS
        until.tv_nsec = (until.tv_nsec + POLL_NANOSECONDS) % NANOSECONDS
        if pthread_cond_timedwait(&shared.idle, &shared.lock, &until) and this_thread.error == NULL:
            pthread_mutex_unlock(&shared.lock)
            handle_signals(&this_thread)
            pthread_mutex_lock(&shared.lock)


cdef void* serve(void* argument) noexcept nogil:
    cdef PoolState* shared = <PoolState*>argument
    this_thread.job, this_thread.is_worker = shared, True
    pthread_mutex_lock(&shared.lock)
    shared.numbered += 1
    cdef int worker = shared.numbered
    while not shared.closing:
        if worker < shared.allowed and shared.next_item < shared.items:
            take_items(shared, worker)
            spin_until(shared, &shared.has_items)
        else:
            pthread_cond_wait(&shared.wake, &shared.lock)
    pthread_mutex_unlock(&shared.lock)
    return NULL


cdef void offer(PoolState* shared, int64_t items, int threads) noexcept nogil:
    """Let the workers take items up to `items`. The caller holds the lock, and this releases it."""
    while shared.started < threads - 1 and not pthread_create(&shared.workers[shared.started], NULL, serve, shared):
        shared.started += 1
    shared.items, shared.allowed, shared.has_items = items, threads, True
    pthread_mutex_unlock(&shared.lock)
    pthread_cond_broadcast(&shared.wake)


cdef void stop(PoolState* shared) noexcept nogil:
    cdef int worker
    if this_thread.job == shared:  # called from inside the job, as by a signal handler
        return
    pthread_mutex_lock(&shared.owner)
    pthread_mutex_lock(&shared.lock)
    shared.closing = True
    pthread_cond_broadcast(&shared.wake)
    pthread_mutex_unlock(&shared.lock)
    for worker in range(shared.started):
        pthread_join(shared.workers[worker], NULL)
    shared.started = shared.numbered = 0
    shared.closing = False
    pthread_mutex_unlock(&shared.owner)


cdef class ThreadPool:
    """`threads` counts the calling thread, which always takes part."""

    def __cinit__(self, int threads):
        self.threads = max(1, min(threads, MAX_THREADS))
        self.shared = <PoolState*>calloc(1, sizeof(PoolState))
        if self.shared == NULL:
            raise MemoryError
        reset(self.shared)
        fork.reset_after_fork(self, ThreadPool._forget_workers)

    def _forget_workers(self):
        reset(self.shared)

    def __dealloc__(self):
        if self.shared != NULL:
            stop(self.shared)
            free(self.shared)

    def close(self):
        """Wait for the job in progress, and end the workers. A later job starts new ones."""
        with nogil:
            stop(self.shared)

    @property
    def live_workers(self):
        return self.shared.started

    cdef int run(self, Work work, void* context, int64_t items, int max_threads) except -1 nogil:
        cdef int64_t item
        if self.start(work, context, items, min(max_threads, items)):
            self.finish(False)
        else:
            for item in range(items):
                if work(context, item, 0):
                    break
        return raise_interrupt()

    cdef bint start(self, Work work, void* context, int64_t items, int max_threads) noexcept nogil:
        cdef PoolState* shared = self.shared
        cdef int wanted = min(self.threads, max_threads, items + 1)
        # A second caller does its own work alone, which is quicker than waiting for the workers.
        if wanted <= 1 or pthread_mutex_trylock(&shared.owner):
            return False
        shared.outer_job, shared.is_interrupted = this_thread.job, False
        this_thread.job = shared
        lock(shared)
        shared.work, shared.context, shared.next_item = work, context, 0
        offer(shared, items, wanted)
        return True

    cdef bint extend(self, int64_t items, int max_threads) noexcept nogil:
        lock(self.shared)
        if not self.shared.items:
            pthread_mutex_unlock(&self.shared.lock)
            return False
        offer(self.shared, items, min(self.threads, max_threads, items + 1))
        return True

    cdef void finish(self, bint cancel) noexcept nogil:
        cdef PoolState* shared = self.shared
        lock(shared)
        if cancel:
            shared.items, shared.is_interrupted = 0, True
        take_items(shared, 0)
        await_workers(shared)
        pthread_mutex_unlock(&shared.lock)
        this_thread.job = shared.outer_job
        pthread_mutex_unlock(&shared.owner)

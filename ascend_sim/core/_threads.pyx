"""Native worker threads, which never hold the GIL. They start on first use and end with the pool."""
from libc.stdlib cimport calloc, free
from posix.types cimport pid_t
from posix.unistd cimport getpid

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
    int pthread_cond_broadcast(pthread_cond_t*)

cdef enum:
    MOST_THREADS = 256

cdef struct Shared:
    pthread_mutex_t owner  # held for a whole job
    pthread_mutex_t lock   # guards the rest
    pthread_cond_t wake, idle
    pthread_t[<int>MOST_THREADS] workers
    pid_t process
    int started, numbered, running, allowed
    bint closing
    Work work
    void* context
    int64_t next_item, items


cdef void reset(Shared* shared) noexcept nogil:
    pthread_mutex_init(&shared.owner, NULL)
    pthread_mutex_init(&shared.lock, NULL)
    pthread_cond_init(&shared.wake, NULL)
    pthread_cond_init(&shared.idle, NULL)
    shared.started = shared.numbered = shared.running = shared.items = shared.next_item = 0
    shared.process = getpid()


cdef void take_items(Shared* shared, int worker) noexcept nogil:
    """Called, and returns, with the lock held."""
    cdef int64_t item
    cdef int failed
    shared.running += 1
    while shared.next_item < shared.items:
        item = shared.next_item
        shared.next_item += 1
        pthread_mutex_unlock(&shared.lock)
        failed = shared.work(shared.context, item, worker)
        pthread_mutex_lock(&shared.lock)
        if failed:
            shared.items = 0
    shared.running -= 1
    if not shared.running:
        pthread_cond_broadcast(&shared.idle)


cdef void* serve(void* argument) noexcept nogil:
    cdef Shared* shared = <Shared*>argument
    pthread_mutex_lock(&shared.lock)
    shared.numbered += 1
    cdef int worker = shared.numbered
    while not shared.closing:
        if worker < shared.allowed and shared.next_item < shared.items:
            take_items(shared, worker)
        else:
            pthread_cond_wait(&shared.wake, &shared.lock)
    pthread_mutex_unlock(&shared.lock)
    return NULL


cdef void stop(Shared* shared) noexcept nogil:
    cdef int worker
    if shared.process != getpid():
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
        self.threads = max(1, min(threads, MOST_THREADS))
        self.shared = <Shared*>calloc(1, sizeof(Shared))
        if self.shared == NULL:
            raise MemoryError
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
        return self.shared.started if self.shared.process == getpid() else 0

    cdef void run(self, Work work, void* context, int64_t items, int most_threads) noexcept nogil:
        cdef Shared* shared = self.shared
        cdef int wanted = min(self.threads, most_threads, items)
        cdef int64_t item
        if wanted > 1 and shared.process != getpid():
            reset(shared)  # a forked child has none of its parent's threads
        # A second caller does its own work alone, which is quicker than waiting for the workers.
        if wanted <= 1 or pthread_mutex_trylock(&shared.owner):
            for item in range(items):
                if work(context, item, 0):
                    break
            return
        pthread_mutex_lock(&shared.lock)
        while shared.started < wanted - 1 and not pthread_create(&shared.workers[shared.started], NULL, serve, shared):
            shared.started += 1
        shared.work, shared.context, shared.allowed = work, context, wanted
        shared.next_item, shared.items = 0, items
        pthread_cond_broadcast(&shared.wake)
        take_items(shared, 0)
        while shared.running:
            pthread_cond_wait(&shared.idle, &shared.lock)
        pthread_mutex_unlock(&shared.lock)
        pthread_mutex_unlock(&shared.owner)

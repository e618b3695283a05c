from libc.stdint cimport int32_t, int64_t

from ascend_sim.engine._state cimport Core
from ascend_sim.timing._events cimport Event

# A point on the tape. The last event is part of it, since scalar work may still join that.
cdef struct Mark:
    int64_t events
    int32_t count
    double cycles

cdef Event* add(Core* core, int kind, int pipe) noexcept nogil
cdef int64_t signal(Core* core, int pipe) noexcept nogil
cdef void wait(Core* core, int pipe, int64_t event) noexcept nogil
cdef void spend(Core* core, int kind, int count, double cycles) noexcept nogil
cdef Mark mark(const Core* core) noexcept nogil
cdef void erase_work(Core* core, const Mark* since) noexcept nogil
cdef bint is_pipelined(const Core* core, int64_t since) noexcept nogil
cdef double time_of(Core* core, int64_t event) noexcept nogil

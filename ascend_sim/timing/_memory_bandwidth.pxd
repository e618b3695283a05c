from ascend_sim.isa._rules cimport Costs
from ascend_sim.timing._events cimport Clock, Event, Memory

cdef enum:
    LINE_BYTES = 128  # the sector that L2 fills at a time
    SPAN_BYTES = 512  # requests for the same span are served one at a time
    RECENT_SPANS = 1021

cdef double transfer(const Costs* costs, Memory* memory, Clock* clock, const Event* copy,
                     double* latency) noexcept nogil

from ascend_sim.isa._rules cimport Costs
from ascend_sim.timing._events cimport Clock, Event, Memory

cdef double next_start(const Costs* costs, const Clock* clock, const Event* event) noexcept nogil
cdef double step(const Costs* costs, Clock* clock, Memory* memory, const Event* event,
                 const double* times) noexcept nogil
cdef double all_done(const Clock* clock) noexcept nogil

from libc.stdint cimport int64_t

from ascend_sim.engine.checker._global_order cimport GlobalVisit
from ascend_sim.engine.checker._history cimport Access, Segment

cdef void meet_signal(GlobalVisit* visit, const Segment* segment, const Access* earlier, int64_t start,
                      int64_t end) noexcept nogil
cdef bint may_be_waiting(const GlobalVisit* visit, const Access* load, int64_t address) noexcept nogil

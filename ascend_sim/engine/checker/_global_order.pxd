from libc.stdint cimport int64_t

from ascend_sim.engine._polling cimport Watch
from ascend_sim.engine._state cimport Core, Finding, Line, PolledFlag
from ascend_sim.engine.checker._clocks cimport VectorClock
from ascend_sim.engine.checker._history cimport Access, Segment, Visit
from ascend_sim.isa._rules cimport Pointer

cdef enum:
    POLLER_DEPTH = 256  # blocks that take turns bury each other's loads

cdef struct GlobalVisit:
    Visit base
    Core* core
    int buffer
    Line* line     # of the data cache, if the access goes through it
    Watch* watch   # these are for a load
    PolledFlag* flag
    int64_t key
    bint is_waiting, has_received

cdef void start_visit(GlobalVisit* visit, Core* core, const Pointer* pointer, int pipe, int kind) noexcept nogil
cdef bint is_ordered(const GlobalVisit* visit, const Access* earlier, const VectorClock* clock) noexcept nogil
cdef const Access* unordered_store(const GlobalVisit* visit, const Segment* segment,
                                   const VectorClock* clock) noexcept nogil
cdef Finding* describe(const GlobalVisit* visit, const char* code, const Access* earlier,
                       int64_t address) noexcept nogil
cdef Finding* describe_race(const GlobalVisit* visit, const Access* earlier, int64_t address) noexcept nogil
cdef void report_race(const GlobalVisit* visit, const Access* earlier, int64_t address) noexcept nogil

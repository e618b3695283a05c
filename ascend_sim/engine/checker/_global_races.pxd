from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport AccessLog, Core, Finding
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Pointer

cdef int log_access(Core* core, const Pointer* pointer, int pipe, int kind, int64_t length, int64_t stride=*,
                    int64_t bursts=*) noexcept nogil
cdef int clean_cache(Core* core, const Instruction* instruction) noexcept nogil

# Among the entries from `first` on: 1 with the earliest race in `finding`, 0 if there is none, and -1
# without host memory. If `atomics_conflict`, atomics on the same bytes count, since their order shows.
cdef int find_race(const AccessLog* log, int64_t first, bint atomics_conflict, Finding* finding) noexcept nogil

from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport AccessLog, Core, Finding
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Pointer

cdef int log_access(Core* core, const Pointer* pointer, int pipe, int kind, int64_t length, int64_t stride=*,
                    int64_t bursts=*) noexcept nogil
cdef int clean_cache(Core* core, const Instruction* instruction) noexcept nogil

# Search the entries from `first` on. Returns 1 with the earliest race in `finding`, 0 for none, or -1 if out of memory.
# With `atomics_conflict`, atomics on the same bytes also race, since their order can change the result.
cdef int find_race(const AccessLog* log, int64_t first, bint atomics_conflict, Finding* finding) noexcept nogil

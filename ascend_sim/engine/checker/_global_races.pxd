from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport Core
from ascend_sim.engine.checker._global_order cimport GlobalVisit
from ascend_sim.isa._rules cimport Pointer

# Check and record an access, before it moves any data. A race is reported when the launch ends.
cdef void load(Core* core, const Pointer* pointer, int pipe, int64_t length, int64_t stride=*,
               int64_t bursts=*) noexcept nogil
cdef void store(Core* core, const Pointer* pointer, int pipe, int kind, int64_t length, int64_t stride=*,
                int64_t bursts=*) noexcept nogil
cdef void scalar_atomic(Core* core, const Pointer* pointer, int64_t size, bint changes, bint exchanges) noexcept nogil

# Their parts, for the data cache. Addresses are the host's.
cdef bint begin_load(GlobalVisit* visit, Core* core, const Pointer* pointer, int pipe, int64_t size,
                     bint hits_cache) noexcept nogil
cdef void load_bytes(GlobalVisit* visit, int64_t start, int64_t size) noexcept nogil
cdef bint begin_store(GlobalVisit* visit, Core* core, const Pointer* pointer, int pipe, int kind,
                      int64_t size) noexcept nogil
cdef void store_bytes(GlobalVisit* visit, int64_t start, int64_t size) noexcept nogil

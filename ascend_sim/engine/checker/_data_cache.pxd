from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._rules cimport Pointer

cdef void load(Core* core, const Pointer* pointer, int64_t size) noexcept nogil
cdef void store(Core* core, const Pointer* pointer, int64_t size) noexcept nogil
cdef void flush_line(Core* core, const Pointer* pointer) noexcept nogil
cdef void flush_all(Core* core) noexcept nogil

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._rules cimport Op

# To time a vector function, call `start`, then `add` for its instructions, then `cycles`.
cdef void start(Core* core) noexcept nogil
cdef void add(Core* core, const Op* ops, int count) noexcept nogil
cdef double cycles(const Core* core) noexcept nogil

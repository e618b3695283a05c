from ascend_sim.engine._state cimport Core
from ascend_sim.isa._rules cimport Op

# The register instructions that do not touch memory.
cdef int compute(Core* core, const Op* op) noexcept nogil
cdef int reduce(Core* core, const Op* op) noexcept nogil
cdef void set_mask(Core* core, const Op* op, int trip) noexcept nogil
cdef void declare(Core* core, const Op* op) noexcept nogil

# The bytes of a register up to the end of the last active lane.
cdef int active_bytes(const Core* core, int mask, int width, int shift) noexcept nogil

from libc.stdint cimport int64_t, uint8_t, uint32_t

from ascend_sim.engine._state cimport ZEROS, Core, register_at
from ascend_sim.isa._rules cimport Op

# Return the shadow byte that stands for this reason for being uninitialised.
cdef uint8_t origin(Core* core, const char* code, int site, int buffer) noexcept nogil
cdef int report(Core* core, const char* code, uint8_t shadow, int buffer, int64_t offset) noexcept nogil
cdef int64_t first_invalid(const uint8_t* shadow, int64_t size) noexcept nogil

cdef void set_shadow(Core* core, int register, const uint8_t* shadow) noexcept nogil
cdef void taint_lanes(uint8_t* result, const uint8_t* shadow, int width) noexcept nogil
cdef void widen_bits(uint8_t* result, const uint8_t* shadow, int size) noexcept nogil
cdef void narrow_bits(uint8_t* result, const uint8_t* shadow, int size) noexcept nogil

# Compute the shadow of a COMPUTE instruction's results. Call it before the operands are overwritten.
cdef void propagate(Core* core, const Op* op, uint32_t mode) noexcept nogil


cdef inline const uint8_t* shadow_of(const Core* core, int register) noexcept nogil:
    return register_at(core, register) + core.shadow if core.tainted[register] else register_at(core, ZEROS)

from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ascend_sim.isa._csrc cimport asim_lanes

# The lane loop called `name` at the chosen SIMD level; NULL for an empty name.
cdef asim_lanes find(str name) except? NULL

# asim_stream, which only this module links.
cdef void stream(void* to, const void* source, size_t size, const uint8_t* ahead, const uint8_t* end) noexcept nogil

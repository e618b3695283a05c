from libc.stdint cimport uint32_t, uint64_t

from ascend_sim.core._c cimport asim_lanes

# The lane loop called `name` at the chosen SIMD level; NULL for an empty name.
cdef asim_lanes find(str name) except? NULL

# asim_convert and asim_stream, which only this module links.
cdef uint64_t convert_bits(uint64_t bits, uint32_t mode) noexcept nogil
cdef void stream(void* to, const void* source, size_t size) noexcept nogil

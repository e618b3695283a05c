from libc.stdint cimport uint8_t, uint32_t, uint64_t

from ascend_sim.isa._csrc cimport asim_lanes

# The lane loop called `name` at the chosen SIMD level; NULL for an empty name.
cdef asim_lanes find(str name) except? NULL

# asim_stream, which only this module links.
cdef void stream(void* to, const void* source, size_t size) noexcept nogil

# The flags of csrc/overflow.h, which each thread has for itself. `take_overflows` also clears them.
cpdef unsigned take_overflows() noexcept nogil
cpdef void note_overflows(unsigned flags) noexcept nogil
cpdef void note_rounded(double magnitude) noexcept nogil

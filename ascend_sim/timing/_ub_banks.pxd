from libc.stdint cimport int64_t

from ascend_sim.core._state cimport Core, Op

cdef double cycles_a_repeat(const Core* core, const Op* ops, int count, int64_t repeats, int least) noexcept nogil
cdef int strided_cycles(const Core* core, const Op* op) noexcept nogil

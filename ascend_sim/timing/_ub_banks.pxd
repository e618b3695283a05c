from libc.stdint cimport int64_t

from ascend_sim.isa._rules cimport Costs, Op, Pointer

cdef double cycles_per_repeat(const Costs* costs, const Pointer* pointers, const Op* ops, int count, int64_t repeats,
                              int min_cycles) noexcept nogil
cdef int strided_cycles(const Costs* costs, const Op* op) noexcept nogil

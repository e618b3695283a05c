from libc.stdint cimport int64_t, uint8_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._rules cimport Op

# Aligned loads and stores between UB and registers, in every distribution.
cdef int load(Core* core, const Op* op, int64_t address) noexcept nogil
cdef int store(Core* core, const Op* op, int64_t address) noexcept nogil

# The checks that every access from a vector function shares. `kind` is VECTOR_LOAD or VECTOR_STORE.
cdef int check_aligned(Core* core, const Op* op, int64_t address, int alignment) noexcept nogil
cdef bint is_just_past(const Core* core, const Op* op, int64_t address) noexcept nogil
cdef int check_inside(Core* core, const Op* op, int kind, int64_t address, int64_t size) noexcept nogil

# Copy the shadow of bytes that may run past the end of their buffer.
cdef void read_shadow(Core* core, const Op* op, uint8_t* shadow, int64_t address, int size) noexcept nogil
# Return a store's data in memory order, and its shadow if the checker is on.
cdef const uint8_t* store_data(Core* core, const Op* op, const uint8_t** shadow) noexcept nogil

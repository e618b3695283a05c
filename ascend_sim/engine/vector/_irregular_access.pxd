from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._rules cimport Op

# Unaligned access. The unaligned buffer is the register `op.c`. An op that changes it also names it in `op.dst2`.
cdef int load_unalign_pre(Core* core, const Op* op, int64_t address) noexcept nogil
cdef int load_unalign(Core* core, const Op* op, int64_t address) noexcept nogil
cdef int store_unalign(Core* core, const Op* op, int64_t address) noexcept nogil
cdef int store_unalign_post(Core* core, const Op* op, int64_t address) noexcept nogil

# Indexed access. The indices are in `op.b`. Each is `op.count` bytes wide, and counts units of `op.block_stride` bytes.
cdef int gather(Core* core, const Op* op, int64_t base) noexcept nogil
cdef int gather_blocks(Core* core, const Op* op, int64_t base) noexcept nogil
cdef int scatter(Core* core, const Op* op, int64_t base) noexcept nogil

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction

cdef int copy_count(Core* core, const Instruction* instruction) noexcept nogil
cdef int copy_blocks(Core* core, const Instruction* instruction) noexcept nogil
cdef int copy_pad(Core* core, const Instruction* instruction) noexcept nogil
cdef int copy_strided(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_copy_loops(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_pad_value(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_atomic(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_l2_cache_hint(Core* core, const Instruction* instruction) noexcept nogil

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction

cdef int get_value(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_value(Core* core, const Instruction* instruction) noexcept nogil
cdef int raw_load(Core* core, const Instruction* instruction) noexcept nogil
cdef int raw_store(Core* core, const Instruction* instruction) noexcept nogil
cdef int clean_cache(Core* core, const Instruction* instruction) noexcept nogil
cdef int atomic(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_ctrl(Core* core, const Instruction* instruction) noexcept nogil
cdef int get_special(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_deq_scale(Core* core, const Instruction* instruction) noexcept nogil
cdef int scalar_work(Core* core, const Instruction* instruction) noexcept nogil

from ascend_sim.core._c cimport Instruction
from ascend_sim.core._state cimport Core

cdef int get_value(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_value(Core* core, const Instruction* instruction) noexcept nogil
cdef int atomic(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_ctrl(Core* core, const Instruction* instruction) noexcept nogil
cdef int get_special(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_deq_scale(Core* core, const Instruction* instruction) noexcept nogil

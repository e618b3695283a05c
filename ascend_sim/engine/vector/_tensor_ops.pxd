from ascend_sim.core._c cimport Instruction
from ascend_sim.core._state cimport Core

cdef int issue_tensor(Core* core, const Instruction* instruction) noexcept nogil

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction

cdef int arrive(Core* core, const Instruction* instruction) noexcept nogil
cdef int depart(Core* core, const Instruction* instruction) noexcept nogil

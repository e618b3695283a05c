from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Rule

cdef int shuffle(Core* core, const Instruction* instruction, const Rule* rule) noexcept nogil

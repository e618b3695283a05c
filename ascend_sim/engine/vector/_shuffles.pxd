from ascend_sim.core._c cimport Instruction
from ascend_sim.core._rules cimport Rule
from ascend_sim.core._state cimport Core

cdef int shuffle(Core* core, const Instruction* instruction, const Rule* rule) noexcept nogil

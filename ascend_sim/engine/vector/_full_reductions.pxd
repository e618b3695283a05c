from ascend_sim.core._c cimport Instruction
from ascend_sim.core._repeats cimport Extent
from ascend_sim.core._rules cimport Rule
from ascend_sim.core._state cimport Core

cdef int bind_work(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil
cdef int reduce_all(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil

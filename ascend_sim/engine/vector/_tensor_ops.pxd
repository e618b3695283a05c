from ascend_sim.engine._state cimport Core
from ascend_sim.engine.vector._repeats cimport Extent
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Op, Rule

cdef enum:
    MAX_LOWERED_OPS = 20

# Write an instruction's register ops, and return their number.
cdef int lower(const Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
               Op* ops) noexcept nogil
cdef int issue_tensor(Core* core, const Instruction* instruction) noexcept nogil

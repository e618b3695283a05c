from ascend_sim.engine._state cimport Core
from ascend_sim.engine.vector._repeats cimport Extent
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Rule

# Compute a tensor-level instruction whose operands are bound. Returns False if it must be lowered instead.
cdef bint try_run(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil

from ascend_sim.core._c cimport Instruction
from ascend_sim.core._repeats cimport Extent
from ascend_sim.core._rules cimport Rule
from ascend_sim.core._state cimport Core

# Compute a tensor-level instruction whose operands are bound, unless it needs its lowering. Returns whether it did.
cdef bint ran(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil

from ascend_sim.engine._state cimport Core
from ascend_sim.engine.vector._repeats cimport Extent
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Rule

cdef int bind_work(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil
# `is_valid` says that the checker has already passed and recorded the loads.
cdef int reduce_all(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
                    bint is_valid) noexcept nogil

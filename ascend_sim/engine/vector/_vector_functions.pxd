from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Op

cdef void enter(Core* core) noexcept nogil
cdef int execute(Core* core, const Op* ops, int count) noexcept nogil
# Return READS or WRITES: how the ops of one instruction access its memory operand.
cdef int access_of(const Op* ops, int count) noexcept nogil

# A recorded function is `bind` for each pointer, then `call`. An unrecorded one is `begin_function`,
# its instructions one by one, then `end_function`.
cdef int bind(Core* core, const Instruction* instruction) noexcept nogil
cdef int call(Core* core, const Instruction* instruction) noexcept nogil
cdef int begin_function(Core* core, const Instruction* instruction) noexcept nogil
cdef int issue_register(Core* core, const Instruction* instruction) noexcept nogil
cdef int end_function(Core* core, const Instruction* instruction) noexcept nogil

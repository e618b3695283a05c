from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Op, Rule, Step

cdef enum:
    MAX_EXPANSION_OPS = 16

# The instruction's rule, or NULL with a fault if this chip lacks it, its dtype or one of its modes.
cdef const Rule* legal_rule(Core* core, const Instruction* instruction) noexcept nogil
# An op that runs `rule` in the instruction's modes, with no operands yet.
cdef Op op_for(const Rule* rule, const Instruction* instruction) noexcept nogil
cdef Op step_op(const Core* core, Step step, int width, int site) noexcept nogil
cdef void assign_sources(Op* op, const int* registers) noexcept nogil
# Decode a register instruction into ops. Returns their number, or -1 with a fault.
cdef int decode(Core* core, const Instruction* instruction, Op* ops) noexcept nogil

from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport FIRST_TEMPORARY, Core
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Op, Rule

# The registers of a lowered instruction. Memory operand n is loaded into OPERANDS + n.
cdef enum:
    PREDICATE = FIRST_TEMPORARY
    RESULT, OPERANDS

# How much a tensor-level instruction covers: `whole` repeats under the sticky mask or none, then `tail` lanes.
cdef struct Extent:
    int64_t whole, elements
    int tail, lanes
    int last_lane  # the end of the last active lane of a whole repeat
    bint masked, sticky

cdef int measure(Core* core, const Instruction* instruction, const Rule* rule, Extent* extent) noexcept nogil
cdef bint has_leading_lanes(const Core* core, const Extent* extent) noexcept nogil
cdef Op mask_op(const Core* core, const Rule* rule, int lanes, int site) noexcept nogil
cdef Op transfer_op(const Core* core, const Instruction* instruction, const Rule* rule, int operand,
                    int mask) noexcept nogil

cdef int set_vector_mask(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_mask_mode(Core* core, const Instruction* instruction) noexcept nogil

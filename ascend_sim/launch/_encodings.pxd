from libc.stdint cimport uint64_t

from ascend_sim.engine._runner cimport InstructionStream
from ascend_sim.isa._csrc cimport Instruction, Operand
from ascend_sim.launch._issuer cimport Issuer


cdef class Encoding:
    cdef InstructionStream program
    cdef list event_ids

    # Issue the instructions, at `site` unless that is negative. False if they do not suit the core as it is now.
    cdef bint replay(self, Issuer block, const Operand* operands, uint64_t scalar, int site) except -1


# Store an instruction or run it, with the GIL held.
cdef int execute(Issuer block, const Instruction* instruction) except -1

from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Rules


cdef class VectorCore:
    cdef Core* state
    cdef readonly Rules rules


cdef class InstructionStream:
    cdef Instruction* instructions
    cdef readonly int64_t length
    cdef int64_t capacity
    cdef readonly list keep_alive

    cdef int append(self, const Instruction* instruction) except -1

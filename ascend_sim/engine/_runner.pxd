from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Rules


cdef class Unit:
    cdef Core* core
    cdef readonly Rules rules


cdef class Program:
    cdef Instruction* instructions
    cdef readonly int64_t length
    cdef int64_t capacity
    cdef readonly list keep_alive

    cdef int append(self, const Instruction* instruction) except -1

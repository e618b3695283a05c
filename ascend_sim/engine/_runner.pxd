from libc.stdint cimport int64_t

from ascend_sim.core._c cimport Instruction
from ascend_sim.core._rules cimport Rules
from ascend_sim.core._state cimport Core


cdef class Unit:
    cdef Core* core
    cdef readonly Rules rules


cdef class Program:
    cdef Instruction* instructions
    cdef readonly int64_t length
    cdef int64_t capacity
    cdef readonly list keep_alive

    cdef int append(self, const Instruction* instruction) except -1

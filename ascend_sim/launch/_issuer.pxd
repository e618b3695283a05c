from libc.stdint cimport int64_t, uint64_t

from ascend_sim.engine._runner cimport InstructionStream, VectorCore
from ascend_sim.engine._state cimport Trace
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Op
from ascend_sim.launch._lookahead cimport Lookahead


cdef class Region:
    cdef readonly object owner, handle, offset, size, end
    cdef readonly int memory


cpdef int current_site() except -1


cdef class Recording:
    cdef Trace trace
    cdef readonly list accesses
    cdef object rules

    cdef Op* reserve(self) except NULL


cdef class Issuer:
    cdef public VectorCore core
    cdef public InstructionStream program
    cdef public Recording recording
    cdef public Lookahead lookahead
    cdef public int64_t max_program_length
    cdef public bint is_logged
    cdef public int handles  # given out so far

    # Append an instruction to `program`. If that cannot be, catch up and return False: the caller must then run it.
    cdef bint store(self, const Instruction* instruction, bint reads) except -1

    cdef int64_t integer(self, value) except? -1
    cdef int prepare(self, Instruction* out, int level, int opcode, int dtype, tuple memory, count, uint64_t scalar,
                     tuple args) except -1
    cdef int stride(self, value) except? -2
    cdef submit(self, const Instruction* instruction, bint reads=*)
    cdef record(self, const Instruction* instruction)

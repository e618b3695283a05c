from ascend_sim.engine._state cimport MAX_BUFFERS, Core
from ascend_sim.isa._csrc cimport Instruction


cdef class Lookahead:
    cdef bint is_stored_to[<int>MAX_BUFFERS]  # by argument
    cdef public bint has_missed_stores  # some block has run its instructions without showing them here
    cdef int read_runs
    cdef bint has_just_read

    # Whether the instruction can be stored. If so, `core.block.result` has the value that it reads, if any.
    # Otherwise the block must catch up, which starts the core again.
    cdef bint follow(self, Core* core, const Instruction* instruction, bint reads) noexcept
    cdef bint read_global(self, Core* core, const Instruction* instruction) noexcept

from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Engine, Instruction

# The function table of csrc/engine.h. Every front end goes through it.
cdef const Engine* table() noexcept nogil

# Run an instruction stream, with its loops. Returns 0, or 1 with a fault.
cdef int run_stream(Core* core, const Instruction* instructions, int64_t count) noexcept nogil

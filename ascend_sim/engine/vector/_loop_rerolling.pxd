from ascend_sim.engine._state cimport Trace
from ascend_sim.isa._rules cimport Rule

# `loop` is the rule for the LOOP ops that it puts in. A trace that already has one is left alone.
cdef void reroll_loops(Trace* trace, const Rule* loop) noexcept nogil

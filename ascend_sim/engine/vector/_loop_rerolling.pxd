from ascend_sim.core._rules cimport Rule
from ascend_sim.core._state cimport Trace

# `loop` is the rule for the LOOP ops that it puts in. A trace that already has one is left alone.
cdef void roll_up(Trace* trace, const Rule* loop) noexcept nogil

from ascend_sim.engine._state cimport Core
from ascend_sim.engine.vector._repeats cimport Extent
from ascend_sim.isa._rules cimport Op

# If the checker can have no finding in these lowered ops, record their accesses and return True. The caller must then
# compute the values with the checker off. The active lanes must be leading ones.
# With `loads_only`, the stores are left to the caller.
cdef bint record(Core* core, const Op* ops, int count, const Extent* extent, bint loads_only) noexcept nogil

from ascend_sim.core._state cimport Core, Op

# Run the first trips of a loop in batches, if that cannot be told from running them one by one.
# Returns how many were run. It is never all, so that the last one leaves the registers as they should be.
cdef int run_leading_trips(Core* core, const Op* body, int length, int trips) noexcept nogil

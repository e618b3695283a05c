from libc.stdint cimport uint8_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._rules cimport Op

cdef extern from *:
    void __builtin_prefetch(const void*, int, int) nogil

cdef enum:
    HOST_LINE = 64

# Run the first trips of a loop in batches, if that cannot be told from running them one by one.
# Returns how many were run. It is never all, so that the last one leaves the registers as they should be.
cdef int run_leading_trips(Core* core, const Op* body, int length, int trips) noexcept nogil


cdef inline const uint8_t* fetch_ahead(const uint8_t* ahead, const uint8_t* end, int lines) noexcept nogil:
    """Have the host fetch a little more of the next tile, and return how far that has got.

    Its memory is quickest when asked evenly, so the copy in, the computing and the copy out each take a share.
    """
    cdef int line
    if ahead >= end:
        return ahead
    for line in range(lines):
        __builtin_prefetch(ahead + line * HOST_LINE, 0, 2)
    return ahead + lines * HOST_LINE

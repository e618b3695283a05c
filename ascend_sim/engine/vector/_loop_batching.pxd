from libc.stdint cimport uint8_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport __builtin_prefetch
from ascend_sim.isa._rules cimport Op

cdef enum:
    HOST_LINE = 64

# Run the first trips of a loop in batches if that gives the same result, and return how many were run. The last trip is
# always left to the caller, so that the registers end with the right values.
cdef int run_leading_trips(Core* core, const Op* body, int length, int trips) noexcept nogil


cdef inline const uint8_t* prefetch_lines(const uint8_t* ahead, const uint8_t* end, int lines) noexcept nogil:
    """Prefetch a few host cache lines of the next tile, and return the new position.

    Host memory is fastest under an even load, so the copy in, the computation and the copy out each do a share.
    """
    cdef int line
    if ahead >= end:
        return ahead
    for line in range(lines):
        __builtin_prefetch(ahead + line * HOST_LINE, 0, 2)
    return ahead + lines * HOST_LINE

from libc.stdint cimport int64_t, uint8_t, uint32_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport asim_lanes
from ascend_sim.isa._rules cimport Op

cdef enum:
    HOST_LINE = 64
    BATCH = 8
    MAX_BODY_OPS = 48
    MAX_CALLS = 4 * MAX_BODY_OPS

# An operand on trip `first + n` of a batch is at `start + first * per_batch + n * per_trip`.
cdef struct Place:
    uint8_t* start
    int64_t per_trip, per_batch

cdef struct LaneCall:
    asim_lanes lanes
    uint32_t mode
    Place d, a, b, c

# Run the first trips of a loop in batches if that gives the same result, and return how many were run. The last trip is
# always left to the caller, so that the registers end with the right values.
cdef int run_leading_trips(Core* core, const Op* body, int length, int trips) noexcept nogil
# Turn all the trips of a LOOP op into at most MAX_CALLS calls, and return their number, or -1. Their operands all lie
# in UB: scratch and constants go above `top`, which is raised.
cdef int plan_in_ub(Core* core, const Op* loop, int64_t* top, LaneCall* calls) noexcept nogil

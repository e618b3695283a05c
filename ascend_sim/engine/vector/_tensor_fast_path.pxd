from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

from ascend_sim.engine._state cimport Core
from ascend_sim.engine.vector._repeats cimport Extent
from ascend_sim.isa._csrc cimport Instruction, asim_lanes
from ascend_sim.isa._rules cimport Machine, Rule

cdef enum:
    STREAMS = 4  # the destination, and then a lane loop's three sources

# One operand. Block b of repeat r is at `start + r * step + b * pitch`. `start` is NULL if it is not in memory.
cdef struct Stream:
    uint8_t* start
    int64_t step, pitch
    asim_lanes convert  # between its order in memory and that of the lanes; NULL if they agree
    int span            # the bytes of a whole repeat
    bint is_direct      # whether the lane loop can work on a whole repeat where it lies

# An instruction whose operands are all known. It can run without a core.
cdef struct LaneStep:
    const Machine* machine
    const Rule* rule
    asim_lanes lanes
    uint64_t scalar
    uint32_t mode
    int immediates  # a bit for each stream that is `scalar`
    bint in_batches  # whether the blocks of several repeats may be gathered, and packed into whole registers
    Extent extent
    Stream streams[<int>STREAMS]

# Both need the instruction's operands in `core.pointers`, and return False if it must be lowered instead.
cdef bint describe(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
                   LaneStep* step) noexcept nogil
cdef bint try_run(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil

# `starts` takes the place of the streams' own.
cdef void run_step(const LaneStep* step, uint8_t** starts) noexcept nogil

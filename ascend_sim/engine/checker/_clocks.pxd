from libc.stdint cimport int64_t, uint32_t

from ascend_sim.engine._tables cimport Arena
from ascend_sim.timing._events cimport PIPES

cdef enum:
    FAN_BITS = 3
    FAN = 1 << FAN_BITS

cdef union Branches:
    const void* children[<int>FAN]
    uint32_t ticks[<int>FAN][<int>PIPES]

# A tick for each pipe of each block: a radix tree over block numbers. Nodes never change, so clocks share them, and a
# launch of 65,535 blocks pays only for the blocks that synchronise. NULL is all zeros.
cdef struct Ticks:
    int64_t shift  # of the block number's bits that choose a branch; 0 in a leaf
    Branches branches

# For each pipe of each block, the last tick that happens before a given point.
cdef struct VectorClock:
    uint32_t known[<int>PIPES]  # of the point's own block
    const Ticks* others

cdef int root_shift(int blocks) noexcept nogil
cdef const Ticks* merged(Arena* arena, const Ticks* one, const Ticks* other) noexcept nogil
# Return `ticks` and all that a clock of `block` knows, in the form that another block can learn.
cdef const Ticks* with_clock(Arena* arena, const Ticks* ticks, int shift, int block,
                             const VectorClock* clock) noexcept nogil
cdef void learn(Arena* arena, VectorClock* clock, int block, const Ticks* ticks) noexcept nogil


cdef inline uint32_t tick_of(const Ticks* ticks, int block, int pipe) noexcept nogil:
    while ticks != NULL and ticks.shift:
        ticks = <const Ticks*>ticks.branches.children[block >> ticks.shift & (FAN - 1)]
    return 0 if ticks == NULL else ticks.branches.ticks[block & (FAN - 1)][pipe]


cdef inline bint knows(const VectorClock* clock, int own_block, int block, int pipe, uint32_t tick) noexcept nogil:
    """Whether that tick of that pipe of `block` happens before the point that has this clock."""
    return tick <= (clock.known[pipe] if block == own_block else tick_of(clock.others, block, pipe))


cdef inline void join(Arena* arena, VectorClock* clock, const VectorClock* other) noexcept nogil:
    """Add what another clock of the same block knows."""
    cdef int pipe
    for pipe in range(PIPES):
        clock.known[pipe] = max(clock.known[pipe], other.known[pipe])
    if other.others != clock.others:
        clock.others = merged(arena, clock.others, other.others)

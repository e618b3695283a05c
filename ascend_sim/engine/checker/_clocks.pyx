"""Vector clocks over every pipe of every block. They are the one happens-before relation that the checker uses.

Flags, barriers and signals between blocks only pass clocks on. The order that they give does not depend on timing.
"""
from libc.string cimport memcmp, memcpy, memset

from ascend_sim.engine._tables cimport allocate


cdef int root_shift(int blocks) noexcept nogil:
    cdef int shift = 0
    while blocks > FAN << shift:
        shift += FAN_BITS
    return shift


cdef inline size_t node_bytes(int64_t shift) noexcept nogil:
    return sizeof(int64_t) + FAN * sizeof(void*) if shift else sizeof(Ticks)


cdef const Ticks* shared_or_new(Arena* arena, const Ticks* wanted, const Ticks* one, const Ticks* other) noexcept nogil:
    cdef size_t size = node_bytes(wanted.shift)
    if other != NULL and not memcmp(wanted, other, size):
        return other
    if one != NULL and not memcmp(wanted, one, size):
        return one
    cdef void* node = allocate(arena, size)
    return one if node == NULL else <const Ticks*>memcpy(node, wanted, size)


cdef const Ticks* merged(Arena* arena, const Ticks* one, const Ticks* other) noexcept nogil:
    cdef Ticks both
    cdef int branch, pipe
    if one == NULL or other == NULL or one == other:
        return other if one == NULL else one
    both.shift = one.shift
    for branch in range(FAN):
        if both.shift:
            both.branches.children[branch] = merged(
                arena, <const Ticks*>one.branches.children[branch], <const Ticks*>other.branches.children[branch])
            continue
        for pipe in range(PIPES):
            both.branches.ticks[branch][pipe] = max(one.branches.ticks[branch][pipe],
                                                    other.branches.ticks[branch][pipe])
    return shared_or_new(arena, &both, one, other)


cdef const Ticks* with_block(Arena* arena, const Ticks* ticks, int shift, int block,
                             const uint32_t* known) noexcept nogil:
    cdef Ticks node
    cdef int branch = block >> shift & (FAN - 1), pipe
    memset(&node, 0, sizeof(Ticks))
    if ticks != NULL:
        memcpy(&node, ticks, node_bytes(shift))
    node.shift = shift
    if shift:
        node.branches.children[branch] = with_block(
            arena, <const Ticks*>node.branches.children[branch], shift - FAN_BITS, block, known)
    for pipe in range(0 if shift else PIPES):
        node.branches.ticks[branch][pipe] = max(node.branches.ticks[branch][pipe], known[pipe])
    return shared_or_new(arena, &node, ticks, NULL)


cdef const Ticks* with_clock(Arena* arena, const Ticks* ticks, int shift, int block,
                             const VectorClock* clock) noexcept nogil:
    return with_block(arena, merged(arena, ticks, clock.others), shift, block, clock.known)


cdef void learn(Arena* arena, VectorClock* clock, int block, const Ticks* ticks) noexcept nogil:
    cdef int pipe
    clock.others = merged(arena, clock.others, ticks)
    for pipe in range(PIPES):  # a chain through other blocks can order two pipes of this one
        clock.known[pipe] = max(clock.known[pipe], tick_of(ticks, block, pipe))

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from ascend_sim.engine._tables cimport Table
from ascend_sim.engine.checker._clocks cimport VectorClock, knows
from ascend_sim.timing._events cimport SCALAR_PIPE

# The kinds of access. Those after LOAD and STORE are to global memory; `_state.pxd` has those of vector functions.
cdef enum:
    LOAD, STORE
    POLL = 4      # a load of a flag, which is meant to meet another block's store
    ATOMIC
    CACHED_STORE  # it reaches memory at some time up to the flush of its line
    WRITE_BACK    # the rest of that line, which the flush writes too. It conflicts only with stores

# A load that has taken a signal's edge.
cdef struct Receipt:
    const Receipt* next
    uint32_t tick
    int32_t block, pipe

# A store to global memory that another block may be polling for. `size` bytes follow it: those that it overwrote.
cdef struct Signal:
    VectorClock clock   # what a block learns when it sees the store
    uint8_t* start
    const uint8_t* written  # the written flag of its first byte, or NULL
    const Receipt* receipts
    Signal* next        # of the same block
    int64_t event       # on its block's tape
    uint32_t tick       # when it reaches memory; 0 while it is in the data cache
    uint32_t number     # among its block's stores to global memory
    int32_t block, size
    int32_t site        # where it reached memory
    uint8_t pipe, kind
    uint8_t was_blank   # nothing had been written there

cdef struct Signals:
    Signal* first
    const Signals* rest

# The lists of these are shared between segments, and so never change.
cdef struct Access:
    Access* next
    Signal* signal
    uint32_t tick
    uint32_t load_number  # in a vector function: of this load, or of the last load that this store depends on
    int32_t block, site, caller, holders
    uint8_t pipe, kind

# A run of bytes with one past: the last store, and the loads and atomics that a later access could race with.
cdef struct Segment:
    Access* store
    Access* loads
    Access* atomics
    const Signals* signals  # newest first
    int32_t end  # from the start of its page

cdef struct Page:
    Segment* segments
    int32_t count, capacity
    Segment first

cdef struct History:
    Table pages
    Access* unused
    # The last access that was recorded, with the list that it joined and the result. The segments of one instruction
    # share that result, and so can become one again.
    Access last
    Access* old_list
    Access* new_list
    bint has_listed
    int page_bits

# An access while it is being checked and recorded.
cdef struct Visit:
    Access access
    const VectorClock* clock
    History* history
    int depth  # how far into a list to look for the accesses that this one replaces

ctypedef int (*Visitor)(Visit* visit, Segment* segment, int64_t start, int64_t end) noexcept nogil


cdef inline bint precedes(const Access* earlier, const Access* later, const VectorClock* clock) noexcept nogil:
    """Whether one access happens before another, which has this clock. The scalar unit keeps its own in order."""
    return knows(clock, later.block, earlier.block, earlier.pipe, earlier.tick) or (
        earlier.pipe == later.pipe == SCALAR_PIPE and earlier.block == later.block and earlier.tick <= later.tick)


# Call `visitor` on each segment of these bytes, in order, until it returns nonzero.
cdef int walk(Visit* visit, int64_t address, int64_t size, Visitor visitor) noexcept nogil
cdef void add_to(Visit* visit, Access** accesses) noexcept nogil
cdef void replace(Visit* visit, Access** accesses) noexcept nogil
cdef void forget(History* history, Access** accesses) noexcept nogil
cdef void clear(History* history) noexcept nogil
cdef list touched_ranges(const History* history)

from libc.stdint cimport int64_t, uint8_t

from ascend_sim.engine._state cimport Core, Finding, Launch, PolledFlag
from ascend_sim.engine.checker._clocks cimport VectorClock
from ascend_sim.engine.checker._history cimport Access, Segment, Signal

cdef void report(Core* core, const Finding* finding) noexcept nogil
cdef void report_unless_flag(Core* core, const Finding* race, const uint8_t* start, bint misleads) noexcept nogil
cdef void settle(Launch* launch) noexcept nogil

# The store's side. Every store to global memory is counted first, in each run of its block.
cdef void count_store(Core* core) noexcept nogil
cdef Signal* create(Core* core, uint8_t* start, int size, const uint8_t* written, int pipe, int kind) noexcept nogil
cdef void publish(Core* core, Signal* signal, int64_t event) noexcept nogil
cdef void attach(Core* core, Segment* segment, Signal* signal) noexcept nogil

# The load's side. `later` is an access of the running block, and `clock` is what it knows.
cdef bint has_received(const Signal* signal, const Access* later, const VectorClock* clock) noexcept nogil
cdef Signal* oldest_unseen(Core* core, PolledFlag* flag, const Segment* segment, int64_t start, int64_t end,
                           const Access* later) noexcept nogil
cdef void receive(Core* core, Signal* signal, const Access* later, bint waits) noexcept nogil
cdef bint receive_all(Core* core, const Segment* segment, const Access* later, bint atomics_only,
                      bint waits) noexcept nogil
cdef void show_old_bytes(Launch* launch, const Signal* signal, int64_t start, int64_t end) noexcept nogil
cdef void remove_patches(Launch* launch) noexcept nogil

# Races that stand or fall with what the block does next.
cdef void add_pending(Core* core, PolledFlag* flag, const Finding* race, const uint8_t* place) noexcept nogil
cdef void excuse(Core* core, PolledFlag* flag) noexcept nogil
cdef void end_wait(Core* core) noexcept nogil
cdef void report_pending(Core* core) noexcept nogil
cdef void finish(Core* core) noexcept nogil


cdef inline const uint8_t* old_bytes(const Signal* signal, int64_t address) noexcept nogil:
    return <const uint8_t*>(signal + 1) + (address - <int64_t>signal.start)

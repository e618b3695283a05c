from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ascend_sim.engine._state cimport Core, Launch
from ascend_sim.engine._tape_writer cimport Mark
from ascend_sim.isa._rules cimport Pointer

# A place that the block has accessed, as of the last time.
cdef struct Watch:
    uint64_t value               # what the scalar unit read there
    int64_t issued, scalar_reads
    int64_t period               # the instructions between the last two reads
    Mark mark, first_trip        # on the tape: the last read, and the first of the trips with this period
    uint32_t progress, tick
    uint32_t idle                # the rereads since the block last made progress
    uint32_t rereads
    bint is_known, is_new
    bint is_overdue              # it has been reread so often that it counts as polled, whatever else the block does

cdef void make_progress(Core* core) noexcept nogil
# These two return NULL if the host is out of memory.
cdef Watch* note_access(Core* core, const uint8_t* start, int64_t size) noexcept nogil
cdef Watch* note_read(Core* core, const Pointer* pointer, int64_t size, bint hits_cache) noexcept nogil
cdef void erase_trips(Core* core, Watch* watch) noexcept nogil
cdef void note_value(Core* core, const void* start, int64_t size, uint64_t value) noexcept nogil

cdef void begin_yield(Core* core) noexcept nogil
cdef void end_yield(Core* core, int64_t reads, int64_t instructions) noexcept nogil
cdef Core* yielded_core(const Launch* launch, int block) noexcept nogil


cdef inline int64_t key_of(const void* start, int64_t size) noexcept nogil:
    return <size_t>start ^ <uint64_t>size << 48

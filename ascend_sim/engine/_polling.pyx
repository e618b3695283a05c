"""Tells a block that polls global memory from one that works, so that the first can let the others run.

A block makes progress when it accesses new global bytes, or when its scalar unit reads a new value. It polls while it
rereads global bytes, and looks at a value, without progress. `launch/scheduler.py` hands out the turns.
"""
from ascend_sim.engine cimport _tables, _tape_writer
from ascend_sim.engine._state cimport Polling, data_at, is_global

cdef enum:
    MAX_WATCHES = 1024      # a loop over more places than this is work
    FAIR_REREADS = 1 << 14


cdef inline void restart_stall(Core* core) noexcept nogil:
    core.block.polling.stall_start, core.block.polling.stall_events = core.block.polling.issued, core.block.events
    core.block.polling.stall_reads = 0


cdef void make_progress(Core* core) noexcept nogil:
    cdef Polling* polling = &core.block.polling
    core.settings.launch.progress += 1
    polling.progress += 1
    polling.turn_start, polling.idle_reads = polling.issued, 0
    restart_stall(core)


cdef Watch* note_access(Core* core, const uint8_t* start, int64_t size) noexcept nogil:
    cdef Watch* watch = <Watch*>_tables.find(&core.watches, key_of(start, size))
    if watch == NULL:
        if core.watches.count == MAX_WATCHES:
            _tables.clear(&core.watches)
        watch = <Watch*>_tables.insert(&core.watches, key_of(start, size), sizeof(Watch))
        make_progress(core)
    if watch != NULL:
        watch.is_new, watch.is_known = not watch.is_known, True
    return watch


cdef Watch* note_read(Core* core, const Pointer* pointer, int64_t size, bint hits_cache) noexcept nogil:
    """A read of the data cache or of UB cannot see another block's store, so it ends a turn only late."""
    cdef Polling* polling = &core.block.polling
    cdef Watch* watch = note_access(core, data_at(core, pointer), size)
    if watch == NULL:
        return NULL
    cdef bint has_looked = not watch.is_new and watch.scalar_reads != polling.scalar_reads
    watch.idle = watch.idle + has_looked if watch.progress == polling.progress else 0
    watch.rereads += has_looked and not hits_cache
    watch.is_overdue = has_looked and not hits_cache and not watch.rereads % FAIR_REREADS
    if watch.idle and has_looked and not hits_cache:
        polling.idle_reads += 1
        polling.stall_reads += 1
    if watch.is_overdue or (watch.idle and has_looked and (is_global(core, pointer) or not polling.idle_reads) and (
            polling.idle_reads >= polling.turn_reads
            or polling.issued - polling.turn_start >= polling.turn_instructions)):
        polling.is_due, polling.trip_start = True, watch.tick
        polling.site, polling.buffer, polling.offset = core.block.site, pointer.buffer, pointer.address - pointer.low
    if polling.issued - watch.issued != watch.period:
        watch.first_trip = watch.mark
    watch.mark = _tape_writer.mark(core)
    if watch.is_new:
        watch.first_trip = watch.mark
    watch.period, watch.issued, watch.scalar_reads = polling.issued - watch.issued, polling.issued, polling.scalar_reads
    watch.progress, watch.tick = polling.progress, core.block.tick
    return watch


cdef void erase_trips(Core* core, Watch* watch) noexcept nogil:
    """On a chip a loop spins for as long as its signal takes to come, so that wait replaces the trips made here."""
    if watch.idle >= 2:
        _tape_writer.erase_work(core, &watch.first_trip)
    watch.first_trip = watch.mark = _tape_writer.mark(core)


cdef void note_value(Core* core, const void* start, int64_t size, uint64_t value) noexcept nogil:
    """The scalar unit has read this value, so the kernel's next steps may depend on it."""
    if core.settings.launch == NULL:
        return
    cdef Watch* watch = note_access(core, <const uint8_t*>start, size)
    core.block.polling.scalar_reads += 1
    if watch != NULL and watch.value != value:
        watch.value = value
        make_progress(core)


cdef void set_yielded(Core* core, Core* value) noexcept nogil:
    cdef Core** entry = <Core**>_tables.find_or_insert(&core.settings.launch.yielded, core.block.index, sizeof(Core*))
    if entry != NULL:
        entry[0] = value


cdef void begin_yield(Core* core) noexcept nogil:
    core.block.polling.is_due, core.block.polling.has_yielded = False, True
    core.block.polling.seen_progress = core.settings.launch.progress
    set_yielded(core, core)


cdef void end_yield(Core* core, int64_t reads, int64_t instructions) noexcept nogil:
    """Start a turn that lasts for this many rereads without progress, or this many instructions."""
    cdef Polling* polling = &core.block.polling
    set_yielded(core, NULL)
    if polling.seen_progress != core.settings.launch.progress:
        restart_stall(core)
    polling.turn_start, polling.idle_reads = polling.issued, 0
    polling.turn_reads, polling.turn_instructions = reads, instructions


cdef Core* yielded_core(const Launch* launch, int block) noexcept nogil:
    cdef Core** entry = <Core**>_tables.find(&launch.yielded, block)
    return entry[0] if entry != NULL else NULL

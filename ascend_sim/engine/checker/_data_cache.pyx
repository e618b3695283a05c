"""The scalar unit's data cache. It is coherent with neither the copies nor other cores, and writes back whole lines.

Values go straight to memory here. The lines are kept to find the accesses that could give other values on a chip.
"""
from libc.stdint cimport uint8_t, uint64_t

from ascend_sim.engine cimport _tables
from ascend_sim.engine._state cimport CACHE_LINE, Buffer, Finding, Line, data_at
from ascend_sim.engine.checker cimport _global_races, _history, _signals
from ascend_sim.engine.checker._global_order cimport GlobalVisit, describe, unordered_store
from ascend_sim.engine.checker._history cimport CACHED_STORE, WRITE_BACK, Access, Segment, Visit
from ascend_sim.timing._events cimport SCALAR_PIPE


cdef inline Line* line_at(Core* core, int64_t address) noexcept nogil:
    return <Line*>_tables.find_or_insert(&core.lines, address // CACHE_LINE, sizeof(Line))


cdef inline int64_t line_end(int64_t address) noexcept nogil:
    return (address | (CACHE_LINE - 1)) + 1


cdef inline uint64_t byte_bits(int64_t start, int64_t end) noexcept nogil:
    return <uint64_t>-1 >> (CACHE_LINE - (end - start)) << start % CACHE_LINE


cdef void hold(Core* core, Line* line) noexcept nogil:
    if not line.is_held:
        line.is_held, line.site, line.loaded = True, core.block.site, core.block.pipes[SCALAR_PIPE].clock
        line.loaded.known[SCALAR_PIPE] = core.block.tick


cdef void load(Core* core, const Pointer* pointer, int64_t size) noexcept nogil:
    cdef int64_t start = <int64_t>data_at(core, pointer), end = start + size
    cdef const Line* first = <Line*>_tables.find(&core.lines, start // CACHE_LINE)
    cdef GlobalVisit visit
    if not _global_races.begin_load(&visit, core, pointer, SCALAR_PIPE, size, first != NULL and first.is_held):
        return
    while start < end:
        visit.line = line_at(core, start)
        if visit.line == NULL:
            return
        _global_races.load_bytes(&visit, start, min(end, line_end(start)) - start)
        hold(core, visit.line)
        start = line_end(start)


cdef int visit_write_back(Visit* base, Segment* segment, int64_t start, int64_t end) noexcept nogil:
    """The flush will write these bytes as they were when the line was loaded."""
    cdef GlobalVisit* visit = <GlobalVisit*>base
    cdef Line* line = visit.line
    cdef Core* core = visit.core
    cdef const Access* newer = unordered_store(visit, segment, base.clock)
    if newer != NULL and newer.block != core.block.index:
        core.settings.launch.has_conflict = True
        _signals.report(core, describe(visit, "shared-cache-line", newer, start))
    else:
        base.access.tick = line.loaded.known[SCALAR_PIPE]
        newer = unordered_store(visit, segment, &line.loaded)
        base.access.tick = core.block.tick
        if newer != NULL and not line.outdated:
            line.overwrite = <Finding*>_tables.allocate(&core.lines.arena, sizeof(Finding))
            if line.overwrite != NULL:
                line.overwrite[0] = describe(visit, "stale-cache", newer, start)[0]
                line.overwrite.subject, line.overwrite.values[2] = "outdated-line", line.site
        line.outdated |= byte_bits(start, end) if newer != NULL else 0
    _history.add_to(base, &segment.loads)
    return 0


cdef void store(Core* core, const Pointer* pointer, int64_t size) noexcept nogil:
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    cdef int64_t start = <int64_t>data_at(core, pointer), end = start + size, stop
    cdef const uint8_t* written
    cdef GlobalVisit visit
    cdef Line* line
    if not _global_races.begin_store(&visit, core, pointer, SCALAR_PIPE, CACHED_STORE, size):
        return
    while start < end:
        line, stop = line_at(core, start), min(end, line_end(start))
        if line != NULL and line.signal == NULL:  # an allocation is a whole number of lines
            written = buffer.written + (start - <int64_t>buffer.data) if buffer.written != NULL else NULL
            line.signal = _signals.create(
                core, <uint8_t*>(line_end(start) - CACHE_LINE), CACHE_LINE, written, SCALAR_PIPE, CACHED_STORE)
        if line == NULL or line.signal == NULL:
            return
        hold(core, line)
        visit.line, visit.base.access.signal, visit.base.access.kind = line, line.signal, CACHED_STORE
        _global_races.store_bytes(&visit, start, stop - start)
        if not line.dirty:
            visit.base.access.kind = WRITE_BACK
            _history.walk(&visit.base, line_end(start) - CACHE_LINE, CACHE_LINE, visit_write_back)
        if not line.is_listed:
            line.next_dirty, line.is_listed, core.block.dirty_lines = core.block.dirty_lines, True, line
        line.dirty |= byte_bits(start, stop)
        start = stop


cdef void flush(Core* core, Line* line) noexcept nogil:
    if line.signal != NULL:
        _signals.publish(core, line.signal, core.block.events)
    if line.outdated & ~line.dirty and line.overwrite != NULL:
        _signals.report(core, line.overwrite)
    line.is_held, line.signal, line.dirty, line.outdated = False, NULL, 0, 0


cdef void flush_line(Core* core, const Pointer* pointer) noexcept nogil:
    cdef Line* line = <Line*>_tables.find(&core.lines, <int64_t>data_at(core, pointer) // CACHE_LINE)
    if line != NULL:
        flush(core, line)


cdef void flush_all(Core* core) noexcept nogil:
    while core.block.dirty_lines != NULL:
        flush(core, core.block.dirty_lines)
        core.block.dirty_lines = core.block.dirty_lines.next_dirty
    if core.lines.count and not core.lines.arena.has_failed:
        _tables.clear(&core.lines)

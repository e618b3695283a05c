"""Detects races in global memory. Blocks log their accesses, and one sweep over the log compares them."""
from libc.stdlib cimport free, malloc, qsort
from libc.string cimport memset

from ascend_sim.engine cimport _buffers, _pipes, _tape_writer
from ascend_sim.engine._state cimport GLOBAL_ATOMIC, GLOBAL_CACHED, GLOBAL_READ, GlobalAccess, fail, grow
from ascend_sim.timing._events cimport SCALAR_PIPE

cdef enum:
    CACHE_LINE = 64

# One burst. `low` and `high` widen a cached scalar write to its whole cache line.
cdef struct Span:
    int64_t low, high, start, end
    const GlobalAccess* access

cdef struct Race:
    const char* code
    const Span* earlier
    const Span* later


cdef int log_access(Core* core, const Pointer* pointer, int pipe, int kind, int64_t length, int64_t stride=0,
                    int64_t bursts=1) noexcept nogil:
    cdef AccessLog* log = core.settings.log
    if log == NULL or length <= 0:
        return 0
    if log.count == log.capacity and not grow(<void**>&log.entries, &log.capacity, sizeof(GlobalAccess)):
        return fail(core, "host-memory")
    cdef GlobalAccess* entry = &log.entries[log.count]
    log.count += 1
    entry.base = <size_t>core.buffers[pointer.buffer].data
    entry.start, entry.length, entry.stride, entry.bursts = entry.base + pointer.address, length, stride, bursts
    if stride == length:
        entry.length, entry.bursts = length * bursts, 1
    entry.tick, entry.known, entry.flushed = core.block.tick, core.block.pipes[pipe].known, 0
    entry.block, entry.epoch, entry.site = core.block.index, core.block.epoch, core.block.site
    entry.argument, entry.pipe, entry.kind = core.buffers[pointer.buffer].argument, pipe, kind
    return 0


cdef int clean_cache(Core* core, const Instruction* instruction) noexcept nogil:
    """Write back the scalar data cache. args: whether all of it, or only the first operand's line."""
    cdef AccessLog* log = core.settings.log
    cdef GlobalAccess* entry
    cdef Pointer pointer
    cdef int64_t index
    cdef bint all_flushed = True
    if _buffers.resolve(core, &instruction.memory[0], _buffers.IN_GLOBAL_MEMORY, &pointer):
        return 1
    cdef int64_t line = (<int64_t><size_t>core.buffers[pointer.buffer].data + pointer.address) // CACHE_LINE
    _pipes.begin(core, SCALAR_PIPE)
    _tape_writer.spend(core, 0, core.machine.costs.write_latency)
    for index in range(core.block.log_start, log.count if log != NULL else 0):
        entry = &log.entries[index]
        if entry.block == core.block.index and entry.kind == GLOBAL_CACHED and not entry.flushed:
            if instruction.args[0] or entry.start // CACHE_LINE == line:
                entry.flushed, entry.flushed_epoch = core.block.tick, core.block.epoch
            else:
                all_flushed = False
        if all_flushed:
            core.block.log_start = index + 1
    return 0


cdef inline int64_t compare_order(const GlobalAccess* a, const GlobalAccess* b) noexcept nogil:
    return a.epoch - b.epoch or a.block - b.block or <int64_t>a.tick - <int64_t>b.tick


cdef const char* conflict(const Span* first, const Span* second) noexcept nogil:
    cdef const GlobalAccess* a = first.access
    cdef const GlobalAccess* b = second.access
    cdef bint same_bytes = first.start < second.end and second.start < first.end
    cdef bint both_write = a.kind != GLOBAL_READ and b.kind != GLOBAL_READ
    if a.block != b.block:
        if a.epoch != b.epoch and (a.kind != GLOBAL_CACHED or (a.flushed and a.flushed_epoch < b.epoch)):
            return NULL
        if same_bytes:
            return "cross-block" if a.epoch == b.epoch else "stale-cache"
        if both_write:
            return "shared-cache-line"
        return NULL
    if a == b or not same_bytes or a.pipe == b.pipe == SCALAR_PIPE:
        return NULL
    if a.kind == GLOBAL_CACHED:
        if 0 < a.flushed <= b.tick:
            return NULL
        return "stale-cache"
    if a.tick <= b.known[a.pipe]:
        return NULL
    return "write-after-write" if both_write else "write-after-read" if a.kind == GLOBAL_READ else "read-after-write"


cdef void keep_earliest(Race* race, const Span* one, const Span* other) noexcept nogil:
    """Keep the race whose later access comes first, then the one whose earlier access comes last."""
    if compare_order(one.access, other.access) > 0:
        one, other = other, one
    cdef const char* code = conflict(one, other)
    if code != NULL and (race.code == NULL or (compare_order(other.access, race.later.access)
                                               or compare_order(race.earlier.access, one.access)) < 0):
        race[0] = Race(code, one, other)


cdef int by_address(const void* one, const void* other) noexcept nogil:
    cdef const Span* a = <const Span*>one
    cdef const Span* b = <const Span*>other
    cdef int64_t order = a.low - b.low or compare_order(a.access, b.access)
    return (order > 0) - (order < 0)


cdef int64_t list_spans(const AccessLog* log, int64_t first, Span* spans) noexcept nogil:
    """List the bursts that could race, or only count them if `spans` is NULL. Read-only ranges cannot race."""
    cdef const GlobalAccess* entry
    cdef int64_t[64] low, high
    cdef int64_t burst, start, end, count = 0
    cdef int slot, slots = 0
    cdef bint may_race
    memset(high, 0, sizeof(high))
    for entry in log.entries[first:log.count]:
        if entry.kind != GLOBAL_READ:
            slot, start = entry.argument % 64, entry.start
            low[slot] = min(low[slot], start) if high[slot] else start
            high[slot] = max(high[slot], start + (entry.bursts - 1) * entry.stride + entry.length)
            slots = max(slots, slot + 1)
    for entry in log.entries[first:log.count]:
        end = entry.start + (entry.bursts - 1) * entry.stride + entry.length
        may_race = False
        for slot in range(slots):
            may_race |= entry.start < high[slot] and end > low[slot]
        for burst in range(entry.bursts if may_race and spans != NULL else 0):
            start = entry.start + burst * entry.stride
            spans[count + burst] = Span(start, start + entry.length, start, start + entry.length, entry)
            if entry.kind == GLOBAL_CACHED:
                spans[count].low = start - start % CACHE_LINE
                spans[count].high = spans[count].low + CACHE_LINE
        count += entry.bursts if may_race else 0
    return count


cdef inline bint supersedes(const Span* later, const Span* earlier) noexcept nogil:
    """Whether `later` repeats `earlier`. Dropping repeats keeps the sweep over a loop from being quadratic."""
    cdef const GlobalAccess* a = earlier.access
    cdef const GlobalAccess* b = later.access
    return (later.start == earlier.start and later.end == earlier.end and a.block == b.block and a.epoch == b.epoch
            and a.pipe == b.pipe and a.kind == b.kind)


cdef void sweep(const Span* spans, int64_t count, const Span** active, bint atomics_conflict,
                Race* race) noexcept nogil:
    """`active` has room for three lists of the spans that are still open: reads, atomics and other writes."""
    cdef int64_t[3] open_count = [0, 0, 0]
    cdef const Span** others
    cdef const Span* span
    cdef int64_t at, kept
    cdef int own, group
    for span in spans[:count]:
        own = 0 if span.access.kind == GLOBAL_READ else 1 if span.access.kind == GLOBAL_ATOMIC else 2
        for group in range(3):
            if group == own and (own == 0 or (own == 1 and not atomics_conflict)):
                continue
            others, kept = active + group * count, 0
            for at in range(open_count[group]):
                if others[at].high > span.low:
                    keep_earliest(race, others[at], span)
                    others[kept] = others[at]
                    kept += not supersedes(span, others[at])
            open_count[group] = kept
        active[own * count + open_count[own]] = span
        open_count[own] += 1


cdef int find_race(const AccessLog* log, int64_t first, bint atomics_conflict, Finding* finding) noexcept nogil:
    cdef int64_t count = list_spans(log, first, NULL)
    cdef Span* spans = <Span*>malloc((count + 1) * (sizeof(Span) + 3 * sizeof(Span*)))
    cdef Race race = Race(NULL, NULL, NULL)
    if spans == NULL:
        return -1
    list_spans(log, first, spans)
    qsort(spans, count, sizeof(Span), by_address)
    sweep(spans, count, <const Span**>(spans + count), atomics_conflict, &race)
    if race.code != NULL:
        describe(&race, finding)
    free(spans)
    return race.code != NULL


cdef void describe(const Race* race, Finding* finding) noexcept nogil:
    cdef const GlobalAccess* earlier = race.earlier.access
    cdef const GlobalAccess* later = race.later.access
    memset(finding, 0, sizeof(Finding))
    finding.code, finding.subject = race.code, "global"
    finding.block, finding.site, finding.pipe, finding.argument = later.block, later.site, later.pipe, later.argument
    finding.other_site, finding.other_pipe = earlier.site, earlier.pipe
    finding.caller = finding.other_caller = finding.buffer_site = -1
    finding.values[0] = max(race.earlier.start, race.later.start) - later.base
    finding.values[1] = earlier.block
    finding.values[2] = earlier.kind != GLOBAL_READ
    finding.values[3] = later.kind != GLOBAL_READ

"""Detects races in global memory, within a block and between blocks. Each access is checked against the history."""
from libc.stdint cimport uint8_t

from ascend_sim.engine cimport _polling, _tables
from ascend_sim.engine._polling cimport Watch
from ascend_sim.engine._state cimport CACHE_LINE, Buffer, Finding, Launch, PolledFlag, data_at
from ascend_sim.engine.checker cimport _history, _signals
from ascend_sim.engine.checker._global_order cimport (
    POLLER_DEPTH, describe, is_ordered, report_race, start_visit, unordered_store,
)
from ascend_sim.engine.checker._history cimport ATOMIC, LOAD, POLL, WRITE_BACK, Access, History, Segment, Visit
from ascend_sim.engine.checker._waits cimport may_be_waiting, meet_signal
from ascend_sim.timing._events cimport SCALAR_PIPE

cdef enum:
    # A larger store is data, unless it has a line or less for each block. The old bytes of those are kept only up to a
    # total, or once a block has polled.
    MAX_FLAG_BYTES = 512
    MAX_ANSWER_BYTES = 8192
    ANSWER_BUDGET = 4 << 20
    # The rereads without progress that show a block to be waiting: at first, at a known flag, and in the data cache.
    # A loop that ends by itself just after the first passes for a wait, so that is no round number.
    SPINS = 33
    FLAG_SPINS = 2
    CACHED_SPINS = 1 << 15


cdef int visit_load(Visit* base, Segment* segment, int64_t start, int64_t end) noexcept nogil:
    cdef GlobalVisit* visit = <GlobalVisit*>base
    cdef const Access* earlier = unordered_store(visit, segment, base.clock)
    cdef Finding* finding
    if earlier != NULL and (earlier.block == base.access.block or earlier.signal == NULL):
        report_race(visit, earlier, start)
    elif earlier != NULL:
        meet_signal(visit, segment, earlier, start, end)
    if visit.line != NULL and visit.line.is_held and (earlier == NULL or visit.has_received):
        base.access.tick = visit.line.loaded.known[SCALAR_PIPE]
        earlier = unordered_store(visit, segment, &visit.line.loaded)
        base.access.tick = visit.core.block.tick
        if earlier != NULL:
            finding = describe(visit, "stale-cache", earlier, start)
            finding.subject, finding.values[2] = "cached-read", visit.line.site
            _signals.report(visit.core, finding)
    _history.add_to(base, &segment.loads)
    return 0


cdef int forget_polls(Visit* base, Segment* segment, int64_t start, int64_t end) noexcept nogil:
    _history.add_to(base, &segment.loads)
    return 0


cdef bint begin_load(GlobalVisit* visit, Core* core, const Pointer* pointer, int pipe, int64_t size,
                     bint hits_cache) noexcept nogil:
    """Return whether there is a history to check the load against."""
    cdef Watch* watch = _polling.note_read(core, pointer, size, hits_cache) if core.settings.launch != NULL else NULL
    if watch == NULL or not core.settings.launch.tracks:
        return False
    if watch.is_new:
        _signals.end_wait(core)
    start_visit(visit, core, pointer, pipe, LOAD)
    visit.watch, visit.key = watch, _polling.key_of(data_at(core, pointer), size)
    visit.flag = <PolledFlag*>_tables.find(&core.polled_flags, visit.key)
    cdef bint is_flag = visit.flag != NULL and visit.flag.is_flag
    visit.is_waiting = watch.is_overdue or <int64_t>watch.idle >= (
        CACHED_SPINS if hits_cache else FLAG_SPINS if is_flag or core.block.site == core.block.polling.flag_site
        else SPINS)
    if is_flag:
        visit.base.access.kind = POLL
        visit.flag.rereads += 1
    return True


cdef inline bint may_skip(const GlobalVisit* visit, int64_t start, int64_t size) noexcept nogil:
    """Without the checker, a block that runs as it is issued needs the history only to meet other blocks' stores.

    So does a stored block, for a tensor that no block writes.
    """
    cdef const History* history = visit.base.history
    cdef const Launch* launch = visit.core.settings.launch
    cdef unsigned argument = visit.core.buffers[visit.buffer].argument
    cdef int64_t page
    if launch.checks or not (visit.core.settings.values or (argument < 64 and launch.read_only >> argument & 1)):
        return False
    for page in range(start >> history.page_bits, ((start + size - 1) >> history.page_bits) + 1):
        if _tables.find(&history.pages, page) != NULL:
            return False
    return True


cdef void load_bytes(GlobalVisit* visit, int64_t start, int64_t size) noexcept nogil:
    if may_skip(visit, start, size):
        return
    _history.walk(&visit.base, start, size, visit_load)
    if visit.has_received:
        _signals.excuse(visit.core, visit.flag)
        visit.base.access.kind, visit.base.depth = POLL, POLLER_DEPTH
        _history.walk(&visit.base, start, size, forget_polls)
        visit.core.block.polling.last_flag, visit.core.block.polling.flag_site = visit.flag, visit.core.block.site


cdef inline int64_t inside(const Buffer* buffer, int64_t offset, int64_t length) noexcept nogil:
    return min(length, buffer.size - offset)


cdef void load(Core* core, const Pointer* pointer, int pipe, int64_t length, int64_t stride=0,
               int64_t bursts=1) noexcept nogil:
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    cdef GlobalVisit visit
    cdef int64_t burst, offset
    if stride == length:
        length, bursts = length * bursts, 1
    if not begin_load(&visit, core, pointer, pipe, length, False):
        return
    for burst in range(bursts):
        offset = pointer.address + burst * stride
        load_bytes(&visit, <int64_t>buffer.data + offset, inside(buffer, offset, length))
    for burst in range(bursts - 1 if visit.has_received else 0):  # those before the flag that changed were polls too
        offset = pointer.address + burst * stride
        _history.walk(&visit.base, <int64_t>buffer.data + offset, inside(buffer, offset, length), forget_polls)


cdef int visit_store(Visit* base, Segment* segment, int64_t start, int64_t end) noexcept nogil:
    cdef GlobalVisit* visit = <GlobalVisit*>base
    cdef const Access* load = segment.loads
    cdef const Access* write_back = NULL
    cdef const Access* earlier
    while load != NULL and (load.kind == WRITE_BACK or is_ordered(visit, load, base.clock)
                            or may_be_waiting(visit, load, start)):
        if load.kind == WRITE_BACK and not is_ordered(visit, load, base.clock):
            write_back = load
        load = load.next
    if load != NULL:
        earlier = load
    elif base.access.kind != ATOMIC:
        earlier = unordered_store(visit, segment, base.clock)
    else:
        earlier = NULL if segment.store == NULL or is_ordered(visit, segment.store, base.clock) else segment.store
    if earlier != NULL or write_back != NULL:
        report_race(visit, earlier if earlier != NULL else write_back, start)
    _signals.attach(visit.core, segment, base.access.signal)
    if base.access.kind == ATOMIC:  # atomics do not race with each other, but their order can change a sum
        visit.core.settings.launch.has_conflict |= (
            segment.atomics != NULL and segment.atomics.block != base.access.block)
        _history.add_to(base, &segment.atomics)
    else:
        _history.forget(base.history, &segment.loads)
        _history.forget(base.history, &segment.atomics)
        _history.replace(base, &segment.store)
    return 0


cdef bint begin_store(GlobalVisit* visit, Core* core, const Pointer* pointer, int pipe, int kind,
                      int64_t size) noexcept nogil:
    """Return whether there is a history to check the store against."""
    _signals.count_store(core)
    if core.settings.launch == NULL:
        return False
    _polling.note_access(core, data_at(core, pointer), size)
    if not core.settings.launch.tracks:
        return False
    _signals.end_wait(core)
    start_visit(visit, core, pointer, pipe, kind)
    return True


cdef void store_bytes(GlobalVisit* visit, int64_t start, int64_t size) noexcept nogil:
    _history.walk(&visit.base, start, size, visit_store)


cdef bint may_be_flags(Launch* launch, int64_t size) noexcept nogil:
    if not launch.has_signals or size <= MAX_FLAG_BYTES:
        return launch.has_signals
    if size > min(<int64_t>MAX_ANSWER_BYTES, CACHE_LINE * launch.blocks):
        return False
    launch.answer_bytes += size
    return launch.answer_bytes <= ANSWER_BUDGET or launch.yielded.count


cdef void store(Core* core, const Pointer* pointer, int pipe, int kind, int64_t length, int64_t stride=0,
                int64_t bursts=1) noexcept nogil:
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    cdef GlobalVisit visit
    cdef int64_t burst, offset, size
    cdef const uint8_t* written
    if stride == length:
        length, bursts = length * bursts, 1
    if not begin_store(&visit, core, pointer, pipe, kind, length):
        return
    cdef bint is_signal = may_be_flags(core.settings.launch, length * bursts)
    for burst in range(bursts):
        offset = pointer.address + burst * stride
        size = inside(buffer, offset, length)
        if is_signal and size > 0:
            written = buffer.written + offset if buffer.written != NULL else NULL
            visit.base.access.signal = _signals.create(core, buffer.data + offset, size, written, pipe, kind)
            if visit.base.access.signal != NULL:  # a copy's event is not on the tape yet
                _signals.publish(core, visit.base.access.signal, core.block.events + (pipe != SCALAR_PIPE))
        store_bytes(&visit, <int64_t>buffer.data + offset, size)


cdef int visit_atomic(Visit* base, Segment* segment, int64_t start, int64_t end) noexcept nogil:
    cdef GlobalVisit* visit = <GlobalVisit*>base
    if _signals.receive_all(visit.core, segment, &base.access, not visit.is_waiting, visit.watch.idle >= FLAG_SPINS):
        visit.core.settings.launch.has_conflict = True
        _polling.erase_trips(visit.core, visit.watch)
    if base.access.kind == POLL and segment.store != NULL and not is_ordered(visit, segment.store, base.clock):
        report_race(visit, segment.store, start)
    return 0


cdef void scalar_atomic(Core* core, const Pointer* pointer, int64_t size, bint changes, bint exchanges) noexcept nogil:
    """The kernel gets the old value, so the atomic follows those before it. A lock's also follows a plain store."""
    cdef GlobalVisit visit
    if begin_load(&visit, core, pointer, SCALAR_PIPE, size, False):
        visit.base.access.kind, visit.is_waiting = ATOMIC if changes else POLL, exchanges or not changes
        _history.walk(&visit.base, <int64_t>data_at(core, pointer), size, visit_atomic)
    if changes:
        store(core, pointer, SCALAR_PIPE, ATOMIC, size)

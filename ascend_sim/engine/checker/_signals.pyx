"""Flags that blocks pass by hand, through global memory.

Nothing marks a store as a flag, or a load as a wait. So a load that is unordered with another block's small store first
gets the old bytes, as it may on a chip, and the race is pending. If the block then rereads them until they change, it
was waiting: it receives the store, with all that happened before it. If it goes on with the old bytes, the race stands,
unless some block waits at that place: a wait that its first read satisfies looks just the same.
"""
from libc.string cimport memcpy

from ascend_sim.engine cimport _tables, _tape_writer
from ascend_sim.engine._state cimport CACHE_LINE, Patch, Polling, add_warning, clock_arena, grow, is_allowed
from ascend_sim.engine.checker cimport _clocks
from ascend_sim.engine.checker._clocks cimport knows
from ascend_sim.engine.checker._history cimport ATOMIC, Receipt, Signals
from ascend_sim.timing._events cimport AWAIT, SCALAR_PIPE, Event

cdef enum:
    MAX_RECEIPTS = 256     # more than a chip has cores; older ones are of blocks that have ended
    MAX_PENDING = 1024
    MAX_LATE_REREADS = 2   # a loop that still rereads a flag after this was not waiting for it
    MAX_PLACES = 1 << 14
    MAX_RACES_AT_A_PLACE = 1 << 10

# Where a small store begins.
cdef struct Place:
    Finding race   # the first between a load and a store there
    int64_t number  # of that race, among the launch's reports
    int count
    bint is_flag, misleads


cdef void report(Core* core, const Finding* finding) noexcept nogil:
    """Keep a finding about global memory until the launch ends, as worker threads may still find an earlier one."""
    cdef Launch* launch = core.settings.launch
    if not launch.checks:
        return
    if is_allowed(core, finding.code):
        add_warning(launch.warnings, &launch.warning_count, finding)
    elif launch.race.code == NULL:
        launch.race, launch.race_number = finding[0], launch.reports
    launch.reports += 1


cdef inline Place* place_at(Launch* launch, const uint8_t* start) noexcept nogil:
    """Return NULL if there is nothing left to find out, or no memory."""
    if not launch.checks or launch.race.code != NULL:
        return NULL
    return <Place*>_tables.find_or_insert(&launch.places, <int64_t>start, sizeof(Place))


cdef void report_unless_flag(Core* core, const Finding* race, const uint8_t* start, bint misleads) noexcept nogil:
    """Report a race between a load and a small store, unless a block waits for a store there before the launch ends."""
    cdef Launch* launch = core.settings.launch
    cdef Place* place = place_at(launch, start)
    if place != NULL and place.is_flag:
        return
    if (place == NULL or place.count == MAX_RACES_AT_A_PLACE or launch.places.count > MAX_PLACES
            or is_allowed(core, race.code)):
        report(core, race)
        launch.was_misled |= misleads
        return
    if not place.count:
        place.race, place.number = race[0], launch.reports
    place.count, place.misleads = place.count + 1, place.misleads or misleads
    launch.reports += 1


cdef void settle(Launch* launch) noexcept nogil:
    """No more blocks will run, so the races at places where none has waited stand."""
    cdef const _tables.Slot* slot
    cdef const Place* place
    for slot in launch.places.slots[:_tables.slots_to_scan(&launch.places)]:
        place = <const Place*>slot.record
        if _tables.is_taken(&launch.places, slot) and place.count and not place.is_flag:
            launch.was_misled |= place.misleads
            if launch.race.code == NULL or place.number < launch.race_number:
                launch.race, launch.race_number = place.race, place.number


cdef void keep_old_bytes(Signal* signal) noexcept nogil:
    memcpy(signal + 1, signal.start, signal.size)
    signal.was_blank = signal.written != NULL and not signal.written[0]


cdef void count_store(Core* core) noexcept nogil:
    """A stored block's dry run makes its signals, and its run for values then gives them their old bytes."""
    core.block.global_stores += 1
    while (core.settings.launch == NULL and core.block.first_signal != NULL
           and core.block.first_signal.number == core.block.global_stores):
        keep_old_bytes(core.block.first_signal)
        core.block.first_signal = core.block.first_signal.next


cdef Signal* create(Core* core, uint8_t* start, int size, const uint8_t* written, int pipe, int kind) noexcept nogil:
    size = size if core.settings.launch.has_signals else 0
    cdef Signal* signal = <Signal*>_tables.allocate(clock_arena(core), sizeof(Signal) + size)
    if signal == NULL:
        return NULL
    signal.start, signal.size, signal.written, signal.number = start, size, written, core.block.global_stores
    signal.block, signal.pipe, signal.kind = core.block.index, pipe, kind
    if core.settings.values:
        keep_old_bytes(signal)
    elif core.block.last_signal == NULL:
        core.block.first_signal = core.block.last_signal = signal
    else:
        core.block.last_signal.next, core.block.last_signal = signal, signal
    return signal


cdef void publish(Core* core, Signal* signal, int64_t event) noexcept nogil:
    """The store reaches memory now. A copy can overtake those before it, so it passes on only what its pipe knows."""
    signal.tick, signal.event, signal.clock = core.block.tick, event, core.block.pipes[signal.pipe].clock
    signal.site = core.block.site
    if signal.pipe == SCALAR_PIPE:
        signal.clock.known[SCALAR_PIPE] = core.block.tick


cdef void attach(Core* core, Segment* segment, Signal* signal) noexcept nogil:
    """Add a store to the values that a polling block may see. NULL stands for one that is too large to be a flag."""
    cdef Signals* link = NULL
    if signal != NULL and segment.signals != NULL and segment.signals.first == signal:
        return
    if signal != NULL and signal.size:
        link = <Signals*>_tables.allocate(clock_arena(core), sizeof(Signals))
    if link != NULL:
        link[0] = Signals(signal, segment.signals)
    segment.signals = link


cdef bint has_received(const Signal* signal, const Access* later, const VectorClock* clock) noexcept nogil:
    """Whether a load that saw the store happens before `later`."""
    cdef const Receipt* receipt = signal.receipts
    cdef int _count
    for _count in range(MAX_RECEIPTS):
        if receipt == NULL:
            break
        if knows(clock, later.block, receipt.block, receipt.pipe, receipt.tick) or (
                receipt.block == later.block and receipt.pipe == later.pipe and receipt.tick <= later.tick):
            return True
        receipt = receipt.next
    return False


cdef enum:
    UNSEEN, SEEN, SEEN_WITH_OLDER


cdef inline int knowledge(const Signal* signal, const Access* later, const VectorClock* clock) noexcept nogil:
    if has_received(signal, later, clock):
        return SEEN_WITH_OLDER
    if signal.block != later.block and not (
            signal.tick and knows(clock, later.block, signal.block, signal.pipe, signal.tick)):
        return UNSEEN
    return SEEN if signal.kind == ATOMIC and signal.pipe != SCALAR_PIPE else SEEN_WITH_OLDER  # those have no order


cdef Signal* oldest_unseen(Core* core, PolledFlag* flag, const Segment* segment, int64_t start, int64_t end,
                           const Access* later) noexcept nogil:
    """The flag keeps the unseen stores of one segment, so that a writer far ahead does not cost a search each time."""
    cdef const VectorClock* clock = &core.block.pipes[later.pipe].clock
    cdef const Signals* link = segment.signals
    cdef Signals* kept
    cdef Signal* oldest = NULL
    cdef int known = UNSEEN
    while flag.backlog != NULL and knowledge(flag.backlog.first, later, clock) != UNSEEN:
        flag.backlog = flag.backlog.rest
    cdef bint keeps = flag.backlog == NULL
    if keeps:
        flag.backlog_start, flag.backlog_end = start, end
    elif flag.backlog_start == start and flag.backlog_end == end:
        return flag.backlog.first
    while link != NULL and known != SEEN_WITH_OLDER:
        known = knowledge(link.first, later, clock)
        if known == UNSEEN:
            oldest = link.first
            kept = <Signals*>_tables.allocate(&core.polled_flags.arena, sizeof(Signals)) if keeps else NULL
            if kept != NULL:
                kept[0] = Signals(oldest, flag.backlog)
                flag.backlog = kept
        link = link.rest
    return oldest


cdef void receive(Core* core, Signal* signal, const Access* later, bint waits) noexcept nogil:
    """Add the edge from a store to the load that saw it. If that `waits`, it also takes the time."""
    cdef _tables.Arena* arena = clock_arena(core)
    cdef Receipt* receipt
    cdef Event* event
    _clocks.learn(arena, &core.block.pipes[later.pipe].clock, later.block, _clocks.with_clock(
        arena, NULL, core.settings.launch.root_shift, signal.block, &signal.clock))
    if signal.pipe != SCALAR_PIPE:  # the clock of a scalar store includes the store itself
        receipt = <Receipt*>_tables.allocate(arena, sizeof(Receipt))
        if receipt != NULL:
            receipt[0] = Receipt(signal.receipts, later.tick, later.block, later.pipe)
            signal.receipts = receipt
    cdef Place* place = place_at(core.settings.launch, signal.start) if waits else NULL
    if place != NULL:
        place.is_flag = True
    if waits:
        event = _tape_writer.add(core, AWAIT, later.pipe)
        event.count, event.offset = signal.block, signal.event


cdef bint receive_all(Core* core, const Segment* segment, const Access* later, bint atomics_only,
                      bint waits) noexcept nogil:
    """Receive the stores that the block has not seen, newest first. Returns whether there were any."""
    cdef const Signals* link = segment.signals
    cdef int known = UNSEEN, count = 0
    while link != NULL and known != SEEN_WITH_OLDER and count < MAX_RECEIPTS:
        known = knowledge(link.first, later, &core.block.pipes[later.pipe].clock)
        if known == UNSEEN and link.first.tick and (link.first.kind == ATOMIC or not atomics_only):
            receive(core, link.first, later, waits)
        count, link = count + (known == UNSEEN), link.rest
    return count > 0


cdef void show_old_bytes(Launch* launch, const Signal* signal, int64_t start, int64_t end) noexcept nogil:
    """Put back what a store overwrote at these host addresses, until the next instruction."""
    cdef Patch* patch
    while start < end:
        if launch.patch_count == launch.patch_capacity and not grow(
                <void**>&launch.patches, &launch.patch_capacity, sizeof(Patch)):
            launch.history.pages.arena.has_failed = True
            return
        patch = &launch.patches[launch.patch_count]
        launch.patch_count += 1
        patch.start, patch.size = <uint8_t*>start, min(end - start, <int64_t>CACHE_LINE)
        memcpy(patch.saved, patch.start, patch.size)
        memcpy(patch.start, old_bytes(signal, start), patch.size)
        start += patch.size


cdef void remove_patches(Launch* launch) noexcept nogil:
    cdef const Patch* patch
    while launch.patch_count:
        launch.patch_count -= 1
        patch = &launch.patches[launch.patch_count]
        memcpy(patch.start, patch.saved, patch.size)


cdef void add_pending(Core* core, PolledFlag* flag, const Finding* race, const uint8_t* place) noexcept nogil:
    cdef Polling* polling = &core.block.polling
    if polling.pending_count == MAX_PENDING:
        report_pending(core)
    polling.pending_count += not flag.is_pending
    flag.race, flag.place, flag.is_pending = race[0], place, True
    if not flag.is_listed:
        flag.next, flag.is_listed, polling.pending = polling.pending, True, flag


cdef void excuse(Core* core, PolledFlag* flag) noexcept nogil:
    """The loop that reads these bytes has received a store, so it was a wait."""
    core.block.polling.pending_count -= flag.is_pending
    core.block.polling.unseen.code = NULL
    flag.is_flag, flag.is_pending, flag.rereads = True, False, 0


cdef void end_wait(Core* core) noexcept nogil:
    """The block goes on to other work. If the last store that it received did not end its loop, that was no flag."""
    cdef Polling* polling = &core.block.polling
    if polling.last_flag != NULL and polling.last_flag.rereads > MAX_LATE_REREADS:
        report(core, &polling.last_seen)
    if polling.undone_flag != NULL:
        report(core, &polling.undone)
    polling.last_flag = polling.undone_flag = NULL


cdef void report_pending(Core* core) noexcept nogil:
    cdef Polling* polling = &core.block.polling
    cdef PolledFlag* oldest = NULL
    cdef PolledFlag* flag
    while polling.pending != NULL:  # the list has the newest first
        flag = polling.pending
        polling.pending, flag.next, oldest = flag.next, oldest, flag
    while oldest != NULL:
        if oldest.is_pending:
            if oldest.was_blank and polling.scalar_reads:
                oldest.race.subject = "blank"
            report_unless_flag(core, &oldest.race, oldest.place, polling.scalar_reads > 0)
        oldest.is_pending = oldest.is_listed = False
        oldest = oldest.next
    polling.pending_count = 0


cdef void finish(Core* core) noexcept nogil:
    report_pending(core)
    end_wait(core)
    if core.block.polling.unseen.code != NULL:
        report_unless_flag(core, &core.block.polling.unseen, core.block.polling.unseen_place, False)
    core.settings.launch.progress += 1

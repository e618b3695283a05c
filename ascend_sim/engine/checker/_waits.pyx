"""Tells a wait from a race, where one block's load meets another's small store. `_signals` describes the method."""
from libc.stdint cimport uint8_t
from libc.string cimport memcmp

from ascend_sim.engine cimport _polling, _tables
from ascend_sim.engine._state cimport Core, Finding, Launch, PolledFlag, Polling, is_allowed
from ascend_sim.engine.checker cimport _signals
from ascend_sim.engine.checker._global_order cimport describe, describe_race
from ascend_sim.engine.checker._history cimport LOAD, Signal


cdef void check_undone(const GlobalVisit* visit, const Signal* seen, const Signal* following, const Access* newest,
                       int64_t start, int64_t end) noexcept nogil:
    """Note if the store that a loop has just seen is followed by others that put back the value that it spun on."""
    cdef Polling* polling = &visit.core.block.polling
    cdef const uint8_t* before = _signals.old_bytes(seen, start)
    if polling.undone_flag == visit.flag:
        polling.undone_flag = NULL
    if (following != NULL and not memcmp(<uint8_t*>start, before, end - start)
            and memcmp(_signals.old_bytes(following, start), before, end - start)):
        polling.undone, polling.undone_flag = describe(visit, "cross-block", newest, start)[0], visit.flag
        polling.undone.subject = "undone"


cdef void meet_signal(GlobalVisit* visit, const Segment* segment, const Access* earlier, int64_t start,
                      int64_t end) noexcept nogil:
    """Handle a load that is unordered with another block's small store. A waiting block sees one store at a time."""
    cdef Core* core = visit.core
    cdef Launch* launch = core.settings.launch
    cdef Finding race = describe_race(visit, earlier, start)[0]
    cdef const Signal* seen
    launch.has_conflict = True
    if not launch.checks or launch.race.code != NULL or is_allowed(core, race.code):  # nothing is left to find out
        if not (visit.watch.idle or (visit.flag != NULL and visit.flag.is_flag)):
            _signals.report(core, &race)
        _polling.erase_trips(core, visit.watch)
        _signals.receive_all(core, segment, &visit.base.access, False, True)
        core.block.polling.unseen.code = NULL
        return
    if visit.flag == NULL:
        visit.flag = <PolledFlag*>_tables.insert(&core.polled_flags, visit.key, sizeof(PolledFlag))
        if visit.flag == NULL:
            _signals.report(core, &race)
            return
    cdef Signal* signal = _signals.oldest_unseen(core, visit.flag, segment, start, end, &visit.base.access)
    if signal == NULL or (core.settings.values and signal.was_blank):
        visit.flag.was_blank = signal != NULL
        if not visit.flag.is_pending:
            _signals.add_pending(core, visit.flag, &race, earlier.signal.start)
        return
    if visit.is_waiting and signal.tick:
        _polling.erase_trips(core, visit.watch)
        _signals.receive(core, signal, &visit.base.access, True)
        _polling.make_progress(core)
        visit.is_waiting, visit.has_received, core.block.polling.last_seen = False, True, race
        seen = signal
        signal = _signals.oldest_unseen(core, visit.flag, segment, start, end, &visit.base.access)
        check_undone(visit, seen, signal, earlier, start, end)
    elif visit.is_waiting:  # for a store that is still in the other core's data cache
        race.code, race.subject = "stale-cache", "unflushed"
        _signals.add_pending(core, visit.flag, &race, earlier.signal.start)
    elif not visit.flag.is_flag and not visit.flag.is_pending:
        _signals.add_pending(core, visit.flag, &race, earlier.signal.start)
    if signal != NULL and core.settings.values:
        _signals.show_old_bytes(launch, signal, start, end)


cdef bint may_be_waiting(const GlobalVisit* visit, const Access* load, int64_t address) noexcept nogil:
    """Whether a load is part of the loop in which another block has yielded. If so, that block owes a proof."""
    cdef Core* poller = _polling.yielded_core(visit.core.settings.launch, load.block)
    if (poller == NULL or visit.base.access.signal == NULL or load.kind != LOAD
            or load.tick < poller.block.polling.trip_start):
        return False
    if poller.block.polling.unseen.code == NULL:
        poller.block.polling.unseen = describe_race(visit, load, address)[0]
        poller.block.polling.unseen_place = visit.base.access.signal.start
    return True

"""Writes a block's tape: the list of its commands and waits, which `timing` replays to count cycles.

Events are numbered from 1, and 0 stands for the start of the block.
"""
from libc.stdint cimport INT32_MAX
from libc.string cimport memcpy, memset

from ascend_sim.engine._state cimport Tape, grow
from ascend_sim.timing cimport _pipe_clocks
from ascend_sim.timing._events cimport COPY, SCALAR_PIPE, SCALAR_WORK, SIGNAL, VECTOR_PIPE, WAIT, WORK


cdef bint has_room(Tape* tape, int64_t count) noexcept nogil:
    if count < tape.capacity:
        return True
    cdef int64_t times = tape.capacity + 1
    return (grow(<void**>&tape.times, &times, sizeof(double))
            and grow(<void**>&tape.events, &tape.capacity, sizeof(Event)))


cdef Event* add(Core* core, int kind, int pipe) noexcept nogil:
    """Append an event for the caller to fill in. It is a dummy if the block is not being timed."""
    cdef Event* event = &core.tape.dummy
    if not core.settings.timed:
        return event
    if not has_room(&core.tape, core.block.events):
        core.block.tape_failed = True
        return event
    event = &core.tape.events[core.block.events]
    memset(event, 0, sizeof(Event))
    event.kind, event.pipe, event.site = kind, pipe, core.block.site
    memcpy(event.issues, core.block.issues, sizeof(event.issues))
    core.block.events += 1
    memset(core.block.issues, 0, sizeof(event.issues))
    return event


cdef int64_t signal(Core* core, int pipe) noexcept nogil:
    """Append an event that happens once a pipe has finished its work so far, and return its number."""
    add(core, SIGNAL, pipe)
    return core.block.events


cdef void wait(Core* core, int pipe, int64_t event) noexcept nogil:
    if event:
        add(core, WAIT, pipe).after = event


cdef void spend(Core* core, int kind, int count, double cycles) noexcept nogil:
    """Record scalar work. Consecutive work of a kind shares one event, so that a scalar loop does not grow the tape."""
    cdef Event* last = &core.tape.events[core.block.events - 1] if core.block.events > core.block.clocked else NULL
    if last == NULL or last.kind != SCALAR_WORK or last.argument != kind or last.count > INT32_MAX - count:
        last = add(core, SCALAR_WORK, SCALAR_PIPE)
        last.argument, last.count = kind, 0
    last.count += count
    last.cycles += cycles


cdef Mark mark(const Core* core) noexcept nogil:
    if not core.block.events:
        return Mark(0, 0, 0)
    cdef const Event* last = &core.tape.events[core.block.events - 1]
    return Mark(core.block.events, last.count, last.cycles)


cdef void erase_work(Core* core, const Mark* since) noexcept nogil:
    """Make the events after a mark take no time. They keep their numbers and their order."""
    cdef Event* event = &core.tape.events[since.events - 1] if since.events else NULL
    if event != NULL and event.kind == SCALAR_WORK:
        event.count, event.cycles = since.count, since.cycles
    for event in core.tape.events[since.events:core.block.events]:
        memset(event.issues, 0, sizeof(event.issues))
        if event.kind in (COPY, WORK, SCALAR_WORK):
            event.kind = SIGNAL


cdef bint is_pipelined(const Core* core, int64_t since) noexcept nogil:
    """Whether the events after `since` include a wait, and a copy or the cube's work: then the pipes keep step."""
    cdef int kinds = 0
    cdef const Event* event
    for event in core.tape.events[since:core.block.events]:
        kinds |= 1 << (<int>COPY if event.kind == WORK and event.pipe != VECTOR_PIPE else event.kind)
    return kinds >> COPY & 1 and kinds >> WAIT & 1


cdef double time_of(Core* core, int64_t event) noexcept nogil:
    """Estimate an event's cycle while its block still runs, assuming that the other cores do the same work."""
    if not event:
        return 0
    core.block.memory.miss_share, core.block.clock.weight = 1, core.settings.active_cores
    core.tape.times[0] = 0
    while core.block.clocked < event:
        core.tape.times[core.block.clocked + 1] = _pipe_clocks.step(
            &core.machine.costs, &core.block.clock, &core.block.memory, &core.tape.events[core.block.clocked],
            core.tape.times)
        core.block.clocked += 1
    return core.tape.times[event]

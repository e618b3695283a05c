"""Synchronisation of a core's in-order pipes: flags, mutexes and barriers.

Each step is recorded on the tape, to be timed later. It also updates the pipes' vector clocks, which give the race
checker a happens-before order that does not depend on timing.
"""
from libc.stdint cimport uint32_t

from ascend_sim.engine cimport _tape_writer
from ascend_sim.engine._state cimport (
    EVENT_IDS, MUTEX_IDS, READS, WRITES, Buffer, Mutex, Pipe, clock_arena, fail, fail_with, has_pipe, is_mixed, require,
    unless_allowed, warn,
)
from ascend_sim.engine.checker._clocks cimport join
from ascend_sim.timing._events cimport (
    CALL_ISSUE, CUBE_PIPE, DRAIN, FLAG_ISSUE, FUNCTION_ISSUE, MTE1, PIPES, SCALAR_PIPE, VECTOR_PIPE, WAIT, WORK,
)


cdef inline void note_if_stuck(Core* core, int pipe) noexcept nogil:
    core.block.stuck_pipes |= core.block.waiting_pipes & 1 << pipe


cdef int lacks(Core* core, int pipe) noexcept nogil:
    """Handle a call for a pipe that the core does not have. In a mixed kernel it is meant for the other kind."""
    if is_mixed(core):
        return 0
    fail(core, "wrong-core", -1, has_pipe(core, VECTOR_PIPE))
    core.fault.pipe = pipe
    return unless_allowed(core)


cdef int skip_sync(Core* core, int pipe) noexcept nogil:
    """The vendor's headers drop a flag or mutex that is for the other kind of core. A coupled core has no other."""
    return has_pipe(core, VECTOR_PIPE) and has_pipe(core, CUBE_PIPE) and lacks(core, pipe)


cdef void begin(Core* core, int pipe) noexcept nogil:
    cdef uint32_t* known = core.block.pipes[pipe].clock.known
    cdef uint32_t before = core.block.tick
    core.block.tick += 1
    note_if_stuck(core, pipe)
    # Whatever the scalar unit has waited for happens before anything that it issues later.
    join(clock_arena(core), &core.block.pipes[pipe].clock, &core.block.pipes[SCALAR_PIPE].clock)
    if core.settings.auto_sync and pipe < MTE1:  # its own accesses need a flag, which the compiler adds
        known[SCALAR_PIPE] = before
    if pipe == CUBE_PIPE or (pipe == VECTOR_PIPE and (core.settings.auto_sync or core.machine.facts.has_registers)):
        known[pipe] = before


cdef void use(Core* core, int buffer, int kind) noexcept nogil:
    if not core.buffers[buffer].use:
        core.used[core.block.used_count] = buffer
        core.block.used_count += 1
    core.buffers[buffer].use |= kind


cdef Event* complete(Core* core, int kind, int pipe) noexcept nogil:
    """Put the instruction on the tape. The caller fills in the event's cost."""
    cdef Buffer* buffer
    cdef int index
    cdef bint is_function = pipe == VECTOR_PIPE and core.machine.facts.has_registers
    core.block.issues[<int>FUNCTION_ISSUE if is_function else <int>CALL_ISSUE] += 1
    core.block.pipes[pipe].issued += 1
    cdef Event* event = _tape_writer.add(core, kind, pipe)
    event.is_cube = not has_pipe(core, VECTOR_PIPE)
    for index in core.used[:core.block.used_count]:
        buffer = &core.buffers[index]
        if pipe == VECTOR_PIPE and core.settings.auto_sync and not is_function:  # functions run in order anyway
            event.after = max(event.after, buffer.written_at[pipe], buffer.read_at[pipe] if buffer.use & WRITES else 0)
        if buffer.use & READS:
            buffer.read_at[pipe], buffer.was_read[pipe] = core.block.events, True
            buffer.unread_end = 0
        if buffer.use & WRITES:
            buffer.written_at[pipe], buffer.was_written[pipe] = core.block.events, True
        buffer.use = 0
    core.block.used_count = 0
    return event


cdef void complete_work(Core* core, int pipe, double cycles, double latency, int64_t operations) noexcept nogil:
    """The pipe is busy for `cycles`, and the result is ready `latency` cycles later."""
    cdef Event* event = complete(core, WORK, pipe)
    event.cycles, event.latency, event.length = cycles, latency, operations


cdef void complete_vector(Core* core, double cycles, double latency, int64_t operations) noexcept nogil:
    complete_work(core, VECTOR_PIPE, cycles, latency, operations)


cdef void scalar_access(Core* core, int buffer, int kind) noexcept nogil:
    """Order a GetValue or SetValue. With auto_sync, it waits for a conflicting access on V, MTE2 or MTE3."""
    cdef Buffer* target = &core.buffers[buffer]
    cdef Pipe* scalar = &core.block.pipes[SCALAR_PIPE]
    cdef int pipe
    begin(core, SCALAR_PIPE)
    for pipe in range(1, MTE1):
        if core.settings.auto_sync and (target.was_written[pipe] or (kind == WRITES and target.was_read[pipe])):
            _tape_writer.wait(core, SCALAR_PIPE,
                              max(target.written_at[pipe], target.read_at[pipe] if kind == WRITES else 0))
            join(clock_arena(core), &scalar.clock, &core.block.pipes[pipe].clock)
            scalar.clock.known[pipe] = core.block.tick
            target.was_written[pipe] = False
            target.was_read[pipe] &= kind != WRITES
    if kind == READS:
        target.unread_end = 0


cdef void follow_vector(Core* core) noexcept nogil:
    """Order all that follows after the vector pipe's work so far, whose result the scalar unit has just taken."""
    cdef Pipe* scalar = &core.block.pipes[SCALAR_PIPE]
    join(clock_arena(core), &scalar.clock, &core.block.pipes[VECTOR_PIPE].clock)
    scalar.clock.known[VECTOR_PIPE] = core.block.tick


cdef int64_t drain(Core* core) noexcept nogil:
    """Wait for every pipe, and return that event."""
    cdef Pipe* pipes = core.block.pipes
    cdef int pipe
    core.block.tick += 1
    for pipe in range(PIPES):
        note_if_stuck(core, pipe)
        join(clock_arena(core), &pipes[SCALAR_PIPE].clock, &pipes[pipe].clock)
        pipes[SCALAR_PIPE].clock.known[pipe] = core.block.tick
    for pipe in range(PIPES):
        pipes[pipe].clock, core.block.barrier_ticks[pipe] = pipes[SCALAR_PIPE].clock, core.block.tick
    _tape_writer.add(core, DRAIN, SCALAR_PIPE)
    return core.block.events


cdef int flag_fault(Core* core, const char* code, int source, int destination, int event) noexcept nogil:
    fail(core, code, -1, event)
    core.fault.other_pipe, core.fault.pipe = source, destination
    return 1


cdef int64_t signal_after(Core* core, int pipe) noexcept nogil:
    """Queue a signal behind a pipe's work so far, and return that event."""
    begin(core, pipe)
    core.block.issues[FLAG_ISSUE] += 1
    return _tape_writer.signal(core, pipe)


cdef void send(Core* core, int source, Flag* flag) noexcept nogil:
    flag.event = signal_after(core, source)
    flag.clock, flag.site = core.block.pipes[source].clock, core.block.site
    flag.clock.known[source] = core.block.tick
    if source == VECTOR_PIPE:  # a scalar store has landed by the time that a later vector call has finished
        flag.clock.known[SCALAR_PIPE] = max(flag.clock.known[SCALAR_PIPE], core.block.function_start)


cdef void receive(Core* core, int destination, const Flag* flag, double lead=0) noexcept nogil:
    join(clock_arena(core), &core.block.pipes[destination].clock, &flag.clock)
    cdef Event* event = _tape_writer.add(core, WAIT, destination) if flag.event else &core.tape.dummy
    event.after, event.cycles = flag.event, lead


cdef bint takes_first_set_in_time(const Core* core, int source, int destination, int event) noexcept nogil:
    """Whether a second set is some calls behind the first, and the waiting pipe has had no work to hold it up.

    The vendor calls a second set undefined, yet its own operators start so: FetchEventID gives them one id twice.
    """
    return (not core.block.pipes[destination].issued and destination != SCALAR_PIPE
            and core.block.tick > core.flags[source][destination][event].clock.known[source]
            and not core.block.flags_doubled[source][destination] >> event & 1)


cdef int raise_flag(Core* core, int source, int destination, int event) noexcept nogil:
    cdef Flag* flag = &core.flags[source][destination][event]
    cdef int other
    if core.block.flags_set[source][destination] >> event & 1:
        flag_fault(core, "flag-set-twice", source, destination, event)
        fail_with(core, flag.site)
        if takes_first_set_in_time(core, source, destination, event):
            core.block.flags_doubled[source][destination] |= 1 << event
            receive(core, destination, flag)  # on behalf of the first wait
            warn(core)
        elif not core.settings.check:
            core.fault.code = NULL
        elif unless_allowed(core):
            return 1
    send(core, source, flag)
    if core.block.waits_early[source][destination] >> event & 1:
        core.block.waits_early[source][destination] &= ~(1 << event)
        core.block.waiting_pipes &= ~(1 << destination)
        for other in range(PIPES):
            core.block.waiting_pipes |= (core.block.waits_early[other][destination] != 0) << destination
        receive(core, destination, flag)
    else:
        core.block.flags_set[source][destination] |= 1 << event
    return 0


cdef int await_flag(Core* core, int source, int destination, int event) noexcept nogil:
    """Instructions take effect when issued, so a wait may precede its set only while its pipe gets no work."""
    cdef Flag* flag = &core.flags[source][destination][event]
    core.block.issues[FLAG_ISSUE] += 1
    if core.block.flags_doubled[source][destination] >> event & 1:
        core.block.flags_doubled[source][destination] &= ~(1 << event)
        if core.block.pipes[destination].issued and core.settings.check:  # it got work first after all
            core.block.site = flag.site
            return flag_fault(core, "flag-set-twice", source, destination, event) and unless_allowed(core)
    elif core.block.flags_set[source][destination] >> event & 1:
        core.block.flags_set[source][destination] &= ~(1 << event)
        receive(core, destination, flag)
    elif destination == SCALAR_PIPE:
        return flag_fault(core, "wait-without-set", source, destination, event)
    elif core.block.waits_early[source][destination] >> event & 1:
        return check_waits(core, 1 << destination)
    else:
        core.block.waits_early[source][destination] |= 1 << event
        core.block.waiting_pipes |= 1 << destination
        flag.site = core.block.site
    return 0


cdef int check_waits(Core* core, int pipes) noexcept nogil:
    """Report a wait that still has no set, on any pipe that has a bit in `pipes`."""
    cdef int source, destination, event
    for destination in range(PIPES):
        for source in range(PIPES if (pipes & core.block.waiting_pipes) >> destination & 1 else 0):
            for event in range(EVENT_IDS):
                if core.block.waits_early[source][destination] >> event & 1:
                    core.block.site, core.block.caller = core.flags[source][destination][event].site, -1
                    return flag_fault(core, "wait-without-set", source, destination, event)
    return 0


cdef int check_flags_clear(Core* core) noexcept nogil:
    cdef int source, destination, event
    for source in range(PIPES):
        for destination in range(PIPES):
            for event in range(EVENT_IDS if core.block.flags_set[source][destination] else 0):
                if core.block.flags_set[source][destination] >> event & 1:
                    core.block.site = core.flags[source][destination][event].site
                    if flag_fault(core, "flag-left-set", source, destination, event) and unless_allowed(core):
                        return 1
    for event in range(MUTEX_IDS):
        if core.block.mutexes_used >> event & 1 and core.mutexes[event].is_locked:
            core.block.site = core.mutexes[event].unlocked.site
            if fail(core, "mutex-left-locked", -1, event) and unless_allowed(core):
                return 1
    return 0


cdef int check_pipes(Core* core, int64_t source, int64_t destination) noexcept nogil:
    return (require(core, "source pipe", source, 0, PIPES - 1)
            or require(core, "destination pipe", destination, 0, PIPES - 1))


cdef int check_event(Core* core, const Instruction* instruction) noexcept nogil:
    """args: source pipe, destination pipe, event id."""
    return (check_pipes(core, instruction.args[0], instruction.args[1])
            or require(core, "event id", instruction.args[2], 0, core.machine.facts.event_ids - 1))


cdef inline int use_flag(Core* core, const Instruction* instruction, bint sets) noexcept nogil:
    if check_event(core, instruction):
        return 1
    cdef int source = instruction.args[0], destination = instruction.args[1], event = instruction.args[2]
    if not (has_pipe(core, source) and has_pipe(core, destination)):
        return skip_sync(core, destination if has_pipe(core, source) else source)
    return raise_flag(core, source, destination, event) if sets else await_flag(core, source, destination, event)


cdef int set_flag(Core* core, const Instruction* instruction) noexcept nogil:
    return use_flag(core, instruction, True)


cdef int wait_flag(Core* core, const Instruction* instruction) noexcept nogil:
    return use_flag(core, instruction, False)


cdef Mutex* mutex_of(Core* core, const Instruction* instruction) noexcept nogil:
    """args: the pipe, and the mutex's id."""
    if not core.machine.facts.has_micro_api:
        fail(core, "no-mutex")
        return NULL
    if (require(core, "pipe", instruction.args[0], 0, PIPES - 1)
            or require(core, "mutex id", instruction.args[1], 0, MUTEX_IDS - 1)):
        return NULL
    cdef Mutex* mutex = &core.mutexes[instruction.args[1]]
    if not core.block.mutexes_used >> instruction.args[1] & 1:
        core.block.mutexes_used |= <uint32_t>1 << instruction.args[1]
        mutex.pipe, mutex.is_locked = instruction.args[0], False
    return mutex


cdef int lock(Core* core, const Instruction* instruction) noexcept nogil:
    """Pipes get a mutex in program order. The pipe that had it last does not wait for itself."""
    cdef Mutex* mutex = mutex_of(core, instruction)
    if mutex == NULL:
        return 1
    if not has_pipe(core, instruction.args[0]):
        return skip_sync(core, instruction.args[0])
    if mutex.is_locked:
        fail(core, "mutex-locked-twice", -1, instruction.args[1])
        return fail_with(core, mutex.unlocked.site)
    core.block.issues[FLAG_ISSUE] += 1
    if mutex.pipe != instruction.args[0]:
        receive(core, instruction.args[0], &mutex.unlocked)
    mutex.pipe, mutex.is_locked, mutex.unlocked.site = instruction.args[0], True, instruction.site
    return 0


cdef int unlock(Core* core, const Instruction* instruction) noexcept nogil:
    cdef Mutex* mutex = mutex_of(core, instruction)
    if mutex == NULL:
        return 1
    if not has_pipe(core, instruction.args[0]):
        return skip_sync(core, instruction.args[0])
    if not mutex.is_locked or mutex.pipe != instruction.args[0]:
        return fail(core, "mutex-not-held", -1, instruction.args[1], instruction.args[0]) and unless_allowed(core)
    mutex.is_locked = False
    send(core, mutex.pipe, &mutex.unlocked)
    return 0


cdef void barrier(Core* core, int pipe) noexcept nogil:
    if pipe != VECTOR_PIPE or not core.machine.facts.has_registers:  # the vendor's header drops that one
        _tape_writer.wait(core, pipe, _tape_writer.signal(core, pipe))
    core.block.pipes[pipe].clock.known[pipe] = core.block.barrier_ticks[pipe] = core.block.tick


cdef int pipe_barrier(Core* core, const Instruction* instruction) noexcept nogil:
    """args: the pipe, or PIPES for all. A pipe that the core lacks has nothing to wait for."""
    if require(core, "pipe", instruction.args[0], 1, PIPES):
        return 1
    cdef int pipe = instruction.args[0]
    core.block.issues[FLAG_ISSUE] += 1
    if pipe == PIPES:
        drain(core)
    elif has_pipe(core, pipe):
        barrier(core, pipe)
    return 0

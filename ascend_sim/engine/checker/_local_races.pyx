"""Detects races in local memories: between pipes, between the cores of a group, and inside one vector function."""
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcmp

from ascend_sim.engine._state cimport (
    ACCESS_KINDS, GLOBAL_MEMORY, L0A, LOADS_IN_FLIGHT, SCALAR_LOAD, SCALAR_STORE, VECTOR_LOAD, VECTOR_STORE, ZEROS,
    Load, Provenance, fail, fail_outside, history_at, unless_allowed,
)
from ascend_sim.engine.checker cimport _history
from ascend_sim.engine.checker._clocks cimport knows
from ascend_sim.engine.checker._history cimport Access, Segment, Visit, precedes
from ascend_sim.isa._csrc cimport __builtin_clzll, __builtin_ctz
from ascend_sim.isa._rules cimport REGISTER_BYTES
from ascend_sim.timing._events cimport MTE1, PIPES, SCALAR_PIPE, VECTOR_PIPE

cdef struct LocalVisit:
    Visit base
    Core* core
    uint32_t function_start  # an access of the vector pipe after this tick is part of the same function

cdef struct PeerVisit:
    LocalVisit local
    const uint8_t* memory  # of the core that is written
    const uint8_t* data
    int64_t address


cdef int spare_event(const Core* core, int source, int destination) noexcept nogil:
    """Pick an event id to suggest in a fix. Queues take theirs from 0 up, and 6 and 7 are reserved."""
    cdef int busy = core.block.events_taken[source][destination] | core.block.flags_set[source][destination]
    cdef int index, event = min(core.machine.facts.event_ids, 6) - 1
    cdef bint shared = busy != 0
    for index in range(core.block.buffer_count):
        shared |= core.buffers[index].queue >= 0
    while event and (busy >> event & 1 or not shared):
        event -= 1
    return event


cdef inline bint in_function(const LocalVisit* visit, const Access* earlier) noexcept nogil:
    return earlier.pipe == VECTOR_PIPE and earlier.tick > visit.function_start


cdef const char* wrong_pipe(const LocalVisit* visit, const Access* earlier) noexcept nogil:
    """Say which end of a cross-core flag names the wrong pipe, if there is a flag between two cores' accesses."""
    cdef int pipe, block = visit.core.block.index
    for pipe in range(PIPES):
        if knows(&visit.core.block.pipes[pipe].clock, block, earlier.block, earlier.pipe, earlier.tick):
            return "waiting-pipe"
    return "signalling-pipe" if knows(visit.base.clock, block, earlier.block, SCALAR_PIPE, earlier.tick) else ""


cdef int fail_race(const LocalVisit* visit, const char* code, const Access* earlier, int64_t address) noexcept nogil:
    cdef Core* core = visit.core
    cdef const Access* later = &visit.base.access
    cdef int buffer, owner = core.block.buffer_count - 1
    for buffer in range(core.block.buffer_count):
        if (core.buffers[buffer].memory != GLOBAL_MEMORY
                and 0 <= address - core.buffers[buffer].start < core.buffers[buffer].size):
            owner = buffer
    cdef bint same_function = in_function(visit, earlier)
    if same_function and core.block.in_tensor_op:
        code = "overlap"
    elif same_function and earlier.tick > later.tick:
        # A load is checked only when its value is used, and this store came in between.
        code, earlier, later = "write-after-read", later, earlier
    fail(core, code, owner, address - core.buffers[owner].start, core.block.pipes[later.pipe].issued + 1,
         earlier.kind if same_function else -1,
         later.kind if same_function else spare_event(core, earlier.pipe, later.pipe))
    core.fault.site, core.fault.pipe = later.site, later.pipe
    core.fault.other_site, core.fault.other_caller, core.fault.other_pipe = earlier.site, earlier.caller, earlier.pipe
    core.fault.other_block = earlier.block
    if earlier.block != later.block:
        core.fault.subject = wrong_pipe(visit, earlier)
    return unless_allowed(core)


cdef inline bint is_fenced(const Core* core, const Access* earlier, const Access* later) noexcept nogil:
    return (earlier.kind >= SCALAR_LOAD and later.kind >= SCALAR_LOAD) or earlier.tick == later.tick or (
        core.block.fenced[earlier.kind][later.kind] > earlier.tick)


cdef inline bint follows_load(const Core* core, const Access* load, const Access* store) noexcept nogil:
    """Within a function. Loads finish in order, so a store that needs one has also waited for those before it."""
    return is_fenced(core, load, store) or store.load_number >= load.load_number > 0


cdef inline bint follows_store(const LocalVisit* visit, const Segment* segment, bint writes) noexcept nogil:
    """Whether the visit comes after the segment's last store, which is part of the same function."""
    cdef const Core* core = visit.core
    cdef const Access* store = segment.store
    cdef const Access* load = segment.loads
    if core.block.in_tensor_op:  # repeats run in order, but one may not read what an earlier one wrote
        return writes or core.block.accumulates
    if store.tick > visit.base.access.tick:  # it came between a load and the first use of what that read
        return follows_load(core, &visit.base.access, store)
    while writes and load != NULL:  # a store that follows a load also follows what that load was fenced from
        if in_function(visit, load) and load.tick > store.tick and is_fenced(core, store, load):
            return True
        load = load.next
    return is_fenced(core, store, &visit.base.access)


cdef inline int check_store(const LocalVisit* visit, const Segment* segment, int64_t start, bint writes) noexcept nogil:
    cdef const Access* store = segment.store
    if store == NULL or precedes(store, &visit.base.access, visit.base.clock) or (
            follows_store(visit, segment, writes) if in_function(visit, store)
            else store.tick == visit.base.access.tick and store.block == visit.base.access.block):
        return 0
    if store.pipe == visit.base.access.pipe == MTE1 and start >= visit.core.memories[<int>L0A].start:
        return 0  # loads from L1 land in order: the vendor's transposing loads overwrite each other's padding
    return fail_race(visit, "write-after-write" if writes else "read-after-write", store, start)


cdef int visit_load(Visit* base, Segment* segment, int64_t start, int64_t end) noexcept nogil:
    if check_store(<LocalVisit*>base, segment, start, False):
        return 1
    _history.add_to(base, &segment.loads)
    return 0


cdef inline bint is_over(const Access* load, const Visit* visit) noexcept nogil:
    """The scalar unit has the value of its own load before it issues anything more."""
    return (load.pipe == SCALAR_PIPE and load.block == visit.access.block) or precedes(load, &visit.access, visit.clock)


cdef int visit_store(Visit* base, Segment* segment, int64_t start, int64_t end) noexcept nogil:
    cdef const LocalVisit* visit = <LocalVisit*>base
    cdef const Access* load = segment.loads
    # Loads first: a copy that refills a buffer also races with the last copy, but the fix is a flag after the load.
    while load != NULL:
        if not is_over(load, base) and not (in_function(visit, load) and (
                visit.core.block.in_tensor_op or follows_load(visit.core, load, &base.access))):
            if fail_race(visit, "write-after-read", load, start):
                return 1
        load = load.next
    if check_store(visit, segment, start, True):
        return 1
    if segment.loads != NULL and not in_function(visit, segment.loads):  # a function's stores can overtake each other
        _history.forget(base.history, &segment.loads)
    _history.replace(base, &segment.store)
    return 0


cdef inline uint32_t awaited_load(const Core* core, int register) noexcept nogil:
    """Return the number of the last load that has finished by the time a register has its value."""
    cdef uint64_t loads = aged(core, register, core.provenance[register].loads)
    cdef uint32_t age = 63 - __builtin_clzll(loads & -loads) if loads and register != ZEROS else LOADS_IN_FLIGHT
    return core.block.load_number - min(age, core.block.load_number)


cdef inline void start_visit(LocalVisit* visit, Core* core, int pipe, int kind, int source) noexcept nogil:
    cdef Access* access = &visit.base.access
    access.tick, access.site, access.caller = core.block.tick, core.block.site, core.block.caller
    access.block, access.pipe, access.kind, access.signal = core.block.index, pipe, kind, NULL
    access.load_number = awaited_load(core, source) if is_store(kind) else core.block.load_number
    visit.base.clock, visit.base.history, visit.base.depth = &core.block.pipes[pipe].clock, &core.history, 2 * PIPES
    visit.core, visit.function_start = core, core.block.function_start if pipe == VECTOR_PIPE else <uint32_t>-1


cdef inline bint is_store(int kind) noexcept nogil:
    return kind == VECTOR_STORE or kind == SCALAR_STORE


cdef int check(Core* core, int pipe, int kind, int64_t address, int64_t size, int source=0) noexcept nogil:
    cdef LocalVisit visit
    start_visit(&visit, core, pipe, kind, source)
    visit.base.history = history_at(core, address)
    return _history.walk(&visit.base, address, size, visit_store if is_store(kind) else visit_load)


cdef int visit_peer_store(Visit* base, Segment* segment, int64_t start, int64_t end) noexcept nogil:
    """Two cores may store the same values in any order. The second counts as a load, for later stores to follow."""
    cdef const PeerVisit* visit = <PeerVisit*>base
    cdef const Access* store = segment.store
    if (store == NULL or store.block == base.access.block or store.pipe != base.access.pipe
            or precedes(store, &base.access, base.clock)
            or memcmp(visit.memory + start, visit.data + (start - visit.address), end - start)):
        return visit_store(base, segment, start, end)
    base.history.has_listed = False  # the list that an instruction's segments share is one of loads or of stores
    _history.add_to(base, &segment.loads)
    base.history.has_listed = False
    return 0


cdef int check_store_to(Core* core, Core* owner, int pipe, int64_t address, const uint8_t* data,
                        int64_t size) noexcept nogil:
    cdef PeerVisit visit
    start_visit(&visit.local, core, pipe, VECTOR_STORE, ZEROS)
    visit.local.base.history, visit.memory = history_at(owner, address), owner.ub
    visit.data, visit.address = data, address
    return _history.walk(&visit.local.base, address, size, visit_peer_store)


cdef int check_blocks(Core* core, int kind, int64_t address, int64_t pitch, const uint32_t* blocks, int count,
                      int source) noexcept nogil:
    cdef int64_t start = address, end = address, at
    cdef uint32_t byte_bits
    cdef int block, first
    for block in range(count):
        byte_bits = blocks[block]
        while byte_bits:
            first = __builtin_ctz(byte_bits)
            at = address + block * pitch + first
            if at != end:
                if check(core, VECTOR_PIPE, kind, start, end - start, source):
                    return 1
                start = at
            end = at + (__builtin_ctz(~(byte_bits >> first)) if ~byte_bits else 32)
            byte_bits &= byte_bits + (<uint32_t>1 << first)
    return check(core, VECTOR_PIPE, kind, start, end - start, source)


cdef int fail_missed(Core* core, const Load* load) noexcept nogil:
    fail_outside(core, &load.missed, load.address, load.span, False)
    core.fault.site = load.site
    return 1


cdef int record_read(Core* core, uint32_t number, int used_bytes) noexcept nogil:
    """Record as read the part of a load's span that gave the first `used_bytes` of its register."""
    cdef Load* load = &core.loads[number % LOADS_IN_FLIGHT]
    if load.size < 0:
        return min(used_bytes, load.reach) and fail_missed(core, load)
    cdef int32_t start = load.noted
    cdef int32_t end = min(load.size, (min(used_bytes, load.reach) * load.span + REGISTER_BYTES - 1) // REGISTER_BYTES)
    if end <= start:
        return 0
    cdef LocalVisit visit
    start_visit(&visit, core, VECTOR_PIPE, VECTOR_LOAD, ZEROS)
    visit.base.access.tick, visit.base.access.site, visit.base.access.load_number = load.tick, load.site, number
    load.noted = end
    return _history.walk(&visit.base, load.address + start, end - start, visit_load)


cdef int begin_load(Core* core) noexcept nogil:
    """Evict the oldest load. If only an accumulator has used it so far, it counts as read now."""
    core.block.load_number += 1
    cdef Load* oldest = &core.loads[core.block.load_number % LOADS_IN_FLIGHT]
    if (core.settings.check and core.block.load_number > LOADS_IN_FLIGHT and oldest.tick > core.block.function_start
            and not oldest.noted and oldest.size > 0
            and record_read(core, core.block.load_number - LOADS_IN_FLIGHT, REGISTER_BYTES)):
        return 1
    oldest.size = oldest.noted = oldest.reach = 0
    return 0


cdef void loaded(Core* core, const Op* op, int register, int64_t address, int size) noexcept nogil:
    """Remember a load of `size` bytes at `address`. They count as read later, as far as they are used.

    A negative size means that the load starts past its buffer, which is a fault only if its value is used.
    """
    if register != ZEROS:
        core.loads[core.block.load_number % LOADS_IN_FLIGHT] = Load(
            address, size, op.span, 0, 0, op.site, core.block.tick, core.pointers[op.pointer])
        core.provenance[register] = Provenance(1, size != 0, core.block.load_number, True)


cdef inline uint64_t aged(const Core* core, int register, uint64_t loads) noexcept nogil:
    """Shift one of a register's sets of loads so that bit 0 stands for the core's latest load."""
    cdef uint32_t age = core.block.load_number - core.provenance[register].loads_at
    return loads << age if age < LOADS_IN_FLIGHT else 0


cdef void extend_reach(Core* core, int register, int used_bytes) noexcept nogil:
    cdef const Provenance* value = &core.provenance[register]
    cdef Load* load = &core.loads[value.loads_at % LOADS_IN_FLIGHT]
    if value.is_as_loaded and aged(core, register, value.carried):
        load.reach = max(load.reach, used_bytes)


cdef int consume(Core* core, int register, int used_bytes) noexcept nogil:
    """Count the loads behind a register's first `used_bytes` as read, since those are stored or change lanes."""
    cdef uint64_t carried = aged(core, register, core.provenance[register].carried)
    cdef int age
    extend_reach(core, register, used_bytes)
    while carried:
        age = 63 - __builtin_clzll(carried)
        carried ^= <uint64_t>1 << age
        if record_read(core, core.block.load_number - age, used_bytes):
            return 1
    return 0


cdef void derive(Core* core, const Op* op, bint is_lanewise=False) noexcept nogil:
    """The results of `op` depend on every load that its operands do."""
    cdef int[4] operands = [op.a, op.b, op.c, op.mask]
    cdef Provenance result = Provenance(0, 0, core.block.load_number, False)
    cdef int register
    for register in operands:
        if register != ZEROS:
            result.loads |= aged(core, register, core.provenance[register].loads)
            result.carried |= aged(core, register, core.provenance[register].carried) if is_lanewise else 0
    if op.dst != ZEROS:
        core.provenance[op.dst] = result
    if op.dst2 != ZEROS:
        core.provenance[op.dst2] = result


cdef void fence(Core* core, int kinds) noexcept nogil:
    cdef int earlier, later
    for earlier in range(ACCESS_KINDS):
        for later in range(ACCESS_KINDS):
            if kinds >> earlier & kinds >> (ACCESS_KINDS + later) & 1:
                core.block.fenced[earlier][later] = core.block.tick

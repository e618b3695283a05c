"""Detects races in UB by happens-before order: between pipes, and inside one vector function."""
from libc.stdint cimport int32_t, uint64_t

from ascend_sim.engine._state cimport (
    ACCESS_KINDS, LOADS_IN_FLIGHT, SCALAR_LOAD, SCALAR_STORE, VECTOR_LOAD, VECTOR_STORE, ZEROS, Access, Cell, Load,
    Provenance, fail,
)
from ascend_sim.isa._csrc cimport __builtin_clzll
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.timing._events cimport PIPES, VECTOR_PIPE

# The access that is being checked.
cdef struct Visit:
    Access access
    int pipe, kind, source
    uint32_t load_number
    bint writes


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


cdef int fail_race(Core* core, const char* code, const Visit* visit, const Access* earlier, int earlier_pipe,
                   int earlier_kind, int64_t address) noexcept nogil:
    cdef int buffer, owner = core.block.buffer_count - 1
    for buffer in range(core.block.buffer_count):
        if core.buffers[buffer].argument < 0 and 0 <= address - core.buffers[buffer].start < core.buffers[buffer].size:
            owner = buffer
    cdef bint same_function = visit.pipe == earlier_pipe == VECTOR_PIPE and earlier.tick > core.block.function_start
    cdef bint overtaken = same_function and earlier.tick > visit.access.tick
    if same_function and core.block.in_tensor_op:
        code = "overlap"
    elif overtaken:  # a load is checked only when its value is used, and this store came in between
        fail(core, "write-after-read", owner, address - core.buffers[owner].start, 0, visit.kind, earlier_kind)
        core.fault.site, core.fault.other_site = earlier.site, visit.access.site
        core.fault.other_caller = earlier.caller
        core.fault.pipe = core.fault.other_pipe = VECTOR_PIPE
        return 1
    fail(core, code, owner, address - core.buffers[owner].start, core.block.pipes[visit.pipe].issued + 1,
         earlier_kind if same_function else -1,
         visit.kind if same_function else spare_event(core, earlier_pipe, visit.pipe))
    core.fault.site, core.fault.pipe = visit.access.site, visit.pipe
    core.fault.other_site, core.fault.other_caller, core.fault.other_pipe = earlier.site, earlier.caller, earlier_pipe
    return 1


cdef inline bint depends_on(const Core* core, int register, uint32_t load_number) noexcept nogil:
    cdef const Provenance* value = &core.provenance[register]
    cdef uint32_t age = value.loads_at - load_number
    return core.block.load_number - load_number >= LOADS_IN_FLIGHT or (age < LOADS_IN_FLIGHT and value.loads >> age & 1)


cdef inline bint ordered_in_function(const Core* core, const Visit* visit, uint32_t tick, int kind) noexcept nogil:
    if core.block.in_tensor_op:
        # Repeats run in order, but one may not read what an earlier one wrote.
        return visit.writes or core.block.accumulates
    if kind >= SCALAR_LOAD and visit.kind >= SCALAR_LOAD:
        return True
    if tick > visit.access.tick:  # a store between a load and the first use of what it read
        return core.block.fenced[visit.kind][kind] > visit.access.tick
    return core.block.fenced[kind][visit.kind] > tick or tick == visit.access.tick


cdef inline bint was_reloaded(const Core* core, const Cell* cell, uint32_t byte_bits) noexcept nogil:
    """Whether a fenced load followed the cell's store. A later store then needs ordering only after that load."""
    return (cell.read[VECTOR_PIPE].tick > cell.write.tick and not byte_bits & cell.written_bytes & ~cell.read_bytes
            and core.block.fenced[cell.write_kind][cell.read_kind] > cell.write.tick)


cdef inline int visit_cell(Core* core, const Visit* visit, int64_t address, uint32_t byte_bits) noexcept nogil:
    cdef Cell* cell = &core.cells[address // BLOCK_BYTES]
    cdef const uint32_t* known = core.block.pipes[visit.pipe].known
    cdef uint32_t function_start = core.block.function_start if visit.pipe == VECTOR_PIPE else <uint32_t>-1
    cdef bint written_here = cell.writer == VECTOR_PIPE and cell.write.tick > function_start
    cdef const Access* read
    cdef int pipe

    # Check reads first: a copy that refills a buffer also races with the last copy, but the fix is a flag after the
    # read.
    for pipe in range(PIPES if visit.writes else 0):
        read = &cell.read[pipe]
        if read.tick <= known[pipe]:
            continue
        if pipe == VECTOR_PIPE and read.tick > function_start and (
                not cell.read_bytes & byte_bits or ordered_in_function(core, visit, read.tick, cell.read_kind)
                or depends_on(core, visit.source, cell.load_number)):
            continue
        return fail_race(core, "write-after-read", visit, read, pipe, cell.read_kind, address)
    if cell.write.tick > known[cell.writer] and cell.written_bytes & byte_bits:
        if not (ordered_in_function(core, visit, cell.write.tick, cell.write_kind)
                or (visit.writes and was_reloaded(core, cell, byte_bits)) if written_here
                else cell.write.tick == visit.access.tick):
            return fail_race(core, "write-after-write" if visit.writes else "read-after-write", visit, &cell.write,
                             cell.writer, cell.write_kind, address)
    if not visit.writes:
        if visit.pipe == VECTOR_PIPE:
            if cell.read[VECTOR_PIPE].tick == visit.access.tick:  # more of the same load or gather
                byte_bits |= cell.read_bytes
            cell.read_bytes, cell.read_kind, cell.load_number = byte_bits, visit.kind, visit.load_number
        cell.read[visit.pipe] = visit.access
        return 0

    if written_here and core.block.fenced[cell.write_kind][VECTOR_STORE] < cell.write.tick:
        byte_bits |= cell.written_bytes & (~cell.read_bytes if was_reloaded(core, cell, 0) else <uint32_t>-1)
    cell.write, cell.writer, cell.write_kind, cell.written_bytes = visit.access, visit.pipe, visit.kind, byte_bits
    return 0


cdef int visit_range(Core* core, const Visit* visit, int64_t address, int64_t size) noexcept nogil:
    cdef int64_t end = address + size, block = address & ~<int64_t>(BLOCK_BYTES - 1)
    cdef uint32_t byte_bits = <uint32_t>-1 << (address - block)
    while block < end:
        if end - block < BLOCK_BYTES:
            byte_bits &= (<uint32_t>1 << (end - block)) - 1
        if visit_cell(core, visit, block, byte_bits):
            return 1
        block += BLOCK_BYTES
        byte_bits = <uint32_t>-1
    return 0


cdef inline Visit visit_now(const Core* core, int pipe, int kind, int source) noexcept nogil:
    cdef Visit visit
    visit.access.tick, visit.access.site, visit.access.caller = core.block.tick, core.block.site, core.block.caller
    visit.pipe, visit.kind, visit.source, visit.load_number = pipe, kind, source, core.block.load_number
    visit.writes = kind == VECTOR_STORE or kind == SCALAR_STORE
    return visit


cdef int check(Core* core, int pipe, int kind, int64_t address, int64_t size, int source=0) noexcept nogil:
    cdef Visit visit = visit_now(core, pipe, kind, source)
    return size > 0 and visit_range(core, &visit, address, size)


cdef int check_bytes(Core* core, int kind, int64_t block_address, uint32_t byte_bits, int source) noexcept nogil:
    cdef Visit visit = visit_now(core, VECTOR_PIPE, kind, source)
    return visit_cell(core, &visit, block_address, byte_bits)


cdef int record_read(Core* core, uint32_t number, int used_bytes) noexcept nogil:
    """Record as read the part of a load's span that gave the first `used_bytes` of its register."""
    cdef Load* load = &core.loads[number % LOADS_IN_FLIGHT]
    cdef int32_t start = load.noted
    cdef int32_t end = min(load.size, (min(used_bytes, load.reach) * load.span + REGISTER_BYTES - 1) // REGISTER_BYTES)
    if end <= start:
        return 0
    cdef Visit visit = visit_now(core, VECTOR_PIPE, VECTOR_LOAD, ZEROS)
    visit.access.tick, visit.access.site, visit.load_number = load.tick, load.site, number
    load.noted = end
    return visit_range(core, &visit, load.address + start, end - start)


cdef int begin_load(Core* core) noexcept nogil:
    """Evict the oldest load. If only an accumulator has used it so far, it counts as read now."""
    core.block.load_number += 1
    cdef Load* oldest = &core.loads[core.block.load_number % LOADS_IN_FLIGHT]
    if (core.settings.check and core.block.load_number > LOADS_IN_FLIGHT and oldest.tick > core.block.function_start
            and not oldest.noted and record_read(core, core.block.load_number - LOADS_IN_FLIGHT, REGISTER_BYTES)):
        return 1
    oldest.size = oldest.noted = oldest.reach = 0
    return 0


cdef void loaded(Core* core, const Op* op, int register, int64_t address, int size) noexcept nogil:
    """Remember a load of `size` bytes at `address`. They count as read later, as far as they are used."""
    if register != ZEROS:
        core.loads[core.block.load_number % LOADS_IN_FLIGHT] = Load(
            address, size, op.span, 0, 0, op.site, core.block.tick)
        core.provenance[register] = Provenance(1, size > 0, core.block.load_number, True)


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

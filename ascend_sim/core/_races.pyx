"""Races in UB, found by happens-before order: between pipes, and inside one vector function."""
from libc.stdint cimport int32_t, uint64_t

from ascend_sim.core._rules cimport BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.core._state cimport (
    ACCESS_KINDS, PIPES, SCALAR_LOAD, SCALAR_STORE, VECTOR_LOAD, VECTOR_PIPE, VECTOR_STORE, ZEROS, Access, Cell,
    Provenance, fail,
)

# A load is over once this many later ones have been issued: the issue queue holds fewer.
cdef enum:
    LOADS_IN_FLIGHT = 64

cdef struct Visit:
    Access access
    int pipe, kind, source
    uint32_t load_number
    bint writes


cdef int spare_event(const Core* core, int source, int destination) noexcept nogil:
    """An id for a new flag. Queues take theirs from 0 up, and 6 and 7 are reserved."""
    cdef int busy = core.block.events_taken[source][destination] | core.block.flags_up[source][destination]
    cdef int index, event = min(core.machine.facts.event_ids, 6) - 1
    cdef bint shared = busy != 0
    for index in range(core.block.buffer_count):
        shared |= core.buffers[index].queue >= 0
    while event and (busy >> event & 1 or not shared):
        event -= 1
    return event


cdef int race(Core* core, const char* code, const Visit* visit, const Access* earlier, int earlier_pipe,
              int earlier_kind, int64_t address) noexcept nogil:
    cdef int buffer, owner = -1
    for buffer in range(core.block.buffer_count):
        if core.buffers[buffer].argument < 0 and core.buffers[buffer].start <= address:
            owner = buffer
    cdef bint same_function = visit.pipe == earlier_pipe == VECTOR_PIPE and earlier.tick > core.block.function_start
    cdef bint overtaken = same_function and earlier.tick > visit.access.tick
    if same_function and core.block.in_tensor_op:
        code = "overlap"
    elif overtaken:  # a load is looked at only when it is used, and this store came in between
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
    """Whether a load came safely after the cell's store. A later store then has only that load to answer to."""
    return (cell.read[VECTOR_PIPE].tick > cell.write.tick and not byte_bits & cell.written_bytes & ~cell.read_bytes
            and core.block.fenced[cell.write_kind][cell.read_kind] > cell.write.tick)


cdef inline int visit_cell(Core* core, const Visit* visit, int64_t address, uint32_t byte_bits) noexcept nogil:
    cdef Cell* cell = &core.cells[address // BLOCK_BYTES]
    cdef const uint32_t* known = core.block.pipes[visit.pipe].known
    cdef uint32_t function_start = core.block.function_start if visit.pipe == VECTOR_PIPE else <uint32_t>-1
    cdef bint written_here = cell.writer == VECTOR_PIPE and cell.write.tick > function_start
    cdef const Access* read
    cdef int pipe

    # Reads come first: a reload races with the last load too, but it is the read that needs the flag.
    for pipe in range(PIPES if visit.writes else 0):
        read = &cell.read[pipe]
        if read.tick <= known[pipe]:
            continue
        if pipe == VECTOR_PIPE and read.tick > function_start and (
                not cell.read_bytes & byte_bits or ordered_in_function(core, visit, read.tick, cell.read_kind)
                or depends_on(core, visit.source, cell.load_number)):
            continue
        return race(core, "write-after-read", visit, read, pipe, cell.read_kind, address)
    if cell.write.tick > known[cell.writer] and cell.written_bytes & byte_bits:
        if not (ordered_in_function(core, visit, cell.write.tick, cell.write_kind)
                or (visit.writes and was_reloaded(core, cell, byte_bits)) if written_here
                else cell.write.tick == visit.access.tick):
            return race(core, "write-after-write" if visit.writes else "read-after-write", visit, &cell.write,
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


cdef int touch(Core* core, int pipe, int kind, int64_t address, int64_t size, int source=0) noexcept nogil:
    cdef Visit visit = visit_now(core, pipe, kind, source)
    return size > 0 and visit_range(core, &visit, address, size)


cdef int touch_bytes(Core* core, int kind, int64_t block_address, uint32_t byte_bits, int source) noexcept nogil:
    cdef Visit visit = visit_now(core, VECTOR_PIPE, kind, source)
    return visit_cell(core, &visit, block_address, byte_bits)


cdef void begin_load(Core* core) noexcept nogil:
    core.block.load_number += 1


cdef void loaded(Core* core, const Op* op, int register, int64_t address, int size) noexcept nogil:
    """`size` bytes at `address` are still to be noted as read, when and as far as they are used."""
    if register == ZEROS:
        return
    cdef Provenance* value = &core.provenance[register]
    value.address, value.size, value.span, value.used, value.site = address, size, op.span, 0, op.site
    value.tick, value.load_number = core.block.tick, core.block.load_number
    value.loads, value.loads_at = 1, core.block.load_number


cdef int consume(Core* core, int register, int used_bytes) noexcept nogil:
    """The first `used_bytes` of a register are being used, so that share of its load was really read."""
    cdef Provenance* value = &core.provenance[register]
    if value.used >= value.size:
        return 0
    cdef int32_t start = value.used
    cdef int32_t end = min(value.size, (used_bytes * value.span + REGISTER_BYTES - 1) // REGISTER_BYTES)
    if end <= start:
        return 0
    cdef Visit visit = visit_now(core, VECTOR_PIPE, VECTOR_LOAD, ZEROS)
    visit.access.tick, visit.access.site, visit.load_number = value.tick, value.site, value.load_number
    value.used = end
    return visit_range(core, &visit, value.address + start, end - start)


cdef inline uint64_t recent_loads(const Core* core, int register) noexcept nogil:
    cdef uint32_t age = core.block.load_number - core.provenance[register].loads_at
    return core.provenance[register].loads << age if age < LOADS_IN_FLIGHT else 0


cdef void derive(Core* core, const Op* op) noexcept nogil:
    """The results of `op` depend on every load that its operands do."""
    cdef uint64_t loads = (recent_loads(core, op.a) | recent_loads(core, op.b) | recent_loads(core, op.c)
                           | recent_loads(core, op.mask))
    cdef int[2] results = [op.dst, op.dst2]
    cdef int result
    for result in results:
        if result != ZEROS:
            core.provenance[result].size = 0
            core.provenance[result].loads = loads
            core.provenance[result].loads_at = core.block.load_number


cdef void fence(Core* core, int kinds) noexcept nogil:
    cdef int earlier, later
    for earlier in range(ACCESS_KINDS):
        for later in range(ACCESS_KINDS):
            if kinds >> earlier & kinds >> (ACCESS_KINDS + later) & 1:
                core.block.fenced[earlier][later] = core.block.tick

"""A fast path of the checker: a tensor-level instruction is checked by whole ranges, not register by register.

It applies when the sources are initialised, the operands are in bounds and apart, and nothing races. Any other
instruction is checked op by op, so this module words no finding. So is every instruction of a launch that allows
`overlap`, which lets tests compare the two.
"""
from libc.stdint cimport int64_t
from libc.string cimport memset

from ascend_sim.engine._state cimport VECTOR_LOAD, VECTOR_STORE, ZEROS, is_allowed
from ascend_sim.engine.checker cimport _history, _local_races, _uninitialised
from ascend_sim.engine.checker._history cimport Access, Segment, Visit, precedes
from ascend_sim.isa._rules cimport BLOCK_BYTES, Form, Pointer
from ascend_sim.timing._events cimport SCALAR_PIPE, VECTOR_PIPE

cdef enum:
    MAX_FOOTPRINTS = 10  # four loads and a store, for the whole repeats and for the tail

# The bytes of one transfer: `trips` times `size` bytes, `step` apart. If `pitch` is not 0, so are their blocks.
cdef struct Footprint:
    int64_t start, end, trips, step, size, pitch
    bint writes
    bint revisits  # a trip may touch the bytes of an earlier one

ctypedef bint (*RunVisitor)(Core* core, int64_t address, int64_t size, bint writes) noexcept nogil


cdef bint measure(const Core* core, const Op* op, int64_t trips, int lanes, const Extent* extent,
                  Footprint* out) noexcept nogil:
    """Find a transfer's footprint when its first `lanes` lanes are active. False if it would fault."""
    cdef const Pointer* pointer = &core.pointers[op.pointer]
    cdef int64_t size = op.span if op.mask == ZEROS else (lanes * op.span + extent.lanes - 1) // extent.lanes
    cdef int64_t start = pointer.address + op.offset, last_block = (size - 1) // BLOCK_BYTES
    cdef int64_t pitch = <int64_t>op.block_stride * BLOCK_BYTES if op.block_stride != 1 and last_block else 0
    if not op.block_stride:
        size = min(size, BLOCK_BYTES)
    cdef int64_t reach = size + (last_block * (pitch - BLOCK_BYTES) if pitch else 0)
    out[0] = Footprint(start, start + (trips - 1) * op.step + reach, trips if op.step else 1, op.step, size, pitch,
                       op.rule.form == Form.STORE, trips > 1 and op.step < reach)
    if not pitch and op.step <= size:
        out.trips, out.size = 1, out.end - start
    return (size > 0 and pointer.low <= start and out.end <= pointer.high
            and not (start | (op.step if trips > 1 else 0)) & (op.alignment - 1))


cdef inline bint may_conflict(const Core* core, const Footprint* load, const Footprint* store) noexcept nogil:
    """Whether a repeat might read what another one writes."""
    if load.end <= store.start or store.end <= load.start:
        return False
    return (load.start != store.start or load.end != store.end or load.step != store.step or load.size != store.size
            or load.pitch != store.pitch or ((load.revisits or store.revisits) and not core.block.accumulates))


cdef inline bint any_run(Core* core, const Footprint* footprint, RunVisitor visitor) noexcept nogil:
    cdef int64_t trip, address, left, size
    for trip in range(footprint.trips):
        address, left = footprint.start + trip * footprint.step, footprint.size
        while left:
            size = min(left, BLOCK_BYTES) if footprint.pitch else left
            if visitor(core, address, size, footprint.writes):
                return True
            address, left = address + footprint.pitch, left - size
    return False


cdef int is_unordered(Visit* visit, Segment* segment, int64_t start, int64_t end) noexcept nogil:
    cdef const Access* load = segment.loads if visit.access.kind == VECTOR_STORE else NULL
    while load != NULL:
        if not (load.pipe == SCALAR_PIPE and load.block == visit.access.block
                or precedes(load, &visit.access, visit.clock)):
            return 1
        load = load.next
    return segment.store != NULL and not precedes(segment.store, &visit.access, visit.clock)


cdef bint is_in_doubt(Core* core, int64_t address, int64_t size, bint writes) noexcept nogil:
    cdef Visit visit
    if not writes and _uninitialised.first_invalid(core.ub + core.shadow + address, size) >= 0:
        return True
    memset(&visit, 0, sizeof(Visit))
    visit.access.block, visit.access.pipe, visit.access.tick = core.block.index, VECTOR_PIPE, core.block.tick
    visit.access.kind = VECTOR_STORE if writes else VECTOR_LOAD
    visit.clock, visit.history = &core.block.pipes[VECTOR_PIPE].clock, &core.history
    return _history.walk(&visit, address, size, is_unordered)


cdef bint note(Core* core, int64_t address, int64_t size, bint writes) noexcept nogil:
    _local_races.check(core, VECTOR_PIPE, VECTOR_STORE if writes else VECTOR_LOAD, address, size)
    if writes:
        memset(core.ub + core.shadow + address, 0, size)
    return False


cdef int collect(const Core* core, const Op* op, int count, const Extent* extent, bint loads_only,
                 Footprint* footprints) noexcept nogil:
    """Return the number of footprints, or -1 if one would fault."""
    cdef const Op* end = op + count
    cdef const Op* body_end = op
    cdef int found = 0
    while op < end:
        if op.rule.form == Form.LOOP:
            body_end = op + 1 + op.step
        elif op.rule.form == Form.LOAD or (op.rule.form == Form.STORE and not loads_only):
            if found == MAX_FOOTPRINTS or not measure(
                    core, op, extent.whole if op < body_end else 1, extent.last_lane if op < body_end else extent.tail,
                    extent, &footprints[found]):
                return -1
            found += 1
        op += 1
    return found


cdef bint record(Core* core, const Op* ops, int count, const Extent* extent, bint loads_only) noexcept nogil:
    cdef Footprint[<int>MAX_FOOTPRINTS] footprints
    cdef const Footprint* one
    cdef const Footprint* other
    cdef int found = collect(core, ops, count, extent, loads_only, footprints)
    if found < 0 or is_allowed(core, "overlap"):
        return False
    for one in footprints[:found]:
        for other in footprints[:found if one.writes else 0]:
            if not other.writes and may_conflict(core, other, one):
                return False
        if any_run(core, one, is_in_doubt):
            return False
    for one in footprints[:found]:
        core.block.tick += 1
        any_run(core, one, note)
    return True

"""Unaligned and indexed access between UB and registers."""
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, memset

from ascend_sim.engine._state cimport (
    POISON, SPARE, STAGE, VECTOR_LOAD, VECTOR_STORE, ZEROS, fail, register_at, unless_allowed_outside, warn,
)
from ascend_sim.engine.checker cimport _local_races, _uninitialised
from ascend_sim.engine.vector._aligned_access cimport check_aligned, check_inside, is_just_past, read_shadow, store_data
from ascend_sim.engine.vector._register_ops cimport active_bytes
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Pointer, Rule
from ascend_sim.timing._events cimport VECTOR_PIPE

# An unaligned store buffer holds a block, then the index of its first pending byte, or POISON if none is pending.
cdef enum:
    FIRST_PENDING = BLOCK_BYTES


cdef inline void move(const Core* core, uint8_t* to, const uint8_t* source, int64_t size) noexcept nogil:
    """Copy bytes of UB or the registers, with their shadow."""
    memcpy(to, source, size)
    if core.settings.check:
        memcpy(to + core.shadow, source + core.shadow, size)


cdef void fetch(Core* core, const Op* op, uint8_t* to, int64_t address, int size) noexcept nogil:
    memcpy(to, core.ub + address, size)
    if core.settings.check:
        read_shadow(core, op, to + core.shadow, address, size)


cdef void finish_load(Core* core, const Op* op, const uint8_t* staged, int64_t address, int unread) noexcept nogil:
    memcpy(register_at(core, op.dst), staged, REGISTER_BYTES)
    core.full[op.dst] = 0
    if core.settings.check:
        _uninitialised.set_shadow(core, op.dst, staged + core.shadow)
        _local_races.loaded(core, op, op.dst, address, unread)


cdef int load_unalign_pre(Core* core, const Op* op, int64_t address) noexcept nogil:
    if check_aligned(core, op, address, op.alignment) or (
            not is_just_past(core, op, address) and check_inside(core, op, VECTOR_LOAD, address, 1)):
        return 1
    fetch(core, op, register_at(core, op.c), address - address % BLOCK_BYTES, BLOCK_BYTES)
    return 0


cdef int load_unalign(Core* core, const Op* op, int64_t address) noexcept nogil:
    """Load a register, whose head comes from the buffer. Refill the buffer for a load `op.count` bytes further."""
    cdef uint8_t* buffer = register_at(core, op.c)
    cdef uint8_t* staged = register_at(core, STAGE)
    cdef int64_t end = core.pointers[op.pointer].high
    cdef int skew = address % BLOCK_BYTES, head = (BLOCK_BYTES - skew) % BLOCK_BYTES
    # The second register of a pair may start past the end, as any tail may.
    cdef bint misses = op.exact and is_just_past(core, op, address)
    if check_aligned(core, op, address, op.alignment) or (
            op.exact and not misses and check_inside(core, op, VECTOR_LOAD, address, 1)):
        return 1
    move(core, staged, buffer + skew, head)
    fetch(core, op, staged + head, address + head, REGISTER_BYTES - head)
    cdef int64_t following = address + (op.count if 0 < op.count < REGISTER_BYTES or not op.exact else REGISTER_BYTES)
    fetch(core, op, buffer, following - following % BLOCK_BYTES, BLOCK_BYTES)
    if _local_races.begin_load(core):
        return 1
    finish_load(core, op, staged, address, -1 if misses else max(0, min(REGISTER_BYTES, end - address)))
    return 0


cdef int write_out(Core* core, const Op* op, int64_t address, const uint8_t* data, int size) noexcept nogil:
    if size <= 0:
        return 0
    if check_inside(core, op, VECTOR_STORE, address, size) or (
            core.settings.check and _local_races.check(core, VECTOR_PIPE, VECTOR_STORE, address, size, op.c)):
        return 1
    move(core, core.ub + address, data, size)
    return 0


cdef int store_unalign(Core* core, const Op* op, int64_t address) noexcept nogil:
    """Append `op.count` bytes. They are written up to the last block boundary, and the rest stay in the buffer."""
    cdef uint8_t* buffer = register_at(core, op.c)
    cdef uint8_t* stream = register_at(core, SPARE)
    cdef const uint8_t* shadow
    cdef int size = op.count
    if op.with_ar:
        address, size = address + core.block.ar, core.block.squeezed
        core.block.ar += size
    if check_aligned(core, op, address, op.alignment) or check_inside(core, op, VECTOR_STORE, address, size):
        return 1
    if core.settings.check:
        if _local_races.consume(core, op.a, size if op.rule.to_memory == NULL else REGISTER_BYTES):
            return 1
        _local_races.derive(core, op)
    cdef int skew = address % BLOCK_BYTES, first = min(buffer[FIRST_PENDING], skew)
    cdef int end = skew + size, boundary = end - end % BLOCK_BYTES
    move(core, stream, buffer, skew)
    memcpy(stream + skew, store_data(core, op, &shadow), size)
    if core.settings.check:
        memcpy(stream + skew + core.shadow, shadow if shadow != NULL else register_at(core, ZEROS), size)
    move(core, buffer, stream + boundary, end - boundary)
    buffer[FIRST_PENDING] = POISON if end == boundary else 0 if boundary else first
    return write_out(core, op, address - skew + first, stream + first, boundary - first)


cdef int store_unalign_post(Core* core, const Op* op, int64_t address) noexcept nogil:
    cdef uint8_t* buffer = register_at(core, op.c)
    if op.with_ar:
        address += core.block.ar
    cdef int skew = address & (BLOCK_BYTES - 1), first = min(buffer[FIRST_PENDING], skew)
    buffer[FIRST_PENDING] = POISON
    return write_out(core, op, address - skew + first, buffer + first, skew - first)


cdef int64_t indexed(Core* core, const Op* op, int kind, int64_t base, int at, int size) noexcept nogil:
    """Return the checked address for the index at byte `at`, or -1 with a fault."""
    cdef const Pointer* pointer = &core.pointers[op.pointer]
    cdef const uint8_t* shadow = _uninitialised.shadow_of(core, op.b) + at
    cdef uint64_t index = 0
    cdef int64_t bad = _uninitialised.first_of_worst(shadow, op.count) if core.settings.check else -1
    if bad >= 0 and _uninitialised.report(core, "invalid-index", shadow[bad], pointer.buffer, at // op.count):
        return -1
    memcpy(&index, register_at(core, op.b) + at, op.count)
    cdef int64_t address = base + <int64_t>min(index, <uint64_t>1 << 40) * op.block_stride
    if address < pointer.low or address + size > pointer.high:
        fail(core, "index-out-of-bounds", pointer.buffer, index, address - pointer.low)
        core.fault.view_end = pointer.high - pointer.low
        if unless_allowed_outside(core, pointer, address, size):
            return -1
    if check_aligned(core, op, address, size) or (
            core.settings.check and _local_races.check(core, VECTOR_PIPE, kind, address, size, op.a)):
        return -1
    return address


cdef int begin_indexed(Core* core, const Op* op, int64_t base) noexcept nogil:
    if check_aligned(core, op, base, op.alignment):
        return 1
    if not core.settings.check:
        return 0
    cdef int used = active_bytes(core, op.mask, op.rule.width, 0)
    cdef const uint8_t* shadow = _uninitialised.shadow_of(core, op.mask)
    cdef int lane
    for lane in range(REGISTER_BYTES // op.rule.width if core.tainted[op.mask] else 0):
        if _uninitialised.report(
                core, "invalid-index", shadow[lane * op.rule.width], core.pointers[op.pointer].buffer, lane):
            return 1
    return (_local_races.consume(core, op.a, used) or _local_races.consume(core, op.b, used)
            or _local_races.consume(core, op.mask, REGISTER_BYTES))


cdef inline bint is_active(const Core* core, const Op* op, int at) noexcept nogil:
    return op.mask == ZEROS or register_at(core, op.mask)[at]


cdef int gather_pieces(Core* core, const Op* op, int64_t base, int pieces, int size) noexcept nogil:
    cdef uint8_t* staged = register_at(core, STAGE)
    cdef int piece, width = op.rule.width
    cdef int64_t address
    if begin_indexed(core, op, base) or _local_races.begin_load(core):
        return 1
    memset(staged, 0, REGISTER_BYTES)
    memset(staged + core.shadow, 0, REGISTER_BYTES)
    for piece in range(pieces):
        if is_active(core, op, piece * width):
            address = indexed(core, op, VECTOR_LOAD, base, piece * width, size)
            if address < 0:
                return 1
            move(core, staged + piece * (REGISTER_BYTES // pieces), core.ub + address, size)
    finish_load(core, op, staged, 0, 0)
    return 0


cdef int gather(Core* core, const Op* op, int64_t base) noexcept nogil:
    return gather_pieces(core, op, base, REGISTER_BYTES // op.rule.width, op.rule.out_width)


cdef int gather_blocks(Core* core, const Op* op, int64_t base) noexcept nogil:
    return gather_pieces(core, op, base, REGISTER_BYTES // BLOCK_BYTES, BLOCK_BYTES)


cdef int scatter(Core* core, const Op* op, int64_t base) noexcept nogil:
    """Lanes store in order, so among equal indices the highest lane wins."""
    cdef const Rule* rule = op.rule
    cdef int64_t[<int>REGISTER_BYTES] stored
    cdef int64_t address, highest = -1
    cdef int lane, at, earlier, count = 0
    if begin_indexed(core, op, base):
        return 1
    for lane in range(REGISTER_BYTES // rule.width):
        at = lane * rule.width
        if not is_active(core, op, at):
            continue
        address = indexed(core, op, VECTOR_STORE, base, at, rule.out_width)
        if address < 0:
            return 1
        memcpy(core.ub + address, register_at(core, op.a) + at, rule.out_width)
        if not core.settings.check:
            continue
        memcpy(core.ub + core.shadow + address, _uninitialised.shadow_of(core, op.a) + at, rule.out_width)
        for earlier in range(count if address <= highest else 0):
            if stored[earlier] == address:
                fail(core, "scatter-collision", core.pointers[op.pointer].buffer, 0, (address - base) // rule.out_width)
                warn(core)
                break
        stored[count], highest = address, max(highest, address)
        count += 1
    return 0

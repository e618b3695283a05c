"""Aligned loads and stores between UB and registers.

A distribution is a lane loop between memory order and register order. Passing the mask through the same loop as the
data gives the bytes of memory that are accessed.
"""
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from ascend_sim.engine._state cimport (
    ENABLES, MAX_STORE_RUNS, ONES, STAGE, UB, VECTOR_LOAD, VECTOR_STORE, ZEROS, StoreRun, check_bounds, fail,
    is_allowed, is_short_view, register_at,
)
from ascend_sim.engine.checker cimport _local_races, _uninitialised
from ascend_sim.engine.vector._register_ops cimport active_bytes
from ascend_sim.isa._csrc cimport __builtin_clz, __builtin_ctz
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Pointer, Rule, Trait, has
from ascend_sim.timing._events cimport VECTOR_PIPE

cdef enum:
    UNROLLED_BYTES = 4 * REGISTER_BYTES


cdef int check_aligned(Core* core, const Op* op, int64_t address, int alignment) noexcept nogil:
    cdef const Pointer* pointer = &core.pointers[op.pointer]
    return address & (alignment - 1) and fail(core, "misaligned", pointer.buffer, address - pointer.low, alignment)


cdef int check_inside(Core* core, const Op* op, int kind, int64_t address, int64_t size) noexcept nogil:
    return check_bounds(core, &core.pointers[op.pointer], address, size, kind == VECTOR_STORE)


cdef bint is_just_past(const Core* core, const Op* op, int64_t address) noexcept nogil:
    """Whether a load starts a little past its buffer, as the last ones of an unrolled loop do under an empty mask."""
    cdef int64_t end = core.pointers[op.pointer].high
    return end <= address < min(end + UNROLLED_BYTES, core.memories[<int>UB].end + REGISTER_BYTES) and not (
        core.block.in_tensor_op or is_allowed(core, "out-of-bounds"))


cdef inline bint is_plain(const Core* core, const Op* op) noexcept nogil:
    """Whether the access is one unbroken run of bytes."""
    return op.block_stride == 1 and core.full[op.mask] & op.rule.width


cdef void enabled_bytes(Core* core, const Op* op, uint32_t* blocks) noexcept nogil:
    """Set a bit in `blocks` for each byte of the span that an active lane covers."""
    cdef const Rule* rule = op.rule
    cdef const uint8_t* ones = register_at(core, ONES)
    cdef const uint8_t* mask = ones if op.mask == ZEROS else register_at(core, op.mask)
    cdef uint8_t* enables = register_at(core, ENABLES)
    if rule.to_memory != NULL:
        rule.to_memory(enables, mask, mask, mask, 0)
        mask = enables
    core.machine.zero_inactive[rule.out_width](enables, ones, ones, mask, 0)
    core.machine.collect_bits(blocks, enables, ones, ones, 0)


cdef int check_blocks(Core* core, const Op* op, int kind, int64_t address, const uint32_t* blocks) noexcept nogil:
    cdef int64_t pitch = <int64_t>op.block_stride * BLOCK_BYTES
    cdef int block, first, count = op.span // BLOCK_BYTES
    for block in range(count):
        first = __builtin_ctz(blocks[block]) if blocks[block] else -1
        if first >= 0 and check_inside(
                core, op, kind, address + block * pitch + first, BLOCK_BYTES - __builtin_clz(blocks[block]) - first):
            return 1
    return core.settings.check and _local_races.check_blocks(core, kind, address, pitch, blocks, count, op.a)


cdef int collect_blocks(Core* core, const Op* op, int64_t address, uint8_t* staged) noexcept nogil:
    """A block with any active lane is fetched whole. One with none is zero, and cannot fault."""
    cdef uint32_t[8] blocks
    cdef int block
    cdef int64_t at
    enabled_bytes(core, op, blocks)
    if check_blocks(core, op, VECTOR_LOAD, address, blocks):
        return 1
    memset(staged, 0, op.span)
    if core.settings.check:
        memset(staged + core.shadow, 0, op.span)
    for block in range(op.span // BLOCK_BYTES):
        at = address + <int64_t>block * op.block_stride * BLOCK_BYTES
        if blocks[block]:
            memcpy(staged + block * BLOCK_BYTES, core.ub + at, BLOCK_BYTES)
            if core.settings.check:
                memcpy(staged + block * BLOCK_BYTES + core.shadow, core.ub + at + core.shadow, BLOCK_BYTES)
    return 0


cdef void read_shadow(Core* core, const Op* op, uint8_t* shadow, int64_t address, int size) noexcept nogil:
    cdef const Pointer* pointer = &core.pointers[op.pointer]
    cdef int64_t inside = max(0, min(size, pointer.high - address))
    memcpy(shadow, core.ub + core.shadow + address, inside)
    cdef const char* cause = "overread"
    if inside < size:
        if is_short_view(core, pointer):
            cause = "beyond-view"
        memset(shadow + inside, _uninitialised.origin(core, cause, op.site, pointer.buffer), size - inside)


cdef int track_load(Core* core, const Op* op, int64_t address, const uint8_t* source, bint plain) noexcept nogil:
    cdef const Rule* rule = op.rule
    cdef uint8_t[2 * <int>REGISTER_BYTES] copied
    cdef uint8_t[<int>REGISTER_BYTES] result
    cdef const uint8_t* shadow = source + core.shadow
    cdef int inside = min(op.span, core.pointers[op.pointer].high - address) if plain else 0
    if plain and inside < op.span:
        read_shadow(core, op, copied, address, op.span)
        shadow = copied
    if plain and inside <= 0 and op.span:
        inside = -1
    elif op.exact or op.span <= BLOCK_BYTES:
        if _local_races.check(core, VECTOR_PIPE, VECTOR_LOAD, address, inside):
            return 1
        inside = 0
    _local_races.loaded(core, op, op.dst, address, inside)
    _local_races.loaded(core, op, op.dst2, address, inside)

    if _uninitialised.first_invalid(shadow, op.span) < 0:
        core.tainted[op.dst] = core.tainted[op.dst2] = False
        return 0
    if has(rule, Trait.PACKED_BITS):
        _uninitialised.widen_bits(result, shadow, rule.span)
    else:
        rule.lanes(result, shadow, shadow + REGISTER_BYTES, shadow, 0)
    _uninitialised.set_shadow(core, op.dst, result)
    if op.dst2 != ZEROS:
        rule.second(result, shadow, shadow + REGISTER_BYTES, shadow, 0)
        _uninitialised.set_shadow(core, op.dst2, result)
    return 0


cdef int load(Core* core, const Op* op, int64_t address) noexcept nogil:
    cdef const Rule* rule = op.rule
    cdef const Pointer* pointer = &core.pointers[op.pointer]
    cdef const uint8_t* source = core.ub + address
    cdef bint plain = is_plain(core, op)
    if address & (op.alignment - 1):
        return check_aligned(core, op, address, op.alignment)
    if core.settings.check and _local_races.begin_load(core):
        return 1
    if not plain:
        source = register_at(core, STAGE)
        if collect_blocks(core, op, address, register_at(core, STAGE)):
            return 1
    elif address < pointer.low or address + (op.span if op.exact else 1) > pointer.high:
        # A load has no mask, so in a loop's tail it may run past the end.
        if (op.exact or not is_just_past(core, op, address)) and check_inside(core, op, VECTOR_LOAD, address, op.span):
            return 1
    if core.settings.check and track_load(core, op, address, source, plain):
        return 1
    rule.lanes(register_at(core, op.dst), source, source + REGISTER_BYTES, source, 0)
    core.full[op.dst] = 0
    if op.dst2 != ZEROS:
        rule.second(register_at(core, op.dst2), source, source + REGISTER_BYTES, source, 0)
        core.full[op.dst2] = 0
    return 0


cdef inline void arrange(const Rule* rule, uint8_t* out, const uint8_t* a, const uint8_t* b) noexcept nogil:
    rule.to_memory(out, a, b, a, 0)
    if rule.second != NULL:
        rule.second(out + REGISTER_BYTES, a, b, a, 0)


cdef const uint8_t* store_data(Core* core, const Op* op, const uint8_t** shadow) noexcept nogil:
    cdef const Rule* rule = op.rule
    cdef uint8_t* staged = register_at(core, STAGE)
    cdef uint8_t[<int>REGISTER_BYTES] lanes
    shadow[0] = NULL
    if core.settings.check and (core.tainted[op.a] | core.tainted[op.b] | core.tainted[op.mask]):
        shadow[0] = staged + core.shadow
        memcpy(lanes, _uninitialised.shadow_of(core, op.a), REGISTER_BYTES)
        _uninitialised.taint_lanes(lanes, _uninitialised.shadow_of(core, op.mask), rule.width)
        if has(rule, Trait.PACKED_BITS):
            _uninitialised.narrow_bits(staged + core.shadow, lanes, rule.span)
        elif rule.to_memory != NULL:
            arrange(rule, staged + core.shadow, lanes, _uninitialised.shadow_of(core, op.b))
        else:
            memcpy(staged + core.shadow, lanes, REGISTER_BYTES)
    if rule.to_memory == NULL:
        return register_at(core, op.a)
    arrange(rule, staged, register_at(core, op.a), register_at(core, op.b))
    return staged


cdef inline void write_bytes(uint8_t* to, const uint8_t* data, uint32_t byte_bits) noexcept nogil:
    """Write the enabled bytes of one block. NULL data stands for zeros."""
    cdef int at
    if byte_bits == <uint32_t>-1 and data != NULL:
        memcpy(to, data, BLOCK_BYTES)
        return
    for at in range(BLOCK_BYTES):
        if byte_bits >> at & 1:
            to[at] = data[at] if data != NULL else 0


cdef int scatter_blocks(Core* core, const Op* op, int64_t address) noexcept nogil:
    cdef const uint8_t* shadow
    cdef const uint8_t* data = store_data(core, op, &shadow)
    cdef uint32_t[8] blocks
    cdef int block
    cdef int64_t at
    enabled_bytes(core, op, blocks)
    if check_blocks(core, op, VECTOR_STORE, address, blocks):
        return 1
    for block in range(op.span // BLOCK_BYTES):
        at = address + <int64_t>block * op.block_stride * BLOCK_BYTES
        if blocks[block]:
            write_bytes(core.ub + at, data + block * BLOCK_BYTES, blocks[block])
            if core.settings.check:
                write_bytes(core.ub + core.shadow + at, shadow + block * BLOCK_BYTES if shadow != NULL else NULL,
                            blocks[block])
    return 0


cdef inline int64_t overlap_of(Core* core, const Op* op, int64_t address) noexcept nogil:
    """Return how many of these bytes the same line has just stored, or -1 if it is not a sliding store."""
    cdef StoreRun* run = core.block.store_runs
    cdef StoreRun* end = run + core.block.store_run_count
    while run < end and run.site != op.site:
        run += 1
    if run == end:
        if core.block.store_run_count < MAX_STORE_RUNS:
            run[0] = StoreRun(address, address + op.span, op.site, False)
            core.block.store_run_count += 1
        return -1
    cdef int64_t shared = run.end - address
    run.slides = address > run.first and 0 <= shared <= op.span and (shared > 0 or run.slides)
    if not 0 <= shared <= op.span:
        run.first = address
    run.end = address + op.span
    return shared if run.slides else -1


cdef bint is_whole(Core* core, const Op* op) noexcept nogil:
    cdef uint32_t[16] blocks
    cdef int block
    if is_plain(core, op) or op.block_stride != 1:
        return op.block_stride == 1
    enabled_bytes(core, op, blocks)
    for block in range(op.span // BLOCK_BYTES):
        if ~blocks[block]:
            return False
    return True


cdef inline void write_range(Core* core, const Op* op, int64_t address, int64_t size) noexcept nogil:
    cdef const uint8_t* shadow
    memcpy(core.ub + address, store_data(core, op, &shadow), size)
    if shadow == NULL:
        memset(core.ub + core.shadow + address, 0, size)
    else:
        memcpy(core.ub + core.shadow + address, shadow, size)


cdef int store_sliding(Core* core, const Op* op, int64_t address, int64_t shared) noexcept nogil:
    """Store a register that overlaps the last one. The vendor's samples do this, so the stores count as ordered.

    The last store may spill into UB that no buffer holds, where nothing can read it.
    """
    cdef const Pointer* pointer = &core.pointers[op.pointer]
    cdef int64_t size = op.span
    if address <= pointer.high == core.block.top[<int>UB] and address + size <= core.memories[<int>UB].end:
        size = min(size, pointer.high - address)
    if check_inside(core, op, VECTOR_STORE, address, size) or (core.settings.check and _local_races.check(
            core, VECTOR_PIPE, VECTOR_STORE, address + shared, size - shared, op.a)):
        return 1
    write_range(core, op, address, size)
    return 0


cdef int joined_sources(Core* core, const Op* op) noexcept nogil:
    """Return a register that depends on every load that a store's one or two sources do."""
    cdef Op joining = op[0]
    if op.b == ZEROS:
        return op.a
    joining.dst, joining.dst2 = STAGE, ZEROS
    _local_races.derive(core, &joining)
    return STAGE


cdef int store(Core* core, const Op* op, int64_t address) noexcept nogil:
    cdef const Rule* rule = op.rule
    cdef const uint8_t* shadow
    cdef int used
    if address & (op.alignment - 1):
        return check_aligned(core, op, address, op.alignment)
    if core.settings.check:
        used = min(active_bytes(core, op.mask, rule.width, 0), op.span if rule.to_memory == NULL else REGISTER_BYTES)
        if (_local_races.consume(core, op.a, used) or _local_races.consume(core, op.b, used)
                or _local_races.consume(core, op.mask, REGISTER_BYTES)):
            return 1
    cdef int64_t shared = overlap_of(core, op, address) if core.block.in_function and op.span == REGISTER_BYTES else -1
    if shared >= 0 and is_whole(core, op):
        return store_sliding(core, op, address, shared)
    if not is_plain(core, op):
        return scatter_blocks(core, op, address)
    if check_bounds(core, &core.pointers[op.pointer], address, op.span, True):
        return 1

    if core.settings.check:
        if _local_races.check(core, VECTOR_PIPE, VECTOR_STORE, address, op.span, joined_sources(core, op)):
            return 1
        write_range(core, op, address, op.span)
    elif rule.to_memory != NULL and op.span == rule.span:
        arrange(rule, core.ub + address, register_at(core, op.a), register_at(core, op.b))
    else:
        memcpy(core.ub + address, store_data(core, op, &shadow), op.span)
    return 0

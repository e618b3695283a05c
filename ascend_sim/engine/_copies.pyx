"""DataCopy and DataCopyPad, within UB or between global memory and UB or L1. Each form becomes a `Copy`."""
from libc.stdint cimport UINT32_MAX, uint32_t
from libc.string cimport memchr, memcmp, memcpy, memmove, memset

from ascend_sim.engine cimport _buffers, _pipes
from ascend_sim.engine._state cimport (
    L1, POISON, READS, STAGE, STAGE_HIGH, UB, VECTOR_LOAD, VECTOR_STORE, WRITES, Buffer, check_outside, fail, is_global,
    is_short_view, memory_of, owns, register_at, repeated, require, unless_allowed, warn, whole_blocks,
)
from ascend_sim.engine.checker cimport _global_races, _local_races, _uninitialised
from ascend_sim.engine.checker._history cimport ATOMIC, STORE
from ascend_sim.engine.cube cimport _layouts
from ascend_sim.engine.vector cimport _vector_functions
from ascend_sim.isa cimport _lane_loops
from ascend_sim.isa._csrc cimport ASIM_DTYPES
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Overflow, Rule
from ascend_sim.timing._events cimport CALL_ISSUE, COPY, CUBE_PIPE, MTE2, MTE3, VECTOR_PIPE

cdef enum:
    REPEAT_FIRST, PAD_WITH_VALUE, PAD_WITH_GARBAGE

cdef enum:
    IS_PAD = 1
    COMPACT = 2
    HOST_CACHE_BYTES = 8 << 20


cdef int prepare(Core* core, const Instruction* instruction, Copy* copy) noexcept nogil:
    cdef int memories = _buffers.IN_UB | _buffers.IN_GLOBAL_MEMORY | 1 << L1
    memset(copy, 0, sizeof(Copy))
    if (require(core, "dtype", instruction.dtype, 0, ASIM_DTYPES - 1)
            or _buffers.resolve(core, &instruction.memory[0], memories, &copy.dst)
            or _buffers.resolve(core, &instruction.memory[1], memories, &copy.src)):
        return 1
    cdef bint to_global = is_global(core, &copy.dst), from_global = is_global(core, &copy.src)
    if to_global and from_global:
        return fail(core, "global-to-global")
    copy.pipe = MTE2 if from_global else MTE3 if to_global else VECTOR_PIPE
    copy.memory = memory_of(core, &copy.src if to_global else &copy.dst)
    if copy.pipe == VECTOR_PIPE and not copy.memory == memory_of(core, &copy.src) == UB:
        return fail(core, "wrong-memory", copy.dst.buffer if copy.memory != UB else copy.src.buffer)
    copy.width = max(core.machine.bits[instruction.dtype] // 8, 1)
    return 0


cdef int describe_count(Core* core, const Instruction* instruction, Copy* copy) noexcept nogil:
    """Copy `count` elements, rounded down to whole blocks. `part` is set if they are the bytes of 4-bit elements."""
    if prepare(core, instruction, copy) or require(core, "count", instruction.count, 0, UINT32_MAX):
        return 1
    cdef int bits = core.machine.bits[instruction.dtype]
    copy.bursts, copy.whole_blocks, copy.is_packed = 1, True, instruction.part
    copy.length = instruction.count * bits // (8 * BLOCK_BYTES) * BLOCK_BYTES
    if 8 * copy.length != instruction.count * bits:
        fail(core, "copy-rounded-down", -1, instruction.count, 8 * copy.length // bits, instruction.dtype)
        warn(core)
    return 0


cdef int copy_count(Core* core, const Instruction* instruction) noexcept nogil:
    cdef Copy copy
    return describe_count(core, instruction, &copy) or run_copy(core, &copy)


cdef int describe_blocks(Core* core, const Instruction* instruction, Copy* copy) noexcept nogil:
    """args: bursts, then in blocks their length, the source's gap and the destination's."""
    if (prepare(core, instruction, copy) or require(core, "block_count", instruction.args[0], 0, 4095)
            or require(core, "block_len", instruction.args[1], 0, 0xFFFF)
            or require(core, "src_stride", instruction.args[2], 0, 0xFFFF)
            or require(core, "dst_stride", instruction.args[3], 0, 0xFFFF)):
        return 1
    copy.bursts, copy.length, copy.whole_blocks = instruction.args[0], instruction.args[1] * BLOCK_BYTES, True
    copy.src_stride = copy.length + instruction.args[2] * BLOCK_BYTES
    copy.dst_stride = copy.length + instruction.args[3] * BLOCK_BYTES
    if not copy.bursts * copy.length and core.machine.facts.copy_pad_bits < 64:
        fail(core, "empty-copy")
        warn(core)
    return 0


cdef int copy_blocks(Core* core, const Instruction* instruction) noexcept nogil:
    cdef Copy copy
    return describe_blocks(core, instruction, &copy) or run_copy(core, &copy)


cdef int describe_pad(Core* core, const Instruction* instruction, Copy* copy) noexcept nogil:
    """args: bursts, their bytes, the source's and destination's gap, and the left and right padding in elements.

    A gap counts bytes in global memory and blocks in UB. `part` holds IS_PAD and COMPACT, `scalar` the padding value.
    """
    cdef bint wide_gaps = core.machine.facts.has_compact_copy, compact = instruction.part & COMPACT
    if prepare(core, instruction, copy):
        return 1
    if 8 * copy.width > core.machine.facts.copy_pad_bits or copy.pipe == VECTOR_PIPE or (compact and not wide_gaps):
        return fail(core, "no-copy-pad", -1, instruction.dtype, copy.pipe == VECTOR_PIPE, compact)
    cdef bint inbound = copy.pipe == MTE2
    cdef int64_t global_gap = instruction.args[2 if inbound else 3], local_gap = instruction.args[3 if inbound else 2]
    cdef int64_t max_padding = BLOCK_BYTES // copy.width if inbound else 0
    copy.bursts, copy.length = instruction.args[0], instruction.args[1]
    if (require(core, "block_count", copy.bursts, 0, 4095) or require(core, "length in bytes", copy.length, 0, 2097151)
            or require(core, "gap in global memory", global_gap, -copy.length if wide_gaps and inbound else 0,
                       (<int64_t>1 << 40) - 1 if wide_gaps else UINT32_MAX)
            or require(core, "gap in UB", 0 if compact else local_gap, 0, 0xFFFF if wide_gaps else UINT32_MAX)
            or require(core, "left_padding", instruction.args[4], 0, max_padding)
            or require(core, "right_padding", instruction.args[5], 0, max_padding)
            or require(core, "padding_value of 64-bit elements",
                       instruction.scalar if copy.width == 8 and instruction.part & IS_PAD else 0, 0, 0)):
        return 1
    if copy.length % copy.width:
        return fail(core, "partial-element", -1, copy.length, instruction.dtype)

    copy.left = 0 if compact else instruction.args[4] * copy.width
    cdef int64_t occupied = copy.length if compact else whole_blocks(
        copy.left + copy.length + instruction.args[5] * copy.width)
    cdef int64_t local_stride = occupied if compact else occupied + local_gap * BLOCK_BYTES
    copy.src_stride, copy.dst_stride = local_stride, copy.length + global_gap
    if inbound:
        copy.src_stride, copy.dst_stride = copy.dst_stride, copy.src_stride
        copy.right = occupied - copy.left - copy.length
        copy.last_right = whole_blocks(copy.bursts * copy.length) - copy.bursts * copy.length if compact else copy.right
        choose_padding(core, instruction, copy)
    return 0


cdef int copy_pad(Core* core, const Instruction* instruction) noexcept nogil:
    cdef Copy copy
    return describe_pad(core, instruction, &copy) or run_copy(core, &copy)


cdef void choose_padding(const Core* core, const Instruction* instruction, Copy* copy) noexcept nogil:
    cdef bint is_pad = instruction.part & IS_PAD, sides = instruction.args[4] or instruction.args[5]
    copy.padding, copy.pad_value = PAD_WITH_VALUE, instruction.scalar if is_pad else core.block.pad_value
    if is_pad and core.machine.facts.has_compact_copy:
        return
    if not sides and (is_pad or not core.block.has_pad_value):
        copy.padding = REPEAT_FIRST
    elif not is_pad and not core.block.has_pad_value:
        copy.padding, copy.pad_value = PAD_WITH_GARBAGE, repeated(POISON, 1)


cdef int check_side(Core* core, const Copy* copy, bint is_dst) noexcept nogil:
    cdef const Pointer* pointer = &copy.dst if is_dst else &copy.src
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    cdef int64_t offset = pointer.address - pointer.low, room = pointer.high - pointer.low
    cdef int64_t size = (copy.bursts - 1) * (copy.dst_stride if is_dst else copy.src_stride) + copy.length
    cdef int alignment = BLOCK_BYTES if not is_global(core, pointer) else copy.width if copy.whole_blocks else 1
    if copy.by_element:
        alignment = copy.width
    if not is_global(core, pointer):
        size += copy.left + copy.last_right
    elif copy.whole_blocks and not is_short_view(core, pointer):
        room += buffer.slack if is_dst else BLOCK_BYTES - 1
    if offset & (alignment - 1):
        return fail(core, "misaligned", pointer.buffer, offset, alignment)
    if not copy.bursts * copy.length:
        _buffers.check_empty_access(core, pointer)
    elif offset < 0 or offset + size > room:
        if check_outside(core, pointer, pointer.address, size, is_dst):
            core.fault.values[3] = copy.is_packed
            return 1
    return 0


cdef void pad(Core* core, const Copy* copy, uint8_t* to, int64_t size, const uint8_t* first) noexcept nogil:
    cdef const uint8_t* element = first if copy.padding == REPEAT_FIRST else <const uint8_t*>&copy.pad_value
    cdef int64_t at
    for at in range(size):
        to[at] = element[at & (copy.width - 1)]
    if not (core.settings.check and size):
        return
    if copy.padding == PAD_WITH_GARBAGE:
        memset(to + core.shadow, _uninitialised.origin(core, "padding", core.block.site, -1), size)
    elif copy.padding == REPEAT_FIRST:
        memset(to + core.shadow, first[core.shadow] or _uninitialised.origin(
            core, "filler", core.block.site, copy.dst.buffer, _uninitialised.HARMLESS), size)
    else:
        memset(to + core.shadow, 0, size)


cdef void mark_loaded(Core* core, const Copy* copy, uint8_t* shadow, int64_t offset, int64_t inside) noexcept nogil:
    cdef const uint8_t* written = core.buffers[copy.src.buffer].written
    cdef uint8_t never
    cdef int64_t at
    memset(shadow, 0, inside)
    if written != NULL and memchr(written + offset, 0, inside) != NULL:
        never = _uninitialised.origin(core, "global", core.block.site, copy.src.buffer)
        for at in range(inside):
            shadow[at] = 0 if written[offset + at] else never
    if inside < copy.length:
        never = _uninitialised.origin(core, "overread", core.block.site, copy.src.buffer)
        memset(shadow + inside, never, copy.length - inside)


cdef int load_burst(Core* core, const Copy* copy, int64_t address, int64_t offset, int64_t right) noexcept nogil:
    cdef const Buffer* source = &core.buffers[copy.src.buffer]
    cdef uint8_t* to = core.ub + address + copy.left
    cdef int64_t inside = max(0, min(copy.length, source.size - offset))
    if core.settings.check:
        if _local_races.check(core, MTE2, VECTOR_STORE, address, copy.left + copy.length + right):
            return 1
        mark_loaded(core, copy, to + core.shadow, offset, inside)
        if copy.memory == L1:
            _layouts.forget(core, address, copy.left + copy.length + right)
    memcpy(to, source.data + offset, inside)
    memset(to + inside, POISON, copy.length - inside)
    pad(core, copy, to - copy.left, copy.left, to)
    pad(core, copy, to + copy.length, right, to)
    return 0


cdef void apply_atomic(Core* core, uint8_t* to, const uint8_t* values, int64_t size) noexcept nogil:
    cdef const Rule* rule = core.machine.atomics[core.block.atomic_kind][core.block.atomic_dtype]
    cdef uint8_t* old = register_at(core, STAGE)
    cdef uint8_t* new = register_at(core, STAGE_HIGH)
    cdef int64_t at = 0, part
    while at < size:
        part = min(REGISTER_BYTES, size - at)
        memcpy(old, to + at, part)
        memcpy(new, values + at, part)
        rule.lanes(old, old, new, new, 0 if rule.overflow == Overflow.INTEGER_MODE else core.block.modes[rule.overflow])
        memcpy(to + at, old, part)
        at += part


cdef int store_bytes(Core* core, int buffer, int64_t offset, const uint8_t* data, const uint8_t* shadow,
                     int64_t size) noexcept nogil:
    cdef const Buffer* target = &core.buffers[buffer]
    cdef int64_t inside = max(0, min(size, target.size - offset))
    cdef int64_t bad = _uninitialised.first_of_worst(shadow, inside) if shadow != NULL else -1
    cdef const uint8_t* unwritten
    if bad >= 0 and _uninitialised.report(core, "uninitialised", shadow[bad], buffer, offset + bad):
        return 1
    if core.settings.check and core.block.atomic_kind and target.written != NULL:
        unwritten = <const uint8_t*>memchr(target.written + offset, 0, inside)
        if unwritten != NULL:
            fail(core, "atomic-on-uninitialised", buffer, unwritten - target.written)
            if unless_allowed(core):
                return 1
    if core.block.atomic_kind:
        apply_atomic(core, target.data + offset, data, inside)
    elif target.size > HOST_CACHE_BYTES:
        _lane_loops.stream(target.data + offset, data, inside)
    else:
        memcpy(target.data + offset, data, inside)
    if target.written != NULL:
        memset(target.written + offset, 1, inside)
    return 0


cdef int store_burst(Core* core, const Copy* copy, int64_t offset, int64_t address) noexcept nogil:
    if core.settings.check and _local_races.check(core, MTE3, VECTOR_LOAD, address, copy.length):
        return 1
    return store_bytes(core, copy.dst.buffer, offset, core.ub + address,
                       core.ub + core.shadow + address if core.settings.check else NULL, copy.length)


cdef int move_burst(Core* core, const Copy* copy, int64_t to, int64_t source) noexcept nogil:
    if core.settings.check:
        if (_local_races.check(core, VECTOR_PIPE, VECTOR_LOAD, source, copy.length)
                or (to != source and _local_races.check(core, VECTOR_PIPE, VECTOR_STORE, to, copy.length))):
            return 1
        memmove(core.ub + core.shadow + to, core.ub + core.shadow + source, copy.length)
    memmove(core.ub + to, core.ub + source, copy.length)
    return 0


cdef Event* record_transfer(Core* core, int pipe, const Pointer* place, int64_t length, int64_t stride,
                            int64_t bursts) noexcept nogil:
    cdef const Buffer* buffer = &core.buffers[place.buffer]
    cdef Event* event = _pipes.complete(core, COPY, pipe)
    event.argument, event.offset, event.stride = buffer.argument, place.address, stride
    event.count = 1 if stride == length else bursts
    event.length = bursts // event.count * length
    event.bypasses_l2 = buffer.bypasses_l2 & (READS if pipe == MTE2 else WRITES)
    if not 0 <= place.address <= buffer.size + 2 * BLOCK_BYTES - (event.count - 1) * stride - event.length:
        # An allowed overrun, or a fill that reads nothing. The L2 model knows only the tensors.
        event.offset, event.length, event.count = 0, max(1, min(event.length * event.count, buffer.size)), 1
    return event


cdef void record_copy(Core* core, const Copy* copy) noexcept nogil:
    cdef bint inbound = copy.pipe == MTE2
    _pipes.use(core, copy.dst.buffer, WRITES)
    _pipes.use(core, copy.src.buffer, READS)
    if copy.pipe == VECTOR_PIPE:
        _pipes.complete_vector(core, copy.bursts * ((copy.length + REGISTER_BYTES - 1) // REGISTER_BYTES),
                               core.machine.costs.function_start, 0)
        return
    record_transfer(core, copy.pipe, &copy.src if inbound else &copy.dst, copy.length,
                    copy.src_stride if inbound else copy.dst_stride, copy.bursts).is_cube = copy.memory == L1


cdef int run_copy(Core* core, const Copy* copy) noexcept nogil:
    """In loop mode, a copy to or from global memory is made once for each trip."""
    cdef const int64_t* loops = core.block.copy_loops[<int>(copy.pipe == MTE3)]
    cdef Copy moved = copy[0]
    cdef int64_t outer, inner
    if copy.pipe == VECTOR_PIPE or not loops[0]:
        return copy_once(core, copy)
    for outer in range(loops[3]):
        for inner in range(loops[0]):
            moved.src.address = copy.src.address + inner * loops[1] + outer * loops[4]
            moved.dst.address = copy.dst.address + inner * loops[2] + outer * loops[5]
            if copy_once(core, &moved):
                return 1
    return 0


cdef void check_store(Core* core, const Copy* copy) noexcept nogil:
    """A store that repeats an earlier one, as to an in-place operator's input and output, may overtake it."""
    cdef Buffer* source = &core.buffers[copy.src.buffer]
    cdef int64_t[6] key = [<int64_t>core.buffers[copy.dst.buffer].data + copy.dst.address, copy.src.address,
                           copy.bursts, copy.length, copy.src_stride, copy.dst_stride]
    cdef uint32_t* known = &core.block.pipes[MTE3].clock.known[MTE3]
    cdef uint32_t before = known[0]
    if not memcmp(key, source.stored, sizeof(key)):
        known[0] = max(before, source.stored_at)
    _global_races.store(core, &copy.dst, MTE3, ATOMIC if core.block.atomic_kind else STORE, copy.length,
                        copy.dst_stride, copy.bursts)
    known[0], source.stored_at = before, core.block.tick
    memcpy(source.stored, key, sizeof(key))


cdef int move_bursts(Core* core, const Copy* copy) noexcept nogil:
    cdef int64_t burst, to, source
    cdef int failed
    for burst in range(copy.bursts):
        to, source = copy.dst.address + burst * copy.dst_stride, copy.src.address + burst * copy.src_stride
        if copy.pipe == MTE2:
            failed = load_burst(core, copy, to, source, copy.last_right if burst == copy.bursts - 1 else copy.right)
        elif copy.pipe == MTE3:
            failed = store_burst(core, copy, to, source)
        else:
            failed = move_burst(core, copy, to, source)
        if failed:
            return 1
    return 0


cdef int copy_once(Core* core, const Copy* copy) noexcept nogil:
    if not owns(core, copy.memory):
        return _pipes.lacks(core, VECTOR_PIPE if copy.memory == UB else CUBE_PIPE)
    if check_side(core, copy, True) or check_side(core, copy, False):
        return 1
    if not copy.bursts * copy.length:
        core.block.issues[CALL_ISSUE] += 1
        return 0
    if copy.pipe == VECTOR_PIPE:
        _vector_functions.enter(core)
    else:
        _pipes.begin(core, copy.pipe)
    if copy.pipe == MTE2:
        _global_races.load(core, &copy.src, MTE2, copy.length, copy.src_stride, copy.bursts)
    elif copy.pipe == MTE3:
        check_store(core, copy)
    if core.settings.values and move_bursts(core, copy):
        return 1
    record_copy(core, copy)
    if core.settings.check and copy.pipe != MTE3 and copy.bursts == 1 and copy.memory == UB:
        _buffers.check_overwrite(core, copy.dst.buffer, copy.dst.address, copy.dst.address + copy.length, False)
    return 0


cdef int copy_strided(Core* core, const Instruction* instruction) noexcept nogil:
    """Run one part of an NDDMA copy.

    args: bursts; their length, source stride and destination stride in bytes; whether to fill with `scalar` instead.
    """
    cdef Copy copy
    cdef int64_t burst, to
    if prepare(core, instruction, &copy):
        return 1
    copy.bursts, copy.length, copy.by_element = instruction.args[0], instruction.args[1], True
    copy.src_stride, copy.dst_stride = instruction.args[2], instruction.args[3]
    if not instruction.args[4] or not owns(core, copy.memory):
        return copy_once(core, &copy)
    if check_side(core, &copy, True):
        return 1
    copy.padding, copy.pad_value = PAD_WITH_VALUE, instruction.scalar
    _pipes.begin(core, MTE2)
    for burst in range(copy.bursts if core.settings.values else 0):
        to = copy.dst.address + burst * copy.dst_stride
        if core.settings.check and _local_races.check(core, MTE2, VECTOR_STORE, to, copy.length):
            return 1
        pad(core, &copy, core.ub + to, copy.length, NULL)
    copy.bursts, copy.length = 1, copy.width  # it is timed as the shortest copy
    record_copy(core, &copy)
    return 0


cdef int set_copy_loops(Core* core, const Instruction* instruction) noexcept nogil:
    """args: a row of `copy_loops`, for MTE3 if `part` is set. An inner loop size of 0 ends loop mode."""
    cdef int index
    for index in range(6):
        if require(core, "loop stride" if index % 3 else "loop size", instruction.args[index], 0,
                   (<int64_t>1 << (40 if index % 3 else 21)) - 1):
            return 1
        core.block.copy_loops[<int>(instruction.part != 0)][index] = instruction.args[index]
    return 0


cdef int set_pad_value(Core* core, const Instruction* instruction) noexcept nogil:
    core.block.pad_value, core.block.has_pad_value = instruction.scalar, True
    return 0


cdef int set_l2_cache_hint(Core* core, const Instruction* instruction) noexcept nogil:
    """args: whether copies of the first operand's tensor use L2, and which: READS, WRITES or both."""
    cdef Pointer pointer
    if (require(core, "rw_mode", instruction.args[1], READS, READS | WRITES)
            or _buffers.resolve(core, &instruction.memory[0], _buffers.IN_GLOBAL_MEMORY, &pointer)):
        return 1
    core.buffers[pointer.buffer].bypasses_l2 &= ~instruction.args[1]
    core.buffers[pointer.buffer].bypasses_l2 |= 0 if instruction.args[0] else instruction.args[1]
    return 0


cdef int set_atomic(Core* core, const Instruction* instruction) noexcept nogil:
    """args: 0 for none, or 1, 2 or 3 for add, max or min of `dtype`."""
    cdef int kind = instruction.args[0]
    if require(core, "atomic kind", kind, 0, 3) or require(core, "dtype", instruction.dtype, 0, ASIM_DTYPES - 1):
        return 1
    if kind and core.machine.atomics[kind][instruction.dtype] == NULL:
        return fail(core, "no-atomic", -1, kind, instruction.dtype)
    core.block.atomic_kind, core.block.atomic_dtype, core.block.atomic_site = kind, instruction.dtype, instruction.site
    return 0

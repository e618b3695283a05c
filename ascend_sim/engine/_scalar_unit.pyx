"""The scalar unit's instructions: access to single elements, and the special registers.

An access is to the `count` bytes at the first operand. In global memory it goes through the data cache, unless the
`part` of a `get_value` or `set_value` is set.
"""
from libc.stdint cimport INT32_MAX, int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcmp, memcpy, memset

from ascend_sim.engine cimport _buffers, _pipes, _polling, _tape_writer
from ascend_sim.engine._dry_launch cimport has_stored, is_dry, lacks_values
from ascend_sim.engine._state cimport (
    POISON, READS, SCALAR_LOAD, SCALAR_STORE, SSBUFFER, STAGE, STAGE_HIGH, UB, UB_WORD_SETS, VECTOR_LOAD, VECTOR_STORE,
    WRITES, Buffer, check_bounds, data_at, fail, fail_outside, is_global, memory_of, owns, register_at, repeated,
    require, unless_allowed, write_ctrl,
)
from ascend_sim.engine.checker cimport _data_cache, _global_races, _local_races, _uninitialised
from ascend_sim.engine.checker._history cimport STORE
from ascend_sim.engine.vector cimport _decode
from ascend_sim.isa._csrc cimport ASIM_REGISTER
from ascend_sim.isa._rules cimport Pointer, Rule
from ascend_sim.timing._events cimport CALL_ISSUE, ELEMENT_ACCESS, SCALAR_PIPE, VECTOR_PIPE, WORK_KINDS

cdef enum:
    CYCLE = 2  # of the special registers
    CTRL_COUNTER_MODE = 56  # this bit of CTRL says whether the mask is a count
    IN_REACH = _buffers.IN_UB | _buffers.IN_GLOBAL_MEMORY | 1 << SSBUFFER


cdef int64_t locate(Core* core, const Instruction* instruction, bint writes, bint is_raw,
                    Pointer* pointer) noexcept nogil:
    """Return how many bytes of the access have memory behind them, or -1 with a fault."""
    cdef int64_t size = instruction.count
    if require(core, "element size", size, 1, <int64_t>1 << 60 if is_raw else 8) or _buffers.resolve(
            core, &instruction.memory[0], _buffers.IN_UB if core.block.in_function else IN_REACH, pointer):
        return -1
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    cdef int64_t offset = pointer.address - pointer.low
    if is_raw and is_global(core, pointer) and offset + size > buffer.size + buffer.padding:
        return -fail_outside(core, pointer, pointer.address, size, writes)  # the host would really make it
    if check_bounds(core, pointer, pointer.address, size, writes):
        return -1
    if offset % size and not is_raw:
        return -fail(core, "misaligned", pointer.buffer, offset, size)
    return max(0, min(size, buffer.size - offset)) if is_global(core, pointer) else size


cdef int count_new_words(Core* core, const Pointer* pointer, int64_t size) noexcept nogil:
    """Count the words of UB that a raw access is the first to reach since the last other instruction.

    How many raw accesses there are depends on the host's compiler, but the bytes that they cover do not. That does not
    hold in global memory, where a compiler may drop the unused fields of a tiling.
    """
    cdef int64_t word
    cdef int count = 0
    if core.block.polling.issued != core.block.next_raw:
        memset(&core.reached[core.reached_start], 0, 8 * (core.reached_end - core.reached_start))
        core.reached_start = core.reached_end = 0
    core.block.next_raw = core.block.polling.issued + 1
    if memory_of(core, pointer) != UB:
        return 0
    for word in range(max(pointer.address, 0) // 4, min((pointer.address + size + 3) // 4, 64 * UB_WORD_SETS)):
        count += not core.reached[word // 64] >> word % 64 & 1
        core.reached[word // 64] |= <uint64_t>1 << word % 64
        core.reached_start = min(core.reached_start, word // 64) if core.reached_end else word // 64
        core.reached_end = max(core.reached_end, word // 64 + 1)
    return count


cdef int64_t access(Core* core, const Instruction* instruction, bint writes, bint is_raw,
                    Pointer* pointer) noexcept nogil:
    """Like `locate`, and then order the access and check it for races."""
    cdef int64_t size = locate(core, instruction, writes, is_raw, pointer)
    if size < 0:
        return -1
    if core.block.in_function:
        core.block.tick += 1
        _pipes.use(core, pointer.buffer, WRITES if writes else READS)
        return -1 if core.settings.check and _local_races.check(
            core, VECTOR_PIPE, SCALAR_STORE if writes else SCALAR_LOAD, pointer.address, size) else size
    _pipes.scalar_access(core, pointer.buffer, WRITES if writes else READS)
    cdef int elements = count_new_words(core, pointer, size) if is_raw else 1
    if elements:
        _tape_writer.spend(core, ELEMENT_ACCESS, elements, 0)
    if not is_global(core, pointer):
        if not writes and core.settings.launch != NULL:
            _polling.note_read(core, pointer, size, True)
        return -1 if core.settings.check and _local_races.check(
            core, SCALAR_PIPE, VECTOR_STORE if writes else VECTOR_LOAD, pointer.address, size) else size
    if (is_raw or not instruction.part) and not core.buffers[pointer.buffer].is_uncached:
        (_data_cache.store if writes else _data_cache.load)(core, pointer, size)
    elif writes:
        _global_races.store(core, pointer, SCALAR_PIPE, STORE, size)
    else:
        _global_races.load(core, pointer, SCALAR_PIPE, size)
    return size


cdef inline bint is_unwritten(const Core* core, const Pointer* pointer, int64_t size) noexcept nogil:
    cdef const uint8_t* written = core.buffers[pointer.buffer].written
    return written != NULL and memchr(written + pointer.address, 0, size) != NULL


cdef int check_value(Core* core, const Pointer* pointer, int64_t inside, int64_t size) noexcept nogil:
    """The checker cannot follow a value into host code, so one that is in doubt is reported when it is read."""
    cdef const uint8_t* shadows = data_at(core, pointer) + core.shadow
    cdef uint8_t shadow = 0
    cdef int64_t bad
    if not is_global(core, pointer):
        bad = _uninitialised.first_of_worst(shadows, size)
        shadow = shadows[bad] if bad >= 0 else 0
    elif inside < size or is_unwritten(core, pointer, size):
        shadow = _uninitialised.origin(core, "overread" if inside < size else "global", core.block.site, pointer.buffer)
    return _uninitialised.report(core, "uninitialised-scalar", shadow, pointer.buffer, pointer.address - pointer.low)


cdef inline bint is_for_vector_core(Core* core, const Instruction* instruction) noexcept nogil:
    """Whether this is a cube core's access to UB."""
    cdef Pointer pointer
    return not owns(core, UB) and not _buffers.resolve(
        core, &instruction.memory[0], IN_REACH, &pointer) and memory_of(core, &pointer) == UB


cdef int read(Core* core, const Instruction* instruction, bint is_raw) noexcept nogil:
    cdef Pointer pointer
    if is_for_vector_core(core, instruction):
        core.block.result = 0
        return _pipes.lacks(core, VECTOR_PIPE)
    cdef int64_t inside = access(core, instruction, False, is_raw, &pointer)
    if inside < 0 or (core.settings.check and not (is_raw and instruction.part)
                      and check_value(core, &pointer, inside, instruction.count)):
        return 1
    if is_dry(core) and (not is_global(core, &pointer) or has_stored(
            &core.settings.launch.history, <int64_t>data_at(core, &pointer), inside)):
        return lacks_values(core)
    core.block.result = 0 if inside == instruction.count else repeated(POISON, 1) >> 8 * max(0, 8 - instruction.count)
    memcpy(&core.block.result, data_at(core, &pointer), min(inside, 8))
    if not core.block.in_function:
        _polling.note_value(core, data_at(core, &pointer), inside, core.block.result)
    return 0


cdef int write(Core* core, const Instruction* instruction, bint is_raw) noexcept nogil:
    cdef Pointer pointer
    if is_for_vector_core(core, instruction):
        return _pipes.lacks(core, VECTOR_PIPE)
    cdef int64_t inside = access(core, instruction, True, is_raw, &pointer)
    if inside < 0 or not core.settings.values:
        return inside < 0 or (is_raw and lacks_values(core))  # compiled code would go on to make the store
    if not is_raw:
        memcpy(data_at(core, &pointer), &instruction.scalar, inside)
    if not is_global(core, &pointer):
        memset(data_at(core, &pointer) + core.shadow, 0, inside)
    elif core.buffers[pointer.buffer].written != NULL:
        memset(core.buffers[pointer.buffer].written + pointer.address, 1, inside)
    return 0


cdef int get_value(Core* core, const Instruction* instruction) noexcept nogil:
    return read(core, instruction, False)


cdef int set_value(Core* core, const Instruction* instruction) noexcept nogil:
    return write(core, instruction, False)


cdef int raw_load(Core* core, const Instruction* instruction) noexcept nogil:
    """Check a load that compiled code is about to make, of any size. If `part` is set, its bytes need no values."""
    return read(core, instruction, True)


cdef int raw_store(Core* core, const Instruction* instruction) noexcept nogil:
    return write(core, instruction, True)


cdef int clean_cache(Core* core, const Instruction* instruction) noexcept nogil:
    """Write back and drop lines of the data cache. args: whether all of them, or only the first operand's."""
    cdef Pointer pointer
    if not instruction.args[0] and _buffers.resolve(core, &instruction.memory[0], _buffers.IN_GLOBAL_MEMORY, &pointer):
        return 1
    _pipes.begin(core, SCALAR_PIPE)
    _tape_writer.spend(core, ELEMENT_ACCESS, 0, core.machine.costs.write_latency)
    if instruction.args[0]:
        _data_cache.flush_all(core)
    else:
        _data_cache.flush_line(core, &pointer)
    return 0


cdef int atomic(Core* core, const Instruction* instruction) noexcept nogil:
    """Combine `scalar` with an element of global memory. The result is the old value.

    args: the register opcode that combines them, or 0 to replace; whether to compare first; the value to compare with.
    """
    cdef Instruction combining = instruction[0]
    cdef Pointer pointer
    cdef const Rule* rule = NULL
    cdef uint8_t* old = register_at(core, STAGE)
    cdef uint8_t* new = register_at(core, STAGE_HIGH)
    combining.level, combining.opcode = ASIM_REGISTER, instruction.args[0]
    if instruction.args[0]:
        rule = _decode.legal_rule(core, &combining)
    if ((instruction.args[0] and rule == NULL)
            or _buffers.resolve(core, &instruction.memory[0], _buffers.IN_GLOBAL_MEMORY, &pointer)):
        return 1
    cdef int64_t size = locate(core, instruction, True, False, &pointer)
    if size < 0:
        return 1
    _pipes.scalar_access(core, pointer.buffer, WRITES)
    _tape_writer.spend(core, ELEMENT_ACCESS, 1, 0)
    if not core.settings.values:
        return lacks_values(core)
    if core.settings.check and is_unwritten(core, &pointer, size):
        if fail(core, "atomic-on-uninitialised", pointer.buffer, pointer.address) and unless_allowed(core):
            return 1
    cdef uint8_t* element = data_at(core, &pointer)
    core.block.result = 0
    memcpy(&core.block.result, element, size)
    memcpy(old, &core.block.result, 8)
    memcpy(new, &instruction.scalar, 8)
    if rule != NULL:
        rule.lanes(new, old, new, new, 0)
    cdef bint changes = memcmp(new, old, size) and (
        not instruction.args[1] or core.block.result == <uint64_t>instruction.args[2])
    # An add of 0 only polls. A maximum that changes nothing may still be a block's part of a result.
    _global_races.scalar_atomic(core, &pointer, size, changes or (rule != NULL and instruction.scalar), rule == NULL)
    _polling.note_value(core, element, size, core.block.result)
    if changes:
        memcpy(element, new, size)
    return 0


cdef int set_ctrl(Core* core, const Instruction* instruction) noexcept nogil:
    """Write `scalar` to a field of CTRL. args: the field's first and last bit."""
    cdef int64_t first = instruction.args[0], last = instruction.args[1]
    if require(core, "first_bit", first, 0, 63) or require(core, "last_bit", last, first, 63):
        return 1
    cdef uint64_t field = <uint64_t>-1 >> (63 - last + first)
    if instruction.scalar > field:
        return require(core, "value", instruction.scalar, 0, field)
    write_ctrl(core, core.block.ctrl & ~(field << first) | instruction.scalar << first)
    if first <= CTRL_COUNTER_MODE <= last:
        core.block.counter_mode = core.block.ctrl >> CTRL_COUNTER_MODE & 1
    core.block.issues[CALL_ISSUE] += 1
    return 0


cdef double read_cycle(Core* core) noexcept nogil:
    """A loop that only waits for the counter moves it in growing steps, which overshoot its delay by 3% at most."""
    cdef double cycle = _tape_writer.time_of(core, _tape_writer.signal(core, SCALAR_PIPE))
    cdef double step = max(1.0, core.block.delay / 32) if cycle <= core.block.last_cycle else 0
    if step:
        _tape_writer.spend(core, ELEMENT_ACCESS, 0, step)
        cycle = _tape_writer.time_of(core, core.block.events)
    core.block.last_cycle, core.block.delay = cycle, core.block.delay + step if step else 0
    return cycle


cdef int get_special(Core* core, const Instruction* instruction) noexcept nogil:
    """args: 0 for CTRL, 1 AR, 2 the current cycle, 3 the last merge's counts, 4 the last ReduceSum, 5 UB in use."""
    cdef uint64_t counts = <uint64_t>1 << CTRL_COUNTER_MODE
    cdef uint64_t[6] values = [
        core.block.ctrl & ~counts | (counts if core.block.counter_mode else 0),
        core.block.ar, 0, core.block.merged, core.block.total, core.block.top[<int>UB]]
    if require(core, "special register", instruction.args[0], 0, 5):
        return 1
    core.block.result = values[instruction.args[0]]
    if instruction.args[0] in (1, 3, 4):  # the vector unit writes these
        if lacks_values(core):
            return 1
        _pipes.follow_vector(core)
    _polling.note_value(core, NULL, instruction.args[0], core.block.result)
    if instruction.args[0] == CYCLE:  # that time passes is no progress
        core.block.result = <uint64_t>read_cycle(core)
    return 0


cdef int scalar_work(Core* core, const Instruction* instruction) noexcept nogil:
    """Charge `count` pieces of work that issue nothing. args: their kind."""
    if (require(core, "count", instruction.count, 0, INT32_MAX)
            or require(core, "kind of work", instruction.args[0], 0, WORK_KINDS - 1)):
        return 1
    _tape_writer.spend(core, instruction.args[0], instruction.count, 0)
    return 0


cdef int set_deq_scale(Core* core, const Instruction* instruction) noexcept nogil:
    core.block.deq_scale = instruction.scalar
    return 0

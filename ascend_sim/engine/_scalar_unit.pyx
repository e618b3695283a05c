"""The scalar unit's instructions: access to single elements, and the special registers."""
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcpy, memset

from ascend_sim.engine cimport _buffers, _pipes, _tape_writer
from ascend_sim.engine._state cimport (
    GLOBAL_ATOMIC, GLOBAL_CACHED, GLOBAL_READ, GLOBAL_WRITE, READS, SCALAR_LOAD, SCALAR_STORE, STAGE, STAGE_HIGH,
    VECTOR_LOAD, VECTOR_STORE, WRITES, Buffer, Poll, check_bounds, fail, register_at, require, write_ctrl,
)
from ascend_sim.engine.checker cimport _global_races, _ub_races, _uninitialised
from ascend_sim.engine.vector cimport _decode
from ascend_sim.isa._csrc cimport ASIM_REGISTER
from ascend_sim.isa._rules cimport Pointer, Rule
from ascend_sim.timing._events cimport MTE2, MTE3, SCALAR_PIPE, VECTOR_PIPE

cdef enum:
    MAX_POLLS = 20000
    MAX_READS_BETWEEN_POLLS = 256  # a loop may poll a flag for each block


cdef int check_access(Core* core, const Instruction* instruction, bint writes, Pointer* pointer) noexcept nogil:
    """Check an access to the `count` bytes at the first operand. `part` is 1 to bypass the cache, 2 for an atomic."""
    cdef int[3] write_kinds = [GLOBAL_CACHED, GLOBAL_WRITE, GLOBAL_ATOMIC]
    cdef int64_t size = instruction.count
    cdef bint in_function = core.block.in_function
    if require(core, "element size", size, 1, 8) or _buffers.resolve(
            core, &instruction.memory[0], _buffers.IN_UB if in_function else _buffers.ANYWHERE, pointer):
        return 1
    cdef int64_t offset = pointer.address - pointer.low
    if check_bounds(core, pointer, pointer.address, size, writes):
        return 1
    if offset % size:
        return fail(core, "misaligned", pointer.buffer, offset, size)
    if in_function:
        core.block.tick += 1
        _pipes.use(core, pointer.buffer, WRITES if writes else READS)
        return core.settings.check and _ub_races.check(
            core, VECTOR_PIPE, SCALAR_STORE if writes else SCALAR_LOAD, pointer.address, size)
    _pipes.scalar_access(core, pointer.buffer, WRITES if writes else READS)
    if core.buffers[pointer.buffer].argument >= 0:
        return _global_races.log_access(
            core, pointer, SCALAR_PIPE, write_kinds[<uint8_t>instruction.part % 3] if writes else GLOBAL_READ, size)
    return core.settings.check and _ub_races.check(
        core, SCALAR_PIPE, VECTOR_STORE if writes else VECTOR_LOAD, pointer.address, size)


cdef int check_polling(Core* core, const Pointer* pointer, const uint8_t* element) noexcept nogil:
    """Detect a spin on global memory. Blocks run one at a time, so it would never see another block's write."""
    cdef Poll* poll = &core.block.poll
    cdef uint32_t work = (
        core.block.pipes[VECTOR_PIPE].issued + core.block.pipes[MTE2].issued + core.block.pipes[MTE3].issued)
    if poll.reads and poll.work == work:
        if element != poll.element and poll.other_reads < MAX_READS_BETWEEN_POLLS:
            poll.other_reads += 1
            return 0
        if element == poll.element and core.block.result == poll.value:
            poll.reads, poll.other_reads = poll.reads + 1, 0
            return poll.reads == MAX_POLLS and fail(core, "polling", pointer.buffer, pointer.address, MAX_POLLS)
    poll[0] = Poll(element, core.block.result, work, 1, 0)
    return 0


cdef int get_value(Core* core, const Instruction* instruction) noexcept nogil:
    """Read one element. The checker cannot follow it into host code, so an uninitialised one is reported here."""
    cdef Pointer pointer
    cdef int64_t size = instruction.count, bad
    cdef uint8_t shadow = 0
    if check_access(core, instruction, False, &pointer):
        return 1
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    cdef const uint8_t* data = (core.ub if buffer.argument < 0 else buffer.data) + pointer.address
    if core.settings.check and buffer.argument < 0:
        bad = _uninitialised.first_invalid(data + core.shadow, size)
        shadow = data[core.shadow + bad] if bad >= 0 else 0
    elif core.settings.check and buffer.written != NULL and memchr(buffer.written + pointer.address, 0, size) != NULL:
        shadow = _uninitialised.origin(core, "global", instruction.site, pointer.buffer)
    if shadow:
        return _uninitialised.report(
            core, "uninitialised-scalar", shadow, pointer.buffer, pointer.address - pointer.low)
    core.block.result = 0
    memcpy(&core.block.result, data, size)
    return buffer.argument >= 0 and check_polling(core, &pointer, data)


cdef int set_value(Core* core, const Instruction* instruction) noexcept nogil:
    cdef Pointer pointer
    if check_access(core, instruction, True, &pointer):
        return 1
    core.block.poll.reads = 0
    if not core.settings.values:
        return 0
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    cdef uint8_t* data = (core.ub if buffer.argument < 0 else buffer.data) + pointer.address
    memcpy(data, &instruction.scalar, instruction.count)
    if buffer.argument < 0:
        memset(data + core.shadow, 0, instruction.count)
    elif buffer.written != NULL:
        memset(buffer.written + pointer.address, 1, instruction.count)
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
            or _buffers.resolve(core, &instruction.memory[0], _buffers.IN_GLOBAL_MEMORY, &pointer)
            or check_access(core, instruction, True, &pointer)):
        return 1
    if not core.settings.values:
        return 0
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    if core.settings.check and buffer.written != NULL and memchr(
            buffer.written + pointer.address, 0, instruction.count) != NULL:
        return fail(core, "atomic-on-uninitialised", pointer.buffer, pointer.address)
    core.block.result = 0
    memcpy(&core.block.result, buffer.data + pointer.address, instruction.count)
    memcpy(old, &core.block.result, 8)
    memcpy(new, &instruction.scalar, 8)
    if rule != NULL:
        rule.lanes(new, old, new, new, 0)
    if not instruction.args[1] or core.block.result == <uint64_t>instruction.args[2]:
        memcpy(buffer.data + pointer.address, new, instruction.count)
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
    core.block.issues += 1
    return 0


cdef int get_special(Core* core, const Instruction* instruction) noexcept nogil:
    """args: 0 for CTRL, 1 AR, 2 the current cycle, 3 the last merge's counts, 4 the last ReduceSum, 5 UB in use."""
    cdef uint64_t[6] values = [
        core.block.ctrl, core.block.ar, 0, core.block.merged, core.block.total, core.block.ub_used]
    if require(core, "special register", instruction.args[0], 0, 5):
        return 1
    if instruction.args[0] == 2:
        values[2] = <uint64_t>_tape_writer.time_of(core, _tape_writer.signal(core, SCALAR_PIPE))
    core.block.result = values[instruction.args[0]]
    return 0


cdef int set_deq_scale(Core* core, const Instruction* instruction) noexcept nogil:
    core.block.deq_scale = instruction.scalar
    return 0

"""A fast path for element-wise tensor-level instructions: the lane loop runs directly on UB, without registers.

It handles any strides, and masks of leading lanes. A strided, partial or overlapping repeat is copied to a staging
buffer. With the checker on, or if an access might fault, the instruction is lowered instead.
"""
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ascend_sim.engine._state cimport SATURATION_UNSET, ZEROS, register_at
from ascend_sim.engine.vector cimport _decode
from ascend_sim.engine.vector._loop_batching cimport prefetch_lines
from ascend_sim.engine.vector._repeats cimport has_leading_lanes, transfer_op
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Form, Op, Pointer, Source, Trait, has

cdef enum:
    SOURCES = 3

# Block b of repeat r is at `start + r * step + b * pitch`.
cdef struct Strided:
    uint8_t* start
    int64_t step, pitch


cdef inline bint is_elementwise(const Rule* rule) noexcept nogil:
    return (rule.form == Form.COMPUTE and rule.in_width == rule.out_width == rule.width
            and not has(rule, Trait.MOVES_LANES) and not has(rule, Trait.GIVES_PREDICATE)
            and not has(rule, Trait.HAS_LAYOUT) and rule.sources[2] != Source.MASK)


cdef inline int64_t reach(const Strided* stream, int64_t repeats, int size) noexcept nogil:
    """Return the end offset of the first `size` bytes of `repeats` repeats."""
    if not repeats or not size:
        return 0
    cdef int last = (size - 1) // BLOCK_BYTES
    return (repeats - 1) * stream.step + max(last * stream.pitch + size - last * BLOCK_BYTES, min(size, BLOCK_BYTES))


cdef bint locate(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent, int operand,
                 Strided* stream) noexcept nogil:
    """Find a memory operand, and say whether it stays inside its buffer."""
    cdef const Pointer* pointer = &core.pointers[operand]
    cdef Op op = transfer_op(core, instruction, rule, operand, ZEROS)
    stream[0] = Strided(core.ub + pointer.address, op.step, op.block_stride * BLOCK_BYTES)
    return pointer.address >= pointer.low and pointer.high - pointer.address >= max(
        reach(stream, extent.whole, extent.last_lane * rule.width),
        reach(stream, extent.whole + 1, extent.tail * rule.width))


cdef inline void copy_blocks(uint8_t* to, int64_t to_pitch, const uint8_t* source, int64_t source_pitch,
                             int size) noexcept nogil:
    while size >= BLOCK_BYTES:
        memcpy(to, source, BLOCK_BYTES)
        to, source, size = to + to_pitch, source + source_pitch, size - BLOCK_BYTES
    if size:
        memcpy(to, source, size)


cdef inline const uint8_t* fetched(const Strided* stream, int64_t repeat, int size, const uint8_t* dst,
                                   uint8_t* stage) noexcept nogil:
    cdef const uint8_t* at = stream.start + repeat * stream.step
    if size == REGISTER_BYTES and stream.pitch == BLOCK_BYTES and (
            at == dst or at + REGISTER_BYTES <= dst or dst + REGISTER_BYTES <= at):
        return at
    copy_blocks(stage, BLOCK_BYTES, at, stream.pitch, size)
    return stage


cdef bint try_run(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil:
    if core.settings.check or not is_elementwise(rule) or not has_leading_lanes(core, extent):
        return False
    cdef Op op = _decode.op_for(rule, instruction)
    cdef uint32_t mode = op.mode | core.block.modes[op.overflow]
    cdef uint8_t[<int>SOURCES + 2][<int>REGISTER_BYTES] stages
    cdef uint8_t* result = stages[SOURCES]
    cdef uint8_t* scalar = stages[SOURCES + 1]
    cdef Strided out
    cdef Strided[<int>SOURCES] streams
    cdef const uint8_t* operands[<int>SOURCES]
    cdef int index, source, size
    if mode & SATURATION_UNSET or not locate(core, instruction, rule, extent, 0, &out):
        return False
    for index in range(SOURCES):
        source, streams[index].start, operands[index] = rule.sources[index], NULL, register_at(core, ZEROS)
        if source == Source.IMMEDIATE:
            core.machine.broadcast(scalar, &op.scalar, scalar, scalar, 0)
            operands[index] = scalar
        elif source == Source.DST:
            streams[index] = out
        elif source != Source.NOTHING and not locate(
                core, instruction, rule, extent, 1 if source == Source.SRC0 else 2, &streams[index]):
            return False
    if extent.tail or extent.masked:  # stale bytes might be subnormals, which are slow
        memset(stages, 0, SOURCES * REGISTER_BYTES)

    cdef int64_t repeat
    cdef uint8_t* dst
    for repeat in range(extent.whole + (extent.tail > 0)):
        size = (extent.last_lane if repeat < extent.whole else extent.tail) * rule.width
        dst = out.start + repeat * out.step
        for index in range(SOURCES):
            if streams[index].start != NULL:
                operands[index] = fetched(&streams[index], repeat, size, dst, stages[index])
        if size == REGISTER_BYTES and out.pitch == BLOCK_BYTES:
            rule.lanes(dst, operands[0], operands[1], operands[2], mode)
        else:
            rule.lanes(result, operands[0], operands[1], operands[2], mode)
            copy_blocks(dst, out.pitch, result, BLOCK_BYTES, size)
        core.block.prefetch = prefetch_lines(core.block.prefetch, core.block.prefetch_end, 2)
    return True

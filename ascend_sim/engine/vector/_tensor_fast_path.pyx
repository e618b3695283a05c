"""A fast path for tensor-level instructions: the lane loop runs directly on UB, without registers.

It handles any strides, and masks of leading lanes. Strided, partial or overlapping repeats are copied to a staging
buffer. With the checker on, or if an access might fault, the instruction is lowered instead.
"""
from libc.string cimport memcpy, memset

from ascend_sim.engine._state cimport SATURATION_UNSET, VECTOR_MASK, ZEROS, register_at, repeated
from ascend_sim.engine.vector cimport _decode
from ascend_sim.engine.vector._loop_batching cimport HOST_LINE
from ascend_sim.engine.vector._repeats cimport has_leading_lanes, transfer_op
from ascend_sim.isa cimport _lane_loops
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Form, Machine, Op, Pointer, Source, Trait, has

cdef enum:
    ONLY_VALUE = 2  # a ReduceOrder
    REDUCED_TOGETHER = 64  # repeats
    STAGED_TOGETHER = 8  # so that repeats of any number of blocks fill whole registers

cdef uint8_t[<int>REGISTER_BYTES] zeros
cdef asim_lanes copy_second = _lane_loops.find("copy_second")
cdef asim_lanes repeat_block = _lane_loops.find("repeat_block")
cdef asim_lanes to_halves = _lane_loops.find("cast_float32_float16")
cdef asim_lanes to_packed_halves = _lane_loops.find("packed_float32_float16")
cdef asim_lanes from_halves = _lane_loops.find("cast_float16_float32")
cdef asim_lanes from_packed_halves = _lane_loops.find("unpacked_float16_float32")


cdef inline int bytes_of(const Stream* stream, const Extent* extent, int lanes) noexcept nogil:
    return stream.span if lanes == extent.lanes else (lanes * stream.span + extent.lanes - 1) // extent.lanes


cdef inline int64_t reach(const Stream* stream, int64_t repeats, int size) noexcept nogil:
    """Return the end offset of the first `size` bytes of `repeats` repeats."""
    if not repeats or not size:
        return 0
    cdef int last = (size - 1) // BLOCK_BYTES
    return (repeats - 1) * stream.step + max(last * stream.pitch + size - last * BLOCK_BYTES, min(size, BLOCK_BYTES))


cdef inline int64_t length_of(const Stream* stream, const Extent* extent) noexcept nogil:
    return max(reach(stream, extent.whole, bytes_of(stream, extent, extent.last_lane)),
               reach(stream, extent.whole + 1, bytes_of(stream, extent, extent.tail)))


cdef bint locate(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent, int operand,
                 Stream* stream) noexcept nogil:
    """Find an operand of `transfer_op`, and say whether it stays inside its buffer."""
    cdef Op op = transfer_op(core, instruction, rule, operand, ZEROS)
    cdef const Pointer* pointer = &core.pointers[op.pointer]
    stream[0] = Stream(core.ub + pointer.address, op.step, op.block_stride * BLOCK_BYTES, NULL, op.span, False)
    if not operand:
        stream.convert = op.rule.to_memory
    elif op.rule.lanes != core.machine.copy:
        stream.convert = op.rule.lanes
    stream.is_direct = stream.convert == NULL and op.span == REGISTER_BYTES and stream.pitch == BLOCK_BYTES
    return (pointer.address >= pointer.low and pointer.high - pointer.address >= length_of(stream, extent)
            and not op.step & (op.alignment - 1))


cdef inline bint are_apart(const Stream* one, const Stream* other, const Extent* extent) noexcept nogil:
    return one.start + length_of(one, extent) <= other.start or other.start + length_of(other, extent) <= one.start


cdef inline bint stays_behind(const Stream* out, int64_t size, const Stream* source) noexcept nogil:
    """Whether the `size` bytes that a repeat writes end before the source of the next."""
    return out.start + size <= source.start + source.step and out.step <= source.step


cdef bint suits_batches(const LaneStep* step) noexcept nogil:
    """Whether a result depends only on its own lane of sources that no earlier repeat writes, in whole blocks."""
    cdef const Stream* out = &step.streams[0]
    cdef const Stream* stream
    cdef int size = bytes_of(out, &step.extent, step.extent.last_lane), index
    if size % BLOCK_BYTES or has(step.rule, Trait.MOVES_LANES) or step.rule.sources[0] != Source.SRC0:
        return False
    for index in range(STREAMS):
        stream = &step.streams[index]
        if stream.span and (stream.span != REGISTER_BYTES or stream.convert != NULL):
            return False
        if stream.span and index and not (
                stays_behind(out, reach(out, 1, size), stream) or are_apart(stream, out, &step.extent)):
            return False
    return True


cdef bint describe_reduction(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
                             LaneStep* step) noexcept nogil:
    cdef Stream* out = &step.streams[0]
    cdef Stream* source = &step.streams[1]
    if (instruction.args[3] or rule.second != NULL or not rule.in_width == rule.out_width == rule.width
            or has(rule, Trait.IGNORES_MASK) or (has(rule, Trait.GIVES_INDEX) and instruction.args[2] != ONLY_VALUE)
            or rule.sources[1] != Source.NOTHING or not has_leading_lanes(core, extent)
            or not locate(core, instruction, rule, extent, 1, source)):
        return False
    locate(core, instruction, rule, extent, 0, out)
    step.mode = core.block.modes[rule.overflow]
    step.streams[2] = step.streams[3] = Stream(NULL, 0, 0, NULL, 0, True)
    cdef int64_t written = (extent.whole + (extent.tail > 0) - 1) * out.step + out.span
    cdef const Pointer* pointer = &core.pointers[0]
    # No result may land on the source of a later repeat.
    return pointer.address >= pointer.low and pointer.address + written <= pointer.high and (
        out.start + written <= source.start or source.start + length_of(source, extent) <= out.start
        or stays_behind(out, out.span, source))


cdef int first_of_run(const Core* core, const Extent* extent) noexcept nogil:
    """The first active lane, if all from there to the last are active and among the first 64. Otherwise 0."""
    cdef uint64_t mask = (<const uint64_t*>register_at(core, VECTOR_MASK))[0]
    cdef int lane = extent.last_lane
    if lane > 64:
        return 0
    while lane and mask >> (lane - 1) & 1:
        lane -= 1
    return lane if lane and not mask << (64 - lane) else 0


cdef bint describe(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
                   LaneStep* step) noexcept nogil:
    step.machine, step.rule, step.lanes, step.extent = core.machine, rule, rule.lanes, extent[0]
    step.immediates = step.in_batches = 0
    if rule.form == Form.REDUCE:
        return describe_reduction(core, instruction, rule, extent, step)
    cdef bint is_partial = extent.masked or extent.tail
    cdef bint is_fill = rule.lanes == copy_second and rule.sources[1] == Source.IMMEDIATE
    cdef int skipped = first_of_run(core, extent) if is_fill and extent.masked else 0  # as when it pads each row
    if (rule.form != Form.COMPUTE or instruction.args[3] or not (skipped or has_leading_lanes(core, extent))
            or 4 in (core.machine.bits[instruction.dtype], core.machine.bits[instruction.dst_dtype])
            or (has(rule, Trait.GIVES_PREDICATE) and is_partial)
            or (has(rule, Trait.MOVES_LANES) and (is_partial or rule.span >= REGISTER_BYTES))):
        return False
    cdef Op op = _decode.op_for(rule, instruction)
    cdef Stream* out = &step.streams[0]
    cdef Stream* stream
    cdef int index, source
    cdef int64_t distance
    cdef bint is_direct = not extent.masked
    step.mode = op.mode | core.block.modes[op.overflow]
    step.scalar = repeated(core.block.deq_scale, 2) if has(rule, Trait.DEQUANTISES) else op.scalar
    if step.mode & SATURATION_UNSET or op.shift or not locate(core, instruction, rule, extent, 0, out):
        return False
    if skipped:
        if out.pitch != BLOCK_BYTES:
            return False
        out.start += skipped * rule.width
        step.extent.last_lane -= skipped
    for index in range(1, STREAMS):
        source, stream = rule.sources[index - 1], &step.streams[index]
        stream[0] = Stream(NULL, 0, 0, NULL, 0, True)
        if source == Source.IMMEDIATE:
            step.immediates |= 1 << index
        elif source != Source.NOTHING:
            if source in (Source.SRC2, Source.STICKY_MASK) or not locate(
                    core, instruction, rule, extent,
                    1 if source == Source.SRC0 else 2 if source == Source.SRC1 else 3 if source == Source.MASK else 4,
                    stream):
                return False
            distance = max(stream.start - out.start, out.start - stream.start)
            stream.is_direct &= are_apart(stream, out, extent) or (
                stream.step == out.step and not 0 < distance < REGISTER_BYTES)
            is_direct &= stream.is_direct
    stream = &step.streams[1]
    if step.lanes == to_halves and out.convert != NULL:
        step.lanes, out.convert, out.is_direct = to_packed_halves, NULL, out.pitch == BLOCK_BYTES
    elif step.lanes == from_halves and stream.convert != NULL:
        step.lanes, stream.convert = from_packed_halves, NULL
        stream.is_direct = stream.pitch == BLOCK_BYTES and are_apart(stream, out, extent)
    elif extent.whole >= STAGED_TOGETHER and not (is_direct and out.is_direct):
        step.in_batches = suits_batches(step)
    return True


cdef inline void copy_blocks(uint8_t* to, int64_t to_pitch, const uint8_t* source, int64_t source_pitch,
                             int size) noexcept nogil:
    while size >= BLOCK_BYTES:
        memcpy(to, source, BLOCK_BYTES)
        to, source, size = to + to_pitch, source + source_pitch, size - BLOCK_BYTES
    if size:
        memcpy(to, source, size)


cdef inline const uint8_t* fetched(const Stream* stream, const uint8_t* at, int size, uint8_t* stage,
                                   uint8_t* spare) noexcept nogil:
    """Return the lanes of a repeat's first `size` bytes. Others are 0, since stale bytes might be slow subnormals."""
    cdef uint8_t* gathered = stage if stream.convert == NULL else spare
    if size < stream.span or stream.pitch != BLOCK_BYTES or stream.convert == NULL:
        if size < REGISTER_BYTES:
            memcpy(gathered, zeros, REGISTER_BYTES)
        copy_blocks(gathered, BLOCK_BYTES, at, stream.pitch, size)
        at = gathered
    if stream.convert != NULL:
        stream.convert(stage, at, zeros, zeros, 0)
    return stage


cdef void run_staged(const LaneStep* step, uint8_t* dst, const uint8_t** sources, int lanes) noexcept nogil:
    """Run one repeat that has `lanes` active lanes."""
    cdef uint8_t[<int>STREAMS + 1][<int>REGISTER_BYTES] stages
    cdef const uint8_t* operands[<int>STREAMS]
    cdef const Stream* stream
    cdef uint8_t* result = stages[0]
    cdef uint8_t* spare = stages[<int>STREAMS]
    cdef bint is_whole = lanes == step.extent.lanes
    cdef int index
    for index in range(1, STREAMS):
        stream = &step.streams[index]
        operands[index] = sources[index]
        if stream.span and not (stream.is_direct and is_whole):
            operands[index] = fetched(
                stream, sources[index], bytes_of(stream, &step.extent, lanes), stages[index], spare)
    stream = &step.streams[0]
    step.lanes(dst if stream.is_direct and is_whole else result, operands[1], operands[2], operands[3], step.mode)
    if stream.convert != NULL:
        stream.convert(spare, result, zeros, zeros, 0)
        result = spare
    if not (stream.is_direct and is_whole):
        copy_blocks(dst, stream.pitch, result, BLOCK_BYTES, bytes_of(stream, &step.extent, lanes))


cdef inline void copy_repeats(uint8_t* to, int64_t to_step, int64_t to_pitch, const uint8_t* source, int64_t step,
                              int64_t pitch, int blocks) noexcept nogil:
    cdef int repeat, at
    for repeat in range(STAGED_TOGETHER):
        if not pitch and blocks * BLOCK_BYTES == REGISTER_BYTES and to_pitch == BLOCK_BYTES:  # a row's statistic
            repeat_block(to + repeat * to_step, source + repeat * step, zeros, zeros, 0)
            continue
        for at in range(blocks):
            memcpy(to + repeat * to_step + at * to_pitch, source + repeat * step + at * pitch, BLOCK_BYTES)


cdef int64_t run_batches(const LaneStep* step, uint8_t* dst, const uint8_t** sources) noexcept nogil:
    """Run as many whole batches of repeats as there are, and return the number of repeats.

    Staging a batch is much quicker than one repeat at a time, whose loads would wait for the narrower stores.
    """
    cdef uint8_t[<int>STREAMS * <int>STAGED_TOGETHER * <int>REGISTER_BYTES + <int>HOST_LINE] room
    cdef uint8_t* stages[<int>STREAMS]
    cdef uint8_t* at[<int>STREAMS]
    cdef int64_t[<int>STREAMS] steps
    cdef const Stream* streams = &step.streams[0]
    cdef int size = bytes_of(streams, &step.extent, step.extent.last_lane), blocks = size // BLOCK_BYTES, index, call
    cdef int64_t first = 0
    for index in range(STREAMS):
        if not streams[index].span or (streams[index].is_direct and size in (REGISTER_BYTES, streams[index].step)):
            stages[index] = NULL
            steps[index] = REGISTER_BYTES if size == streams[index].step else streams[index].step
        else:
            stages[index] = &room[-<size_t>&room[0] % HOST_LINE + index * STAGED_TOGETHER * REGISTER_BYTES]
            steps[index] = REGISTER_BYTES
    while first + STAGED_TOGETHER <= step.extent.whole:
        for index in range(STREAMS):
            at[index] = (<uint8_t*>sources[index] if index else dst) + first * streams[index].step
            if stages[index] != NULL:
                if index and (streams[index].step or not first):
                    copy_repeats(stages[index], size, BLOCK_BYTES, at[index], streams[index].step, streams[index].pitch,
                                 blocks)
                at[index] = stages[index]
        for call in range(blocks):
            step.lanes(at[0] + call * steps[0], at[1] + call * steps[1], at[2] + call * steps[2],
                       at[3] + call * steps[3], step.mode)
        if stages[0] != NULL:
            copy_repeats(dst + first * streams[0].step, streams[0].step, streams[0].pitch, stages[0], size, BLOCK_BYTES,
                         blocks)
        first += STAGED_TOGETHER
    return first


cdef void fold_neighbours(const Machine* machine, const Rule* rule, uint8_t* work, int size,
                          uint32_t mode) noexcept nogil:
    """Replace `size` bytes by one level of a reduction's tree. There must be room to pad them to two registers."""
    cdef uint8_t[<int>REGISTER_BYTES] evens, odds
    cdef uint8_t* pair
    cdef int index
    memset(work + size, 0, -size & (2 * REGISTER_BYTES - 1))
    for index in range((size + 2 * REGISTER_BYTES - 1) // (2 * REGISTER_BYTES)):
        pair = work + 2 * index * REGISTER_BYTES
        machine.even_lanes[rule.width](evens, pair, pair + REGISTER_BYTES, pair, 0)
        machine.odd_lanes[rule.width](odds, pair, pair + REGISTER_BYTES, pair, 0)
        rule.lanes(work + index * REGISTER_BYTES, evens, odds, odds, mode)


cdef void run_reduction(const LaneStep* step, uint8_t* dst, const uint8_t* src) noexcept nogil:
    """Reduce many repeats at once, so that the higher levels of their trees fill whole registers."""
    cdef uint8_t[<int>REDUCED_TOGETHER][<int>REGISTER_BYTES] work
    cdef uint8_t[<int>REGISTER_BYTES] identity
    cdef int[<int>REDUCED_TOGETHER] active
    cdef const Rule* rule = step.rule
    cdef const Extent* extent = &step.extent
    cdef const Stream* out = &step.streams[0]
    cdef const Stream* source = &step.streams[1]
    cdef uint32_t level_mode = 0 if rule.identity or has(rule, Trait.GIVES_INDEX) else step.mode
    cdef int64_t repeats = extent.whole + (extent.tail > 0), first = 0
    cdef int count, index, size
    step.machine.broadcast(identity, &rule.identity, zeros, zeros, 0)
    while first < repeats:
        count, size = min(repeats - first, REDUCED_TOGETHER), REGISTER_BYTES
        for index in range(count):
            active[index] = (extent.last_lane if first + index < extent.whole else extent.tail) * rule.width
            if active[index] < REGISTER_BYTES:
                step.machine.copy(work[index], identity, identity, identity, 0)
            if active[index] == REGISTER_BYTES and source.pitch == BLOCK_BYTES:
                step.machine.copy(work[index], src + (first + index) * source.step, identity, identity, 0)
            else:
                copy_blocks(work[index], BLOCK_BYTES, src + (first + index) * source.step, source.pitch, active[index])
        while size > out.span:
            fold_neighbours(step.machine, rule, <uint8_t*>work, count * size, level_mode)
            size //= 2
        for index in range((count * size + REGISTER_BYTES - 1) // REGISTER_BYTES if level_mode != step.mode else 0):
            rule.lanes(work[index], work[index], work[index], work[index], step.mode)  # Max and Min saturate only here
        if size == out.step == rule.width:
            memcpy(dst + first * size, work, count * size)
        else:
            for index in range(count):
                memcpy(dst + (first + index) * out.step, <uint8_t*>work + index * size,
                       (active[index] + rule.span - 1) // rule.span * rule.width)
        first += count


cdef void run_step(const LaneStep* step, uint8_t** starts) noexcept nogil:
    cdef uint8_t[<int>REGISTER_BYTES] scalar
    cdef const uint8_t* at[<int>STREAMS]
    cdef const Stream* streams = &step.streams[0]
    cdef uint8_t* dst = starts[0]
    cdef bint is_direct = streams[0].is_direct and step.extent.last_lane == step.extent.lanes
    cdef int64_t repeat, whole = step.extent.whole, done = 0
    cdef int index
    if step.rule.form == Form.REDUCE:
        run_reduction(step, dst, starts[1])
        return
    if step.immediates:
        step.machine.broadcast(scalar, &step.scalar, zeros, zeros, 0)
    for index in range(1, STREAMS):
        at[index] = starts[index] if streams[index].span else &scalar[0] if step.immediates >> index & 1 else &zeros[0]
        is_direct &= streams[index].is_direct
    if step.in_batches:
        done = run_batches(step, dst, at)
    for repeat in range(done, whole + (step.extent.tail > 0)):
        if repeat == done:
            dst += done * streams[0].step
            for index in range(1, STREAMS):
                at[index] += done * streams[index].step
        else:
            dst += streams[0].step
            at[1], at[2], at[3] = at[1] + streams[1].step, at[2] + streams[2].step, at[3] + streams[3].step
        if is_direct and repeat < whole:
            step.lanes(dst, at[1], at[2], at[3], step.mode)
        else:
            run_staged(step, dst, at, step.extent.last_lane if repeat < whole else step.extent.tail)


cdef bint try_run(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil:
    cdef LaneStep step
    cdef uint8_t* starts[<int>STREAMS]
    cdef int index
    if core.settings.check or not describe(core, instruction, rule, extent, &step):
        return False
    for index in range(STREAMS):
        starts[index] = step.streams[index].start
    run_step(&step, starts)
    return True

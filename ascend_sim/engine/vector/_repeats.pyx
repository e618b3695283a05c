"""Repeats, strides and the sticky mask: which lanes and bytes a tensor-level instruction covers."""
from libc.stdint cimport INT32_MAX, uint64_t
from libc.string cimport memset

from ascend_sim.engine._state cimport VECTOR_MASK, ZEROS, fail, register_at, require
from ascend_sim.engine.vector._decode cimport step_op
from ascend_sim.isa._csrc cimport ASIM_COUNTED, __builtin_clzll
from ascend_sim.isa._rules cimport BLOCK_BYTES, CAST_OPCODE, REGISTER_BYTES, Form, Step, Trait, has


cdef inline uint64_t* mask_words(const Core* core) noexcept nogil:
    return <uint64_t*>register_at(core, VECTOR_MASK)


cdef inline uint64_t first_bits(int64_t count) noexcept nogil:
    return <uint64_t>-1 if count >= 64 else (<uint64_t>1 << max(count, 0)) - 1


cdef int set_vector_mask(Core* core, const Instruction* instruction) noexcept nogil:
    """Set the mask to `count` lanes or elements. If `count` is negative, args are its low and high word."""
    cdef uint64_t* words = mask_words(core)
    if instruction.count < 0:
        words[0], words[1] = instruction.args[0], instruction.args[1]
    elif core.block.counter_mode:
        if require(core, "count", instruction.count, 0, INT32_MAX):
            return 1
        words[0], words[1] = instruction.count, 0
    else:
        words[0], words[1] = first_bits(instruction.count), first_bits(instruction.count - 64)
    core.block.mask_site = instruction.site
    return 0


cdef int set_mask_mode(Core* core, const Instruction* instruction) noexcept nogil:
    """args: whether the mask counts elements."""
    core.block.counter_mode = instruction.args[0]
    if core.block.counter_mode:
        core.block.mask_site = instruction.site
    return 0


cdef int measure(Core* core, const Instruction* instruction, const Rule* rule, Extent* extent) noexcept nogil:
    """Fill in `extent`. `count` is in elements with ASIM_COUNTED, and otherwise in repeats."""
    cdef uint64_t* words = mask_words(core)
    cdef uint64_t low, high
    cdef bint nibbles = instruction.opcode == CAST_OPCODE and 4 in (
        core.machine.bits[instruction.dtype], core.machine.bits[instruction.dst_dtype])
    cdef bint halved = nibbles or core.machine.bits[instruction.dtype] == 4
    memset(extent, 0, sizeof(Extent))
    extent.lanes = extent.last_lane = REGISTER_BYTES // rule.width
    extent.sticky = not (instruction.flags & ASIM_COUNTED or has(rule, Trait.IGNORES_MASK))
    if core.block.counter_mode and has(rule, Trait.GIVES_PREDICATE) and not core.machine.facts.has_registers:
        extent.sticky = False  # a compare follows its repeat

    if instruction.flags & ASIM_COUNTED or (extent.sticky and core.block.counter_mode):
        extent.elements = <int64_t>(words[0] & 0xFFFFFFFFU) if extent.sticky else instruction.count
        if require(core, "count", extent.elements, 0, INT32_MAX):
            return 1
        if halved and extent.elements % 2:
            return fail(core, "odd-count", -1, extent.elements)
        extent.whole = (extent.elements >> halved) // extent.lanes
        extent.tail = (extent.elements >> halved) % extent.lanes
        if not extent.sticky:  # the count forms go through counter mode, and then restore the defaults
            core.block.counter_mode, core.block.mask_site = False, -1
            words[0] = words[1] = <uint64_t>-1
        return 0

    if require(core, "repeat", instruction.count, 0, 255):
        return 1
    extent.whole = instruction.count
    if extent.sticky:
        if rule.width == 1:
            return fail(core, "count-form-only")
        low = words[0] & first_bits(extent.lanes << nibbles)
        high = words[1] & first_bits((extent.lanes << nibbles) - 64)
        extent.last_lane = 128 - __builtin_clzll(high) if high else 64 - __builtin_clzll(low) if low else 0
        extent.masked = low != first_bits(extent.lanes << nibbles) or high != first_bits((extent.lanes << nibbles) - 64)
        extent.last_lane = (extent.last_lane + nibbles) >> nibbles
        extent.whole = extent.whole if extent.last_lane else 0
    extent.elements = ((extent.whole - 1) * extent.lanes + extent.last_lane) << nibbles if extent.whole else 0
    return 0


cdef bint has_leading_lanes(const Core* core, const Extent* extent) noexcept nogil:
    """Whether the active lanes of a whole repeat are contiguous from lane 0."""
    cdef uint64_t* words = mask_words(core)
    return not extent.masked or not (
        ~words[0] & first_bits(extent.last_lane) or ~words[1] & first_bits(extent.last_lane - 64))


cdef Op mask_op(const Core* core, const Rule* rule, int lanes, int site) noexcept nogil:
    """Set PREDICATE to the first `lanes` lanes, or to the sticky mask if `lanes` is negative."""
    cdef Op op = step_op(core, Step.FIRST_LANES, rule.width, site)
    op.count, op.scalar = lanes, 1
    if lanes < 0:
        # Only a 4-bit Cast has two elements, and so two mask bits, to a lane.
        op = step_op(core, Step.MOVE_MASK, rule.span if has(rule, Trait.HAS_LAYOUT) else rule.width, site)
        op.a = VECTOR_MASK
    op.dst = PREDICATE
    return op


cdef Op transfer_op(const Core* core, const Instruction* instruction, const Rule* rule, int operand,
                    int mask) noexcept nogil:
    """Return the load of memory operand 1, 2 or 3, or the store of operand 0. Operand 4 loads the destination."""
    cdef bint stores = operand == 0
    cdef bint bits = operand == 3 or (stores and has(rule, Trait.GIVES_PREDICATE))
    cdef int ratio = rule.width // (rule.out_width if operand % 4 == 0 else rule.in_width)
    cdef Step[3] loads = [Step.LOAD_WHOLE, Step.LOAD_WIDENED, Step.LOAD_WIDENED4]
    cdef Step[3] saves = [Step.STORE_WHOLE, Step.STORE_NARROWED, Step.STORE_NARROWED4]
    cdef Step step = saves[ratio // 2] if stores else loads[ratio // 2]
    if bits:
        step = Step.STORE_BITS if stores else Step.LOAD_BITS
    cdef Op op = step_op(core, step, rule.width, instruction.site)
    cdef int block_stride = instruction.memory[operand % 4].block_stride
    cdef int repeat_stride = instruction.memory[operand % 4].repeat_stride
    cdef int unit = BLOCK_BYTES
    op.pointer, op.exact = operand % 4, True
    if stores:
        op.a = RESULT
    else:
        op.dst = OPERANDS + operand

    if bits:
        op.alignment, op.step = 1, 0 if has(rule, Trait.REUSES_MASK_BITS) else op.span
        return op
    if stores and rule.form == Form.REDUCE:
        # args[2] is a ReduceOrder: the first two keep both the value and the index. A lone index has 32 bits or more.
        unit = REGISTER_BYTES // rule.span * rule.width * (
            2 if has(rule, Trait.GIVES_INDEX) and instruction.args[2] < 2 else 1)
        if has(rule, Trait.GIVES_INDEX) and instruction.args[2] == 3:
            unit = max(unit, 4)
        op.span, op.alignment, block_stride, mask = unit, rule.width, 1, ZEROS
    elif not stores and has(rule, Trait.MOVES_LANES):
        op.span, op.alignment, block_stride, repeat_stride = rule.span, rule.width, 1, -1
    op.mask, op.block_stride = mask, block_stride if block_stride >= 0 else 1
    op.step = repeat_stride * unit if repeat_stride >= 0 else op.span
    return op

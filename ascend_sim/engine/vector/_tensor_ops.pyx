"""The tensor-level instructions. Each is lowered to a loop of loads, one register op and a store.

A 950 runs that loop as a vector function, and the scoreboard times it. Earlier chips compute the same values from UB to
UB, and are timed per repeat.

The memory operands are the destination, two sources, and Select's bits. args[2] is a reduction's ReduceOrder. args[3]
asks for a full reduction, over all repeats, whose work tensor is the second source.
"""
from libc.stdint cimport int64_t, uint64_t

from ascend_sim.engine cimport _buffers, _pipes
from ascend_sim.engine._state cimport (
    READS, SCALAR, UB, WRITES, ZEROS, check_bounds, fail, fail_with, repeated, require, unless_allowed, warn,
)
from ascend_sim.engine.vector cimport (
    _decode, _full_reductions, _scoreboard, _shuffles, _tensor_fast_path, _valid_ranges, _vector_functions,
)
from ascend_sim.engine.vector._repeats cimport (
    OPERANDS, PREDICATE, RESULT, Extent, has_leading_lanes, mask_op, measure, transfer_op,
)
from ascend_sim.isa._csrc cimport Operand
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Form, Op, Pointer, Rule, Source, Step, Trait, has
from ascend_sim.timing cimport _ub_banks


cdef inline bint reads(const Rule* rule, Source source) noexcept nogil:
    return <int>source in (rule.sources[0], rule.sources[1], rule.sources[2])


cdef inline bint is_loaded(const Rule* rule, int operand) noexcept nogil:
    if operand == 1:
        return reads(rule, Source.SRC0)
    return reads(rule, Source.SRC1 if operand == 2 else Source.MASK if operand == 3 else Source.DST)


cdef int one_repeat(const Core* core, const Instruction* instruction, const Rule* rule, Op* ops, int mask, int lanes,
                    int64_t first) noexcept nogil:
    """Write the ops of a loop body that starts at repeat `first` and has `lanes` active lanes. Returns their number."""
    cdef int[7] registers = [ZEROS, OPERANDS + 4, OPERANDS + 1, OPERANDS + 2, ZEROS, mask, SCALAR]
    cdef int operand, index, count = 0, group = rule.span // rule.width
    for operand in range(1, 5):
        if is_loaded(rule, operand):
            ops[count] = transfer_op(core, instruction, rule, operand, mask)
            count += 1
    if reads(rule, Source.MASK):
        registers[<int>Source.MASK] = OPERANDS + 3
    cdef Op* work = &ops[count]
    work[0] = _decode.op_for(rule, instruction)
    _decode.assign_sources(work, registers)
    work.dst = RESULT
    if rule.form == Form.GATHER:
        work.pointer, work.count = 1, 4
    elif rule.form == Form.REDUCE:
        work.count = instruction.args[2]
    elif has(rule, Trait.DEQUANTISES):
        work.scalar = repeated(core.block.deq_scale, 2)
    ops[count + 1] = transfer_op(core, instruction, rule, 0, mask)
    if rule.form == Form.REDUCE and rule.span < REGISTER_BYTES:
        ops[count + 1].span = (lanes + group - 1) // group * rule.width
    for index in range(count + 2):
        ops[index].offset = first * ops[index].step
        if has(ops[index].rule, Trait.PACKED_BITS):
            ops[index].span = (lanes + 7) // 8
    return count + 2


cdef int lower(const Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
               Op* ops) noexcept nogil:
    cdef int count = 0
    if extent.whole:
        if extent.masked:
            ops[0] = mask_op(core, rule, -1, instruction.site)
            count = 1
        ops[count] = _decode.step_op(core, Step.REPEAT, 1, instruction.site)
        ops[count].count = extent.whole
        ops[count].step = one_repeat(core, instruction, rule, ops + count + 1, PREDICATE if extent.masked else ZEROS,
                                     extent.last_lane, 0)
        count += 1 + ops[count].step
    if extent.tail:
        ops[count] = mask_op(core, rule, extent.tail, instruction.site)
        count += 1 + one_repeat(core, instruction, rule, ops + count + 1, PREDICATE, extent.tail, extent.whole)
    return count


cdef inline int64_t dense_bytes(const Op* op, const Extent* extent) noexcept nogil:
    """Return the bytes that an operand covers if it is contiguous, else 0."""
    if op.block_stride != 1 or (op.step != op.span and extent.whole + (extent.tail > 0) > 1):
        return 0
    cdef int64_t lanes = (extent.whole * extent.lanes + extent.tail if extent.tail
                          else (extent.whole - 1) * extent.lanes + extent.last_lane)
    return (lanes * op.span + extent.lanes - 1) // extent.lanes


cdef int bind_operand(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
                      int operand) noexcept nogil:
    cdef Pointer* pointer = &core.pointers[operand]
    cdef Op op = transfer_op(core, instruction, rule, operand, ZEROS)
    cdef bint reduces = rule.form == Form.REDUCE
    cdef int alignment = rule.width if reduces and operand == 0 else BLOCK_BYTES
    cdef int64_t size = dense_bytes(&op, extent)
    # A destination of one block never takes its block stride, which may then be 0.
    cdef bint has_blocks = (extent.last_lane if extent.whole else extent.tail) * op.span > extent.lanes * BLOCK_BYTES
    cdef bint is_wide = reduces or has(rule, Trait.COUNTS_EACH_REPEAT) or has(rule, Trait.MOVES_LANES)
    if (require(core, "block stride", op.block_stride, operand == 0 and has_blocks,
                0xFF if is_loaded(rule, 2) else 0xFFFF)
            or require(core, "repeat stride", max(instruction.memory[operand].repeat_stride, 0), 0,
                       0xFFFF if is_wide else 0xFF)
            or _buffers.resolve(core, &instruction.memory[operand], _buffers.IN_UB, pointer)):
        return 1
    if pointer.address & (alignment - 1):
        return fail(core, "misaligned", pointer.buffer, pointer.address - pointer.low, alignment)
    if operand == 0 and instruction.args[3]:
        size = op.span
    elif operand == 1 and rule.form == Form.GATHER:
        size = 0
    # Check a dense operand here, to report its whole overrun. Strided ones are checked block by block as they run.
    if not extent.elements:
        _buffers.check_empty_access(core, pointer)
    elif check_bounds(core, pointer, pointer.address, size, operand == 0):
        return 1
    _pipes.use(core, pointer.buffer, READS if operand else WRITES | (READS if is_loaded(rule, 4) else 0))
    return 0


cdef int check_overlap(Core* core, const Instruction* instruction, const Rule* rule,
                       const Extent* extent) noexcept nogil:
    """Within a repeat, a source must be the destination itself or not overlap it."""
    cdef const Pointer* dst = &core.pointers[0]
    cdef int64_t reach = (extent.last_lane if extent.whole else extent.tail) * rule.width, distance
    cdef int operand
    core.block.accumulates = is_loaded(rule, 2) and dst.address == core.pointers[2].address and (
        instruction.memory[0].repeat_stride == 0 or instruction.memory[2].repeat_stride == 0)
    if rule.form != Form.COMPUTE or rule.in_width != rule.out_width or has(rule, Trait.GIVES_PREDICATE):
        return 0
    for operand in range(1, 3):
        distance = max(dst.address - core.pointers[operand].address, core.pointers[operand].address - dst.address)
        if (is_loaded(rule, operand) and 0 < distance < reach and not has(rule, Trait.MOVES_LANES)
                and instruction.memory[0].block_stride in (-1, 1)
                and instruction.memory[operand].block_stride in (-1, 1)):
            return fail(core, "overlap", dst.buffer, dst.address - dst.low) and unless_allowed(core)
    return 0


cdef inline double* cached_cycles(Core* core, uint64_t rule, uint64_t first, uint64_t second) noexcept nogil:
    """Return the cache's entry for this key. It is negative if the key is new."""
    cdef uint64_t odd = 0x9E3779B97F4A7C15ULL
    cdef int slot = ((rule * odd + first) * odd + second) * odd >> 58
    cdef uint64_t* key = core.cycle_cache_keys[slot]
    if key[0] != rule or key[1] != first or key[2] != second:
        key[0], key[1], key[2], core.cycle_cache[slot] = rule, first, second, -1
    return &core.cycle_cache[slot]


cdef double function_cycles(Core* core, const Rule* rule, const Extent* extent, const Op* ops,
                            int count) noexcept nogil:
    """Time a lowered instruction on the scoreboard. The result is cached, as kernels repeat a few instructions."""
    cdef uint64_t shape = extent.whole << 10 | extent.tail << 1 | extent.masked
    cdef uint64_t strides = 0
    cdef int index
    for index in range(count):  # banks repeat every 16 blocks
        strides = strides << 5 | (ops[index].block_stride % 16 + 1 if ops[index].block_stride > 1 else 0)
    cdef double* cycles = cached_cycles(core, <size_t>rule, shape, strides)
    if cycles[0] < 0:
        _scoreboard.start(core)
        _scoreboard.add(core, ops, count)
        cycles[0] = _scoreboard.cycles(core)
    return cycles[0]


cdef double repeat_cycles(Core* core, const Rule* rule, const Op* ops, int count, int64_t repeats) noexcept nogil:
    """Time a repeat by its bank conflicts. The result is cached if it has up to three operands, and all are dense."""
    cdef uint64_t addresses = 0, steps = 0
    cdef double uncached = -1
    cdef double* cycles = &uncached
    cdef int64_t address
    cdef int operands = 0
    cdef const Op* op
    for op in ops[:count]:
        if op.rule.form in (Form.LOAD, Form.STORE):
            address, operands = core.pointers[op.pointer].address, operands + 1
            if operands > 3 or op.block_stride != 1 or op.step != op.span or address >> 20:
                break
            addresses, steps = addresses << 20 | address, steps << 10 | op.span
        if op.rule.form == Form.STORE:
            cycles = cached_cycles(core, <size_t>rule, addresses, repeats << 32 | steps)
            break
    if cycles[0] < 0:
        cycles[0] = _ub_banks.cycles_per_repeat(&core.machine.costs, core.pointers, ops, count, repeats, rule.cycles)
    return cycles[0]


cdef void record_cost(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent, const Op* ops,
                      int count) noexcept nogil:
    cdef int64_t repeats = extent.whole + (extent.tail > 0)
    cdef double occupancy = 0, latency = 0
    if core.settings.timed and core.machine.facts.has_registers:
        occupancy, latency = function_cycles(core, rule, extent, ops, count), core.machine.costs.function_start
    elif core.settings.timed:
        occupancy = repeats * repeat_cycles(core, rule, ops, count, repeats)
        latency = rule.latency
        occupancy = max(occupancy, core.machine.costs.vector_interval)
        if extent.tail and is_loaded(rule, 2):
            occupancy += core.machine.costs.partial_repeat
    while instruction.args[3] and repeats > 1:  # each level of a full reduction waits for the one before
        repeats = (repeats + extent.lanes - 1) // extent.lanes
        occupancy += repeats * rule.cycles + rule.latency
    _pipes.complete_vector(core, occupancy, latency, extent.elements)


cdef void check_scratch(Core* core, const Rule* rule) noexcept nogil:
    """Before the 950, Select's modes 1 and 2 and AddDeqRelu write to the top of UB, whatever lies there."""
    cdef int64_t scratch = core.memories[<int>UB].scratch, top = core.block.top[<int>UB]
    if top > scratch and not core.machine.facts.has_registers and (
            is_loaded(rule, 3) and not has(rule, Trait.REUSES_MASK_BITS)
            or is_loaded(rule, 2) and has(rule, Trait.DEQUANTISES)):
        fail(core, "library-scratch", -1, scratch, top)
        warn(core)


cdef inline bint has_plain_ranges(const Core* core, const Instruction* instruction, const Rule* rule,
                                  const Extent* extent) noexcept nogil:
    """Whether a repeat's result depends only on the first bytes of its operands, as many as it has active lanes."""
    if rule.form == Form.GATHER or not (extent.masked or extent.tail):
        return rule.form != Form.GATHER
    return has_leading_lanes(core, extent) and not has(rule, Trait.MOVES_LANES) and 4 not in (
        core.machine.bits[instruction.dtype], core.machine.bits[instruction.dst_dtype])


cdef int run_checked(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent, const Op* ops,
                     int count) noexcept nogil:
    cdef bint is_valid = has_plain_ranges(core, instruction, rule, extent) and _valid_ranges.record(
        core, ops, count, extent, instruction.args[3] != 0)
    if instruction.args[3]:
        return _full_reductions.reduce_all(core, instruction, rule, extent, is_valid)
    core.settings.check = not is_valid
    cdef int failed = not (is_valid and _tensor_fast_path.try_run(core, instruction, rule, extent)) and (
        _vector_functions.execute(core, ops, count))
    core.settings.check = True
    return failed


cdef int run(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil:
    cdef Op[<int>MAX_LOWERED_OPS] ops
    cdef int operand, count = 0
    if extent.tail and has(rule, Trait.GIVES_PREDICATE) and not core.machine.facts.has_registers:
        return fail(core, "partial-compare", -1, extent.elements, extent.lanes)
    for operand in range(4):
        if (operand == 0 or is_loaded(rule, operand) or (operand == 1 and rule.form == Form.GATHER)) and (
                bind_operand(core, instruction, rule, extent, operand)):
            return 1
    if instruction.args[3] and _full_reductions.bind_work(core, instruction, rule, extent):
        return 1
    if rule.form == Form.GATHER:
        core.pointers[1].address += instruction.args[0]
    if core.settings.check and extent.elements and check_overlap(core, instruction, rule, extent):
        return 1
    check_scratch(core, rule)
    _vector_functions.enter(core)
    cdef bint pending = core.settings.values and extent.elements and (
        core.settings.check or not _tensor_fast_path.try_run(core, instruction, rule, extent))
    if pending or core.settings.timed:
        count = lower(core, instruction, rule, extent, ops)
    if pending and (
            run_checked(core, instruction, rule, extent, ops, count) if core.settings.check
            else _full_reductions.reduce_all(core, instruction, rule, extent, False) if instruction.args[3]
            else _vector_functions.execute(core, ops, count)):
        return 1
    record_cost(core, instruction, rule, extent, ops, count)
    # The vendor's full reductions end on the scalar unit. On a 950, only the count form of a float sum does.
    if instruction.args[3] and extent.elements and (not core.machine.facts.has_registers or (
            not extent.sticky and rule.width < 8 and not has(rule, Trait.GIVES_INDEX))):
        _pipes.follow_vector(core)
    if core.settings.check and extent.elements and not extent.masked and rule.form == Form.COMPUTE:
        ops[0] = transfer_op(core, instruction, rule, 0, ZEROS)
        _buffers.check_overwrite(core, core.pointers[0].buffer, core.pointers[0].address,
                                 core.pointers[0].address + dense_bytes(&ops[0], extent), not is_loaded(rule, 1))
    return 0


cdef int run_each_repeat(Core* core, const Instruction* instruction, const Rule* rule,
                         const Extent* extent) noexcept nogil:
    """Run an instruction in which each repeat covers the whole extent, as one run of strided blocks."""
    cdef Instruction one = instruction[0]
    cdef Operand* operand
    cdef int _repeat, index
    if require(core, "repeat", instruction.count, 0, 255):
        return 1
    for operand in one.memory[:2]:
        operand.repeat_stride = 8 * operand.block_stride if operand.block_stride >= 0 else -1
    for _repeat in range(instruction.count):
        if run(core, &one, rule, extent):
            return 1
        for index in range(2):
            one.memory[index].offset += BLOCK_BYTES * (
                instruction.memory[index].repeat_stride if instruction.memory[index].repeat_stride >= 0 else 8)
    return 0


cdef int issue_tensor(Core* core, const Instruction* instruction) noexcept nogil:
    cdef Extent extent
    cdef const Rule* rule = _decode.legal_rule(core, instruction)
    if rule != NULL and rule.form == Form.SHUFFLE:
        return _shuffles.shuffle(core, instruction, rule)
    if rule == NULL or require(core, "order", instruction.args[2], 0, 3) or measure(core, instruction, rule, &extent):
        return 1
    core.block.in_tensor_op = True
    cdef bint each = has(rule, Trait.COUNTS_EACH_REPEAT) and extent.sticky and core.block.counter_mode
    cdef int failed = (run_each_repeat(core, instruction, rule, &extent) if each
                       else run(core, instruction, rule, &extent))
    core.block.in_tensor_op = False
    if failed and extent.sticky and core.fault.other_site < 0 and core.block.mask_site not in (-1, instruction.site):
        core.fault.subject = "counter" if core.block.counter_mode else "normal"
        core.fault.values[3] = extent.elements
        fail_with(core, core.block.mask_site)
    return failed

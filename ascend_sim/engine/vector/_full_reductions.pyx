"""ReduceSum, ReduceMax and ReduceMin over a whole tensor: reduce each repeat, then reduce the results."""
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from ascend_sim.engine cimport _buffers, _pipes
from ascend_sim.engine._state cimport VECTOR_STORE, WRITES, ZEROS, check_bounds, fail, register_at
from ascend_sim.engine.checker cimport _local_races, _uninitialised
from ascend_sim.engine.vector cimport _decode, _vector_functions
from ascend_sim.engine.vector._repeats cimport OPERANDS, PREDICATE, RESULT, mask_op, transfer_op
from ascend_sim.isa._csrc cimport ASIM_COUNTED
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Op, Pointer, Trait, has
from ascend_sim.timing._events cimport VECTOR_PIPE

cdef enum:
    WORK = 2  # which memory operand

cdef struct Partial:
    uint64_t value
    int64_t index
    uint8_t shadow


cdef int64_t work_bytes(const Core* core, const Instruction* instruction, const Rule* rule,
                        const Extent* extent) noexcept nogil:
    """Return the size of the work tensor, which holds one result for each repeat."""
    return (extent.whole + (extent.tail > 0)) * transfer_op(core, instruction, rule, 0, ZEROS).span


cdef int bind_work(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil:
    cdef Pointer* work = &core.pointers[<int>WORK]
    cdef int64_t size = work_bytes(core, instruction, rule, extent)
    if _buffers.resolve(core, &instruction.memory[<int>WORK], _buffers.IN_UB, work):
        return 1
    if work.address % BLOCK_BYTES:
        return fail(core, "misaligned", work.buffer, work.address - work.low, BLOCK_BYTES)
    if size and check_bounds(core, work, work.address, size, True):
        return 1
    _pipes.use(core, work.buffer, WRITES)
    return 0


cdef int invalidate_work(Core* core, int64_t size) noexcept nogil:
    """Mark the work tensor as uninitialised, since what the chip leaves there is not published."""
    cdef const Pointer* work = &core.pointers[<int>WORK]
    memset(core.ub + core.shadow + work.address,
           _uninitialised.origin(core, "work", core.block.site, work.buffer), size)
    return _local_races.check(core, VECTOR_PIPE, VECTOR_STORE, work.address, size)


cdef int reduce_operand(Core* core, const Instruction* instruction, const Rule* rule, Partial* out) noexcept nogil:
    """Reduce the first operand register under PREDICATE. The index is a lane."""
    cdef Op op = _decode.op_for(rule, instruction)
    op.dst, op.a, op.mask = RESULT, OPERANDS + 1, PREDICATE
    if _vector_functions.execute(core, &op, 1):
        return 1
    out.value = out.index = 0
    memcpy(&out.value, register_at(core, RESULT), rule.width)
    memcpy(&out.index, register_at(core, RESULT) + rule.width, rule.width)
    out.shadow = _uninitialised.shadow_of(core, RESULT)[0] if core.settings.check else 0
    return 0


cdef void load_partials(Core* core, int register, const Partial* partials, int count, int width) noexcept nogil:
    cdef uint8_t[<int>REGISTER_BYTES] shadow
    cdef int lane
    memset(shadow, 0, REGISTER_BYTES)
    for lane in range(count):
        memcpy(register_at(core, register) + lane * width, &partials[lane].value, width)
        memset(shadow + lane * width, partials[lane].shadow, width)
    if core.settings.check:
        _uninitialised.set_shadow(core, register, shadow)


cdef int merge(Core* core, const Instruction* instruction, const Rule* rule, const Partial* partials, int count,
               Partial* out) noexcept nogil:
    cdef Partial merged
    cdef Op op = mask_op(core, rule, count, instruction.site)
    load_partials(core, OPERANDS + 1, partials, count, rule.width)
    if _vector_functions.execute(core, &op, 1) or reduce_operand(core, instruction, rule, &merged):
        return 1
    merged.index = partials[min(merged.index, count - 1)].index
    out[0] = merged
    return 0


cdef int reduce_into(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
                     Partial* partials, int64_t count) noexcept nogil:
    """Leave the result in the first of the partials."""
    cdef Op[2] ops
    cdef int64_t repeat, groups
    cdef uint64_t minus_zero = <uint64_t>1 << (8 * rule.width - 1)
    for repeat in range(count):
        ops[0] = mask_op(core, rule, extent.tail if repeat == extent.whole else -1 if extent.masked else extent.lanes,
                         instruction.site)
        ops[1] = transfer_op(core, instruction, rule, 1, PREDICATE)
        ops[1].offset = repeat * ops[1].step
        if _vector_functions.execute(core, ops, 2) or reduce_operand(core, instruction, rule, &partials[repeat]):
            return 1
        partials[repeat].index += repeat * extent.lanes

    if core.machine.facts.sums_in_sequence and instruction.flags & ASIM_COUNTED and not has(rule, Trait.GIVES_INDEX):
        for repeat in range(1, count):
            if partials[repeat - 1].value == partials[repeat].value == minus_zero:
                continue  # `merge` pads with +0, which would lose the sign
            if merge(core, instruction, rule, partials + repeat - 1, 2, &partials[repeat]):
                return 1
        partials[0], count = partials[count - 1], 1
    while count > 1:
        groups = (count + extent.lanes - 1) // extent.lanes
        for repeat in range(groups):
            if merge(core, instruction, rule, partials + repeat * extent.lanes,
                     min(extent.lanes, count - repeat * extent.lanes), &partials[repeat]):
                return 1
        count = groups
    return 0


cdef int store_result(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
                      Partial* partials) noexcept nogil:
    if core.settings.check and invalidate_work(core, work_bytes(core, instruction, rule, extent)):
        return 1
    core.block.total = partials[0].value
    partials[1] = Partial(partials[0].index, 0, partials[0].shadow)
    load_partials(core, RESULT, partials, 2, rule.width)
    core.provenance[<int>RESULT].carried = 0
    cdef Op store = transfer_op(core, instruction, rule, 0, ZEROS)
    return _vector_functions.execute(core, &store, 1)


cdef int reduce_all(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
                    bint is_valid) noexcept nogil:
    cdef int64_t count = extent.whole + (extent.tail > 0)
    cdef Partial* partials = <Partial*>malloc((count + 1) * sizeof(Partial))
    if partials == NULL:
        return fail(core, "host-memory")
    cdef bint checks = core.settings.check
    core.settings.check = checks and not is_valid
    cdef int failed = reduce_into(core, instruction, rule, extent, partials, count)
    core.settings.check = checks
    failed = failed or store_result(core, instruction, rule, extent, partials)
    free(partials)
    return failed

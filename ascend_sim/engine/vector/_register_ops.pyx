"""Register instructions that do not touch memory. Masking is done here, once, for every lane loop."""
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from ascend_sim.engine._state cimport (
    EVENS, ODDS, ONES, POISON, SATURATION_UNSET, SCALAR, SPARE, STAGE, STAGE_HIGH, ZEROS, fail, register_at, repeated,
)
from ascend_sim.engine.checker cimport _local_races, _uninitialised
from ascend_sim.isa._csrc cimport ASIM_PART_AT, __builtin_ctz, asim_lanes
from ascend_sim.isa._rules cimport REGISTER_BYTES, Form, Machine, Rule, Source, Trait, has


cdef int active_bytes(const Core* core, int mask, int width, int shift) noexcept nogil:
    if core.full[mask] & width and not shift:
        return REGISTER_BYTES
    cdef const uint8_t* bits = register_at(core, mask) + shift
    cdef int end = REGISTER_BYTES
    cdef uint64_t[4] zeros = [0, 0, 0, 0]
    while end and not memcmp(bits - shift + end - sizeof(zeros), zeros, sizeof(zeros)):
        end -= sizeof(zeros)
    while end and not bits[end - width]:
        end -= width
    return end


cdef int track(Core* core, const Op* op) noexcept nogil:
    """Tell the race checker how much of each operand is used."""
    cdef const Rule* rule = op.rule
    cdef int used = active_bytes(core, op.mask, rule.width, op.shift)
    cdef bint moves = has(rule, Trait.MOVES_LANES), is_lanewise = rule.form == Form.COMPUTE and not moves
    cdef int[4] operands = [op.a, op.b, op.c, op.mask]
    cdef int[4] extents = [REGISTER_BYTES if moves else used, used, used, REGISTER_BYTES]
    cdef int index
    if rule.sources[2] == Source.MASK:
        extents[0] = active_bytes(core, op.c, rule.width, 0)
    for index in range(4):
        if operands[index] == ZEROS:
            continue
        if is_lanewise:
            _local_races.extend_reach(core, operands[index], extents[index])
        elif _local_races.consume(core, operands[index], extents[index]):
            return 1
    _local_races.derive(core, op, is_lanewise)
    return 0


cdef inline void commit(Core* core, const Op* op, int dst, const uint8_t* result, bint masked) noexcept nogil:
    cdef asim_lanes loop = core.machine.zero_inactive[op.rule.width] if masked else core.machine.copy
    loop(register_at(core, dst), result, result, register_at(core, op.mask) + op.shift, 0)
    core.full[dst] = 0


cdef int compute(Core* core, const Op* op) noexcept nogil:
    cdef const Rule* rule = op.rule
    cdef const uint8_t* a = register_at(core, op.a)
    cdef const uint8_t* b = register_at(core, op.b)
    cdef const uint8_t* c = register_at(core, op.c)
    cdef uint32_t mode = op.mode | core.block.modes[op.overflow]
    cdef bint masked = not core.full[op.mask] & (rule.in_width if op.shift else rule.width)
    if mode & SATURATION_UNSET:
        return fail(core, "saturation-unset")
    if SCALAR in (op.a, op.b, op.c):
        core.machine.broadcast(register_at(core, SCALAR), &op.scalar, a, a, 0)
    if core.settings.check:
        if track(core, op):
            return 1
        _uninitialised.propagate(core, op, mode)
    if op.with_ar:
        core.block.squeezed = count_active(c, rule.width) * rule.width

    if not masked and op.dst2 == ZEROS and not has(rule, Trait.MOVES_LANES):
        rule.lanes(register_at(core, op.dst), a, b, c, mode)
        core.full[op.dst] = 0
        return 0
    rule.lanes(register_at(core, STAGE), a, b, c, mode)
    if op.dst2 != ZEROS:
        rule.second(register_at(core, STAGE_HIGH), a, b, c, mode)
    commit(core, op, op.dst, register_at(core, STAGE), masked)
    if op.dst2 != ZEROS:
        commit(core, op, op.dst2, register_at(core, STAGE_HIGH), masked)
    return 0


cdef int count_active(const uint8_t* mask, int width) noexcept nogil:
    cdef int lane, count = 0
    for lane in range(REGISTER_BYTES // width):
        count += mask[lane * width] & 1
    return count


cdef void set_mask(Core* core, const Op* op, int trip) noexcept nogil:
    """Activate every `op.scalar`-th of the first `op.count` lanes. Each trip uses up `op.step` of them."""
    cdef int width = op.rule.width, lanes = REGISTER_BYTES >> __builtin_ctz(width), lane
    cdef int64_t count = op.count - <int64_t>trip * op.step
    cdef uint8_t* mask = register_at(core, op.dst)
    cdef uint8_t full = 0xF & -width  # a full mask is also full for every wider type
    cdef uint64_t pattern
    if core.settings.check:
        core.tainted[op.dst] = False
        _local_races.derive(core, op)
    if count >= lanes and op.scalar == 1:
        if core.full[op.dst] != full:
            pattern = repeated(0xFF, width)
            core.machine.broadcast(mask, &pattern, mask, mask, 0)
            core.full[op.dst] = full
        return
    memset(mask, 0, REGISTER_BYTES)
    lane = 0
    while lane < min(count, lanes):
        mask[lane * width] = 0xFF
        lane += op.scalar
    core.full[op.dst] = 0


cdef void declare(Core* core, const Op* op) noexcept nogil:
    """Mark a new register as uninitialised. This also leaves an unaligned buffer with no pending bytes."""
    cdef uint8_t* register = register_at(core, op.dst)
    memset(register, POISON, REGISTER_BYTES)
    core.full[op.dst] = 0
    if core.settings.check:
        memset(register + core.shadow, _uninitialised.origin(core, "register", op.site, -1), REGISTER_BYTES)
        core.tainted[op.dst] = True
        _local_races.derive(core, op)


cdef void gather_operand(const Core* core, const Op* op, uint8_t* work, bint shadow) noexcept nogil:
    """Copy a reduction's one or two registers to `work`, at the result's width, with the identity where inactive."""
    cdef const Machine* machine = core.machine
    cdef const Rule* rule = op.rule
    cdef uint8_t* idle = register_at(core, EVENS)
    cdef uint8_t* narrow = register_at(core, ODDS)
    cdef uint8_t* part
    cdef uint64_t identity = 0 if shadow else rule.identity
    cdef int half, source, mask
    machine.broadcast(idle, &identity, idle, idle, 0)
    for half in range(2 if op.b != ZEROS else 1):
        source, mask = op.b if half else op.a, op.c if half else op.mask
        part = narrow if rule.second != NULL else work + half * REGISTER_BYTES
        machine.select[rule.width](
            part, _uninitialised.shadow_of(core, source) if shadow else register_at(core, source),
            idle, register_at(core, mask if mask != ZEROS else ONES), 0)
        if shadow:
            _uninitialised.taint_lanes(part, _uninitialised.shadow_of(core, mask), rule.width)
    if rule.second != NULL:
        for half in range(2):
            rule.second(work + half * REGISTER_BYTES, narrow, narrow, narrow, half << ASIM_PART_AT)


cdef int reduce(Core* core, const Op* op) noexcept nogil:
    """Reduce each group of lanes as a binary tree of neighbours.

    `b` and `c` are a second register and its mask. `op.count` is a ReduceOrder: 1 and 3 put the index first, and 3
    puts a zero in place of the value.
    """
    cdef const Machine* machine = core.machine
    cdef const Rule* rule = op.rule
    cdef int width = rule.out_width, halves = 2 if op.b != ZEROS or rule.second != NULL else 1
    cdef int groups = REGISTER_BYTES // rule.span, group_bytes = halves * REGISTER_BYTES // groups
    cdef uint32_t mode = core.block.modes[op.overflow]
    cdef uint32_t level_mode = 0 if rule.identity or has(rule, Trait.GIVES_INDEX) else mode
    cdef uint8_t* lanes = register_at(core, SPARE)
    cdef uint8_t* work = register_at(core, STAGE)
    cdef uint8_t* evens = register_at(core, EVENS)
    cdef uint8_t* odds = register_at(core, ODDS)
    cdef int64_t index = 0
    cdef int size = group_bytes
    if core.settings.check and track_reduction(core, op, groups, group_bytes):
        return 1

    gather_operand(core, op, lanes, False)
    memcpy(work, lanes, halves * REGISTER_BYTES)
    while size > width:
        machine.even_lanes[width](evens, work, work + REGISTER_BYTES, work, 0)
        machine.odd_lanes[width](odds, work, work + REGISTER_BYTES, work, 0)
        rule.lanes(work, evens, odds, odds, level_mode)
        size //= 2
    if has(rule, Trait.GIVES_INDEX):
        for size in range(halves):  # makes every NaN the same as the result's
            rule.lanes(lanes + size * REGISTER_BYTES, lanes + size * REGISTER_BYTES, lanes + size * REGISTER_BYTES,
                       lanes, 0)
        while memcmp(lanes + index * width, work, width):
            index += 1
    if level_mode != mode:  # Max and Min saturate only their result
        rule.lanes(work, work, work, work, mode)
    memset(work + groups * width, 0, REGISTER_BYTES - groups * width)
    if has(rule, Trait.GIVES_INDEX):
        if op.count == 1:
            memcpy(work + width, work, width)
        memcpy(work + (0 if op.count % 2 else width), &index, width)
    memcpy(register_at(core, op.dst), work, REGISTER_BYTES)
    core.full[op.dst] = 0
    return 0


cdef int track_reduction(Core* core, const Op* op, int groups, int group_bytes) noexcept nogil:
    cdef uint8_t[<int>REGISTER_BYTES] result
    cdef uint8_t* shadow = register_at(core, SPARE)
    cdef int group, width = op.rule.out_width
    cdef int64_t bad
    cdef bint is_sum = not (op.rule.identity or has(op.rule, Trait.GIVES_INDEX))
    if track(core, op):
        return 1
    memset(result, 0, REGISTER_BYTES)
    if core.tainted[op.a] | core.tainted[op.b] | core.tainted[op.c] | core.tainted[op.mask]:
        gather_operand(core, op, shadow, True)
        for group in range(groups):
            bad = _uninitialised.first_of_worst(shadow + group * group_bytes, group_bytes)
            if bad >= 0:
                memset(result + group * width,
                       _uninitialised.after_reduction(core, shadow[group * group_bytes + bad], is_sum),
                       2 * width if has(op.rule, Trait.GIVES_INDEX) else width)
    _uninitialised.set_shadow(core, op.dst, result)
    return 0

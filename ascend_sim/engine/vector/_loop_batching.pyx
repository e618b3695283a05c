"""A fast path for loops with independent trips: each op runs over a batch of trips at once.

It uses the same lane loops with less work between them. Masks, bounds and modes are resolved once, a plain load is read
in place, and the last result is written straight to UB. Anything unusual, and any access that would fault, is left to
the op-by-op path.
"""
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from ascend_sim.engine._state cimport SATURATION_UNSET, SCALAR, UB, ZEROS, register_at
from ascend_sim.engine.vector cimport _register_ops
from ascend_sim.isa cimport _lane_loops
from ascend_sim.isa._csrc cimport ASIM_REGISTERS, asim_lanes
from ascend_sim.isa._rules cimport REGISTER_BYTES, Form, Pointer, Rule, Trait, has

cdef enum:
    MIN_TRIPS = 4
    MAX_VALUES = 2 * MAX_BODY_OPS
    SCRATCH_BYTES = 48 * 1024
    FUSED_LOOPS = 2
    FUSED_LOADS = 6

# A register that the body writes.
cdef struct BodyValue:
    int register
    bint is_written  # so far in this trip
    uint8_t* own     # its scratch space, once allocated
    Place place

cdef struct BatchPlan:
    Core* core
    int trips, call_count, value_count
    bint is_possible
    uint8_t* scratch
    uint8_t* scratch_end
    LaneCall calls[<int>MAX_CALLS]
    BodyValue values[<int>MAX_VALUES]

# A compute loop, the load loop before it or the store loop after it, and one loop that does both.
cdef struct FusedLoop:
    asim_lanes compute, transfer, both

cdef FusedLoop[<int>FUSED_LOOPS] fused
for at, types in enumerate(("float32_float16", "float32_bfloat16")):
    fused[at] = FusedLoop(
        _lane_loops.find(f"cast_{types}"), _lane_loops.find("pack_b32"), _lane_loops.find(f"packed_{types}"))
cdef FusedLoop[<int>FUSED_LOADS] fused_loads
for at, (types, bits) in enumerate((("float16_float32", 16), ("bfloat16_float32", 16), ("int16_float32", 16),
                                    ("float16_int32", 16), ("int8_float16", 8), ("uint8_float16", 8))):
    fused_loads[at] = FusedLoop(
        _lane_loops.find(f"cast_{types}"), _lane_loops.find(f"unpack_b{bits}"), _lane_loops.find(f"unpacked_{types}"))
del at, types, bits


cdef inline BodyValue* value_of(BatchPlan* plan, int register) noexcept nogil:
    cdef BodyValue* value
    for value in plan.values[:plan.value_count]:
        if value.register == register:
            return value
    return NULL


cdef uint8_t* reserve(BatchPlan* plan, int size) noexcept nogil:
    if plan.scratch + size > plan.scratch_end:
        plan.is_possible = False
        return plan.scratch
    plan.scratch += size
    return plan.scratch - size


cdef Place source(BatchPlan* plan, int register) noexcept nogil:
    cdef const BodyValue* value = value_of(plan, register)
    if value == NULL:
        return Place(register_at(plan.core, register), 0, 0)
    plan.is_possible &= value.is_written  # else it comes from the trip before
    return value.place


cdef Place destination(BatchPlan* plan, int register) noexcept nogil:
    cdef BodyValue* value = value_of(plan, register)
    if value.own == NULL:
        value.own = reserve(plan, BATCH * REGISTER_BYTES)
    value.is_written, value.place = True, Place(value.own, REGISTER_BYTES, 0)
    return value.place


cdef inline bint is_full(BatchPlan* plan, const Op* op, int width) noexcept nogil:
    return value_of(plan, op.mask) == NULL and plan.core.full[op.mask] & width


cdef inline void add_call(BatchPlan* plan, asim_lanes lanes, uint32_t mode, Place d, Place a, Place b,
                          Place c) noexcept nogil:
    plan.calls[plan.call_count] = LaneCall(lanes, mode, d, a, b, c)
    plan.call_count += 1


cdef inline Place moved(Place place, int size) noexcept nogil:
    place.start += size
    return place


cdef inline int64_t address_of(const Core* core, const Op* op) noexcept nogil:
    return core.pointers[op.pointer].address + op.offset


cdef inline bint is_transfer(const Op* op) noexcept nogil:
    return op.rule.form == Form.LOAD or op.rule.form == Form.STORE


cdef Place in_memory(BatchPlan* plan, const Op* op) noexcept nogil:
    cdef const Pointer* pointer = &plan.core.pointers[op.pointer]
    cdef int64_t first = address_of(plan.core, op), last = first + <int64_t>(plan.trips - 1) * op.step
    plan.is_possible &= (op.block_stride == 1 and op.step >= 0 and is_full(plan, op, op.rule.width)
                         and not (first | op.step) & (op.alignment - 1)
                         and first >= pointer.low and last + op.span <= pointer.high)
    return Place(plan.core.ub + (first if plan.is_possible else 0), op.step, op.step)


cdef bint overlap(BatchPlan* plan, const Op* one, const Op* other) noexcept nogil:
    """Whether two transfers touch the same bytes in one trip. If they do so across trips, batches are ruled out."""
    cdef int64_t a = address_of(plan.core, one), b = address_of(plan.core, other), last = plan.trips - 1
    if a + last * one.step + one.span <= b or b + last * other.step + other.span <= a:
        return False
    plan.is_possible &= one.step == other.step >= max(a + one.span, b + other.span) - min(a, b)
    return a < b + other.span and b < a + one.span


cdef void add_load(BatchPlan* plan, const Op* op, const Op* body, int length) noexcept nogil:
    cdef Place memory = in_memory(plan, op), beyond = moved(memory, REGISTER_BYTES if op.span > REGISTER_BYTES else 0)
    cdef BodyValue* value = value_of(plan, op.dst)
    cdef bint in_place = op.rule.lanes == plan.core.machine.copy
    cdef int index
    for index in range(length):
        if body[index].rule.form == Form.STORE and overlap(plan, op, &body[index]):
            # Only the last op may overwrite it, and only lane for lane.
            in_place &= (index == length - 1 and body[index].rule.to_memory == NULL and body[index].a != op.dst
                         and address_of(plan.core, op) == address_of(plan.core, &body[index]))
    if in_place:
        value.is_written, value.place = True, memory
        return
    add_call(plan, op.rule.lanes, 0, destination(plan, op.dst), memory, beyond, memory)
    if op.dst2 != ZEROS and is_read(body, length, op.dst2):
        add_call(plan, op.rule.second, 0, destination(plan, op.dst2), memory, beyond, memory)


cdef inline bint computes_in_place(const Op* op, int register) noexcept nogil:
    return op.rule.form == Form.COMPUTE and op.dst == register and op.dst2 == ZEROS and not has(
        op.rule, Trait.MOVES_LANES)


cdef inline bint rearranges_for(BatchPlan* plan, const Op* load, const Op* store) noexcept nogil:
    """Whether the last call is a load's, and makes just what the store then writes elsewhere."""
    return (load.rule.form == Form.LOAD and load.dst == store.a and plan.call_count > 0
            and plan.calls[plan.call_count - 1].d.start == value_of(plan, load.dst).place.start
            and not overlap(plan, load, store))


cdef bint fuse_store(LaneCall* last, asim_lanes store, Place memory) noexcept nogil:
    """Redirect the last call to write to memory, if possible. With no `store` loop it always is."""
    cdef int index
    for index in range(FUSED_LOOPS):
        if last.lanes == fused[index].compute and store == fused[index].transfer:
            last.lanes, store = fused[index].both, NULL
    if store == NULL:
        last.d = memory
    return store == NULL


cdef void add_store(BatchPlan* plan, const Op* op, const Op* body, int length) noexcept nogil:
    cdef const Rule* rule = op.rule
    cdef Place memory = in_memory(plan, op), a = source(plan, op.a), b = source(plan, op.b)
    cdef int index
    plan.is_possible &= op.span == (REGISTER_BYTES if rule.to_memory == NULL else rule.span)
    for index in range(length):
        if body[index].rule.form == Form.STORE and &body[index] != op:
            overlap(plan, op, &body[index])
    if (op == &body[length - 1] and length > 1
            and (computes_in_place(op - 1, op.a) or rearranges_for(plan, op - 1, op))
            and fuse_store(&plan.calls[plan.call_count - 1], rule.to_memory, memory)):
        return
    add_call(plan, rule.to_memory if rule.to_memory != NULL else plan.core.machine.copy, 0, memory, a, b, a)
    if rule.to_memory != NULL and rule.second != NULL:
        add_call(plan, rule.second, 0, moved(memory, REGISTER_BYTES), a, b, a)


cdef void add_compute(BatchPlan* plan, const Op* op) noexcept nogil:
    cdef const Rule* rule = op.rule
    cdef Place a = source(plan, op.a), b = source(plan, op.b), c = source(plan, op.c), mask = source(plan, op.mask), d
    cdef uint32_t mode = op.mode | plan.core.block.modes[op.overflow]
    cdef bint masked = not is_full(plan, op, rule.in_width if op.shift else rule.width)
    cdef int result, register
    plan.is_possible &= not (mode & SATURATION_UNSET or op.with_ar)
    if op.b == SCALAR:
        b = Place(reserve(plan, REGISTER_BYTES), 0, 0)
        if plan.is_possible:
            plan.core.machine.broadcast(b.start, &op.scalar, b.start, b.start, 0)
    for result in range(1 if op.dst2 == ZEROS else 2):
        register = op.dst2 if result else op.dst
        if register == op.mask or (register in (op.a, op.b, op.c) and not computes_in_place(op, register)):
            value_of(plan, register).own = NULL  # the result needs fresh room
        d = destination(plan, register)
        add_call(plan, rule.second if result else rule.lanes, mode, d, a, b, c)
        if masked:
            add_call(plan, plan.core.machine.zero_inactive[rule.width], 0, d, d, d, moved(mask, op.shift))


cdef void fuse_load(BatchPlan* plan, const Op* op, const Op* body, int length) noexcept nogil:
    """Merge the last two calls, if they are a load and the Cast `op`, and the body has no other use for the load."""
    cdef LaneCall* load = &plan.calls[plan.call_count - 2]
    cdef int index, earlier = op - body
    for index in range(FUSED_LOADS):
        if (load.lanes == fused_loads[index].transfer and load[1].lanes == fused_loads[index].compute
                and load[1].a.start == load.d.start and not is_read(op + 1, length - earlier - 1, op.a)
                and not is_overwritten(plan, op - 1, body, length)):
            load.lanes, load.mode, load.d = fused_loads[index].both, load[1].mode, load[1].d
            plan.call_count -= 1
            return


cdef bint is_overwritten(BatchPlan* plan, const Op* load, const Op* body, int length) noexcept nogil:
    cdef const Op* op
    for op in body[:length]:
        if op.rule.form == Form.STORE and overlap(plan, load, op):
            return True
    return False


cdef int writers(const Op* body, int length, int register) noexcept nogil:
    cdef int index, count = 0
    for index in range(length):
        count += body[index].dst == register or body[index].dst2 == register
    return count


cdef bint is_read(const Op* ops, int count, int register) noexcept nogil:
    cdef const Op* op
    for op in ops[:count]:
        if register in (op.a, op.b, op.c, op.mask):
            return True
    return False


cdef void scan_body(BatchPlan* plan, const Op* body, int length) noexcept nogil:
    """List the registers that the body writes, and limit the trips to those before a mask changes."""
    cdef const Op* op
    cdef int index, result, register, spare
    for index in range(length):
        op = &body[index]
        if op.rule.form == Form.SET_MASK:
            plan.is_possible &= writers(body, length, op.dst) == 1 and not is_read(body, index, op.dst)
            if op.step:
                spare = op.count - REGISTER_BYTES // op.rule.width
                plan.trips = min(plan.trips, spare // op.step + 1 if spare >= 0 and op.step > 0 else 0)
            continue
        plan.is_possible &= op.rule.form == Form.COMPUTE or op.rule.form == Form.DECLARE or is_transfer(op)
        for result in range(2):
            register = op.dst2 if result else op.dst
            if register != ZEROS and value_of(plan, register) == NULL:
                plan.values[plan.value_count] = BodyValue(register, False, NULL, Place(NULL, 0, 0))
                plan.value_count += 1


cdef void run_batches(BatchPlan* plan) noexcept nogil:
    cdef const LaneCall* call
    cdef uint8_t* d
    cdef const uint8_t* a
    cdef const uint8_t* b
    cdef const uint8_t* c
    cdef int64_t first = 0
    cdef int _trip
    while first < plan.trips:
        for call in plan.calls[:plan.call_count]:
            d, a = call.d.start + first * call.d.per_batch, call.a.start + first * call.a.per_batch
            b, c = call.b.start + first * call.b.per_batch, call.c.start + first * call.c.per_batch
            for _trip in range(min(BATCH, plan.trips - first)):
                call.lanes(d, a, b, c, call.mode)
                d, a, b, c = d + call.d.per_trip, a + call.a.per_trip, b + call.b.per_trip, c + call.c.per_trip
        first += BATCH


cdef bint make_plan(BatchPlan* plan, Core* core, const Op* body, int length, int trips, uint8_t* scratch,
                    int64_t scratch_bytes) noexcept nogil:
    """Plan as many of the first `trips` trips as can run in batches, and say whether there are any."""
    cdef const Op* op
    if length > MAX_BODY_OPS:
        return False
    plan.core, plan.trips, plan.call_count, plan.value_count, plan.is_possible = core, trips, 0, 0, True
    plan.scratch, plan.scratch_end = scratch, scratch + scratch_bytes
    scan_body(plan, body, length)
    for op in body[:length]:
        if not plan.is_possible or plan.trips < 1:
            return False
        if op.rule.form == Form.SET_MASK:
            _register_ops.set_mask(core, op, 0)
        elif op.rule.form == Form.DECLARE:
            value_of(plan, op.dst).is_written = False
        elif op.rule.form == Form.LOAD:
            add_load(plan, op, body, length)
        elif op.rule.form == Form.STORE:
            add_store(plan, op, body, length)
        else:
            add_compute(plan, op)
            if op > body and (op - 1).rule.form == Form.LOAD and plan.call_count >= 2 and (op - 1).dst == op.a:
                fuse_load(plan, op, body, length)
    return plan.is_possible


cdef int run_leading_trips(Core* core, const Op* body, int length, int trips) noexcept nogil:
    if core.settings.check or trips < MIN_TRIPS:
        return 0
    cdef uint8_t[<int>SCRATCH_BYTES + 2 * <int>REGISTER_BYTES] scratch
    cdef BatchPlan plan
    if not make_plan(&plan, core, body, length, trips - 1, <uint8_t*>((<size_t>&scratch[63]) & ~<size_t>63),
                     SCRATCH_BYTES):
        return 0
    run_batches(&plan)
    return plan.trips


cdef void move_constant(BatchPlan* plan, Place* place, uint8_t** copies) noexcept nogil:
    """If the operand is one of the core's registers, replace it by a copy in the scratch."""
    cdef int64_t register = (place.start - plan.core.registers) // REGISTER_BYTES
    if register >= ASIM_REGISTERS:
        return
    if copies[register] == NULL:
        copies[register] = reserve(plan, REGISTER_BYTES + HOST_LINE)  # a mask may be read from a few bytes in
        if plan.is_possible:
            memcpy(copies[register], register_at(plan.core, register), REGISTER_BYTES + HOST_LINE)
    place.start = copies[register] + (place.start - register_at(plan.core, register))


cdef int plan_in_ub(Core* core, const Op* loop, int64_t* top, LaneCall* calls) noexcept nogil:
    cdef uint8_t* copies[<int>ASIM_REGISTERS]
    cdef int64_t start = (top[0] + HOST_LINE - 1) // HOST_LINE * HOST_LINE
    cdef BatchPlan plan
    cdef LaneCall* call
    if not make_plan(&plan, core, loop + 1, loop.step, loop.count, core.ub + start,
                     core.memories[<int>UB].end - start) or plan.trips != loop.count:
        return -1
    memset(copies, 0, sizeof(copies))
    for call in plan.calls[:plan.call_count]:
        move_constant(&plan, &call.a, copies)
        move_constant(&plan, &call.b, copies)
        move_constant(&plan, &call.c, copies)
    memcpy(calls, plan.calls, plan.call_count * sizeof(LaneCall))
    top[0] = plan.scratch - core.ub + REGISTER_BYTES
    core.ub_dirty = max(core.ub_dirty, top[0])
    return plan.call_count if plan.is_possible else -1

"""Runs vector functions: sequences of register ops that count as one instruction on the vector pipe."""
from libc.stdint cimport int64_t

from ascend_sim.engine cimport _buffers, _pipes
from ascend_sim.engine._state cimport MAX_POINTERS, READS, WRITES, Trace, fail, require
from ascend_sim.engine.checker cimport _local_races
from ascend_sim.engine.vector cimport (
    _aligned_access, _decode, _irregular_access, _loop_batching, _register_ops, _scoreboard,
)
from ascend_sim.isa._rules cimport Form
from ascend_sim.timing._events cimport VECTOR_PIPE


cdef inline int execute_one(Core* core, const Op* op, int trip) noexcept nogil:
    cdef Form form = <Form>op.rule.form
    core.block.site = op.site
    core.block.tick += 1
    if form == Form.COMPUTE:
        return _register_ops.compute(core, op)
    cdef int64_t address = core.pointers[op.pointer].address + op.offset + <int64_t>trip * op.step
    if form == Form.LOAD:
        return _aligned_access.load(core, op, address)
    elif form == Form.STORE:
        return _aligned_access.store(core, op, address)
    elif form == Form.SET_MASK:
        _register_ops.set_mask(core, op, trip)
    elif form == Form.REDUCE:
        return _register_ops.reduce(core, op)
    elif form == Form.DECLARE:
        _register_ops.declare(core, op)
    elif form == Form.LOAD_UNALIGN_PRE:
        return _irregular_access.load_unalign_pre(core, op, address)
    elif form == Form.LOAD_UNALIGN:
        return _irregular_access.load_unalign(core, op, address)
    elif form == Form.STORE_UNALIGN:
        return _irregular_access.store_unalign(core, op, address)
    elif form == Form.STORE_UNALIGN_POST:
        return _irregular_access.store_unalign_post(core, op, address)
    elif form == Form.GATHER:
        return _irregular_access.gather(core, op, address)
    elif form == Form.GATHER_BLOCKS:
        return _irregular_access.gather_blocks(core, op, address)
    elif form == Form.SCATTER:
        return _irregular_access.scatter(core, op, address)
    elif form == Form.FENCE:
        _local_races.fence(core, op.count)
    elif form == Form.CLEAR_AR:
        core.block.ar = 0
    return 0


cdef int execute(Core* core, const Op* ops, int count) noexcept nogil:
    """A LOOP op runs the `step` ops after it `count` times. Loops do not nest."""
    cdef const Op* end = ops + count
    cdef const Op* op
    cdef const Op* body_end
    cdef int trip, trips, done
    while ops < end:
        done, trips, body_end = 0, 1, ops + 1
        if ops.rule.form == Form.LOOP:
            trips, body_end = ops.count, ops + 1 + ops.step
            ops += 1
            done = _loop_batching.run_leading_trips(core, ops, body_end - ops, trips)
        for trip in range(done, trips):
            op = ops
            while op < body_end:
                if execute_one(core, op, trip):
                    return 1
                op += 1
        ops = body_end
    return 0


cdef void enter(Core* core) noexcept nogil:
    _pipes.begin(core, VECTOR_PIPE)
    core.block.function_start, core.block.store_run_count = core.block.tick, 0


cdef int bind(Core* core, const Instruction* instruction) noexcept nogil:
    """Bind a pointer of the next call. args: its index, and READS and WRITES as the function uses it."""
    cdef int64_t index = instruction.args[0]
    if (require(core, "number of tensor arguments", index + 1, 1, MAX_POINTERS)
            or _buffers.resolve(core, &instruction.memory[0], _buffers.IN_UB, &core.pointers[index])):
        return 1
    if instruction.args[1]:
        _pipes.use(core, core.pointers[index].buffer, instruction.args[1])
    return 0


cdef int begin_function(Core* core, const Instruction* instruction) noexcept nogil:
    if not core.machine.facts.has_micro_api:
        return fail(core, "no-micro-api")
    enter(core)
    core.block.in_function, core.block.caller = True, instruction.site
    _scoreboard.start(core)
    return 0


cdef void leave(Core* core, double cycles, int64_t operations) noexcept nogil:
    core.block.site = core.block.caller
    core.block.in_function, core.block.caller = False, -1
    _pipes.complete_vector(core, cycles, core.machine.costs.function_start, operations)


cdef int end_function(Core* core, const Instruction* instruction) noexcept nogil:
    leave(core, _scoreboard.cycles(core), core.scoreboard.operations)
    return 0


cdef int call(Core* core, const Instruction* instruction) noexcept nogil:
    """`scalar` is the address of the trace, which the front end keeps alive."""
    cdef const Trace* trace = <const Trace*><size_t>instruction.scalar
    if begin_function(core, instruction) or (core.settings.values and execute(core, trace.ops, trace.count)):
        return 1
    leave(core, trace.cycles, trace.operations)
    return 0


cdef int access_of(const Op* ops, int count) noexcept nogil:
    cdef int index
    for index in range(count):
        if <Form>ops[index].rule.form in (Form.STORE, Form.STORE_UNALIGN, Form.STORE_UNALIGN_POST, Form.SCATTER):
            return WRITES
    return READS


cdef int issue_register(Core* core, const Instruction* instruction) noexcept nogil:
    cdef Op[<int>_decode.MAX_EXPANSION_OPS] ops
    cdef Instruction bound
    cdef bint has_memory = instruction.memory[0].handle >= 0
    if not core.block.in_function:
        return fail(core, "outside-function")
    cdef const Instruction* decoded = instruction
    if has_memory:
        bound, decoded = instruction[0], &bound
        bound.memory[0].handle = bound.memory[0].offset = 0
    cdef int count = _decode.decode(core, decoded, ops)
    if count < 0:
        return 1
    if has_memory:
        if _buffers.resolve(core, &instruction.memory[0], _buffers.IN_UB, &core.pointers[0]):
            return 1
        _pipes.use(core, core.pointers[0].buffer, access_of(&ops[0], count))
    if core.settings.timed:
        _scoreboard.add(core, ops, count)
    return core.settings.values and execute(core, ops, count)

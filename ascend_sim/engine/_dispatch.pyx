"""The engine's entry point: dispatches each instruction to its handler."""
from libc.stdint cimport uint64_t
from libc.string cimport memset

from ascend_sim.engine cimport _barriers, _buffers, _copies, _pipes, _queues, _scalar_unit, _tape_writer
from ascend_sim.engine._state cimport (
    GLOBAL_MEMORY, POISON, Buffer, Handler, LocalMemory, fail, has_pipe, unless_allowed, warn)
from ascend_sim.engine.checker cimport _data_cache, _signals, _uninitialised
from ascend_sim.engine.cube cimport _im2col, _mmad, _moves, _registers, _unit_flags
from ascend_sim.engine.cube._registers cimport CubeState, Register
from ascend_sim.engine.vector cimport _repeats, _tensor_ops, _vector_functions
from ascend_sim.host._threads cimport is_interrupted
from ascend_sim.isa._csrc cimport ASIM_COMMAND, ASIM_ENGINE_VERSION, ASIM_REGISTER, ASIM_TENSOR
from ascend_sim.isa._rules cimport Pointer
from ascend_sim.timing._events cimport MARK, MAX_MARKS, REPEAT, SCALAR_PIPE, VECTOR_PIPE

cdef enum:
    LOOP = 0
    DECLARES = 1     # may follow an allocation that overflows UB
    IN_FUNCTION = 2  # legal inside a vector function
    ON_VECTOR = 4    # needs the vector unit

cdef enum:
    WARMUP_TRIPS = 8
    MEASURED_TRIPS = 8

cdef enum:  # `Overlap` of library/_common/overlaps.py
    UNSUPPORTED, WRONG, WRONG_IF_AHEAD

cdef Handler[64] handlers
cdef int[64] properties
cdef int command_count = 1

COMMANDS = {"loop": LOOP}


cdef define(str name, Handler handler, int property=0):
    global command_count
    handlers[command_count], properties[command_count], COMMANDS[name] = handler, property, command_count
    command_count += 1


cdef void warn_left_set(Core* core, const char* register, int site) noexcept nogil:
    core.block.site = site
    fail(core, "register-left-set")
    core.fault.subject = register
    warn(core)


cdef int finish(Core* core, const Instruction* instruction) noexcept nogil:
    if (_queues.close_queues(core) or _pipes.check_waits(core, -1)
            or (core.settings.check and _pipes.check_flags_clear(core))):
        return 1
    if core.block.counter_mode:
        warn_left_set(core, "mask", core.block.mask_site)
    if core.block.atomic_kind:
        warn_left_set(core, "atomic", core.block.atomic_site)
    cdef const CubeState* cube = _registers.state_of(core) if core.block.has_cube_state else NULL
    if cube != NULL:
        _unit_flags.check_all_empty(core, cube)
        if cube.registers[<int>Register.HF32].values[0]:
            warn_left_set(core, "hf32", cube.registers[<int>Register.HF32].site)
    _pipes.drain(core)
    if core.settings.launch != NULL:
        _data_cache.flush_all(core)
        _signals.finish(core)
    return has_run_out(core) and fail(core, "host-memory")


cdef bint has_run_out(const Core* core) noexcept nogil:
    """Whether the tape or the checker has lost anything for want of the host's memory."""
    return (core.block.tape_failed or core.history.pages.arena.has_failed or core.lines.arena.has_failed
            or (core.settings.launch != NULL and core.settings.launch.history.pages.arena.has_failed))


cdef int discard(Core* core, const Instruction* instruction) noexcept nogil:
    """Poison `count` bytes of UB that a routine of the library may have worked in. It takes no cycles."""
    cdef Pointer pointer
    if _buffers.resolve(core, &instruction.memory[0], _buffers.IN_UB, &pointer):
        return 1
    cdef int64_t size = min(instruction.count, pointer.high - pointer.address)
    if size <= 0 or pointer.address < pointer.low or not core.settings.values:
        return 0
    memset(core.ub + pointer.address, POISON, size)
    if core.settings.check:
        memset(core.ub + core.shadow + pointer.address,
               _uninitialised.origin(core, "scratch", core.block.site, pointer.buffer), size)
    return 0


cdef int keep_apart(Core* core, const Instruction* instruction) noexcept nogil:
    """Report if a routine's destination, of `count` bytes, overlaps a source. It takes no cycles."""
    cdef Pointer dst, src
    cdef int64_t src_bytes = instruction.args[0], overlap = instruction.args[1]
    if not core.settings.check:
        return 0
    if (_buffers.resolve(core, &instruction.memory[0], _buffers.IN_UB, &dst)
            or _buffers.resolve(core, &instruction.memory[1], _buffers.IN_UB, &src)):
        return 1
    cdef int64_t start = max(dst.address, src.address)
    if (start >= min(dst.address + instruction.count, dst.high, src.address + src_bytes, src.high)
            or (overlap == WRONG_IF_AHEAD and dst.address <= src.address)):
        return 0
    if overlap != UNSUPPORTED:
        return fail(core, "source-overwritten", dst.buffer, start - dst.low) and unless_allowed(core)
    fail(core, "library-in-place", dst.buffer)
    warn(core)
    return 0


define("alloc", _buffers.alloc, DECLARES)
define("place", _buffers.place, DECLARES)
define("compare_mask", _buffers.compare_mask)
define("advance", _buffers.advance)
define("init_queue", _queues.init_queue, DECLARES)
define("alloc_tensor", _queues.alloc_tensor)
define("en_que", _queues.en_que)
define("de_que", _queues.de_que)
define("free_tensor", _queues.free_tensor)
define("queue_state", _queues.queue_state)
define("free_all_event", _queues.free_all_event)
define("take_event_id", _queues.take_event_id)
define("release_event_id", _queues.release_event_id)
define("reset_pipe", _queues.reset_pipe)
define("retire", _queues.retire)
define("copy_count", _copies.copy_count)
define("copy_blocks", _copies.copy_blocks)
define("copy_pad", _copies.copy_pad)
define("copy_strided", _copies.copy_strided)
define("set_copy_loops", _copies.set_copy_loops)
define("set_pad_value", _copies.set_pad_value)
define("set_atomic", _copies.set_atomic)
define("set_flag", _pipes.set_flag)
define("wait_flag", _pipes.wait_flag)
define("lock", _pipes.lock)
define("unlock", _pipes.unlock)
define("pipe_barrier", _pipes.pipe_barrier)
define("get_value", _scalar_unit.get_value, IN_FUNCTION)
define("set_value", _scalar_unit.set_value, IN_FUNCTION)
define("raw_load", _scalar_unit.raw_load, IN_FUNCTION)
define("raw_store", _scalar_unit.raw_store, IN_FUNCTION)
define("atomic", _scalar_unit.atomic)
define("clean_cache", _scalar_unit.clean_cache)
define("set_ctrl", _scalar_unit.set_ctrl)
define("get_special", _scalar_unit.get_special, IN_FUNCTION)
define("set_deq_scale", _scalar_unit.set_deq_scale)
define("set_vector_mask", _repeats.set_vector_mask)
define("set_mask_mode", _repeats.set_mask_mode)
define("bind", _vector_functions.bind, ON_VECTOR)
define("call", _vector_functions.call, ON_VECTOR)
define("begin_function", _vector_functions.begin_function, ON_VECTOR)
define("end_function", _vector_functions.end_function, IN_FUNCTION | ON_VECTOR)
define("arrive", _barriers.arrive)
define("depart", _barriers.depart)
define("finish", finish)
define("set_l2_cache_hint", _copies.set_l2_cache_hint)
define("move", _moves.move)
define("load_window", _im2col.load_window)
define("mmad", _mmad.multiply)
define("set_cube_register", _registers.set_register)
define("cube_notice", _registers.notice)
define("clear_unit_flags", _unit_flags.clear)
define("discard", discard, ON_VECTOR)
define("keep_apart", keep_apart, ON_VECTOR)
define("scalar_work", _scalar_unit.scalar_work)


cdef int dispatch(Core* core, const Instruction* instruction) noexcept nogil:
    cdef bint is_command = instruction.level == ASIM_COMMAND and LOOP < instruction.opcode < command_count
    cdef int property = properties[instruction.opcode] if is_command else 0
    core.block.site = instruction.site
    core.block.polling.issued += 1
    if core.settings.launch != NULL and core.settings.launch.patch_count:
        _signals.remove_patches(core.settings.launch)
    if core.block.overflowed and not property & DECLARES:
        return fail_overflow(core)
    if not has_pipe(core, VECTOR_PIPE) and (instruction.level != ASIM_COMMAND or property & ON_VECTOR):
        return _pipes.lacks(core, VECTOR_PIPE)
    if instruction.level == ASIM_REGISTER:
        return _vector_functions.issue_register(core, instruction)
    if core.block.in_function and not property & IN_FUNCTION:
        return fail(core, "inside-function")
    if instruction.level == ASIM_TENSOR:
        return _tensor_ops.issue_tensor(core, instruction)
    return handlers[instruction.opcode](core, instruction) if is_command else fail(core, "unknown-instruction")


cdef int fail_overflow(Core* core) noexcept nogil:
    cdef const Buffer* buffer = core.buffers
    while buffer.memory == GLOBAL_MEMORY or buffer.start + buffer.size <= _buffers.usable_end(core, buffer.memory):
        buffer += 1
    cdef const LocalMemory* memory = &core.memories[buffer.memory]
    core.block.site = buffer.site
    return fail(core, "ub-overflow", buffer - core.buffers, core.block.top[buffer.memory] - memory.start,
                _buffers.usable_end(core, buffer.memory) - memory.start)


cdef const char* issue(void* core, const Instruction* instruction) noexcept nogil:
    cdef int failed = dispatch(<Core*>core, instruction)
    if (<Core*>core).block.stuck_pipes:  # the instruction would never have started, so this hides its own fault
        failed = _pipes.check_waits(<Core*>core, (<Core*>core).block.stuck_pipes) or failed
    return (<Core*>core).fault.code if failed else NULL


cdef uint64_t result(const void* core) noexcept nogil:
    return (<const Core*>core).block.result


cdef Engine ENGINE = Engine(ASIM_ENGINE_VERSION, issue, result)


cdef const Engine* table() noexcept nogil:
    return &ENGINE


cdef inline bint is_loop(const Instruction* instruction) noexcept nogil:
    return instruction.level == ASIM_COMMAND and instruction.opcode == LOOP


cdef int run_trips(Core* core, const Instruction* loop, int64_t trips) noexcept nogil:
    cdef int64_t _trip
    for _trip in range(trips):
        if run_stream(core, loop + 1, loop.args[0]):
            return 1
    return 0


cdef int skip_trips(Core* core, const Instruction* loop, int64_t trips) noexcept nogil:
    """Advance the handles as `trips` trips of the loop would."""
    cdef const Instruction* inner = loop + 1
    while inner <= loop + loop.args[0]:
        if is_loop(inner):
            if skip_trips(core, inner, trips * inner.count):
                return 1
            inner += inner.args[0]
        elif inner.level == ASIM_COMMAND and handlers[inner.opcode] == _buffers.advance:
            # Unchecked, since a buffer that each trip takes from a queue is free between trips.
            core.handles[inner.memory[0].handle].cursor += trips * inner.count
        inner += 1
    return 0


cdef int run_loop(Core* core, const Instruction* loop) noexcept nogil:
    """Run a loop. A dry run of a long pipelined loop warms up, measures a few trips and extrapolates the rest.

    `args[1]`, if not 0, is the number of trips for each of the first two.
    """
    cdef int64_t warmup = loop.args[1] or WARMUP_TRIPS, measured = loop.args[1] or MEASURED_TRIPS
    cdef int64_t rest = loop.count - warmup - measured, start = core.block.events
    if core.settings.values or core.settings.launch != NULL or rest < measured or core.block.marks == MAX_MARKS:
        return run_trips(core, loop, loop.count)
    if run_trips(core, loop, warmup):
        return 1
    if not _tape_writer.is_pipelined(core, start):
        return run_trips(core, loop, loop.count - warmup)
    _tape_writer.add(core, MARK, SCALAR_PIPE)
    core.block.marks += 1
    if run_trips(core, loop, measured):
        return 1
    core.block.marks -= 1
    _tape_writer.add(core, REPEAT, SCALAR_PIPE).cycles = <double>rest / measured
    return skip_trips(core, loop, rest)


cdef int run_stream(Core* core, const Instruction* instructions, int64_t count) noexcept nogil:
    """A loop runs the `args[0]` instructions after it `count` times."""
    cdef const Instruction* end = instructions + count
    while instructions < end:
        if is_loop(instructions):
            if run_loop(core, instructions):
                return 1
            instructions += instructions.args[0]
        elif is_interrupted() or ENGINE.issue(core, instructions) != NULL:
            return 1
        instructions += 1
    return 0

"""Creates a core, resets it for each block, and records its faults and warnings."""
from libc.stdlib cimport free, malloc, realloc
from libc.string cimport memset, strcmp

from ascend_sim.engine cimport _tables
from ascend_sim.engine.checker cimport _history
from ascend_sim.isa._csrc cimport ASIM_KEEP_NAN, ASIM_SATURATE
from ascend_sim.timing._events cimport VECTOR_PIPE

cdef enum:
    UB_SLACK = 4 * REGISTER_BYTES  # a tail load may run past the last buffer
    PAGE_BITS = 11  # an access to UB is of one register, or of a whole tile
    CUBE_PAGE_BITS = 13
    MEMORY_ALIGNMENT = 1024
    HOST_ALIGNMENT = 64
    FIRST_TURN_READS = 42
    FIRST_TURN_INSTRUCTIONS = 1 << 16
    CTRL_FLOAT_INF_NAN = 48
    CTRL_KEEP_NAN = 50
    CTRL_INTEGER_SATURATES = 53
    CTRL_CAST_WRAPS = 59
    CTRL_OVERRIDES_TRAIT = 60


cdef int64_t[<int>LOCAL_MEMORIES] ALIGNMENTS = [32, 32, 512, 512, 1024, 64, 128, 32, 32, 32, 32]


cdef inline size_t aligned(size_t address, size_t alignment) noexcept nogil:
    return (address + alignment - 1) & ~(alignment - 1)


cdef Core* create_core(const Machine* machine, const int64_t* memory_bytes) noexcept nogil:
    """Only UB is cleared here. The host gives the other memories no pages until a block opens them."""
    cdef LocalMemory[<int>LOCAL_MEMORIES] memories
    cdef int64_t start = 0, end, ub_size = whole_blocks(memory_bytes[<int>UB]) + UB_SLACK
    cdef int memory
    for memory in range(LOCAL_MEMORIES):
        end = start + memory_bytes[memory]
        memories[memory] = LocalMemory(start, end, end, ALIGNMENTS[memory])
        start = aligned(max(end, ub_size), MEMORY_ALIGNMENT)
    memories[<int>UB].scratch = machine.facts.ub_bytes - machine.facts.library_scratch_bytes
    cdef int64_t plane = ASIM_REGISTERS * REGISTER_BYTES + start
    cdef Core* core = <Core*>malloc(sizeof(Core) + 2 * plane + HOST_ALIGNMENT)
    if core == NULL:
        return NULL
    memset(core, 0, sizeof(Core))
    core.machine, core.memories = machine, memories
    core.history.page_bits, core.cube_history.page_bits = PAGE_BITS, CUBE_PAGE_BITS
    core.registers = <uint8_t*>aligned(<size_t>(core + 1), HOST_ALIGNMENT)
    core.ub = register_at(core, ASIM_REGISTERS)
    core.shadow = plane
    core.ub_dirty = ub_size
    core.origins[<int>POISON] = Origin("unknown", -1, -1, -1, -1)
    memset(core.registers, 0, ASIM_REGISTERS * REGISTER_BYTES + ub_size)
    memset(core.registers + plane, 0, ASIM_REGISTERS * REGISTER_BYTES + ub_size)
    memset(register_at(core, ONES), 0xFF, REGISTER_BYTES)
    core.full[ZEROS] = 1 | 2 | 4 | 8  # "no mask" is all lanes
    return core


cdef void destroy_core(Core* core) noexcept nogil:
    if core != NULL:
        _tables.destroy(&core.history.pages)
        _tables.destroy(&core.cube_history.pages)
        _tables.destroy(&core.lines)
        _tables.destroy(&core.watches)
        _tables.destroy(&core.polled_flags)
        _tables.destroy(&core.allocations)
        free(core.cube.start)
        free(core.scratch.start)
        free(core.handles)
        free(core.tape.events)
        free(core.tape.times)
        free(core)


cdef void start_block(Core* core, int index, const Settings* settings) noexcept nogil:
    cdef int memory
    # Clear what an earlier block left, or results would depend on which thread ran it.
    if settings.values and (settings.check or not settings.built_in):
        memset(core.ub, POISON, core.ub_dirty)
        core.ub_dirty = 0
    if settings.values and settings.allowed != NULL:  # an allowed access may land anywhere
        core.ub_dirty = core.memories[<int>UB].end
        memset(core.ub + core.shadow, 0, core.ub_dirty)
    _history.clear(&core.history)
    _history.clear(&core.cube_history)
    _tables.clear(&core.lines)
    _tables.clear(&core.watches)
    _tables.clear(&core.polled_flags)
    _tables.clear(&core.allocations)
    memset(&core.block, 0, sizeof(BlockState))
    memset(register_at(core, VECTOR_MASK), 0xFF, 16)
    core.settings = settings[0]
    core.kind = settings.kinds[<int>(index % settings.group_size > 0)]
    core.settings.auto_sync &= has_pipe(core, VECTOR_PIPE)  # the vendor's compiler adds nothing on a cube core
    memset(core.group, 0, sizeof(core.group))
    core.block.index = index
    for memory in range(LOCAL_MEMORIES):
        core.block.top[memory] = core.memories[memory].start
    core.block.polling.turn_reads, core.block.polling.turn_instructions = FIRST_TURN_READS, FIRST_TURN_INSTRUCTIONS
    core.block.site = core.block.caller = core.block.mask_site = core.block.polling.flag_site = -1
    core.block.deq_scale, core.block.last_cycle = 0x3C00, -1
    core.fault.code = NULL
    write_ctrl(core, settings.ctrl)


cdef void write_ctrl(Core* core, uint64_t ctrl) noexcept nogil:
    cdef uint64_t live = core.machine.facts.ctrl_live
    cdef uint64_t bits = ctrl & live | core.settings.ctrl & ~live
    cdef uint32_t* modes = core.block.modes
    cdef uint32_t keep_nan = ASIM_KEEP_NAN if bits >> CTRL_KEEP_NAN & 1 else 0
    cdef uint32_t to_float = 0 if bits >> CTRL_FLOAT_INF_NAN & 1 else ASIM_SATURATE
    cdef uint32_t to_integer = 0 if bits >> CTRL_CAST_WRAPS & 1 else ASIM_SATURATE
    cdef uint32_t[3] by_trait = [SATURATION_UNSET, 0, ASIM_SATURATE]
    cdef bint overridden = bits >> CTRL_OVERRIDES_TRAIT & 1
    cdef int trait
    core.block.ctrl = ctrl
    modes[<int>Overflow.FLOAT_MODE] = to_float
    modes[<int>Overflow.INTEGER_MODE] = ASIM_SATURATE if bits >> CTRL_INTEGER_SATURATES & 1 else 0
    for trait in range(3):
        modes[<int>Overflow.TO_FLOAT + trait] = keep_nan | (to_float if overridden else by_trait[trait])
        modes[<int>Overflow.TO_INTEGER + trait] = to_integer if overridden else by_trait[trait]


cdef void open_memory(Core* core, int memory, int64_t end) noexcept nogil:
    """Let the block use a memory up to this address. Bytes that are new to it are poison, and were never written."""
    cdef int64_t start = core.memories[memory].start + core.block.opened[memory]
    if not core.settings.values:
        return
    if memory == UB:
        core.ub_dirty = max(core.ub_dirty, end)
        return
    end = min(end, core.memories[memory].end)
    if end > start:
        memset(core.ub + start, POISON, end - start)
        memset(core.ub + core.shadow + start, POISON if core.settings.check else 0, end - start)
        core.block.opened[memory] += end - start


cdef void* reserve_area(Core* core, HostArea* area, int64_t size) noexcept nogil:
    if size > area.size or area.start == NULL:
        free(area.start)
        area.start, area.size = malloc(size + HOST_ALIGNMENT), size
    if area.start == NULL:
        fail(core, "host-memory")
    return <void*>aligned(<size_t>area.start, HOST_ALIGNMENT)


cdef void* cube_state(Core* core, int64_t size) noexcept nogil:
    """The cube's sticky registers, which `engine/cube` defines. Each block finds them zero."""
    cdef void* state = reserve_area(core, &core.cube, size)
    if state != NULL and not core.block.has_cube_state:
        core.block.has_cube_state = True
        memset(state, 0, size)
    return state


cdef void* host_scratch(Core* core, int64_t size) noexcept nogil:
    """Work space for one instruction. It holds anything at first."""
    return reserve_area(core, &core.scratch, size)


cdef bint grow(void** array, int64_t* capacity, size_t item_size) noexcept nogil:
    """Enlarge an array. Returns False, and changes nothing, if the host is out of memory."""
    cdef int64_t wanted = 2 * capacity[0] + 64
    cdef void* larger = realloc(array[0], wanted * item_size)
    if larger != NULL:
        array[0], capacity[0] = larger, wanted
    return larger != NULL


cdef int fail(Core* core, const char* code, int buffer=-1, int64_t v0=0, int64_t v1=0, int64_t v2=0,
              int64_t v3=0) noexcept nogil:
    cdef Finding* fault = &core.fault
    memset(fault, 0, sizeof(Finding))
    fault.code, fault.subject = code, ""
    fault.block, fault.site, fault.caller = core.block.index, core.block.site, core.block.caller
    fault.other_site = fault.other_caller = fault.buffer_site = fault.ordinal = fault.argument = -1
    fault.producer = fault.consumer = fault.memory = fault.other_block = -1
    fault.values[0], fault.values[1], fault.values[2], fault.values[3] = v0, v1, v2, v3
    if buffer >= 0:
        fault.buffer_site, fault.argument = core.buffers[buffer].site, core.buffers[buffer].argument
        fault.ordinal, fault.memory = core.buffers[buffer].ordinal, core.buffers[buffer].memory
        fault.buffer_size = fault.view_end = core.buffers[buffer].size
        if core.buffers[buffer].queue >= 0:
            fault.producer = core.queues[core.buffers[buffer].queue].producer
            fault.consumer = core.queues[core.buffers[buffer].queue].consumer
    return 1


cdef int fail_with(Core* core, int other_site) noexcept nogil:
    """Add an earlier source line to the current fault."""
    core.fault.other_site = other_site
    return 1


cdef int fail_outside(Core* core, const Pointer* pointer, int64_t address, int64_t size, bint writes) noexcept nogil:
    fail(core, "out-of-bounds", pointer.buffer, address - pointer.low, size, writes)
    core.fault.view_end = pointer.high - pointer.low
    return 1


cdef int check_outside(Core* core, const Pointer* pointer, int64_t address, int64_t size, bint writes) noexcept nogil:
    """Judge an access that leaves its tensor. If it may go on, it must stop at the end of a global tensor."""
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    fail_outside(core, pointer, address, size, writes)
    if not buffer.padding or is_short_view(core, pointer) or not 0 <= address <= buffer.size + buffer.padding - size:
        return unless_allowed_outside(core, pointer, address, size)
    core.fault.code = "padding"
    if writes:
        warn(core)
    return 0


cdef int unless_allowed_outside(Core* core, const Pointer* pointer, int64_t address, int64_t size) noexcept nogil:
    """Like `unless_allowed`, for an access out of bounds. It can go on only where there is memory, so widen those."""
    cdef int memory = core.buffers[pointer.buffer].memory
    if (address < 0 if memory == GLOBAL_MEMORY
            else address < core.memories[memory].start or address + size > core.memories[memory].end):
        return 1
    if unless_allowed(core):
        return 1
    if memory != GLOBAL_MEMORY:
        open_memory(core, memory, address + size)
    (<Pointer*>pointer).low, (<Pointer*>pointer).high = min(pointer.low, address), max(pointer.high, address + size)
    return 0


cdef bint is_allowed(const Core* core, const char* code) noexcept nogil:
    cdef const char** allowed = core.settings.allowed
    while allowed != NULL and allowed[0] != NULL:
        if not strcmp(allowed[0], code):
            return True
        allowed += 1
    return False


cdef int unless_allowed(Core* core) noexcept nogil:
    """Return 1 to stop at the current fault, or 0 if the launch allows it, which makes it a warning."""
    if not is_allowed(core, core.fault.code):
        return 1
    warn(core)
    return 0


cdef int fail_range(Core* core, const char* subject, int64_t value, int64_t low, int64_t high) noexcept nogil:
    fail(core, "out-of-range", -1, value, low, high)
    core.fault.subject = subject
    return 1


cdef void add_warning(Finding* warnings, int32_t* count, const Finding* finding) noexcept nogil:
    """Keep one warning for each code and pair of lines."""
    cdef const Finding* earlier
    for earlier in warnings[:count[0]]:
        if (earlier.code == finding.code and earlier.subject == finding.subject and earlier.site == finding.site
                and earlier.other_site == finding.other_site):
            return
    if count[0] < MAX_WARNINGS:
        warnings[count[0]] = finding[0]
        count[0] += 1


cdef void warn(Core* core) noexcept nogil:
    """Turn the current fault into a warning."""
    if core.settings.check:
        add_warning(core.warnings, &core.block.warning_count, &core.fault)
    core.fault.code = NULL


cdef void retract(Core* core, const char* code) noexcept nogil:
    """Drop the warnings with this code."""
    cdef int index, kept = 0
    for index in range(core.block.warning_count):
        if strcmp(core.warnings[index].code, code):
            core.warnings[kept] = core.warnings[index]
            kept += 1
    core.block.warning_count = kept

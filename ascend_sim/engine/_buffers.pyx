"""Buffers in a core's own memories and in global memory, and the handles through which instructions name them."""
from libc.string cimport memset

from ascend_sim.engine cimport _peers, _tables
from ascend_sim.engine._state cimport (
    BUFFER_FREE, BUFFER_HELD, LOCAL_MEMORIES, MAX_BUFFERS, MAX_PIPE_BUFFERS, SSBUFFER, Buffer, Handle, LocalMemory,
    fail, fail_with, grow, is_allowed, open_memory, owns, require, retract, unless_allowed, warn, whole_blocks,
)
from ascend_sim.engine.checker cimport _uninitialised
from ascend_sim.isa._rules cimport BLOCK_BYTES
from ascend_sim.timing._events cimport PIPES, VECTOR_PIPE


cdef void drop_orphans(Core* core) noexcept nogil:
    """Drop the buffers that a destroyed pipe has left, which are free and in no queue."""
    cdef int index
    for index in range(core.block.buffer_count if core.block.reset_site else 0):
        if core.buffers[index].state == BUFFER_FREE and core.buffers[index].queue < 0 and core.buffers[index].size:
            core.block.buffer_count = index
            return


cdef int begin_allocation(Core* core, const Instruction* instruction) noexcept nogil:
    """Check the memory, and count the call, so that findings can tell apart the buffers of one source line."""
    cdef int* calls = <int*>_tables.find_or_insert(&core.allocations, instruction.site, sizeof(int))
    if calls == NULL:
        return fail(core, "host-memory")
    calls[0] += 1
    drop_orphans(core)
    return require(core, "memory", instruction.part, 0, LOCAL_MEMORIES - 1)


cdef Buffer* new_buffer(Core* core, int memory) noexcept nogil:
    if require(core, "number of buffers and tensor arguments", core.block.buffer_count + 1, 0, MAX_BUFFERS):
        return NULL
    cdef Buffer* buffer = &core.buffers[core.block.buffer_count]
    memset(buffer, 0, sizeof(Buffer))
    core.block.buffer_count += 1
    core.block.generations += 1
    buffer.generation, buffer.site, buffer.state = core.block.generations, core.block.site, BUFFER_HELD
    cdef const int* calls = <int*>_tables.find(&core.allocations, core.block.site)
    buffer.first_generation, buffer.memory = buffer.generation, memory
    buffer.ordinal = calls[0] - 1 if calls != NULL else -1
    buffer.argument = buffer.queue = buffer.free_event = buffer.state_site = buffer.freed_site = -1
    return buffer


cdef int attach(Core* core, int handle, int buffer) noexcept nogil:
    """Point a handle at a buffer. Handles are numbered in order, but a loop reuses its own."""
    if require(core, "handle", handle, 0, core.block.handle_count + (1 << 16)):
        return 1
    while handle >= core.handle_capacity:
        if not grow(<void**>&core.handles, &core.handle_capacity, sizeof(Handle)):
            return fail(core, "host-memory")
    while core.block.handle_count <= handle:
        core.handles[core.block.handle_count].buffer = -1
        core.block.handle_count += 1
    core.handles[handle] = Handle(0, buffer, core.buffers[buffer].generation, core.buffers[buffer].site)
    return 0


cdef int bind_argument(Core* core, int index, const Argument* argument, int64_t cursor) noexcept nogil:
    cdef Buffer* buffer = new_buffer(core, GLOBAL_MEMORY)
    if buffer == NULL or attach(core, index, core.block.buffer_count - 1):
        return 1
    buffer.data, buffer.written = argument.data, argument.written
    buffer.size, buffer.slack, buffer.padding = argument.size, argument.slack, argument.padding
    buffer.argument, buffer.is_uncached = index, argument.is_uncached
    core.handles[index].cursor = cursor
    return 0


cdef int64_t usable_end(const Core* core, int memory) noexcept nogil:
    """Where allocations must end, unless the launch allows them into the part of UB that is set aside."""
    return core.machine.facts.ub_bytes if memory == UB else core.memories[memory].end


cdef int add_buffer(Core* core, int memory, int64_t size, bint of_pipe, int64_t start=-1) noexcept nogil:
    """Add a buffer, by default above the others. An overflow is reported at first use, when all demand is known.

    `start` counts from the start of the memory. Like the vendor's, a TPipe aligns its buffers only to blocks.
    """
    cdef const LocalMemory* space = &core.memories[memory]
    cdef int64_t alignment = <int>BLOCK_BYTES if of_pipe else space.alignment
    cdef bint is_placed = start >= 0
    start = space.start + start if is_placed else (core.block.top[memory] + alignment - 1) & -alignment
    if not is_placed and not is_allowed(core, "library-scratch"):
        core.block.overflowed |= start + whole_blocks(size) > usable_end(core, memory)
    if reserve(core, memory, size, of_pipe, start):
        return 1
    cdef const Buffer* buffer = &core.buffers[core.block.buffer_count - 1]
    mark_uninitialised(core, buffer.start, buffer.size)
    return 0


cdef void mark_uninitialised(Core* core, int64_t start, int64_t size) noexcept nogil:
    """Mark these bytes of the newest buffer as uninitialised."""
    if not core.settings.check or core.block.overflowed:
        return
    cdef uint8_t shadow = _uninitialised.origin(core, "buffer", core.block.site, core.block.buffer_count - 1)
    if core.block.has_peer_stores:
        _peers.mark_except_stores(core, start, size, shadow)
    else:
        memset(core.ub + core.shadow + start, shadow, size)


cdef int reserve(Core* core, int memory, int64_t size, bint of_pipe, int64_t start) noexcept nogil:
    cdef int64_t scratch = core.memories[memory].scratch
    cdef int64_t* top = &core.block.top[memory]
    cdef int64_t before = top[0]
    cdef int index, count = 1
    if require(core, "buffer size in bytes", size, 0, <int64_t>1 << 48):
        return 1
    for index in range(core.block.buffer_count if of_pipe else 0):
        count += core.buffers[index].of_pipe
    if require(core, "number of TPipe buffers", count, 0, MAX_PIPE_BUFFERS):
        return 1
    cdef Buffer* buffer = new_buffer(core, memory)
    if buffer == NULL:
        return 1
    buffer.start, buffer.size, buffer.of_pipe = start, whole_blocks(size), of_pipe
    top[0] = max(top[0], buffer.start + buffer.size)
    core.block.overflowed |= top[0] > core.memories[memory].end
    if core.block.overflowed:
        retract(core, "library-scratch")
        return 0
    # Any vector function may spill registers there. Earlier chips are checked at the few calls that use the space.
    if core.machine.facts.has_registers and before <= scratch < buffer.start + buffer.size and owns(core, memory):
        fail(core, "library-scratch", core.block.buffer_count - 1, scratch, top[0])
        warn(core)
    open_memory(core, memory, top[0])
    return 0


cdef inline bint is_left_to_vector(const Core* core, const Buffer* buffer) noexcept nogil:
    """Whether a freed buffer will next be filled by the vector pipe, which until then may go on using it."""
    return buffer.state == BUFFER_FREE and buffer.queue >= 0 and core.queues[buffer.queue].producer == VECTOR_PIPE


cdef int resolve(Core* core, const Operand* operand, int memories, Pointer* pointer) noexcept nogil:
    """Find the address and bounds of an operand. A global address counts from the start of its tensor."""
    if not 0 <= operand.handle < core.block.handle_count or core.handles[operand.handle].buffer < 0:
        return fail(core, "unknown-buffer")
    cdef const Handle* handle = &core.handles[operand.handle]
    cdef const Buffer* buffer = &core.buffers[handle.buffer]
    if handle.buffer >= core.block.buffer_count or handle.generation < buffer.first_generation:
        fail(core, "use-after-reset")
        core.fault.buffer_site = handle.buffer_site
        return fail_with(core, core.block.reset_site)
    if handle.generation != buffer.generation:
        fail(core, "use-after-free", handle.buffer)
        fail_with(core, buffer.freed_site)
        if memories & ~(IN_GLOBAL_MEMORY | 1 << SSBUFFER) == IN_UB and is_left_to_vector(core, buffer):  # no copy
            warn(core)
        elif unless_allowed(core):
            return 1
    if not memories >> buffer.memory & 1:
        return fail(core, "wrong-memory", handle.buffer)
    if require(core, "byte offset", operand.offset, -(<int64_t>1 << 56), <int64_t>1 << 56):
        return 1
    cdef int64_t end = buffer.size
    if 0 <= operand.end < buffer.size - handle.cursor:
        end = handle.cursor + operand.end
        if buffer.memory != GLOBAL_MEMORY:  # local memory is moved and padded in whole blocks
            end = whole_blocks(end)
    pointer[0] = Pointer(buffer.start + handle.cursor + operand.offset, buffer.start, buffer.start + end, handle.buffer)
    return 0


cdef bint is_freed(const Core* core, const Operand* operand) noexcept nogil:
    """Whether the operand's buffer has gone back to its queue since the handle was made."""
    cdef const Handle* handle = &core.handles[operand.handle] if 0 <= operand.handle < core.block.handle_count else NULL
    return handle != NULL and 0 <= handle.buffer < core.block.buffer_count and (
        core.buffers[handle.buffer].first_generation <= handle.generation < core.buffers[handle.buffer].generation)


cdef void check_empty_access(Core* core, const Pointer* pointer) noexcept nogil:
    """Warn of a call on no elements whose address is outside its memory. A 910B2 is reported to stop at one."""
    cdef int index = core.buffers[pointer.buffer].memory
    cdef const LocalMemory* memory = &core.memories[index] if index != GLOBAL_MEMORY else NULL
    if memory != NULL and not memory.start <= pointer.address < memory.end:
        fail(core, "empty-call", pointer.buffer, pointer.address - memory.start, memory.end - memory.start)
        warn(core)


cdef void check_overwrite(Core* core, int buffer, int64_t start, int64_t end, bint is_filler) noexcept nogil:
    """Warn if this write covers a whole result that nothing read. Overwriting a fill is normal."""
    cdef Buffer* target = &core.buffers[buffer]
    if start <= target.unread_start < target.unread_end <= end and target.unread_site != core.block.site:
        fail(core, "overwritten-unread", buffer)
        fail_with(core, target.unread_site)
        warn(core)
    target.unread_start, target.unread_end, target.unread_site = start, 0 if is_filler else end, core.block.site


cdef int alloc(Core* core, const Instruction* instruction) noexcept nogil:
    """Allocate `count` bytes for the first operand's handle. The result is their address.

    args: whether a TPipe owns them, and 1 + a fixed address or 0.
    """
    if begin_allocation(core, instruction) or add_buffer(
            core, instruction.part, instruction.count, instruction.args[0], instruction.args[1] - 1):
        return 1
    core.block.result = core.buffers[core.block.buffer_count - 1].start - core.memories[instruction.part].start
    return attach(core, instruction.memory[0].handle, core.block.buffer_count - 1)


cdef void merge_into_newest(Core* core, int old) noexcept nogil:
    """Make a buffer part of the newest, with its handles and its history."""
    cdef int new = core.block.buffer_count - 1, index
    cdef Buffer* part = &core.buffers[old]
    cdef Buffer* whole = &core.buffers[new]
    cdef Handle* handle
    for handle in core.handles[:core.block.handle_count]:
        if handle.buffer == old and handle.generation == part.generation:
            handle[0] = Handle(handle.cursor + part.start - whole.start, new, whole.generation, handle.buffer_site)
    for index in range(PIPES):
        whole.read_at[index] = max(whole.read_at[index], part.read_at[index])
        whole.written_at[index] = max(whole.written_at[index], part.written_at[index])
        whole.was_read[index] |= part.was_read[index]
        whole.was_written[index] |= part.was_written[index]
    part.size = 0


cdef int find_covering(const Core* core, int64_t start, int64_t end, int buffers) noexcept nogil:
    """Return the last buffer below index `buffers` that holds all these bytes of local memory, or -1."""
    cdef int index
    cdef const Buffer* buffer
    for index in reversed(range(buffers)):
        buffer = &core.buffers[index]
        if buffer.memory != GLOBAL_MEMORY and buffer.size and buffer.start <= start and (
                end <= buffer.start + buffer.size):
            return index
    return -1


cdef inline bint would_merge(const Buffer* buffer, int memory, int64_t start, int64_t end) noexcept nogil:
    return (buffer.memory == memory and not buffer.of_pipe
            and max(start, buffer.start) < min(end, buffer.start + buffer.size))


cdef int add_spanning(Core* core, int memory, int64_t start, int64_t end) noexcept nogil:
    """Add a buffer for these blocks. Placed buffers that overlap it are merged into it and keep their values."""
    cdef int earlier = core.block.buffer_count, index
    cdef int64_t low = start, high = end, block
    for index in range(earlier):
        if would_merge(&core.buffers[index], memory, start, end):
            low = min(low, core.buffers[index].start)
            high = max(high, core.buffers[index].start + core.buffers[index].size)
    if start >= core.block.top[memory]:
        return add_buffer(core, memory, end - start, False, start - core.memories[memory].start)
    if reserve(core, memory, high - low, False, low):
        return 1
    for block in range(start // BLOCK_BYTES, 0 if core.block.overflowed else end // BLOCK_BYTES):
        if find_covering(core, block * BLOCK_BYTES, block * BLOCK_BYTES + 1, earlier) < 0:
            mark_uninitialised(core, block * BLOCK_BYTES, BLOCK_BYTES)
    for index in range(earlier):
        if would_merge(&core.buffers[index], memory, start, end):
            merge_into_newest(core, index)
    return 0


cdef int place(Core* core, const Instruction* instruction) noexcept nogil:
    """Point the first operand's handle at `count` bytes of a local memory, whatever else lies there.

    args: their address, and whether later buffers may still take them.
    """
    cdef int memory = instruction.part
    if (begin_allocation(core, instruction) or require(core, "address", instruction.args[0], 0, <int64_t>1 << 32)
            or require(core, "buffer size in bytes", instruction.count, 0, <int64_t>1 << 48)):
        return 1
    cdef int64_t address = core.memories[memory].start + instruction.args[0], top = core.block.top[memory]
    cdef int64_t start = address - address % BLOCK_BYTES, end = whole_blocks(address + instruction.count)
    cdef int buffer = find_covering(core, start, end, core.block.buffer_count)
    if instruction.args[1] and end > core.memories[memory].scratch:  # it takes nothing from the library, so do not warn
        core.block.top[memory] = max(top, end)
    if buffer < 0 or core.buffers[buffer].memory != memory:
        if add_spanning(core, memory, start, end):
            return 1
        buffer = core.block.buffer_count - 1
    if attach(core, instruction.memory[0].handle, buffer):
        return 1
    core.handles[instruction.memory[0].handle].cursor = address - core.buffers[buffer].start
    if instruction.args[1]:
        core.block.top[memory] = top
    return 0


cdef int compare_mask(Core* core, const Instruction* instruction) noexcept nogil:
    """Point the first operand's handle at the CMPMASK register, which is kept as a block past the end of UB."""
    cdef int64_t start = whole_blocks(core.memories[<int>UB].end)
    cdef Buffer* buffer
    if find_covering(core, start, start + BLOCK_BYTES, core.block.buffer_count) < 0:
        buffer = new_buffer(core, UB)
        if buffer == NULL:
            return 1
        buffer.start, buffer.size = start, BLOCK_BYTES
        core.ub_dirty = max(core.ub_dirty, start + BLOCK_BYTES)
        memset(core.ub + start, 0, BLOCK_BYTES)
        memset(core.ub + core.shadow + start, 0, BLOCK_BYTES)
    return attach(core, instruction.memory[0].handle, find_covering(core, start, start + 1, core.block.buffer_count))


cdef int advance(Core* core, const Instruction* instruction) noexcept nogil:
    """Advance a handle by `count` bytes. The loops of a plan use this."""
    cdef Pointer pointer
    if resolve(core, &instruction.memory[0], ANYWHERE, &pointer):
        return 1
    core.handles[instruction.memory[0].handle].cursor += instruction.count
    return 0

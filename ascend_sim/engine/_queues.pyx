"""TPipe and TQue. They keep track of buffers and flags, and move no data."""
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memmove, memset

from ascend_sim.engine cimport _buffers, _peers, _pipes
from ascend_sim.engine._state cimport (
    BUFFER_FREE, BUFFER_HELD, BUFFER_QUEUED, EVENT_IDS, LOCAL_MEMORIES, MAX_PIPE_BUFFERS, MAX_QUEUES, UB, Buffer, Queue,
    fail, fail_with, has_pipe, require, unless_allowed, warn, whole_blocks,
)
from ascend_sim.engine.checker cimport _uninitialised
from ascend_sim.isa._rules cimport Pointer
from ascend_sim.timing._events cimport FLAG_ISSUE, PIPES, QUEUE_ISSUE

cdef enum:
    BY_BUFFER = EVENT_IDS  # in place of an event id


cdef int lowest_free_event(Core* core, int source, int destination) noexcept nogil:
    cdef int event
    for event in range(core.machine.facts.event_ids):
        if not core.block.events_taken[source][destination] >> event & 1:
            return event
    fail(core, "no-event-id", -1, core.machine.facts.event_ids)
    core.fault.other_pipe, core.fault.pipe = source, destination
    return -1


cdef inline bint has_flags(const Core* core, int source, int destination) noexcept nogil:
    """A pipe needs no flag to itself. A queue of the other kind of core only counts its buffers."""
    return source != destination and has_pipe(core, source) and has_pipe(core, destination)


cdef int signal(Core* core, Buffer* buffer, int source, int destination) noexcept nogil:
    """Take an event id and set its flag. Returns the id, or -1.

    A 950's vector core locks the buffer instead, which leaves every id to the kernel. The result is then BY_BUFFER.
    """
    if not has_flags(core, source, destination):
        return 0
    if core.machine.facts.has_micro_api and buffer.memory == UB:
        _pipes.send(core, source, &buffer.handover)
        return BY_BUFFER
    cdef int event = lowest_free_event(core, source, destination)
    if event < 0 or _pipes.raise_flag(core, source, destination, event):
        return -1
    core.block.events_taken[source][destination] |= 1 << event
    return event


cdef int receive(Core* core, const Buffer* buffer, int source, int destination, int event) noexcept nogil:
    if not has_flags(core, source, destination):
        return 0
    if event == BY_BUFFER:
        core.block.issues[FLAG_ISSUE] += 1
        _pipes.receive(core, destination, &buffer.handover)
        return 0
    core.block.events_taken[source][destination] &= ~(1 << event)
    return _pipes.await_flag(core, source, destination, event)


cdef int await_free(Core* core, Buffer* buffer) noexcept nogil:
    cdef const Queue* queue = &core.queues[buffer.queue]
    cdef int event = buffer.free_event
    buffer.free_event = -1
    return event >= 0 and receive(core, buffer, queue.consumer, queue.producer, event)


cdef Queue* ready_queue(Core* core, const Instruction* instruction) noexcept nogil:
    if not (0 <= instruction.args[0] < MAX_QUEUES and core.block.queues_ready >> instruction.args[0] & 1):
        fail(core, "queue-not-initialised")
        return NULL
    return &core.queues[instruction.args[0]]


cdef inline bint is_alike(const Queue* one, const Queue* other) noexcept nogil:
    return one.producer == other.producer and one.consumer == other.consumer


cdef int held_buffer(Core* core, const Instruction* instruction) noexcept nogil:
    """Return the buffer of the first operand, or -1 with a fault. It must belong to the queue and not be enqueued."""
    cdef Pointer pointer
    if (ready_queue(core, instruction) == NULL
            or _buffers.resolve(core, &instruction.memory[0], _buffers.IN_LOCAL_MEMORY, &pointer)):
        return -1
    cdef const Buffer* buffer = &core.buffers[pointer.buffer]
    if buffer.queue != instruction.args[0]:
        fail(core, "wrong-queue", pointer.buffer)
        if buffer.queue < 0 or not is_alike(&core.queues[buffer.queue], &core.queues[instruction.args[0]]):
            return -1
        warn(core)  # a card keeps a buffer's state with the buffer, so any queue between the same pipes will do
    if buffer.state == BUFFER_QUEUED:
        fail(core, "still-queued", pointer.buffer)
        return -fail_with(core, buffer.state_site)
    return pointer.buffer


cdef int init_queue(Core* core, const Instruction* instruction) noexcept nogil:
    """Give a queue buffers of `count` bytes.

    args: the queue, its number of buffers, its depth, the producer and consumer pipes, and 1 + a fixed address or 0.
    """
    cdef int64_t start = instruction.args[5] - 1
    cdef int buffer
    if (_buffers.begin_allocation(core, instruction)
            or require(core, "number of queues", instruction.args[0] + 1, 1, MAX_QUEUES)
            or require(core, "number of buffers", instruction.args[1], 1, MAX_PIPE_BUFFERS)
            or require(core, "queue depth", instruction.args[2], 0, MAX_PIPE_BUFFERS)
            or _pipes.check_pipes(core, instruction.args[3], instruction.args[4])):
        return 1
    cdef Queue* queue = &core.queues[instruction.args[0]]
    if core.block.queues_ready >> instruction.args[0] & 1:
        fail(core, "queue-initialised-twice")
        return fail_with(core, queue.site)
    core.block.queues_ready |= <uint64_t>1 << instruction.args[0]
    queue.first, queue.buffers, queue.site = core.block.buffer_count, instruction.args[1], instruction.site
    queue.depth = instruction.args[2] or queue.buffers
    queue.producer, queue.consumer, queue.next, queue.waiting = instruction.args[3], instruction.args[4], 0, 0
    for buffer in range(queue.buffers):
        if _buffers.add_buffer(core, instruction.part, instruction.count, True,
                               start + buffer * whole_blocks(instruction.count) if start >= 0 else -1):
            return 1
        core.buffers[core.block.buffer_count - 1].queue = instruction.args[0]
        core.buffers[core.block.buffer_count - 1].state = BUFFER_FREE
    return 0


cdef void mark_stale(Core* core, int index) noexcept nogil:
    if core.block.has_peer_stores:
        _peers.mark_except_stores(core, core.buffers[index].start, core.buffers[index].size, _uninitialised.origin(
            core, "stale", core.block.site, index, _uninitialised.WARNS))
    else:
        _uninitialised.mark_stale(core, index)


cdef int alloc_tensor(Core* core, const Instruction* instruction) noexcept nogil:
    cdef Queue* queue = ready_queue(core, instruction)
    cdef Buffer* buffer
    cdef int _tried, index
    if queue == NULL:
        return 1
    core.block.issues[QUEUE_ISSUE] += 1
    for _tried in range(queue.buffers):
        index = queue.first + queue.next
        buffer = &core.buffers[index]
        queue.next = (queue.next + 1) % queue.buffers
        if buffer.state == BUFFER_FREE:
            buffer.state, buffer.state_site = BUFFER_HELD, instruction.site
            if core.settings.check and buffer.freed_site >= 0:
                mark_stale(core, index)
            return await_free(core, buffer) or _buffers.attach(core, instruction.memory[0].handle, index)
    fail(core, "no-free-buffer", queue.first, queue.buffers)
    return fail_with(core, core.buffers[queue.first + queue.next].state_site)


cdef int en_que(Core* core, const Instruction* instruction) noexcept nogil:
    """args: the queue, then a source and a destination pipe, which replace the queue's own if they differ."""
    cdef int buffer = held_buffer(core, instruction)
    if buffer < 0:
        return 1
    cdef Queue* queue = &core.queues[instruction.args[0]]
    if queue.waiting == queue.depth:
        return fail(core, "queue-full", buffer, queue.depth)
    core.block.issues[QUEUE_ISSUE] += 1
    cdef int source = queue.producer, destination = queue.consumer
    if instruction.args[1] != instruction.args[2]:
        source, destination = <uint64_t>instruction.args[1] % PIPES, <uint64_t>instruction.args[2] % PIPES
    cdef int event = signal(core, &core.buffers[buffer], source, destination)
    queue.queued[queue.waiting], queue.events[queue.waiting] = buffer, (event * PIPES + source) * PIPES + destination
    queue.waiting += 1
    core.buffers[buffer].state, core.buffers[buffer].state_site = BUFFER_QUEUED, instruction.site
    return event < 0


cdef int de_que(Core* core, const Instruction* instruction) noexcept nogil:
    cdef Queue* queue = ready_queue(core, instruction)
    if queue == NULL:
        return 1
    if not queue.waiting:
        return fail(core, "queue-empty", queue.first)
    cdef int buffer = queue.queued[0], flag = queue.events[0]
    queue.waiting -= 1
    core.block.issues[QUEUE_ISSUE] += 1
    memmove(queue.queued, queue.queued + 1, queue.waiting * sizeof(queue.queued[0]))
    memmove(queue.events, queue.events + 1, queue.waiting * sizeof(queue.events[0]))
    core.buffers[buffer].state, core.buffers[buffer].state_site = BUFFER_HELD, instruction.site
    return (receive(core, &core.buffers[buffer], flag // PIPES % PIPES, flag % PIPES, flag // PIPES // PIPES)
            or _buffers.attach(core, instruction.memory[0].handle, buffer))


cdef int free_tensor(Core* core, const Instruction* instruction) noexcept nogil:
    cdef int index
    if _buffers.is_freed(core, &instruction.memory[0]):
        index = core.handles[instruction.memory[0].handle].buffer
        fail(core, "double-free", index)
        fail_with(core, core.buffers[index].freed_site)
        if core.buffers[index].state != BUFFER_FREE or core.buffers[index].free_event != BY_BUFFER:
            return unless_allowed(core)
        warn(core)  # with no event id to lose, the second call only frees the buffer later
        signal(core, &core.buffers[index], core.queues[core.buffers[index].queue].consumer,
               core.queues[core.buffers[index].queue].producer)
        return 0
    index = held_buffer(core, instruction)
    if index < 0:
        return 1
    cdef const Queue* queue = &core.queues[instruction.args[0]]
    cdef Buffer* buffer = &core.buffers[index]
    core.block.generations += 1
    core.block.issues[QUEUE_ISSUE] += 1
    buffer.state, buffer.freed_site, buffer.generation = BUFFER_FREE, instruction.site, core.block.generations
    buffer.free_event = signal(core, buffer, queue.consumer, queue.producer)
    return buffer.free_event < 0


cdef int queue_state(Core* core, const Instruction* instruction) noexcept nogil:
    """args: the queue, and what to count: 0 its free buffers, 1 its enqueued tensors, 2 its room for more."""
    cdef int[3] counts = [0, 0, 0]
    cdef const Queue* queue
    cdef int index
    if 0 <= instruction.args[0] < MAX_QUEUES and core.block.queues_ready >> instruction.args[0] & 1:
        queue = &core.queues[instruction.args[0]]
        counts[1], counts[2] = queue.waiting, queue.depth - queue.waiting
        for index in range(queue.first, queue.first + queue.buffers):
            counts[0] += core.buffers[index].state == BUFFER_FREE
    core.block.result = counts[<uint64_t>instruction.args[1] % 3]
    return 0


cdef int free_all_event(Core* core, const Instruction* instruction) noexcept nogil:
    cdef const Queue* queue = ready_queue(core, instruction)
    cdef int index
    if queue == NULL:
        return 1
    for index in range(queue.first, queue.first + queue.buffers):
        if await_free(core, &core.buffers[index]):
            return 1
    return 0


cdef int take_event_id(Core* core, const Instruction* instruction) noexcept nogil:
    """args: source pipe, destination pipe, and whether to reserve the id or only peek at it."""
    cdef int64_t source = instruction.args[0], destination = instruction.args[1]
    cdef int event = -1 if _pipes.check_pipes(core, source, destination) else lowest_free_event(
        core, source, destination)
    if event < 0:
        return 1
    core.block.events_taken[source][destination] |= (instruction.args[2] != 0) << event
    core.block.result = event
    return 0


cdef int release_event_id(Core* core, const Instruction* instruction) noexcept nogil:
    """args: source pipe, destination pipe, event id."""
    if _pipes.check_event(core, instruction):
        return 1
    core.block.events_taken[instruction.args[0]][instruction.args[1]] &= ~(1 << instruction.args[2])
    return 0


cdef int close_queues(Core* core) noexcept nogil:
    """Wait for the flag of every freed buffer, as a TPipe does when it ends. An unfreed tensor is a leak."""
    cdef int index
    for index in range(core.block.buffer_count):
        if close_buffer(core, index):
            return 1
    return 0


cdef void drop_enqueued(Core* core, Queue* queue) noexcept nogil:
    """Clear the flags of the tensors that nobody dequeued, so that the leak is their only finding."""
    cdef int flag
    for flag in queue.events[:queue.waiting]:
        core.block.flags_set[flag // PIPES % PIPES][flag % PIPES] &= ~(1 << flag // PIPES // PIPES)
        core.block.events_taken[flag // PIPES % PIPES][flag % PIPES] &= ~(1 << flag // PIPES // PIPES)
    queue.waiting = 0


cdef int close_buffer(Core* core, int index) noexcept nogil:
    cdef Buffer* buffer = &core.buffers[index]
    if buffer.queue >= 0 and buffer.state != BUFFER_FREE:
        fail(core, "leak", index, buffer.state == BUFFER_QUEUED)
        core.fault.site = buffer.state_site
        warn(core)
        drop_enqueued(core, &core.queues[buffer.queue])
    return buffer.queue >= 0 and await_free(core, buffer)


cdef int retire(Core* core, const Instruction* instruction) noexcept nogil:
    """Return the first operand's buffer to its pool, or without an operand, a queue's buffers. args: the queue."""
    cdef Pointer pointer
    cdef const Queue* queue
    cdef Buffer* buffer
    cdef int first, count = 1, index
    if instruction.memory[0].handle >= 0:
        if _buffers.resolve(core, &instruction.memory[0], _buffers.IN_LOCAL_MEMORY, &pointer):
            return 1
        first = pointer.buffer
    else:
        queue = ready_queue(core, instruction)
        if queue == NULL:
            return 1
        first, count = queue.first, queue.buffers
        core.block.queues_ready &= ~(<uint64_t>1 << instruction.args[0])
    core.block.generations += 1
    core.block.reset_site = instruction.site
    for index in range(first, first + count):
        if close_buffer(core, index):
            return 1
        buffer = &core.buffers[index]
        buffer.size, buffer.queue, buffer.of_pipe, buffer.first_generation = 0, -1, False, core.block.generations
    while core.block.buffer_count and (  # drop retired buffers from the end of the table
            core.buffers[core.block.buffer_count - 1].first_generation
            > core.buffers[core.block.buffer_count - 1].generation):
        core.block.buffer_count -= 1
    return 0


cdef int reset_pipe(Core* core, const Instruction* instruction) noexcept nogil:
    """Free the pipe's first buffer, and all buffers after it. args: whether the pipe is being destroyed.

    Then those of no queue stay usable until the next allocation: CATLASS destroys its pipe only to be rid of its flags.
    """
    cdef int first = 0, index
    cdef Buffer* buffer
    cdef int[<int>LOCAL_MEMORIES] is_reset
    if close_queues(core):
        return 1
    while first < core.block.buffer_count and not core.buffers[first].of_pipe:
        first += 1
    for index in range(LOCAL_MEMORIES):
        is_reset[index] = False
    for index in range(first, core.block.buffer_count):
        if core.buffers[index].of_pipe and not is_reset[core.buffers[index].memory]:
            core.block.top[core.buffers[index].memory] = core.buffers[index].start
            is_reset[core.buffers[index].memory], core.block.reset_site = True, instruction.site
    core.block.queues_ready = 0
    memset(core.block.events_taken, 0, sizeof(core.block.events_taken))
    if not instruction.args[0]:
        core.block.buffer_count = first
        return 0
    core.block.generations += 1
    for buffer in core.buffers[first:core.block.buffer_count]:
        if buffer.queue >= 0:
            buffer.first_generation = core.block.generations
        buffer.state, buffer.queue, buffer.of_pipe = BUFFER_FREE, -1, False
    _pipes.drain(core)
    return 0

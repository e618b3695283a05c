"""The simulator's side of include/asim/bridge.h.

The Python front end checks and encodes each distinct call once, with placeholders for its tensors and its scalar.
Repeated calls go straight to the engine, with the real operands filled in.
"""
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint64_t, uintptr_t
from libc.stdio cimport _IOLBF, fflush, setvbuf, stdout
from libc.stdlib cimport calloc
from libc.stdlib cimport exit as c_exit
from libc.string cimport memcpy, memset

from ascend_sim.engine cimport _dispatch
from ascend_sim.engine._runner cimport InstructionStream, VectorCore
from ascend_sim.engine._state cimport BUFFER_FREE, MAX_BUFFERS, Buffer, Core, Handle
from ascend_sim.isa._csrc cimport Instruction, Operand

from ascend_sim.launch.block import current_block

cdef extern from "include/asim/bridge.h" nogil:
    enum:
        ASIM_MAX_VALUES, ASIM_FIELDS
        ASIM_IS_SCALAR, ASIM_IS_RECORD, ASIM_IS_LOCAL, ASIM_IS_GLOBAL, ASIM_IS_POINTER

    ctypedef struct Value "asim_value":
        int32_t kind, dtype
        const char* text
        int64_t fields[8]

    ctypedef struct Call "asim_call":
        const char* name
        const char* file
        int32_t line, count

    ctypedef struct Result "asim_result":
        int64_t number, offset, end, bytes

    ctypedef struct BlockView "asim_block":
        void* bridge
        int64_t index, count
        uintptr_t ub, ub_bytes, global_start "global", global_bytes

    ctypedef void (*Entry "asim_entry")(BlockView* block, void* arguments) noexcept
    ctypedef int (*Handler)(BlockView* block, const Call* call, const Value* values, Result* result) noexcept

    ctypedef struct HostTable "asim_host_table":
        Handler issue, ask, expose
        void (*stored)(const BlockView* block, uintptr_t address, uintptr_t size) noexcept
        int (*is_device)(uintptr_t address, uintptr_t size) noexcept
        uintptr_t device, device_bytes

cdef extern from *:
    """
    __attribute__((visibility("default"))) asim_host_table asim_host;
    #ifdef __linux__
    #include <signal.h>
    #include <sys/prctl.h>
    #define asim_end_with_parent() prctl(PR_SET_PDEATHSIG, SIGKILL)
    #else
    #define asim_end_with_parent() 0
    #endif
    """
    HostTable asim_host
    int asim_end_with_parent()

cdef enum:
    MAX_ENCODINGS = 1 << 14
    OVERRUN_SIZES = 64  # a global pointer this many sizes past an allocation still belongs to it

cdef uint64_t SCALAR_PLACEHOLDER = 0xA5C3_5A3C_96E1_7B2D
PLACEHOLDER_BITS = SCALAR_PLACEHOLDER

cdef struct Request:
    Call call
    Value values[<int>ASIM_MAX_VALUES]

cdef struct Span:
    uintptr_t start, end

cdef Span* device_spans = NULL  # sorted. An outgrown array is not freed, since another thread may be reading it
cdef Py_ssize_t device_span_count = 0, device_span_capacity = 0
cdef object host_service = None
cdef char[4096] output_buffer


cdef str text_at(const char* text):
    return None if text == NULL else (<bytes>text).decode("utf-8", "surrogateescape")


cdef tuple unpacked(const Call* call, const Value* values):
    cdef list found = []
    cdef const Value* value
    for value in values[:call.count]:
        found.append((value.kind, value.dtype, text_at(value.text), [
            value.fields[field] for field in range(value.dtype if value.kind == ASIM_IS_RECORD else 3)]))
    return text_at(call.name), text_at(call.file), call.line, found


cdef int set_result(tuple answer, Result* result) except -1:
    result.number, result.offset, result.end, result.bytes = answer
    return 0


cdef class Bridge:
    """Runs one block. `caller` makes the Python calls, and `encodings` may be shared by the blocks of a launch.

    `strays` are the launch's arguments that point into no allocation, such as a pointer to the host's memory.
    """

    cdef BlockView view
    cdef Core* core
    cdef object block, caller, failure
    cdef dict encodings
    cdef tuple strays
    cdef int arguments
    cdef int32_t exposed[<int>MAX_BUFFERS]  # by buffer: 1 + a handle to it, once a raw pointer may lead there

    def __cinit__(self, block, caller, dict encodings, tuple strays):
        cdef uintptr_t low = <uintptr_t>-1, high = 0
        cdef const Buffer* buffer
        self.block, self.caller, self.encodings, self.strays = block, caller, encodings, strays
        self.core, self.arguments = (<VectorCore?>block.core).state, len(block.host.argument_names)
        for buffer in self.core.buffers[:self.arguments]:
            if buffer.written != NULL:
                low, high = min(low, <uintptr_t>buffer.data), max(high, <uintptr_t>buffer.data + buffer.size)
        self.view = BlockView(<void*>self, block.index, block.host.block_dim, <uintptr_t>self.core.ub,
                              self.core.machine.facts.ub_bytes, low, high - low if high else 0)

    def address_of(self, int argument):
        if not 0 <= argument < self.arguments:
            raise IndexError(argument)
        return <uintptr_t>self.core.buffers[argument].data

    def run(self, uintptr_t entry, uintptr_t arguments):
        (<Entry>entry)(&self.view, <void*>arguments)
        failure, self.failure = self.failure, None
        if failure is not None:
            raise failure

    cdef int argument_at(self, uintptr_t address) noexcept:
        """The allocation that holds this address, or else the last one before it; -1 if there is none nearby."""
        cdef int index, found = -1
        cdef uintptr_t start, stray, nearest = 0
        for index in range(self.arguments):
            start = <uintptr_t>self.core.buffers[index].data
            if address - start < <uintptr_t>self.core.buffers[index].size:
                return index
            if nearest <= start <= address and (
                    address - start <= <uintptr_t>self.core.buffers[index].size * OVERRUN_SIZES):
                found, nearest = index, start
        for stray in self.strays:
            if nearest <= stray <= address:
                return -1
        return found

    cdef int64_t ub_offset(self, uintptr_t address) noexcept:
        """Convert an address to an offset in UB. A small one already is; any other is a host address."""
        return address if address < self.view.ub_bytes else address - self.view.ub

    cdef int exposed_at(self, int64_t address) noexcept:
        """The exposed buffer that holds this place in UB, or else the nearest; -1 if there is none."""
        cdef int index, found = -1
        cdef int64_t distance, min_distance = 0
        cdef const Buffer* buffer
        for index in range(self.arguments, self.core.block.buffer_count):
            buffer = &self.core.buffers[index]
            if self.exposed[index] and not buffer.size:  # it may have become part of a later one
                self.exposed[self.core.handles[self.exposed[index] - 1].buffer] = self.exposed[index]
            elif self.exposed[index]:
                # Running off the end of a buffer is far more common than starting before one.
                distance = (max(0, address + 1 - buffer.start - buffer.size) if address >= buffer.start
                            else buffer.start - address + self.core.machine.facts.ub_bytes)
                if found < 0 or distance <= min_distance:
                    found, min_distance = index, distance
        return found

    cdef int current_handle(self, int buffer) noexcept:
        """Return the buffer's newest handle, since a pointer stays valid across a free and a new allocation."""
        cdef int handle = self.exposed[buffer] - 1, later
        cdef const Buffer* target = &self.core.buffers[buffer]
        if self.core.handles[handle].generation != target.generation and target.state != BUFFER_FREE:
            for later in range(self.core.block.handle_count - 1, handle, -1):
                if self.core.handles[later].buffer == buffer:
                    self.exposed[buffer] = later + 1
                    return later
        return handle

    cdef void locate(self, Value* value) noexcept:
        """Turn an address into a handle, which is -1 if there is none, and an offset."""
        cdef int64_t address = value.fields[0], anchor, handle = -1, offset = 0, ub_bytes = self.view.ub_bytes
        cdef int buffer
        if value.kind == ASIM_IS_GLOBAL:
            handle = self.argument_at(address)
            offset = value.fields[1] - <int64_t>self.core.buffers[handle].data if handle >= 0 else address
            value.fields[0], value.fields[1], value.fields[2] = handle, offset, -1
        elif value.kind == ASIM_IS_POINTER:
            address = self.ub_offset(address)
            anchor = self.ub_offset(value.fields[1]) if self.core.settings.check else address
            buffer = self.exposed_at(anchor) if -ub_bytes <= anchor <= address < 2 * ub_bytes else -1
            if buffer >= 0:
                handle = self.current_handle(buffer)
                offset = address - self.core.buffers[buffer].start - self.core.handles[handle].cursor
            value.fields[0], value.fields[1], value.fields[2] = handle, offset, -1

    cdef int ask(self, const Call* call, const Value* values, Result* result) except -1:
        cdef Value[<int>ASIM_MAX_VALUES] located
        cdef int index
        for index in range(call.count):
            located[index] = values[index]
            self.locate(&located[index])
        return set_result(self.caller.call(*unpacked(call, located)), result)

    cdef int issue(self, const Call* call, const Value* values, Result* result) except -1:
        cdef Request request
        cdef Operand[<int>ASIM_MAX_VALUES] operands
        cdef Value* value
        cdef int tensors = 0, scalars = 0
        cdef uint64_t scalar = 0
        request.call = call[0]
        memcpy(request.values, values, call.count * sizeof(Value))
        for value in request.values[:call.count]:
            if value.kind == ASIM_IS_SCALAR:
                scalar, value.fields[0], scalars = value.fields[0], 0, scalars + 1
            elif value.kind in (ASIM_IS_LOCAL, ASIM_IS_GLOBAL, ASIM_IS_POINTER):
                self.locate(value)
                if value.fields[0] < 0:
                    return self.ask(call, values, result)
                operands[tensors] = Operand(value.fields[1], value.fields[2], value.fields[0], 0, 0)
                value.fields[0], value.fields[1], value.fields[2], tensors = tensors, 0, -1, tensors + 1
        if self.encodings is None or scalars > 1:
            return self.ask(call, values, result)
        key = PyBytes_FromStringAndSize(<const char*>&request, sizeof(Call) + call.count * sizeof(Value))
        program = self.encodings.get(key, self)
        if program is self:
            if len(self.encodings) >= MAX_ENCODINGS:
                self.encodings.clear()
            program = self.encodings[key] = self.caller.encode(*unpacked(call, request.values))
        if program is None:
            return self.ask(call, values, result)
        self.replay(<InstructionStream?>program, operands, scalar)
        result.number = _dispatch.table().result(self.core)
        current_block()  # running Python code handles Ctrl-C, lets other threads run, and stops a cancelled block
        return 0

    cdef int replay(self, InstructionStream program, const Operand* operands, uint64_t scalar) except -1:
        cdef Instruction instruction
        cdef Operand* operand
        cdef const Operand* real
        cdef int64_t index
        for index in range(program.length):
            instruction = program.instructions[index]
            if instruction.scalar == SCALAR_PLACEHOLDER:
                instruction.scalar = scalar
            for operand in instruction.memory[:4]:
                if operand.handle >= 0:
                    real = &operands[operand.handle]
                    operand.handle, operand.offset, operand.end = real.handle, real.offset + operand.offset, real.end
            if self.core.block.polling.is_due:
                self.block.yield_turn()
            if _dispatch.table().issue(self.core, &instruction) != NULL:
                self.block.fail()
        return 0

    cdef int expose(self, const Call* call, const Value* values, Result* result) except -1:
        cdef int64_t handle = values.fields[0]
        if not 0 <= handle < self.core.block.handle_count or self.core.block.overflowed:
            return self.ask(call, values, result)  # which reports what is wrong with the tensor
        cdef const Handle* known = &self.core.handles[handle]
        self.exposed[known.buffer] = handle + 1
        result.number = self.view.ub + self.core.buffers[known.buffer].start + known.cursor + values.fields[1]
        return 0


cdef int issue(BlockView* block, const Call* call, const Value* values, Result* result) noexcept with gil:
    try:
        return (<Bridge>block.bridge).issue(call, values, result)
    except BaseException as failure:
        (<Bridge>block.bridge).failure = failure
        return 1


cdef int ask(BlockView* block, const Call* call, const Value* values, Result* result) noexcept with gil:
    if block == NULL:
        if host_service is None:
            return 1
        return set_result(host_service(*unpacked(call, values)), result)
    try:
        return (<Bridge>block.bridge).ask(call, values, result)
    except BaseException as failure:
        (<Bridge>block.bridge).failure = failure
        return 1


cdef int expose(BlockView* block, const Call* call, const Value* values, Result* result) noexcept with gil:
    try:
        return (<Bridge>block.bridge).expose(call, values, result)
    except BaseException as failure:
        (<Bridge>block.bridge).failure = failure
        return 1


cdef void stored(const BlockView* block, uintptr_t address, uintptr_t size) noexcept:
    """Mark the bytes of a raw C++ store as initialised. The store is not checked or timed."""
    cdef Core* core = (<Bridge>block.bridge).core
    cdef uintptr_t offset = address - block.ub
    cdef const Buffer* buffer
    if offset < block.ub_bytes:
        size = min(size, block.ub_bytes - offset)
        memset(core.ub + core.shadow + offset, 0, size)
        core.ub_dirty = max(core.ub_dirty, <int64_t>(offset + size))
        return
    for buffer in core.buffers[:(<Bridge>block.bridge).arguments]:
        offset = address - <uintptr_t>buffer.data
        if buffer.written != NULL and offset < <uintptr_t>buffer.size:
            memset(buffer.written + offset, 1, min(size, buffer.size - offset))


cdef int is_device(uintptr_t address, uintptr_t size) noexcept:
    cdef Py_ssize_t low = 0, high = device_span_count, middle
    while low < high:
        middle = (low + high) >> 1
        if device_spans[middle].end <= address:
            low = middle + 1
        elif device_spans[middle].start >= address + size:
            high = middle
        else:
            return True
    return False


asim_host = HostTable(issue, ask, expose, stored, is_device, 0, 0)


def set_device_memory(ranges):
    """Name all device memory, as disjoint (start, size) pairs. The host's accesses to it go to `host_access`."""
    global device_spans, device_span_count, device_span_capacity
    cdef Span* spans = device_spans
    if len(ranges) > device_span_capacity:
        spans = <Span*>calloc(2 * len(ranges), sizeof(Span))
        if spans == NULL:
            raise MemoryError
        device_span_capacity = 2 * len(ranges)
    for index, (start, size) in enumerate(sorted(ranges)):
        spans[index] = Span(start, start + size)
    device_spans, device_span_count = spans, len(ranges)
    asim_host.device = spans[0].start if ranges else 0
    asim_host.device_bytes = spans[device_span_count - 1].end - spans[0].start if ranges else 0


def serve_host(service):
    """Send the calls that a program makes outside its kernels to `service`, which must not raise."""
    global host_service
    host_service = service


def prepare_child_process():
    """Make this process die with its parent, and line-buffer stdout so that a crash loses no output."""
    asim_end_with_parent()
    setvbuf(stdout, output_buffer, _IOLBF, sizeof(output_buffer))


def flush_output():
    fflush(NULL)


def exit_process(int status):
    """End the process as C's `exit` does, which runs the program's destructors and flushes its files."""
    with nogil:
        c_exit(status)

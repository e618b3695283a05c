"""Serves the calls that a compiled kernel makes through include/asim/bridge.h.

The Python front end checks and encodes each distinct call once, with placeholders for its tensors and its scalar.
Repeated calls go straight to the engine, with the real operands filled in.
"""
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memcpy, strcmp, strncmp

from ascend_sim.ascendc._call_tables cimport Key
from ascend_sim.engine cimport _buffers
from ascend_sim.launch._encodings cimport Encoding

from ascend_sim.launch.block import current_block

cdef enum:
    MAX_ENCODINGS = 1 << 14
    CALLS_PER_PAUSE = 64

# These calls of `ask` only issue a command, whose result is theirs.
cdef const char** COMMAND_CALLS = ["method.fetch_event_id", "method.alloc_event_id", "method.release_event_id", NULL]
# These give the same answer until a buffer or a pipe is set up or reset.
cdef const char** STEADY_CALLS = [
    "method.get", "method.get_with_offset", "own.queue_number", "own.queue_bytes", "own.has_preset_flags",
    "own.system_workspace_bytes", NULL]


cdef str text_at(const char* text):
    return None if text == NULL else (<bytes>text).decode("utf-8", "surrogateescape")


cdef tuple unpacked(const Call* call, const Value* values, line_at):
    cdef list found = []
    cdef const Value* value
    for value in values[:call.count]:
        found.append((value.kind, value.dtype, text_at(value.text), [
            value.fields[field] for field in range(value.dtype if value.kind == ASIM_IS_RECORD else 4)]))
    file, line = line_at(<uintptr_t>call.file) if call.line == ASIM_LINE_OF_CODE else (text_at(call.file), call.line)
    return text_at(call.name), file, line, found


cdef inline bint is_among(const char* name, const char** names) noexcept:
    while names[0] != NULL and strcmp(name, names[0]):
        names += 1
    return names[0] != NULL


cdef inline bint is_tensor(const Value* value) noexcept:
    return value.kind in (ASIM_IS_LOCAL, ASIM_IS_GLOBAL, ASIM_IS_POINTER, ASIM_IS_NEW_TENSOR)


cdef inline void start_key(Key* key, const Call* call) noexcept:
    key.words[0], key.words[1] = <uintptr_t>call.name, <uintptr_t>call.file
    key.words[2], key.length = <uint64_t><uint32_t>call.line << 32 | call.count, 3


cdef inline void add_to_key(Key* key, const Value* value, const int64_t* fields, int count) noexcept:
    cdef uint64_t* words = &key.words[key.length]
    cdef int field
    words[0], words[1] = <uint64_t>value.kind << 32 | <uint32_t>value.dtype, <uintptr_t>value.text
    for field in range(count):
        words[2 + field] = fields[field]
    key.length += 2 + count


cdef inline void add_plain_value(Key* key, const Value* value) noexcept:
    if value.kind == ASIM_IS_RECORD:
        add_to_key(key, value, value.fields, value.dtype)
    else:
        add_to_key(key, value, value.fields, 2)


cdef inline void place_value(Value* value, int64_t handle, int64_t offset, int64_t end, int memory) noexcept:
    """Give a tensor of any kind the fields that `marshalling` reads."""
    if value.kind == ASIM_IS_NEW_TENSOR:
        value.kind = ASIM_IS_LOCAL
    value.fields[0], value.fields[1], value.fields[2], value.fields[3] = handle, offset, end, memory


cdef inline bint is_source(const Call* call, const Value* values, int index) noexcept:
    """Whether the call surely only reads this global tensor: it is GetValue, or a copy to a local tensor."""
    return values[index].kind == ASIM_IS_GLOBAL and (
        index == 1 and values[0].kind == ASIM_IS_LOCAL or not strcmp(call.name, "own.get_value"))


cdef int set_result(tuple answer, Result* result) except -1:
    result.number, result.offset, result.end, result.bytes = answer
    return 0


cdef class Requests:
    """One block's calls. `caller` makes them in Python, and `encodings` may be shared by the blocks of a launch."""

    def __cinit__(self, Issuer block not None, Places places not None, caller, CallTable encodings, line_at):
        self.block, self.places, self.caller, self.encodings, self.line_at = block, places, caller, encodings, line_at
        self.core, self.answers = block.core.state, CallTable()

    cdef int constants_handle(self) except -1:
        """A card keeps a `__gm__` table in global memory. Here the constants are one buffer, until a TPipe is reset."""
        cdef _buffers.Argument span = _buffers.Argument(
            <uint8_t*>self.constants.start, NULL, self.constants.size, 0, 0, False)
        cdef int buffer = self.core.handles[self.constants_at - 1].buffer if self.constants_at else -1
        if not 0 <= buffer < self.core.block.buffer_count or self.core.buffers[buffer].data != span.data:
            self.block.catch_up()  # no instruction makes this buffer
            self.constants_at = 1 + self.block.new_handle()
            if _buffers.bind_argument(self.core, self.constants_at - 1, &span, 0):
                self.block.fail()
            self.core.buffers[self.core.block.buffer_count - 1].argument = -1
        return self.constants_at - 1

    cdef int locate(self, const Call* call, const Value* values, int index, Operand* place) except -1:
        """Find a tensor of any kind. Its handle is negative if there is none."""
        cdef const Value* value = &values[index]
        if value.kind == ASIM_IS_LOCAL:
            place.handle, place.offset, place.end = value.fields[0], value.fields[1], value.fields[2]
        elif value.kind == ASIM_IS_NEW_TENSOR:
            place.handle, place.offset, place.end = self.block.handles, 0, -1
            self.block.handles += 1
        elif value.kind == ASIM_IS_POINTER:
            place[0] = self.places.in_local_memory(value.fields[1], value.fields[0])
        elif <uintptr_t>value.fields[1] - self.constants.start < self.constants.size and is_source(call, values, index):
            place.handle, place.offset, place.end = self.constants_handle(), value.fields[1] - self.constants.start, -1
        else:
            place[0] = self.places.in_global_memory(value.fields[0], value.fields[1])
        return 0

    cdef int memory_of(self, const Value* value, const Operand* place) noexcept:
        return 0 if value.kind == ASIM_IS_GLOBAL else self.places.memory_of(place.handle)

    cdef int answer(self, const Call* call, const Value* values, Result* result) except -1:
        """Handle a call that the headers do not expect to be cached."""
        cdef Key key
        cdef const Value* value
        if is_among(call.name, COMMAND_CALLS):
            return self.issue(call, values, result)
        if not is_among(call.name, STEADY_CALLS):
            if not strncmp(call.name, "method.", 7) or not strcmp(call.name, "own.init_buffer_at"):
                self.answers.clear()
            return self.ask(call, values, result)
        start_key(&key, call)
        for value in values[:call.count]:
            add_plain_value(&key, value)
        key.words[key.length], key.length = self.block.function is None, key.length + 1
        known = self.answers.get(&key, None)
        if known is None:
            if self.answers.table.count >= MAX_ENCODINGS:
                self.answers.clear()
            known = self.caller.call(*unpacked(call, values, self.line_at))
            self.answers.put(&key, known)
        return set_result(known, result)

    cdef int ask(self, const Call* call, const Value* values, Result* result) except -1:
        cdef Value[<int>ASIM_MAX_VALUES] located
        cdef Operand place
        cdef int index
        memcpy(located, values, call.count * sizeof(Value))
        for index in range(call.count):
            if is_tensor(&values[index]):
                self.locate(call, values, index, &place)
                place_value(
                    &located[index], place.handle, place.offset, place.end, self.memory_of(&values[index], &place))
        return set_result(self.caller.call(*unpacked(call, located, self.line_at)), result)

    cdef object encode(self, const Call* call, const Value* values, const Operand* operands):
        cdef Value[<int>ASIM_MAX_VALUES] placeholders
        cdef Value* value
        cdef int tensors = 0
        memcpy(placeholders, values, call.count * sizeof(Value))
        for value in placeholders[:call.count]:
            if is_tensor(value):
                place_value(value, tensors, 0, -1, self.memory_of(value, &operands[tensors]))
                tensors += 1
        if self.encodings.table.count >= MAX_ENCODINGS:
            self.block.catch_up()  # stored instructions need what the encodings keep alive
            self.encodings.clear()
        return self.caller.encode(*unpacked(call, placeholders, self.line_at))

    cdef int issue(self, const Call* call, const Value* values, Result* result) except -1:
        cdef Key key
        cdef Operand[<int>ASIM_MAX_VALUES] operands
        cdef const Value* value
        cdef int tensors = 0, scalars = 0
        cdef int64_t memory
        cdef uint64_t scalar = 0
        cdef bint makes_tensor = False
        start_key(&key, call)
        for value in values[:call.count]:
            if value.kind == ASIM_IS_SCALAR:
                scalar, scalars = value.fields[0], scalars + 1
                add_to_key(&key, value, NULL, 0)
            elif is_tensor(value):
                makes_tensor |= value.kind == ASIM_IS_NEW_TENSOR
                self.locate(call, values, value - values, &operands[tensors])
                if operands[tensors].handle < 0:
                    return self.ask(call, values, result)
                memory, tensors = self.memory_of(value, &operands[tensors]), tensors + 1
                add_to_key(&key, value, &memory, 1)
            else:
                add_plain_value(&key, value)
        if self.encodings is None or scalars > 1:
            return self.ask(call, values, result)
        encoding = self.encodings.get(&key, self)
        if encoding is self:
            encoding = self.encode(call, values, operands)
            self.encodings.put(&key, encoding)
        if encoding is False:
            result.bytes = 1  # see `issue_without_scratch` in library/common.h
            return 0
        if encoding is None or not (<Encoding>encoding).replay(self.block, operands, scalar, -1):
            return self.ask(call, values, result)
        result.number = operands[0].handle if makes_tensor else self.core.block.result
        self.calls += 1
        if not self.calls % CALLS_PER_PAUSE:
            current_block()  # running Python code handles Ctrl-C, lets other threads run, and stops a cancelled block
        return 0

    cdef int expose(self, const Call* call, const Value* values, Result* result) except -1:
        cdef int64_t handle = values.fields[0]
        if not 0 <= handle < self.core.block.handle_count or self.core.block.overflowed:
            return self.ask(call, values, result)  # which reports what is wrong with the tensor
        result.number = self.places.expose(handle) + values.fields[1]
        return 0

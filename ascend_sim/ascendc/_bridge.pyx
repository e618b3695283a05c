"""The simulator's side of include/asim/bridge.h.

The Python front end checks and encodes each distinct call once, with placeholders for its tensors and its scalar.
Repeated calls go straight to the engine, with the real operands filled in. So do raw accesses, from hooks.h.
A kernel runs with the GIL held.
"""
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.stdio cimport _IOLBF, fflush, setvbuf, stdout
from libc.stdlib cimport calloc
from libc.stdlib cimport exit as c_exit
from libc.string cimport memchr, memcpy, memset, strcmp, strncmp

from ascend_sim.ascendc._call_tables cimport CallTable, Key
from ascend_sim.ascendc._places cimport Places
from ascend_sim.engine cimport _buffers, _dispatch
from ascend_sim.engine._runner cimport InstructionStream, VectorCore
from ascend_sim.engine._state cimport LOCAL_MEMORIES, Core
from ascend_sim.isa._csrc cimport ASIM_COMMAND, Instruction, Operand
from ascend_sim.launch._issuer cimport Issuer

from ascend_sim.ascendc import host_memory
from ascend_sim.engine._dispatch import COMMANDS
from ascend_sim.launch import call_sites
from ascend_sim.launch.block import current_block

cdef extern from "include/asim/bridge.h" nogil:
    enum:
        ASIM_MAX_VALUES, ASIM_FIELDS, ASIM_LINE_OF_CODE
        ASIM_IS_INTEGER, ASIM_IS_BOOLEAN, ASIM_IS_SCALAR, ASIM_IS_RECORD, ASIM_IS_LOCAL, ASIM_IS_GLOBAL, ASIM_IS_POINTER
        ASIM_IS_NEW_TENSOR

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
        int64_t index, count, group, sub_block, sub_blocks
        uintptr_t ub, ub_bytes
        uint32_t memory_starts[16]
        const char* launch_file
        int32_t launch_line, initialising

    ctypedef void (*Entry "asim_entry")(BlockView* block, void* arguments) noexcept
    ctypedef int (*Handler)(BlockView* block, const Call* call, const Value* values, Result* result) noexcept

    ctypedef struct HostTable "asim_host_table":
        Handler issue, ask, expose
        void (*enter)(BlockView* block, void* stop, const void* thread_local_variable) noexcept
        void (*leave)(BlockView* block) noexcept

cdef extern from "include/asim/hooks.h" nogil:
    enum:
        ASIM_STORE, ASIM_LOAD, ASIM_LOAD_OBJECT, ASIM_LOAD_BYTES, ASIM_NO_ACCESS

    ctypedef struct Access "asim_access":
        uintptr_t address, size, code
        int kind
        uintptr_t* frame

    ctypedef struct Span "asim_span":
        uintptr_t start, size

    ctypedef struct Image "asim_image":
        const char* path
        Span all, variables

    ctypedef struct Watch "asim_watch":
        BlockView block
        Image image
        Span constants
        bint has_host_image

    HostTable asim_host
    int (*asim_kernel_access)(Watch* watch, const Access* access) noexcept
    void (*asim_host_access)(const Access* access) noexcept
    Span* asim_device
    Span asim_device_extent, asim_variables
    uint8_t* asim_host_wrote
    size_t asim_device_count
    bint asim_holds(Span span, uintptr_t address, uintptr_t size)
    Image asim_image_at(uintptr_t address)
    void asim_enter(BlockView* block, void* stop, const void* thread_local_variable) noexcept
    void asim_leave(BlockView* block) noexcept
    void asim_run(Watch* watch, Entry entry, void* arguments)

cdef extern from *:
    """
    #ifdef __linux__
    #include <signal.h>
    #include <sys/prctl.h>
    #define asim_end_with_parent() prctl(PR_SET_PDEATHSIG, SIGKILL)
    #else
    #define asim_end_with_parent() 0
    #endif
    """
    int asim_end_with_parent()

cdef enum:
    MAX_ENCODINGS = 1 << 14
    MAX_ALIGNMENT = 8  # a struct has no padding at a multiple of this
    ACCESSES_PER_PAUSE = 256
    CALLS_PER_PAUSE = 64

cdef uint64_t SCALAR_PLACEHOLDER = 0xA5C3_5A3C_96E1_7B2D
PLACEHOLDER_BITS = SCALAR_PLACEHOLDER

ctypedef int (*CallHandler)(BlockView*, const Call*, const Value*, Result*) noexcept nogil
ctypedef int (*AccessHandler)(Watch*, const Access*) noexcept nogil

cdef struct Request:
    Call call
    Value values[<int>ASIM_MAX_VALUES]

cdef int RAW_LOAD = COMMANDS["raw_load"], RAW_STORE = COMMANDS["raw_store"]
# These calls of `ask` only issue a command, whose result is theirs.
cdef const char** COMMAND_CALLS = ["method.fetch_event_id", "method.alloc_event_id", "method.release_event_id", NULL]
# These give the same answer until a buffer or a pipe is set up or reset.
cdef const char** STEADY_CALLS = [
    "method.get", "method.get_with_offset", "own.queue_number", "own.queue_bytes", "own.has_preset_flags",
    "own.system_workspace_bytes", NULL]
cdef size_t device_capacity = 0
cdef object host_service = None
cdef char[4096] output_buffer


cdef str text_at(const char* text):
    return None if text == NULL else (<bytes>text).decode("utf-8", "surrogateescape")


cdef line_at(uintptr_t return_address):
    code = host_memory.ProgramCode(asim_image_at(return_address).all.start)
    site = code.image.sites.get(return_address)
    site = code.add_site(return_address) if site is None else site
    code.close()
    return call_sites.line_of(site)


cdef tuple unpacked(const Call* call, const Value* values):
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


cdef inline void make_key(Key* key, const Call* call, const Value* values) noexcept:
    """Pack all that `unpacked` reads."""
    cdef uint64_t* word = &key.words[3]
    cdef const Value* value
    cdef int field, fields
    memcpy(key.words, call, sizeof(Call))
    for value in values[:call.count]:
        word[0], word[1] = <uint64_t>value.kind << 32 | <uint32_t>value.dtype, <uintptr_t>value.text
        fields = value.dtype if value.kind == ASIM_IS_RECORD else 4
        for field in range(fields):
            word[2 + field] = value.fields[field]
        word += 2 + fields
    key.length = word - &key.words[0]


cdef inline bint is_source(const Call* call, const Value* values, int index) noexcept:
    """Whether the call surely only reads this global tensor: it is GetValue, or a copy to a local tensor."""
    return values[index].kind == ASIM_IS_GLOBAL and (
        index == 1 and values[0].kind == ASIM_IS_LOCAL or not strcmp(call.name, "own.get_value"))


cdef int set_result(tuple answer, Result* result) except -1:
    result.number, result.offset, result.end, result.bytes = answer
    return 0


cdef int site_of(const Access* access, code, Span span, dict sites) except -1:
    """Return the user's innermost site on the stack. `code` is a ProgramCode, whose span and sites follow."""
    cdef uintptr_t address = access.code
    cdef uintptr_t* frame = access.frame
    while asim_holds(span, address, 1):
        site = sites.get(address)
        site = code.add_site(address) if site is None else site
        if site:
            return site
        address, frame = frame[1], <uintptr_t*>frame[0]
    return 0


cdef class Bridge:
    """Runs one block. `caller` makes the Python calls, and `encodings` may be shared by the blocks of a launch.

    `strays` are the launch's arguments that point into no allocation, such as a pointer to the host's memory.
    """

    cdef Watch watch
    cdef BlockView* view
    cdef Core* core
    cdef Issuer block
    cdef object caller, code, memory, failure
    cdef set permitted  # the accesses to static data that `memory` has allowed
    cdef unsigned accesses, calls
    cdef CallTable encodings, answers
    cdef dict sites
    cdef Places places
    cdef int constants  # 1 + the handle of the program's constants, once a GlobalTensor has led there

    def __cinit__(self, block, caller, CallTable encodings, tuple strays):
        self.block, self.caller, self.encodings, self.permitted = block, caller, encodings, set()
        self.core, self.answers = (<VectorCore?>block.core).state, CallTable()
        self.places = Places(block.core, len(block.host.argument_names), strays, block.host.checks)
        self.view, place = &self.watch.block, block.place
        self.view.bridge, self.view.ub, self.view.ub_bytes = <void*>self, self.places.ub, self.places.ub_bytes
        self.view.index, self.view.count, self.view.group = place.block_idx, block.host.block_dim, place.group
        self.view.sub_block, self.view.sub_blocks = place.sub_block, place.sub_blocks
        for memory in range(LOCAL_MEMORIES):
            self.view.memory_starts[memory] = self.core.memories[memory].start

    def address_of(self, int argument):
        if not 0 <= argument < self.places.arguments:
            raise IndexError(argument)
        return <uintptr_t>self.core.buffers[argument].data

    def run(self, uintptr_t entry, uintptr_t arguments):
        cdef Span image = asim_image_at(entry).all
        strays = self.places.strays
        self.code = host_memory.ProgramCode(image.start)
        self.sites = self.code.image.sites
        self.memory = host_memory.HostMemory(self.block, self.code.image, strays, self.places.checks)
        self.watch.has_host_image = any([image.start <= stray < image.start + image.size for stray in strays])
        asim_run(&self.watch, <Entry>entry, <void*>arguments)
        self.code.close()
        failure, self.failure = self.failure, None
        if failure is not None:
            raise failure

    cdef int constants_handle(self) except -1:
        """A card keeps a `__gm__` table in global memory. Here the constants are one buffer, until a TPipe is reset."""
        cdef _buffers.Argument span = _buffers.Argument(
            <uint8_t*>self.watch.constants.start, NULL, self.watch.constants.size, 0, 0, False)
        cdef int buffer = self.core.handles[self.constants - 1].buffer if self.constants else -1
        if not 0 <= buffer < self.core.block.buffer_count or self.core.buffers[buffer].data != span.data:
            self.block.catch_up()  # no instruction makes this buffer
            self.constants = 1 + self.block.new_handle()
            if _buffers.bind_argument(self.core, self.constants - 1, &span, 0):
                self.block.fail()
            self.core.buffers[self.core.block.buffer_count - 1].argument = -1
        return self.constants - 1

    cdef int locate(self, Value* value, bint is_read) except -1:
        """Give a tensor of any kind these fields: its handle, which is -1 if there is none, offset, end and memory."""
        cdef Operand place
        if value.kind == ASIM_IS_NEW_TENSOR:
            value.kind, value.fields[0], value.fields[2] = ASIM_IS_LOCAL, self.block.new_handle(), -1
        elif value.kind == ASIM_IS_GLOBAL or value.kind == ASIM_IS_POINTER:
            place = (self.places.in_global_memory(value.fields[0], value.fields[1]) if value.kind == ASIM_IS_GLOBAL
                     else self.places.in_local_memory(value.fields[1], value.fields[0]))
            if is_read and asim_holds(self.watch.constants, value.fields[1], 1):
                place.handle, place.offset = self.constants_handle(), value.fields[1] - self.watch.constants.start
            value.fields[0], value.fields[1], value.fields[2] = place.handle, place.offset, -1
        if value.kind == ASIM_IS_LOCAL or value.kind == ASIM_IS_POINTER:
            value.fields[3] = self.places.memory_of(value.fields[0])
        return 0

    cdef int answer(self, const Call* call, const Value* values, Result* result) except -1:
        """Handle a call that the headers do not expect to be cached."""
        cdef Key key
        if is_among(call.name, COMMAND_CALLS):
            return self.issue(call, values, result)
        if not is_among(call.name, STEADY_CALLS):
            if not strncmp(call.name, "method.", 7) or not strcmp(call.name, "own.init_buffer_at"):
                self.answers.clear()
            return self.ask(call, values, result)
        make_key(&key, call, values)
        key.words[key.length], key.length = self.block.function is None, key.length + 1
        known = self.answers.get(&key, None)
        if known is None:
            if self.answers.table.count >= MAX_ENCODINGS:
                self.answers.clear()
            known = self.caller.call(*unpacked(call, values))
            self.answers.put(&key, known)
        return set_result(known, result)

    cdef int ask(self, const Call* call, const Value* values, Result* result) except -1:
        cdef Value[<int>ASIM_MAX_VALUES] located
        cdef int index
        for index in range(call.count):
            located[index] = values[index]
            self.locate(&located[index], is_source(call, values, index))
        return set_result(self.caller.call(*unpacked(call, located)), result)

    cdef int issue(self, const Call* call, const Value* values, Result* result) except -1:
        cdef Request request
        cdef Key key
        cdef Operand[<int>ASIM_MAX_VALUES] operands
        cdef Value* value
        cdef int tensors = 0, scalars = 0
        cdef uint64_t scalar = 0
        cdef bint makes_tensor = False
        request.call = call[0]
        memcpy(request.values, values, call.count * sizeof(Value))
        for value in request.values[:call.count]:
            if value.kind == ASIM_IS_SCALAR:
                scalar, value.fields[0], scalars = value.fields[0], 0, scalars + 1
            elif value.kind in (ASIM_IS_LOCAL, ASIM_IS_GLOBAL, ASIM_IS_POINTER, ASIM_IS_NEW_TENSOR):
                makes_tensor |= value.kind == ASIM_IS_NEW_TENSOR
                self.locate(value, is_source(call, values, value - request.values))
                if value.fields[0] < 0:
                    return self.ask(call, values, result)
                operands[tensors] = Operand(value.fields[1], value.fields[2], value.fields[0], 0, 0)
                value.fields[0], value.fields[1], value.fields[2], tensors = tensors, 0, -1, tensors + 1
        if self.encodings is None or scalars > 1:
            return self.ask(call, values, result)
        make_key(&key, call, request.values)
        program = self.encodings.get(&key, self)
        if program is self:
            if self.encodings.table.count >= MAX_ENCODINGS:
                self.block.catch_up()  # stored instructions need what the encodings keep alive
                self.encodings.clear()
            program = self.caller.encode(*unpacked(call, request.values))
            self.encodings.put(&key, program)
        if program is None:
            return self.ask(call, values, result)
        if program is False:
            result.bytes = 1  # see `issue_without_scratch` in library/common.h
            return 0
        self.replay(<InstructionStream?>program, operands, scalar)
        result.number = operands[0].handle if makes_tensor else _dispatch.table().result(self.core)
        self.calls += 1
        if not self.calls % CALLS_PER_PAUSE:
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
            self.execute(&instruction)
        return 0

    cdef int execute(self, const Instruction* instruction) except -1:
        if self.block.program is not None and self.block.store(instruction, False):
            return 0
        if self.core.block.polling.is_due:
            self.block.yield_turn()
        if _dispatch.table().issue(self.core, instruction) != NULL:
            self.block.fail()
        return 0

    cdef int access(self, const Access* access) except -1:
        """Check a raw access that is about to happen."""
        cdef Instruction instruction
        cdef Operand* operand
        cdef int64_t checked
        self.accesses += 1
        if access.kind == ASIM_NO_ACCESS or not self.accesses % ACCESSES_PER_PAUSE:
            current_block()  # as in `issue`
            if access.kind == ASIM_NO_ACCESS:
                return 0
        memset(&instruction, 0, sizeof(Instruction))
        for operand in instruction.memory[:4]:
            operand[0] = Operand(0, -1, -1, -1, -1)
        instruction.site = site_of(access, self.code, self.watch.image.all, self.sites)
        instruction.memory[0] = self.places.of_access(access.address)
        if instruction.memory[0].handle < 0 or not self.places.is_inside(&instruction.memory[0]):
            if self.is_hosts(access, instruction.site, instruction.memory[0].handle < 0):
                return 0
        instruction.level, instruction.opcode = ASIM_COMMAND, RAW_STORE if access.kind == ASIM_STORE else RAW_LOAD
        instruction.count = min(access.size, <uintptr_t>1 << 60)
        instruction.part = access.kind in (ASIM_LOAD_OBJECT, ASIM_LOAD_BYTES)
        self.execute(&instruction)
        if instruction.part and self.places.checks:
            # Padding need not be initialised, so check only bytes that cannot be padding.
            instruction.part, instruction.count, checked = 0, 1, access.size if access.kind == ASIM_LOAD_BYTES else 1
            while checked > 0:
                self.execute(&instruction)
                instruction.memory[0].offset += MAX_ALIGNMENT
                checked -= MAX_ALIGNMENT
        return 0

    cdef int is_hosts(self, const Access* access, int site, bint is_wild) except -1:
        """Whether this is an access that the kernel may make outside device memory. Raise if it is surely wrong."""
        cdef bint writes = access.kind == ASIM_STORE
        cdef bint is_changed_by_host = False
        cdef uint8_t* host_wrote
        cdef Image image
        key = access.address, access.size, writes
        if key in self.permitted:
            return True
        if not writes and self.view.launch_file != NULL and call_sites.line_of(site) == (
                text_at(self.view.launch_file), self.view.launch_line):
            return True  # the launch is reading a variable that holds the kernel
        image = asim_image_at(access.address)
        if image.path == NULL and not is_wild:
            return False
        if image.all.start != self.watch.image.all.start:
            self.block.catch_up()  # it may be about to print, which it must not do after a fault
        if image.all.start == self.watch.image.all.start or not asim_holds(
                image.variables if writes else image.all, access.address, access.size):  # a library's, such as stdout
            if asim_holds(asim_variables, access.address, access.size):
                host_wrote = asim_host_wrote + (access.address - asim_variables.start)
                if writes:
                    memset(host_wrote, 0, access.size)
                is_changed_by_host = memchr(host_wrote, 1, access.size) != NULL
            self.memory.access(access.address, access.size, writes, site, is_changed_by_host,
                               self.view.initialising > 0)
        if not self.view.initialising:
            self.permitted.add(key)
        return True

    cdef int expose(self, const Call* call, const Value* values, Result* result) except -1:
        cdef int64_t handle = values.fields[0]
        if not 0 <= handle < self.core.block.handle_count or self.core.block.overflowed:
            return self.ask(call, values, result)  # which reports what is wrong with the tensor
        result.number = self.places.expose(handle) + values.fields[1]
        return 0


cdef int issue(BlockView* block, const Call* call, const Value* values, Result* result) noexcept:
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
        return (<Bridge>block.bridge).answer(call, values, result)
    except BaseException as failure:
        if (<Bridge>block.bridge).failure is None:  # or else a callback of this call has failed
            (<Bridge>block.bridge).failure = failure
        return 1


cdef int expose(BlockView* block, const Call* call, const Value* values, Result* result) noexcept:
    try:
        return (<Bridge>block.bridge).expose(call, values, result)
    except BaseException as failure:
        (<Bridge>block.bridge).failure = failure
        return 1


cdef int kernel_access(Watch* watch, const Access* access) noexcept:
    try:
        return (<Bridge>watch.block.bridge).access(access)
    except BaseException as failure:
        (<Bridge>watch.block.bridge).failure = failure
        return 1


cdef void host_access(const Access* access) noexcept with gil:
    if host_service is None:
        return
    cdef Span image = asim_image_at(access.code).all
    code = host_memory.ProgramCode(image.start)
    file, line = call_sites.line_of(site_of(access, code, image, code.image.sites))
    code.close()
    host_service("host_access", file, line, [
        (ASIM_IS_INTEGER, 0, None, [access.address]), (ASIM_IS_INTEGER, 0, None, [access.size]),
        (ASIM_IS_BOOLEAN, 0, None, [access.kind == ASIM_STORE])])


asim_host = HostTable(<CallHandler><void*>issue, ask, <CallHandler><void*>expose, asim_enter, asim_leave)
asim_kernel_access, asim_host_access = <AccessHandler><void*>kernel_access, host_access


def add_program(str path, uintptr_t address):
    """Record the program that holds this address, once its variables have their initial values."""
    global asim_variables, asim_host_wrote
    cdef Image image = asim_image_at(address)
    if image.path == NULL:
        return
    host_memory.add_image(path, image.all.start, image.variables.start, image.all.start + image.all.size)
    if host_service is not None and asim_host_wrote == NULL:
        asim_host_wrote = <uint8_t*>calloc(image.variables.size + 1, 1)
        if asim_host_wrote == NULL:
            raise MemoryError
        asim_variables = image.variables


def set_device_memory(ranges):
    """Name all device memory, as disjoint (start, size) pairs. The host's accesses to it go to `host_access`."""
    global asim_device, asim_device_count, asim_device_extent, device_capacity
    cdef Span* spans = asim_device
    cdef size_t count = len(ranges)
    if count > device_capacity:
        spans = <Span*>calloc(2 * count, sizeof(Span))
        if spans == NULL:
            raise MemoryError
        device_capacity = 2 * count
    for index, (start, size) in enumerate(sorted(ranges)):
        spans[index] = Span(start, size)
    asim_device, asim_device_count, asim_device_extent = spans, count, Span(0, 0)
    if count:
        asim_device_extent = Span(spans[0].start, spans[count - 1].start + spans[count - 1].size - spans[0].start)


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

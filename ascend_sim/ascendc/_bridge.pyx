"""Runs a compiled program's blocks, and checks the loads and stores that include/asim/hooks.h reports.

Their calls go to `_requests`. A kernel runs with the GIL held.
"""
from libc.stdint cimport int64_t, uint8_t, uintptr_t
from libc.stdio cimport _IOLBF, fflush, setvbuf, stdout
from libc.stdlib cimport calloc
from libc.stdlib cimport exit as c_exit
from libc.string cimport memchr, memset

from ascend_sim.ascendc._places cimport Places
from ascend_sim.ascendc._requests cimport (
    ASIM_IS_BOOLEAN, ASIM_IS_INTEGER, BlockView, Call, Entry, HostTable, Requests, Result, Span, Value, set_result,
    text_at, unpacked,
)
from ascend_sim.engine._runner cimport VectorCore
from ascend_sim.engine._state cimport LOCAL_MEMORIES, Core
from ascend_sim.isa._csrc cimport ASIM_COMMAND, Instruction, Operand
from ascend_sim.launch._encodings cimport execute
from ascend_sim.launch._issuer cimport Issuer

from ascend_sim.ascendc import host_memory
from ascend_sim.engine._dispatch import COMMANDS
from ascend_sim.launch import call_sites
from ascend_sim.launch.block import current_block

cdef extern from "include/asim/hooks.h" nogil:
    enum:
        ASIM_STORE, ASIM_LOAD, ASIM_LOAD_OBJECT, ASIM_LOAD_BYTES, ASIM_NO_ACCESS

    ctypedef struct Access "asim_access":
        uintptr_t address, size, code
        int kind
        uintptr_t* frame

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
    MAX_ALIGNMENT = 8  # a struct has no padding at a multiple of this
    ACCESSES_PER_PAUSE = 256

ctypedef int (*CallHandler)(BlockView*, const Call*, const Value*, Result*) noexcept nogil
ctypedef int (*AccessHandler)(Watch*, const Access*) noexcept nogil

cdef int RAW_LOAD = COMMANDS["raw_load"], RAW_STORE = COMMANDS["raw_store"]
cdef size_t device_capacity = 0
cdef object host_service = None
cdef char[4096] output_buffer


def _line_at(uintptr_t return_address):
    code = host_memory.ProgramCode(asim_image_at(return_address).all.start)
    site = code.image.sites.get(return_address)
    site = code.add_site(return_address) if site is None else site
    code.close()
    return call_sites.line_of(site)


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
    cdef Requests requests
    cdef object code, memory, failure
    cdef set permitted  # the accesses to static data that `memory` has allowed
    cdef unsigned accesses
    cdef dict sites
    cdef Places places

    def __cinit__(self, block, caller, encodings, tuple strays):
        self.block, self.core, self.permitted = block, (<VectorCore?>block.core).state, set()
        self.places = Places(block.core, len(block.host.argument_names), strays, block.host.checks)
        self.requests = Requests(block, self.places, caller, encodings, _line_at)
        self.requests.constants = &self.watch.constants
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

    cdef int access(self, const Access* access) except -1:
        """Check a raw access that is about to happen."""
        cdef Instruction instruction
        cdef Operand* operand
        cdef int64_t checked
        self.accesses += 1
        if access.kind == ASIM_NO_ACCESS or not self.accesses % ACCESSES_PER_PAUSE:
            current_block()  # running Python code handles Ctrl-C, lets other threads run, and stops a cancelled block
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
        execute(self.block, &instruction)
        if instruction.part and self.places.checks:
            # Padding need not be initialised, so check only bytes that cannot be padding.
            instruction.part, instruction.count, checked = 0, 1, access.size if access.kind == ASIM_LOAD_BYTES else 1
            while checked > 0:
                execute(self.block, &instruction)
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


cdef int issue(BlockView* block, const Call* call, const Value* values, Result* result) noexcept:
    try:
        return (<Bridge>block.bridge).requests.issue(call, values, result)
    except BaseException as failure:
        (<Bridge>block.bridge).failure = failure
        return 1


cdef int ask(BlockView* block, const Call* call, const Value* values, Result* result) noexcept with gil:
    if block == NULL:
        if host_service is None:
            return 1
        return set_result(host_service(*unpacked(call, values, _line_at)), result)
    try:
        return (<Bridge>block.bridge).requests.answer(call, values, result)
    except BaseException as failure:
        if (<Bridge>block.bridge).failure is None:  # or else a callback of this call has failed
            (<Bridge>block.bridge).failure = failure
        return 1


cdef int expose(BlockView* block, const Call* call, const Value* values, Result* result) noexcept:
    try:
        return (<Bridge>block.bridge).requests.expose(call, values, result)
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

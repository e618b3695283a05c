"""The engine's Python interface: a core, an instruction stream, and the runner that executes blocks on cores."""
cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy

from ascend_sim.engine cimport _buffers, _dispatch, _polling, _tables
from ascend_sim.engine._dry_launch cimport is_dry
from ascend_sim.engine._state cimport (
    LOCAL_MEMORIES, MAX_GROUP_SIZE, Buffer, Finding, Launch, Polling, Settings, create_core, data_at, destroy_core,
    fail, grow, is_global, register_at, start_block,
)
from ascend_sim.engine.checker cimport _clocks, _history, _signals, _uninitialised
from ascend_sim.engine.checker._history cimport Signal
from ascend_sim.host._threads cimport ThreadPool, raise_interrupt
from ascend_sim.isa cimport _lane_loops
from ascend_sim.isa._csrc cimport ASIM_REGISTERS, Operand
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Pointer
from ascend_sim.timing._events cimport Event

cdef enum:
    GLOBAL_PAGE_BITS = 12

cdef bytes ONLY_FAILURES = bytes(_uninitialised.FAILS) + bytes(range(_uninitialised.FAILS, 256))


class NeedsValues(BaseException):
    """Ends a dry launch, since the kernel reads a value that was not computed."""


cdef bytes to_bytes(const void* data, int64_t size):
    return PyBytes_FromStringAndSize(<const char*>data, size)


cdef class VectorCore:
    """One simulated core, of any kind. It runs one block at a time, and no block sees what an earlier one left."""

    def __cinit__(self, Rules rules not None, memory_bytes):
        cdef int64_t[<int>LOCAL_MEMORIES] sizes = memory_bytes
        self.rules = rules
        self.state = create_core(&rules.machine, sizes)
        if self.state == NULL:
            raise MemoryError

    def __dealloc__(self):
        destroy_core(self.state)

    def fault(self):
        return self.state.fault

    def warnings(self):
        return [self.state.warnings[index] for index in range(self.state.block.warning_count)]

    def tape(self):
        """Return the events of a finished block, for `TapeReplay`."""
        return to_bytes(self.state.tape.events, self.state.block.events * sizeof(Event))

    def local_buffers(self):
        """The site, ordinal and size of each buffer in the memory of the last fault."""
        cdef const Buffer* buffers = self.state.buffers
        return [(buffers[index].site, buffers[index].ordinal, buffers[index].size)
                for index in range(self.state.block.buffer_count)
                if buffers[index].memory == self.state.fault.memory and buffers[index].size]

    def begin_yield(self):
        """Stop polling for now. The fault becomes the deadlock that it would be to poll for ever.

        Returns a count of the launch's progress, and this block's calls, events and rereads since it last rose.
        """
        cdef const Polling* polling = &self.state.block.polling
        _polling.begin_yield(self.state)
        fail(self.state, "polling", polling.buffer, polling.offset)
        self.state.fault.site = polling.site
        return (polling.seen_progress, polling.issued - polling.stall_start,
                self.state.block.events - polling.stall_events, polling.stall_reads)

    def end_yield(self, int64_t reads, int64_t instructions):
        _polling.end_yield(self.state, reads, instructions)

    def report_pending(self):
        """The block has stopped early, so a read that only a wait could excuse is a race."""
        _signals.report_pending(self.state)

    def read_register(self, int number):
        """Return a register's bytes and their shadow bytes, which are nonzero where uninitialised."""
        if not 0 <= number < ASIM_REGISTERS:
            raise IndexError(number)
        if is_dry(self.state):
            raise NeedsValues
        cdef const uint8_t* shadow = _uninitialised.shadow_of(self.state, number if self.state.settings.check else 0)
        return (to_bytes(register_at(self.state, number), REGISTER_BYTES),
                to_bytes(shadow, REGISTER_BYTES).translate(ONLY_FAILURES))

    def address_of(self, int handle):
        """Return where a handle points in its local memory, or in the host's if it is global. -1 if nowhere."""
        cdef Operand operand = Operand(0, -1, handle, 0, 0)
        cdef Pointer pointer
        if _buffers.resolve(self.state, &operand, _buffers.ANYWHERE, &pointer):
            return -1
        if is_global(self.state, &pointer):
            return <size_t>data_at(self.state, &pointer)
        return pointer.address - self.state.memories[self.state.buffers[pointer.buffer].memory].start

    def read_memory(self, int handle, int64_t offset, int64_t size):
        """Return up to `size` bytes of a buffer and their shadow bytes. It takes no simulated time."""
        cdef Operand operand = Operand(offset, -1, handle, 0, 0)
        cdef Pointer pointer
        if is_dry(self.state):
            raise NeedsValues
        if _buffers.resolve(self.state, &operand, _buffers.ANYWHERE, &pointer) or self.state.block.overflowed:
            return b"", b""
        size = max(0, min(size, pointer.high - pointer.address)) if pointer.address >= pointer.low else 0
        cdef const uint8_t* data = data_at(self.state, &pointer)
        if is_global(self.state, &pointer) or not self.state.settings.check:
            return to_bytes(data, size), bytes(size)
        return to_bytes(data, size), to_bytes(data + self.state.shadow, size).translate(ONLY_FAILURES)


cdef class CoreLease:
    """Lends cores to a `with` statement. They come from `idle` and return to it, up to `max_idle` of them."""

    cdef list idle, cores
    cdef int max_idle

    def __cinit__(self, Rules rules not None, memory_bytes, list idle not None, int count, int max_idle):
        self.idle, self.max_idle = idle, max_idle
        self.cores = [idle.pop() if idle else VectorCore(rules, memory_bytes) for _ in range(count)]

    def __enter__(self):
        return self.cores

    def __exit__(self, kind, error, traceback):
        self.idle += reversed(self.cores)
        del self.idle[:max(0, len(self.idle) - self.max_idle)]


cdef class InstructionStream:
    """Instructions that have been issued and are stored to run later."""

    def __cinit__(self):
        self.keep_alive = []

    def __dealloc__(self):
        free(self.instructions)

    cdef int append(self, const Instruction* instruction) except -1:
        if self.length == self.capacity and not grow(<void**>&self.instructions, &self.capacity, sizeof(Instruction)):
            raise MemoryError
        self.instructions[self.length] = instruction[0]
        self.length += 1
        return 0

    def close_loop(self, int64_t start):
        """Make everything after the loop command at `start` its body."""
        if not 0 <= start < self.length:
            raise IndexError(start)
        self.instructions[start].args[0] = self.length - start - 1


cdef struct Job:
    const Instruction* instructions
    int64_t length
    Signal* signals  # those that its dry run made
    int failed_on  # 1 + the worker whose core holds the fault, or 0
    unsigned overflows
    int warning_count
    Finding* warnings

cdef struct JobSet:
    Settings settings
    const _buffers.Argument* arguments
    int argument_count, first_block
    const int64_t* cursors  # for each job, where it starts in each argument; or NULL
    Job* jobs
    Core** cores


cdef const int64_t* as_cursors(bytes packed):
    return <const int64_t*><const char*>packed if packed else NULL


cdef int run_block(const JobSet* batch, Core* core, int index, const int64_t* cursors, const Instruction* instructions,
                   int64_t length, Signal* signals=NULL) noexcept nogil:
    cdef int argument
    start_block(core, index, &batch.settings)
    core.block.first_signal = signals
    for argument in range(batch.argument_count):
        if _buffers.bind_argument(core, argument, &batch.arguments[argument], cursors[argument] if cursors else 0):
            return 1
    return _dispatch.run_stream(core, instructions, length)


cdef int run_job(void* context, int64_t item, int worker) noexcept nogil:
    cdef const JobSet* batch = <const JobSet*>context
    cdef Job* job = &batch.jobs[item]
    cdef Core* core = batch.cores[worker]
    cdef const int64_t* cursors = batch.cursors + item * batch.argument_count if batch.cursors else NULL
    if run_block(batch, core, batch.first_block + item, cursors, job.instructions, job.length, job.signals):
        job.failed_on = worker + 1
    job.overflows = _lane_loops.take_overflows()
    job.warnings = <Finding*>malloc(core.block.warning_count * sizeof(Finding)) if core.block.warning_count else NULL
    if job.warnings != NULL:
        job.warning_count = core.block.warning_count
        memcpy(job.warnings, core.warnings, job.warning_count * sizeof(Finding))
    return job.failed_on


@cython.no_gc_clear  # its workers must be stopped before what they use is freed
cdef class BlockRunner:
    """Runs the blocks of one launch, with its settings and global memory.

    Each argument has an address, a size in bytes, and in `written` the address of its per-byte written flags or 0.
    `padding` is what its allocator adds. Faults with the codes in `allowed` only warn. The last `uncached` arguments
    bypass the data cache. `kinds` gives the pipes and memories of each core of a group, and `blocks` counts every core.
    """

    cdef JobSet batch
    cdef Launch launch
    cdef list allowed
    cdef dict signals  # by block, from its dry run until its values are computed
    # The blocks between `start` and `finish`. `is_shared` says that the pool's workers are running them.
    cdef JobSet started
    cdef list cores, programs
    cdef bytes cursors
    cdef ThreadPool pool
    cdef int64_t job_count, job_capacity
    cdef bint is_shared

    def __cinit__(self, addresses, sizes, written, padding, allowed, bint check, bint auto_sync, bint built_in,
                  uint64_t ctrl, int blocks, int active_cores, kinds, int uncached):
        cdef int index, count = len(sizes)
        cdef _buffers.Argument* array = <_buffers.Argument*>calloc(count + 1, sizeof(_buffers.Argument))
        if array == NULL:
            raise MemoryError
        self.batch.arguments, self.batch.argument_count = array, count
        for index in range(count):
            # Allocations are padded to whole blocks, which our own kernels rely on where there is no DataCopyPad.
            array[index] = _buffers.Argument(
                <uint8_t*><size_t>addresses[index], <uint8_t*><size_t>(written[index] if written else 0), sizes[index],
                BLOCK_BYTES - 1 if built_in else 0, padding[index] if padding else 0, index >= count - uncached)
        if not 1 <= len(kinds) <= MAX_GROUP_SIZE:
            raise ValueError(f"a group cannot have {len(kinds)} cores")
        cdef Settings* settings = &self.batch.settings
        settings.values, settings.timed, settings.check, settings.auto_sync = True, True, check, auto_sync
        settings.built_in, settings.ctrl, settings.active_cores = built_in, ctrl, active_cores
        settings.group_size = len(kinds)
        settings.kinds[0].pipes, settings.kinds[0].memories = kinds[0]
        settings.kinds[1].pipes, settings.kinds[1].memories = kinds[len(kinds) - 1]
        if check or not built_in:
            self.batch.settings.launch, self.signals = &self.launch, {}
            self.launch.history.page_bits, self.launch.root_shift = GLOBAL_PAGE_BITS, _clocks.root_shift(blocks)
            self.launch.checks, self.launch.tracks = check, check or blocks > 1
            self.launch.blocks, self.launch.has_signals = blocks, blocks > 1 and not built_in
        if allowed:
            self.allowed = [code.encode() for code in allowed]
            self.batch.settings.allowed = <const char**>calloc(len(self.allowed) + 1, sizeof(char*))
            if self.batch.settings.allowed == NULL:
                raise MemoryError
            for index in range(len(self.allowed)):
                self.batch.settings.allowed[index] = <bytes>self.allowed[index]

    def __dealloc__(self):
        self.drop_jobs()
        free(<void*>self.batch.arguments)
        free(self.batch.settings.allowed)
        free(self.launch.patches)
        _tables.destroy(&self.launch.history.pages)
        _tables.destroy(&self.launch.rounds)
        _tables.destroy(&self.launch.places)
        _tables.destroy(&self.launch.yielded)

    def resume(self, VectorCore core not None, int index, InstructionStream program not None):
        """Start a block on `core`, and run what it has issued so far. False means a fault."""
        cdef bint failed
        with nogil:
            failed = run_block(&self.batch, core.state, index, NULL, program.instructions, program.length)
        raise_interrupt()
        return not failed

    def start_books(self, VectorCore core not None, int index):
        """Start a block on `core` only to manage its buffers and queues. False means a fault."""
        cdef JobSet batch = self.batch
        batch.settings.values = batch.settings.check = batch.settings.timed = False
        batch.settings.launch = NULL
        return not run_block(&batch, core.state, index, NULL, NULL, 0)

    def start_group(self, list cores not None, int first):
        """Start the cores of one block of a mixed kernel together, since each may write to the others' memories.

        Returns a core that has a fault, or None.
        """
        cdef int member, peer
        cdef Core* core
        if len(cores) != self.batch.settings.group_size:
            raise ValueError(f"a group has {self.batch.settings.group_size} cores")
        for member in range(len(cores)):
            core = (<VectorCore?>cores[member]).state
            if run_block(&self.batch, core, first + member, NULL, NULL, 0):
                return cores[member]
            for peer in range(len(cores)):
                core.group[peer] = (<VectorCore?>cores[peer]).state
        return None

    def dry_run(self, VectorCore core not None, int index, InstructionStream program not None, bytes cursors=None):
        """Run a whole block for its tape and its accesses to global memory, touching no data. False means a fault."""
        cdef JobSet batch = self.batch
        cdef const int64_t* starts = as_cursors(cursors)
        cdef bint failed
        batch.settings.values = batch.settings.check = False
        with nogil:
            failed = run_block(&batch, core.state, index, starts, program.instructions, program.length)
        if self.launch.has_signals and core.state.block.first_signal != NULL:
            self.signals[index] = <size_t>core.state.block.first_signal
        raise_interrupt()
        return not failed

    def start(self, list cores not None, ThreadPool pool not None, int first_block, list programs not None,
              bytes cursors=None, int room=0):
        """Start computing the values of whole blocks, with a worker thread for each core but the first.

        The caller may use the first core until it calls `finish` or `abandon`, and it must call one of them.
        Until then, `extend` can add up to `room` more blocks.
        """
        cdef JobSet* batch = &self.started
        cdef int64_t capacity = len(programs) + max(room, 0), item
        self.drop_jobs()
        self.cores, self.pool, self.programs, self.cursors = cores, pool, [], cursors
        batch[0] = self.batch
        batch.settings.timed, batch.settings.launch, batch.first_block = False, NULL, first_block
        batch.cursors = as_cursors(cursors)
        batch.jobs = <Job*>calloc(1, capacity * sizeof(Job) + len(cores) * sizeof(Core*))
        if batch.jobs == NULL:
            raise MemoryError
        batch.cores, self.job_capacity = <Core**>(batch.jobs + capacity), capacity
        for item in range(len(cores)):
            batch.cores[item] = (<VectorCore?>cores[item]).state
        self.add_jobs(programs)
        self.is_shared = pool.start(run_job, batch, self.job_count, len(cores))

    def extend(self, list programs not None):
        """Add the next blocks to those that the workers are running. If that cannot be, the caller must `finish`."""
        if not self.is_shared or self.job_count + len(programs) > self.job_capacity:
            return False
        self.add_jobs(programs)
        return self.pool.extend(self.job_count, len(self.cores))

    cdef int add_jobs(self, list programs) except -1:
        cdef InstructionStream program
        cdef Job* job
        self.programs += programs
        for program in programs:
            job = &self.started.jobs[self.job_count]
            job.instructions, job.length = program.instructions, program.length
            if self.signals:
                job.signals = <Signal*><size_t>self.signals.pop(self.started.first_block + self.job_count, 0)
            self.job_count += 1
        return 0

    def finish(self):
        """Help run the started blocks. Returns the warnings in block order, and the first faulty block's core or None.
        """
        cdef const Job* jobs = self.started.jobs
        cdef int64_t count = self.job_count, item
        cdef bint is_shared = self.is_shared
        self.is_shared, warnings = False, []
        try:
            with nogil:
                if is_shared:
                    self.pool.finish(False)
                    raise_interrupt()
                elif count:
                    self.pool.run(run_job, &self.started, count, 1)
            for item in range(count):
                _lane_loops.note_overflows(jobs[item].overflows)
                for index in range(jobs[item].warning_count):
                    warnings.append(jobs[item].warnings[index])
                if jobs[item].failed_on:
                    return warnings, self.cores[jobs[item].failed_on - 1]
            return warnings, None
        finally:
            self.drop_jobs()

    def abandon(self):
        """Stop the blocks that were started and have not finished."""
        self.drop_jobs()
        _signals.remove_patches(&self.launch)
        raise_interrupt()

    cdef void drop_jobs(self) noexcept:
        cdef int64_t item
        if self.is_shared:
            self.is_shared = False
            with nogil:
                self.pool.finish(True)
        for item in range(self.job_count):
            free(self.started.jobs[item].warnings)
        self.job_count = 0
        free(self.started.jobs)
        self.started.jobs = NULL

    def make_dry(self):
        """Before the first block of an unchecked launch: compute no values. See `_dry_launch.pxd`."""
        self.batch.settings.values, self.launch.tracks = False, True

    def set_stored_to(self, bytes flags not None):
        """Before a dry run: a flag for each argument that this block or an earlier one may write to.

        The loads of other arguments may go unrecorded, so the first write to one of those counts as a conflict.
        """
        cdef const _buffers.Argument* tensors = self.batch.arguments
        cdef int count = self.batch.argument_count, written, index
        cdef uint64_t read_only = <uint64_t>-1
        if len(flags) < count:
            raise ValueError("each argument needs a flag")
        for written in range(count):
            for index in range(min(count, 64) if flags[written] else 0):
                if (tensors[index].data < tensors[written].data + tensors[written].size
                        and tensors[written].data < tensors[index].data + tensors[index].size):
                    read_only &= ~(<uint64_t>1 << index)
        self.launch.has_conflict |= self.launch.read_only & ~read_only != 0
        self.launch.read_only = read_only

    def take_conflict(self):
        """Whether the results of the blocks that were run since the last call may depend on their order."""
        found, self.launch.has_conflict = self.launch.has_conflict, False
        return found

    def race(self):
        """After the last block: the first fault in global memory, or None."""
        _signals.settle(&self.launch)
        return self.launch.race if self.launch.race.code != NULL else None

    @property
    def was_misled(self):
        """After `race`: whether a block may have acted on a racy value, so that later faults mean nothing."""
        return self.launch.was_misled

    def warnings(self):
        """The allowed faults in global memory."""
        return [self.launch.warnings[index] for index in range(self.launch.warning_count)]

    def accesses(self):
        """Return (host address, size, writes, is_atomic) for each range of global memory that was accessed."""
        return _history.touched_ranges(&self.launch.history)

# The state of one simulated core while it runs a block.
#
# A handler returns 0, or the result of `fail`, which stores a finding in the core. launch/findings words the message.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from ascend_sim.engine._tables cimport Arena, Table
from ascend_sim.engine.checker._clocks cimport VectorClock
from ascend_sim.engine.checker._history cimport History, Signal, Signals
from ascend_sim.isa._csrc cimport ASIM_REGISTERS, Instruction
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Machine, Op, Overflow, Pointer
from ascend_sim.timing._events cimport ISSUE_KINDS, PIPES, Clock, Event, Memory

cdef enum:
    MAX_BUFFERS = 512
    MAX_QUEUES = 64
    MAX_PIPE_BUFFERS = 64
    MAX_POINTERS = 64
    MAX_WARNINGS = 32
    UB_WORD_SETS = 8192    # of 64 words of 4 bytes: more than any UB
    CACHE_LINE = 64        # of the scalar unit's data cache
    MAX_STORE_RUNS = 8
    MAX_GROUP_SIZE = 3     # a cube core and two vector cores
    EVENT_IDS = 8
    MUTEX_IDS = 32
    ISSUE_WINDOW = 110     # the shared queue of 58, and 26 in front of each execution unit
    ISSUE_HORIZON = 8192
    SHORT_LOOP = 8         # a loop with more instructions than this hides its own set-up
    LOADS_IN_FLIGHT = 64   # a load counts as finished once this many later ones have been issued
    POISON = 0xFF          # a NaN in every float format that has one
    SATURATION_UNSET = 8   # a mode bit: CTRL defers to a Cast's trait, whose sat_mode is UNKNOWN

# The engine's own registers. Those that are used in pairs are adjacent.
cdef enum:
    ZEROS, ONES, VECTOR_MASK, SCALAR
    STAGE, STAGE_HIGH, SPARE, SPARE_HIGH, ENABLES, EVENS, ODDS
    FIRST_TEMPORARY

# The local memories lie one after another in one address space, which starts at `Core.ub`. Every core of a chip has the
# same layout, so that it can name a place in another core of its group.
cdef enum:
    UB, L1, L0A, L0B, L0C, BT, FB, L0A_MX, L0B_MX, SPARSE_INDEX, SSBUFFER, LOCAL_MEMORIES
    GLOBAL_MEMORY = LOCAL_MEMORIES

cdef struct LocalMemory:
    int64_t start, end
    int64_t scratch  # the vendor's library may use everything from here on
    int64_t alignment  # that its instructions need of a tensor

# A vector, cube or coupled core: a bit for each pipe and each memory that it has.
cdef struct CoreKind:
    uint32_t pipes, memories

# The kinds of access that a LocalMemBar tells apart. The first two are LOAD and STORE of `checker/_history.pxd`.
cdef enum:
    VECTOR_LOAD, VECTOR_STORE, SCALAR_LOAD, SCALAR_STORE, ACCESS_KINDS

cdef enum:
    READS = 1
    WRITES = 2

# A vector function's recorded instructions. They address memory through its pointer arguments.
cdef struct Trace:
    Op* ops
    int32_t count
    int64_t capacity
    double cycles
    int64_t operations

cdef enum:
    BUFFER_FREE, BUFFER_HELD, BUFFER_QUEUED

cdef struct Flag:
    int64_t event
    VectorClock clock
    int32_t site

cdef struct Buffer:
    uint8_t* data       # global memory only
    uint8_t* written    # global memory: a flag per byte, or NULL if all of it has been written
    int64_t start       # its address, in a local memory
    int64_t size
    int64_t slack       # global memory: bytes past the end that a whole-block store may overwrite
    int64_t padding     # global memory: bytes past the end that the allocator adds
    int32_t memory
    int32_t site        # where it was allocated
    int32_t ordinal     # how many earlier calls at that site allocated
    int32_t argument    # global memory: which of the kernel's arguments; else -1
    int32_t generation  # changes when it is freed, to detect stale handles
    int32_t first_generation  # an older handle refers to a buffer that a TPipe has taken back
    int32_t state_site  # where it was last allocated from its queue, enqueued or dequeued
    int32_t freed_site  # where it was last freed
    int32_t queue, state, free_event
    Flag handover       # on a 950's vector core: its last EnQue or FreeTensor, which take no event id
    bint of_pipe
    bint is_uncached    # global memory: the scalar unit reaches it without its data cache
    uint8_t use         # READS and WRITES of the instruction in progress
    uint8_t bypasses_l2  # global memory: READS and WRITES
    int64_t read_at[<int>PIPES]  # the last tape event of each pipe that read it
    int64_t written_at[<int>PIPES]
    bint was_read[<int>PIPES]
    bint was_written[<int>PIPES]
    int64_t unread_start, unread_end  # its last result, while nothing has read it
    int32_t unread_site
    int64_t stored[6]    # the last copy from it to global memory: both addresses, its bursts, length and strides
    uint32_t stored_at   # the tick of that copy

cdef struct Handle:
    int64_t cursor
    int32_t buffer, generation, buffer_site

cdef struct Queue:
    int32_t first, buffers, next, depth, site  # `buffers` is 0 until InitBuffer
    int32_t producer, consumer
    int32_t waiting
    int32_t queued[<int>MAX_PIPE_BUFFERS]
    int32_t events[<int>MAX_PIPE_BUFFERS]

cdef struct Tape:
    Event* events
    double* times
    int64_t capacity
    Event dummy

cdef struct Pipe:
    uint32_t issued
    VectorClock clock  # of its next instruction

cdef struct Mutex:
    Flag unlocked
    int32_t pipe  # the last to lock it
    bint is_locked

# The reason why some bytes are in doubt. A shadow byte is an index into `origins`; 0 means initialised.
cdef struct Origin:
    const char* code
    int32_t site, buffer_site, ordinal, argument

# A load has no mask, so its bytes count as read only once an instruction uses them.
cdef struct Load:
    int32_t address, size, span
    int32_t reach  # the bytes of its register that any instruction has taken as an operand
    int32_t noted  # the bytes of memory that count as read so far
    int32_t site
    uint32_t tick
    Pointer missed  # for a load that starts past its buffer, whose `size` is then negative: that buffer

# The recent loads behind a register's value, a bit for each. Bit 0 is load number `loads_at`.
cdef struct Provenance:
    uint64_t loads
    uint64_t carried  # the subset whose lanes have not moved
    uint32_t loads_at
    bint is_as_loaded

cdef struct Finding:
    const char* code
    const char* subject
    int32_t block, site, caller, other_site, other_caller
    int32_t buffer_site, ordinal, argument
    int32_t pipe, other_pipe
    int32_t memory, other_block  # of the buffer, and of the earlier access in a race; or -1
    int32_t producer, consumer  # of the buffer's queue, or -1
    int64_t buffer_size, view_end
    int64_t values[4]

# A line of the data cache that the scalar unit has read or written.
cdef struct Line:
    VectorClock loaded
    Signal* signal       # of its stores, while it is dirty
    Line* next_dirty
    Finding* overwrite   # of the bytes in `outdated`
    uint64_t dirty, outdated  # a bit for each byte: stored to, and changed in memory since the line was loaded
    int32_t site
    bint is_held, is_listed

# Global bytes that a block has read while another block's small store to them was unordered.
cdef struct PolledFlag:
    PolledFlag* next
    Finding race
    const uint8_t* place  # of the store
    const Signals* backlog  # stores to the bytes from `backlog_start` that the block has yet to see, oldest first
    int64_t backlog_start, backlog_end
    int32_t rereads   # since the block last took a signal there
    bint is_flag      # the block has waited for a signal there
    bint is_pending   # `race` stands unless the block goes on to wait
    bint was_blank    # the bytes had no value before the store
    bint is_listed

cdef struct Polling:
    int64_t issued, scalar_reads       # in the whole block
    int64_t stall_start, stall_events  # `issued` and the tape's length when any block last made progress
    int64_t stall_reads                # the rereads past the data cache since then
    int64_t turn_start, turn_instructions
    int64_t idle_reads, turn_reads     # in this turn, and how many end it
    uint64_t seen_progress
    uint32_t progress
    uint32_t trip_start                # the tick at which the polling loop's last trip began
    bint is_due, has_yielded
    int32_t site, buffer               # of the read that ended the turn
    int64_t offset
    PolledFlag* pending
    int32_t pending_count
    Finding unseen          # a store that landed during a yield: a race, unless the block goes on to see a signal
    const uint8_t* unseen_place
    Finding undone          # a store that puts back the value on which the block was spinning
    PolledFlag* undone_flag
    Finding last_seen       # a signal that the block saw: a race, if that did not end its loop
    PolledFlag* last_flag
    int32_t flag_site       # the load that saw it

# Global bytes that hold their old values for the time of one read.
cdef struct Patch:
    uint8_t* start
    int32_t size
    uint8_t saved[<int>CACHE_LINE]

# What the blocks of a launch share. Only one block at a time uses it.
cdef struct Launch:
    History history  # of global memory, by host address, so that views of one storage overlap
    Table rounds     # by number: what the members of a barrier round knew when they arrived
    Table places     # by address: the small stores that some block has waited for, or raced with
    Table yielded    # by block: its core, while it lets others run
    Patch* patches
    int64_t patch_count, patch_capacity
    int64_t answer_bytes  # in the signals that are larger than one flag
    int64_t reports, race_number
    uint64_t progress
    uint64_t read_only  # a bit for each of the first arguments, if no stored block so far may write to its bytes
    int32_t blocks, root_shift, warning_count
    bint tracks, checks  # whether to keep the history, and whether to report what it shows
    bint has_signals
    bint has_conflict    # the result may depend on the order of the blocks
    bint was_misled      # a block may have acted on a value from before a race
    Finding race         # the first
    Finding warnings[<int>MAX_WARNINGS]

# The range of UB that one source line of a vector function has stored so far.
cdef struct StoreRun:
    int64_t first, end
    int32_t site
    bint slides  # whether its stores overlap as they advance

cdef struct Scoreboard:
    int64_t issued, dispatched, end, cleared, operations
    int32_t in_this_cycle
    int32_t period, repeated  # the last `repeated` instructions were each the same as the one `period` before
    int64_t next_loop         # no loop is dispatched before this
    int64_t seen
    uint64_t recent[<int>SHORT_LOOP]
    int64_t started[<int>ISSUE_WINDOW]
    int64_t last[2]     # the latest load and store
    int64_t release[2]  # no load or store starts before this
    int64_t ready[<int>ASIM_REGISTERS]
    int64_t storable[<int>ASIM_REGISTERS]
    uint8_t taken[<int>ISSUE_HORIZON]

cdef struct Settings:
    bint values, timed, check, auto_sync
    bint built_in  # a built-in operator's kernel, which never reads uninitialised memory
    uint64_t ctrl
    int32_t active_cores
    const char** allowed  # the codes of the faults that only warn, up to a NULL; or NULL
    Launch* launch        # NULL on a worker thread, which only computes values
    int32_t group_size    # the cores that run each of the kernel's blocks. The engine counts a block for each core
    CoreKind kinds[2]     # of a group's first core, and of its others

# The state that is reset for each block.
cdef struct BlockState:
    int32_t index, site, caller
    uint32_t tick
    uint64_t result, ctrl, pad_value, deq_scale
    uint64_t total, merged  # the last ReduceSum, and what the last merge took from each list
    int64_t copy_loops[2][6]  # for MTE2 and MTE3: the trips, source stride and destination stride of two loops
    uint32_t modes[<int>Overflow.CLASSES]
    bint counter_mode, has_pad_value, in_function, in_tensor_op, accumulates, overflowed
    bint has_cube_state, has_peer_stores
    Polling polling
    int32_t mask_site, reset_site, atomic_site, atomic_kind, atomic_dtype
    int64_t top[<int>LOCAL_MEMORIES]  # the end of each memory's buffers
    int64_t opened[<int>LOCAL_MEMORIES]  # how many bytes of each memory but UB are ready for use
    int64_t ar, squeezed
    double last_cycle, delay  # the cycle counter as last read, and how long a loop has waited on it alone
    Line* dirty_lines
    Signal* first_signal  # in a run for values alone: the next one whose old bytes are wanted
    Signal* last_signal
    uint32_t global_stores
    int32_t origin_counts[3]
    int32_t generations, buffer_count, handle_count, warning_count, used_count
    int64_t events, clocked  # the events on the tape, and how many of them `clock` has timed
    uint32_t issues[<int>ISSUE_KINDS]  # that are not on the tape yet
    int64_t next_raw         # `polling.issued` of an instruction that directly follows the last raw access
    int32_t marks
    bint tape_failed
    Clock clock
    Memory memory
    uint64_t queues_ready
    uint8_t flags_set[<int>PIPES][<int>PIPES]
    uint8_t flags_doubled[<int>PIPES][<int>PIPES]  # set again while their idle pipe was about to take the first set
    uint8_t waits_early[<int>PIPES][<int>PIPES]  # waits that were issued before their sets
    uint8_t waiting_pipes  # a bit for each pipe that has such a wait
    uint8_t stuck_pipes  # a bit for each pipe that got work, or was drained, behind such a wait
    uint32_t mutexes_used
    uint8_t events_taken[<int>PIPES][<int>PIPES]
    Pipe pipes[<int>PIPES]
    uint32_t barrier_ticks[<int>PIPES]  # of the last barrier on each pipe
    uint32_t function_start, load_number
    int32_t store_run_count
    StoreRun store_runs[<int>MAX_STORE_RUNS]
    uint32_t fenced[<int>ACCESS_KINDS][<int>ACCESS_KINDS]  # [earlier][later]: the tick of the last LocalMemBar

# Host memory that a core keeps from block to block.
cdef struct HostArea:
    void* start
    int64_t size

cdef struct Core:
    const Machine* machine
    Settings settings
    CoreKind kind
    BlockState block
    Core* group[<int>MAX_GROUP_SIZE]  # in a mixed kernel: the cube core, and then the vector cores
    HostArea cube, scratch
    uint8_t* registers
    uint8_t* ub
    int64_t shadow      # add to a register or UB address to reach its shadow
    int64_t ub_dirty    # UB is poison from here on
    LocalMemory memories[<int>LOCAL_MEMORIES]
    History history     # of UB
    History cube_history  # of the other local memories, which are accessed in longer runs
    Table lines         # the data cache, by line number
    Table watches       # the places that the block has lately accessed, to tell polling from progress
    Table polled_flags
    Table allocations   # by site: the calls there that have allocated
    Handle* handles
    int64_t handle_capacity
    uint8_t full[<int>ASIM_REGISTERS]     # the lane widths, or-ed, at which a predicate has all lanes active
    uint8_t tainted[<int>ASIM_REGISTERS]  # whether a register has uninitialised bytes; if not, its shadow is stale
    Pointer pointers[<int>MAX_POINTERS]
    Finding fault
    Finding warnings[<int>MAX_WARNINGS]
    Origin origins[256]
    Flag flags[<int>PIPES][<int>PIPES][<int>EVENT_IDS]
    Mutex mutexes[<int>MUTEX_IDS]
    int32_t used[<int>MAX_BUFFERS]
    Buffer buffers[<int>MAX_BUFFERS]
    Queue queues[<int>MAX_QUEUES]
    Provenance provenance[<int>ASIM_REGISTERS]
    Load loads[<int>LOADS_IN_FLIGHT]
    Scoreboard scoreboard
    Tape tape
    uint64_t reached[<int>UB_WORD_SETS]  # a bit for each word of UB that the latest run of raw accesses has reached
    int32_t reached_start, reached_end   # the entries that may not be 0
    uint64_t cycle_cache_keys[64][3]
    double cycle_cache[64]

ctypedef int (*Handler)(Core* core, const Instruction* instruction) noexcept nogil

cdef Core* create_core(const Machine* machine, const int64_t* memory_bytes) noexcept nogil
cdef void destroy_core(Core* core) noexcept nogil
cdef void start_block(Core* core, int index, const Settings* settings) noexcept nogil
cdef void write_ctrl(Core* core, uint64_t ctrl) noexcept nogil
cdef void open_memory(Core* core, int memory, int64_t end) noexcept nogil
# These two return NULL, with a fault, if the host is out of memory.
cdef void* cube_state(Core* core, int64_t size) noexcept nogil
cdef void* host_scratch(Core* core, int64_t size) noexcept nogil
cdef bint grow(void** array, int64_t* capacity, size_t item_size) noexcept nogil

cdef int fail(Core* core, const char* code, int buffer=*, int64_t v0=*, int64_t v1=*, int64_t v2=*,
              int64_t v3=*) noexcept nogil
cdef int fail_with(Core* core, int other_site) noexcept nogil
cdef int fail_outside(Core* core, const Pointer* pointer, int64_t address, int64_t size, bint writes) noexcept nogil
cdef int check_outside(Core* core, const Pointer* pointer, int64_t address, int64_t size, bint writes) noexcept nogil
cdef int unless_allowed_outside(Core* core, const Pointer* pointer, int64_t address, int64_t size) noexcept nogil
cdef bint is_allowed(const Core* core, const char* code) noexcept nogil
cdef int unless_allowed(Core* core) noexcept nogil
cdef void add_warning(Finding* warnings, int32_t* count, const Finding* finding) noexcept nogil
cdef int fail_range(Core* core, const char* subject, int64_t value, int64_t low, int64_t high) noexcept nogil
cdef void warn(Core* core) noexcept nogil
cdef void retract(Core* core, const char* code) noexcept nogil


cdef inline int require(Core* core, const char* subject, int64_t value, int64_t low, int64_t high) noexcept nogil:
    return not low <= value <= high and fail_range(core, subject, value, low, high)


cdef inline uint8_t* register_at(const Core* core, int number) noexcept nogil:
    return core.registers + number * REGISTER_BYTES


cdef inline Arena* clock_arena(const Core* core) noexcept nogil:
    """Where clocks grow. Without a launch, no block learns of another, and they never do."""
    return &core.settings.launch.history.pages.arena if core.settings.launch != NULL else NULL


cdef inline bint has_pipe(const Core* core, int pipe) noexcept nogil:
    return core.kind.pipes >> pipe & 1


cdef inline bint owns(const Core* core, int memory) noexcept nogil:
    return core.kind.memories >> memory & 1


cdef inline bint is_mixed(const Core* core) noexcept nogil:
    return core.settings.group_size > 1


cdef inline int memory_of(const Core* core, const Pointer* pointer) noexcept nogil:
    return core.buffers[pointer.buffer].memory


cdef inline History* history_at(Core* core, int64_t address) noexcept nogil:
    return &core.history if address < core.memories[<int>L1].start else &core.cube_history


cdef inline bint is_global(const Core* core, const Pointer* pointer) noexcept nogil:
    return core.buffers[pointer.buffer].memory == GLOBAL_MEMORY


cdef inline uint8_t* data_at(const Core* core, const Pointer* pointer) noexcept nogil:
    return (core.buffers[pointer.buffer].data if is_global(core, pointer) else core.ub) + pointer.address


cdef inline int64_t whole_blocks(int64_t size) noexcept nogil:
    return (size + BLOCK_BYTES - 1) & ~(<int64_t>BLOCK_BYTES - 1)


cdef inline bint is_short_view(const Core* core, const Pointer* pointer) noexcept nogil:
    """Whether the pointer is into a view that ends before its buffer does."""
    return pointer.high - pointer.low < core.buffers[pointer.buffer].size


cdef inline int check_bounds(Core* core, const Pointer* pointer, int64_t address, int64_t size,
                             bint writes) noexcept nogil:
    return (address < pointer.low or address + size > pointer.high) and check_outside(
        core, pointer, address, size, writes)


cdef inline uint64_t repeated(uint64_t bits, int width) noexcept nogil:
    """Repeat an element of `width` bytes to fill 64 bits."""
    if width >= 8:
        return bits
    cdef uint64_t ones = (<uint64_t>1 << 8 * width) - 1
    return (bits & ones) * (<uint64_t>-1 // ones)

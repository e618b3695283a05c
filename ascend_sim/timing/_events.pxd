# The events on a block's tape, and the state of the clocks that replay them.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

cdef enum:
    SCALAR_PIPE, VECTOR_PIPE, MTE2, MTE3, MTE1, CUBE_PIPE, FIX, PIPES

cdef enum:
    PIPE_QUEUE_DEPTH = 32
    MAX_MARKS = 8         # the deepest nesting of extrapolated loops, each between a MARK and a REPEAT

cdef enum:
    COPY, WORK, SCALAR_WORK, SIGNAL, WAIT, DRAIN, ARRIVE, DEPART, MARK, REPEAT
    AWAIT  # a pipe waits for event `offset` of block `count`

# What the scalar unit issues, and the kinds of its own work. `Costs` has the cycles of each, in this order.
cdef enum:
    CALL_ISSUE, FLAG_ISSUE, QUEUE_ISSUE, FUNCTION_ISSUE, ISSUE_KINDS
cdef enum:
    ELEMENT_ACCESS, ARITHMETIC, ROUTINE_SETUP, MATMUL_STEP, WORK_KINDS

# One entry of a block's tape.
cdef struct Event:
    uint8_t kind, pipe, bypasses_l2
    uint8_t is_cube    # COPY: made by a cube core. DEPART: a flag between a cube core and its vector cores
    uint16_t argument  # COPY: which of the kernel's tensors. SCALAR_WORK: its kind
    int32_t site
    uint32_t issues[<int>ISSUE_KINDS]  # what the scalar unit has issued since the previous event
    int32_t count      # COPY: bursts. SCALAR_WORK: how many. ARRIVE and DEPART: members of the barrier round
    float latency
    int64_t after      # the event that it waits for
    int64_t offset     # COPY: into the tensor. ARRIVE and DEPART: the barrier round's number
    int64_t length     # COPY: of a burst. WORK: the operations that it computes
    int64_t stride
    # COPY: the least time that it holds its pipe. WAIT: how much sooner than `after` it may end.
    # DEPART: when the last member arrived. AWAIT: when that event happened.
    double cycles

# Indices into `Clock.totals`. The first PIPES entries are the busy cycles of each pipe.
cdef enum:
    DRAM_BUSY = PIPES
    L2_READ_BUSY, L2_WRITE_BUSY, BYTES_READ, BYTES_WRITTEN, DRAM_BYTES, OPERATIONS
    SKIPPED  # the cycles of trips that are not on the tape
    TOTALS

cdef struct PipeClock:
    double free, done, gate  # when it can start a command, when its results are ready, and when its waits end
    double started[<int>PIPE_QUEUE_DEPTH]
    uint32_t issued

# One core's time, in core cycles.
cdef struct Clock:
    PipeClock pipes[<int>PIPES]
    double started, waited  # of the latest event
    double weight            # how many identical cores it stands for
    double totals[<int>TOTALS]

cdef struct Server:
    double free, idle, idle_until

cdef struct RecentAccess:
    int64_t span
    const Clock* user
    double until

# The L2 and DRAM that all cores share. If `cache` is NULL, the two shares give the misses and write-backs.
cdef struct Memory:
    Server dram
    Server l2[2]          # reads, and writes
    double read, written  # bytes of DRAM so far
    double miss_share, write_back_share
    void* cache
    int64_t* bases
    RecentAccess* recent

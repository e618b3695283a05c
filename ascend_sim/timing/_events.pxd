# The events on a block's tape, and the state of the clocks that replay them.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t

cdef enum:
    SCALAR_PIPE, VECTOR_PIPE, MTE2, MTE3, PIPES

cdef enum:
    PIPE_QUEUE_DEPTH = 32
    MAX_MARKS = 8         # loops of a plan, one inside another, whose later trips are left off the tape

cdef enum:
    COPY, VECTOR_WORK, SCALAR_WORK, SIGNAL, WAIT, DRAIN, ARRIVE, DEPART, MARK, REPEAT

# One entry of a block's tape.
cdef struct Event:
    uint8_t kind, pipe, bypasses_l2
    uint16_t argument  # COPY: which of the kernel's tensors
    int32_t site
    uint32_t issues    # the calls that the scalar unit has made since the event before
    int32_t count      # COPY: bursts. SCALAR_WORK: accesses. ARRIVE: the meeting's members
    float latency
    int64_t after      # the event that it waits for
    int64_t offset     # COPY: into the tensor. ARRIVE and DEPART: the meeting's number
    int64_t length     # COPY: of a burst. VECTOR_WORK: the lanes that it computes
    int64_t stride
    double cycles      # DEPART: when the last member arrived

# What a clock adds up, after the cycles for which each pipe was busy.
cdef enum:
    DRAM_BUSY = PIPES
    L2_READ_BUSY, L2_WRITE_BUSY, BYTES_READ, BYTES_WRITTEN, DRAM_BYTES, OPERATIONS
    SKIPPED  # the cycles of trips that are not on the tape
    TOTALS

cdef struct PipeClock:
    double free, done, gate
    double started[<int>PIPE_QUEUE_DEPTH]
    uint32_t issued

# Time is in core cycles.
cdef struct Clock:
    PipeClock pipes[<int>PIPES]
    double started, waited  # of the latest event
    double crowd            # how many cores it stands for
    double totals[<int>TOTALS]

cdef struct Server:
    double free, idle, idle_until

cdef struct Recent:
    int64_t span
    const Clock* user
    double until

# What the cores share. Without a cache, the two shares say what misses.
cdef struct Memory:
    Server dram
    Server l2[2]          # reads, and writes
    double read, written  # bytes of DRAM so far
    double miss_share, write_back_share
    void* cache
    int64_t* bases
    Recent* recent

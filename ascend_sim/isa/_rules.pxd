# What each instruction means and costs on one chip. engine/chip_rules.py fills in these tables.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from ascend_sim.isa._csrc cimport ASIM_DTYPES, asim_lanes

cdef enum:
    REGISTER_BYTES = 256
    BLOCK_BYTES = 32
    WIDTHS = 9  # tables by lane width are indexed by 1, 2, 4 or 8
    CAST_OPCODE = 0

# Which handler carries an instruction out.
cpdef enum Form:
    ILLEGAL
    COMPUTE
    SET_MASK
    REDUCE
    LOAD
    STORE
    LOAD_UNALIGN_PRE
    LOAD_UNALIGN
    STORE_UNALIGN
    STORE_UNALIGN_POST
    GATHER
    GATHER_BLOCKS
    SCATTER
    DECLARE
    FENCE
    CLEAR_AR
    LOOP
    SHUFFLE

# How a SHUFFLE finds its moves. It is stored in `Rule.span`.
cpdef enum Shuffle:
    BY_TABLE
    FROM_ELEMENTS
    TO_ELEMENTS
    FROM_BLOCKS
    BY_BITS
    BY_SORTING
    BY_MERGING

cpdef enum Trait:
    MOVES_LANES = 1 << 0      # cannot work in place
    MERGES = 1 << 1           # MERGING is legal, at the cost of a Move
    MERGES_FREELY = 1 << 2    # MERGING costs nothing
    HAS_LAYOUT = 1 << 3       # the narrow side sits in the part of the lane that `part` names
    HAS_SATURATION = 1 << 4
    BY_WORD = 1 << 5          # two-register operands: the same work on each register
    IGNORES_MASK = 1 << 6
    PACKED_BITS = 1 << 7      # one side holds a bit per lane
    GIVES_PREDICATE = 1 << 8
    GIVES_INDEX = 1 << 9      # a reduction that also says where its result was
    GIVES_REAL = 1 << 10      # a complex operand gives dense real lanes
    COUNTS_UP = 1 << 11       # Arange: a second register carries on from the first
    REUSES_MASK_BITS = 1 << 12
    DEQUANTISES = 1 << 13
    COUNTS_EACH_REPEAT = 1 << 14  # in counter mode the mask is the elements of one repeat, not of all

# Where a lane loop's operand comes from.
cpdef enum Source:
    NOTHING
    DST
    SRC0
    SRC1
    SRC2
    MASK
    IMMEDIATE
    STICKY_MASK

# How uninitialised bytes propagate to the result.
cpdef enum Propagation:
    LANES
    BYTES
    AND
    MOVED
    BITS
    WHOLE

# What decides whether a result saturates. A Cast adds 0, 1 or 2 for UNKNOWN, NO_SAT or SAT.
cpdef enum Overflow:
    NEVER = 0
    FLOAT_MODE = 1
    INTEGER_MODE = 2
    TO_FLOAT = 3
    TO_INTEGER = 6
    CLASSES = 9

# The register instructions that the engine itself builds sequences from.
cpdef enum Step:
    FIRST_LANES
    MOVE_MASK
    HALF_MASK
    MOVE
    ZIP
    UNZIP
    LOAD_WHOLE
    LOAD_WIDENED
    LOAD_WIDENED4
    LOAD_PAIR
    LOAD_BITS
    STORE_WHOLE
    STORE_NARROWED
    STORE_NARROWED4
    STORE_BITS
    REPEAT
    STEPS

cdef struct Rule:
    asim_lanes lanes
    asim_lanes second     # a second result; for a reduction, what widens its lanes
    asim_lanes to_memory  # transfers: from register order to memory order; NULL if they agree
    uint64_t identity     # reductions: what an inactive lane counts as
    uint32_t mode
    uint16_t traits
    uint16_t span         # transfers: bytes in memory; reductions: bytes that give one result
    uint16_t alignment
    uint8_t form, spread, overflow
    uint8_t width, in_width, out_width  # bytes of a lane, and of the source and result in it
    uint8_t rounds        # a bit per legal round mode; 0 if the field is not used
    uint8_t parts         # legal values of `part`; 0 if the field is not used
    uint8_t sources[3]
    uint8_t ports[2]      # the two sets of resources that it may issue on
    uint8_t cycles, latency, forward

# A decoded register instruction. It has been checked, and can run any number of times.
cdef struct Op:
    const Rule* rule
    int64_t offset   # from `pointer`, in bytes
    uint64_t scalar  # repeated to fill 64 bits
    int32_t step     # what each trip of the enclosing loop adds to `offset`
    int32_t count, site, block_stride
    uint32_t mode
    uint16_t dst, dst2, a, b, c, mask
    uint16_t span, alignment  # transfers: bytes in memory
    uint8_t pointer, overflow
    uint8_t shift    # where in its lane the governing mask bit is
    bint exact       # transfers: every active byte must be inside the buffer
    bint with_ar, is_free

cdef struct Pointer:
    int64_t address, low, high  # `high` is the end of the buffer, or of a view that ends sooner
    int32_t buffer

# The timing constants of families.toml, and the rates of timing/task_timing.py.
cdef struct Costs:
    double scalar_issue, scalar_flag, scalar_queue, scalar_function
    double scalar_access, scalar_operation, scalar_routine, scalar_matmul_step
    double sync_all, l1_row_cycles, core_dram_bytes_per_cycle
    double read_latency, write_latency, dram_latency, copy_interval
    double request_bytes, misaligned_bytes, dram_copy_bytes, bypass_burst_bytes, dram_turnaround, same_span_penalty
    double core_read_rate, core_write_rate, l2_read_rate, l2_write_rate, dram_rate  # bytes per cycle
    double cube_read_rate, group_flag
    double cube_row_bytes, cube_misaligned_bytes, cube_dram_bytes_per_cycle, same_span_burst_cycles
    double vector_interval, partial_repeat
    int function_start, function_drain, loop_interval, store_to_load_barrier, load_to_store_barrier
    int ub_groups, ub_banks_per_group, ub_bank_run_bytes, ub_reads_per_group

cdef struct Facts:
    int64_t ub_bytes, library_scratch_bytes
    uint64_t ctrl_live  # the CTRL bits that change anything on this chip
    int event_ids, copy_pad_bits
    bint has_registers, has_micro_api, has_compact_copy, sums_in_sequence

cdef struct Machine:
    Facts facts
    Costs costs
    int opcodes
    Rule* rules                                # [level - 1][opcode][dtype]
    Rule casts[2][<int>ASIM_DTYPES][<int>ASIM_DTYPES]
    const Rule* steps[<int>Step.STEPS][<int>WIDTHS]
    const Rule* atomics[4][<int>ASIM_DTYPES]   # by kind: none, add, max, min
    uint8_t bits[<int>ASIM_DTYPES]
    # Loops that every handler needs, by lane width.
    asim_lanes zero_inactive[<int>WIDTHS]
    asim_lanes select[<int>WIDTHS]
    asim_lanes even_lanes[<int>WIDTHS]
    asim_lanes odd_lanes[<int>WIDTHS]
    asim_lanes collect_bits, broadcast, copy


cdef class Rules:
    cdef Machine machine


cdef inline bint has(const Rule* rule, Trait trait) noexcept nogil:
    return rule.traits & <int>trait


cdef inline const Rule* rule_at(const Machine* machine, int level, int opcode, int dtype) noexcept nogil:
    return &machine.rules[((level - 1) * machine.opcodes + opcode) * ASIM_DTYPES + dtype]

"""A fast path for a built-in elementwise kernel: its instructions for one small tile, decoded once.

They then run tile after tile on the tensors where they lie, with no dispatch and no copy through UB. Their scratch
stays in the host's cache. If they map one 16-bit input to 16 bits, their result for each input is kept in a table.
"""
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from ascend_sim.engine cimport _dispatch
from ascend_sim.engine._runner cimport InstructionStream, VectorCore
from ascend_sim.engine._state cimport UB, Core, Trace, grow, repeated
from ascend_sim.engine.vector cimport _decode, _vector_functions
from ascend_sim.engine.vector._loop_batching cimport BATCH, HOST_LINE, MAX_CALLS, LaneCall, Place, plan_in_ub
from ascend_sim.engine.vector._repeats cimport Extent, measure
from ascend_sim.engine.vector._tensor_fast_path cimport STREAMS, LaneStep, Stream, describe, run_step
from ascend_sim.host._routines cimport DONE, Routine
from ascend_sim.host._shares cimport run_in_shares
from ascend_sim.host._threads cimport ThreadPool, is_interrupted, raise_interrupt
from ascend_sim.isa cimport _lane_loops
from ascend_sim.isa._csrc cimport ASIM_COMMAND, ASIM_TENSOR, Instruction, __builtin_prefetch
from ascend_sim.isa._rules cimport Form, Op, Rule, Trait, has

from ascend_sim.engine._dispatch import COMMANDS

cdef enum:
    TILE = 1024  # elements. The float16 numbers of one sign and exponent fill a tile
    ITEM = 16 * TILE  # what a thread takes at a time
    MAX_OPERANDS = 17
    MAX_AXES = 8
    SCRATCH = MAX_OPERANDS
    ALIGNMENT = 64
    PREFETCH_BYTES = 2048
    TABLE_ENTRIES = 1 << 16
    TABLE_COST = 2  # of a look-up, in simple instructions
    NOT_KEPT = 0xFFFF  # in the table: the instructions must run, since they may raise an overflow flag

TILE_ELEMENTS, MAX_TENSORS = TILE, MAX_OPERANDS
cdef frozenset WITHOUT_DATA = frozenset([COMMANDS[name] for name in (
    "advance", "pipe_barrier", "set_flag", "wait_flag", "set_vector_mask", "set_mask_mode", "set_ctrl", "set_deq_scale",
    "scalar_work", "bind")])

# The lane loops that do not cost as much as one simple instruction, or cost more than a look-up.
cdef dict COSTS = {<size_t>_lane_loops.find(name): cost for names, cost in (
    (("max_float16", "min_float16", "relu_float16", "copy_second"), 0), (("exp_float16", "ln_float16"), TABLE_COST))
    for name in names}

cdef struct Step:
    LaneStep lanes
    int trips  # if not 0, the step is part of a vector function: that many bare calls of the lane loop
    int tiles[<int>STREAMS]  # the operand whose tile holds each stream, or SCRATCH
    int64_t offsets[<int>STREAMS]

# Operand 0 is the result.
cdef struct Program:
    Step* steps
    int64_t count, capacity
    int operands
    int widths[<int>MAX_OPERANDS]
    int64_t addresses[<int>MAX_OPERANDS]  # of each tile in UB
    uint8_t* ub  # as the kernel's preparation left it
    int64_t ub_bytes
    uint16_t* table

cdef struct Nest:
    int axes
    int64_t size
    int64_t dims[<int>MAX_AXES]
    int64_t strides[<int>MAX_OPERANDS][<int>MAX_AXES]  # in elements; the last is 0 or 1
    int64_t sizes[<int>MAX_OPERANDS]

cdef struct Job:
    const Program* program
    const Nest* nest
    const uint16_t* table
    uint8_t* data[<int>MAX_OPERANDS]
    bint is_in_place
    unsigned overflows, failures

cdef extern from * nogil:
    """
    #define atomic_or(to, bits) __atomic_fetch_or(to, bits, __ATOMIC_RELAXED)
    """
    void atomic_or(unsigned* to, unsigned bits)


cdef inline void run_trips(const Step* step, uint8_t** starts) noexcept nogil:
    """Each trip also prefetches its share of what follows in the tensors, which the host's prefetcher is late with."""
    cdef const Stream* streams = &step.lanes.streams[0]
    cdef const uint8_t* ahead
    cdef int64_t trip, line
    cdef int index
    for trip in range(step.trips):
        step.lanes.lanes(starts[0] + trip * streams[0].step, starts[1] + trip * streams[1].step,
                         starts[2] + trip * streams[2].step, starts[3] + trip * streams[3].step, step.lanes.mode)
        for index in range(2):
            if step.tiles[index] != SCRATCH:
                ahead = starts[index] + trip * streams[index].step + PREFETCH_BYTES
                for line in range(streams[index].step // HOST_LINE):
                    __builtin_prefetch(ahead + line * HOST_LINE, 0, 3)


cdef void run_tile(const Program* program, uint8_t** tiles) noexcept nogil:
    cdef uint8_t* starts[<int>STREAMS]
    cdef const Step* step
    cdef int index
    for step in program.steps[:program.count]:
        for index in range(STREAMS):
            starts[index] = tiles[step.tiles[index]] + step.offsets[index]
        if step.trips:
            run_trips(step, starts)
        else:
            run_step(&step.lanes, starts)


cdef inline void repeat_bytes(uint8_t* to, int64_t filled, int64_t size) noexcept nogil:
    """Extend the first `filled` bytes to `size` by repeating them."""
    while filled < size:
        memcpy(to + filled, to, min(filled, size - filled))
        filled *= 2


cdef inline void fill(uint8_t* to, const uint8_t* element, int width, int64_t size) noexcept nogil:
    cdef uint64_t[2] pattern = [0, 0]
    cdef int64_t at = 0
    memcpy(pattern, element, width)
    if width < 16:
        pattern[0] = pattern[1] = repeated(pattern[0], width)
    while at + 64 <= size:
        memcpy(to + at, pattern, 16)
        memcpy(to + at + 16, pattern, 16)
        memcpy(to + at + 32, pattern, 16)
        memcpy(to + at + 48, pattern, 16)
        at += 64
    while at < size:
        memcpy(to + at, pattern, min(16, size - at))
        at += 16


cdef uint8_t* input_tile(const Job* job, int operand, int64_t first, int64_t count, uint8_t* stage,
                         const uint8_t** spread) noexcept nogil:
    """Return `count` elements of an input from the result's element `first`, repeated to fill a tile.

    `spread` is the one element that `stage` is full of, or NULL.
    """
    cdef const Nest* nest = job.nest
    cdef const int64_t* strides = nest.strides[operand]
    cdef int width = job.program.widths[operand], last = nest.axes - 1, axis
    cdef int64_t[<int>MAX_AXES] index
    cdef int64_t offset = 0, done = 0, run
    cdef uint8_t* source
    if nest.sizes[operand] == nest.size:
        if count == TILE:
            return job.data[operand] + first * width
        memcpy(stage, job.data[operand] + first * width, count * width)
        done = count
    for axis in range(last, -1, -1):
        index[axis], first = first % nest.dims[axis], first // nest.dims[axis]
        offset += index[axis] * strides[axis]
    while done < count:
        run, source = min(nest.dims[last] - index[last], count - done), job.data[operand] + offset * width
        if run == TILE and (strides[last] or spread[0] == source):
            return source if strides[last] else stage
        if strides[last]:
            memcpy(stage + done * width, source, run * width)
        else:
            fill(stage + done * width, source, width, run * width)
        spread[0], done = source if run == TILE else NULL, done + run
        offset, index[last], axis = offset - index[last] * strides[last], 0, last - 1
        while axis >= 0:
            index[axis], offset = index[axis] + 1, offset + strides[axis]
            if index[axis] < nest.dims[axis]:
                break
            index[axis], offset, axis = 0, offset - nest.dims[axis] * strides[axis], axis - 1
    repeat_bytes(stage, count * width, TILE * width)
    return stage


cdef inline bint look_up(const uint16_t* table, uint16_t* to, const uint16_t* keys) noexcept nogil:
    """Fill a tile from the table, and say whether it had every entry."""
    cdef unsigned a, b, c, d, seen = 0
    cdef int at
    for at in range(0, <int>TILE, 4):
        a, b, c, d = table[keys[at]], table[keys[at + 1]], table[keys[at + 2]], table[keys[at + 3]]
        to[at], to[at + 1], to[at + 2], to[at + 3] = a, b, c, d
    for at in range(TILE):
        seen |= to[at] == NOT_KEPT
    return not seen


cdef uint8_t* new_scratch(const Program* program, void** block) noexcept nogil:
    block[0] = malloc(program.ub_bytes + ALIGNMENT)
    if block[0] == NULL:
        return NULL
    return <uint8_t*>memcpy(<uint8_t*>block[0] + -<size_t>block[0] % ALIGNMENT, program.ub, program.ub_bytes)


cdef int run_item(void* context, int64_t item, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef const Program* program = job.program
    cdef uint8_t* tiles[<int>MAX_OPERANDS + 1]
    cdef const uint8_t* spread[<int>MAX_OPERANDS]
    cdef int64_t first = item * ITEM, end = min(first + ITEM, job.nest.size), count
    cdef uint8_t* result
    cdef void* block
    cdef int operand
    cdef uint8_t* scratch = new_scratch(program, &block)
    if scratch == NULL:
        atomic_or(&job.failures, 1)
        return 1
    tiles[<int>SCRATCH] = scratch
    for operand in range(program.operands):
        spread[operand] = NULL
    while first < end:
        count, result = min(end - first, TILE), job.data[0] + first * program.widths[0]
        tiles[0] = result if count == TILE and not job.is_in_place else scratch + program.addresses[0]
        for operand in range(1, program.operands):
            tiles[operand] = input_tile(
                job, operand, first, count, scratch + program.addresses[operand], &spread[operand])
        if job.table == NULL or not look_up(job.table, <uint16_t*>tiles[0], <uint16_t*>tiles[1]):
            run_tile(program, tiles)
        if tiles[0] != result:
            memcpy(result, tiles[0], count * program.widths[0])
        first += TILE
    free(block)
    atomic_or(&job.overflows, _lane_loops.take_overflows())
    return is_interrupted()


cdef class LaneProgram:
    """`tiles` has the handle and the element's bytes of each operand's tile on `core`, with the result first.

    The core must have started a block. The instructions before `start` prepare it. Those up to `end` compute a tile.
    """

    cdef Program program
    cdef int64_t elements_run
    cdef bint suits_table
    cdef readonly bint is_complete  # False if an instruction needs the engine

    def __cinit__(self, VectorCore core not None, list tiles not None, InstructionStream kernel not None,
                  int64_t start, int64_t end):
        cdef Program* program = &self.program
        if not 1 <= len(tiles) <= MAX_OPERANDS or not 0 <= start <= end <= kernel.length:
            raise ValueError("too many operands, or no such instruction")
        if _dispatch.run_stream(core.state, kernel.instructions, start):
            raise_interrupt()
            return
        program.operands, program.ub_bytes = len(tiles), core.state.block.top[<int>UB]
        for index, (handle, width) in enumerate(tiles):
            program.addresses[index], program.widths[index] = core.address_of(handle), width
        core.state.settings.values = False
        self.is_complete = self.decode(core.state, kernel.instructions + start, kernel.instructions + end)
        raise_interrupt()
        program.ub = <uint8_t*>malloc(program.ub_bytes)
        if program.ub == NULL:
            raise MemoryError
        memcpy(program.ub, core.state.ub, program.ub_bytes)
        self.suits_table = (
            self.is_complete and program.operands == 2 and program.widths[0] == program.widths[1] == 2
            and sum([COSTS.get(<size_t>program.steps[at].lanes.lanes, 1) for at in range(program.count)]) >= TABLE_COST)

    def __dealloc__(self):
        free(self.program.steps)
        free(self.program.ub)
        free(self.program.table)

    cdef bint decode(self, Core* core, const Instruction* instruction, const Instruction* end) except -1:
        cdef int64_t _trip
        while instruction < end:
            if instruction.level == ASIM_TENSOR:
                if not self.add_step(core, instruction):
                    return False
            elif instruction.level == ASIM_COMMAND and instruction.opcode == COMMANDS["call"]:
                if not self.add_function(core, <const Trace*><size_t>instruction.scalar):
                    return False
            elif instruction.level == ASIM_COMMAND and instruction.opcode == COMMANDS["loop"]:
                for _trip in range(instruction.count):
                    if not self.decode(core, instruction + 1, instruction + 1 + instruction.args[0]):
                        return False
                instruction += instruction.args[0]
            elif (instruction.level != ASIM_COMMAND or instruction.opcode not in WITHOUT_DATA
                    or _dispatch.run_stream(core, instruction, 1)):
                return False
            instruction += 1
        return True

    cdef Step* new_step(self, int trips) except NULL:
        cdef Program* program = &self.program
        if program.count == program.capacity and not grow(<void**>&program.steps, &program.capacity, sizeof(Step)):
            raise MemoryError
        program.count += 1
        program.steps[program.count - 1].trips = trips
        return &program.steps[program.count - 1]

    cdef void place(self, Step* step, int stream, int64_t address) noexcept:
        cdef const Program* program = &self.program
        cdef int tile
        step.tiles[stream], step.offsets[stream] = SCRATCH, max(address, 0)
        for tile in range(program.operands):
            if 0 <= address - program.addresses[tile] < TILE * program.widths[tile]:
                step.tiles[stream], step.offsets[stream] = tile, address - program.addresses[tile]

    cdef bint add_step(self, Core* core, const Instruction* instruction) except -1:
        cdef const Rule* rule = _decode.legal_rule(core, instruction)
        cdef Step* step = self.new_step(0)
        cdef Extent extent
        cdef int index
        if (rule == NULL or rule.form != Form.COMPUTE or has(rule, Trait.COUNTS_EACH_REPEAT)
                or _dispatch.run_stream(core, instruction, 1) or measure(core, instruction, rule, &extent)
                or not describe(core, instruction, rule, &extent, &step.lanes)):
            return False
        for index in range(STREAMS):
            self.place(step, index, step.lanes.streams[index].start - core.ub if step.lanes.streams[index].span else -1)
        return step.tiles[0] in (0, SCRATCH)

    cdef bint add_function(self, Core* core, const Trace* trace) except -1:
        """Add a vector function that makes its masks and constants, and then has one loop."""
        cdef LaneCall[<int>MAX_CALLS] calls
        cdef const Op* loop = trace.ops
        cdef const Op* end = trace.ops + trace.count
        cdef const LaneCall* call
        cdef int first, count
        while loop < end and <Form>loop.rule.form in (Form.DECLARE, Form.SET_MASK, Form.COMPUTE):
            loop += 1
        if (loop == end or loop.rule.form != Form.LOOP or loop + 1 + loop.step != end
                or _vector_functions.execute(core, trace.ops, loop - trace.ops)):
            return False
        count = plan_in_ub(core, loop, &self.program.ub_bytes, calls)
        for first in range(0, loop.count if count > 0 else 0, <int>BATCH):
            for call in calls[:count]:
                if not self.add_call(core, call, first, min(BATCH, loop.count - first)):
                    return False
        return count > 0

    cdef bint add_call(self, const Core* core, const LaneCall* call, int first, int trips) except -1:
        cdef Place[<int>STREAMS] places = [call.d, call.a, call.b, call.c]
        cdef Step* step = self.new_step(trips)
        cdef int index
        step.lanes.lanes, step.lanes.mode = call.lanes, call.mode
        for index in range(STREAMS):
            step.lanes.streams[index].step = places[index].per_trip
            self.place(step, index, places[index].start + first * places[index].per_batch - core.ub)
        return step.tiles[0] in (0, SCRATCH)

    cdef int make_table(self) except -1:
        cdef uint16_t[<int>TILE] keys
        cdef uint8_t* tiles[<int>MAX_OPERANDS + 1]
        cdef void* block
        cdef int first, at
        cdef uint16_t* table = <uint16_t*>malloc(TABLE_ENTRIES * sizeof(uint16_t))
        tiles[<int>SCRATCH], tiles[1] = new_scratch(&self.program, &block), <uint8_t*>keys
        if table == NULL or block == NULL:
            free(table)
            free(block)
            raise MemoryError
        cdef unsigned earlier = _lane_loops.take_overflows()
        for first in range(0, <int>TABLE_ENTRIES, <int>TILE):
            for at in range(TILE):
                keys[at] = first + at
            tiles[0] = <uint8_t*>(table + first)
            run_tile(&self.program, tiles)
            if _lane_loops.take_overflows():
                for at in range(TILE):
                    table[first + at] = NOT_KEPT
        _lane_loops.note_overflows(earlier)
        free(block)
        self.program.table = table
        return 0

    cdef const uint16_t* table_for(self, int64_t elements) except? NULL:
        """The table is made once the program has run on as many elements as it would hold."""
        cdef const Program* program = &self.program
        if self.suits_table and program.table == NULL:
            self.elements_run += elements
            if self.elements_run > TABLE_ENTRIES:
                self.make_table()
        return program.table


cdef class LaneTask(Routine):
    """Runs a program over a loop nest."""

    cdef LaneProgram program
    cdef ThreadPool pool
    cdef Nest nest

    def __cinit__(self, LaneProgram program not None, ThreadPool pool not None, tuple dims not None,
                  tuple strides not None):
        cdef int operand, axis
        if not (program.is_complete and 1 <= len(dims) <= MAX_AXES and len(strides) == program.program.operands):
            raise ValueError("the loops do not suit the program")
        self.program, self.pool, self.operands, self.nest.axes = program, pool, len(strides), len(dims)
        for operand in range(self.operands):
            self.nest.sizes[operand] = 1
            for axis in range(len(dims)):
                self.nest.dims[axis], self.nest.strides[operand][axis] = dims[axis], strides[operand][axis]
                if self.nest.strides[operand][axis]:
                    self.nest.sizes[operand] *= self.nest.dims[axis]
        self.nest.size = self.nest.sizes[0]

    cdef int run(self, uint8_t** data) except -1:
        cdef const Program* program = &self.program.program
        cdef int64_t items = (self.nest.size + ITEM - 1) // ITEM
        cdef Job job
        cdef int operand
        job.program, job.nest, job.table = program, &self.nest, self.program.table_for(self.nest.size)
        job.is_in_place = job.overflows = job.failures = 0
        for operand in range(program.operands):
            job.data[operand] = data[operand]
            job.is_in_place |= operand and (
                data[operand] < data[0] + self.nest.size * program.widths[0]
                and data[0] < data[operand] + self.nest.sizes[operand] * program.widths[operand])
        with nogil:
            run_in_shares(self.pool, run_item, &job, items,
                          1 if job.is_in_place else min(items // 2, self.pool.threads))
        _lane_loops.note_overflows(job.overflows)
        if job.failures:
            raise MemoryError
        return DONE

"""A fast path for a built-in kernel with the checker off: each kind of block is decoded once, into a list of steps.

A plan's instructions do not depend on data. So a dry run resolves their queues, loops, masks and bounds for good, and
what remains is the bytes that each one moves and the lane loop that it calls.
"""
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memcpy, memset

from ascend_sim.engine cimport _buffers, _copies, _dispatch
from ascend_sim.engine._copies cimport Copy
from ascend_sim.engine._runner cimport InstructionStream, VectorCore
from ascend_sim.engine._state cimport UB, VECTOR_MASK, Core, Settings, Trace, grow, register_at, start_block, write_ctrl
from ascend_sim.engine.vector cimport _decode, _tensor_ops, _vector_functions
from ascend_sim.engine.vector._repeats cimport Extent, measure
from ascend_sim.engine.vector._tensor_fast_path cimport STREAMS, LaneStep, describe, run_step
from ascend_sim.host._routines cimport DECLINED, DONE, Routine
from ascend_sim.host._shares cimport run_in_shares
from ascend_sim.host._threads cimport ThreadPool, is_interrupted, raise_interrupt
from ascend_sim.isa cimport _lane_loops
from ascend_sim.isa._csrc cimport ASIM_COMMAND, ASIM_TENSOR, Instruction
from ascend_sim.isa._rules cimport BLOCK_BYTES, Form, Op, Pointer, Rule, Trait, has
from ascend_sim.timing._events cimport MTE2, MTE3

from ascend_sim.engine._dispatch import COMMANDS

cdef enum Kind:
    LANES, COPY, OPS

cdef frozenset WITHOUT_DATA = frozenset([COMMANDS[name] for name in (
    "alloc", "place", "advance", "init_queue", "alloc_tensor", "en_que", "de_que", "free_tensor", "set_flag",
    "wait_flag", "pipe_barrier", "set_vector_mask", "set_mask_mode", "set_ctrl", "set_deq_scale", "set_pad_value",
    "scalar_work", "finish")])
cdef int LOOP = COMMANDS["loop"], BIND = COMMANDS["bind"], CALL = COMMANDS["call"]
cdef int COPY_COUNT = COMMANDS["copy_count"], COPY_BLOCKS = COMMANDS["copy_blocks"], COPY_PAD = COMMANDS["copy_pad"]

cdef struct Lanes:
    LaneStep step
    int64_t offsets[<int>STREAMS]  # in UB

# Register ops, with the state that they read. Its pointers follow it, and then its ops unless they are a trace's.
cdef struct Ops:
    const Op* trace
    uint64_t ctrl
    uint64_t mask[2]
    int count, pointers

cdef struct Step:
    const void* body  # a Lanes, a Copy or an Ops. Equal ones are shared, as between the trips of a loop
    int64_t offset    # a copy's, in global memory, from the block's start
    Kind kind

cdef struct Block:
    const Step* steps
    int64_t count

cdef struct Worker:
    Core* core
    unsigned overflows
    bint has_failed

cdef struct Job:
    const Block* blocks
    const int64_t* cursors  # where each block starts in each argument
    int64_t arguments
    Worker* workers


cdef int run_ops(Core* core, const Ops* ops) noexcept nogil:
    cdef const Pointer* pointers = <const Pointer*>(ops + 1)
    memcpy(core.pointers, pointers, ops.pointers * sizeof(Pointer))
    memcpy(register_at(core, VECTOR_MASK), ops.mask, sizeof(ops.mask))
    if core.block.ctrl != ops.ctrl:
        write_ctrl(core, ops.ctrl)
    core.block.in_tensor_op = ops.trace == NULL
    return _vector_functions.execute(
        core, ops.trace if ops.trace != NULL else <const Op*>(pointers + ops.pointers), ops.count)


cdef int run_copy(Core* core, const Step* step, const int64_t* cursors) noexcept nogil:
    cdef Copy copy = (<const Copy*>step.body)[0]
    if copy.pipe == MTE2:
        copy.src.address = cursors[copy.src.buffer] + step.offset
    elif copy.pipe == MTE3:
        copy.dst.address = cursors[copy.dst.buffer] + step.offset
    return _copies.move_bursts(core, &copy)


cdef inline void run_lanes(Core* core, const Lanes* lanes) noexcept nogil:
    cdef uint8_t* starts[<int>STREAMS]
    cdef int index
    for index in range(STREAMS):
        starts[index] = core.ub + lanes.offsets[index]
    run_step(&lanes.step, starts)


cdef int run_block(void* context, int64_t item, int number) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Worker* worker = &job.workers[number]
    cdef const Step* step
    cdef int failed = 0
    for step in job.blocks[item].steps[:job.blocks[item].count]:
        if step.kind == LANES:
            run_lanes(worker.core, <const Lanes*>step.body)
        elif step.kind == OPS:
            failed = run_ops(worker.core, <const Ops*>step.body)
        else:
            failed = run_copy(worker.core, step, job.cursors + item * job.arguments)
        if failed or is_interrupted():
            worker.has_failed = True
            break
    worker.overflows |= _lane_loops.take_overflows()
    return worker.has_failed


cdef class DecodedBlock:
    """The steps of `kernel`. The core must have just started a block, at the start of every argument."""

    cdef Step* steps
    cdef int64_t count, capacity, ub_bytes
    cdef int pointers  # how many the vector functions so far have bound
    cdef dict bodies
    cdef InstructionStream kernel  # which keeps the traces alive
    cdef Settings settings
    cdef readonly bint is_complete  # False if an instruction needs the engine

    def __cinit__(self, VectorCore core not None, InstructionStream kernel not None):
        cdef Core* state = core.state
        state.settings.timed = False
        self.kernel, self.bodies, self.settings = kernel, {}, state.settings
        state.settings.values = False
        self.is_complete = (self.decode(state, kernel.instructions, kernel.instructions + kernel.length)
                            and not state.block.warning_count)
        self.ub_bytes = state.block.top[<int>UB]
        raise_interrupt()

    def __dealloc__(self):
        free(self.steps)

    cdef bint decode(self, Core* core, const Instruction* instruction, const Instruction* end) except -1:
        cdef int64_t _trip
        while instruction < end:
            if instruction.level == ASIM_COMMAND and instruction.opcode == LOOP:
                for _trip in range(instruction.count):
                    if not self.decode(core, instruction + 1, instruction + 1 + instruction.args[0]):
                        return False
                instruction += instruction.args[0]
            elif _dispatch.run_stream(core, instruction, 1) or not self.add_instruction(core, instruction):
                return False
            instruction += 1
        return True

    cdef bint add_instruction(self, Core* core, const Instruction* instruction) except -1:
        """Add what an instruction does to the data. The core has just run it dry."""
        cdef const Trace* trace = <const Trace*><size_t>instruction.scalar
        cdef int opcode = instruction.opcode
        if instruction.level != ASIM_COMMAND:
            return instruction.level == ASIM_TENSOR and self.add_tensor(core, instruction)
        if opcode in (COPY_COUNT, COPY_BLOCKS, COPY_PAD):
            return self.add_copy(core, instruction)
        if opcode == BIND:
            self.pointers = max(self.pointers, instruction.args[0] + 1)
        elif opcode == CALL and trace.count:
            self.add_ops(core, trace.ops, trace.count, self.pointers, True)
        return opcode in (BIND, CALL) or opcode in WITHOUT_DATA

    cdef bint add(self, Kind kind, bytes body, int64_t offset=0) except -1:
        if self.count == self.capacity and not grow(<void**>&self.steps, &self.capacity, sizeof(Step)):
            raise MemoryError
        self.steps[self.count] = Step(PyBytes_AS_STRING(self.bodies.setdefault(body, body)), offset, kind)
        self.count += 1
        return True

    cdef bint add_tensor(self, Core* core, const Instruction* instruction) except -1:
        cdef const Rule* rule = _decode.legal_rule(core, instruction)
        cdef Op[<int>_tensor_ops.MAX_LOWERED_OPS] ops
        cdef Extent extent
        cdef Lanes lanes
        cdef int index
        if (rule.form == Form.SHUFFLE or instruction.args[3] or measure(core, instruction, rule, &extent)
                or (has(rule, Trait.COUNTS_EACH_REPEAT) and extent.sticky and core.block.counter_mode)):
            return False
        if not extent.elements:
            return True
        memset(&lanes, 0, sizeof(lanes))
        if not describe(core, instruction, rule, &extent, &lanes.step):
            memset(ops, 0, sizeof(ops))
            return self.add_ops(core, ops, _tensor_ops.lower(core, instruction, rule, &extent, ops), STREAMS, False)
        for index in range(STREAMS):
            if lanes.step.streams[index].span:
                lanes.offsets[index] = lanes.step.streams[index].start - core.ub
        return self.add(LANES, as_bytes(&lanes, sizeof(lanes)))

    cdef bint add_ops(self, const Core* core, const Op* ops, int count, int pointers, bint is_trace) except -1:
        cdef Ops head
        head.trace, head.ctrl, head.count, head.pointers = ops if is_trace else NULL, core.block.ctrl, count, pointers
        memcpy(head.mask, register_at(core, VECTOR_MASK), sizeof(head.mask))
        return self.add(OPS, as_bytes(&head, sizeof(head)) + as_bytes(core.pointers, pointers * sizeof(Pointer))
                        + as_bytes(ops, 0 if is_trace else count * sizeof(Op)))

    cdef bint add_copy(self, Core* core, const Instruction* instruction) except -1:
        cdef Copy copy
        cdef int64_t offset = 0
        if (_copies.describe_count(core, instruction, &copy) if instruction.opcode == COPY_COUNT
                else _copies.describe_blocks(core, instruction, &copy) if instruction.opcode == COPY_BLOCKS
                else _copies.describe_pad(core, instruction, &copy)) or copy.memory != UB:
            return False
        cdef Pointer* remote = &copy.src if copy.pipe == MTE2 else &copy.dst
        if copy.pipe == MTE2 or copy.pipe == MTE3:
            offset, remote.address, remote.high = remote.address, 0, 0
        return not copy.bursts * copy.length or self.add(COPY, as_bytes(&copy, sizeof(copy)), offset)


cdef inline bytes as_bytes(const void* data, size_t size):
    return PyBytes_FromStringAndSize(<const char*>data, size)


cdef class DecodedPlan(Routine):
    """Runs complete `blocks`, on a thread for each core that `lend()` gives.

    `sizes` are the bytes of each argument, and `cursors` has each block's start in each, as int64. The last
    `workspaces` arguments are scratch, which a run allocates.
    """

    cdef Block* blocks
    cdef list decoded, sizes
    cdef bytes cursors
    cdef int64_t ub_bytes, workspace_bytes
    cdef ThreadPool pool
    cdef object lend

    def __cinit__(self, list blocks not None, list sizes not None, bytes cursors not None, int workspaces,
                  ThreadPool pool not None, lend):
        cdef DecodedBlock block
        if not (blocks and 0 <= workspaces <= len(sizes) and len(cursors) == 8 * len(blocks) * len(sizes)):
            raise ValueError("each block needs a start in each argument")
        self.decoded, self.sizes, self.cursors, self.pool, self.lend = blocks, sizes, cursors, pool, lend
        self.operands = len(sizes) - workspaces
        self.workspace_bytes = sum(sizes[self.operands:])
        self.blocks = <Block*>calloc(len(blocks), sizeof(Block))
        if self.blocks == NULL:
            raise MemoryError
        for index, block in enumerate(blocks):
            if block is None or not block.is_complete:
                raise ValueError("a block needs the engine")
            self.blocks[index], self.ub_bytes = Block(block.steps, block.count), max(self.ub_bytes, block.ub_bytes)

    def __dealloc__(self):
        free(self.blocks)

    cdef int start(self, Core* core, uint8_t** data, uint8_t* workspace) except -1:
        cdef _buffers.Argument argument
        cdef int index
        start_block(core, 0, &(<DecodedBlock>self.decoded[0]).settings)
        core.ub_dirty = max(core.ub_dirty, self.ub_bytes)
        for index in range(len(self.sizes)):
            memset(&argument, 0, sizeof(argument))
            argument.data = data[index] if index < self.operands else workspace
            argument.size, argument.slack = self.sizes[index], BLOCK_BYTES - 1
            workspace += 0 if index < self.operands else argument.size
            if _buffers.bind_argument(core, index, &argument, 0):
                raise MemoryError
        return 0

    cdef int run(self, uint8_t** data) except -1:
        """It declines after a fault, which the engine can then find again and word."""
        cdef Job job = Job(self.blocks, <const int64_t*>PyBytes_AS_STRING(self.cursors), len(self.sizes), NULL)
        cdef int64_t blocks = len(self.decoded)
        cdef int threads, number
        cdef bint has_failed = False
        with self.lend() as cores:
            threads = len(cores)
            job.workers = <Worker*>malloc(threads * sizeof(Worker) + self.workspace_bytes)
            if job.workers == NULL:
                raise MemoryError
            try:
                for number in range(threads):
                    job.workers[number] = Worker((<VectorCore?>cores[number]).state, 0, False)
                    self.start(job.workers[number].core, data, <uint8_t*>(job.workers + threads))
                with nogil:
                    run_in_shares(self.pool, run_block, &job, blocks, threads)
                for number in range(threads):
                    _lane_loops.note_overflows(job.workers[number].overflows)
                    has_failed |= job.workers[number].has_failed
            finally:
                free(job.workers)
        return DECLINED if has_failed else DONE

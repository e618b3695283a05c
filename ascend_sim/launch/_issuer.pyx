"""Encodes the front end's calls as engine instructions, and runs, stores or records them."""
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.number cimport PyNumber_Index
from cpython.ref cimport Py_XDECREF, Py_XINCREF, PyObject
from libc.stdint cimport INT32_MAX, int64_t, uint64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memset

from ascend_sim.engine cimport _dispatch
from ascend_sim.engine._runner cimport VectorCore
from ascend_sim.engine._state cimport MAX_POINTERS, grow, require
from ascend_sim.engine.vector cimport _decode, _loop_rerolling, _scoreboard, _vector_functions
from ascend_sim.isa._csrc cimport ASIM_COMMAND, ASIM_REGISTER, ASIM_TENSOR, Instruction
from ascend_sim.isa._rules cimport REGISTER_BYTES, Form, Op, Step

from ascend_sim.engine._dispatch import COMMANDS
from ascend_sim.launch import call_sites

cdef extern from "Python.h":
    """
    #define code_of(frame) ((PyObject *)PyFrame_GetCode((PyFrameObject *)(frame)))
    #define caller_of(frame) ((PyObject *)PyFrame_GetBack((PyFrameObject *)(frame)))
    #define last_instruction(frame) PyFrame_GetLasti((PyFrameObject *)(frame))
    """
    void* PyEval_GetFrame()
    object code_of(object frame)
    PyObject* caller_of(object frame)  # a new reference, or NULL
    int last_instruction(object frame)

cdef int64_t HUGE = <int64_t>1 << 60
cdef dict sites_by_code = call_sites.SITES_BY_CODE


cpdef int current_site() except -1:
    """Return the id of the innermost call site outside the front end. This runs for every instruction."""
    cdef dict offsets
    cdef PyObject* outer = <PyObject*>PyEval_GetFrame()
    Py_XINCREF(outer)
    while outer != NULL:
        frame = <object>outer
        Py_XDECREF(outer)
        code = code_of(frame)
        known = sites_by_code.get(<size_t><PyObject*>code)
        offsets = (<tuple>(call_sites.add_code(code) if known is None else known))[1]
        if offsets is not None:
            site = offsets.get(last_instruction(frame))
            return call_sites.add_site(code, last_instruction(frame)) if site is None else site
        outer = caller_of(frame)
    return 0


cdef class Region:
    """The memory that a kernel tensor covers. It is immutable.

    `offset` and `end` count bytes, and `size` counts elements. A negative `end` means the end of the buffer.
    `memory` says which local memory it is in, if it is in one.
    """

    def __init__(self, owner, handle, offset, size, end, int memory=0):
        self.memory = memory
        self.owner, self.handle, self.offset, self.size, self.end = owner, handle, offset, size, end

    def with_size(self, size):
        cdef Region new = Region.__new__(Region)
        new.owner, new.handle, new.offset, new.size, new.end = self.owner, self.handle, self.offset, size, self.end
        new.memory = self.memory
        return new


class Located:
    """Base class of kernel tensors. It hides their region from users; our code calls `region_of`."""

    __slots__ = ("_region",)


cpdef Region region_of(tensor):
    return tensor._region


cdef class Recording:
    """A vector function's instructions, decoded once. Its handles are the function's pointer arguments."""

    def __cinit__(self, int pointers):
        self.accesses = [0] * pointers

    def __dealloc__(self):
        free(self.trace.ops)

    cdef Op* reserve(self) except NULL:
        if self.trace.count + _decode.MAX_EXPANSION_OPS > self.trace.capacity:
            if not grow(<void**>&self.trace.ops, &self.trace.capacity, sizeof(Op)):
                raise MemoryError
        return self.trace.ops + self.trace.count

    @property
    def length(self):
        return self.trace.count

    def open_loop(self, VectorCore core not None, int trips):
        cdef Op* op = self.reserve()
        op[0] = _decode.step_op(core.state, Step.REPEAT, 1, 0)
        op.count = trips
        self.trace.count += 1
        return self.trace.count - 1

    def close_loop(self, int start, dict steps):
        """End the loop at `start`. `steps` gives the bytes by which each pointer moves on every trip."""
        cdef int index
        self.trace.ops[start].step = self.trace.count - start - 1
        for index in range(start + 1, self.trace.count):
            if <Form>self.trace.ops[index].rule.form in (Form.LOAD, Form.STORE):
                self.trace.ops[index].step = steps.get(self.trace.ops[index].pointer, 0)
            elif self.trace.ops[index].rule.form == Form.SET_MASK:
                self.trace.ops[index].step = REGISTER_BYTES // self.trace.ops[index].rule.width

    def finalise(self, VectorCore core not None):
        """Compute the cycles that every call takes, and optimise the trace for replay."""
        self.rules = core.rules
        _scoreboard.start(core.state)
        _scoreboard.add(core.state, self.trace.ops, self.trace.count)
        self.trace.cycles, self.trace.operations = _scoreboard.cycles(core.state), core.state.scoreboard.operations
        _loop_rerolling.reroll_loops(&self.trace, core.state.machine.steps[<int>Step.REPEAT][1])
        cdef void* smaller = realloc(self.trace.ops, (self.trace.count + 1) * sizeof(Op))
        if smaller != NULL:
            self.trace.ops, self.trace.capacity = <Op*>smaller, self.trace.count + 1


cdef class Issuer:
    """Sends register instructions to `recording` and others to `program`. If those are None, it runs them at once."""

    def fail(self):
        """Raise the fault that the core holds."""
        raise NotImplementedError

    def misuse(self, str message):
        """Return the error for a call that cannot be encoded."""
        raise NotImplementedError

    def catch_up(self):
        """Run the stored instructions, and run later ones immediately."""
        raise NotImplementedError

    def yield_turn(self):
        """Let other blocks run, since this one is polling."""
        raise NotImplementedError

    cdef int64_t integer(self, value) except? -1:
        cdef int overflow = 0
        try:
            value = PyNumber_Index(value)
        except TypeError:
            raise self.misuse(f"expected an integer, not {value!r}") from None
        cdef int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow)
        return overflow * HUGE if overflow else number  # the engine rejects HUGE, and names the field

    cdef int prepare(self, Instruction* out, int level, int opcode, int dtype, tuple memory, count, uint64_t scalar,
                     tuple args) except -1:
        cdef int index
        memset(out, 0, sizeof(Instruction))
        out.level, out.opcode, out.dtype, out.scalar, out.site = level, opcode, dtype, scalar, current_site()
        out.count = self.integer(count)
        for index in range(4):
            out.memory[index].handle = out.memory[index].block_stride = out.memory[index].repeat_stride = -1
            out.memory[index].end = -1
            if index < len(memory) and memory[index] is not None:
                region = region_of(memory[index])
                out.memory[index].handle, out.memory[index].end = region.handle, region.end
                out.memory[index].offset = self.integer(region.offset)
        for index in range(min(len(args), 6)):
            out.args[index] = self.integer(args[index])
        return 0

    cdef int stride(self, value) except? -2:
        if value is None:
            return -1
        cdef int64_t number = self.integer(value)
        if number < 0:
            raise self.misuse(f"a stride cannot be negative, but this one is {number}")
        return min(number, INT32_MAX)

    cdef bint store(self, const Instruction* instruction, bint reads) except -1:
        if self.recording is None and self.program is None:
            return False
        if self.recording is None and self.program.length < self.max_program_length and (
                not reads if self.lookahead is None else self.lookahead.follow(self.core.state, instruction, reads)):
            self.program.append(instruction)
            return True
        self.catch_up()
        return False

    cdef submit(self, const Instruction* instruction, bint reads=False):
        cdef const char* fault
        if self.store(instruction, reads):
            return self.core.state.block.result
        if self.core.state.block.polling.is_due:
            self.yield_turn()
        with nogil:
            fault = _dispatch.table().issue(self.core.state, instruction)
        if fault != NULL:
            self.fail()
        if self.is_logged:
            self.log(instruction[0])
        return _dispatch.table().result(self.core.state)

    def command(self, str name, tuple memory=(), *, count=0, uint64_t scalar=0, tuple args=(), int dtype=0, int part=0,
                bint reads=False):
        """Issue a command. If it `reads` a value, return that."""
        cdef Instruction out
        self.prepare(&out, ASIM_COMMAND, COMMANDS[name], dtype, memory, count, scalar, args)
        out.part = part
        return self.submit(&out, reads)

    def tensor(self, int opcode, int dtype, tuple memory, *, count, int flags, tuple strides=(), uint64_t scalar=0,
               tuple args=(), int dst_dtype=0, int round=0):
        """Issue a tensor-level instruction. `strides` holds (block, repeat) for each operand."""
        cdef Instruction out
        cdef int index
        self.prepare(&out, ASIM_TENSOR, opcode, dtype, memory, count, scalar, args)
        out.flags, out.dst_dtype, out.round, out.saturation = flags, dst_dtype, round, 1
        for index in range(min(len(strides), 4)):
            out.memory[index].block_stride = self.stride(strides[index][0])
            out.memory[index].repeat_stride = self.stride(strides[index][1])
        self.submit(&out)

    def register(self, int opcode, int dtype, int dst=0, int src0=0, int src1=0, int mask=0, *, int src2=0, int dst2=0,
                 memory=None, offset=0, block_stride=None, count=0, uint64_t scalar=0, int flags=0, int dst_dtype=0,
                 int round=0, int part=0, int saturation=-1):
        """Issue a register instruction. It accesses the tensor `memory` from `offset` bytes in."""
        cdef Instruction out
        self.prepare(&out, ASIM_REGISTER, opcode, dtype, (memory,), count, scalar, ())
        if offset:
            out.memory[0].offset = self.integer(region_of(memory).offset + offset)
        out.dst, out.dst2, out.mask, out.flags = dst, dst2, mask, flags
        out.src[0], out.src[1], out.src[2] = src0, src1, src2
        out.dst_dtype, out.round, out.part, out.saturation = dst_dtype, round, max(-1, min(part, 127)), saturation
        out.memory[0].block_stride = self.stride(block_stride)
        if self.recording is None:
            self.submit(&out)
        else:
            self.record(&out)

    cdef record(self, const Instruction* instruction):
        cdef Op* ops = self.recording.reserve()
        cdef int pointer = instruction.memory[0].handle, count = -1
        self.core.state.block.site = instruction.site
        if not require(self.core.state, "byte offset", instruction.memory[0].offset, -HUGE + 1, HUGE - 1):
            count = _decode.decode(self.core.state, instruction, ops)
        if count < 0:
            self.fail()
        self.recording.trace.count += count
        if pointer >= 0:
            self.recording.accesses[pointer] |= _vector_functions.access_of(ops, count)

    def call(self, Recording recording not None, list tensors):
        """Replay a recorded vector function on these local tensors."""
        cdef Instruction out
        cdef int index
        if len(tensors) > MAX_POINTERS:
            raise self.misuse(f"a vector function takes at most {MAX_POINTERS} tensors")
        for index in range(len(tensors)):
            self.prepare(&out, ASIM_COMMAND, COMMANDS["bind"], 0, (tensors[index],), 0, 0,
                         (index, recording.accesses[index]))
            self.submit(&out)
        self.prepare(&out, ASIM_COMMAND, COMMANDS["call"], 0, (), 0, <size_t>&recording.trace, ())
        if self.program is not None:
            self.program.keep_alive.append(recording)
        self.submit(&out)

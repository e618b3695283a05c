"""Answers a block's questions while its instructions are only stored, so that it can still run on a worker thread.

The block's core carries out just the commands that manage buffers, queues and event ids, none of which depends on data.
The scalar unit may also read a tensor that nothing in the launch has stored to, such as tiling data.
"""
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcpy

from ascend_sim.engine cimport _buffers, _dispatch
from ascend_sim.engine._state cimport MAX_BUFFERS, Buffer, data_at
from ascend_sim.isa._csrc cimport ASIM_COMMAND
from ascend_sim.isa._rules cimport Pointer

from ascend_sim.engine._dispatch import COMMANDS

cdef enum:
    MAY_STORE, KEEPS_BOOKS, HAS_NO_DATA, READS_ELEMENT, READS_RAW, READS_SPECIAL, RUNS_AT_ONCE

cdef enum:
    UB_USED = 5  # the special register
    MAX_READ_RUNS = 32  # too few for the engine to take the block for one that polls

cdef uint8_t[256] roles
for role, names in (
        (KEEPS_BOOKS, "alloc place compare_mask init_queue alloc_tensor en_que de_que free_tensor queue_state "
                      "free_all_event take_event_id release_event_id reset_pipe retire"),
        (HAS_NO_DATA, "set_l2_cache_hint"), (READS_ELEMENT, "get_value"), (READS_RAW, "raw_load"),
        (READS_SPECIAL, "get_special"), (RUNS_AT_ONCE, "raw_store atomic arrive depart")):
    for name in names.split():
        roles[<int>COMMANDS[name]] = role
del role, names, name


cdef class Lookahead:
    """One for a launch. Its stored blocks are issued one after another."""

    def begin_block(self):
        self.read_runs, self.has_just_read = 0, False

    def stored_to(self, int arguments):
        """A flag for each argument that a stored instruction may write to."""
        return bytes([self.is_stored_to[index] for index in range(min(arguments, <int>MAX_BUFFERS))])

    cdef bint follow(self, Core* core, const Instruction* instruction, bint reads) noexcept:
        cdef int role = roles[<uint8_t>instruction.opcode] if instruction.level == ASIM_COMMAND else HAS_NO_DATA
        cdef int handle = instruction.memory[0].handle
        if role == READS_RAW or (role == READS_ELEMENT and not instruction.part):
            return self.read_global(core, instruction)
        self.has_just_read = False
        if role == KEEPS_BOOKS or (role == READS_SPECIAL and instruction.args[0] == UB_USED):
            return _dispatch.table().issue(core, instruction) == NULL
        if role == MAY_STORE and 0 <= handle < core.block.handle_count and core.handles[handle].buffer >= 0:
            self.is_stored_to[core.handles[handle].buffer] = True
        return not reads and role in (MAY_STORE, HAS_NO_DATA)

    cdef bint read_global(self, Core* core, const Instruction* instruction) noexcept:
        cdef Pointer pointer
        cdef int64_t size = instruction.count
        cdef int index
        self.read_runs += not self.has_just_read
        self.has_just_read = True
        if self.has_missed_stores or self.read_runs > MAX_READ_RUNS or core.block.overflowed or _buffers.resolve(
                core, &instruction.memory[0], _buffers.IN_GLOBAL_MEMORY, &pointer):
            return False
        cdef const Buffer* tensor = &core.buffers[pointer.buffer]
        if size < 1 or tensor.argument < 0 or tensor.is_uncached or not 0 <= pointer.address <= pointer.high - size or (
                tensor.written != NULL and memchr(tensor.written + pointer.address, 0, size) != NULL):
            return False
        cdef const uint8_t* start = data_at(core, &pointer)
        for index in range(core.block.buffer_count):
            tensor = &core.buffers[index]
            if (tensor.argument >= 0 and self.is_stored_to[index] and start < tensor.data + tensor.size
                    and tensor.data < start + size):
                return False
        core.block.result = 0
        memcpy(&core.block.result, start, min(size, 8))
        return True

from libc.stdint cimport int64_t, uint8_t, uint64_t

from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.isa._rules cimport Pointer
from ascend_sim.timing._events cimport Event

cdef struct Copy:
    Pointer dst, src
    int pipe, width
    int memory                      # UB or L1
    int64_t bursts, length
    int64_t dst_stride, src_stride  # start to start
    int64_t left, right             # padding in UB around each burst
    int64_t last_right              # right padding of the last burst, up to the block boundary
    int padding
    uint64_t pad_value
    bint whole_blocks               # the tail may run up to a block past a global tensor's end
    bint is_packed                  # its count is of bytes, though the elements are smaller
    bint by_element                 # UB need not be aligned to blocks

# What each form of DataCopy would move. `move_bursts` then moves it, with no check of its bounds in UB and no cycles.
cdef int describe_count(Core* core, const Instruction* instruction, Copy* copy) noexcept nogil
cdef int describe_blocks(Core* core, const Instruction* instruction, Copy* copy) noexcept nogil
cdef int describe_pad(Core* core, const Instruction* instruction, Copy* copy) noexcept nogil
cdef int move_bursts(Core* core, const Copy* copy) noexcept nogil

# Write to a global tensor, as the atomic mode says. A NULL `shadow` says that all the bytes have values.
cdef int store_bytes(Core* core, int buffer, int64_t offset, const uint8_t* data, const uint8_t* shadow,
                     int64_t size) noexcept nogil
# Complete an instruction that moves these bursts of global memory. MTE2 reads them, and other pipes write.
cdef Event* record_transfer(Core* core, int pipe, const Pointer* place, int64_t length, int64_t stride,
                            int64_t bursts) noexcept nogil

cdef int copy_count(Core* core, const Instruction* instruction) noexcept nogil
cdef int copy_blocks(Core* core, const Instruction* instruction) noexcept nogil
cdef int copy_pad(Core* core, const Instruction* instruction) noexcept nogil
cdef int copy_strided(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_copy_loops(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_pad_value(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_atomic(Core* core, const Instruction* instruction) noexcept nogil
cdef int set_l2_cache_hint(Core* core, const Instruction* instruction) noexcept nogil

# The declarations of csrc/ and the compiler's builtins. The C headers hold the comments.
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

cdef extern from * nogil:
    int __builtin_clz(unsigned int)
    int __builtin_clzll(unsigned long long)
    int __builtin_ctz(unsigned int)
    void __builtin_prefetch(const void*, int, int)

cdef extern from "formats.h" nogil:
    enum:
        ASIM_UINT16, ASIM_UINT32, ASIM_DTYPES
        ASIM_SATURATE, ASIM_KEEP_NAN, ASIM_FLUSH
        ASIM_ROUND_AT, ASIM_PART_AT, ASIM_SRC_AT, ASIM_DST_AT

cdef extern from "lanes.h" nogil:
    ctypedef void (*asim_lanes)(void* d, const void* a, const void* b, const void* c, uint32_t mode) noexcept nogil

cdef extern from "engine.h" nogil:
    enum:
        ASIM_ENGINE_VERSION
        ASIM_COMMAND, ASIM_TENSOR, ASIM_REGISTER
        ASIM_FIRST_REGISTER, ASIM_REGISTERS, ASIM_PAIR
        ASIM_MERGING, ASIM_KEEP_SUBNORMALS, ASIM_COUNTED, ASIM_WITH_AR

    ctypedef struct Operand "asim_operand":
        int64_t offset, end
        int32_t handle, block_stride, repeat_stride

    ctypedef struct Instruction "asim_instruction":
        uint8_t level, dtype, dst_dtype, round
        int8_t part, saturation
        uint16_t opcode, flags, dst, dst2, mask
        uint16_t src[3]
        int32_t site
        Operand memory[4]
        int64_t count
        uint64_t scalar
        int64_t args[6]

    ctypedef struct Engine "asim_engine":
        uint32_t version
        const char* (*issue)(void* core, const Instruction* instruction) noexcept nogil
        uint64_t (*result)(const void* core) noexcept nogil

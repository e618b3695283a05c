from libc.stdint cimport int32_t, int64_t, uint32_t, uintptr_t

from ascend_sim.ascendc._call_tables cimport CallTable
from ascend_sim.ascendc._places cimport Places
from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Operand
from ascend_sim.launch._issuer cimport Issuer

cdef extern from "include/asim/bridge.h" nogil:
    enum:
        ASIM_MAX_VALUES, ASIM_FIELDS, ASIM_LINE_OF_CODE
        ASIM_IS_INTEGER, ASIM_IS_BOOLEAN, ASIM_IS_SCALAR, ASIM_IS_RECORD, ASIM_IS_LOCAL, ASIM_IS_GLOBAL, ASIM_IS_POINTER
        ASIM_IS_NEW_TENSOR

    ctypedef struct Value "asim_value":
        int32_t kind, dtype
        const char* text
        int64_t fields[8]

    ctypedef struct Call "asim_call":
        const char* name
        const char* file
        int32_t line, count

    ctypedef struct Result "asim_result":
        int64_t number, offset, end, bytes

    ctypedef struct BlockView "asim_block":
        void* bridge
        int64_t index, count, group, sub_block, sub_blocks
        uintptr_t ub, ub_bytes
        uint32_t memory_starts[16]
        const char* launch_file
        int32_t launch_line, initialising

    ctypedef struct Span "asim_span":
        uintptr_t start, size

    ctypedef void (*Entry "asim_entry")(BlockView* block, void* arguments) noexcept
    ctypedef int (*Handler)(BlockView* block, const Call* call, const Value* values, Result* result) noexcept

    ctypedef struct HostTable "asim_host_table":
        Handler issue, ask, expose
        void (*enter)(BlockView* block, void* stop, const void* thread_local_variable) noexcept
        void (*leave)(BlockView* block) noexcept


cdef class Requests:
    cdef Core* core
    cdef Issuer block
    cdef Places places
    cdef object caller, line_at
    cdef CallTable encodings, answers
    cdef const Span* constants  # of the program, once it runs
    cdef int constants_at  # 1 + their handle, once a GlobalTensor has led there
    cdef unsigned calls

    # The three doors of `asim_host_table`. `answer` is its `ask`.
    cdef int issue(self, const Call* call, const Value* values, Result* result) except -1
    cdef int answer(self, const Call* call, const Value* values, Result* result) except -1
    cdef int expose(self, const Call* call, const Value* values, Result* result) except -1

    cdef int ask(self, const Call* call, const Value* values, Result* result) except -1
    cdef object encode(self, const Call* call, const Value* values, const Operand* operands)
    cdef int locate(self, const Call* call, const Value* values, int index, Operand* place) except -1
    cdef int constants_handle(self) except -1
    cdef int memory_of(self, const Value* value, const Operand* place) noexcept


cdef str text_at(const char* text)
# The call's name, file, line and values. `line_at` gives the file and line of a return address.
cdef tuple unpacked(const Call* call, const Value* values, line_at)
cdef int set_result(tuple answer, Result* result) except -1

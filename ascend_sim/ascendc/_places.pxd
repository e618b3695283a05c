from libc.stdint cimport int32_t, int64_t, uintptr_t

from ascend_sim.engine._state cimport MAX_BUFFERS, Core
from ascend_sim.isa._csrc cimport Operand


cdef class Places:
    cdef Core* core
    cdef tuple strays
    cdef int arguments
    cdef bint checks
    cdef uintptr_t ub, ub_bytes
    cdef int64_t reach  # a local pointer is at most this far from the start of UB
    cdef int32_t exposed[<int>MAX_BUFFERS]  # by buffer: 1 + a handle to it, once a raw pointer may lead there

    cdef uintptr_t expose(self, int handle) noexcept
    cdef int memory_of(self, int64_t handle) noexcept
    # The handle is -1 if there is no such place. An anchor is an address in the buffer that the pointer belongs to.
    cdef Operand in_global_memory(self, uintptr_t anchor, uintptr_t address) noexcept
    cdef Operand in_local_memory(self, uintptr_t anchor, uintptr_t address) noexcept
    cdef Operand of_access(self, uintptr_t address) noexcept
    cdef bint is_inside(self, const Operand* place) noexcept

    cdef int argument_at(self, uintptr_t address) noexcept
    cdef int64_t local_offset(self, uintptr_t address) noexcept
    cdef int exposed_at(self, int64_t address) noexcept
    cdef int current_handle(self, int buffer) noexcept
    cdef bint is_near_stray(self, uintptr_t address) noexcept

"""Finds the tensor that a host address stands for: one of the launch's arguments, or a buffer of the core."""
from ascend_sim.engine._runner cimport VectorCore
from ascend_sim.engine._state cimport BUFFER_FREE, UB, Buffer, Handle

cdef enum:
    OVERRUN_SIZES = 64  # a global pointer this many sizes past an allocation still belongs to it
    UNDERRUN_BYTES = 256  # and so does a raw pointer this far before it
    STRAY_BYTES = 1 << 16  # unless it is this near to a pointer to the host's memory


cdef class Places:
    """One block's view. `strays` are the launch's arguments that point into no allocation."""

    def __cinit__(self, VectorCore core not None, int arguments, tuple strays, bint checks):
        self.core, self.arguments, self.strays, self.checks = core.state, arguments, strays, checks
        self.ub, self.ub_bytes = <uintptr_t>self.core.ub, self.core.memories[<int>UB].end
        self.reach = 2 * self.ub_bytes

    cdef uintptr_t expose(self, int handle) noexcept:
        """Let raw pointers reach this handle's buffer, and return its address."""
        cdef const Handle* known = &self.core.handles[handle]
        cdef const Buffer* buffer = &self.core.buffers[known.buffer]
        if known.buffer < self.arguments:
            return <uintptr_t>buffer.data
        self.exposed[known.buffer] = handle + 1
        self.reach = max(self.reach, self.core.memories[buffer.memory].end)
        return self.ub + buffer.start + known.cursor

    cdef int memory_of(self, int64_t handle) noexcept:
        if not 0 <= handle < self.core.block.handle_count or self.core.handles[handle].buffer < 0:
            return UB
        return self.core.buffers[self.core.handles[handle].buffer].memory

    cdef Operand in_global_memory(self, uintptr_t anchor, uintptr_t address) noexcept:
        cdef int handle = self.argument_at(anchor)
        return Operand(address - <uintptr_t>self.core.buffers[handle].data if handle >= 0 else 0, -1, handle, -1, -1)

    cdef Operand in_local_memory(self, uintptr_t anchor, uintptr_t address) noexcept:
        cdef int64_t offset = self.local_offset(address)
        cdef int64_t first = self.local_offset(anchor) if self.checks else offset
        cdef int buffer = self.exposed_at(first) if -<int64_t>self.ub_bytes <= first <= offset < self.reach else -1
        if buffer < 0:
            return Operand(0, -1, -1, -1, -1)
        cdef int handle = self.current_handle(buffer)
        return Operand(offset - self.core.buffers[buffer].start - self.core.handles[handle].cursor, -1, handle, -1, -1)

    cdef int argument_at(self, uintptr_t address) noexcept:
        """The allocation that holds this address, or else the last one before it; -1 if there is none nearby."""
        cdef int index, found = -1
        cdef uintptr_t start, stray, nearest = 0
        for index in range(self.arguments):
            start = <uintptr_t>self.core.buffers[index].data
            if address - start < <uintptr_t>self.core.buffers[index].size:
                return index
            if nearest <= start <= address and (
                    address - start <= <uintptr_t>self.core.buffers[index].size * OVERRUN_SIZES):
                found, nearest = index, start
        for stray in self.strays:
            if nearest <= stray <= address:
                return -1
        return found

    cdef int64_t local_offset(self, uintptr_t address) noexcept:
        """Convert an address to an offset from the start of UB. A small one already is; any other is a host address."""
        return address if address < self.ub_bytes else address - self.ub

    cdef int exposed_at(self, int64_t address) noexcept:
        """The exposed buffer that holds this place, or else the nearest; -1 if there is none."""
        cdef int index, found = -1
        cdef int64_t distance, min_distance = 0
        cdef const Buffer* buffer
        for index in range(self.arguments, self.core.block.buffer_count):
            buffer = &self.core.buffers[index]
            if self.exposed[index] and not buffer.size:  # it may have become part of a later one
                self.exposed[self.core.handles[self.exposed[index] - 1].buffer] = self.exposed[index]
            elif self.exposed[index]:
                # Running off the end of a buffer is far more common than starting before one.
                distance = (max(0, address + 1 - buffer.start - buffer.size) if address >= buffer.start
                            else buffer.start - address + <int64_t>self.ub_bytes)
                if found < 0 or distance <= min_distance:
                    found, min_distance = index, distance
        return found

    cdef int current_handle(self, int buffer) noexcept:
        """Return the buffer's newest handle, since a pointer stays valid across a free and a new allocation."""
        cdef int handle = self.exposed[buffer] - 1, later
        cdef const Buffer* target = &self.core.buffers[buffer]
        if self.core.handles[handle].generation != target.generation and target.state != BUFFER_FREE:
            for later in range(self.core.block.handle_count - 1, handle, -1):
                if self.core.handles[later].buffer == buffer:
                    self.exposed[buffer] = later + 1
                    return later
        return handle

    cdef Operand of_access(self, uintptr_t address) noexcept:
        """The allocation or local buffer that a raw access is meant for."""
        cdef int index, following = -1
        cdef uintptr_t start, gap = UNDERRUN_BYTES
        for index in range(self.arguments):
            start = <uintptr_t>self.core.buffers[index].data
            if address - start < <uintptr_t>self.core.buffers[index].size:
                return Operand(address - start, -1, index, -1, -1)
            if start - address < gap:
                following, gap = index, start - address
        index = -1 if address - self.ub < self.ub_bytes else self.argument_at(address)
        if following >= 0 and (index < 0 or gap < address - <uintptr_t>self.core.buffers[index].data
                               - self.core.buffers[index].size) and not self.is_near_stray(address):
            index = following
        if index >= 0:
            return Operand(address - <uintptr_t>self.core.buffers[index].data, -1, index, -1, -1)
        if address - self.ub + UNDERRUN_BYTES >= <uintptr_t>self.reach or self.is_near_stray(address):
            return Operand(0, -1, -1, -1, -1)
        return self.in_local_memory(address, address)

    cdef bint is_near_stray(self, uintptr_t address) noexcept:
        cdef uintptr_t stray
        if address - self.ub >= self.ub_bytes:
            for stray in self.strays:
                if address - stray < STRAY_BYTES:
                    return True
        return False

    cdef bint is_inside(self, const Operand* place) noexcept:
        return place.handle >= self.arguments or 0 <= place.offset < self.core.buffers[place.handle].size

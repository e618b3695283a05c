"""The memory of tensors: device allocations, and workspace slots that get an address at launch.

This is compiled because a task looks up each of its tensors several times.
"""
from cpython.buffer cimport Py_buffer, PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.contextvars cimport get_value
from libc.stdint cimport int64_t

from contextvars import ContextVar

import numpy as np

from ascend_sim.errors import invalid_argument
from ascend_sim.host import fork
from ascend_sim.host.memory import call_checking_memory, require
from ascend_sim.runtime.allocator import reserved_bytes

_POISON = 0xFF
_POISON_LOCK = fork.Lock()

cdef object current_swaps = ContextVar("swaps", default=None)


def call_swapped(dict swaps, function):
    """Call `function` with each storage in `swaps` redirected to another place, for this thread only."""
    token = current_swaps.set(swaps)
    try:
        return function()
    finally:
        current_swaps.reset(token)


cdef class Storage:
    """The bytes behind a tensor and its views."""

    cdef readonly int64_t size

    cdef Allocation locate(self, int64_t* start):
        raise NotImplementedError

    cdef Allocation find(self, int64_t* start):
        """Return the allocation that holds this storage, and add the offset to `start`."""
        swaps = get_value(current_swaps)
        if not swaps or self not in swaps:
            return self.locate(start)
        allocation, offset = swaps[self]
        start[0] += offset
        return allocation

    @property
    def place(self):
        """The allocation, and the byte offset in it."""
        cdef int64_t start = 0
        allocation = self.find(&start)
        return allocation, start

    @property
    def allocation(self):
        cdef int64_t start = 0
        return self.find(&start)

    @property
    def root(self):
        """The outermost storage that holds this one, or itself."""
        return self

    @property
    def reserved_bytes(self):
        """The size with the runtime's padding."""
        return reserved_bytes(self.size)

    @property
    def bytes(self):
        allocation, start = self.place
        return allocation.memory[start:start + self.size]

    @property
    def address(self):
        cdef int64_t start = 0
        cdef Allocation allocation = self.find(&start)
        allocation.poison()
        return allocation.base + start


cdef class Allocation(Storage):
    """Device memory. It returns to the allocator when the last view is dropped."""

    cdef object array, lease
    cdef size_t base
    cdef bint needs_poison
    cdef readonly object written  # a flag for each byte, or None if all count as written
    cdef public int64_t padding  # bytes past the end that a kernel may overrun with only a warning
    cdef public object failed_writer  # the task that failed while writing it

    def __init__(self, allocator, size):
        cdef Py_buffer view
        self.array, self.lease = allocator.allocate(size)
        self.size = size
        PyObject_GetBuffer(self.array, &view, PyBUF_SIMPLE)
        self.base = <size_t>view.buf
        PyBuffer_Release(&view)

    cdef Allocation locate(self, int64_t* start):
        return self

    def mark_unwritten(self):
        """Poison the old contents, which depend on the pool. The fill waits until first use."""
        self.needs_poison, self.written = True, call_checking_memory("a tensor", np.zeros, self.size, np.uint8)

    def mark_written(self):
        self.written = self.failed_writer = None

    @property
    def memory(self):
        self.poison()
        return self.array

    cdef poison(self):
        if not self.needs_poison:
            return
        with _POISON_LOCK:  # or a second thread would wipe what the first has written since
            if self.needs_poison:
                require(self.size, "a tensor of the device")
                self.array.fill(_POISON)
                self.needs_poison = False


cdef class Slot(Storage):
    """A workspace tensor's bytes. They lie `start` bytes into `home`, if that is set."""

    cdef public int64_t start
    cdef public Storage home
    cdef public str invalid_reason  # why it holds no values, if it holds none

    def __init__(self, size):
        self.size, self.invalid_reason = size, "its executor has not been launched"

    @property
    def root(self):
        return self if self.home is None else self.home.root

    def borrow(self, allocator):
        """Give the slot its own memory, outside the workspace, until `evict`."""
        self.home, self.invalid_reason = Allocation(allocator, self.size), None

    def evict(self, str why):
        self.home, self.invalid_reason = None, why

    cdef Allocation locate(self, int64_t* start):
        cdef Storage home = self.home
        if home is None or self.invalid_reason:
            raise invalid_argument(f"this workspace tensor holds no values: {self.invalid_reason}")
        start[0] += self.start
        return home.find(start)

"""The bytes behind tensors: blocks of device memory, and places in a workspace that a launch gives an address.

It is compiled because a task looks up each of its tensors several times.
"""
from cpython.buffer cimport Py_buffer, PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t

from contextvars import ContextVar

import numpy as np

from ascend_sim.errors import invalid_argument
from ascend_sim.host import fork
from ascend_sim.host.memory import reporting_shortage, require
from ascend_sim.runtime.allocator import reserved_bytes

_POISON = 0xFF
_POISON_LOCK = fork.Lock()

cdef object current_swaps = ContextVar("swaps", default=None)


def call_swapped(dict swaps, function):
    """`function()`, during which the storages in `swaps` lie at other places, for this thread alone."""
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
        """The block that it lies in. How far into that is added to `start`."""
        swaps = current_swaps.get()
        if not swaps or self not in swaps:
            return self.locate(start)
        allocation, offset = swaps[self]
        start[0] += offset
        return allocation

    @property
    def place(self):
        """Its block, and how many bytes into that it starts."""
        cdef int64_t start = 0
        allocation = self.find(&start)
        return allocation, start

    @property
    def block(self):
        cdef int64_t start = 0
        return self.find(&start)

    @property
    def root(self):
        """The storage that this one lies in at present, or itself."""
        return self

    @property
    def reserved(self):
        """What the device sets aside for it."""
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
    """Memory from the allocator, which gets it back when the last view is dropped."""

    cdef object array, lease
    cdef size_t base
    cdef bint needs_poison
    cdef readonly object written  # a flag for each byte, while some are known never to have been written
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
        """Hide what the block last held, which depends on the pool. A large one costs nothing until it is used."""
        self.needs_poison, self.written = True, reporting_shortage("a tensor", np.zeros, self.size, np.uint8)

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
    """A workspace tensor's bytes. They lie `start` bytes into `home`, while it has one."""

    cdef public int64_t start
    cdef public Storage home
    cdef public str invalid_reason  # why it holds no values, if it holds none

    def __init__(self, size):
        self.size, self.invalid_reason = size, "its executor has not been launched"

    @property
    def root(self):
        return self if self.home is None else self.home.root

    def borrow(self, allocator):
        """Give it memory until it is evicted, though the workspace has no place for it."""
        self.home, self.invalid_reason = Allocation(allocator, self.size), None

    def evict(self, str why):
        self.home, self.invalid_reason = None, why

    cdef Allocation locate(self, int64_t* start):
        cdef Storage home = self.home
        if home is None or self.invalid_reason:
            raise invalid_argument(f"this workspace tensor holds no values: {self.invalid_reason}")
        start[0] += self.start
        return home.find(start)

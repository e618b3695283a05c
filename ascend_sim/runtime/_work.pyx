"""The compiled form of a launcher's `work`, and the loop that runs a list of launchers without Python."""
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint8_t
from libc.stdlib cimport calloc, free

from ascend_sim.host._routines cimport DONE, Routine
from ascend_sim.isa._lane_loops cimport take_overflows

from ascend_sim.runtime.tensor import byte_offset, storage_of


cdef class Work:
    """Runs a routine on tensors, wherever their storages are at the time. An absent or empty one is at address 0.

    The first call gets the routine from `bind`. `fallback` is called if that gives None, or if the routine declines.
    """

    cdef object bind, tensors, fallback
    cdef Routine routine
    cdef list storages
    cdef uint8_t** data
    cdef int64_t* offsets

    def __cinit__(self, bind not None, tensors, fallback=None):
        self.bind, self.tensors, self.fallback = bind, tensors, fallback

    def __dealloc__(self):
        free(self.data)
        free(self.offsets)

    cdef int prepare(self) except -1:
        cdef Routine routine = self.bind()
        cdef Py_ssize_t count = len(self.tensors), index
        if routine is not None:
            if routine.operands != count:
                raise ValueError(f"the routine takes {routine.operands} tensors, not {count}")
            self.data = self.data or <uint8_t**>calloc(count + 1, sizeof(uint8_t*))
            self.offsets = self.offsets or <int64_t*>calloc(count + 1, sizeof(int64_t))
            if self.data == NULL or self.offsets == NULL:
                raise MemoryError
            self.storages = [None] * count
            for index, x in enumerate(self.tensors):
                if x is not None and x.size:
                    self.storages[index], self.offsets[index] = storage_of(x), byte_offset(x)
        self.routine, self.bind = routine, None
        return 0

    def __call__(self):
        cdef Py_ssize_t index
        if self.bind is not None:
            self.prepare()
        if self.routine is not None:
            for index, storage in enumerate(self.storages):
                if storage is not None:
                    self.data[index] = <uint8_t*><size_t>storage.address + self.offsets[index]
            if self.routine.run(self.data) == DONE:
                return
        self.fallback()


cdef class InOrder:
    """The work of a fused task: that of its parts, in order."""

    cdef tuple parts

    def __cinit__(self, *parts):
        self.parts = parts

    def __call__(self):
        for part in self.parts:
            part()


cdef class TaskLoop:
    """Runs launchers in order. After an error, `running` is the launcher that it came from, if any."""

    cdef list launchers
    cdef readonly object running

    def __cinit__(self, list launchers not None):
        self.launchers = launchers

    def run(self, on_flags, suspects, on_task):
        """`on_flags` gets each launcher that raises overflow flags or is in `suspects`, and the flags.

        `on_task` gets every launcher. Either may be None.
        """
        cdef unsigned flags
        for launcher in self.launchers:
            self.running = launcher
            launcher.work()
            if on_flags is not None:
                flags = take_overflows()
                if flags or launcher in suspects:
                    on_flags(launcher, flags)
            self.running = None
            PyErr_CheckSignals()
            if on_task is not None:
                on_task(launcher)

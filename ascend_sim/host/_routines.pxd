from libc.stdint cimport uint8_t

cdef enum:
    DONE, DECLINED  # the second leaves the task to a slower path


cdef class Routine:
    cdef readonly Py_ssize_t operands

    # `data` has the address of each operand's first element. The caller holds the GIL, and long work releases it.
    cdef int run(self, uint8_t** data) except -1

"""The base of the compiled routines that compute a task's values."""
from libc.stdlib cimport calloc, free


cdef class Routine:
    """It knows its operands' shapes and types, and gets their addresses at each run."""

    cdef int run(self, uint8_t** data) except -1:
        raise NotImplementedError

    def __call__(self, addresses):
        """Run it, and return False if it has declined."""
        if len(addresses) != self.operands:
            raise ValueError(f"it takes {self.operands} addresses, not {len(addresses)}")
        cdef uint8_t** data = <uint8_t**>calloc(self.operands + 1, sizeof(uint8_t*))
        if data == NULL:
            raise MemoryError
        try:
            for index in range(self.operands):
                data[index] = <uint8_t*><size_t>addresses[index]
            return self.run(data) == DONE
        finally:
            free(data)

"""The contents of L2: an LRU, write-back cache. `_memory_bandwidth` times its hits and misses."""
from libc.stdint cimport INT32_MAX
from libc.stdlib cimport calloc, free

cdef enum:
    ABSENT, CLEAN, DIRTY

cdef enum:
    MAX_STEPS = 64


cdef class L2Cache:
    """Holds up to `capacity` of the lines numbered from 0 to `lines`. It starts empty."""

    def __cinit__(self, int64_t lines, int64_t capacity):
        if not 0 <= lines < INT32_MAX:
            raise MemoryError
        self.lines, self.capacity = lines, max(capacity, 0)
        self.states = <uint8_t*>calloc(lines + 1, 1)
        if lines > capacity:  # otherwise nothing is evicted, and the order does not matter
            self.links = <Link*>calloc(lines + 1, sizeof(Link))
            if self.links == NULL:
                raise MemoryError
            self.links[lines] = Link(lines, lines)
        if self.states == NULL:
            raise MemoryError

    def __dealloc__(self):
        free(self.states)
        free(self.links)

    cdef void touch(self, int64_t first, int64_t end, bint writes) noexcept nogil:
        """Access a range of lines. A write fetches nothing, but `missed` counts its absent lines too."""
        cdef Link* links = self.links
        cdef int64_t line, oldest, sentinel = self.lines
        cdef uint8_t state
        for line in range(max(first, 0), min(end, self.lines)):
            state = self.states[line]
            self.missed += state == ABSENT
            self.states[line] = DIRTY if writes or state == DIRTY else CLEAN
            if links == NULL:
                continue
            if state != ABSENT:
                unlink(links, line)
            links[line] = Link(links[sentinel].older, sentinel)
            links[links[sentinel].older].newer = line
            links[sentinel].older = line
            self.held += state == ABSENT
            if self.held > self.capacity:
                oldest = links[sentinel].newer
                unlink(links, oldest)
                self.written_back += self.states[oldest] == DIRTY
                self.states[oldest] = ABSENT
                self.held -= 1

    def stream(self, list ranges):
        """Access several (first line, lines, is written) ranges, interleaved.

        Returns the number of lines that missed in each, and the number that were written back.
        """
        cdef int64_t first, count, step, before, written_back = self.written_back
        cdef int64_t steps = min(MAX_STEPS, 1 + MAX_STEPS * sum([each[1] for each in ranges]) // (self.capacity + 1))
        cdef bint writes
        missed = [0] * len(ranges)
        for step in range(steps):
            for index, (first, count, writes) in enumerate(ranges):
                before = self.missed
                self.touch(first + count * step // steps, first + count * (step + 1) // steps, writes)
                missed[index] += self.missed - before
        return missed, self.written_back - written_back


cdef inline void unlink(Link* links, int64_t line) noexcept nogil:
    links[links[line].older].newer = links[line].newer
    links[links[line].newer].older = links[line].older

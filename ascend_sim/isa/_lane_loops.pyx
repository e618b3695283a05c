"""The lane loops of csrc/, by name, at the SIMD level chosen when the package is imported."""
import os

from ascend_sim.errors import SimError

cdef extern from "lanes.h" nogil:
    ctypedef struct asim_loop:
        const char* name
        asim_lanes run
    const asim_loop* asim_loops(const char* level)
    uint64_t asim_convert(uint64_t bits, uint32_t mode)
    void asim_stream(void* to, const void* source, size_t size)

cdef extern from "arrays.h" nogil:
    const void* asim_arrays(const char* level)

cdef extern from "overflow.h" nogil:
    enum:
        ASIM_OVERFLOWED, ASIM_INFINITE
    unsigned asim_overflow_flags
    unsigned asim_overflow_of(double magnitude)

OVERFLOWED, INFINITE = ASIM_OVERFLOWED, ASIM_INFINITE


cdef dict loops_of(str level):
    cdef const asim_loop* loop = asim_loops(level)
    loops = {}
    while loop.name != NULL:
        loops[loop.name] = <size_t>loop.run
        loop += 1
    return loops


LEVELS = tuple(level for level in ("portable", "avx2", "avx512") if asim_loops(level) != NULL)
LEVEL = os.environ.get("ASCEND_SIM_SIMD", "").strip().lower() or LEVELS[len(LEVELS) - 1]
if LEVEL not in LEVELS:
    raise SimError(f"ASCEND_SIM_SIMD is {LEVEL!r}, but this processor runs only: {', '.join(LEVELS)}")

cdef dict LOOPS_BY_LEVEL = {level: loops_of(level) for level in LEVELS}
NAMES = frozenset(LOOPS_BY_LEVEL[LEVEL])
ARRAY_LOOPS = {level: <size_t>asim_arrays(level) for level in LEVELS}  # for _array_loops, which does not link csrc/


cdef asim_lanes find(str name) except? NULL:
    return <asim_lanes><size_t>LOOPS_BY_LEVEL[LEVEL][name] if name else NULL


cdef void stream(void* to, const void* source, size_t size) noexcept nogil:
    asim_stream(to, source, size)


cpdef unsigned take_overflows() noexcept nogil:
    """Return what this thread has rounded to float16 since the last call: `OVERFLOWED`, `INFINITE`, both or 0."""
    global asim_overflow_flags
    cdef unsigned flags = asim_overflow_flags
    asim_overflow_flags = 0
    return flags


cpdef void note_overflows(unsigned flags) noexcept nogil:
    """Raise flags that a worker took, on the thread that it worked for."""
    global asim_overflow_flags
    asim_overflow_flags |= flags


cpdef void note_rounded(double magnitude) noexcept nogil:
    """Raise the flag for a number that is rounded to float16 without a lane loop."""
    note_overflows(asim_overflow_of(magnitude))


def convert(uint64_t bits, uint32_t mode):
    """Convert one element from the mode's source type to its destination type."""
    return asim_convert(bits, mode)


def run(str level, str name, const unsigned char[:, :, ::1] operands, uint32_t mode):
    """Run one loop at any SIMD level over rows of three 256-byte operands, so that tests can compare levels."""
    cdef asim_lanes loop = <asim_lanes><size_t>LOOPS_BY_LEVEL[level][name]
    if operands.shape[1] != 3 or operands.shape[2] != 256:
        raise ValueError("operands must have the shape (rows, 3, 256)")
    results = bytearray(256 * operands.shape[0])
    cdef char* out = results
    cdef Py_ssize_t row
    for row in range(operands.shape[0]):
        loop(out + 256 * row, &operands[row, 0, 0], &operands[row, 1, 0], &operands[row, 2, 0], mode)
    return results

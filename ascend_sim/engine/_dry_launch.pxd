"""A dry launch writes its tapes and computes no values. It stops if the kernel's code is about to see one.

The scalar unit may still read global memory that the launch has not stored to, such as tiling data.
"""
from libc.stdint cimport int64_t

from ascend_sim.engine cimport _tables
from ascend_sim.engine._state cimport Core, fail
from ascend_sim.engine.checker._history cimport History, Page, Segment


cdef inline bint is_dry(const Core* core) noexcept nogil:
    return not core.settings.values and core.settings.launch != NULL and core.settings.launch.tracks


cdef inline bint lacks_values(Core* core) noexcept nogil:
    """Stop a dry launch."""
    return is_dry(core) and fail(core, "needs-values")


cdef inline bint has_stored(const History* history, int64_t start, int64_t size) noexcept nogil:
    """Whether the launch has stored to any of these bytes of global memory."""
    cdef const Page* page
    cdef const Segment* segment
    cdef int64_t number, base, low
    for number in range(start >> history.page_bits, ((start + size - 1) >> history.page_bits) + 1):
        page, base = <const Page*>_tables.find(&history.pages, number), number << history.page_bits
        if page == NULL:
            continue
        low = base
        for segment in page.segments[:page.count]:
            if (segment.store != NULL or segment.atomics != NULL) and low < start + size and start < base + segment.end:
                return True
            low = base + segment.end
    return False

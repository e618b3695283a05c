"""The past accesses to a memory, exact to the byte. A check takes time by the access, however long the kernel has run.

A memory is cut into pages, and a page into segments. An access that another one makes redundant is dropped.
"""
from libc.string cimport memcpy, memmove

from ascend_sim.engine cimport _tables


cdef inline Access* held(Access* accesses) noexcept nogil:
    if accesses != NULL:
        accesses.holders += 1
    return accesses


cdef inline void release(History* history, Access* access) noexcept nogil:
    cdef Access* following
    while access != NULL:
        access.holders -= 1
        if access.holders:
            return
        following = access.next
        access.next, history.unused = history.unused, access
        access = following


cdef inline Access* pushed(History* history, const Access* access, Access* rest) noexcept nogil:
    cdef Access* first = history.unused
    if first != NULL:
        history.unused = first.next
    else:
        first = <Access*>_tables.allocate(&history.pages.arena, sizeof(Access))
        if first == NULL:
            return rest
    first[0] = access[0]
    first.next, first.holders = rest, 1
    return first


cdef inline bint supersedes(const Visit* visit, const Access* earlier) noexcept nogil:
    """Whether all that races with the earlier access must race with this one."""
    cdef const Access* later = &visit.access
    if earlier.block == later.block:
        return earlier.pipe == later.pipe and earlier.tick <= later.tick and (
            earlier.kind == (LOAD if later.kind == POLL else later.kind))
    return earlier.kind == later.kind != WRITE_BACK and precedes(earlier, later, visit.clock)


cdef Access* pruned(const Visit* visit, Access* accesses, int depth) noexcept nogil:
    while accesses != NULL and supersedes(visit, accesses):
        accesses = accesses.next
    if accesses == NULL or accesses.next == NULL or not depth:
        return held(accesses)
    cdef Access* rest = pruned(visit, accesses.next, depth - 1)
    if rest != accesses.next:
        return pushed(visit.history, accesses, rest)
    release(visit.history, rest)
    return held(accesses)


cdef inline void remember(History* history, Access* old_list, Access* new_list) noexcept nogil:
    """Take over one hold on each list."""
    release(history, history.old_list)
    release(history, history.new_list)
    history.has_listed, history.old_list, history.new_list = True, old_list, new_list


cdef void add_to(Visit* visit, Access** accesses) noexcept nogil:
    """Put the access in a list, in place of those that it supersedes. A poll races with nothing, and is left out."""
    cdef History* history = visit.history
    cdef Access* rest
    if history.has_listed and accesses[0] == history.old_list:
        release(history, accesses[0])
    elif history.has_listed and accesses[0] == history.new_list:
        return
    else:
        rest = pruned(visit, accesses[0], visit.depth)
        remember(history, accesses[0], rest if visit.access.kind == POLL else pushed(history, &visit.access, rest))
    accesses[0] = held(history.new_list)


cdef void replace(Visit* visit, Access** accesses) noexcept nogil:
    """Make the access the only one in a list."""
    release(visit.history, accesses[0])
    if not visit.history.has_listed:
        remember(visit.history, NULL, pushed(visit.history, &visit.access, NULL))
    accesses[0] = held(visit.history.new_list)


cdef void forget(History* history, Access** accesses) noexcept nogil:
    release(history, accesses[0])
    accesses[0] = NULL


cdef inline Page* page_at(History* history, int64_t number) noexcept nogil:
    """Return a page, or NULL if the host is out of memory."""
    cdef Page* page = <Page*>_tables.find_or_insert(&history.pages, number, sizeof(Page))
    if page != NULL and not page.count:
        page.segments, page.first.end = &page.first, 1 << history.page_bits
        page.count = page.capacity = 1
    return page


cdef int split(History* history, Page* page, int32_t at) noexcept nogil:
    """Return the index of the segment that starts at `at`, making one if need be; or -1 if memory has run out."""
    cdef int low = 0, high = page.count - 1, middle
    cdef Segment* larger
    if not at:
        return 0
    while low < high:
        middle = (low + high) >> 1
        if page.segments[middle].end < at:
            low = middle + 1
        else:
            high = middle
    if page.segments[low].end == at:
        return low + 1
    if page.count == page.capacity:
        larger = <Segment*>_tables.allocate(&history.pages.arena, 2 * (page.capacity + 1) * sizeof(Segment))
        if larger == NULL:
            return -1
        page.segments = <Segment*>memcpy(larger, page.segments, page.count * sizeof(Segment))
        page.capacity = 2 * (page.capacity + 1)
    cdef Segment* segment = &page.segments[low]
    memmove(segment + 1, segment, (page.count - low) * sizeof(Segment))
    page.count += 1
    segment.end, segment.store, segment.loads = at, held(segment.store), held(segment.loads)
    held(segment.atomics)
    return low + 1


cdef void coalesce(History* history, Page* page, int first, int end) noexcept nogil:
    """Join the neighbours among these segments that have the same past."""
    cdef Segment* kept = &page.segments[first]
    cdef Segment* segment
    for segment in page.segments[first + 1:end]:
        if (segment.store == kept.store and segment.loads == kept.loads and segment.atomics == kept.atomics
                and segment.signals == kept.signals):
            release(history, segment.store)
            release(history, segment.loads)
            release(history, segment.atomics)
        else:
            kept += 1
        kept[0] = segment[0]
    if kept + 1 < page.segments + end:
        memmove(kept + 1, page.segments + end, (page.count - end) * sizeof(Segment))
        page.count -= page.segments + end - (kept + 1)


cdef inline bint is_same(const Access* one, const Access* other) noexcept nogil:
    return (one.tick == other.tick and one.kind == other.kind and one.pipe == other.pipe and one.site == other.site
            and one.block == other.block and one.load_number == other.load_number and one.signal == other.signal)


cdef int walk(Visit* visit, int64_t address, int64_t size, Visitor visitor) noexcept nogil:
    cdef History* history = visit.history
    cdef int64_t page_bytes = 1 << history.page_bits, end = address + size, base
    cdef Page* page
    cdef int first, last, index
    if not is_same(&visit.access, &history.last):
        history.last, history.has_listed = visit.access, False
    while address < end:
        base = address & -page_bytes
        page = page_at(history, address >> history.page_bits)
        first = -1 if page == NULL else 0 if address == base else split(history, page, address - base)
        last = -1 if first < 0 else page.count if end >= base + page_bytes else split(history, page, end - base)
        if last < 0:  # the arena remembers, and the block reports it when it ends
            return 0
        for index in range(first, last):
            if visitor(visit, &page.segments[index], address, base + page.segments[index].end):
                return 1
            address = base + page.segments[index].end
        if page.count > 1:
            coalesce(history, page, max(first - 1, 0), min(last + 1, page.count))
    return 0


cdef void clear(History* history) noexcept nogil:
    _tables.clear(&history.pages)
    history.unused = history.old_list = history.new_list = NULL
    history.has_listed = False


cdef bint has_load(const Access* access) noexcept nogil:
    while access != NULL and access.kind == WRITE_BACK:
        access = access.next
    return access != NULL


cdef list touched_ranges(const History* history):
    """Return (address, size, writes, is_atomic) for the accessed bytes, in order. Written bytes count as not read."""
    cdef const _tables.Slot* slot
    cdef const Page* page
    cdef const Segment* segment
    cdef int64_t start, base
    cdef list numbers = [], ranges = []
    for slot in history.pages.slots[:_tables.slots_to_scan(&history.pages)]:
        if _tables.is_taken(&history.pages, slot):
            numbers.append(slot.key)
    for number in sorted(numbers):
        page = <const Page*>_tables.find(&history.pages, number)
        start = base = <int64_t>number << history.page_bits
        for segment in page.segments[:page.count]:
            if segment.store != NULL or segment.atomics != NULL or has_load(segment.loads):
                use = (segment.store != NULL or segment.atomics != NULL,
                       segment.store == NULL and segment.atomics != NULL and not has_load(segment.loads))
                if ranges and ranges[len(ranges) - 1][2:] == use and sum(ranges[len(ranges) - 1][:2]) == start:
                    start = ranges.pop()[0]
                ranges.append((start, base + segment.end - start, *use))
            start = base + segment.end
    return ranges

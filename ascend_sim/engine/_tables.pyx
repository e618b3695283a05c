"""Arenas and hash tables for the engine, which runs without the GIL and so without Python's containers."""
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memset

cdef enum:
    FIRST_CHUNK_BYTES = 1 << 13
    MAX_CHUNK_BYTES = 1 << 20
    FIRST_BITS = 6
    MAX_KEPT_BITS = 12  # a larger table is freed when it is cleared


cdef void* allocate(Arena* arena, int64_t size) noexcept nogil:
    cdef Chunk* chunk = arena.chunk
    cdef int64_t room
    size = (size + 7) & ~7
    if chunk == NULL or arena.used + size > chunk.size:
        room = max(size, FIRST_CHUNK_BYTES if chunk == NULL else min(2 * chunk.size, MAX_CHUNK_BYTES))
        chunk = <Chunk*>malloc(sizeof(Chunk) + room)
        if chunk == NULL:
            arena.has_failed = True
            return NULL
        chunk.older, chunk.size = arena.chunk, room
        arena.chunk, arena.used = chunk, 0
    arena.used += size
    return memset(<uint8_t*>(chunk + 1) + arena.used - size, 0, size)


cdef void free_chunks(Chunk* chunk) noexcept nogil:
    cdef Chunk* older
    while chunk != NULL:
        older = chunk.older
        free(chunk)
        chunk = older


cdef bint enlarge(Table* table) noexcept nogil:
    cdef Table larger = table[0]
    cdef const Slot* slot
    larger.bits = max(table.bits + 1, FIRST_BITS)
    larger.slots = <Slot*>calloc(<size_t>1 << larger.bits, sizeof(Slot))
    if larger.slots == NULL:
        table.arena.has_failed = True
        return False
    for slot in table.slots[:slots_to_scan(table)]:
        if is_taken(table, slot):
            slot_of(&larger, slot.key)[0] = slot[0]
    free(table.slots)
    table[0] = larger
    return True


cdef void* insert(Table* table, int64_t key, int64_t size) noexcept nogil:
    if 2 * (table.count + 1) > <int64_t>1 << table.bits and not enlarge(table):
        return NULL
    cdef void* record = allocate(&table.arena, size)
    if record != NULL:
        slot_of(table, key)[0] = Slot(key, record, table.epoch)
        table.count += 1
    return record


cdef void clear(Table* table) noexcept nogil:
    """Drop every record, in constant time but for the memory that goes back to the host."""
    if table.bits > MAX_KEPT_BITS or table.epoch == <uint32_t>-1:
        destroy(table)
    elif table.arena.chunk != NULL:
        free_chunks(table.arena.chunk.older)
        table.arena.chunk.older = NULL
    table.count = table.arena.used = table.arena.has_failed = 0
    table.epoch += 1


cdef void destroy(Table* table) noexcept nogil:
    free_chunks(table.arena.chunk)
    free(table.slots)
    memset(table, 0, sizeof(Table))

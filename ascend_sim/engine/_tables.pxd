from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t

cdef struct Chunk:
    Chunk* older
    int64_t size

# Memory that is taken in pieces and freed all at once. Zeros make an empty one.
cdef struct Arena:
    Chunk* chunk
    int64_t used
    bint has_failed  # the host ran out of memory

cdef struct Slot:
    int64_t key
    void* record
    uint32_t epoch  # the slot is empty unless this is the table's

# A hash table of records, which stay where they are until it is cleared. Zeros make an empty one.
cdef struct Table:
    Arena arena
    Slot* slots
    int64_t count
    int bits
    uint32_t epoch

# These return zero-filled memory, or NULL if the host has none.
cdef void* allocate(Arena* arena, int64_t size) noexcept nogil
cdef void* insert(Table* table, int64_t key, int64_t size) noexcept nogil

cdef void clear(Table* table) noexcept nogil
cdef void destroy(Table* table) noexcept nogil


cdef inline int64_t slots_to_scan(const Table* table) noexcept nogil:
    return <int64_t>1 << table.bits if table.count else 0


cdef inline bint is_taken(const Table* table, const Slot* slot) noexcept nogil:
    return slot.record != NULL and slot.epoch == table.epoch


cdef inline Slot* slot_of(const Table* table, int64_t key) noexcept nogil:
    cdef uint64_t index = <uint64_t>key * 0x9E3779B97F4A7C15ULL >> (64 - table.bits)
    while is_taken(table, &table.slots[index]) and table.slots[index].key != key:
        index = (index + 1) & ((<uint64_t>1 << table.bits) - 1)
    return &table.slots[index]


cdef inline void* find(const Table* table, int64_t key) noexcept nogil:
    if not table.count:
        return NULL
    cdef const Slot* slot = slot_of(table, key)
    return slot.record if is_taken(table, slot) else NULL


cdef inline void* find_or_insert(Table* table, int64_t key, int64_t size) noexcept nogil:
    cdef void* record = find(table, key)
    return record if record != NULL else insert(table, key, size)

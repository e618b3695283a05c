"""A dictionary whose keys are C++ calls. Looking one up makes no Python object."""
from libc.string cimport memcmp, memcpy

from ascend_sim.engine cimport _tables


cdef inline uint64_t hash_of(const Key* key) noexcept:
    cdef uint64_t mixed = 0
    cdef int64_t index
    for index in range(key.length):
        mixed = (mixed << 23 | mixed >> 41) + key.words[index] * 0x9E3779B97F4A7C15ULL
    return mixed


cdef inline bint has_key(const Entry* entry, const Key* key) noexcept:
    return entry.length == key.length and not memcmp(entry + 1, key.words, 8 * key.length)


cdef inline Entry* probe(const Table* table, const Key* key, uint64_t* number) noexcept:
    """Return the key's entry. If it has none, return NULL and leave `number` at a free one."""
    cdef Entry* entry = <Entry*>_tables.find(table, number[0])
    while entry != NULL and not has_key(entry, key):
        number[0] += 1
        entry = <Entry*>_tables.find(table, number[0])
    return entry


cdef class CallTable:
    def __cinit__(self):
        self.items = []

    def __dealloc__(self):
        _tables.destroy(&self.table)

    cdef object get(self, const Key* key, object missing):
        cdef Entry* entry = NULL if self.last == NULL else self.last.next
        cdef uint64_t number
        if entry == NULL or not has_key(entry, key):
            number = hash_of(key)
            entry = probe(&self.table, key, &number)
        if self.last != NULL:
            self.last.next = entry
        self.last = entry
        return missing if entry == NULL else self.items[entry.item]

    cdef int put(self, const Key* key, object item) except -1:
        cdef uint64_t number = hash_of(key)
        self.items.append(item)
        cdef Entry* entry = probe(&self.table, key, &number)
        if entry == NULL:
            entry = <Entry*>_tables.insert(&self.table, number, sizeof(Entry) + 8 * key.length)
        if entry == NULL:
            raise MemoryError
        entry.item, entry.length = len(self.items) - 1, key.length
        memcpy(entry + 1, key.words, 8 * key.length)
        return 0

    cdef void clear(self) noexcept:
        _tables.clear(&self.table)
        self.last = NULL
        self.items = []

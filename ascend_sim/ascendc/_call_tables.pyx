"""A dictionary whose keys are C++ calls. Looking one up makes no Python object."""
from libc.string cimport memcmp, memcpy

from ascend_sim.engine cimport _tables

# The words of its key follow.
cdef struct Entry:
    int64_t item, length


cdef inline uint64_t hash_of(const Key* key) noexcept:
    cdef uint64_t mixed = 0
    cdef int64_t index
    for index in range(key.length):
        mixed = (mixed << 23 | mixed >> 41) + key.words[index] * 0x9E3779B97F4A7C15ULL
    return mixed


cdef inline Entry* probe(const Table* table, const Key* key, uint64_t* number) noexcept:
    """Return the key's entry. If it has none, return NULL and leave `number` at a free one."""
    cdef Entry* entry = <Entry*>_tables.find(table, number[0])
    while entry != NULL and (entry.length != key.length or memcmp(entry + 1, key.words, 8 * key.length)):
        number[0] += 1
        entry = <Entry*>_tables.find(table, number[0])
    return entry


cdef class CallTable:
    def __cinit__(self):
        self.items = []

    def __dealloc__(self):
        _tables.destroy(&self.table)

    cdef object get(self, const Key* key, object missing):
        cdef uint64_t number = hash_of(key)
        cdef const Entry* entry = probe(&self.table, key, &number)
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
        self.items = []

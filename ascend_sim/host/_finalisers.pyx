"""Finalisers that run no Python code, since Python would discard a Ctrl-C that arrived inside one."""
cimport cython

import weakref


@cython.no_gc
cdef class Lease:
    """Appends `item` to `free_list` when dropped. Neither may refer to the lease."""

    cdef object item, free_list

    def __cinit__(self, item, free_list):
        self.item, self.free_list = item, free_list

    def __dealloc__(self):
        if self.free_list is not None:
            self.free_list.append(self.item)


def weak_setdefault(owner, dict table, value):
    """Like `table.setdefault`, but keyed by a weak reference, so the entry dies with `owner`."""
    return table.setdefault(weakref.ref(owner, table.pop), value)

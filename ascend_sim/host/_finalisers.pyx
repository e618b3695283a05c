"""Clean-up that runs no Python code. Python takes a Ctrl-C in any, and in a finaliser it throws that away."""
cimport cython

import weakref


@cython.no_gc
cdef class Lease:
    """Appends `item` to `free_list`, a list or a deque, when it is dropped. Neither may refer to the lease."""

    cdef object item, free_list

    def __cinit__(self, item, free_list):
        self.item, self.free_list = item, free_list

    def __dealloc__(self):
        if self.free_list is not None:
            self.free_list.append(self.item)


def kept_for(owner, dict table, value):
    """The entry of `owner`, which starts as `value` and lasts as long as it does. The keys are weak references."""
    return table.setdefault(weakref.ref(owner, table.pop), value)

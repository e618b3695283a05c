"""Clean-up that runs no Python code. Python takes a Ctrl-C in any, and in a finaliser it throws that away."""
cimport cython

import weakref


@cython.no_gc
cdef class Lease:
    """Appends `item` to `home`, a list or a deque, when it is dropped. Neither may refer to the lease."""

    cdef object item, home

    def __cinit__(self, item, home):
        self.item, self.home = item, home

    def __dealloc__(self):
        if self.home is not None:
            self.home.append(self.item)


def kept_for(owner, dict table, value):
    """The entry of `owner`, which starts as `value` and lasts as long as it does. The keys are weak references."""
    return table.setdefault(weakref.ref(owner, table.pop), value)

"""Gives each buffer the lowest offset that is free throughout its life.

A segment tree over time holds the taken address ranges, merged, so that each buffer costs about log(n) steps.
"""
from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memmove

cdef enum:
    MAX_NODES = 256  # of the tree that one buffer meets: four at each level

ctypedef struct Ranges:
    int64_t* edges  # the start and the end of each range, in order
    Py_ssize_t count, room

ctypedef struct Node:
    Ranges always, sometimes  # what is taken at every step under the node, and at some step under it


cdef inline Py_ssize_t edges_up_to(Ranges* taken, int64_t address) noexcept:
    """How many edges are at most `address`."""
    cdef Py_ssize_t low = 0, high = taken.count, middle
    while low < high:
        middle = (low + high) // 2
        if taken.edges[middle] <= address:
            low = middle + 1
        else:
            high = middle
    return low


cdef int occupy(Ranges* taken, int64_t start, int64_t end) except -1:
    cdef Py_ssize_t low = edges_up_to(taken, start - 1), high = edges_up_to(taken, end)
    cdef Py_ssize_t added = (low % 2 == 0) + (high % 2 == 0)
    cdef int64_t* grown
    if taken.count + added > taken.room:
        grown = <int64_t*>realloc(taken.edges, (2 * taken.room + 4) * sizeof(int64_t))
        if grown == NULL:
            raise MemoryError
        taken.edges, taken.room = grown, 2 * taken.room + 4
    memmove(taken.edges + low + added, taken.edges + high, (taken.count - high) * sizeof(int64_t))
    if low % 2 == 0:
        taken.edges[low] = start
    if high % 2 == 0:
        taken.edges[low + added - 1] = end
    taken.count += added - (high - low)
    return 0


cdef int64_t first_fit(Ranges** taken, Py_ssize_t count, int64_t size) noexcept:
    cdef int64_t offset = 0
    cdef Py_ssize_t at, agreed = 0, turn = 0
    while agreed < count:
        at = edges_up_to(taken[turn], offset)
        if at % 2 or (at < taken[turn].count and taken[turn].edges[at] < offset + size):
            offset, agreed = taken[turn].edges[at | 1], 0
        else:
            agreed, turn = agreed + 1, (turn + 1) % count
    return offset


cdef int64_t place(Node* tree, Py_ssize_t first, Py_ssize_t last, int64_t size) except -1:
    """Place a buffer that lives from one leaf to another."""
    cdef Py_ssize_t nodes[MAX_NODES]
    cdef Ranges* taken[MAX_NODES]
    cdef Py_ssize_t low = first, high = last + 1, count = 0, inside, at
    while low < high:
        if low % 2:
            nodes[count], count = low, count + 1
        if high % 2:
            nodes[count], count = high - 1, count + 1
        low, high = (low + 1) // 2, high // 2
    inside, low, high = count, first, last
    while low > 1:
        low, high = low // 2, high // 2
        nodes[count], nodes[count + 1] = low, high
        count += 1 + (low != high)
    for at in range(count):
        taken[at] = &tree[nodes[at]].sometimes if at < inside else &tree[nodes[at]].always
    cdef int64_t offset = first_fit(taken, count, size)
    for at in range(count):
        occupy(&tree[nodes[at]].sometimes, offset, offset + size)
        if at < inside:
            occupy(&tree[nodes[at]].always, offset, offset + size)
    return offset


def assign(list buffers, Py_ssize_t steps):
    """Place (first step, last step, size) buffers in the order given, and return their offsets."""
    cdef Py_ssize_t leaves = 1, first, last, at
    while leaves < steps:
        leaves *= 2
    cdef Node* tree = <Node*>calloc(2 * leaves, sizeof(Node))
    if tree == NULL:
        raise MemoryError
    try:
        offsets = []
        for first, last, size in buffers:
            if not 0 <= first <= last < leaves:
                raise ValueError(f"a buffer cannot live from step {first} to step {last} of {steps}")
            offsets.append(place(tree, leaves + first, leaves + last, size))
        return offsets
    finally:
        for at in range(2 * leaves):
            free(tree[at].always.edges)
            free(tree[at].sometimes.edges)
        free(tree)

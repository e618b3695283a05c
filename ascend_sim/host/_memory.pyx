"""Refuses memory that the host does not have. Linux would grant it, and kill the process when it is touched.

Any NumPy call may make a vast temporary, so the check sits in an allocator that NumPy is given for the time.
"""
import os

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport uint8_t

from numpy._core._multiarray_umath import _ARRAY_API

from ascend_sim.errors import SimError, Status

# NumPy's PyDataMem_Handler and two entries of its C API. They are part of its stable ABI, so no header is needed.
cdef struct Handler:
    char[127] name
    uint8_t version
    void* context
    void* (*allocate)(void* context, size_t size) noexcept nogil
    void* (*allocate_zeros)(void* context, size_t count, size_t width) noexcept nogil
    void* (*resize)(void* context, void* memory, size_t size) noexcept nogil
    void (*release)(void* context, void* memory, size_t size) noexcept nogil

ctypedef object (*SetHandler)(object handler)

cdef enum:
    SET_HANDLER = 304
    DEFAULT_HANDLER = 306
    MARGIN = 128 << 20  # bytes that are left free, and so may be handed out between two looks

ROOT = "/"
# For each version of control groups: where it is mounted, its limit, and its count of what cannot be dropped.
_GROUPS = {
    b"": (b"sys/fs/cgroup", b"memory.max", b"anon"),
    b"memory": (b"sys/fs/cgroup/memory", b"memory.limit_in_bytes", b"total_rss"),
}

cdef size_t handed_out = 0


cdef list words_of(bytes path):
    try:
        with open(ROOT.encode() + b"/" + path, "rb") as stream:
            return stream.read().split()
    except OSError:
        return []


cdef number_after(list words, bytes key, otherwise):
    return int(words[words.index(key) + 1]) if key in words else otherwise


cdef room():
    """The bytes that can still be touched, by the kernel's estimate and the limits of the process's groups."""
    cdef list memory = words_of(b"proc/meminfo")
    if b"MemAvailable:" not in memory:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    least = 1024 * (number_after(memory, b"MemAvailable:", 0) + number_after(memory, b"SwapFree:", 0))
    for line in words_of(b"proc/self/cgroup"):
        controller, _, group = line.partition(b":")[2].partition(b":")
        if controller not in _GROUPS:
            continue
        mount, limit_file, used = _GROUPS[controller]
        names = group.rstrip(b"/").split(b"/")
        for depth in range(len(names)):
            folder = mount + b"/".join(names[:depth + 1]) + b"/"
            limit = words_of(folder + limit_file)
            if limit and limit[0].isdigit():
                least = min(least, int(limit[0]) - number_after(words_of(folder + b"memory.stat"), used, 0))
    return least


cdef bint has_room(size_t size) noexcept with gil:
    global handed_out
    if room() < <object>size + <int>MARGIN:
        return False
    handed_out = 0
    return True


cdef inline bint may_take(size_t size) noexcept nogil:
    global handed_out
    handed_out += min(size, <size_t>MARGIN)
    return handed_out < MARGIN or has_room(size)


cdef void* allocate(void* context, size_t size) noexcept nogil:
    return plain.allocate(context, size) if may_take(size) else NULL


cdef void* allocate_zeros(void* context, size_t count, size_t width) noexcept nogil:
    return plain.allocate_zeros(context, count, width) if may_take(count * width) else NULL


cdef void** numpy_api = <void**>PyCapsule_GetPointer(_ARRAY_API, NULL)
cdef SetHandler set_handler = <SetHandler>numpy_api[<int>SET_HANDLER]
cdef object plain_capsule = <object>(<void**>numpy_api[<int>DEFAULT_HANDLER])[0]
cdef Handler* plain = <Handler*>PyCapsule_GetPointer(plain_capsule, "mem_handler")
cdef Handler careful = plain[0]
careful.allocate, careful.allocate_zeros = allocate, allocate_zeros
cdef object careful_capsule = PyCapsule_New(&careful, "mem_handler", NULL)


def shortage(str what, cause):
    return SimError(f"the host has too little memory for {what}: {cause}".rstrip(": "), Status.OUT_OF_MEMORY)


def require(size, str what):
    """Refuse `size` bytes that are about to be touched, unless the host has them."""
    if size >= MARGIN and size > (free := max(0, room() - <int>MARGIN)):
        raise shortage(what, f"{size:,} bytes are wanted, but {free:,} are free")


def guarded(str what, function, *args):
    """`function(*args)`, in which an array that the host has no room for is a SimError."""
    before = set_handler(careful_capsule)
    try:
        return function(*args)
    except MemoryError as error:
        raise shortage(what, error) from None
    finally:
        set_handler(before)

"""Copies between strided views on the host, in tiles that stay in its caches, and on all its threads."""
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy

from ascend_sim.host._routines cimport DECLINED, DONE, Routine
from ascend_sim.host._shares cimport run_in_shares
from ascend_sim.host._threads cimport ThreadPool, is_interrupted

cdef enum:
    MAX_AXES = 27  # those of a tensor, and two of length 1
    TILE_BYTES = 16 << 10
    ITEM_BYTES = 64 << 10  # what a thread takes at a time
    LINE_BYTES = 64
    SHORT_ROW = 8  # elements

cdef struct Axis:
    int64_t length, source, target  # the strides are in bytes

# The bytes that a view reaches, from its first element.
cdef struct Span:
    int64_t low, high

# A tile has `columns` steps of the first axis and `rows` of the second.
cdef struct Pair:
    uint8_t* source
    uint8_t* target
    Span source_span, target_span
    int64_t width
    int64_t columns, rows, tiles, tiles_per_item, first_item
    int count
    Axis axes[<int>MAX_AXES]

cdef struct Pairs:
    Pair* pairs
    int64_t count, items, nbytes

ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


cdef inline void copy_elements(element* kind, uint8_t* target, const uint8_t* source, Axis inner,
                               Axis outer) noexcept nogil:
    cdef int64_t row, column
    for row in range(outer.length):
        for column in range(inner.length):
            memcpy(target + row * outer.target + column * inner.target,
                   source + row * outer.source + column * inner.source, sizeof(element))


cdef void copy_tile(uint8_t* target, const uint8_t* source, int64_t width, Axis inner, Axis outer) noexcept nogil:
    cdef int64_t row, column
    if inner.source == inner.target == width:
        width, inner.length = width * inner.length, 1
    if inner.length < min(outer.length, SHORT_ROW):
        inner, outer = outer, inner
    if width == 1:
        copy_elements(<uint8_t*>NULL, target, source, inner, outer)
    elif width == 2:
        copy_elements(<uint16_t*>NULL, target, source, inner, outer)
    elif width == 4:
        copy_elements(<uint32_t*>NULL, target, source, inner, outer)
    elif width == 8:
        copy_elements(<uint64_t*>NULL, target, source, inner, outer)
    else:
        for row in range(outer.length):
            for column in range(inner.length):
                memcpy(target + row * outer.target + column * inner.target,
                       source + row * outer.source + column * inner.source, width)


cdef int copy_item(void* context, int64_t item, int worker) noexcept nogil:
    cdef const Pairs* pairs = <const Pairs*>context
    cdef int64_t low = 0, high = pairs.count, tile, rest, step, steps, at, source, target
    cdef Axis[2] part
    cdef int axis
    while high - low > 1:
        at = (low + high) // 2
        low, high = (at, high) if pairs.pairs[at].first_item <= item else (low, at)
    cdef const Pair* pair = &pairs.pairs[low]
    cdef int64_t first = (item - pair.first_item) * pair.tiles_per_item
    for tile in range(first, min(first + pair.tiles_per_item, pair.tiles)):
        rest, source, target = tile, 0, 0
        for axis in range(pair.count):
            step = pair.columns if axis == 0 else pair.rows if axis == 1 else 1
            steps = (pair.axes[axis].length + step - 1) // step
            at, rest = rest % steps * step, rest // steps
            source, target = source + at * pair.axes[axis].source, target + at * pair.axes[axis].target
            if axis < 2:
                part[axis] = pair.axes[axis]
                part[axis].length = min(step, part[axis].length - at)
        copy_tile(pair.target + target, pair.source + source, pair.width, part[0], part[1])
    return is_interrupted()


cdef int set_axes(Pair* pair, source, target) except -1:
    """Order the axes as the target does, innermost first, and merge those that are one run on both sides."""
    cdef Axis axis
    cdef Axis* axes = pair.axes
    cdef int count = 0, at
    for length, source_stride, target_stride in zip(source.shape, source.strides, target.strides, strict=True):
        if length != 1:
            if count == MAX_AXES - 2:
                raise ValueError("too many axes")
            axis, at = Axis(length, <int64_t>source_stride * pair.width, <int64_t>target_stride * pair.width), count
            while at and abs(axes[at - 1].target) > abs(axis.target):
                axes[at], at = axes[at - 1], at - 1
            axes[at], count = axis, count + 1
    for at in range(count):
        axis = axes[max(pair.count - 1, 0)]
        if at and axes[at].source == axis.source * axis.length and axes[at].target == axis.target * axis.length:
            axes[pair.count - 1].length *= axes[at].length
        else:
            axes[pair.count], pair.count = axes[at], pair.count + 1
    while pair.count < 2:
        axes[pair.count], pair.count = Axis(1, 0, 0), pair.count + 1
    return 0


cdef void set_tiles(Pair* pair) noexcept:
    cdef Axis* axes = pair.axes
    cdef int at
    pair.columns = min(axes[0].length, TILE_BYTES // pair.width)
    if abs(axes[0].source) >= LINE_BYTES:  # a transposition: the rows go along the source's lines
        for at in range(2, pair.count):
            if 0 < abs(axes[at].source) < abs(axes[1].source):
                axes[1], axes[at] = axes[at], axes[1]
        if axes[1].length > 1:
            pair.columns = min(pair.columns, LINE_BYTES)
    pair.rows = min(axes[1].length, TILE_BYTES // (pair.columns * pair.width))
    pair.tiles = (axes[0].length + pair.columns - 1) // pair.columns * ((axes[1].length + pair.rows - 1) // pair.rows)
    for at in range(2, pair.count):
        pair.tiles *= axes[at].length
    pair.tiles_per_item = ITEM_BYTES // (pair.rows * pair.columns * pair.width)


cdef void set_spans(Pair* pair) noexcept:
    cdef Axis axis
    pair.source_span = pair.target_span = Span(0, pair.width)
    for axis in pair.axes[:pair.count]:
        pair.source_span.low += min(0, (axis.length - 1) * axis.source)
        pair.source_span.high += max(0, (axis.length - 1) * axis.source)
        pair.target_span.low += min(0, (axis.length - 1) * axis.target)
        pair.target_span.high += max(0, (axis.length - 1) * axis.target)


cdef class StridedCopy(Routine):
    """Copies each (source, target) pair of tensors, which are its operands in that order. It declines if they overlap.

    A pair has one shape, is not empty, and has elements of `width` bytes.
    """

    cdef Pairs pairs
    cdef ThreadPool pool

    def __cinit__(self, list pairs not None, int width, ThreadPool pool not None):
        cdef Pair* pair
        if not 1 <= width <= LINE_BYTES:
            raise ValueError(f"an element cannot have {width} bytes")
        self.operands, self.pool, self.pairs.pairs = 2 * len(pairs), pool, <Pair*>calloc(len(pairs) + 1, sizeof(Pair))
        if self.pairs.pairs == NULL:
            raise MemoryError
        for source, target in pairs:
            if source.shape != target.shape or not source.size:
                raise ValueError("a pair needs one shape, with some elements")
            pair = &self.pairs.pairs[self.pairs.count]
            pair.width, pair.first_item = width, self.pairs.items
            set_axes(pair, source, target)
            set_spans(pair)
            set_tiles(pair)
            self.pairs.items += (pair.tiles + pair.tiles_per_item - 1) // pair.tiles_per_item
            self.pairs.nbytes += <int64_t>target.nbytes
            self.pairs.count += 1

    def __dealloc__(self):
        free(self.pairs.pairs)

    cdef int run(self, uint8_t** data) except -1:
        cdef Pair* pair
        for pair in self.pairs.pairs[:self.pairs.count]:
            pair.source, pair.target, data = data[0], data[1], data + 2
            if (pair.source + pair.source_span.low < pair.target + pair.target_span.high
                    and pair.target + pair.target_span.low < pair.source + pair.source_span.high):
                return DECLINED
        with nogil:
            run_in_shares(self.pool, copy_item, &self.pairs, self.pairs.items,
                          min(self.pairs.nbytes // ITEM_BYTES, self.pool.threads))
        return DONE

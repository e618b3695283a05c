"""Rerolls the loops that Python's `for` has unrolled in a recording, so that they can run in batches."""
from libc.stdint cimport INT32_MAX, int64_t

from ascend_sim.isa._rules cimport Form, Op

cdef enum:
    MAX_PERIOD = 48
    MIN_TRIPS = 4


cdef inline int64_t position(const Op* op) noexcept nogil:
    """Return the quantity that may change by `step` each trip: an address, or the lanes that a mask has used up."""
    return -<int64_t>op.count if op.rule.form == Form.SET_MASK else op.offset


cdef inline bint same_work(const Op* a, const Op* b) noexcept nogil:
    return (a.rule == b.rule and a.site == b.site and a.scalar == b.scalar and a.mode == b.mode
            and a.dst == b.dst and a.dst2 == b.dst2 and a.a == b.a and a.b == b.b and a.c == b.c and a.mask == b.mask
            and (a.count == b.count or a.rule.form == Form.SET_MASK) and a.block_stride == b.block_stride
            and a.span == b.span and a.alignment == b.alignment and a.pointer == b.pointer and a.shift == b.shift
            and a.overflow == b.overflow and a.exact == b.exact and a.with_ar == b.with_ar and a.is_free == b.is_free)


cdef int trips_of(const Op* ops, int count, int period) noexcept nogil:
    """Count the repetitions of the first `period` ops, in which each op advances by a constant step."""
    cdef int at = period
    cdef int64_t step
    while at < count and same_work(&ops[at], &ops[at - period]):
        step = position(&ops[at]) - position(&ops[at - period])
        if not -INT32_MAX <= step <= INT32_MAX or (
                at >= 2 * period and step != position(&ops[at - period]) - position(&ops[at - 2 * period])):
            break
        at += 1
    return at // period


cdef void reroll_loops(Trace* trace, const Rule* loop) noexcept nogil:
    """Reroll in place, which is safe because a loop and its body are shorter than the trips they replace."""
    cdef Op[<int>MAX_PERIOD] body
    cdef Op* ops = trace.ops
    cdef int read = 0, written = 0, period = 1, trips, at
    for at in range(trace.count):
        if ops[at].rule.form == Form.LOOP:
            return
    while read < trace.count:
        trips = 0
        for period in range(1, min(MAX_PERIOD, (trace.count - read) // MIN_TRIPS) + 1):
            trips = trips_of(ops + read, trace.count - read, period)
            if trips >= MIN_TRIPS:
                break
        if trips < MIN_TRIPS:
            ops[written] = ops[read]
            read, written = read + 1, written + 1
            continue
        for at in range(period):
            body[at] = ops[read + at]
            body[at].step = position(&ops[read + period + at]) - position(&ops[read + at])
        ops[written] = body[0]
        ops[written].rule, ops[written].count, ops[written].step = loop, trips, period
        for at in range(period):
            ops[written + 1 + at] = body[at]
        read, written = read + trips * period, written + 1 + period
    trace.count = written

"""Tracks uninitialised bytes. Each byte of local memory or a register has a shadow byte: 0, or why it is in doubt.

Computing with uninitialised bytes is legal, since loop tails do it all the time. It is a fault only when they reach
global memory or decide an address or a mask. Bytes that have a value, but hardly the one that was meant, only warn.
"""
from libc.stdint cimport int32_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from ascend_sim.engine._state cimport Origin, fail, repeated, unless_allowed, warn
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Propagation, Rule

cdef uint8_t[4096] ALL_VALID


cdef inline int severity(uint8_t shadow) noexcept nogil:
    return (shadow >= HARMLESS) + (shadow >= WARNS) + (shadow >= FAILS)


cdef inline uint8_t worse(uint8_t one, uint8_t other) noexcept nogil:
    return other if severity(other) > severity(one) else one


cdef uint8_t shadow_for(Core* core, Origin wanted, int outcome) noexcept nogil:
    cdef int32_t* count = &core.block.origin_counts[severity(outcome) - 1]
    cdef const Origin* known
    cdef int index
    for index in range(outcome, outcome + count[0]):
        known = &core.origins[index]
        if (known.site == wanted.site and known.code == wanted.code and known.buffer_site == wanted.buffer_site
                and known.ordinal == wanted.ordinal and known.argument == wanted.argument):
            return index
    index = outcome + count[0]
    if index == 255 or severity(index + 1) > severity(outcome):
        wanted = Origin("unknown", -1, -1, -1, -1)
    else:
        count[0] += 1
    core.origins[index] = wanted
    return index


cdef uint8_t origin(Core* core, const char* code, int site, int buffer, int outcome=FAILS) noexcept nogil:
    if buffer < 0:
        return shadow_for(core, Origin(code, site, -1, -1, -1), outcome)
    return shadow_for(core, Origin(code, site, core.buffers[buffer].site, core.buffers[buffer].ordinal,
                                   core.buffers[buffer].argument), outcome)


cdef uint8_t adopted(Core* core, const Core* source, uint8_t shadow) noexcept nogil:
    if not shadow:
        return 0
    cdef int outcome = FAILS if shadow >= FAILS else WARNS if shadow >= WARNS else HARMLESS
    return shadow_for(core, source.origins[shadow], outcome)


cdef uint8_t after_reduction(Core* core, uint8_t shadow, bint is_sum) noexcept nogil:
    """Filler does no harm in lanes of its own, nor in a maximum, since it repeats an element. A sum counts it."""
    if not HARMLESS <= shadow < WARNS:
        return shadow
    return shadow_for(core, core.origins[shadow], WARNS) if is_sum else 0


cdef void mark_stale(Core* core, int buffer) noexcept nogil:
    """Put a buffer's values in doubt, as those of an earlier tile. Bytes that never had a value stay so."""
    cdef uint8_t stale = origin(core, "stale", core.block.site, buffer, WARNS)
    cdef uint8_t* block = core.ub + core.shadow + core.buffers[buffer].start
    cdef uint8_t* end = block + core.buffers[buffer].size
    cdef size_t at
    if first_invalid(block, end - block) < 0:
        memset(block, stale, end - block)
        return
    while block < end:
        for at in range(<size_t>BLOCK_BYTES):
            block[at] = block[at] if block[at] >= FAILS else stale
        block += BLOCK_BYTES


cdef int report(Core* core, const char* code, uint8_t shadow, int buffer, int64_t offset) noexcept nogil:
    cdef const Origin* cause = &core.origins[shadow]
    if shadow < WARNS:
        return 0
    fail(core, code, buffer, offset, cause.buffer_site, cause.argument, cause.ordinal)
    core.fault.subject, core.fault.other_site = cause.code, cause.site
    if shadow >= FAILS:
        return unless_allowed(core)
    warn(core)
    return 0


cdef int64_t first_invalid(const uint8_t* shadow, int64_t size) noexcept nogil:
    """Return the index of the first uninitialised byte, or -1."""
    cdef int64_t at = 0, part
    while at < size:
        part = min(size - at, <int64_t>sizeof(ALL_VALID))
        if memcmp(shadow + at, ALL_VALID, part):
            while not shadow[at]:
                at += 1
            return at
        at += part
    return -1


cdef int64_t first_of_worst(const uint8_t* shadow, int64_t size) noexcept nogil:
    """Like `first_invalid`, but a byte that only warns does not hide one that fails."""
    cdef int64_t found = first_invalid(shadow, size), at
    if found < 0:
        return -1
    for at in range(found, size):
        if shadow[found] >= FAILS:
            break
        if severity(shadow[at]) > severity(shadow[found]):
            found = at
    return found


cdef void set_shadow(Core* core, int register, const uint8_t* shadow) noexcept nogil:
    if register != ZEROS:
        core.tainted[register] = first_invalid(shadow, REGISTER_BYTES) >= 0
        if core.tainted[register]:
            memcpy(register_at(core, register) + core.shadow, shadow, REGISTER_BYTES)


cdef inline uint8_t any_bad(const uint8_t* shadow, int size) noexcept nogil:
    cdef uint8_t found = 0
    cdef int at
    for at in range(size):
        found = worse(found, shadow[at])
    return found


cdef void taint_lanes(uint8_t* result, const uint8_t* shadow, int width) noexcept nogil:
    """Mark each lane of `result` as uninitialised if its predicate bit is."""
    cdef int lane
    for lane in range(REGISTER_BYTES // width if first_invalid(shadow, REGISTER_BYTES) >= 0 else 0):
        if shadow[lane * width] and severity(shadow[lane * width]) >= severity(any_bad(result + lane * width, width)):
            memset(result + lane * width, shadow[lane * width], width)


cdef void widen_bits(uint8_t* result, const uint8_t* shadow, int size) noexcept nogil:
    """Convert the shadow of `size` bytes of packed bits to that of a predicate."""
    cdef int at
    for at in range(REGISTER_BYTES):
        result[at] = shadow[at * size // REGISTER_BYTES]


cdef void narrow_bits(uint8_t* result, const uint8_t* shadow, int size) noexcept nogil:
    """Convert a predicate's shadow to that of packed bits. A partly valid byte is valid, as in a ragged tail."""
    cdef int at, group = REGISTER_BYTES // size
    memset(result, 0xFF, size)
    for at in range(REGISTER_BYTES):
        result[at // group] = min(result[at // group], shadow[at])


cdef inline uint64_t word_at(const uint8_t* shadow, int at) noexcept nogil:
    """The eight bytes that hold a lane."""
    cdef uint64_t word
    memcpy(&word, shadow + (at & ~7), 8)
    return word


cdef inline bint are_uniform(const uint8_t* a, const uint8_t* b, const uint8_t* c) noexcept nogil:
    """Whether each word of these shadows is one byte repeated, as it is in padding and beyond a tail."""
    cdef uint64_t differences = 0
    cdef int at
    for at in range(0, <int>REGISTER_BYTES, 8):
        differences |= ((word_at(a, at) ^ repeated(a[at], 1)) | (word_at(b, at) ^ repeated(b[at], 1))
                        | (word_at(c, at) ^ repeated(c[at], 1)))
    return not differences


cdef void unmasked_result(Core* core, const Op* op, uint32_t mode, uint8_t* result, uint8_t* second) noexcept nogil:
    cdef const Rule* rule = op.rule
    cdef const uint8_t* a = shadow_of(core, op.a)
    cdef const uint8_t* b = shadow_of(core, op.b)
    cdef const uint8_t* c = shadow_of(core, op.c)
    cdef int part = mode >> 8 & 0xFF, at, lane
    cdef int out_shift = part * rule.out_width if rule.out_width < rule.width else 0
    memset(result, 0, REGISTER_BYTES)

    if rule.spread == Propagation.MOVED:
        rule.lanes(result, a, b, register_at(core, op.c), mode)
        taint_lanes(result, c, rule.width)
        if rule.second != NULL:
            rule.second(second, a, b, register_at(core, op.c), mode)
        return
    if rule.spread == Propagation.LANES and rule.out_width == rule.width <= 8 and are_uniform(a, b, c):
        for at in range(0, <int>REGISTER_BYTES, 8):
            memset(result + at, worse(worse(a[at], b[at]), c[at]), 8)
    elif rule.spread == Propagation.LANES:
        for lane in range(REGISTER_BYTES // rule.width):
            at = lane * rule.width + op.shift
            if not (word_at(a, at) | word_at(b, at) | word_at(c, at)):
                continue
            memset(result + lane * rule.width + out_shift,
                   worse(worse(any_bad(a + at, rule.in_width), any_bad(b + at, rule.in_width)),
                         any_bad(c + at, rule.in_width)), rule.out_width)
    elif rule.spread == Propagation.BITS:
        widen_bits(result, a + part * (32 // rule.width), 32 // rule.width)
    elif rule.spread == Propagation.WHOLE:
        core.machine.zero_inactive[1](result, a, a, register_at(core, op.c), 0)
        memset(result, worse(any_bad(result, REGISTER_BYTES), any_bad(c, REGISTER_BYTES)), REGISTER_BYTES)
        for at in range(REGISTER_BYTES):
            result[at] = worse(result[at], b[at])
    else:
        for at in range(REGISTER_BYTES):
            result[at] = worse(a[at], b[at])
            if rule.spread == Propagation.AND and not (
                    (a[at] or register_at(core, op.a)[at]) and (b[at] or register_at(core, op.b)[at])):
                result[at] = 0  # anything and a known zero is zero
    memcpy(second, result, REGISTER_BYTES)


cdef void propagate(Core* core, const Op* op, uint32_t mode) noexcept nogil:
    if not (core.tainted[op.a] | core.tainted[op.b] | core.tainted[op.c] | core.tainted[op.mask]):
        core.tainted[op.dst] = core.tainted[op.dst2] = False
        return
    cdef uint8_t[2][<int>REGISTER_BYTES] results
    cdef int which, count = 1 if op.dst2 == ZEROS else 2
    unmasked_result(core, op, mode, results[0], results[1])
    for which in range(count):
        if op.mask != ZEROS:
            core.machine.zero_inactive[op.rule.width](
                results[which], results[which], results[which], register_at(core, op.mask) + op.shift, 0)
            taint_lanes(results[which], shadow_of(core, op.mask) + op.shift, op.rule.width)
    for which in range(count):
        set_shadow(core, op.dst2 if which else op.dst, results[which])

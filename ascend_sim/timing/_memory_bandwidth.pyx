"""Times copies to and from global memory. Each queues for the shared L2, and its misses queue for DRAM."""
from libc.stdint cimport UINT16_MAX, int64_t

from ascend_sim.timing._events cimport BYTES_READ, DRAM_BUSY, DRAM_BYTES, L2_READ_BUSY, MTE2, RecentAccess, Server
from ascend_sim.timing._l2_cache cimport L2Cache

cdef enum:
    SAMPLED_BURSTS = 16


cdef double serve(Server* server, double start, double cycles) noexcept nogil:
    """Return when a request ends. One that starts before earlier requests, on another pipe, fills idle time."""
    if cycles <= 0:
        return start
    if start > server.free:
        server.idle += start - server.free
        server.free = server.idle_until = start
    cdef double early = min(cycles, server.idle, max(0.0, server.idle_until - start))
    server.idle -= early
    server.free += cycles - early
    return start + cycles if early == cycles else server.free


cdef inline int64_t address_of(const Memory* memory, const Event* copy) noexcept nogil:
    if copy.argument == UINT16_MAX:
        # A program's constants are in no argument, and the host's compiler chooses their offsets. Past every tensor,
        # they always hit L2.
        return (<int64_t>1) << 56
    return copy.offset + (memory.bases[copy.argument] if memory.bases != NULL else 0)


cdef double requested_bytes(const Costs* costs, const Event* copy, int64_t address) noexcept nogil:
    """Return the bytes that a copy requests. Bursts round out to aligned requests, and misaligned ones cost extra."""
    cdef int64_t unit = max(<int64_t>costs.request_bytes, 1), sampled = min(copy.count, SAMPLED_BURSTS), burst, offset
    cdef double misaligned = min(costs.misaligned_bytes, <double>copy.length), total = 0
    if copy.is_cube and copy.pipe == MTE2:
        misaligned = costs.cube_misaligned_bytes
    if copy.is_cube and copy.stride == copy.length:  # rows without gaps are one burst
        return (address % unit + copy.count * copy.length + unit - 1) // unit * unit
    for burst in range(sampled):
        offset = (address + burst * copy.stride) % unit
        total += (offset + copy.length + unit - 1) // unit * unit
        if offset:
            total += misaligned
    return total * copy.count / sampled


cdef double look_up(Memory* memory, const Event* copy, int64_t address, double* written_back) noexcept nogil:
    """Pass a copy through L2, and return the fraction of its lines that miss."""
    cdef int64_t missed = (<L2Cache>memory.cache).missed, before = (<L2Cache>memory.cache).written_back
    cdef int64_t lines = 0, first, end, _burst
    for _burst in range(copy.count):
        first, end = address // LINE_BYTES, (address + copy.length - 1) // LINE_BYTES + 1
        (<L2Cache>memory.cache).touch(first, end, copy.pipe != MTE2)
        lines += end - first
        address += copy.stride
    written_back[0] = ((<L2Cache>memory.cache).written_back - before) * LINE_BYTES
    return <double>((<L2Cache>memory.cache).missed - missed) / lines


cdef double use_dram(const Costs* costs, Memory* memory, Clock* clock, double read, double written,
                     double overhead) noexcept nogil:
    """Return when DRAM finishes. Reads and writes share its bandwidth, and switching between them costs extra."""
    cdef double turns = min(memory.read + read, memory.written + written) - min(memory.read, memory.written)
    cdef double cycles = (read + written + overhead + costs.dram_turnaround * turns) / costs.dram_rate
    memory.read += read
    memory.written += written
    clock.totals[DRAM_BUSY] += cycles
    return serve(&memory.dram, clock.started, cycles * clock.weight)


cdef double transfer(const Costs* costs, Memory* memory, Clock* clock, const Event* copy,
                     double* latency) noexcept nogil:
    """Return when a copy that starts at `clock.started` frees its pipe. Its bytes arrive `latency` later."""
    cdef bint writes = copy.pipe != MTE2
    cdef int64_t address = address_of(memory, copy)
    cdef double payload = <double>copy.count * copy.length, size = requested_bytes(costs, copy, address)
    cdef double missing = memory.miss_share, written_back = memory.write_back_share * payload, overhead = 0
    cdef double fetched = 0  # when the data of another core's copy of the same bytes arrives
    cdef double least = max(costs.copy_interval, copy.cycles), row_cycles = 0
    cdef RecentAccess* recent = NULL
    if memory.recent != NULL:
        recent = &memory.recent[address // SPAN_BYTES % RECENT_SPANS]
        if recent.span == address // SPAN_BYTES and recent.user != clock and recent.until > clock.started:
            if copy.bypasses_l2 or not copy.is_cube:
                size *= 1 + costs.same_span_penalty
            elif not writes:  # cubes share their operands through L2, but none has a line before the first does
                fetched = recent.until
            if copy.bypasses_l2 and copy.is_cube:
                least = max(least, copy.count * costs.same_span_burst_cycles)
    if copy.is_cube and not writes and copy.stride != copy.length:
        size += (copy.count - 1) * costs.cube_row_bytes
        row_cycles = (copy.count - 1) * costs.l1_row_cycles
    if copy.bypasses_l2:
        missing, written_back, overhead = 1, size if writes else 0, copy.count * costs.bypass_burst_bytes
    elif memory.cache != NULL:
        missing = look_up(memory, copy, address, &written_back)
    if writes:
        missing = 0
    cdef bint was_idle = not writes and clock.started >= clock.pipes[copy.pipe].done  # its stream has to restart
    overhead += min(costs.dram_copy_bytes, size) * (min(1.0, missing + written_back / size) + was_idle * missing)

    cdef double read_rate = costs.cube_read_rate if copy.is_cube else costs.core_read_rate
    cdef double from_dram = costs.cube_dram_bytes_per_cycle if copy.is_cube else costs.core_dram_bytes_per_cycle
    least = max(least, missing * size / from_dram)
    cdef double own = max(least, size / (costs.core_write_rate if writes else read_rate) + row_cycles)
    cdef double in_l2 = size / (costs.l2_write_rate if writes else costs.l2_read_rate)
    cdef double held = (1 - missing) * in_l2 + missing * max(in_l2, size / costs.dram_rate)  # hits wait behind misses
    cdef double through_l2 = serve(&memory.l2[writes], clock.started, held * clock.weight)
    cdef double through_dram = use_dram(costs, memory, clock, missing * size, written_back, overhead)
    cdef double end = max(clock.started + own, through_l2, through_dram)
    latency[0] += costs.write_latency if writes else costs.read_latency + missing * costs.dram_latency
    latency[0] = max(latency[0], fetched - end)
    if recent != NULL:
        recent[0] = RecentAccess(address // SPAN_BYTES, clock, end + latency[0])
    clock.totals[<int>L2_READ_BUSY + writes] += in_l2
    clock.totals[<int>BYTES_READ + writes] += payload
    clock.totals[DRAM_BYTES] += missing * payload + (payload if writes and copy.bypasses_l2 else written_back)
    return end

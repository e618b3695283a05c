"""The tensor-level instructions that only move bytes: transposes, indexed access, compaction and sorting.

Each builds a list of moves. `run_moves` checks them, and reads every source before it writes any destination. The
operands are bound beforehand, destination first, and args[5] is their number.
"""
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset

from ascend_sim.engine cimport _pipes
from ascend_sim.engine._state cimport (
    MAX_POINTERS, VECTOR_LOAD, VECTOR_MASK, VECTOR_STORE, check_bounds, fail, grow, register_at, require,
)
from ascend_sim.engine.checker cimport _ub_races, _uninitialised
from ascend_sim.engine.vector cimport _vector_functions
from ascend_sim.engine.vector._repeats cimport Extent, measure
from ascend_sim.isa._rules cimport BLOCK_BYTES, REGISTER_BYTES, Pointer, Shuffle
from ascend_sim.timing._events cimport VECTOR_PIPE

cdef enum:
    ZERO_FILL = -1
    SCORED_BYTES = 8  # a score and its index

# Offsets count bytes from where an operand points. kernel/_shuffles.py makes tables of these.
cdef struct Move:
    int32_t dst, dst_offset, src, src_offset, size

cdef struct Moves:
    Move* entries
    int64_t count, capacity, size


cdef int check_inside(Core* core, int operand, int64_t offset, int64_t size, bint writes) noexcept nogil:
    return check_bounds(core, &core.pointers[operand], core.pointers[operand].address + offset, size, writes)


cdef int add(Core* core, Moves* moves, int dst, int64_t dst_offset, int src, int64_t src_offset,
             int size) noexcept nogil:
    if (src != ZERO_FILL and check_inside(core, src, src_offset, size, False)) or check_inside(
            core, dst, dst_offset, size, True):
        return 1
    if moves.count == moves.capacity and not grow(<void**>&moves.entries, &moves.capacity, sizeof(Move)):
        return fail(core, "host-memory")
    moves.entries[moves.count] = Move(dst, dst_offset, src, src_offset, size)
    moves.count += 1
    moves.size += size
    return 0


cdef int read(Core* core, int operand, int64_t offset, int size, uint32_t* value, bint steers=True) noexcept nogil:
    """Read an index or a score. If it `steers` an access, it must be initialised."""
    cdef const Pointer* pointer = &core.pointers[operand]
    cdef const uint8_t* data = core.ub + pointer.address + offset
    cdef int64_t bad
    if check_inside(core, operand, offset, size, False):
        return 1
    if core.settings.check:
        if _ub_races.check(core, VECTOR_PIPE, VECTOR_LOAD, pointer.address + offset, size):
            return 1
        bad = _uninitialised.first_of_worst(data + core.shadow, size) if steers else -1
        if bad >= 0 and _uninitialised.report(
                core, "invalid-index", data[core.shadow + bad], pointer.buffer, offset // size):
            return 1
    value[0] = 0
    memcpy(value, data, size)
    return 0


cdef int run_moves(Core* core, const Moves* moves, uint8_t* staged) noexcept nogil:
    """`staged` has room for the moved bytes and then for their shadows."""
    cdef const Move* move
    cdef uint8_t* at = staged
    cdef int64_t address
    memset(staged, 0, 2 * moves.size)
    for move in moves.entries[:moves.count]:
        if move.src != ZERO_FILL:
            address = core.pointers[move.src].address + move.src_offset
            if core.settings.check and _ub_races.check(core, VECTOR_PIPE, VECTOR_LOAD, address, move.size):
                return 1
            memcpy(at, core.ub + address, move.size)
            memcpy(at + moves.size, core.ub + core.shadow + address, move.size)
        at += move.size
    at = staged
    for move in moves.entries[:moves.count]:
        address = core.pointers[move.dst].address + move.dst_offset
        if core.settings.check and _ub_races.check(core, VECTOR_PIPE, VECTOR_STORE, address, move.size):
            return 1
        memcpy(core.ub + address, at, move.size)
        memcpy(core.ub + core.shadow + address, at + moves.size, move.size)
        at += move.size
    return 0


cdef int by_table(Core* core, const Instruction* instruction, Moves* moves) noexcept nogil:
    """`scalar` is the address of args[0] moves, which the front end keeps alive."""
    cdef const Move* move
    for move in (<const Move*><size_t>instruction.scalar)[:instruction.args[0]]:
        if add(core, moves, move.dst, move.dst_offset, move.src, move.src_offset, move.size):
            return 1
    return 0


cdef int by_offsets(Core* core, const Instruction* instruction, const Extent* extent, int size, bint scatters,
                    Moves* moves) noexcept nogil:
    """Gather or scatter pieces of `size` bytes, by the byte offsets in operand 2.

    args: a base for the offsets, then the dense operand's repeat stride and block stride.
    """
    cdef const uint64_t* mask = <const uint64_t*>register_at(core, VECTOR_MASK)
    cdef const Pointer* indexed = &core.pointers[0 if scatters else 1]
    cdef int64_t piece, lane, dense, offset, lanes = REGISTER_BYTES // size
    cdef uint32_t index
    for piece in range(extent.whole * lanes + extent.tail):
        lane = piece % lanes
        if extent.masked and not mask[lane // 64] >> lane % 64 & 1:
            continue
        if read(core, 2, 4 * piece, 4, &index):
            return 1
        offset = instruction.args[0] + index
        dense = (piece // lanes * instruction.args[1] + lane * size // BLOCK_BYTES * instruction.args[2]) * BLOCK_BYTES
        dense += lane * size % BLOCK_BYTES
        if indexed.address + offset + size > indexed.high:
            fail(core, "index-out-of-bounds", indexed.buffer, index, indexed.address + offset - indexed.low)
            core.fault.view_end = indexed.high - indexed.low
            return 1
        if offset % size:
            return fail(core, "misaligned", indexed.buffer, indexed.address + offset - indexed.low, size)
        if add(core, moves, 0, offset if scatters else dense, 1, dense if scatters else offset, size):
            return 1
    return 0


cdef int by_bits(Core* core, const Instruction* instruction, int size, Moves* moves) noexcept nogil:
    """Compact `count` runs, keeping the elements whose bit is set in operand 2, or without it in the byte `scalar`.

    args: elements in a run, the source's block stride and run stride, and the bits' run stride. Strides are in blocks.
    AR is set to the number of bytes kept.
    """
    cdef int64_t run, element, offset
    cdef uint32_t bits = instruction.scalar
    for run in range(instruction.count):
        for element in range(instruction.args[0]):
            if instruction.args[5] > 2 and element % 8 == 0 and read(
                    core, 2, run * instruction.args[3] * BLOCK_BYTES + element // 8, 1, &bits):
                return 1
            offset = (run * instruction.args[2] + element * size // BLOCK_BYTES * instruction.args[1]) * BLOCK_BYTES
            offset += element * size % BLOCK_BYTES
            if bits >> element % 8 & 1 and add(core, moves, 0, moves.size, 1, offset, size):
                return 1
    core.block.ar = moves.size
    return 0


cdef int read_rank(Core* core, int operand, int64_t offset, int size, int64_t* rank) noexcept nogil:
    """Read a float as an integer sort key, in which both zeros are equal and NaN is highest."""
    cdef uint32_t bits, sign = 1U << 8 * size - 1, infinity = 0x7C00 if size == 2 else 0x7F800000
    if read(core, operand, offset, size, &bits, False):
        return 1
    rank[0] = min(bits & sign - 1, infinity + 1)
    if bits & sign and rank[0] <= infinity:
        rank[0] = -rank[0]
    return 0


cdef int by_sorting(Core* core, const Instruction* instruction, int size, Moves* moves) noexcept nogil:
    """Sort `count` groups, highest score first. args: a group's records, their bytes, and where the score is in one.

    With an operand 2, the records are bare scores, and each comes out with its index from there.
    """
    cdef int64_t[32] ranks
    cdef int64_t first, group, to, records = instruction.args[0], length = instruction.args[1]
    cdef int one, other
    if require(core, "records in a group", records, 1, 32):
        return 1
    for group in range(instruction.count):
        first = group * records
        for one in range(records):
            if read_rank(core, 1, (first + one) * length + instruction.args[2], size, &ranks[one]):
                return 1
        for one in range(records):
            to = first
            for other in range(records):
                to += ranks[other] > ranks[one] or (ranks[other] == ranks[one] and other < one)
            if instruction.args[5] == 2:
                if add(core, moves, 0, to * length, 1, (first + one) * length, length):
                    return 1
            elif (add(core, moves, 0, to * SCORED_BYTES, 1, (first + one) * length, size)
                  or (size < 4 and add(core, moves, 0, to * SCORED_BYTES + size, ZERO_FILL, 0, 4 - size))
                  or add(core, moves, 0, to * SCORED_BYTES + 4, 2, (first + one) * 4, 4)):
                return 1
    return 0


cdef int by_merging(Core* core, const Instruction* instruction, int size, Moves* moves) noexcept nogil:
    """Merge up to four sorted lists, `count` times, each time moving on by all their records.

    `scalar` has 16 bits for each list's length. args: whether to stop when one runs out, and then as in `by_sorting`.
    """
    cdef int64_t[4] lengths, taken
    cdef int64_t repeat, start, rank, highest = 0, total = 0, length = instruction.args[1]
    cdef int lists = min(instruction.args[5] - 1, 4), each, best
    for each in range(lists):
        lengths[each] = instruction.scalar >> 16 * each & 0xFFFF
        total += lengths[each]
    for repeat in range(instruction.count):
        start, core.block.merged = repeat * total * length, 0
        memset(taken, 0, sizeof(taken))
        while moves.size < start + total * length:
            best = -1
            for each in range(lists):
                if taken[each] < lengths[each]:
                    if read_rank(core, 1 + each, start + taken[each] * length + instruction.args[2], size, &rank):
                        return 1
                    if best < 0 or rank > highest:
                        best, highest = each, rank
            if add(core, moves, 0, moves.size, 1 + best, start + taken[best] * length, length):
                return 1
            taken[best] += 1
            core.block.merged += <uint64_t>1 << 16 * best
            if instruction.args[0] and taken[best] == lengths[best]:
                return 0
    return 0


cdef int list_moves(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent,
                    Moves* moves) noexcept nogil:
    cdef Shuffle kind = <Shuffle>rule.span
    if kind == Shuffle.BY_TABLE:
        return by_table(core, instruction, moves)
    if kind == Shuffle.BY_BITS:
        return by_bits(core, instruction, rule.width, moves)
    if kind == Shuffle.BY_SORTING:
        return by_sorting(core, instruction, rule.width, moves)
    if kind == Shuffle.BY_MERGING:
        return by_merging(core, instruction, rule.width, moves)
    return by_offsets(core, instruction, extent, BLOCK_BYTES if kind == Shuffle.FROM_BLOCKS else rule.width,
                      kind == Shuffle.TO_ELEMENTS, moves)


cdef int move_bytes(Core* core, const Instruction* instruction, const Rule* rule, const Extent* extent) noexcept nogil:
    cdef Moves moves = Moves(NULL, 0, 0, 0)
    cdef uint8_t* staged = NULL
    cdef int failed = list_moves(core, instruction, rule, extent, &moves)
    if not failed:
        staged = <uint8_t*>malloc(2 * moves.size + 1)
        failed = fail(core, "host-memory") if staged == NULL else run_moves(core, &moves, staged)
    free(staged)
    free(moves.entries)
    return failed


cdef int shuffle(Core* core, const Instruction* instruction, const Rule* rule) noexcept nogil:
    """Run a shuffle. Its cycles depend on its repeats, or on args[4] if that is given, and never on the data."""
    cdef Extent extent = Extent(instruction.count, 0, 0, 0, 0, False, False)
    cdef const Pointer* pointer
    cdef int operand, alignment
    if require(core, "number of operands", instruction.args[5], 2, MAX_POINTERS) or (
            measure(core, instruction, rule, &extent) if rule.span in (Shuffle.FROM_ELEMENTS, Shuffle.TO_ELEMENTS)
            else require(core, "repeat", instruction.count, 0, INT32_MAX)):
        return 1
    for operand in range(instruction.args[5]):
        pointer = &core.pointers[operand]
        alignment = SCORED_BYTES if operand and rule.span == Shuffle.BY_MERGING else rule.alignment
        if pointer.address % alignment:
            return fail(core, "misaligned", pointer.buffer, pointer.address - pointer.low, alignment)
    _vector_functions.enter(core)
    core.block.tick += 1
    core.block.in_tensor_op = True
    cdef int failed = core.settings.values and move_bytes(core, instruction, rule, &extent)
    core.block.in_tensor_op = False
    if not failed:
        _pipes.complete_vector(
            core, (instruction.args[4] or extent.whole + (extent.tail > 0)) * rule.cycles, rule.latency, 0)
    return failed

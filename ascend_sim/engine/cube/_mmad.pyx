"""Mmad: its checks, the validity of its results and its cost. `isa/_products` does the arithmetic."""
from libc.stdint cimport int64_t, uint8_t, uint32_t
from libc.string cimport memset, strcmp

from ascend_sim.engine cimport _pipes
from ascend_sim.engine._state cimport (
    BT, L0A, L0A_MX, L0B, L0B_MX, L0C, SPARSE_INDEX, VECTOR_LOAD, fail, fail_with, has_pipe, host_scratch, open_memory,
    warn,
)
from ascend_sim.engine.checker cimport _local_races, _uninitialised
from ascend_sim.engine.cube cimport _layouts, _transfers, _unit_flags, _views
from ascend_sim.engine.cube._descriptors cimport FRACTAL_BYTES, FRACTAL_ROWS, Product, Shape, Start, View
from ascend_sim.engine.cube._registers cimport CubeState, Register, Unit, state_of
from ascend_sim.engine.cube._transfers cimport Region, access, cover
from ascend_sim.engine.cube._unit_flags cimport FLIPS_FLAG
from ascend_sim.engine.cube._views cimport Runs, byte_at, round_up
from ascend_sim.isa cimport _products
from ascend_sim.isa._csrc cimport ASIM_SATURATE
from ascend_sim.isa._products cimport ASIM_NZ, ASIM_VECTOR, ASIM_ZZ, Mmad
from ascend_sim.isa._rules cimport BLOCK_BYTES, Overflow, Pointer
from ascend_sim.timing._events cimport CALL_ISSUE, CUBE_PIPE

cdef extern from "formats.h" nogil:
    enum:
        ASIM_INT32

cdef enum:
    MIN_FRACTALS = 10     # with fewer in C, an Mmad can read it before the last one has written it
    BIAS_ALIGNMENT = 64
    MX_RATIO = 16         # bytes of L0A or L0B for each byte of their scales
    MX_GROUP = 32         # elements of k that share a scale
    SPARSE_RATIO = 4

# A, or the transpose of B.
cdef struct Operand:
    Region region
    const View* view
    int64_t rows, k
    const uint8_t* data
    const uint8_t* table  # its MX scales or sparse indices, or NULL
    bint is_vector


cdef int find_operand(Core* core, const Product* product, const Instruction* instruction, bint is_b,
                      Operand* operand) noexcept nogil:
    operand.view, operand.rows = &product.b if is_b else &product.a, product.n if is_b else product.m
    operand.k = product.k // 2 if is_b and product.is_sparse else product.k
    operand.is_vector, operand.table = product.is_gemv and not is_b, NULL
    cdef Shape shape = Shape(1, 1 if operand.is_vector else round_up(operand.rows, FRACTAL_ROWS),
                             round_up(operand.k, 8 * BLOCK_BYTES // operand.view.bits))
    cdef int alignment = FRACTAL_BYTES * (2 if product.has_scales and operand.view.bits == 8 else 1)
    if (_transfers.resolve(core, &instruction.memory[1 + is_b], 1 << (L0B if is_b else L0A), &operand.region)
            or cover(core, &operand.region, operand.view, &shape, alignment, False)):
        return 1
    cdef Pointer table = operand.region.pointer
    operand.data = core.ub + table.address
    if product.has_scales:
        if _transfers.side_pointer(core, &table, L0B_MX if is_b else L0A_MX, MX_RATIO,
                                   shape.rows * shape.columns // MX_GROUP):
            return 1
    elif not (is_b and product.is_sparse):
        return 0
    elif _transfers.side_pointer(core, &table, SPARSE_INDEX, SPARSE_RATIO, shape.rows * shape.columns // SPARSE_RATIO):
        return 1
    operand.table = core.ub + table.address
    return 0


cdef int find_bias(Core* core, const Product* product, const Instruction* instruction, int64_t* address) noexcept nogil:
    """With no tensor, the bias is at the start of the table."""
    cdef Shape shape = Shape(1, 1, product.n)
    cdef View view = _views.dense(product.c.bits, &shape)
    cdef int64_t size = product.n * product.c.bits // 8
    cdef int64_t room = core.memories[<int>BT].end - core.memories[<int>BT].start
    cdef Region bias
    address[0] = core.memories[<int>BT].start
    if instruction.memory[3].handle >= 0:
        shape.columns = 1  # a kernel that pads n reads past its tensor, and never uses those columns
        if (_transfers.resolve(core, &instruction.memory[3], 1 << BT, &bias)
                or cover(core, &bias, &view, &shape, BIAS_ALIGNMENT, False)):
            return 1
        address[0] = bias.pointer.address
    if address[0] + size > core.memories[<int>BT].end:
        return fail(core, "table-overrun", -1, BT, address[0] + size - core.memories[<int>BT].start, room)
    open_memory(core, BT, address[0] + size)
    return 0


cdef inline uint8_t worst(const uint8_t* shadow, int64_t size) noexcept nogil:
    cdef uint8_t found = 0
    cdef int64_t at
    for at in range(size):
        found = max(found, shadow[at])
    return found


cdef bint is_known_zero(const Core* core, const Operand* operand, int64_t column) noexcept nogil:
    cdef const uint8_t* element
    cdef int64_t row
    for row in range(operand.rows):
        element = operand.data + byte_at(operand.view, 0, row, column)
        if element[0] and not element[core.shadow]:
            return False
    return True


cdef uint8_t blamed(Core* core, uint8_t shadow, const char* code, int buffer) noexcept nogil:
    """Bytes that lack a value only because nothing wrote them are the fault of this Mmad, which reads them."""
    cdef const char* cause = core.origins[shadow].code
    if shadow < _uninitialised.WARNS or (
            strcmp(cause, "buffer") and strcmp(cause, "stale") and strcmp(cause, "unknown")):
        return shadow
    return _uninitialised.origin(core, code, core.block.site, buffer,
                                 _uninitialised.FAILS if shadow >= _uninitialised.FAILS else _uninitialised.WARNS)


cdef void blame_start(Core* core, const Region* c) noexcept nogil:
    """Judge by its first element whether a sum goes on from a C that nothing has started."""
    cdef uint8_t* shadow = core.ub + core.shadow + c.pointer.address
    cdef uint8_t before = shadow[0], after = blamed(core, shadow[0], "unstarted-sum", c.pointer.buffer)
    cdef int64_t at
    for at in range(c.runs.high if after != before else 0):
        if shadow[at] == before:
            shadow[at] = after


cdef bint find_doubts(Core* core, const Product* product, const Operand* operand, const Operand* other,
                      uint8_t* doubts) noexcept nogil:
    """Give each row the shadow of its worst element or scale, and return whether any is in doubt."""
    cdef Shape shape = Shape(1, operand.rows, operand.k)
    cdef const uint8_t* shadow = operand.data + core.shadow
    cdef int64_t row, column, cell, at, width = max(operand.view.bits // 8, 1), groups = operand.k // MX_GROUP
    cdef bint zero_absorbs = product.c_dtype == ASIM_INT32 and not product.is_sparse  # a float could be a NaN
    cdef uint8_t found
    cdef Runs runs
    memset(doubts, 0, operand.rows)
    _views.find_runs(&runs, operand.view, &shape)
    for column in range(0 if _views.are_all_zero(&runs, shadow) else operand.k):
        if zero_absorbs and is_known_zero(core, other, column) and not (
                other.data + core.shadow)[byte_at(other.view, 0, 0, column)]:
            continue
        for row in range(operand.rows):
            doubts[row] = max(doubts[row], worst(shadow + byte_at(operand.view, 0, row, column), width))
    for row in range(operand.rows if operand.table != NULL else 0):
        for column in range(groups if product.has_scales else operand.k):
            if not product.has_scales:
                at = byte_at(operand.view, 0, row, column) // SPARSE_RATIO
            elif operand.is_vector:
                at = column
            else:
                cell = row // FRACTAL_ROWS * (groups // 2) + column // 2
                at = cell * BLOCK_BYTES + row % FRACTAL_ROWS * 2 + column % 2
            found = operand.table[core.shadow + at]
            doubts[row] = max(doubts[row], found)
    if _uninitialised.first_invalid(doubts, operand.rows) < 0:
        return False
    for row in range(operand.rows):
        if operand.is_vector:
            doubts[row] = blamed(core, doubts[row], "vector-operand", operand.region.pointer.buffer)
        else:
            doubts[row] = blamed(core, doubts[row], "operand", operand.region.pointer.buffer)
    return True


cdef int mark_results(Core* core, const Product* product, const Operand* a, const Operand* b, const Region* c,
                      int64_t bias) noexcept nogil:
    """A result is in doubt if its row of A, its column of B or its start is. So is the padding of C's fractals."""
    cdef uint8_t* rows = <uint8_t*>host_scratch(core, product.m + product.n)
    if rows == NULL:
        return 1
    cdef uint8_t* columns = rows + product.m
    cdef uint8_t* shadow = core.ub + core.shadow + c.pointer.address
    cdef int64_t width = product.c.bits // 8, row, column, padded_rows = round_up(product.m, FRACTAL_ROWS)
    cdef bint has_doubts = find_doubts(core, product, a, b, rows) | find_doubts(core, product, b, a, columns)
    cdef uint8_t* element
    for column in range(product.n if product.start == Start.FROM_BIAS else 0):
        columns[column] = max(columns[column],
                              blamed(core, worst(core.ub + core.shadow + bias + column * width, width), "bias", -1))
        has_doubts |= columns[column] != 0
    if product.start == Start.FROM_RESULT:
        blame_start(core, c)
    else:
        memset(shadow, 0, c.runs.high)
    for row in range(product.m if has_doubts else 0):
        for column in range(product.n):
            if rows[row] or columns[column]:
                element = shadow + byte_at(&product.c, 0, row, column)
                memset(element, max(element[0], rows[row], columns[column]), width)
    if product.m == padded_rows and not product.n % FRACTAL_ROWS:
        return 0
    cdef uint8_t padding = _uninitialised.origin(core, "result-padding", core.block.site, c.pointer.buffer)
    for column in range(0, product.n, 16):
        memset(shadow + byte_at(&product.c, 0, product.m, column), padding,
               (padded_rows - product.m) * FRACTAL_ROWS * width)
    for row in range(product.m):
        memset(shadow + byte_at(&product.c, 0, row, product.n - 1) + width, padding, (-product.n & 15) * width)
    return 0


cdef void check_earlier(Core* core, const CubeState* state, const Product* product, const Region* c,
                        uint32_t ended) noexcept nogil:
    """Judge this Mmad by the last one that wrote the same C. Those up to the tick `ended` have surely finished."""
    cdef const Unit* unit = _unit_flags.unit_at(core, state, c.pointer.address)
    cdef int64_t fractals = c.runs.bytes * 8 // (FRACTAL_ROWS * FRACTAL_ROWS * product.c.bits)
    if not unit.is_unread:
        return
    if product.start == Start.FROM_BIAS and unit.is_first:
        fail(core, "bias-repeated", c.pointer.buffer)
    elif product.start == Start.FROM_ZERO and unit.is_first:
        fail(core, "sum-restarted", c.pointer.buffer)
    elif product.start == Start.FROM_RESULT and fractals < MIN_FRACTALS and unit.tick == state.last_product > ended:
        fail(core, "small-mmad", c.pointer.buffer, fractals, MIN_FRACTALS)
    else:
        return
    fail_with(core, unit.site)
    warn(core)


cdef void note_result(Core* core, CubeState* state, const Product* product, const Region* c) noexcept nogil:
    cdef Unit* unit = _unit_flags.unit_at(core, state, c.pointer.address)
    cdef const Unit* last = _unit_flags.unit_at(core, state, c.pointer.address + c.runs.high - 1)
    cdef int pitch = round_up(product.m, FRACTAL_ROWS) if product.n > FRACTAL_ROWS else 0
    cdef const Unit* first = unit
    state.last_product = core.block.tick
    while unit <= last:
        unit.tick, unit.site, unit.pitch, unit.is_unread = core.block.tick, core.block.site, pitch, True
        unit.is_first = unit == first
        unit += 1


cdef int compute(Core* core, const CubeState* state, const Product* product, const Operand* a, const Operand* b,
                 const Region* c, int64_t bias, bint is_hf32) noexcept nogil:
    cdef Mmad op
    memset(&op, 0, sizeof(Mmad))
    op.m, op.n, op.k, op.a, op.b, op.c = product.m, product.n, product.k, a.data, b.data, core.ub + c.pointer.address
    op.a_dtype, op.b_dtype, op.c_dtype = product.a_dtype, product.b_dtype, product.c_dtype
    op.a_layout = ASIM_VECTOR if product.is_gemv else ASIM_NZ if product.is_nz else ASIM_ZZ
    op.k_aligned, op.accumulate = product.k_aligned, product.start == Start.FROM_RESULT
    op.bias = core.ub + bias if product.start == Start.FROM_BIAS else NULL
    op.saturate = core.block.modes[<int>Overflow.FLOAT_MODE] & ASIM_SATURATE
    op.hf32_bits = product.hf32_bits if is_hf32 else 0
    op.hf32_ties_away = state.registers[<int>Register.HF32_TIES_AWAY].values[0]
    if product.has_scales:
        op.a_scales, op.b_scales = a.table, b.table
    else:
        op.sparse_index = b.table
    return _products.mmad(&op) and fail(core, "host-memory")


cdef int multiply(Core* core, const Instruction* instruction) noexcept nogil:
    if not has_pipe(core, CUBE_PIPE):
        return _pipes.lacks(core, CUBE_PIPE)
    cdef const Product* product = <const Product*>instruction.args[0]
    if not product.m * product.n * product.k:
        core.block.issues[CALL_ISSUE] += 1
        return 0
    cdef CubeState* state = state_of(core)
    cdef Shape shape = Shape(1, round_up(product.m, FRACTAL_ROWS), round_up(product.n, FRACTAL_ROWS))
    cdef Operand a, b
    cdef Region c
    cdef int64_t bias = 0
    if (state == NULL or _transfers.resolve(core, &instruction.memory[0], 1 << L0C, &c)
            or cover(core, &c, &product.c, &shape, FRACTAL_ROWS * FRACTAL_ROWS * product.c.bits // 8, True)
            or find_operand(core, product, instruction, False, &a) or find_operand(core, product, instruction, True, &b)
            or (product.start == Start.FROM_BIAS and find_bias(core, product, instruction, &bias))):
        return 1
    cdef bint is_hf32 = product.hf32_bits and state.registers[<int>Register.HF32].values[0]
    cdef double cycles = product.hf32_cycles if is_hf32 else product.cycles
    if product.unit_flag and _unit_flags.wait(core, state, CUBE_PIPE, &c.pointer, &c.runs, cycles):
        return 1
    cdef uint32_t ended = core.block.pipes[<int>CUBE_PIPE].clock.known[<int>CUBE_PIPE]
    _pipes.begin(core, CUBE_PIPE)
    if (access(core, &a.region, CUBE_PIPE, False) or access(core, &b.region, CUBE_PIPE, False)
            or access(core, &c, CUBE_PIPE, True)):
        return 1
    if core.settings.check:
        if bias and _local_races.check(core, CUBE_PIPE, VECTOR_LOAD, bias, product.n * product.c.bits // 8):
            return 1
        _layouts.check_operands(core, state, product, &a.region.pointer, &b.region.pointer)
        check_earlier(core, state, product, &c, ended)
        if mark_results(core, product, &a, &b, &c, bias):
            return 1
    if core.settings.check or product.unit_flag:
        note_result(core, state, product, &c)
    if core.settings.values and compute(core, state, product, &a, &b, &c, bias, is_hf32):
        return 1
    _pipes.complete_work(core, CUBE_PIPE, cycles, product.latency, 2 * product.m * product.n * product.k)
    if product.unit_flag == FLIPS_FLAG:
        _unit_flags.flip(core, state, CUBE_PIPE, &c.pointer, &c.runs, cycles)
    return 0

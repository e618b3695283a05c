"""The 3D load, which cuts a window out of the im2col matrix of a [C1, H, W, c0] image in L1."""
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy, memset

from ascend_sim.engine cimport _pipes
from ascend_sim.engine._state cimport (
    L0A, L0B, L1, READS, VECTOR_LOAD, fail, has_pipe, host_scratch, open_memory, repeated, require,
)
from ascend_sim.engine.checker cimport _local_races, _uninitialised
from ascend_sim.engine.cube cimport _layouts, _moves, _transfers, _views
from ascend_sim.engine.cube._conversions cimport Matrices
from ascend_sim.engine.cube._descriptors cimport (
    DENSE_PITCH, FRACTAL_BYTES, FRACTAL_ROWS, PITCH_IN_REGISTER, UNTILED, Move, Shape, View, Window,
)
from ascend_sim.engine.cube._registers cimport CubeState, Register, Setting, check_set, state_of
from ascend_sim.engine.cube._transfers cimport Region, room_for
from ascend_sim.engine.cube._views cimport next_run, round_up
from ascend_sim.isa._csrc cimport __builtin_ctz
from ascend_sim.isa._rules cimport BLOCK_BYTES
from ascend_sim.timing._events cimport CALL_ISSUE, MTE1

# A window, with what the registers add to it.
cdef struct Load:
    const Window* window
    int64_t depth           # elements in a block
    int64_t width, height, left, top, output_width, first_row
    int64_t rows, columns   # of one repeat
    int64_t row_step, column_step, boundary
    uint64_t pad_value
    uint8_t pad_shadow

# The bytes of L1 that have been read since the last gap.
cdef struct Reading:
    const Region* image
    int64_t start, end


cdef int prepare(Core* core, const CubeState* state, Load* load, Shape* shape) noexcept nogil:
    cdef const Window* window = load.window
    cdef const int64_t* image = &state.registers[window.image_register].values[0]
    cdef const Setting* repeat = &state.registers[<int>Register.WINDOW_REPEAT]
    cdef int64_t times = repeat.values[1] if repeat.is_set and not window.jump else 1
    if check_set(core, state, window.image_register):
        return 1
    load.depth = 8 * BLOCK_BYTES // window.bits
    load.width, load.height, load.left, load.top = image[0], image[1], image[2], image[4]
    load.rows, load.columns = window.rows, round_up(window.columns, load.depth)
    load.boundary = state.registers[<int>Register.BOUNDARY].values[0] * (BLOCK_BYTES if window.jump else 1)
    shape[0] = Shape(min(times, load.width, load.height, load.rows, load.columns, 1), load.rows, load.columns)
    if not shape.batches:
        return 0
    if times > 1 and repeat.values[2]:
        shape.columns, load.column_step = times * load.columns, repeat.values[0] * window.repeat_columns
    elif times > 1:
        load.rows, load.row_step = round_up(load.rows, FRACTAL_ROWS), repeat.values[0] * FRACTAL_ROWS
        shape.rows = times * load.rows
    cdef int64_t padded_width = load.width + image[2] + image[3]
    cdef int64_t reach = window.dilations[0] * (window.filter[0] - 1) + 1
    if require(core, "the dilated filter's width", reach, 1, padded_width):
        return 1
    load.output_width, load.first_row = (padded_width - reach) // max(window.strides[0], 1) + 1, window.first_row
    cdef int64_t across = window.corner[0] + load.left, down = window.corner[1] + load.top
    if window.jump:
        if min(across, down) < 0 or across % window.strides[0] or down % window.strides[1]:
            return fail(core, "window-corner", -1, window.corner[0], window.corner[1])
        load.first_row = down // window.strides[1] * load.output_width + across // window.strides[0]
    return 0


cdef View destination(const Load* load, const Shape* shape, int64_t pitch) noexcept nogil:
    """The view of the window as an operand. Strides count fractals until the end."""
    cdef const Window* window = load.window
    cdef int64_t depth = load.depth, down = 1, across = 1, fractal = FRACTAL_ROWS * depth
    cdef int shift = __builtin_ctz(depth)
    if window.jump:
        down = across = window.jump
    elif not window.is_nz and window.is_transposed:
        down = round_up(shape.rows, max(depth, FRACTAL_ROWS)) // depth
    elif not window.is_nz:
        down = shape.columns // depth
    elif pitch == DENSE_PITCH:
        across = round_up(shape.columns if window.is_transposed else shape.rows, FRACTAL_ROWS) // FRACTAL_ROWS
    else:
        across = pitch
    if window.is_transposed:
        return View(window.bits, 0, 0, shift, across * fractal, 1, 4, down * fractal, depth)
    return View(window.bits, 0, 0, 4, down * fractal, depth, shift, across * fractal, 1)


cdef double cycles_of(const Load* load, const Shape* shape) noexcept nogil:
    """A fractal costs more if the filter slides over several rows of the image for it."""
    cdef const Window* window = load.window
    cdef int64_t fractal, first, spanned
    cdef double cycles = 0
    for fractal in range(round_up(shape.rows, FRACTAL_ROWS) // FRACTAL_ROWS):
        first = row_of(load, fractal * FRACTAL_ROWS) % load.output_width
        spanned = (first + min(<int64_t>FRACTAL_ROWS, shape.rows - fractal * FRACTAL_ROWS) - 1) // load.output_width + 1
        cycles += min(window.fractal_cycles + (spanned if spanned > 1 else 0), window.max_fractal_cycles)
    return window.start_cycles + cycles * (shape.columns // load.depth)


cdef inline int64_t row_of(const Load* load, int64_t row) noexcept nogil:
    return load.first_row + row // load.rows * load.row_step + row % load.rows


cdef bint is_plain(const Load* load, const Shape* shape) noexcept nogil:
    """Whether the window is part of an Nz matrix: a 1 x 1 filter over every pixel, with nothing to pad."""
    cdef const Window* window = load.window
    return (window.filter[0] == window.filter[1] == window.strides[0] == window.strides[1] == 1
            and load.output_width == load.width and not (load.top or load.boundary)
            and shape.rows == load.rows and load.first_row + shape.rows <= load.width * load.height
            and shape.columns == load.columns
            and window.first_column + shape.columns <= window.channels - window.channels % load.depth)


cdef int flush(Core* core, Reading* reading) noexcept nogil:
    return core.settings.check and _local_races.check(
        core, MTE1, VECTOR_LOAD, reading.start, reading.end - reading.start)


cdef const uint8_t* read(Core* core, const Load* load, Reading* reading, int64_t offset, int64_t size) noexcept nogil:
    """Check some bytes of the image, and return them. NULL is a fault."""
    cdef int64_t address = reading.image.pointer.address + offset, base = core.memories[<int>L1].start
    if load.boundary and address - base >= load.boundary:
        address = base + (address - base) % load.boundary
        if require(core, "address in L1", address + size - base, 0, core.memories[<int>L1].end - base):
            return NULL
        open_memory(core, L1, address + size)
    elif _transfers.check_inside(core, reading.image, address, size, False):
        return NULL
    if address != reading.end:
        if flush(core, reading):
            return NULL
        reading.start = address
    reading.end = address + size
    return core.ub + address


cdef int gather_column(Core* core, const Load* load, Reading* reading, const Matrices* to, const Shape* shape,
                       int64_t at, int64_t* count) noexcept nogil:
    """Fill the columns from `at` that come from one tap of the filter, and say how many they are.

    Channels that do not fill a block come after those that do, packed tap after tap.
    """
    cdef const Window* window = load.window
    cdef int64_t taps = window.filter[0] * window.filter[1], rest = window.channels % load.depth
    cdef int64_t column = window.first_column + at // load.columns * load.column_step + at % load.columns
    cdef int64_t group = min(column // load.depth // taps, window.channels // load.depth)
    cdef bint is_rest = group == window.channels // load.depth
    count[0] = rest if is_rest and rest else load.depth
    cdef int64_t tap = (column - group * taps * load.depth) // count[0], size = count[0] * window.bits // 8
    cdef int64_t plane = group * load.height * load.width * BLOCK_BYTES, row, pixel, h, w, place
    cdef uint64_t[4] padding = [load.pad_value, load.pad_value, load.pad_value, load.pad_value]
    cdef const uint8_t* source
    if is_rest and (not rest or tap >= taps):  # past the matrix's last column
        return 0
    for row in range(shape.rows):
        pixel, place = row_of(load, row), _views.byte_at(&to.view, 0, row, at)
        h = pixel // load.output_width * window.strides[1] - load.top + tap // window.filter[0] * window.dilations[1]
        w = pixel % load.output_width * window.strides[0] - load.left + tap % window.filter[0] * window.dilations[0]
        if not (0 <= h < load.height and 0 <= w < load.width):
            memcpy(to.data + place, padding, size)
            if to.shadow != NULL:
                memset(to.shadow + place, load.pad_shadow, size)
            continue
        source = read(core, load, reading, plane + (h * load.width + w) * size, size)
        if source == NULL:
            return 1
        memcpy(to.data + place, source, size)
        if to.shadow != NULL:
            memcpy(to.shadow + place, source + core.shadow, size)
    return 0


cdef int move_values(Core* core, const CubeState* state, Load* load, const Move* move, Region* dst,
                     const Region* src) noexcept nogil:
    cdef const Setting* padding = &state.registers[<int>Register.PAD_VALUE]
    cdef int64_t size = move.shape.rows * move.shape.columns * move.dst.bits // 8, at = 0, count = 0
    cdef uint8_t* room = <uint8_t*>host_scratch(core, room_for(dst) + 2 * size)
    if room == NULL:
        return 1
    cdef Matrices values = Matrices(room + room_for(dst), NULL, _views.dense(move.dst.bits, &move.shape))
    cdef Reading reading = Reading(src, src.pointer.address, src.pointer.address)
    load.pad_value, load.pad_shadow = repeated(padding.scalar, max(move.dst.bits // 8, 1)), 0
    memset(values.data, 0, 2 * size)
    if core.settings.check:
        values.shadow = values.data + size
        if not padding.is_set:
            load.pad_shadow = _uninitialised.origin(core, "pad-register", core.block.site, -1)
    while at < move.shape.columns:
        if gather_column(core, load, &reading, &values, &move.shape, at, &count):
            return 1
        at += count
    if values.shadow != NULL and _uninitialised.first_invalid(values.shadow, size) < 0:
        values.shadow = NULL
    if flush(core, &reading) or _transfers.deliver(core, move, dst, &values, 0, room):
        return 1
    while core.settings.check and next_run(&dst.runs):
        _layouts.forget(core, dst.pointer.address + dst.runs.offset, round_up(dst.runs.length, BLOCK_BYTES))
    return 0


cdef int load_window(Core* core, const Instruction* instruction) noexcept nogil:
    if not has_pipe(core, MTE1):
        return _pipes.lacks(core, MTE1)
    cdef CubeState* state = state_of(core)
    cdef Region dst, src
    cdef Load load
    cdef Move move
    memset(&move, 0, sizeof(Move))
    memset(&load, 0, sizeof(Load))
    load.window = <const Window*>instruction.args[0]
    if (state == NULL or _transfers.resolve(core, &instruction.memory[0], 1 << L0A | 1 << L0B, &dst)
            or _transfers.resolve(core, &instruction.memory[1], 1 << L1, &src)
            or prepare(core, state, &load, &move.shape)):
        return 1
    if not move.shape.batches:
        core.block.issues[CALL_ISSUE] += 1
        return 0
    cdef int64_t pitch = load.window.pitch, plane = load.width * load.height * load.depth
    if pitch == PITCH_IN_REGISTER:
        if check_set(core, state, Register.WINDOW_REPEAT):
            return 1
        pitch = state.registers[<int>Register.WINDOW_REPEAT].values[3]
    move.dst, move.padded = destination(&load, &move.shape, pitch), move.shape
    move.pipe, move.dst_alignment, move.src_alignment = MTE1, FRACTAL_BYTES, BLOCK_BYTES
    move.cycles, move.latency = cycles_of(&load, &move.shape), load.window.latency
    if is_plain(&load, &move.shape):
        move.src = View(move.dst.bits, load.window.first_column // load.depth * plane + load.first_row * load.depth, 0,
                        UNTILED, 0, load.depth, __builtin_ctz(load.depth), plane, 1)
        return _moves.run(core, state, &move, &dst, &src, NULL, 0)
    if src.pointer.address % BLOCK_BYTES:
        return fail(core, "misaligned", src.pointer.buffer, src.pointer.address - src.pointer.low, BLOCK_BYTES)
    if _transfers.cover(core, &dst, &move.dst, &move.shape, FRACTAL_BYTES, True):
        return 1
    _pipes.begin(core, MTE1)
    _pipes.use(core, src.pointer.buffer, READS)
    if core.settings.values and move_values(core, state, &load, &move, &dst, &src):
        return 1
    _pipes.complete_work(core, MTE1, move.cycles, move.latency, 0)
    return 0

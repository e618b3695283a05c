"""The general move, which carries out Nd2Nz, Fill, the 2D loads, Fixpipe and the copies between local memories."""
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memset

from ascend_sim.engine cimport _buffers, _copies, _peers, _pipes
from ascend_sim.engine._state cimport (
    FB, L0A, L0B, L1, UB, fail, fail_with, has_pipe, host_scratch, is_global, memory_of, owns, warn,
)
from ascend_sim.engine.cube cimport _conversions, _layouts, _transfers, _unit_flags, _views
from ascend_sim.engine.cube._conversions cimport Extras, Matrices
from ascend_sim.engine.cube._descriptors cimport FRACTAL_ROWS, UNTILED, Conversion, Scaling, Shape, View
from ascend_sim.engine.cube._registers cimport Register, Setting, Unit, check_set, state_of
from ascend_sim.engine.cube._transfers cimport access, cover, room_for
from ascend_sim.engine.cube._unit_flags cimport FLIPS_FLAG
from ascend_sim.engine.cube._views cimport Runs, next_bursts, next_run
from ascend_sim.engine.vector cimport _vector_functions
from ascend_sim.isa._rules cimport BLOCK_BYTES
from ascend_sim.timing._events cimport CALL_ISSUE, CUBE_PIPE, VECTOR_PIPE, Event

cdef enum:
    STAGES = 4  # a conversion's source and result, and their shadows


cdef inline void keep_in_order(Core* core, int pipe) noexcept nogil:
    """Order the pipe's work up to this instruction before its later work, at no cost in time."""
    core.block.pipes[pipe].clock.known[pipe] = core.block.tick


cdef int read_extra(Core* core, Region* region, int pipe, const View* view, const Shape* shape,
                    Matrices* found) noexcept nogil:
    if cover(core, region, view, shape, BLOCK_BYTES, False) or access(core, region, pipe, False):
        return 1
    found[0] = _transfers.fetch(core, region, view, NULL)
    return 0


cdef int find_extras(Core* core, const CubeState* state, const Move* move, Region* scales,
                     Extras* extras) noexcept nogil:
    cdef const Conversion* conversion = &move.conversion
    cdef const Setting* addend = &state.registers[<int>Register.ELEMENTWISE]
    cdef Shape shape = Shape(move.shape.batches if conversion.scales_by_batch else 1, 1, move.shape.columns)
    cdef View view = _views.dense(conversion.scale_bits, &shape)
    cdef Matrices words
    cdef Region other
    memset(extras, 0, sizeof(Extras))
    extras.words, extras.clip = <const uint8_t*>&conversion.word, state.registers[<int>Register.CLIP].scalar
    if scales != NULL:
        view.start = conversion.first_column
        if read_extra(core, scales, move.pipe, &view, &shape, &words):
            return 1
        extras.word_stride, extras.batch_words = view.bits // 8, shape.columns * conversion.scales_by_batch
        extras.words = words.data + extras.word_stride * view.start
        extras.word_shadow = words.shadow + extras.word_stride * view.start if words.shadow != NULL else NULL
        if memory_of(core, &scales.pointer) == L1:  # the header copies them to FB, so results may overwrite them
            keep_in_order(core, move.pipe)
            _pipes.begin(core, move.pipe)
    if conversion.elementwise:
        other, shape.rows = _transfers.region_at(&addend.pointer), move.shape.rows
        view = View(16, 0, 0, UNTILED, 0, FRACTAL_ROWS, 4, addend.values[0] * FRACTAL_ROWS, 1)
        if read_extra(core, &other, move.pipe, &view, &shape, &extras.elementwise):
            return 1
    if core.settings.check and conversion.scaling != Scaling.UNSCALED:
        _conversions.check_scales(core, conversion, extras, shape.batches * shape.columns)
    return 0


cdef Matrices converted(Core* core, const Move* move, const Matrices* src, const Extras* extras, uint8_t* room,
                        int64_t stage) noexcept nogil:
    cdef Matrices before = Matrices(room, NULL, _views.dense(move.src.bits, &move.shape))
    cdef Matrices after = Matrices(room + stage, NULL, _views.dense(move.dst.bits, &move.shape))
    _views.copy(before.data, &before.view, src.data, &src.view, &move.shape)
    if src.shadow != NULL:
        before.shadow = room + 2 * stage
        _views.copy(before.shadow, &before.view, src.shadow, &src.view, &move.shape)
    if src.shadow != NULL or extras.word_shadow != NULL or extras.elementwise.shadow != NULL:
        after.shadow = room + 3 * stage
    _conversions.convert(core, &move.conversion, extras, &after, &before, &move.shape)
    return after


cdef int move_values(Core* core, const CubeState* state, const Move* move, Region* dst, Region* src, Region* scales,
                     uint64_t filler) noexcept nogil:
    cdef int64_t stage = 4 * move.shape.batches * move.shape.rows * move.shape.columns * move.conversion.converts
    cdef int64_t src_room = room_for(src) if not move.is_fill and is_global(core, &src.pointer) else 0
    cdef uint8_t* room = <uint8_t*>host_scratch(core, src_room + room_for(dst) + STAGES * stage)
    cdef Matrices values = Matrices(NULL, NULL, move.src)
    cdef Extras extras
    if room == NULL:
        return 1
    if not move.is_fill:
        values = _transfers.fetch(core, src, &move.src, room)
    if move.conversion.converts:
        if find_extras(core, state, move, scales, &extras):
            return 1
        values = converted(core, move, &values, &extras, room + src_room + room_for(dst), stage)
    return _transfers.deliver(core, move, dst, &values, filler, room + src_room)


cdef void note_layout(Core* core, CubeState* state, const Move* move, Region* dst, const Region* src) noexcept nogil:
    cdef int memory = memory_of(core, &dst.pointer)
    if move.side_memory or memory not in (L1, L0A, L0B):
        return
    cdef Core* owner = _peers.owner_of(core, memory, 0)
    while next_run(&dst.runs):
        _layouts.forget(owner, dst.pointer.address + dst.runs.offset, dst.runs.length)
    if move.makes_fractals and owner == core:
        _layouts.tag(core, state, move, dst.pointer.address)
    elif not move.is_fill and memory_of(core, &src.pointer) == L1:
        _layouts.carry(core, state, move, dst.pointer.address, src.pointer.address)


cdef void note_drained(Core* core, const CubeState* state, const Move* move, const Region* src,
                       Runs* fractals) noexcept nogil:
    """Check Fixpipe's pitch against that of the Mmad, whose result now counts as read."""
    cdef Unit* unit = _unit_flags.unit_at(core, state, src.pointer.address)
    cdef int64_t pitch = move.src.column_tile // FRACTAL_ROWS
    if unit.pitch and unit.pitch != pitch and move.drained.columns > FRACTAL_ROWS:
        fail(core, "result-layout", src.pointer.buffer, pitch, unit.pitch)
        fail_with(core, unit.site)
        warn(core)
    while next_run(fractals):
        unit = _unit_flags.unit_at(core, state, src.pointer.address + fractals.offset)
        while unit <= _unit_flags.unit_at(core, state, src.pointer.address + fractals.offset + fractals.length - 1):
            unit.is_unread, unit = False, unit + 1


cdef void record(Core* core, const Move* move, Region* dst, Region* src) noexcept nogil:
    cdef Region* outside = dst if is_global(core, &dst.pointer) else NULL
    if not move.is_fill and is_global(core, &src.pointer):
        outside = src
    if outside == NULL:
        _pipes.complete_work(core, move.pipe, move.cycles, move.latency, 0)
        return
    cdef Runs* runs = &outside.runs
    next_bursts(runs)
    outside.pointer.address += runs.low
    cdef Event* event = _copies.record_transfer(core, move.pipe, &outside.pointer, runs.length, runs.stride,
                                                runs.bytes // runs.length)
    event.cycles, event.is_cube = move.cycles, True


cdef int run(Core* core, CubeState* state, const Move* move, Region* dst, Region* src, Region* scales,
             uint64_t filler) noexcept nogil:
    cdef int memory = memory_of(core, &dst.pointer)
    cdef View whole = move.src
    cdef Runs fractals
    if not move.shape.batches * move.shape.rows * move.shape.columns:
        core.block.issues[CALL_ISSUE] += 1
        return 0
    if move.side_memory:
        _views.find_runs(&dst.runs, &move.dst, &move.padded)
        if _transfers.side_pointer(core, &dst.pointer, move.side_memory, move.side_ratio, dst.runs.high):
            return 1
    elif cover(core, dst, &move.dst, &move.padded, move.dst_alignment, True):
        return 1
    if move.makes_fractals:  # kernels round the rows up to whole fractals, and never use the extra ones
        src.spare = (FRACTAL_ROWS - 1) * max(move.src.row, move.src.column) * move.src.bits // 8
    if not move.is_fill and cover(core, src, &move.src, &move.shape, move.src_alignment, False):
        return 1
    if not is_global(core, &dst.pointer) and _peers.owner_of(core, memory, move.sub_block) == NULL:
        return 1
    if move.waits_for_pipe:
        core.block.issues[CALL_ISSUE] += 1
        _pipes.barrier(core, move.pipe)
    whole.start = 0
    _views.find_runs(&fractals, &whole, &move.drained)
    if move.unit_flag and _unit_flags.wait(core, state, move.pipe, &src.pointer, &fractals, move.cycles):
        return 1

    if move.pipe == VECTOR_PIPE:
        _vector_functions.enter(core)
    else:
        _pipes.begin(core, move.pipe)
    if memory == FB:  # the vendor's samples put no barrier between a copy of scales and the Fixpipes around it
        keep_in_order(core, move.pipe)
    if not move.is_fill and access(core, src, move.pipe, False):
        return 1
    if (is_global(core, &dst.pointer) or not core.settings.values) and access(core, dst, move.pipe, True):
        return 1
    if core.settings.check and move.drained.batches:
        note_drained(core, state, move, src, &fractals)
    if core.settings.values and move_values(core, state, move, dst, src, scales, filler):
        return 1
    if core.settings.check:
        note_layout(core, state, move, dst, src)
    record(core, move, dst, src)
    if move.unit_flag == FLIPS_FLAG:
        _unit_flags.flip(core, state, move.pipe, &src.pointer, &fractals, move.cycles)
    return 0


cdef int apply_registers(Core* core, const CubeState* state, Move* move, Region* scales) noexcept nogil:
    """Complete a copy out of L0C from the registers that Fixpipe would set itself."""
    cdef const Setting* registers = &state.registers[0]
    cdef const int64_t* matrices = &registers[<int>Register.NZ2ND].values[0]
    cdef Conversion* conversion = &move.conversion
    if ((move.uses_nz2nd and check_set(core, state, Register.NZ2ND))
            or (conversion.scaling == Scaling.ONE_SCALE and check_set(core, state, Register.QUANT_WORD))
            or (conversion.clips and check_set(core, state, Register.CLIP))):
        return 1
    if conversion.scaling == Scaling.COLUMN_SCALES and not registers[<int>Register.QUANT_WORDS].is_set:
        return fail(core, "tensor-register-unset", -1, Register.QUANT_WORDS)
    if conversion.elementwise and not registers[<int>Register.ELEMENTWISE].is_set:
        return fail(core, "tensor-register-unset", -1, Register.ELEMENTWISE)
    conversion.word = registers[<int>Register.QUANT_WORD].scalar
    scales[0] = _transfers.region_at(&registers[<int>Register.QUANT_WORDS].pointer)
    if move.uses_nz2nd:
        move.shape.batches = move.padded.batches = move.drained.batches = matrices[0]
        move.src.batch, move.dst.batch, move.cycles = matrices[1], matrices[2], move.cycles * matrices[0]
    return 0


cdef int move(Core* core, const Instruction* instruction) noexcept nogil:
    """The operands are the destination, the source and perhaps scales. The core that has the source does the work."""
    cdef Move own = (<const Move*>instruction.args[0])[0]
    cdef Region dst, src, scales
    cdef bint has_scales = own.conversion.scaling == Scaling.COLUMN_SCALES
    if (_transfers.resolve(core, &instruction.memory[0], _buffers.ANYWHERE, &dst)
            or _transfers.resolve(core, &instruction.memory[not own.is_fill], _buffers.ANYWHERE, &src)):
        return 1
    cdef int memory = memory_of(core, &dst.pointer if is_global(core, &src.pointer) else &src.pointer)
    if not (owns(core, memory) and has_pipe(core, own.pipe)):
        return _pipes.lacks(core, VECTOR_PIPE if memory == UB else CUBE_PIPE)
    cdef CubeState* state = state_of(core)
    if state == NULL or (own.uses_registers and apply_registers(core, state, &own, &scales)):
        return 1
    if has_scales and not own.uses_registers and _transfers.resolve(
            core, &instruction.memory[2], 1 << L1 | 1 << UB, &scales):
        return 1
    return run(core, state, &own, &dst, &src, &scales if has_scales else NULL, instruction.scalar)

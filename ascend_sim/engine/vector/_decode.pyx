"""Decodes an instruction into ops, and rejects what the chip lacks.

Most instructions are one op. What the vendor's headers do in software (merging, two-register types) becomes a short
sequence of ops, so its cycles and checks need no code of their own.
"""
from libc.stdint cimport INT32_MAX, INT32_MIN, int64_t, uint16_t
from libc.string cimport memset

from ascend_sim.engine._state cimport FIRST_TEMPORARY, SCALAR, VECTOR_MASK, ZEROS, fail, repeated, require
from ascend_sim.isa._csrc cimport (
    ASIM_DTYPES, ASIM_FIRST_REGISTER, ASIM_FLUSH, ASIM_KEEP_SUBNORMALS, ASIM_MERGING, ASIM_PAIR, ASIM_PART_AT,
    ASIM_REGISTERS, ASIM_ROUND_AT, ASIM_UINT16, ASIM_UINT32, ASIM_WITH_AR,
)
from ascend_sim.isa._rules cimport CAST_OPCODE, REGISTER_BYTES, Form, Machine, Source, Trait, has, rule_at

cdef enum:
    SOURCE_COUNT = 8

cdef struct Expansion:
    Op* ops
    int count, next_register, site


cdef const Rule* reject(Core* core, const char* code, const Instruction* instruction) noexcept nogil:
    fail(core, code, -1, instruction.level << 16 | instruction.opcode, instruction.dtype, instruction.dst_dtype,
         instruction.round if code[0] == b"r" else instruction.part)
    return NULL


cdef const Rule* legal_rule(Core* core, const Instruction* instruction) noexcept nogil:
    cdef const Machine* machine = core.machine
    if (require(core, "opcode", instruction.opcode, 0, machine.opcodes - 1)
            or require(core, "dtype", max(instruction.dtype, instruction.dst_dtype), 0, ASIM_DTYPES - 1)
            or require(core, "saturation mode", instruction.saturation, -1, 1)):
        return NULL
    cdef const Rule* rule = rule_at(machine, instruction.level, instruction.opcode, instruction.dtype)
    if instruction.opcode == CAST_OPCODE:
        rule = &machine.casts[instruction.level - 1][instruction.dtype][instruction.dst_dtype]
    if rule.form == Form.ILLEGAL:
        return reject(core, "unsupported", instruction)
    if rule.rounds and (instruction.round > 7 or not rule.rounds >> instruction.round & 1):
        return reject(core, "round-mode", instruction)
    if rule.parts and not 0 <= instruction.part < rule.parts:
        return reject(core, "layout", instruction)
    if instruction.flags & ASIM_MERGING and (not has(rule, Trait.MERGES) or (rule.parts and instruction.part)
                                             and has(rule, Trait.HAS_LAYOUT)):
        return reject(core, "merge-mode", instruction)
    return rule


cdef inline void start_op(Op* op, const Rule* rule, int site) noexcept nogil:
    memset(op, 0, sizeof(Op))
    op.rule, op.site, op.mode, op.overflow = rule, site, rule.mode, rule.overflow
    op.span, op.alignment, op.block_stride = rule.span, rule.alignment, 1


cdef Op step_op(const Core* core, Step step, int width, int site) noexcept nogil:
    cdef Op op
    start_op(&op, core.machine.steps[<int>step][width], site)
    return op


cdef Op op_for(const Rule* rule, const Instruction* instruction) noexcept nogil:
    cdef Op op
    fill_op(&op, rule, instruction)
    return op


cdef inline void fill_op(Op* op, const Rule* rule, const Instruction* instruction) noexcept nogil:
    start_op(op, rule, instruction.site)
    op.scalar = repeated(instruction.scalar, rule.width)
    if rule.rounds:
        op.mode |= instruction.round << ASIM_ROUND_AT
    if rule.parts:
        op.mode |= instruction.part << ASIM_PART_AT
    if has(rule, Trait.HAS_LAYOUT) and rule.in_width < rule.width:
        op.shift = instruction.part * rule.in_width
    if has(rule, Trait.HAS_SATURATION):
        op.overflow += instruction.saturation + 1
    if instruction.flags & ASIM_KEEP_SUBNORMALS:
        op.mode &= ~ASIM_FLUSH


cdef void assign_sources(Op* op, const int* registers) noexcept nogil:
    """`registers` is indexed by Source. A mask that is an operand does not also zero the result."""
    cdef const Rule* rule = op.rule
    op.a, op.b, op.c = registers[rule.sources[0]], registers[rule.sources[1]], registers[rule.sources[2]]
    op.dst = registers[<int>Source.DST]
    if rule.sources[2] != Source.MASK and not has(rule, Trait.IGNORES_MASK):
        op.mask = registers[<int>Source.MASK]


cdef inline Op* next_op(Expansion* out) noexcept nogil:
    out.count += 1
    return &out.ops[out.count - 1]


cdef int temporary(Expansion* out) noexcept nogil:
    """Allocate two adjacent registers, which are valid until the next instruction."""
    out.next_register += 2
    return out.next_register - 2


cdef Op* emit_step(const Core* core, Expansion* out, Step step, int width, int dst, int dst2, int a,
                   int b) noexcept nogil:
    cdef Op* op = next_op(out)
    start_op(op, core.machine.steps[<int>step][width], out.site)
    op.dst, op.dst2, op.a, op.b = dst, dst2, a, b
    return op


cdef Op* emit(Expansion* out, const Rule* rule, const Instruction* instruction, const int* registers,
              int dst2) noexcept nogil:
    """`count` is lanes for a mask, bytes for an unaligned access, and the width of an index."""
    cdef Op* op = next_op(out)
    fill_op(op, rule, instruction)
    assign_sources(op, registers)
    op.dst2, op.count, op.with_ar = dst2, instruction.count, instruction.flags & ASIM_WITH_AR
    op.offset, op.pointer = instruction.memory[0].offset, max(instruction.memory[0].handle, 0)
    if rule.form == Form.SET_MASK:
        op.scalar = instruction.scalar or 1
    elif rule.form == Form.LOAD or rule.form == Form.STORE:
        op.block_stride = instruction.memory[0].block_stride if instruction.memory[0].block_stride >= 0 else 1
        op.exact = instruction.memory[0].block_stride >= 0
    elif rule.form == Form.LOAD_UNALIGN:
        op.exact = True
    elif rule.form == Form.STORE_UNALIGN and has(rule, Trait.PACKED_BITS):
        op.count = rule.span
    elif rule.form == Form.GATHER or rule.form == Form.SCATTER:
        op.count, op.block_stride = min(instruction.count, rule.width), rule.out_width
    elif rule.form == Form.GATHER_BLOCKS:
        op.count = 4
    return op


cdef int halves_of(const Core* core, Expansion* out, int operand, int word) noexcept nogil:
    """Interleave a two-register operand into memory order. A one-register operand gets each lane in a low word."""
    cdef int first = operand & ~ASIM_PAIR, result = temporary(out)
    emit_step(core, out, Step.ZIP, word, result, result + 1, first, first + 1 if operand & ASIM_PAIR else first)
    return result


cdef void expand_pair(const Core* core, const Rule* rule, const Instruction* instruction, int* registers,
                      Expansion* out) noexcept nogil:
    """Put the operands in memory order, do the one-register instruction on each half, and split the result."""
    cdef int word = rule.width // 2, dst = registers[<int>Source.DST], source, half, first, part
    cdef bint reads_dst = rule.sources[0] == Source.DST or rule.sources[2] == Source.DST
    cdef bint unaligned = Form.LOAD_UNALIGN_PRE <= rule.form <= Form.STORE_UNALIGN_POST
    cdef int[<int>SOURCE_COUNT] operands
    cdef Op* op
    cdef int64_t size = 2 * REGISTER_BYTES
    if rule.form == Form.STORE_UNALIGN or (unaligned and instruction.count > 0):
        size = instruction.count
    cdef int first_read = Source.DST if reads_dst else Source.SRC0, last_read = Source.SRC1
    for source in range(first_read, last_read + 1):
        if registers[source] != ZEROS:
            registers[source] = halves_of(core, out, registers[source], word)
    if dst != ZEROS and not reads_dst:
        registers[<int>Source.DST] = temporary(out)
    if registers[<int>Source.MASK] != ZEROS:
        first = temporary(out)
        for half in range(2):
            op = emit_step(core, out, Step.HALF_MASK, 1, first + half, ZEROS, registers[<int>Source.MASK], ZEROS)
            op.mode |= half << ASIM_PART_AT
        registers[<int>Source.MASK] = first

    for half in range(2):
        for source in range(SOURCE_COUNT):
            operands[source] = registers[source] + (half if registers[source] >= FIRST_TEMPORARY
                                                    and source != Source.SRC2 else 0)
        op = emit(out, rule, instruction, operands, instruction.dst2)
        if rule.form == Form.REDUCE:
            op.b, op.c = op.a + 1, op.mask + 1 if op.mask != ZEROS else ZEROS
            break
        if rule.form == Form.STORE or unaligned:
            op.offset += half * min(size, REGISTER_BYTES)  # where the first half left the stream
            op.count = max(0, min(REGISTER_BYTES, size - half * REGISTER_BYTES))
            op.exact = op.exact and not half
        if has(rule, Trait.COUNTS_UP) and half != instruction.part:
            op.scalar += REGISTER_BYTES // rule.width
    if dst != ZEROS:
        first = registers[<int>Source.DST]
        part = dst & ~ASIM_PAIR
        emit_step(core, out, Step.UNZIP, 1 if has(rule, Trait.GIVES_PREDICATE) else word, part,
                  part + 1 if dst & ASIM_PAIR else ZEROS, first, ZEROS if rule.form == Form.REDUCE else first + 1)


cdef void expand_by_word(const Rule* rule, const Instruction* instruction, const int* registers, int word,
                         Expansion* out) noexcept nogil:
    cdef int[<int>SOURCE_COUNT] operands
    cdef int half, source, dst2
    cdef Op* op
    for half in range(2):
        for source in range(SOURCE_COUNT):
            operands[source] = (registers[source] & ~ASIM_PAIR) + (half if registers[source] & ASIM_PAIR else 0)
        dst2 = (instruction.dst2 & ~ASIM_PAIR) + (half if instruction.dst2 & ASIM_PAIR else 0)
        op = emit(out, rule, instruction, operands, dst2)
        op.scalar = repeated(instruction.scalar >> 8 * word * half, word)


cdef int check_operands(Core* core, const Instruction* instruction) noexcept nogil:
    cdef uint16_t[6] operands = [instruction.dst, instruction.dst2, instruction.mask, instruction.src[0],
                                 instruction.src[1], instruction.src[2]]
    cdef uint16_t operand
    for operand in operands:
        if operand != ZEROS and require(core, "register number", operand & ~ASIM_PAIR, ASIM_FIRST_REGISTER,
                                        ASIM_REGISTERS - 2):
            return 1
    return (require(core, "count", instruction.count, INT32_MIN, INT32_MAX)
            or require(core, "block stride", instruction.memory[0].block_stride, -1, 0xFFFF))


cdef int decode(Core* core, const Instruction* instruction, Op* ops) noexcept nogil:
    cdef Expansion out = Expansion(ops, 0, FIRST_TEMPORARY, instruction.site)
    cdef int[<int>SOURCE_COUNT] registers = [ZEROS, instruction.dst, instruction.src[0], instruction.src[1],
                                             instruction.src[2], instruction.mask, SCALAR, VECTOR_MASK]
    cdef bint paired = (instruction.dst | instruction.src[0] | instruction.src[1]) & ASIM_PAIR
    cdef bint merging = instruction.flags & ASIM_MERGING
    cdef Instruction as_words
    cdef const Rule* rule
    cdef int word = 0, dst = instruction.dst, half
    cdef Op* op
    if check_operands(core, instruction):
        return -1
    if paired:
        as_words = instruction[0]
    if paired and instruction.dtype < ASIM_DTYPES and instruction.opcode < core.machine.opcodes:
        word = 2 if core.machine.bits[instruction.dtype] == 32 and instruction.opcode != CAST_OPCODE else 4
        as_words.dtype = ASIM_UINT16 if word == 2 else ASIM_UINT32
        if not has(rule_at(core.machine, instruction.level, instruction.opcode, as_words.dtype), Trait.BY_WORD):
            as_words.dtype = instruction.dtype
    if paired and instruction.opcode == CAST_OPCODE:
        as_words.part = 0  # lanes go one to one
    rule = legal_rule(core, &as_words) if paired else legal_rule(core, instruction)
    if rule == NULL:
        return -1
    if paired and not has(rule, Trait.BY_WORD) and (rule.width != 2 * word or rule.to_memory != NULL):
        reject(core, "two-registers", instruction)
        return -1
    if rule.form == Form.STORE_UNALIGN and require(
            core, "number of bytes", instruction.count, 0, REGISTER_BYTES * (2 if paired else 1)):
        return -1

    if merging or (has(rule, Trait.GIVES_REAL) and not paired):
        registers[<int>Source.DST] = temporary(&out) | dst & ASIM_PAIR
    cdef int result = registers[<int>Source.DST] & ~ASIM_PAIR
    if not paired:
        if rule.width == 8 and instruction.count == 4 and rule.form in (Form.GATHER, Form.SCATTER):
            registers[<int>Source.SRC1] = halves_of(core, &out, instruction.src[1], 4)
        emit(&out, rule, instruction, registers, instruction.dst2)
        if has(rule, Trait.GIVES_REAL):
            emit_step(core, &out, Step.UNZIP, rule.width // 2, dst, ZEROS, result, ZEROS)
    elif has(rule, Trait.BY_WORD):
        expand_by_word(rule, &as_words, registers, word, &out)
    elif rule.form == Form.LOAD:
        op = emit_step(core, &out, Step.LOAD_PAIR, word, result, result + 1, ZEROS, ZEROS)
        op.offset, op.pointer = instruction.memory[0].offset, max(instruction.memory[0].handle, 0)
    else:
        expand_pair(core, rule, &as_words, registers, &out)

    for half in range((2 if dst & ASIM_PAIR else 1) if merging else 0):
        op = emit_step(core, &out, Step.MOVE, word if paired else rule.out_width, (dst & ~ASIM_PAIR) + half, ZEROS,
                       result + half, (dst & ~ASIM_PAIR) + half)
        op.c, op.is_free = instruction.mask, has(rule, Trait.MERGES_FREELY)
    return out.count

"""Replays a call whose instructions were encoded once, with placeholders for its tensors and its scalar."""
from ascend_sim.engine cimport _dispatch
from ascend_sim.engine._runner cimport VectorCore
from ascend_sim.isa._csrc cimport __builtin_ctz
from ascend_sim.launch._issuer cimport Region, current_site
from ascend_sim.timing._events cimport PIPES

from ascend_sim.launch._issuer import Located

cdef enum:
    MAX_TENSORS = 4

cdef uint64_t SCALAR_PLACEHOLDER = 0xA5C3_5A3C_96E1_7B2D
PLACEHOLDER_BITS = SCALAR_PLACEHOLDER


cpdef int free_event_id(VectorCore core, unsigned source, unsigned destination) except -2:
    """Return the lowest event id that is not taken, or -1."""
    if source >= PIPES or destination >= PIPES:
        return -1
    cdef int event = __builtin_ctz(~<unsigned>core.state.block.events_taken[source][destination])
    return event if event < core.state.machine.facts.event_ids else -1


cdef int execute(Issuer block, const Instruction* instruction) except -1:
    if block.program is not None and block.store(instruction, False):
        return 0
    if block.core.state.block.polling.is_due:
        block.yield_turn()
    if _dispatch.table().issue(block.core.state, instruction) != NULL:
        block.fail()
    return 0


cdef class Encoding:
    """The handles in `program` index the call's tensors. It assumes each (source, destination, id) of `event_ids`."""

    def __cinit__(self, InstructionStream program not None, list event_ids not None):
        self.program, self.event_ids = program, event_ids

    cdef bint replay(self, Issuer block, const Operand* operands, uint64_t scalar, int site) except -1:
        cdef Instruction instruction
        cdef const Instruction* encoded
        cdef Operand* operand
        cdef const Operand* real
        for source, destination, event in self.event_ids:
            if free_event_id(block.core, source, destination) != event:
                return False
        for encoded in self.program.instructions[:self.program.length]:
            instruction = encoded[0]
            if site >= 0:
                instruction.site = site
            if instruction.scalar == SCALAR_PLACEHOLDER:
                instruction.scalar = scalar
            for operand in instruction.memory[:4]:
                if operand.handle >= 0:
                    real = &operands[operand.handle]
                    operand.handle, operand.offset, operand.end = real.handle, real.offset + operand.offset, real.end
            execute(block, &instruction)
        return True


def call_encoded(Issuer block not None, dict encodings not None, encode, function, tuple arguments not None):
    """Replay `function(*arguments)`, and say whether that was possible. `encode` makes what `encodings` lacks."""
    cdef Operand[<int>MAX_TENSORS] operands
    cdef list key = [function]
    cdef int tensors = 0
    cdef Region region
    for argument in arguments:
        if not isinstance(argument, Located):
            key.append(argument)
            continue
        region = argument._region
        if tensors == MAX_TENSORS or (region.owner is not block and region.owner is not block.host):
            return False
        operands[tensors] = Operand(block.integer(region.offset), region.end, region.handle, 0, 0)
        key += type(argument), argument._type, region.memory
        tensors += 1
    known = tuple(key)
    encoding = encodings.get(known, key)
    if encoding is key:
        encoding = encodings[known] = encode(block, function, arguments)
    if encoding is None:
        return False
    if block.program is not None:
        block.program.keep_alive.append(encoding)
    return (<Encoding?>encoding).replay(block, operands, SCALAR_PLACEHOLDER, current_site())

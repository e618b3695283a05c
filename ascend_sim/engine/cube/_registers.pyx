"""The state that the cube keeps from one instruction to the next."""
from libc.string cimport memcpy

from ascend_sim.engine cimport _buffers, _pipes
from ascend_sim.engine._state cimport L0B, L0C, L1, cube_state, fail, has_pipe, require, unless_allowed, warn
from ascend_sim.engine.cube._descriptors cimport FRACTAL_BYTES
from ascend_sim.isa._rules cimport BLOCK_BYTES
from ascend_sim.timing._events cimport CALL_ISSUE, CUBE_PIPE


cdef CubeState* state_of(Core* core) noexcept nogil:
    cdef int64_t units = (core.memories[<int>L0C].end - core.memories[<int>L0C].start) // FRACTAL_BYTES + 1
    cdef int64_t blocks = (core.memories[<int>L0B].end - core.memories[<int>L1].start) // BLOCK_BYTES + 1
    cdef CubeState* state = <CubeState*>cube_state(
        core, sizeof(CubeState) + units * sizeof(Unit) + (blocks * sizeof(Tag) if core.settings.check else 0))
    if state != NULL:
        state.units = <Unit*>(state + 1)
        state.tags = <Tag*>(state.units + units)
    return state


cdef int check_set(Core* core, const CubeState* state, int register) noexcept nogil:
    """A register holds what an earlier kernel left, until this one sets it. Here that is zero."""
    return not state.registers[register].is_set and fail(core, "register-unset", -1, register) and unless_allowed(core)


cdef int set_register(Core* core, const Instruction* instruction) noexcept nogil:
    """Give register `part` the args, the scalar and the first operand."""
    if not has_pipe(core, CUBE_PIPE):
        return _pipes.lacks(core, CUBE_PIPE)
    cdef CubeState* state = state_of(core)
    if state == NULL or require(core, "register", instruction.part, 0, <int>Register.REGISTERS - 1):
        return 1
    cdef Setting* setting = &state.registers[instruction.part]
    if instruction.memory[0].handle >= 0 and _buffers.resolve(
            core, &instruction.memory[0], _buffers.IN_LOCAL_MEMORY, &setting.pointer):
        return 1
    setting.is_set, setting.site, setting.scalar = True, instruction.site, instruction.scalar
    memcpy(setting.values, &instruction.args[0], sizeof(setting.values))
    core.block.issues[CALL_ISSUE] += 1
    return 0


cdef int notice(Core* core, const Instruction* instruction) noexcept nogil:
    """Warn of the Notice `part`. args: the values of its message."""
    if not has_pipe(core, CUBE_PIPE):
        return 0
    if instruction.part == Notice.BIAS_IGNORED:
        fail(core, "bias-ignored")
    else:
        fail(core, "table-rounded-down", -1, instruction.args[0], instruction.args[1], instruction.args[2])
    warn(core)
    return 0

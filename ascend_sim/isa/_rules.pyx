"""Copies a chip's instruction records into the tables that the engine reads without the GIL."""
from libc.stdlib cimport calloc, free

from ascend_sim.isa cimport _lane_loops
from ascend_sim.isa._csrc cimport ASIM_REGISTER, ASIM_TENSOR


cdef class Rules:
    def __cinit__(self, int opcodes, list bits, dict facts, dict costs):
        cdef Machine* machine = &self.machine
        machine.rules = <Rule*>calloc(2 * opcodes * ASIM_DTYPES, sizeof(Rule))
        if machine.rules == NULL:
            raise MemoryError
        machine.opcodes = opcodes
        machine.bits = bits
        machine.facts = facts
        machine.costs = costs
        for width in (1, 2, 4, 8):
            machine.zero_inactive[width] = _lane_loops.find(f"zero_inactive_b{8 * width}")
            machine.select[width] = _lane_loops.find(f"select_b{8 * width}")
            machine.even_lanes[width] = _lane_loops.find(f"even_lanes_b{8 * width}")
            machine.odd_lanes[width] = _lane_loops.find(f"odd_lanes_b{8 * width}")
        machine.collect_bits = _lane_loops.find("collect_bits_b8")
        machine.broadcast = _lane_loops.find("broadcast_b64")
        machine.copy = _lane_loops.find("copy")

    def __dealloc__(self):
        free(self.machine.rules)

    def define(self, int level, int opcode, int dtype, int dst_dtype, record):
        """Make one instruction legal for one dtype, or one Cast for one pair."""
        cdef Rule* rule = <Rule*>rule_at(&self.machine, level, opcode, dtype)
        if opcode == CAST_OPCODE:
            rule = &self.machine.casts[level - 1][dtype][dst_dtype]
        rule.lanes = _lane_loops.find(record.lanes)
        rule.second = _lane_loops.find(record.second)
        rule.to_memory = _lane_loops.find(record.to_memory)
        rule.identity, rule.mode, rule.traits = record.identity, record.mode, record.traits
        rule.span, rule.alignment = record.span, record.alignment
        rule.form, rule.spread, rule.overflow = record.form, record.spread, record.overflow
        rule.width, rule.in_width, rule.out_width = record.width, record.in_width, record.out_width
        rule.rounds, rule.parts = record.rounds, record.parts
        rule.sources, rule.ports = record.sources, record.ports
        rule.cycles, rule.latency, rule.forward = record.cycles, record.latency, record.forward

    def name_step(self, int step, int width, int opcode, int dtype):
        """Set the register instruction that performs one of the engine's own steps, for lanes of `width` bytes."""
        self.machine.steps[step][width] = rule_at(&self.machine, ASIM_REGISTER, opcode, dtype)

    def name_atomic(self, int kind, int opcode, int dtype):
        """Make an atomic legal, and set the instruction that combines its old and new values."""
        cdef const Rule* rule = rule_at(&self.machine, ASIM_TENSOR, opcode, dtype)
        if rule.form == Form.ILLEGAL:
            rule = rule_at(&self.machine, ASIM_REGISTER, opcode, dtype)
        self.machine.atomics[kind][dtype] = rule

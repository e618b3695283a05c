"""Times a vector function by modelling out-of-order issue. It needs only the instructions, not their data.

Instructions are dispatched in order into a window. Each issues in the first cycle in which its operands are ready and
one of its two sets of ports is free. Registers are renamed, so only read-after-write dependences stall.
"""
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memset

from ascend_sim.engine._state cimport (
    ACCESS_KINDS, ISSUE_HORIZON, ISSUE_WINDOW, SHORT_LOOP, VECTOR_LOAD, VECTOR_STORE, ZEROS, Scoreboard,
)
from ascend_sim.isa._csrc cimport ASIM_FIRST_REGISTER
from ascend_sim.isa._rules cimport REGISTER_BYTES, Form, Rule
from ascend_sim.timing cimport _ub_banks

cdef enum:
    DISPATCH_WIDTH = 5
    LOAD_PORTS = 0b01100
    STORE_PORT = 0b10000
    STORE_FORWARD_SAVING = 2


cdef void start(Core* core) noexcept nogil:
    cdef Scoreboard* board = &core.scoreboard
    # A function's own registers are always declared or written before they are read.
    memset(board, 0, <char*>&board.ready[ASIM_FIRST_REGISTER] - <char*>board)
    memset(board.storable, 0, ASIM_FIRST_REGISTER * sizeof(int64_t))


cdef double cycles(const Core* core) noexcept nogil:
    """How long the function holds the pipe. Its start-up overlaps the function before it, so it counts as latency."""
    return core.scoreboard.end + core.machine.costs.function_drain


cdef void add(Core* core, const Op* ops, int count) noexcept nogil:
    cdef int at = 0, _trip, inner
    while at < count:
        if ops[at].rule.form == Form.LOOP:
            for _trip in range(ops[at].count):
                for inner in range(at + 1, at + 1 + ops[at].step):
                    issue(core, &ops[inner])
            at += ops[at].step
        else:
            issue(core, &ops[at])
        at += 1


cdef int64_t reserve(Scoreboard* board, const uint8_t* ports, int64_t cycle, int length) noexcept nogil:
    """Take the first run of `length` free cycles from `cycle` on, and return where it starts."""
    cdef int[2] run = [0, 0]
    cdef int choice, held
    cdef uint8_t* taken
    while True:
        while board.cleared <= cycle:
            board.taken[board.cleared % ISSUE_HORIZON] = 0
            board.cleared += 1
        taken = &board.taken[cycle % ISSUE_HORIZON]
        for choice in range(2):
            run[choice] = 0 if taken[0] & ports[choice] else run[choice] + 1
            if run[choice] == length:
                for held in range(length):
                    board.taken[(cycle - held) % ISSUE_HORIZON] |= ports[choice]
                return cycle + 1 - length
        cycle += 1


cdef bint completes_second_trip(Scoreboard* board, const Op* op) noexcept nogil:
    """Find short loops in the stream of instructions: a run that repeats at once, on the same registers.

    Masks are left out, since each trip may make a new one.
    """
    if op.rule.form == Form.SET_MASK:
        return False
    board.seen += 1
    cdef uint64_t registers = <uint64_t>op.dst << 32 | <uint64_t>op.a << 16 | op.b
    cdef uint64_t key = (<size_t>op.rule * 0x9E3779B97F4A7C15ULL + op.scalar) * 0x9E3779B97F4A7C15ULL + registers
    cdef int period = 1
    while period <= SHORT_LOOP and board.recent[<uint64_t>(board.seen - period) % SHORT_LOOP] != key:
        period += 1
    board.recent[<uint64_t>board.seen % SHORT_LOOP] = key
    board.repeated = board.repeated + 1 if period == board.period else 1
    board.period = period
    return 1 < period <= SHORT_LOOP and board.repeated == period


cdef void issue(Core* core, const Op* op) noexcept nogil:
    cdef Scoreboard* board = &core.scoreboard
    cdef const Rule* rule = op.rule
    cdef bint is_store = rule.ports[0] & STORE_PORT != 0
    cdef bint is_transfer = is_store or rule.ports[0] & LOAD_PORTS
    cdef const int64_t* ready = &board.storable[0] if is_store else &board.ready[0]
    cdef int64_t begins = max(ready[op.a], ready[op.b], ready[op.c], ready[op.mask])
    cdef int64_t* slot = &board.started[board.issued % ISSUE_WINDOW]
    cdef int conflicts = 0
    cdef uint8_t[2] ports = [rule.ports[0], rule.ports[1]]

    if rule.form == Form.FENCE:
        fence(core, op.count)
    elif op.is_free or not rule.cycles:
        produce(board, op, begins, max(board.storable[op.a], board.storable[op.b], board.storable[op.mask]))
    else:
        if board.in_this_cycle == DISPATCH_WIDTH or slot[0] > board.dispatched:
            board.dispatched = max(board.dispatched + 1, slot[0])
            board.in_this_cycle = 0
        if completes_second_trip(board, op):
            board.dispatched = max(board.dispatched, board.next_loop)
            board.next_loop = board.dispatched + core.machine.costs.loop_interval
        board.in_this_cycle += 1
        board.issued += 1
        if op.block_stride > 1 and rule.form in (Form.LOAD, Form.STORE):
            conflicts = max(0, _ub_banks.strided_cycles(&core.machine.costs, op) - rule.cycles)
            if conflicts:  # UB serves nothing else meanwhile
                ports[0] = ports[1] = ports[0] | LOAD_PORTS
        elif rule.form in (Form.COMPUTE, Form.REDUCE):
            board.operations += REGISTER_BYTES // rule.width
        begins = max(begins, board.dispatched, board.release[is_store] if is_transfer else 0)
        slot[0] = reserve(board, ports, begins, rule.cycles + conflicts)
        begins = slot[0] + conflicts
        if is_transfer:
            board.last[is_store] = max(board.last[is_store], begins)
        produce(board, op, begins + rule.forward, begins + rule.latency - STORE_FORWARD_SAVING)
        board.end = max(board.end, begins + rule.latency)


cdef inline void produce(Scoreboard* board, const Op* op, int64_t ready, int64_t storable) noexcept nogil:
    board.ready[op.dst] = board.ready[op.dst2] = ready
    board.storable[op.dst] = board.storable[op.dst2] = storable
    board.ready[ZEROS] = board.storable[ZEROS] = 0


cdef void fence(Core* core, int kinds) noexcept nogil:
    """`kinds` has a bit for each kind of earlier access, and above those for each later kind."""
    cdef Scoreboard* board = &core.scoreboard
    cdef int64_t release = 0
    cdef int kind
    if kinds >> VECTOR_STORE & 1:
        release = board.last[VECTOR_STORE] + core.machine.costs.store_to_load_barrier
    if kinds >> VECTOR_LOAD & 1:
        release = max(release, board.last[VECTOR_LOAD] + core.machine.costs.load_to_store_barrier)
    for kind in range(2):
        if kinds >> (ACCESS_KINDS + kind) & 1:
            board.release[kind] = max(board.release[kind], release)

"""Times one core: its pipes run concurrently and each start their commands in order."""
from libc.math cimport ceil

from ascend_sim.timing cimport _memory_bandwidth
from ascend_sim.timing._events cimport (
    ARITHMETIC, ARRIVE, AWAIT, CALL_ISSUE, COPY, DEPART, DRAIN, ELEMENT_ACCESS, FLAG_ISSUE, FUNCTION_ISSUE, OPERATIONS,
    PIPE_QUEUE_DEPTH, PIPES, QUEUE_ISSUE, ROUTINE_SETUP, SCALAR_PIPE, SCALAR_WORK, SIGNAL, WAIT, WORK, PipeClock,
)


cdef inline double issue_cycles(const Costs* costs, const Event* event) noexcept nogil:
    return (event.issues[CALL_ISSUE] * costs.scalar_issue + event.issues[FLAG_ISSUE] * costs.scalar_flag
            + event.issues[QUEUE_ISSUE] * costs.scalar_queue + event.issues[FUNCTION_ISSUE] * costs.scalar_function)


cdef inline double work_cycles(const Costs* costs, int kind) noexcept nogil:
    return (costs.scalar_access if kind == ELEMENT_ACCESS else costs.scalar_operation if kind == ARITHMETIC
            else costs.scalar_routine if kind == ROUTINE_SETUP else costs.scalar_matmul_step)


cdef double all_done(const Clock* clock) noexcept nogil:
    cdef double time = clock.pipes[SCALAR_PIPE].free
    cdef int pipe
    for pipe in range(PIPES):
        time = max(time, clock.pipes[pipe].done, clock.pipes[pipe].gate)
    return time


cdef double next_start(const Costs* costs, const Clock* clock, const Event* event) noexcept nogil:
    """Return when a copy would start."""
    cdef const PipeClock* unit = &clock.pipes[event.pipe]
    return max(clock.pipes[SCALAR_PIPE].free + issue_cycles(costs, event), unit.free, unit.gate)


cdef double stall_scalar(Clock* clock, double until) noexcept nogil:
    clock.waited = max(0.0, until - clock.pipes[SCALAR_PIPE].free)
    clock.started = clock.pipes[SCALAR_PIPE].free = max(until, clock.pipes[SCALAR_PIPE].free)
    return clock.started


cdef double work(const Costs* costs, Clock* clock, Memory* memory, const Event* event, double ready) noexcept nogil:
    """Occupy a pipe with a copy or with other work, and return when the result is ready."""
    cdef PipeClock* scalar = &clock.pipes[SCALAR_PIPE]
    cdef PipeClock* unit = &clock.pipes[event.pipe]
    cdef double* slot = &unit.started[unit.issued % PIPE_QUEUE_DEPTH]
    scalar.free = max(scalar.free, slot[0])  # a full queue stalls the scalar unit
    cdef double earliest = max(scalar.free, unit.free), latency = event.latency
    clock.started = slot[0] = max(earliest, unit.gate, ready)
    clock.waited = clock.started - earliest
    if event.kind == COPY:
        unit.free = _memory_bandwidth.transfer(costs, memory, clock, event, &latency)
    else:
        unit.free = clock.started + event.cycles
        clock.totals[OPERATIONS] += event.length
    cdef double finish = unit.free + latency
    unit.issued += 1
    clock.totals[event.pipe] += max(0.0, finish - max(clock.started, unit.done))
    unit.done = max(unit.done, finish)
    return finish


cdef double step(const Costs* costs, Clock* clock, Memory* memory, const Event* event,
                 const double* times) noexcept nogil:
    """Advance the clock over one event, and return its time. `times` holds the times of the earlier events."""
    cdef PipeClock* scalar = &clock.pipes[SCALAR_PIPE]
    cdef double spent = issue_cycles(costs, event), until
    clock.started, clock.waited = scalar.free, 0
    if event.kind == SCALAR_WORK:
        spent += event.count * work_cycles(costs, event.argument) + event.cycles
    scalar.free += spent
    clock.totals[SCALAR_PIPE] += spent
    if event.kind in (COPY, WORK):
        return work(costs, clock, memory, event, times[event.after])
    if event.kind in (WAIT, AWAIT) or (event.kind == DEPART and event.is_cube):
        until = (times[event.after] - event.cycles if event.kind == WAIT
                 else event.cycles if event.kind == AWAIT else event.cycles + costs.group_flag)
        clock.pipes[event.pipe].gate = max(clock.pipes[event.pipe].gate, until)
        return stall_scalar(clock, until) if event.pipe == SCALAR_PIPE else scalar.free
    if event.kind == SIGNAL:
        return max(scalar.free, clock.pipes[event.pipe].done, clock.pipes[event.pipe].gate)
    if event.kind == DRAIN:
        return stall_scalar(clock, all_done(clock))
    if event.kind == ARRIVE:
        return ceil(times[event.after])
    if event.kind == DEPART:
        return stall_scalar(clock, event.cycles + costs.sync_all)
    return scalar.free

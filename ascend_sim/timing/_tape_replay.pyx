"""Times a launch by replaying its blocks' tapes. The cores interleave, so that copies reach memory in time order."""
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from ascend_sim.isa._rules cimport Costs
from ascend_sim.timing cimport _pipe_clocks
from ascend_sim.timing._events cimport (
    ARRIVE, COPY, DEPART, MARK, MAX_MARKS, REPEAT, SCALAR_PIPE, SCALAR_WORK, SKIPPED, TOTALS, VECTOR_WORK, Clock, Event,
    Memory, Recent,
)
from ascend_sim.timing._l2_cache cimport L2Cache
from ascend_sim.timing._memory_bandwidth cimport LINE_BYTES, RECENT_SPANS

CACHE_LINE_BYTES = LINE_BYTES

cdef struct Player:
    Clock clock
    const Event* events  # NULL between blocks
    double* times
    int64_t at, count
    int block, depth
    double marks[<int>MAX_MARKS][<int>TOTALS]


cdef void* zeros(size_t count, size_t size) except NULL:
    cdef void* memory = PyMem_Calloc(count + 1, size)
    if memory == NULL:
        raise MemoryError
    return memory


cdef void extrapolate(Player* player, const Event* event) noexcept nogil:
    """Add the trips that the tape leaves out: the events from a MARK to its REPEAT happen `cycles` more times."""
    cdef double[<int>TOTALS] now
    cdef int index
    memcpy(now, player.clock.totals, sizeof(now))
    now[<int>SKIPPED] += _pipe_clocks.all_done(&player.clock)
    if event.kind == MARK:
        memcpy(player.marks[player.depth], now, sizeof(now))
        player.depth += 1
        return
    player.depth -= 1
    for index in range(TOTALS):
        player.clock.totals[index] += event.cycles * (now[index] - player.marks[player.depth][index])


cdef class TapeReplay:
    """Replays each tape on the first free core. Tape n stands for `weights[n]` identical cores.

    A replay runs once. It returns the cycles, and the totals of `_events.pxd` summed over the cores.
    """

    cdef Costs costs
    cdef Memory memory
    cdef Player* players
    cdef double* turns  # when each core next needs memory or a block; infinite while it waits
    cdef double end
    cdef double[<int>TOTALS] totals
    cdef int cores, next_block
    cdef int64_t most_spans
    cdef object tapes, crowds
    cdef dict meetings  # by round number: members yet to arrive, and the latest arrival
    cdef readonly list spans
    """For each block, its first `most_spans` of (core, pipe, command, start, end, wait, site)."""
    cdef readonly int64_t spans_left_out

    def __cinit__(self, dict costs, tapes, crowds, int cores, int64_t most_spans=0):
        self.costs, self.tapes, self.crowds, self.most_spans = costs, tapes, crowds, most_spans
        self.players = <Player*>zeros(cores, sizeof(Player))
        self.turns = <double*>zeros(cores, sizeof(double))
        self.cores, self.meetings, self.spans = cores, {}, [[] for _ in tapes] if most_spans else []

    def __dealloc__(self):
        for core in range(self.cores):
            PyMem_Free(self.players[core].times)
        PyMem_Free(self.players)
        PyMem_Free(self.turns)
        PyMem_Free(self.memory.bases)
        PyMem_Free(self.memory.recent)

    def run_with_shares(self, double miss_share, double write_back_share):
        """Replay without a cache: `miss_share` of each read misses, and `write_back_share` of each copy is evicted."""
        self.memory.miss_share, self.memory.write_back_share = miss_share, write_back_share
        return self.run()

    def run_with_cache(self, L2Cache cache not None, bases):
        """Replay, looking up every line in L2. `bases` holds the simulated address of each of the kernel's tensors."""
        self.memory.cache = <void*>cache
        self.memory.recent = <Recent*>zeros(RECENT_SPANS, sizeof(Recent))
        self.memory.bases = <int64_t*>zeros(len(bases), sizeof(int64_t))
        for index, base in enumerate(bases):
            self.memory.bases[index] = base
        return self.run()

    cdef run(self):
        cdef int core, first
        while True:
            first = 0
            for core in range(1, self.cores):
                if self.turns[core] < self.turns[first]:
                    first = core
            if self.turns[first] == INFINITY:
                return self.end, self.totals
            if self.players[first].events == NULL:
                self.turns[first] = self.begin(&self.players[first], self.turns[first])
            else:
                self.turns[first] = self.play(first)

    cdef double begin(self, Player* player, double time) except -1:
        if self.next_block == len(self.tapes):
            return INFINITY
        cdef bytes tape = self.tapes[self.next_block]
        cdef double* times = <double*>zeros(len(tape) // sizeof(Event), sizeof(double))
        PyMem_Free(player.times)
        memset(&player.clock, 0, sizeof(Clock))
        player.events, player.times, player.block = <const Event*><const char*>tape, times, self.next_block
        player.at, player.count = 0, len(tape) // sizeof(Event)
        player.clock.crowd, player.clock.pipes[SCALAR_PIPE].free = self.crowds[self.next_block], time
        self.next_block += 1
        return time

    cdef double play(self, int core) except -1:
        """Advance a core to its next copy, its next wait for other cores, or its end. Returns when to resume it."""
        cdef Player* player = &self.players[core]
        cdef Event event
        cdef double time
        cdef int index
        while player.at < player.count:
            event = player.events[player.at]
            if event.kind == COPY:
                time = _pipe_clocks.next_start(&self.costs, &player.clock, &event)
                if time > self.turns[core]:
                    return time
            if event.kind == DEPART:
                absent, event.cycles = self.meetings.get(event.offset, (event.count, 0))
                if absent:
                    return INFINITY
            player.at += 1
            time = player.times[player.at] = _pipe_clocks.step(
                &self.costs, &player.clock, &self.memory, &event, player.times)
            if event.kind == ARRIVE:
                self.arrive(&event, time)
            elif event.kind in (MARK, REPEAT):
                extrapolate(player, &event)
            if self.most_spans and (event.kind in (COPY, VECTOR_WORK, SCALAR_WORK) or player.clock.waited):
                self.note(core, &event, time)
        for index in range(TOTALS):
            self.totals[index] += player.clock.crowd * player.clock.totals[index]
        time = _pipe_clocks.all_done(&player.clock)
        player.events, self.end = NULL, max(self.end, time + player.clock.totals[SKIPPED])
        return time

    cdef arrive(self, const Event* event, double time):
        cdef int core
        absent, latest = self.meetings.get(event.offset, (event.count, 0))
        self.meetings[event.offset] = absent - 1, max(latest, time)
        for core in range(self.cores if absent == 1 else 0):
            if self.turns[core] == INFINITY and self.players[core].events != NULL:
                self.turns[core] = self.players[core].clock.pipes[SCALAR_PIPE].free

    cdef note(self, int core, const Event* event, double end):
        cdef Player* player = &self.players[core]
        cdef list spans = self.spans[player.block]
        if len(spans) == self.most_spans:
            self.spans_left_out += 1
            return
        command = {COPY: "copy", VECTOR_WORK: "vector", SCALAR_WORK: "scalar"}.get(event.kind, "wait")
        spans.append((core, event.pipe, command, player.clock.started, end, player.clock.waited, event.site))

from libc.stdint cimport int64_t

from ascend_sim.engine._state cimport Core, Flag
from ascend_sim.isa._csrc cimport Instruction
from ascend_sim.timing._events cimport Event

# An instruction on a pipe: `begin`, `use` for each buffer, the work itself, then `complete`.
cdef void begin(Core* core, int pipe) noexcept nogil
cdef void use(Core* core, int buffer, int kind) noexcept nogil
cdef Event* complete(Core* core, int kind, int pipe) noexcept nogil
cdef void complete_work(Core* core, int pipe, double cycles, double latency, int64_t operations) noexcept nogil
cdef void complete_vector(Core* core, double cycles, double latency, int64_t operations) noexcept nogil
cdef void scalar_access(Core* core, int buffer, int kind) noexcept nogil
cdef void follow_vector(Core* core) noexcept nogil
cdef int64_t signal_after(Core* core, int pipe) noexcept nogil
cdef int64_t drain(Core* core) noexcept nogil
cdef void barrier(Core* core, int pipe) noexcept nogil
cdef int lacks(Core* core, int pipe) noexcept nogil

# An edge from one pipe's work so far to another's later work, which may start `lead` cycles before the first ends.
cdef void send(Core* core, int source, Flag* flag) noexcept nogil
cdef void receive(Core* core, int destination, const Flag* flag, double lead=*) noexcept nogil

cdef int raise_flag(Core* core, int source, int destination, int event) noexcept nogil
cdef int await_flag(Core* core, int source, int destination, int event) noexcept nogil
cdef int check_pipes(Core* core, int64_t source, int64_t destination) noexcept nogil
cdef int check_event(Core* core, const Instruction* instruction) noexcept nogil
cdef int check_waits(Core* core, int pipes) noexcept nogil
cdef int check_flags_clear(Core* core) noexcept nogil

cdef int set_flag(Core* core, const Instruction* instruction) noexcept nogil
cdef int wait_flag(Core* core, const Instruction* instruction) noexcept nogil
cdef int lock(Core* core, const Instruction* instruction) noexcept nogil
cdef int unlock(Core* core, const Instruction* instruction) noexcept nogil
cdef int pipe_barrier(Core* core, const Instruction* instruction) noexcept nogil

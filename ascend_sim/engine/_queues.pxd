from ascend_sim.engine._state cimport Core
from ascend_sim.isa._csrc cimport Instruction

# For each of the queue calls, args[0] is the queue's number and the first operand is the tensor.
cdef int init_queue(Core* core, const Instruction* instruction) noexcept nogil
cdef int alloc_tensor(Core* core, const Instruction* instruction) noexcept nogil
cdef int en_que(Core* core, const Instruction* instruction) noexcept nogil
cdef int de_que(Core* core, const Instruction* instruction) noexcept nogil
cdef int free_tensor(Core* core, const Instruction* instruction) noexcept nogil
cdef int queue_state(Core* core, const Instruction* instruction) noexcept nogil
cdef int free_all_event(Core* core, const Instruction* instruction) noexcept nogil

cdef int take_event_id(Core* core, const Instruction* instruction) noexcept nogil
cdef int release_event_id(Core* core, const Instruction* instruction) noexcept nogil
cdef int retire(Core* core, const Instruction* instruction) noexcept nogil
cdef int reset_pipe(Core* core, const Instruction* instruction) noexcept nogil
cdef int close_queues(Core* core) noexcept nogil

from ascend_sim.host._routines import Routine
from ascend_sim.host._threads import ThreadPool
from ascend_sim.runtime.tensor import Tensor

class StridedCopy(Routine):
    def __init__(self, pairs: list[tuple[Tensor, Tensor]], width: int, pool: ThreadPool) -> None: ...

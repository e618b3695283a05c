from ascend_sim.host._threads import ThreadPool
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.tensor import Tensor

class StridedCopy:
    def __init__(
        self, pairs: list[tuple[Tensor, Tensor]], storages: list[tuple[Storage, Storage]], width: int, pool: ThreadPool
    ) -> None: ...
    def __call__(self) -> bool: ...

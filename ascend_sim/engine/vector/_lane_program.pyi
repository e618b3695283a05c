from ascend_sim.engine._runner import InstructionStream, VectorCore
from ascend_sim.host._routines import Routine
from ascend_sim.host._threads import ThreadPool

TILE_ELEMENTS: int
MAX_TENSORS: int

class LaneProgram:
    @property
    def is_complete(self) -> bool: ...
    def __init__(
        self, core: VectorCore, tiles: list[tuple[int, int]], kernel: InstructionStream, start: int, end: int
    ) -> None: ...

class LaneTask(Routine):
    def __init__(
        self, program: LaneProgram, pool: ThreadPool, dims: tuple[int, ...], strides: tuple[tuple[int, ...], ...]
    ) -> None: ...

from collections.abc import Callable

from ascend_sim.engine._runner import CoreLease, InstructionStream, VectorCore
from ascend_sim.host._routines import Routine
from ascend_sim.host._threads import ThreadPool

class DecodedBlock:
    @property
    def is_complete(self) -> bool: ...
    def __init__(self, core: VectorCore, kernel: InstructionStream) -> None: ...

class DecodedPlan(Routine):
    def __init__(
        self,
        blocks: list[DecodedBlock],
        sizes: list[int],
        cursors: bytes,
        workspaces: int,
        pool: ThreadPool,
        lend: Callable[[], CoreLease],
    ) -> None: ...

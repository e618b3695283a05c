from collections.abc import Callable, Container, Sequence

from ascend_sim.host._routines import Routine
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor

class Work:
    def __init__(
        self,
        bind: Callable[[], Routine | None],
        tensors: Sequence[Tensor | None],
        fallback: Callable[[], None] | None = None,
    ) -> None: ...
    def __call__(self) -> None: ...

class InOrder:
    def __init__(self, *parts: Callable[[], None]) -> None: ...
    def __call__(self) -> None: ...

class TaskLoop:
    @property
    def running(self) -> Launcher | None: ...
    def __init__(self, launchers: list[Launcher]) -> None: ...
    def run(
        self,
        on_flags: Callable[[Launcher, int], None] | None,
        suspects: Container[Launcher],
        on_task: Callable[[Launcher], None] | None,
    ) -> None: ...

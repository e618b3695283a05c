from collections.abc import Sequence
from typing import Any, Final

from ascend_sim.engine._runner import InstructionStream, VectorCore
from ascend_sim.errors import KernelError
from ascend_sim.launch._lookahead import Lookahead

def current_site() -> int: ...

class Region:
    owner: Final[Any]
    handle: Final[int]
    offset: Final[int]
    size: Final[int]
    end: Final[int]
    memory: Final[int]
    def __init__(self, owner: object, handle: int, offset: int, size: int, end: int, memory: int = 0) -> None: ...
    def with_size(self, size: int) -> Region: ...

class Located:
    __slots__ = ("_region",)
    _region: Region

def region_of(tensor: Located) -> Region: ...

class Recording:
    @property
    def accesses(self) -> list[int]: ...
    def __init__(self, pointers: int) -> None: ...
    @property
    def length(self) -> int: ...
    def open_loop(self, core: VectorCore, trips: int) -> int: ...
    def close_loop(self, start: int, steps: dict[int, int]) -> None: ...
    def finalise(self, core: VectorCore) -> None: ...

class Issuer:
    core: VectorCore
    program: InstructionStream | None
    recording: Recording | None
    lookahead: Lookahead | None
    max_program_length: int
    is_logged: bool
    handles: int
    def fail(self) -> None: ...
    def misuse(self, message: str) -> KernelError: ...
    def catch_up(self) -> None: ...
    def yield_turn(self) -> None: ...
    def command(
        self,
        name: str,
        memory: tuple[Any, ...] = (),
        *,
        count: int = 0,
        scalar: int = 0,
        args: tuple[int, ...] = (),
        dtype: int = 0,
        part: int = 0,
        reads: bool = False,
    ) -> int: ...
    def tensor(
        self,
        opcode: int,
        dtype: int,
        memory: tuple[Any, ...],
        *,
        count: int,
        flags: int,
        strides: tuple[tuple[int | None, int | None], ...] = (),
        scalar: int = 0,
        args: tuple[int, ...] = (),
        dst_dtype: int = 0,
        round: int = 0,
    ) -> None: ...
    def register(self, opcode: int, dtype: int, *dst_src0_src1_mask: int, **fields: Any) -> None: ...
    def call(self, recording: Recording, tensors: Sequence[Any]) -> None: ...

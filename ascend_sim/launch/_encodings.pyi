from collections.abc import Callable, Hashable
from typing import Any

from ascend_sim.engine._runner import InstructionStream, VectorCore
from ascend_sim.launch._issuer import Issuer

PLACEHOLDER_BITS: int

def free_event_id(core: VectorCore, source: int, destination: int) -> int: ...

class Encoding:
    def __init__(self, program: InstructionStream, event_ids: list[tuple[int, int, int]]) -> None: ...

def call_encoded(
    block: Issuer,
    encodings: dict[Hashable, Encoding | None],
    encode: Callable[..., Encoding | None],
    function: Callable[..., None],
    arguments: tuple[Any, ...],
) -> bool: ...

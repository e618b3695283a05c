import enum
from collections.abc import Sequence
from typing import TypeAlias

from ascend_sim.host._threads import ThreadPool

class Operation(enum.IntEnum):
    FILL = 0
    CAST = 1
    ADD = 2
    MUL = 3

class Kind(enum.IntEnum):
    BOOL = 0
    INT = 1
    UINT = 2
    FLOAT = 3
    BFLOAT = 4
    COMPLEX = 5

_Operand: TypeAlias = tuple[int, int, int, Sequence[int], Kind, int]

def run(
    pool: ThreadPool, threads: int, operation: Operation, shape: Sequence[int], operands: Sequence[_Operand], block: int
) -> int: ...

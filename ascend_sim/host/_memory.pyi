from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from ascend_sim.errors import SimError

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")

ROOT: str

def shortage(what: str, cause: object) -> SimError: ...
def require(size: int, what: str) -> None: ...
def guarded(what: str, function: Callable[[*_Arguments], _T], *args: *_Arguments) -> _T: ...

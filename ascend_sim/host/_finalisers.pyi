from collections import deque
from typing import Any, Self, TypeVar
from weakref import ref

_T = TypeVar("_T")

class Lease:
    def __new__(cls, item: _T, free_list: list[_T] | deque[_T]) -> Self: ...

def weak_setdefault(owner: object, table: dict[ref[Any], _T], value: _T) -> _T: ...

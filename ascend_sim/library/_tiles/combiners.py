"""The associative operations, and the folding of registers with one."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ascend_sim import micro
from ascend_sim.dtypes import DType
from ascend_sim.integers import ceil_div
from ascend_sim.library._common import ordered
from ascend_sim.library._tiles.grids import Call


class Combiner(NamedTuple):
    """An associative operation."""

    call: Call
    register_op: str
    """The name of the same operation in `micro`."""
    neutral: float
    on_host: np.ufunc
    instruction: str = ""
    """The instruction that reduces a repeat. `reduce_repeat` issues it."""
    reduce_repeat: Call | None = None

    def identity(self, dtype: DType) -> float | int:
        if dtype.kind == "float":
            return self.neutral
        limits = np.iinfo(dtype.numpy)
        return int(min(max(self.neutral, limits.min), limits.max))


_repeat_max = functools.partial(ordered.whole_reduce_max, order="ONLY_VALUE")
_repeat_min = functools.partial(ordered.whole_reduce_min, order="ONLY_VALUE")
SUM = Combiner(ordered.add, "add", 0, np.add, "reduce.SUM", ordered.whole_reduce_sum)
PRODUCT = Combiner(ordered.mul, "mul", 1, np.multiply)
MAX = Combiner(ordered.max, "max", -math.inf, np.maximum, "reduce.MAX", _repeat_max)
MIN = Combiner(ordered.min, "min", math.inf, np.minimum, "reduce.MIN", _repeat_min)


class RegisterFold:
    """Combines `count` registers in the order of `grids.halve`, with no store between the levels."""

    def __init__(self, op: str, dtype: DType, count: int, every: micro.MaskReg, tail: micro.MaskReg | None) -> None:
        """`op` is a `register_op`. If the last register is not full, `tail` has its lanes."""
        self._call, self._every, self._tail = getattr(micro, op), every, tail
        self._counts = [count]
        while self._counts[-1] > 1:
            self._counts.append(ceil_div(self._counts[-1], 2))
        self._stack = [micro.RegTensor(dtype) for _ in self._counts]

    def __call__(self, load: Callable[[micro.RegTensor, int], None]) -> micro.RegTensor:
        """`load(register, n)` fetches the nth. The result lasts until the next fold."""
        self._fold(load, len(self._counts) - 1, 0, self._stack)
        return self._stack[0]

    def _fold(
        self, load: Callable[[micro.RegTensor, int], None], level: int, index: int, stack: Sequence[micro.RegTensor]
    ) -> None:
        if not level:
            load(stack[0], index)
            return
        self._fold(load, level - 1, index, stack)
        if (other := index + self._counts[level]) < self._counts[level - 1]:
            self._fold(load, level - 1, other, stack[1:])
            first, second = stack[:2]
            if self._tail is not None and other == self._counts[0] - 1:
                self._call(second, first, second, self._tail)
                micro.select(first, second, first, self._tail)
            else:
                self._call(first, first, second, self._every)

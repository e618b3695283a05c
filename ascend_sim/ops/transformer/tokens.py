"""The vendor's fused vector kernels, which give whole tokens to each core: one table, over a few schedules."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.integers import ceil_div
from ascend_sim.ops.common.host_routines import nbytes
from ascend_sim.ops.transformer.phases import Phase, Phases
from ascend_sim.ops.transformer.sweeps import Sweep, over_rows
from ascend_sim.runtime.launcher import Cost
from ascend_sim.runtime.tensor import Tensor

_Tensors: TypeAlias = Sequence[Tensor]
_MAX_TOKEN_ELEMENTS = 1 << 16  # a tensor with more for each new token is a cache
_SORTED_BY_A_CORE = 4096
_SORT_PASSES = 32  # Sort32 and each four-way merge take 16 cycles for 32 elements
_SORT_CALLS = 16
_INDICES_PER_CALL = 4  # the scalar unit inverts the permutation
_QUANT_PASSES = 8  # cast, absolute value, maximum (2), scale, and three casts down to 8 bits


class _Work(NamedTuple):
    passes: int
    calls: int
    """For each row."""


def _phase(chip: Chip, rows: int, total: Sweep) -> Phase:
    rows = max(rows, 1)
    return Phase(over_rows(chip, rows, total.scaled(1, rows)), total.read_bytes, total.written_bytes)


def _largest(tensors: _Tensors) -> Tensor:
    return max(tensors, key=lambda x: x.size)


def _rows(x: Tensor) -> int:
    return math.prod(x.shape[:-1])


def _by_row(chip: Chip, inputs: _Tensors, outputs: _Tensors, work: _Work) -> list[Phase]:
    """Every operand is read or written once."""
    x = _largest(inputs)
    total = Sweep(nbytes(*inputs), nbytes(*outputs), x.size, work.passes, calls=work.calls * _rows(x))
    return [_phase(chip, _rows(x), total)]


def _by_result(chip: Chip, inputs: _Tensors, outputs: _Tensors, work: _Work) -> list[Phase]:
    """Each token reads as much as it writes, and one row of any table. Its heads share that row."""
    y = outputs[0]
    results = [each for each in outputs if each.size <= y.size]
    tokens = math.prod(y.shape[: -2 if y.ndim > 2 else -1])
    read = min(nbytes(*inputs), nbytes(*results) + 2 * dtype_of(y).nbytes(_rows(y) * min(y.shape[-1], 128)))
    total = Sweep(read, nbytes(*results), sum(each.size for each in results), work.passes, calls=work.calls * tokens)
    return [_phase(chip, tokens, total)]


def _is_index(x: Tensor) -> bool:
    return dtype_of(x).kind == "int" and dtype_of(x).bits >= 32


def _into_cache(chip: Chip, inputs: _Tensors, _: _Tensors, work: _Work) -> list[Phase]:
    """Copy each new token to its slot. The rest of the cache is not touched."""
    slots = [x.size for x in inputs[1:] if _is_index(x) and x.ndim <= 2]
    tokens = slots[0] if slots else min(x.shape[0] for x in inputs if x.ndim > 1)
    candidates = [x for x in inputs if x.ndim > 1 and not _is_index(x) and x.size <= tokens * _MAX_TOKEN_ELEMENTS]
    new = [x for x in candidates if tokens in itertools.accumulate(x.shape, operator.mul)]
    new = new or [min((x for x in inputs if x.ndim > 1), key=lambda x: x.size)]
    copies, elements = tokens * len(new), _largest(new).size
    total = Sweep(nbytes(*new), nbytes(*new), elements, work.passes, copies, copies, work.calls * tokens)
    return [_phase(chip, tokens, total)]


def _by_state(chip: Chip, inputs: _Tensors, outputs: _Tensors, work: _Work) -> list[Phase]:
    """Each head of each token updates one matrix, out of a pool of them."""
    state, heads = _largest(inputs), _rows(outputs[0])
    elements = heads * math.prod(state.shape[-2:])
    size = dtype_of(state).nbytes(elements)
    return [_phase(chip, heads, Sweep(size, size, elements, work.passes, heads, heads, work.calls * heads))]


def _sorting(chip: Chip, count: int) -> list[Phase]:
    """Sort the chosen experts, and then find each token's places."""
    parts, merges = ceil_div(count, _SORTED_BY_A_CORE), ceil_div(max(count // 32, 1).bit_length(), 2)
    sort = _phase(
        chip, parts, Sweep(4 * count, 8 * count, count, _SORT_PASSES * (1 + merges), calls=_SORT_CALLS * parts)
    )
    places = _phase(chip, count, Sweep(8 * count, 4 * count, writes=count, calls=ceil_div(count, _INDICES_PER_CALL)))
    return [Phase(sort.demand), Phase(places.demand)]


def _permute(chip: Chip, inputs: _Tensors, outputs: _Tensors, _: _Work) -> list[Phase]:
    """Sort by expert. Each token is then read once, and written to the place of each of its experts."""
    x, y = inputs[0], _largest(outputs)
    passes = _QUANT_PASSES if dtype_of(y).bits < dtype_of(x).bits else 0
    copying = Sweep(nbytes(*inputs), nbytes(*outputs), x.size, passes, _rows(x), _rows(y))
    return [*_sorting(chip, _rows(y)), _phase(chip, _rows(x), copying)]


def _combine(chip: Chip, inputs: _Tensors, outputs: _Tensors, work: _Work) -> list[Phase]:
    """Each token gathers the rows of its experts, and adds them up by their weights."""
    x, y = _largest(inputs), outputs[0]
    tokens, copies = min(_rows(x), _rows(y)), max(_rows(x), _rows(y))
    total = Sweep(nbytes(*inputs), nbytes(*outputs), x.size, work.passes, copies, _rows(y), work.calls * copies)
    return [_phase(chip, tokens, total)]


_Schedule: TypeAlias = Callable[[Chip, _Tensors, _Tensors, _Work], list[Phase]]

# Each kernel's schedule, its passes over the largest operand, and its short calls for each row.
KERNELS: dict[str, tuple[_Schedule, int, int]] = {
    "quantise": (_by_row, 4, 0),
    "dynamic_quantise": (_by_row, _QUANT_PASSES, 3),
    "gate": (_by_row, 6, 0),  # on half of the input: two casts, negate, exp, add, divide, multiply, cast
    "gate_quantise": (_by_row, 11, 3),
    "gate_gradient": (_by_row, 10, 0),
    "norm": (_by_row, 8, 3),
    "deep_norm": (_by_row, 12, 6),
    "softmax": (_by_row, 10, 3),
    "expert_choice": (_by_row, 9 + 2 * _SORT_PASSES, 12),  # a softmax, a sort and a merge
    "expert_counts": (_by_row, 4, 64),
    "permute": (_permute, 0, 0),
    "combine": (_combine, 3, 1),
    "rotary": (_by_result, 6, 4),  # cast, two products, the negated half, add, cast
    "short_convolution": (_by_result, 18, 0),  # four taps, and SiLU
    "cache_read": (_by_result, 0, 0),
    "cache_write": (_into_cache, 0, 0),
    "rotary_cache_write": (_into_cache, 8, 10),
    "delta_rule": (_by_state, 10, 8),
}


def cost(chip: Chip, kernel: str, inputs: _Tensors, outputs: _Tensors) -> Cost:
    """The cost of one of the `KERNELS`. Each side needs a tensor, and none may be empty."""
    schedule, *work = KERNELS[kernel]
    return Cost(chip, Phases(tuple(schedule(chip, inputs, outputs, _Work(*work))), reads_tiling=True))

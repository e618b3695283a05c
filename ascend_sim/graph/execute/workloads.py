"""Counts the work of compute-bound operators that run at `reference` fidelity.

The counts follow the textbook algorithms, from shapes and attributes alone.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from ascend_sim.errors import invalid_argument
from ascend_sim.graph.execute.stages import Products, Stage, VectorStage
from ascend_sim.integers import ceil_div
from ascend_sim.runtime.tensor import Shape

_GATE_PASSES = 6  # add the two shares; negate, exp, add 1 and divide; mix into the state
_SOFTMAX_PASSES = 5  # max, subtract, exp, sum, divide
_BILINEAR_PASSES = 4  # one for each corner


class Call(NamedTuple):
    inputs: Sequence[Shape]
    """An omitted input has the shape ()."""
    result: Shape
    """The shape of the first output."""
    attributes: Mapping[str, Any]


_Rule: TypeAlias = Callable[[Call], Iterator[Stage]]


def _ceil_log2(length: int) -> int:
    return max(length - 1, 1).bit_length()


def _recurrence(call: Call) -> Iterator[Stage]:
    x, _, (directions, *recurrent) = call.inputs[:3]
    hidden, gates = sorted(recurrent)  # DynamicQuantizeLSTM has them the other way round
    steps, batch = (x[1], x[0]) if call.attributes.get("layout") else x[:2]
    yield Products(1, steps * batch, gates, x[2], times=directions)
    yield Products(1, batch, gates, hidden, times=directions * steps)
    yield VectorStage(batch * gates, _GATE_PASSES, times=directions * steps)


def _matmul(call: Call, second: int = 1) -> Iterator[Stage]:
    b, is_transposed = call.inputs[second], call.attributes.get("transB")
    if len(b) > 2 and call.attributes.get("transBatchB"):
        b = (*b[1:-1], b[0], b[-1])
    k, n = (b[0], 1) if len(b) == 1 else (b[-1], b[-2]) if is_transposed else b[-2:]
    batch = math.prod(b[:-2])
    yield Products(batch, math.prod(call.result) // max(batch * n, 1), n, k)


def _grouped_matmul(call: Call) -> Iterator[Stage]:
    yield Products(1, math.prod(call.result[:2]), call.result[2], call.inputs[0][1])


def _conv(call: Call, weights: int = 1) -> Iterator[Stage]:
    (filters, *window), groups = call.inputs[weights], call.attributes.get("group", 1)
    yield Products(groups, call.result[0] * math.prod(call.result[2:]), filters // groups, math.prod(window))


def _conv_transpose(call: Call) -> Iterator[Stage]:
    (images, channels, *pixels), w = call.inputs[:2]
    groups = call.attributes["group"]
    yield Products(groups, images * math.prod(pixels), math.prod(w[1:]), channels // groups)


def _deform_conv(call: Call) -> Iterator[Stage]:
    (images, channels, *_), w = call.inputs[:2]
    yield VectorStage(images * channels * math.prod((*w[2:], *call.result[2:])), _BILINEAR_PASSES)
    yield from _conv(call)


def _einsum(call: Call) -> Iterator[Stage]:
    """Two operands at a time, from the left. An axis is summed as soon as nothing later has it."""
    given, arrow, result = call.attributes["equation"].replace(" ", "").partition("->")
    terms: list[set[str]] = []
    lengths: dict[str, int] = {}
    for term, shape in zip(given.split(","), call.inputs, strict=True):
        before, _, after = term.partition("...")
        labels = [*before, *map(str, range(len(before + after) - len(shape), 0)), *after]
        lengths |= {label: n for label, n in zip(labels, shape, strict=True) if lengths.get(label, 1) == 1}
        terms.append(set(labels))
    kept = {label for label in lengths if not label.isalpha() or (label in result if arrow else given.count(label) < 2)}
    left = terms[0]
    for at, right in enumerate(terms[1:], 2):
        later = kept.union(*terms[at:])
        sides = left & right & later, (left - right) & later, (right - left) & later, (left & right) - later
        yield Products(*(math.prod(lengths[label] for label in side) for side in sides))
        left = (left | right) & later


def _attention(call: Call) -> Iterator[Stage]:
    """Every score is counted, even under a causal mask."""
    (q, k, _, _, past), y = [*call.inputs, (), ()][:5], call.result
    heads, split = (q[1], 1) if len(q) == 4 else (call.attributes["q_num_heads"],) * 2
    batch, queries, keys = q[0] * heads, q[-2], k[-2] + (past[2] if past else 0)
    yield Products(batch, queries, keys, q[-1] // split)
    yield VectorStage(batch * queries * keys, _SOFTMAX_PASSES)
    yield Products(batch, queries, y[-1] // split, keys)


def _linear_attention(call: Call) -> Iterator[Stage]:
    """Each token writes a matrix for each head, and reads it. The delta rules read it before they write, too."""
    (batch, steps, keys), values = call.inputs[1:3]
    depth, reads_first = keys // call.attributes["kv_num_heads"], "delta" in call.attributes["update_rule"]
    yield VectorStage(batch * depth * values[2], 1 + reads_first, times=steps)
    yield VectorStage(batch * depth * call.result[2], 1, times=steps)


def _determinant(call: Call) -> Iterator[Stage]:
    """Each pivot updates a third of the matrix, on average."""
    yield VectorStage(ceil_div(math.prod(call.inputs[0]), 3), 1, times=call.inputs[0][-1])


def _fourier(call: Call) -> Iterator[Stage]:
    """A radix-2 transform: at each level, two real multiply-adds for each point."""
    bins = call.result[call.attributes.get("axis", -2)]
    is_halved = call.attributes["onesided"] and not call.attributes.get("inverse")
    points = max(2 * (bins - 1), 1) if is_halved else bins
    yield VectorStage(math.prod(call.result[:-1]) // max(bins, 1) * points, 2 * _ceil_log2(points))


_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("RNN", "GRU", "LSTM", "DynamicQuantizeLSTM"), _recurrence),
    **dict.fromkeys(("MatMul", "MatMulInteger", "Gemm", "FusedMatMul", "FusedGemm"), _matmul),
    **dict.fromkeys(("Conv", "ConvInteger", "CausalConvWithState", "FusedConv"), _conv),
    **dict.fromkeys(("Attention", "FlexAttention"), _attention),
    **dict.fromkeys(("DFT", "STFT"), _fourier),
    "QLinearMatMul": functools.partial(_matmul, second=3),
    "QLinearConv": functools.partial(_conv, weights=3),
    "GroupedMatMul": _grouped_matmul,
    "ConvTranspose": _conv_transpose,
    "DeformConv": _deform_conv,
    "Einsum": _einsum,
    "LinearAttention": _linear_attention,
    "Det": _determinant,
}

_STORE_STAGES = ("RNN", "GRU", "LSTM", "DeformConv", "Einsum")


def scratch_elements(op_type: str, stages: list[Stage]) -> int:
    """The largest result that a stage stores for a later one."""
    stored = stages[:-1] if op_type in _STORE_STAGES else []
    return max((s.batch * s.m * s.n if isinstance(s, Products) else s.elements for s in stored), default=0)


def stages_of(op_type: str, call: Callable[[], Call]) -> list[Stage]:
    """The operator's stages. If bytes alone decide its time, there are none and `call` is not called."""
    if op_type not in _RULES:
        return []
    try:
        stages = list(_RULES[op_type](call()))
    except (LookupError, ValueError, ZeroDivisionError):  # ONNX's inference lets through some that a run refuses
        raise invalid_argument("the shapes of its inputs do not fit each other or its attributes") from None
    return [stage for stage in stages if min(stage) > 0]

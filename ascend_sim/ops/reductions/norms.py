"""LayerNorm and RmsNorm, alone or with an Add before them, and InstanceNorm."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import NamedTuple

from ascend_sim import dtypes, kernel, ops
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.library._rows import steps
from ascend_sim.library._tiles.grids import Call, per_block
from ascend_sim.ops.common import tiling
from ascend_sim.ops.common.arguments import resolve_axis
from ascend_sim.ops.common.placement import NotModelled, on_aicore
from ascend_sim.ops.reductions.row_tiling import Extent, Parameter, RowProgram
from ascend_sim.ops.reductions.schedule import Rows
from ascend_sim.ops.reductions.tasks import TaskBuilder
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Shape, Tensor, broadcast_to

_MAX_MERGED_RMS_LENGTH = 2000  # SMALL_REDUCE_NUM in rms_norm_tiling.cpp and add_rms_norm_tiling.cpp of hicann/ops-nn


class _AffineTerm(NamedTuple):
    """A scale or a bias."""

    role: str
    call: Call
    operator: Callable[..., Tensor]
    tensor: Tensor


def _normalise(rows: Rows, centres: bool, epsilon: float, calls: tuple[Call, ...], emits: bool) -> None:
    if centres:
        mean = steps.centre(rows)
    inverse_deviation = steps.inverse_deviation(steps.mean_square(rows), epsilon)
    rows.apply(kernel.mul, inverse_deviation)
    for index, call in enumerate(calls):
        rows.apply_parameter(call, index)
    rows.store()
    if emits and centres:
        rows.emit(mean)
    if emits:
        rows.emit(inverse_deviation)


def _store_and_normalise(rows: Rows, centres: bool, epsilon: float, calls: tuple[Call, ...], emits: bool) -> None:
    rows.store()
    _normalise(rows, centres, epsilon, calls, emits)


def _terms(
    onnx_op: str, x: Tensor, scale: Tensor | None, bias: Tensor | None, executor: Executor | None
) -> list[_AffineTerm]:
    given = ("scale", kernel.mul, ops.mul, scale), ("bias", kernel.add, ops.add, bias)
    terms = [_AffineTerm(role, call, operator, tensor) for role, call, operator, tensor in given if tensor is not None]
    phase_one(executor, x, *(term.tensor for term in terms))
    for role, _, _, tensor in terms:
        if dtype_of(tensor) is not dtype_of(x):
            raise invalid_argument(
                f"the {role} of {onnx_op} must be {dtype_of(x)} like its input, not {dtype_of(tensor)}"
            )
    return terms


def _tasks(onnx_op: str, x: Tensor, epsilon: float, executor: Executor | None, name: str | None) -> TaskBuilder:
    if not isinstance(epsilon, numbers.Real) or math.isnan(epsilon):
        raise invalid_argument(f"the epsilon of {onnx_op} must be a number, not {epsilon!r}")
    placement = on_aicore(x.device.chip, onnx_op, dtype_of(x))
    return TaskBuilder(placement, executor, name or placement.vendor_op)


def _program(
    x: Tensor, terms: list[_AffineTerm], kind: Parameter, epsilon: float, *, centres: bool = True, emits: bool = False
) -> RowProgram:
    return RowProgram(
        _normalise, dtype_of(x), (centres, float(epsilon), tuple(term.call for term in terms), emits), stores=1,
        statistics=(dtypes.FLOAT32,) * (emits * (1 + centres)), parameters=(kind,) * len(terms), folds_copy=True,
        max_merged_length=math.inf if centres or tiling.has_registers(x.device.chip) else _MAX_MERGED_RMS_LENGTH,
    )  # fmt: skip


def _expanded(tasks: TaskBuilder, term: _AffineTerm, shape: Shape, full: Shape) -> Tensor:
    step = term.role.capitalize()
    return tasks.dense(broadcast_to(tasks.dense(term.tensor, step).reshape(shape), full), step)


def _over_last_axes(
    onnx_op: str, x: Tensor, scale: Tensor | None, bias: Tensor | None, axis: int, epsilon: float,
    executor: Executor | None, name: str | None, *, emits: bool = False,
) -> list[Tensor]:  # fmt: skip
    terms = _terms(onnx_op, x, scale, bias, executor)
    axis = resolve_axis(axis, x.ndim, onnx_op)
    row, kept = x.shape[axis:], x.shape[:axis] + (1,) * (x.ndim - axis)
    for role, _, _, tensor in terms:
        dims = zip(reversed(tensor.shape), reversed(x.shape), strict=False)
        if tensor.ndim > x.ndim or any(dim not in (1, wanted) for dim, wanted in dims):
            raise invalid_argument(
                f"the {role} of {onnx_op} does not broadcast from {list(tensor.shape)} to {list(x.shape)}"
            )
    if not x.size:
        if emits and 0 not in kept:
            raise NotModelled("an empty row has no mean")
        ex = phase_one(executor, x)
        y = ex.alloc_tensor(x.shape, dtype_of(x))
        return [y, *(ex.alloc_tensor(kept, dtypes.FLOAT32) for _ in range(2 * emits))]
    tasks = _tasks(onnx_op, x, epsilon, executor, name)
    # The kernel fuses the scale and bias only if they are the same for every row.
    fused = terms if all(math.prod(term.tensor.shape[: -len(row)]) == 1 for term in terms) else []
    parameters = [_expanded(tasks, term, term.tensor.shape[-len(row) :], row) for term in fused]
    program = _program(x, fused, "element", epsilon, centres=onnx_op == "LayerNormalization", emits=emits)
    y, *statistics = tasks.run(program, x, Extent.around(x.shape, axis, x.ndim), parameters, kept)
    for term in terms[len(fused) :]:
        y = term.operator(y, term.tensor, executor=executor, name=f"{tasks.name}/{term.role.capitalize()}")
    return [y, *statistics]


def layer_norm(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, *, axis: int = -1, epsilon: float = 1e-5,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias`, with the statistics of the axes from `axis` on."""
    return _over_last_axes("LayerNormalization", x, scale, bias, axis, epsilon, executor, name)[0]


def layer_norm_with_statistics(
    x: Tensor, scale: Tensor | None, bias: Tensor | None, *, axis: int = -1, epsilon: float = 1e-5,
    executor: Executor | None = None, name: str | None = None,
) -> list[Tensor]:  # fmt: skip
    """Return `layer_norm`, and each row's float32 mean and `1 / sqrt(variance + epsilon)`."""
    return _over_last_axes("LayerNormalization", x, scale, bias, axis, epsilon, executor, name, emits=True)


def rms_norm(
    x: Tensor, scale: Tensor | None, *, axis: int = -1, epsilon: float = 1e-5, executor: Executor | None = None,
    name: str | None = None,
) -> Tensor:  # fmt: skip
    """`x / sqrt(mean(x * x) + epsilon) * scale`, with the mean of the axes from `axis` on."""
    return _over_last_axes("RMSNormalization", x, scale, None, axis, epsilon, executor, name)[0]


def _of_sum(
    onnx_op: str, a: Tensor, b: Tensor, scale: Tensor, bias: Tensor | None, epsilon: float, emits: bool,
    executor: Executor | None, name: str | None, gives_sum: bool = True,
) -> list[Tensor]:  # fmt: skip
    phase_one(executor, a, b)
    terms, centres = _terms(onnx_op, a, scale, bias, executor), onnx_op == "AddLayerNorm"
    if a.shape != b.shape or dtype_of(a) is not dtype_of(b):
        raise invalid_argument(f"{onnx_op} adds two tensors of one shape and dtype, not {a!r} and {b!r}")
    axis = a.ndim - scale.ndim
    for role, _, _, tensor in terms:
        if not tensor.ndim or axis < 0 or tensor.shape != a.shape[axis:]:
            raise invalid_argument(
                f"the {role} of {onnx_op} must have the last axes of {list(a.shape)}, not {list(tensor.shape)}"
            )
    if not a.size:
        raise NotModelled(f"{onnx_op} of an empty tensor is not modelled")
    tasks = _tasks(onnx_op, a, epsilon, executor, name)
    # The vendor's AddRmsNorm adds float16 in float16. Every other sum is normalised before it is rounded.
    program = _program(a, terms, "element", epsilon, centres=centres, emits=emits)._replace(
        body=_store_and_normalise if gives_sum else _normalise, stores=1 + gives_sum,
        addend="rounded" if dtype_of(a) is dtypes.FLOAT16 and not centres else "exact",
    )  # fmt: skip
    if program.addend == "rounded":  # its float16 kernel takes several rows of any length
        program = program._replace(max_merged_length=math.inf)
    operands = [*(tasks.dense(term.tensor, term.role.capitalize()) for term in terms), tasks.dense(b)]
    kept = a.shape[:axis] + (1,) * scale.ndim
    results = tasks.run(program, a, Extent.around(a.shape, axis, a.ndim), operands, kept)
    return [*results[1:], results[0]] if gives_sum else results


def add_layer_norm(
    a: Tensor, b: Tensor, scale: Tensor, bias: Tensor | None, *, epsilon: float = 1e-5, statistics: bool = False,
    gives_sum: bool = True, executor: Executor | None = None, name: str | None = None,
) -> list[Tensor]:  # fmt: skip
    """Return the `layer_norm` of `a + b` over the axes that `scale` has, and `a + b`, from one task.

    With `statistics`, each row's float32 mean and `1 / sqrt(variance + epsilon)` come between the two. Without
    `gives_sum`, the sum is not stored.
    """
    return _of_sum("AddLayerNorm", a, b, scale, bias, epsilon, statistics, executor, name, gives_sum)


def add_rms_norm(
    a: Tensor, b: Tensor, scale: Tensor, *, epsilon: float = 1e-6, statistics: bool = False,
    executor: Executor | None = None, name: str | None = None,
) -> list[Tensor]:  # fmt: skip
    """Return the `rms_norm` of `a + b` over the axes that `scale` has, and `a + b`, from one task.

    With `statistics`, each row's float32 `1 / sqrt(mean square + epsilon)` comes between the two.
    """
    return _of_sum("AddRmsNorm", a, b, scale, None, epsilon, statistics, executor, name)


def instance_norm(
    x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5, executor: Executor | None = None,
    name: str | None = None,
) -> Tensor:  # fmt: skip
    """`layer_norm` of each channel of each image in [N, C, ...], with a scale and a bias for each channel."""
    onnx_op = "InstanceNormalization"
    terms = _terms(onnx_op, x, scale, bias, executor)
    if x.ndim < 2 or any(term.tensor.shape != x.shape[1:2] for term in terms):
        shapes = ", ".join(str(list(tensor.shape)) for tensor in (x, *(term.tensor for term in terms)))
        raise invalid_argument(f"{onnx_op} takes the shapes [N, C, ...], [C] and [C], not {shapes}")
    if not x.size:
        return phase_one(executor, x).alloc_tensor(x.shape, dtype_of(x))
    tasks = _tasks(onnx_op, x, epsilon, executor, name)
    blocks = [_expanded(tasks, term, (x.shape[1], 1), (*x.shape[:2], per_block(dtype_of(x)))) for term in terms]
    return tasks.run(_program(x, terms, "row", epsilon), x, Extent.around(x.shape, 2, x.ndim), blocks)[0]

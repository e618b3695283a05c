"""MatMul, with NumPy's rules for shapes, and its 8-bit form."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import DType
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import round_up
from ascend_sim.ops.common import loop_nest
from ascend_sim.ops.cube import task
from ascend_sim.ops.cube.arithmetic import CubeOperand, Result
from ascend_sim.ops.cube.formats import FRACTAL_ROWS, Format
from ascend_sim.ops.cube.host_products import HostProduct
from ascend_sim.ops.cube.schedule import CubeSchedule, Gather
from ascend_sim.ops.cube.task import Product, Quantisation
from ascend_sim.ops.layout import views
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.tensor import Shape, Tensor, restrided

DTYPES = (*task.FLOATS, *dtypes.named("int32 int64 uint32 uint64"))


def _product(a: CubeOperand, b: CubeOperand, result: Result, transposed: tuple[bool, bool]) -> HostProduct:
    """Give each operand the result's batch axes, to which its own broadcast, and its summed axis last."""
    a, b = a.viewed(np.matrix_transpose) if transposed[0] else a, b if transposed[1] else b.viewed(np.matrix_transpose)
    a, b = (x.viewed(lambda array: array[(None,) * (result.out.ndim - array.ndim)]) for x in (a, b))
    return HostProduct(a, b, result)


def _matrix_shape(x: Tensor, is_transposed: bool, as_vector: Shape) -> Shape:
    if x.ndim == 1:
        return as_vector
    return (*x.shape[:-2], x.shape[-1], x.shape[-2]) if is_transposed else x.shape


def _append(
    onnx_op: str, a: Tensor, b: Tensor, bias: Tensor | None, quantisation: Quantisation, dtype: DType,
    transpose_a: bool, transpose_b: bool, executor: Executor | None, name: str | None,
) -> Tensor:  # fmt: skip
    ex = phase_one(executor, a, b)
    if not a.ndim or not b.ndim:
        raise invalid_argument(f"{onnx_op} multiplies vectors and matrices, but has the shapes {a.shape} and {b.shape}")
    transposed = bool(transpose_a) and a.ndim > 1, bool(transpose_b) and b.ndim > 1
    left, right = _matrix_shape(a, transposed[0], (1, a.size)), _matrix_shape(b, transposed[1], (b.size, 1))
    (m, k), (depth, n) = left[-2:], right[-2:]
    if k != depth:
        raise invalid_argument(f"{onnx_op} cannot multiply {left} by {right}: {k} columns meet {depth} rows")
    batch = loop_nest.common_shape(onnx_op, (left[:-2], right[:-2]))
    if bias is not None and bias.shape != (n,):
        raise invalid_argument(f"the bias of {onnx_op} must have the shape {(n,)}, not {bias.shape}")
    shape = (*batch, *(m,) * (a.ndim > 1), *(n,) * (b.ndim > 1))
    if 0 in shape:
        return ex.alloc_tensor(shape, dtype)
    a, b = (views.contiguous(x, executor=executor) for x in (a, b))
    out, count = ex.alloc_tensor(shape, dtype), math.prod(batch)

    # If B is a single matrix, A's stack is treated as one tall matrix.
    is_tall = math.prod(right[:-2]) == 1 and not transposed[0]
    rows = (count * m,) if is_tall else (*batch, m)

    def routine(x: CubeOperand, y: CubeOperand, result: Result) -> Iterator[HostProduct]:
        # A parameter for each row would have to be copied to join the rows.
        joins = is_tall and all(each is None or each.size == 1 for each in (quantisation.a_zero, quantisation.a_scale))
        stack = rows if joins else (*batch, m)
        a_shape = (*rows, k) if joins else a.shape if a.ndim > 1 else left
        b_shape = (b.shape if b.ndim > 1 else right)[-2 if joins else 0 :]
        x, y = x.viewed(lambda array: array.reshape(a_shape)), y.viewed(lambda array: array.reshape(b_shape))
        yield _product(x, y, result.viewed(lambda array: array.reshape(*stack, n)), transposed)

    def schedule(form: Format) -> CubeSchedule:
        sizes = math.prod(rows[:-1]), rows[-1], n, k
        whole = CubeSchedule(*sizes, form, a.nbytes, b.nbytes, dtype.bits // 8, transposed=transposed)
        if is_tall and count > 1 and m > 1 and m % FRACTAL_ROWS and not whole.nd2nz(a.device.chip)[0]:
            # FRACTAL_NZ pads each matrix of the stack, so they do not join.
            return whole._replace(m=count * round_up(m, FRACTAL_ROWS), gather=Gather(images=count))
        return whole

    ex.append(
        Product(a, b, bias, quantisation, out).launcher(
            onnx_op, routine, schedule, multiply_adds=out.size * k, name=name,
            variant=lambda op_type: op_type if batch else op_type.removeprefix("Batch"),
            attributes={key: True for key, on in zip(("transpose_a", "transpose_b"), transposed, strict=True) if on},
        )
    )  # fmt: skip
    return out


def matmul(
    a: Tensor, b: Tensor, bias: Tensor | None = None, *, transpose_a: bool = False, transpose_b: bool = False,
    dtype: DType | None = None, onnx_op: str = "MatMul", executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """`a @ b + bias`, rounded once to `dtype`. `bias` is a row, and `onnx_op` decides the placement."""
    phase_one(executor, a, b, *(() if bias is None else (bias,)))
    dtype = task.checked_result_type(onnx_op, DTYPES, a, b, bias, dtype)
    return _append(onnx_op, a, b, bias, Quantisation(), dtype, transpose_a, transpose_b, executor, name)


def _shaped(parameter: Tensor | None, x: Tensor | None, summed_axis: int, what: str) -> Tensor | None:
    """Shape a scale or zero point to broadcast to `x`. It cannot vary along `summed_axis`."""
    if parameter is None:
        return None
    if parameter.size == 1:
        return restrided(parameter, (), ())
    if x is None or x.ndim < 2:
        raise invalid_argument(f"{what} must have one element, not the shape {parameter.shape}")
    shaped = parameter[:, None] if parameter.ndim == 1 and summed_axis == -1 else parameter
    dims = (1,) * (x.ndim - shaped.ndim) + shaped.shape
    if len(dims) > x.ndim or dims[summed_axis] != 1 or any(n not in (1, m) for n, m in zip(dims, x.shape, strict=True)):
        raise invalid_argument(
            f"{what} has the shape {parameter.shape}, but needs one element, or one for each "
            f"{'row' if summed_axis == -1 else 'column'} of {x.shape}"
        )
    return shaped


def quantised_matmul(
    a: Tensor, b: Tensor, quantisation: Quantisation, bias: Tensor | None = None, *, transpose_a: bool = False,
    transpose_b: bool = False, executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """`(a - a_zero) @ (b - b_zero) + bias`.

    Zero points and scales are scalar, per row of `a` or per column of `b`. Only the zero points and a rescaling
    follow a transpose.
    """
    phase_one(executor, a, b, *quantisation.tensors, *(() if bias is None else (bias,)))
    q, onnx_op = quantisation, "MatMulInteger" if quantisation.out_zero is None else "QLinearMatMul"
    dtype = q.result_type(onnx_op, a, b, bias)
    a_scale = _shaped(q.a_scale, a, -1, "the first scale")
    b_scale = _shaped(q.b_scale, b, -2, "the second scale")
    # A vector's axis is missing from the result, to which the scales must broadcast.
    if a_scale is not None and a_scale.ndim and b.ndim == 1:
        a_scale = a_scale[..., 0]
    if b_scale is not None and b_scale.ndim > 1 and a.ndim == 1:
        b_scale = b_scale[..., 0, :]
    shaped = Quantisation(
        _shaped(q.a_zero, a, -2 if transpose_a else -1, "the first zero point"),
        _shaped(q.b_zero, b, -1 if transpose_b else -2, "the second zero point"),
        a_scale, b_scale,
        _shaped(q.out_scale, None, 0, "the result's scale"),
        _shaped(q.out_zero, None, 0, "the result's zero point"), q.rescaling,
    )  # fmt: skip
    return _append(onnx_op, a, b, bias, shaped, dtype, transpose_a, transpose_b, executor, name)

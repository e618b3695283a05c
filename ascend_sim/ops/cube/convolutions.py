"""Conv, ConvTranspose and their 8-bit forms, over any number of axes after (image, channel)."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from ascend_sim.dtypes import DType
from ascend_sim.errors import invalid_argument
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.ops.common.arguments import checked_int
from ascend_sim.ops.common.windows import Axis, Window
from ascend_sim.ops.cube import im2col, task
from ascend_sim.ops.cube.formats import FRACTAL_ROWS, SMALL_C0, Format, format_of
from ascend_sim.ops.cube.schedule import CubeSchedule, Gather
from ascend_sim.ops.cube.task import Product, Quantisation
from ascend_sim.ops.layout import views
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.launcher import Cost
from ascend_sim.runtime.tensor import Shape, Tensor, restrided

_DEFAULT = Window()
_TRANSPOSED = ("ConvTranspose", "ConvTransposeInteger")


def schedule(
    form: Format, x: Shape, kernel: Shape, out: Shape, groups: int, result_element_bytes: int, stride: int,
    c0: int | None = None, dilation: int = 1,
) -> CubeSchedule:  # fmt: skip
    """Map a convolution to a product. A has a row per output pixel, with channels padded to fractals per tap.

    Groups that would underfill a fractal are merged, with zero weights between them. A transposed
    convolution is a plain one over an input with zeros inserted. With a small `c0`, several taps share a fractal.
    `stride` is that of the last axis, and `dilation` that of the first.
    """
    channels, filters, taps = max(x[1] // groups, 1), out[1] // groups, math.prod(kernel)
    filling = (unit // math.gcd(unit, n) for unit, n in ((form.fractal_depth, channels), (FRACTAL_ROWS, filters)))
    joined = min(math.lcm(*filling), groups)
    batch, n = ceil_div(groups, joined), joined * filters
    depth = round_up(joined * channels, c0 or form.fractal_depth)
    inputs, outputs = math.prod(x[2:]), math.prod(out[2:])
    halo = min((kernel[0] - 1) * dilation * math.prod(x[3:]), inputs)
    return CubeSchedule(
        batch, x[0] * round_up(outputs, FRACTAL_ROWS), n, taps * depth, form,
        a_bytes=x[0] * min(inputs, outputs * taps) * batch * depth * form.element_bytes,
        b_bytes=batch * taps * depth * round_up(n, FRACTAL_ROWS) * form.element_bytes,
        result_element_bytes=result_element_bytes,
        gather=Gather(taps, inputs / outputs, halo, stride, out[-1], x[0]),
    )  # fmt: skip


def window_sum_cost(device: Device, dtype: DType, x: Shape, kernel: Shape, out: Shape) -> Cost:
    """Time per-channel window sums as a depthwise convolution. No shape may be empty."""
    stride = max(ceil_div(x[-1] - kernel[-1], max(out[-1] - 1, 1)), 1)
    return schedule(format_of(device.chip, dtype), x, kernel, out, x[1], dtype.bits // 8, stride).cost(device)


def _check_ranks(onnx_op: str, x: Tensor, w: Tensor, groups: int) -> None:
    if x.ndim < 3 or w.ndim != x.ndim:
        raise invalid_argument(
            f"{onnx_op} needs an input and weights of one rank, at least 3, but has {x.shape} and {w.shape}"
        )
    if checked_int(groups, f"the groups of {onnx_op}") < 1 or w.shape[0] % groups:
        raise invalid_argument(f"{onnx_op} cannot split the weights {w.shape} into {groups} groups")


def _append(
    onnx_op: str, x: Tensor, w: Tensor, bias: Tensor | None, quantisation: Quantisation, dtype: DType,
    axes: tuple[Axis, ...], groups: int, hf32: bool, executor: Executor | None, name: str | None,
    small_channel: bool = False,
) -> Tensor:  # fmt: skip
    ex, is_transposed = phase_one(executor, x, w), onnx_op in _TRANSPOSED
    channels, filters = (w.shape[0], w.shape[1] * groups)[:: 1 if is_transposed else -1]
    if x.shape[1] != channels:
        raise invalid_argument(
            f"the input of {onnx_op} has {x.shape[1]} channels, but the weights {w.shape} in "
            f"{groups} group{'s' * (groups > 1)} take {channels}"
        )
    if bias is not None and bias.shape != (filters,):
        raise invalid_argument(f"the bias of {onnx_op} must have the shape {(filters,)}, not {bias.shape}")
    shape = (x.shape[0], filters, *(axis.outputs for axis in axes))
    if 0 in shape:
        return ex.alloc_tensor(shape, dtype)
    x, w = (views.contiguous(each, executor=executor) for each in (x, w))
    out = ex.alloc_tensor(shape, dtype)

    def variant(op_type: str) -> str:
        if len(axes) > 2:
            return op_type.replace("2D", "3D")
        return "DepthwiseConv2D" if 1 < groups == channels and not is_transposed else op_type

    routine = im2col.convolve_transposed if is_transposed else im2col.convolve
    attributes: dict[str, object] = {
        "strides": [axis.stride for axis in axes], "dilations": [axis.dilation for axis in axes], "groups": groups,
    }  # fmt: skip
    c0 = SMALL_C0 if small_channel and channels <= SMALL_C0 and groups == 1 and len(axes) <= 2 else None
    if c0:
        attributes["input_c0"] = c0
    window = 1 if is_transposed else axes[-1].stride, c0, axes[0].dilation

    def scheduled(form: Format) -> CubeSchedule:
        product = schedule(form, x.shape, w.shape[2:], shape, groups, dtype.bits // 8, *window)
        if is_transposed and any(axis.stride > 1 for axis in axes) and not x.device.chip.family.has_fixpipe:
            # The input is spread in UB: one pass writes the zeros, and another takes the whole to L1.
            return product._replace(vector_passes=ceil_div(channels * form.element_bytes, filters))
        return product

    ex.append(
        Product(x, w, bias, quantisation, out, trailing_axes=len(axes)).launcher(
            onnx_op, functools.partial(routine, axes=axes, groups=groups),
            scheduled,
            multiply_adds=(x if is_transposed else out).size * math.prod(w.shape[1:]), variant=variant, name=name,
            attributes=attributes, hf32=hf32,
        )
    )  # fmt: skip
    return out


def _float_result_type(
    onnx_op: str, x: Tensor, w: Tensor, bias: Tensor | None, groups: int, dtype: DType | None, executor: Executor | None
) -> DType:
    phase_one(executor, x, w, *(() if bias is None else (bias,)))
    dtype = task.checked_result_type(onnx_op, task.FLOATS, x, w, bias, dtype)
    _check_ranks(onnx_op, x, w, groups)
    return dtype


def conv(
    x: Tensor, w: Tensor, bias: Tensor | None = None, *, window: Window = _DEFAULT, groups: int = 1,
    dtype: DType | None = None, hf32: bool = True, small_channel: bool = False, executor: Executor | None = None,
    name: str | None = None,
) -> Tensor:  # fmt: skip
    """ONNX's Conv, with a result of `dtype`. With `hf32`, a cube rounds float32 operands to that format.

    With `small_channel`, an image of at most 4 channels is padded to 4, and not to a whole fractal.
    """
    dtype = _float_result_type("Conv", x, w, bias, groups, dtype, executor)
    axes = window.axes(x.shape[2:], w.shape[2:])
    return _append("Conv", x, w, bias, Quantisation(), dtype, axes, groups, hf32, executor, name, small_channel)


def conv_transpose(
    x: Tensor, w: Tensor, bias: Tensor | None = None, *, window: Window = _DEFAULT, groups: int = 1,
    output_padding: Sequence[int] | None = None, output_shape: Sequence[int] | None = None, hf32: bool = True,
    dtype: DType | None = None, executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """ONNX's ConvTranspose."""
    dtype = _float_result_type("ConvTranspose", x, w, bias, groups, dtype, executor)
    axes = window.transposed_axes(x.shape[2:], w.shape[2:], output_padding, output_shape)
    return _append("ConvTranspose", x, w, bias, Quantisation(), dtype, axes, groups, hf32, executor, name)


def _per_filter(parameter: Tensor | None, what: str, filters: int = 1, trailing_axes: int = 0) -> Tensor | None:
    """Shape a scale or zero point as a scalar, or per filter with `trailing_axes` axes of 1."""
    if parameter is None:
        return None
    if parameter.size == 1:
        return restrided(parameter, (), ())
    if parameter.shape != (filters,):
        choice = f", or one for each of the {filters} filters" * (filters > 1)
        raise invalid_argument(f"{what} has the shape {parameter.shape}, but needs one element{choice}")
    return parameter[(..., *[None] * trailing_axes)]


def quantised_conv(
    x: Tensor, w: Tensor, quantisation: Quantisation, bias: Tensor | None = None, *, window: Window = _DEFAULT,
    groups: int = 1, small_channel: bool = False, executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """ConvInteger, or QLinearConv if there are scales. The weights' zero point and scale may be per filter."""
    phase_one(executor, x, w, *quantisation.tensors, *(() if bias is None else (bias,)))
    q, onnx_op = quantisation, "ConvInteger" if quantisation.out_zero is None else "QLinearConv"
    dtype = q.result_type(onnx_op, x, w, bias)
    _check_ranks(onnx_op, x, w, groups)
    shaped = Quantisation(
        _per_filter(q.a_zero, "the input's zero point"),
        _per_filter(q.b_zero, "the weights' zero point", w.shape[0], w.ndim - 1),
        _per_filter(q.a_scale, "the input's scale"),
        _per_filter(q.b_scale, "the weights' scale", w.shape[0], w.ndim - 2),
        _per_filter(q.out_scale, "the result's scale"),
        _per_filter(q.out_zero, "the result's zero point"),
        q.rescaling,
    )
    axes = window.axes(x.shape[2:], w.shape[2:])
    return _append(onnx_op, x, w, bias, shaped, dtype, axes, groups, False, executor, name, small_channel)


def quantised_conv_transpose(
    x: Tensor, w: Tensor, quantisation: Quantisation, bias: Tensor | None = None, *, window: Window = _DEFAULT,
    groups: int = 1, output_padding: Sequence[int] | None = None, output_shape: Sequence[int] | None = None,
    executor: Executor | None = None, name: str | None = None,
) -> Tensor:  # fmt: skip
    """ConvTranspose of 8-bit operands, with zero points and a rescaling. The weights' may follow their axis 1."""
    phase_one(executor, x, w, *quantisation.tensors, *(() if bias is None else (bias,)))
    q, onnx_op = quantisation, "ConvTransposeInteger"
    dtype = q.result_type(onnx_op, x, w, bias)
    _check_ranks(onnx_op, x, w, groups)
    shaped = Quantisation(
        _per_filter(q.a_zero, "the input's zero point"),
        _per_filter(q.b_zero, "the weights' zero point", w.shape[1], w.ndim - 2),
        rescaling=q.rescaling,
    )
    axes = window.transposed_axes(x.shape[2:], w.shape[2:], output_padding, output_shape)
    return _append(onnx_op, x, w, bias, shaped, dtype, axes, groups, False, executor, name)

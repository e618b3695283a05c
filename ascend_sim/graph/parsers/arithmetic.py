"""The element-wise operators: arithmetic, comparisons, logic and activations."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ascend_sim import dtypes, ops
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.registry import onnx_op
from ascend_sim.graph.values import Value, common_dtype
from ascend_sim.ops import elementwise
from ascend_sim.ops.common import loop_nest, placement
from ascend_sim.runtime.tensor import Shape, Tensor

_Parser = Callable[..., Value]
_ON_AICPU = {"Add": ops.add, "Mul": ops.mul}


def _for_each(**since: int) -> Callable[[_Parser], _Parser]:

    def register(parser: _Parser) -> _Parser:
        for op_type, version in since.items():
            onnx_op(op_type, since=version)(parser)
        return parser

    return register


def _operands(g: GraphBuilder, values: Sequence[Value | None]) -> list[elementwise.Operand]:
    """Turn values of one dtype into operands. One-element constants become immediates, but one tensor remains."""
    dtype = common_dtype(*values)
    placement.on_aicore(g.device.chip, g.node.op_type, g.working_type(dtype))  # before any Cast is appended
    numbers = [None if value is None or dtype.kind == "complex" else g.scalar(value) for value in values]
    if all(value is None or number is not None for value, number in zip(values, numbers, strict=True)):
        numbers[0] = None
    return [
        g.tensor(value) if number is None and value is not None else number
        for value, number in zip(values, numbers, strict=True)
    ]


def _result(g: GraphBuilder, tensor: Tensor, like: Value, *values: Value | None) -> Value:
    """Wrap a result, adding any leading axes that an immediate operand broadcasts to."""
    rank = max(len(value.shape) for value in (like, *values) if value is not None)
    if rank > tensor.ndim:
        tensor = tensor.reshape((1,) * (rank - tensor.ndim) + tensor.shape)
    return Value.on_device(tensor, dtypes.BOOL if dtype_of(tensor) is dtypes.BOOL else like.dtype)


def _apply(g: GraphBuilder, first: Value, *others: Value | None, **attributes: Any) -> Value:
    operands = _operands(g, (first, *others))
    return _result(g, elementwise.apply(g.node.op_type, *operands, **attributes, **g.launch), first, *others)


@_for_each(
    Abs=6, Ceil=6, Erf=9, Exp=6, Floor=6, HardSwish=14, IsNaN=9, Log=6, Mish=18, Neg=6, Not=1, Reciprocal=6, Relu=6,
    Round=11, Sigmoid=6, Sign=9, Softplus=1, Softsign=1, Sqrt=6, Tanh=6,
)  # fmt: skip
def unary(g: GraphBuilder, x: Value) -> Value:
    return _apply(g, x)


@_for_each(
    Add=7, And=7, Div=7, Equal=7, Greater=7, GreaterOrEqual=12, Less=7, LessOrEqual=12, Mul=7, Or=7, Sub=7, Xor=7
)
def binary(g: GraphBuilder, a: Value, b: Value) -> Value:
    op_type, dtype = g.node.op_type, common_dtype(a, b)
    if op_type in _ON_AICPU and placement.place(g.device.chip, op_type, g.working_type(dtype)).engine == "AI_CPU":
        return Value.on_device(_ON_AICPU[op_type](g.tensor(a), g.tensor(b), **g.launch), dtype)
    return _apply(g, a, b)


@_for_each(Max=6, Mean=6, Min=6, Sum=6)
def variadic(g: GraphBuilder, *inputs: Value) -> Value:
    return _apply(g, *inputs)


@_for_each(Celu=12, Elu=6, Swish=24, ThresholdedRelu=10)
def with_alpha(g: GraphBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return _apply(g, x, alpha=alpha)


@onnx_op("LeakyRelu", since=6)
def leaky_relu(g: GraphBuilder, x: Value, *, alpha: float = 0.01) -> Value:
    return _apply(g, x, alpha=alpha)


@onnx_op("HardSigmoid", since=6)
def hard_sigmoid(g: GraphBuilder, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return _apply(g, x, alpha=alpha, beta=beta)


@onnx_op("Selu", since=6)
def selu(g: GraphBuilder, x: Value, *, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Value:
    return _apply(g, x, alpha=alpha, gamma=gamma)


@onnx_op("Gelu", since=20)
def gelu(g: GraphBuilder, x: Value, *, approximate: str = "none") -> Value:
    return _apply(g, x, approximate=approximate)


@onnx_op("IsInf", since=10)
def is_inf(g: GraphBuilder, x: Value, *, detect_negative: int = 1, detect_positive: int = 1) -> Value:
    return _apply(g, x, detect_negative=detect_negative, detect_positive=detect_positive)


@onnx_op("PRelu", since=7)
def prelu(g: GraphBuilder, x: Value, slope: Value) -> Value:
    if loop_nest.common_shape("PRelu", (x.shape, slope.shape)) != x.shape:
        raise invalid_argument(f"its slope of the shape {list(slope.shape)} does not broadcast to {list(x.shape)}")
    return _apply(g, x, slope)


@onnx_op("Clip", since=6)
def clip_by_attributes(g: GraphBuilder, x: Value, *, min: float | None = None, max: float | None = None) -> Value:
    return _result(g, elementwise.apply("Clip", *_operands(g, [x]), min, max, **g.launch), x)


@onnx_op("Clip", since=11)
def clip(g: GraphBuilder, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    if any(bound is not None and math.prod(bound.shape) != 1 for bound in (low, high)):
        raise invalid_argument("its bounds must be scalars")
    return _apply(g, x, low, high).reshaped(x.shape)


@onnx_op("Pow", since=7)
def power(g: GraphBuilder, x: Value, y: Value) -> Value:
    if y.dtype.kind not in ("float", "int", "uint"):
        raise invalid_argument(f"its exponent must be a real number, not {y.dtype}")
    (base,), number = _operands(g, [x]), g.scalar(y)
    exponent = g.tensor(y) if number is None else number
    return _result(g, elementwise.apply("Pow", base, exponent, **g.launch), x, y)


@onnx_op("Where", since=9)
def where(g: GraphBuilder, condition: Value, yes: Value, no: Value) -> Value:
    if condition.dtype is not dtypes.BOOL:
        raise invalid_argument(f"its condition must be bool, not {condition.dtype}")
    choices = _operands(g, (yes, no))
    return _result(g, elementwise.apply("Where", g.tensor(condition), *choices, **g.launch), yes, no)


@onnx_op("BatchNormalization", since=7, outputs=5)
def batch_normalization(
    g: GraphBuilder, x: Value, scale: Value, bias: Value, mean: Value, variance: Value, *, epsilon: float = 1e-5,
    momentum: float = 0.9, spatial: int = 1, training_mode: int = 0,
) -> Value:  # fmt: skip
    if training_mode or any(g.node.outputs[1:]):
        raise placement.NotModelled("BatchNormalization has a kernel here only for inference")
    wanted: Shape = (x.shape[1:2] if spatial else x.shape[1:]) or (1,)
    for value in (scale, bias, mean, variance):
        if value.shape != wanted or value.dtype.kind != "float":
            found = f"{value.dtype} {list(value.shape)}"
            raise invalid_argument(f"its parameters must be floats of the shape {list(wanted)}, not {found}")
        placement.on_aicore(g.device.chip, "BatchNormalization", value.own_type)
    (data,), along_channels = _operands(g, [x]), wanted + (1,) * (len(x.shape) - 1 - len(wanted))
    # The parameters are never narrowed: a variance may well be beyond float16.
    gain, shift, centre, spread = (g.tensor_as_is(v).reshape(along_channels) for v in (scale, bias, mean, variance))
    factor = elementwise.apply("BatchNormalization/Factor", gain, spread, epsilon=epsilon, **g.subtask("Factor"))
    return Value.on_device(elementwise.apply("BatchNormalization", data, centre, factor, shift, **g.launch), x.dtype)

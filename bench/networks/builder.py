"""Writes ONNX graphs for timing only, with the nodes that PyTorch's exporter writes. Weights are ConstantOfShape nodes.

A batch normalisation after a convolution is left out, since the exporter folds it in.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

_ZERO = np.float32(0)
END = np.iinfo(np.int64).max


class Net:
    """A graph builder. `widths` has the channels or features of each tensor, and `sides` the height of each image."""

    def __init__(self, shape: Sequence[int], element: int = TensorProto.FLOAT) -> None:
        self.batch, self._inputs = shape[0], [helper.make_tensor_value_info("x", element, shape)]
        self._nodes: list[Any] = []
        self.widths, self.sides = {"x": shape[1]}, {"x": shape[-1]}

    def input(self, name: str, shape: Sequence[int], element: int) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element, shape))
        self.widths[name] = self.sides[name] = shape[-1]
        return name

    def results(self, count: int, op_type: str, *inputs: str, width: int = 0, side: int = 0, **attrs: Any) -> list[str]:
        name = f"{op_type}_{len(self._nodes)}"
        outputs = [name, *(f"{name}_{at}" for at in range(1, count))]
        self._nodes.append(helper.make_node(op_type, inputs, outputs, name, **attrs))
        for each in outputs:
            self.widths[each] = width or (self.widths[inputs[0]] if inputs else 0)
            self.sides[each] = side or (self.sides[inputs[0]] if inputs else 0)
        return outputs

    def op(self, op_type: str, *inputs: str, width: int = 0, **attributes: Any) -> str:
        return self.results(1, op_type, *inputs, width=width, **attributes)[0]

    def constant(self, value: Any, dtype: type = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def weight(self, *shape: int, value: Any = _ZERO) -> str:
        return self.op("ConstantOfShape", self.constant(shape), value=numpy_helper.from_array(np.array([value])))

    def with_number(self, op_type: str, x: str, number: float) -> str:
        return self.op(op_type, x, self.constant(number, np.float32))

    def layer(self, op_type: str, x: str, shape: Sequence[int], **attributes: Any) -> str:
        """A product with weights of `shape`, whose first axis is the result's width, and a bias."""
        return self.op(op_type, x, self.weight(*shape), self.weight(shape[0]), width=shape[0], **attributes)

    def conv(
        self, x: str, width: int, kernel: int | tuple[int, int], stride: int = 1, groups: int = 1,
        pad: int | None = None, dilation: int = 1,
    ) -> str:  # fmt: skip
        window = (kernel, kernel) if isinstance(kernel, int) else kernel
        pads = [each // 2 * dilation if pad is None else pad for each in window]
        side = (self.sides[x] + 2 * pads[0] - dilation * (window[0] - 1) - 1) // stride + 1
        geometry = {"strides": [stride] * 2, "pads": pads * 2, "dilations": [dilation] * 2, "group": groups}
        return self.layer("Conv", x, (width, self.widths[x] // groups, *window), side=side, **geometry)

    def depthwise(self, x: str, kernel: int, stride: int = 1) -> str:
        return self.conv(x, self.widths[x], kernel, stride, self.widths[x])

    def conv_transpose(self, x: str, width: int, kernel: int) -> str:
        """Doubles the height and the width."""
        weights = self.weight(self.widths[x], width, kernel, kernel), self.weight(width)
        geometry = {"strides": [2, 2], "pads": [kernel // 2 - 1] * 4}
        return self.op("ConvTranspose", x, *weights, width=width, side=2 * self.sides[x], **geometry)

    def batch_norm(self, x: str) -> str:
        return self.op("BatchNormalization", x, *(self.weight(self.widths[x], value=np.float32(1)) for _ in range(4)))

    def pool(
        self, x: str, kernel: int, pad: int = 0, stride: int = 2, kind: str = "MaxPool", ceil: bool = False
    ) -> str:
        side = (self.sides[x] + 2 * pad - kernel + ceil * (stride - 1)) // stride + 1
        geometry = {"kernel_shape": [kernel] * 2, "strides": [stride] * 2, "pads": [pad] * 4, "ceil_mode": int(ceil)}
        return self.op(kind, x, side=side, **geometry)

    def upsample(self, x: str) -> str:
        mode = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.op("Resize", x, "", self.constant([1, 1, 2, 2], np.float32), side=2 * self.sides[x], **mode)

    def bilinear(self, x: str, side: int, coordinates: str = "half_pixel") -> str:
        sizes = self.constant([self.batch, self.widths[x], side, side])
        return self.op("Resize", x, "", "", sizes, side=side, mode="linear", coordinate_transformation_mode=coordinates)

    def relu(self, x: str) -> str:
        return self.op("Relu", x)

    def relu6(self, x: str) -> str:
        return self.op("Clip", x, self.constant(0, np.float32), self.constant(6, np.float32))

    def leaky(self, x: str, slope: float = 0.1) -> str:
        return self.op("LeakyRelu", x, alpha=slope)

    def sigmoid(self, x: str) -> str:
        return self.op("Sigmoid", x)

    def hard_sigmoid(self, x: str) -> str:
        return self.op("HardSigmoid", x, alpha=1 / 6)

    def hard_swish(self, x: str) -> str:
        return self.op("Mul", x, self.hard_sigmoid(x))

    def silu(self, x: str) -> str:
        return self.op("Mul", x, self.sigmoid(x))

    def mish(self, x: str) -> str:
        return self.op("Mul", x, self.op("Tanh", self.op("Softplus", x)))

    def gelu(self, x: str) -> str:
        gate = self.with_number("Add", self.op("Erf", self.with_number("Div", x, math.sqrt(2))), 1)
        return self.with_number("Mul", self.op("Mul", x, gate), 0.5)

    def tanh_gelu(self, x: str) -> str:
        cubic = self.op("Add", x, self.with_number("Mul", self.with_number("Pow", x, 3), 0.044715))
        gate = self.with_number("Add", self.op("Tanh", self.with_number("Mul", cubic, math.sqrt(2 / math.pi))), 1)
        return self.op("Mul", self.with_number("Mul", x, 0.5), gate)

    def dense(self, x: str, width: int) -> str:
        return self.layer("Gemm", x, (width, self.widths[x]), transB=1)

    def linear(self, x: str, width: int, *, has_bias: bool = True) -> str:
        product = self.op("MatMul", x, self.weight(self.widths[x], width), width=width)
        return self.op("Add", self.weight(width), product, width=width) if has_bias else product

    def reshape(self, x: str, *shape: int, width: int = 0) -> str:
        return self.op("Reshape", x, self.constant(shape), width=width or shape[-1])

    def transpose(self, x: str, *order: int, width: int = 0) -> str:
        return self.op("Transpose", x, perm=order, width=width)

    def concat(self, *parts: str, axis: int = 1) -> str:
        """The result's width is the sum, which is right if `axis` is that of the channels."""
        return self.op("Concat", *parts, axis=axis, width=sum(self.widths[part] for part in parts))

    def split(self, x: str, *sizes: int, axis: int = 1) -> list[str]:
        parts = self.results(len(sizes), "Split", x, self.constant(sizes), axis=axis)
        self.widths.update(zip(parts, sizes, strict=True))
        return parts

    def slice(self, x: str, axis: int, start: int, stop: int = END, step: int = 1) -> str:
        return self.op("Slice", x, *(self.constant([each]) for each in (start, stop, axis, step)))

    def norm(self, x: str) -> str:
        return self.op("LayerNormalization", x, self.weight(self.widths[x]), self.weight(self.widths[x]))

    def classes(self, x: str) -> ModelProto:
        return self.model(self.dense(self.op("Flatten", self.op("GlobalAveragePool", x)), 1000))

    def model(self, *results: str) -> ModelProto:
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in results]
        graph = helper.make_graph(self._nodes, "network", self._inputs, outputs)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])

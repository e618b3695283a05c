"""What the passes share: the parameters of quantisers, and the steps from a product's int32 sums to its result."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import helper

from ascend_sim.dtypes import INT8, UINT8, Array
from ascend_sim.graph.ir import Constant, Graph, Node, Operator, Value
from ascend_sim.graph.onnx import operators
from ascend_sim.graph.onnx.parsers.quantisation import full_scale
from ascend_sim.graph.onnx.parsers.quantised_products import ADDEND, FACTORS, decoded
from ascend_sim.graph.onnx.registry import INTERNAL_DOMAIN

PRODUCTS = ("QuantConv", "QuantConvTranspose", "QuantMatMul")
"""The operators of `parsers/quantised_products`."""


def weight(name: str, array: Array) -> Value:
    return Value(name, constant=Constant.of(array))


def product_operator(node: Node) -> Operator:
    """The 8-bit form of a Conv, ConvTranspose, MatMul or Gemm. It lacks the factors of a Gemm."""
    op_type, attributes = node.op_type, {name: value for name, value in node.attributes.items() if value != []}
    if op_type == "Gemm":
        op_type, attributes = "MatMul", {name: attributes.get(name, 0) for name in ("transA", "transB")}
    return operators.built_in(f"Quant{op_type}", FACTORS + 1, domain=INTERNAL_DOMAIN, **attributes)


class Linear(NamedTuple):
    """The constant parameters of a QuantizeLinear or a DequantizeLinear."""

    scale: Array
    zero: Array
    """Both are vectors of one length."""
    axis: int

    @classmethod
    def of(cls, node: Node | None, op_type: str) -> Linear | None:
        """None unless `node` is such an operator, with positive scales for the whole tensor or along one axis."""
        if node is None or node.op_type != op_type or not node.is_fusable or node.attributes.get("block_size"):
            return None
        x, *given = node.reads
        integers = (x if op_type == "DequantizeLinear" else node.result).type.element
        if integers is None or integers.kind not in "iu" or any(value.constant is None for value in given):
            return None
        fillers = zip(given, (1, 0), strict=False)  # for a weight file that is missing
        scale, *zeros = (value.constant.read_or(filler).reshape(-1) for value, filler in fillers if value.constant)
        zero, axis = zeros[0] if zeros else np.zeros(scale.size, integers), node.attributes.get("axis", 1)
        if zero.size != scale.size or not (np.isfinite(scale) & (scale > 0)).all():
            return None
        if scale.size == 1:
            return cls(scale.astype(np.float32), zero, 0)
        if x.shape is None or not -len(x.shape) <= axis < len(x.shape) or x.shape[axis] != scale.size:
            return None
        return cls(scale.astype(np.float32), zero, axis % len(x.shape))

    @property
    def is_8_bit(self) -> bool:
        return self.zero.dtype in (INT8.numpy, UINT8.numpy)

    @property
    def is_per_tensor(self) -> bool:
        return self.scale.size == 1


def dequantiser(node: Node | None) -> Linear | None:
    """The parameters of a DequantizeLinear, or of an AscendAntiQuant whose offset is an int8."""
    if node is None or node.op_type != "AscendAntiQuant" or not node.is_fusable or node.reads[0].type.dtype is not INT8:
        return Linear.of(node, "DequantizeLinear")
    given = node.attributes
    scale, offset = full_scale(given.get("scale", 0), given.get("sqrt_mode", 0)), given.get("offset", 0)
    is_usual = 0 < scale < math.inf and offset in range(-128, 128)
    return Linear(np.array([scale], np.float32), np.array([offset], np.int8), 0) if is_usual else None


class Step(NamedTuple):
    """A `cube.Step` with its factors, which are numbers or have one element for each channel."""

    scale: Any = 1.0
    shift: Any = 0.0
    rounds: bool = False
    low: float = -math.inf
    high: float = math.inf
    adds: float = 0
    stores: bool = False

    @property
    def is_linear(self) -> bool:
        return not (self.rounds or self.stores or self.adds) and (self.low, self.high) == (-math.inf, math.inf)

    def clipped(self, low: float, high: float = math.inf) -> Step:
        return self._replace(low=min(max(self.low, low), high), high=min(max(self.high, low), high))


class Rescaling(NamedTuple):
    """A product, with the nodes after it whose work its steps do."""

    nodes: tuple[Node, ...]
    steps: tuple[Step, ...]
    zero: int = 0
    """The zero point of an 8-bit result."""
    addend: Value | None = None
    stored: Value | None = None

    @classmethod
    def of(cls, product: Node) -> Rescaling | None:
        """None if the product gives its sums."""
        factors, given = product.inputs[FACTORS], product.attributes
        if factors is None or factors.constant is None:
            return None
        pairs = zip(factors.constant.read(), decoded(given["steps"]), strict=True)
        steps = tuple(Step(scale, shift, *rest) for (scale, shift), rest in pairs)
        return cls((product,), steps, given["zero"], product.input(ADDEND))

    @property
    def result(self) -> Value:
        return self.nodes[-1].result

    def with_last(self, step: Step) -> Rescaling:
        return self._replace(steps=(*self.steps[:-1], step))

    def followed_by(self, step: Step) -> Rescaling:
        """Add a step, or merge it into a last one that only scales and shifts."""
        last = self.steps[-1]
        if last.is_linear:
            scale, shift = last.scale * step.scale, last.shift * step.scale + step.shift
            return self.with_last(step._replace(scale=scale, shift=shift))
        return self._replace(steps=(*self.steps, step))

    def fuse(self, graph: Graph) -> Node:
        product, element = self.nodes[0], self.result.type.element
        assert element is not None
        rows = np.broadcast_arrays(*(np.reshape(row, -1) for step in self.steps for row in step[:2]))
        factors = weight(f"{product.name}/factors", np.array(rows, np.float32).reshape(len(self.steps), 2, -1))
        attributes = {
            **product.attributes, "steps": [float(field) for step in self.steps for field in step[2:]],
            "zero": self.zero, "to": helper.np_dtype_to_tensor_dtype(element),
        }  # fmt: skip
        inputs = [*product.inputs[:FACTORS], factors, *filter(None, [self.addend])]
        outputs = [*filter(None, [self.stored]), self.result]
        operator = operators.built_in(product.op_type, len(inputs), len(outputs), domain=INTERNAL_DOMAIN, **attributes)
        return graph.fuse(self.nodes, operator, inputs, outputs)


def absorb(node: Node, sources: Sequence[Node]) -> None:
    """Remove the dequantisers that `node` has stopped reading, unless something else reads them."""
    for source in sources:
        if source.graph is not None and not any(value and value.readers for value in source.outputs):
            is_constant = source.reads[0].constant is not None
            source.graph.remove(source, "folded" if is_constant else None)
            node.origins += () if is_constant else source.origins

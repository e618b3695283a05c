"""Builders that write a network's products in int8, in each of the forms that quantisers give."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from networks.builder import Net


class VendorInt8Net(Net):
    """Writes each product as the vendor's quantiser does: between AscendQuant and AscendDequant."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__(shape)
        self.integers: dict[str, str] = {}

    def layer(self, op_type: str, x: str, shape: Sequence[int], **attributes: Any) -> str:
        if x not in self.integers:
            self.integers[x] = self.op("AscendQuant", x, scale=16.0, offset=-128.0, dst_type="INT8")
        x = self.integers[x]
        weight, bias = self.weight(*shape, value=np.int8(1)), self.weight(shape[0], value=np.int32(0))
        scale = self.weight(shape[0], value=np.uint64(np.float32(0.001).view(np.uint32)))
        return self.op("AscendDequant", self.op(op_type, x, weight, bias, width=shape[0], **attributes), scale)


class AntiQuantNet(VendorInt8Net):
    """Also keeps residuals in int8: an Add reads a tensor that is quantised anyway through AscendAntiQuant."""

    def op(self, op_type: str, *inputs: str, width: int = 0, **attributes: Any) -> str:
        if op_type == "Add" and inputs[1] in self.integers:
            inputs = inputs[0], self.op("AscendAntiQuant", self.integers[inputs[1]], scale=1 / 16, offset=-128.0)
        return super().op(op_type, *inputs, width=width, **attributes)


class QdqNet(Net):
    """Writes QuantizeLinear and DequantizeLinear pairs as onnxruntime does, around every operator but Relu."""

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__(shape)
        self._pairs: dict[str, str] = {}

    def _pair(self, x: str) -> str:
        if x not in self._pairs:
            parameters = self.constant(0.05, np.float32), self.constant(-128, np.int8)
            self._pairs[x] = self.op("DequantizeLinear", self.op("QuantizeLinear", x, *parameters), *parameters)
        return self._pairs[x]

    def op(self, op_type: str, *inputs: str, width: int = 0, **attributes: Any) -> str:
        if op_type in ("Add", "MaxPool", "GlobalAveragePool", "Flatten"):
            inputs = tuple(map(self._pair, inputs))
        return super().op(op_type, *inputs, width=width, **attributes)

    def relu(self, x: str) -> str:
        return x  # the next pair's range starts at zero

    def layer(self, op_type: str, x: str, shape: Sequence[int], **attributes: Any) -> str:
        weight, bias = (
            self.op("DequantizeLinear", values, self.weight(shape[0], value=np.float32(scale)), axis=0)
            for values, scale in (
                (self.weight(*shape, value=np.int8(1)), 0.01),
                (self.weight(shape[0], value=np.int32(0)), 0.0005),
            )
        )
        return self.op(op_type, self._pair(x), weight, bias, width=shape[0], **attributes)


INT8_FORMS: dict[str, type[Net]] = {"AscendQuant": VendorInt8Net, "AscendAntiQuant": AntiQuantNet, "QDQ": QdqNet}
"""A ResNet takes one of these as `form`."""

"""The operators of torch_npu's exporter that run on our kernels. The host's reference computes the others."""

from __future__ import annotations

from typing import Any

from ascend_sim.dtypes import dtype_of
from ascend_sim.graph.ir import Role
from ascend_sim.graph.onnx.builder import Builder
from ascend_sim.graph.onnx.registry import vendor_op
from ascend_sim.graph.reference.routines.vendor.activations import FAST_GELU_SLOPE
from ascend_sim.graph.reference.routines.vendor.norms import first_normalised_axis
from ascend_sim.ops import elementwise
from ascend_sim.ops.common.placement import NotModelled, on_aicore
from ascend_sim.ops.reductions import norms
from ascend_sim.runtime.tensor import Tensor


def _activation(g: Builder, formula: str, x: Tensor, **attributes: Any) -> Tensor:
    placed = on_aicore(g.device.chip, g.node.op_type, dtype_of(x))
    return elementwise.apply(formula, x, placed=placed, **attributes, **g.launch)


@vendor_op("NPUFastGelu")
def fast_gelu(g: Builder, x: Tensor) -> Tensor:
    return _activation(g, "Swish", x, alpha=FAST_GELU_SLOPE)


@vendor_op("NPUMish")
def mish(g: Builder, x: Tensor) -> Tensor:
    return _activation(g, "Mish", x)


@vendor_op("NPUGeluV2")
def gelu(g: Builder, x: Tensor, *, approximate: str = "none") -> Tensor:
    return _activation(g, "Gelu", x, approximate=approximate)


@vendor_op("NPUFormatCast", role=Role.FREE, infer=lambda inputs, _: list(inputs))
def format_cast(g: Builder, x: Tensor, *, acl_format: int = 0, customize_dtype: int = 0) -> Tensor:
    """The vendor's parser makes it an Identity, since the converter chooses the layouts."""
    return x


def _row_scale(g: Builder, x: Tensor, gamma: Tensor, *others: Tensor) -> Tensor:
    """`gamma` with only the normalised axes, if the kernel takes these operands."""
    on_aicore(g.device.chip, g.node.op_type, dtype_of(x))
    if gamma.ndim > x.ndim or any(dtype_of(each) is not dtype_of(x) for each in (gamma, *others)):
        raise NotModelled("the kernel takes one dtype, and a gamma with no more axes than its input")
    return gamma.reshape(x.shape[first_normalised_axis(x.shape, gamma.shape) :])


@vendor_op("NPUAddRmsNorm", outputs=3, narrows=(0, 1, 2))
def add_rms_norm(g: Builder, x: Tensor, addend: Tensor, gamma: Tensor, *, epsilon: float = 1e-6) -> list[Tensor]:
    return norms.add_rms_norm(x, addend, _row_scale(g, x, gamma, addend), epsilon=epsilon, statistics=True, **g.launch)


@vendor_op("NPURmsNorm", outputs=3, narrows=(0, 1, 2))
def rms_norm(
    g: Builder, x: Tensor, second: Tensor, third: Tensor | None = None, *, epsilon: float = 1e-6
) -> list[Tensor]:
    if third is not None:
        return add_rms_norm(g, x, second, third, epsilon=epsilon)
    scale = _row_scale(g, x, second)
    if any(value and value.readers for value in g.node.outputs[1:]):
        raise NotModelled("the kernel gives no statistics")
    return [norms.rms_norm(x, scale, axis=-scale.ndim, epsilon=epsilon, **g.launch)]

"""The fused operators of language models: the host's reference gives their values, and `ops/transformer` their time."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.reference.routines.vendor.attention import Heads, band
from ascend_sim.integers import ceil_div
from ascend_sim.ops.transformer import attention, products, tokens
from ascend_sim.ops.transformer.phases import Phase, Phases
from ascend_sim.ops.transformer.products import DEQUANT_PASSES, Product
from ascend_sim.ops.transformer.sweeps import Sweep, over_rows
from ascend_sim.runtime.launcher import Cost
from ascend_sim.runtime.tensor import Tensor


class Call(NamedTuple):
    inputs: Sequence[Tensor | None]
    """None for one that is omitted or empty."""
    outputs: Sequence[Tensor]
    attributes: Mapping[str, Any]

    def needed(self, at: int) -> Tensor:
        if (found := self.optional(at)) is None:
            raise LookupError(at)
        return found

    def optional(self, at: int) -> Tensor | None:
        return self.inputs[at] if at < len(self.inputs) else None


def _attention_cost(call: Call, sizes: Heads, **form: Any) -> Cost:
    query = call.needed(0)
    if min(sizes) < 1 or sizes.heads % sizes.key_heads:
        raise ValueError(sizes)
    return attention.cost(query.device.chip, attention.Attention(*sizes, dtype_of(query), **form))


def _standard_attention(call: Call) -> Cost:
    query, key, value = (call.needed(at).shape for at in range(3))
    layout, heads = ("BNSD", query[1]) if len(query) == 4 else ("BSH", call.attributes["q_num_heads"])
    sizes, past = Heads.of(query, key, value, layout, heads), call.optional(4)
    earlier = 0 if past is None else past.shape[2]
    found = _attention_cost(
        call, sizes._replace(keys=sizes.keys + earlier), has_mask=call.optional(3) is not None,
        band=(-sizes.queries, earlier) if call.attributes.get("is_causal") else None,
        interleaves_heads=layout == "BSH",
    )  # fmt: skip
    phases = [Phase(found.demand, found.demand.read_bytes, found.demand.written_bytes)]
    if copied := sum(y.nbytes for y in call.outputs[1:]):  # the present keys and values, or the scores
        phases.append(Phase(over_rows(found.chip, 1, Sweep(copied, copied)), 0, copied))
    return Cost(found.chip, Phases(tuple(phases)))


def _flash_attention(call: Call) -> Cost:
    """The kernel skips blocks by its attributes, if it has a mask. It never looks for them in the mask's values."""
    given, shift, mask = call.attributes, call.optional(3), call.optional(4)
    if shift is not None and dtype_of(shift).kind != "float":  # an exporter dropped the omitted input
        shift, mask = None, shift
    layout = given["input_layout"][:4]
    s = Heads.of(call.needed(0).shape, call.needed(1).shape, call.needed(2).shape, layout, given["num_heads"])
    limits, mode = None, given.get("sparse_mode")
    if mask is not None and mode is not None:
        limits = band(mode, given["pre_tokens"], given["next_tokens"], s.queries, s.keys)
    has_mask = shift is not None or (mask is not None and (mode or 0) < 2)  # the other modes have a fixed pattern
    return _attention_cost(call, s, band=limits, has_mask=has_mask, interleaves_heads=layout != "BNSD")


def _weight_quant_matmul(call: Call) -> Cost:
    x, weights, y = call.needed(0), call.needed(1), call.outputs[0]
    k, n = x.shape[-1], y.shape[-1]
    groups = ceil_div(k, size) if (size := call.attributes["antiquant_group_size"]) > 0 else 1
    bits = 8 if dtype_of(weights) is dtypes.INT8 else 4
    return products.cost(x.device, Product(1, y.size // n, n, k, dtype_of(x), bits, y.nbytes, groups=groups))


def _quant_matmul(call: Call) -> Cost:
    x, weights, y = call.needed(0), call.needed(1), call.outputs[0]
    transposed = call.attributes["transpose_x1"] == 1, call.attributes["transpose_x2"] == 1
    batch, n, k = math.prod(weights.shape[:-2]), y.shape[-1], x.shape[-2 if transposed[0] else -1]
    passes = DEQUANT_PASSES * (call.optional(5) is not None or dtype_of(y) is dtypes.BFLOAT16)
    product = Product(batch, y.size // (batch * n), n, k, dtypes.INT8, 8, y.nbytes, transposed, passes=passes)
    return products.cost(x.device, product)


def _by_token(kernel: str, call: Call) -> Cost:
    inputs = [x for x in call.inputs if x is not None]
    return tokens.cost(call.outputs[0].device.chip, kernel, inputs, call.outputs)


_BY_TOKEN = {
    "quantise": "NPUAntiQuant NPUQuantize",
    "dynamic_quantise": "NPUDynamicQuant NPUDynamicQuantV2",
    "gate": "NPUGeGlu NPUGeglu MovingSumWithSigmoid",
    "norm": "NPURmsNorm NPUAddRmsNorm",
    "deep_norm": "NPUDeepNorm NPUGroupNormSilu",
    "softmax": "NPUScaledMaskedSoftmax NPUMaskedSoftmaxWithRelPosBias",
    "expert_choice": "NPUMoeGatingTopKSoftmax",
    "expert_counts": "NPUMoeComputeExpertTokens",
    "permute": "NPUMoeInitRouting",
    "combine": "NPUMoeFinalizeRouting NPUMoeFinalizeRoutingV2",
    "rotary": "NPURotaryMul RotaryEmbedding",
}
_RULES: dict[str, Callable[[Call], Cost]] = {
    **{name: functools.partial(_by_token, kernel) for kernel, names in _BY_TOKEN.items() for name in names.split()},
    **dict.fromkeys(("NPUPromptFlashAttention", "NPUIncreFlashAttention"), _flash_attention),
    **dict.fromkeys(("NPUWeightQuantBatchMatmulV2", "WeightQuantBatchMatmulV2"), _weight_quant_matmul),
    "Attention": _standard_attention,
    "QuantBatchMatMul": _quant_matmul,
}


def has_schedule(op_type: str) -> bool:
    return op_type in _RULES


def cost(
    op_type: str, inputs: Sequence[object], outputs: Sequence[Tensor], attributes: Mapping[str, Any]
) -> Cost | None:
    """The cost on the AI Core, or None if the node has nothing to compute."""
    given = [x if isinstance(x, Tensor) and x.size else None for x in inputs]
    if not (outputs and outputs[0].size) or any(x is None for x in given[: 3 if "Attention" in op_type else 1]):
        return None
    try:
        return _RULES[op_type](Call(given, [y for y in outputs if y.size], attributes))
    except (LookupError, ValueError, ZeroDivisionError):  # ONNX's inference lets through some that a run refuses
        raise invalid_argument("the shapes of its inputs do not fit each other or its attributes") from None

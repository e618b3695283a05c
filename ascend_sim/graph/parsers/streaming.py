"""The vendor's FillWindowCache and RepeatWithPad, in the default domain or any custom one.

As in the vendor's plugins, a missing attribute is 0.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ascend_sim import ops
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.builder import GraphBuilder
from ascend_sim.graph.registry import CUSTOM_DOMAINS, onnx_op
from ascend_sim.graph.values import Value

_F = TypeVar("_F", bound=Callable[..., Any])


def _vendor_op(op_type: str, *, positive: str) -> Callable[[_F], _F]:
    def check(attributes: Mapping[str, Any]) -> None:
        if attributes.get(positive, 0) < 1:
            raise invalid_argument(f"its {positive} must be at least 1, not {attributes.get(positive, 'left out')}")

    standard = onnx_op(op_type, since=8, check=check)
    custom = onnx_op(op_type, since=1, domain=CUSTOM_DOMAINS, check=check)
    return lambda parser: standard(custom(parser))


@_vendor_op("FillWindowCache", positive="cache_depth")
def fill_window_cache(g: GraphBuilder, x: Value, clean_cache: Value, *, axis: int = 0, cache_depth: int = 0) -> Value:
    if clean_cache.dtype.kind != "bool" or 0 in clean_cache.shape:
        raise invalid_argument(f"its clean_cache must hold a bool, but is {clean_cache.dtype}{list(clean_cache.shape)}")
    before = None if g.read(clean_cache).flat[0] else g.state.get(g.node)
    window = ops.fill_window_cache(g.tensor(x), before, axis=axis, cache_depth=cache_depth, **g.launch)
    g.remember(window)
    return Value.on_device(window, x.dtype)


@_vendor_op("RepeatWithPad", positive="capacity")
def repeat_with_pad(
    g: GraphBuilder, x: Value, repeats: Value, pad_value: Value | None = None, *, axis: int = 0, capacity: int = 0
) -> Value:
    if pad_value is not None and (pad_value.dtype is not x.dtype or set(pad_value.shape) - {1}):
        raise invalid_argument(f"its pad_value must be one {x.dtype}, not {pad_value.dtype}{list(pad_value.shape)}")
    inputs = g.tensor(x), g.tensor(repeats), None if pad_value is None else g.tensor(pad_value)
    return Value.on_device(ops.repeat_with_pad(*inputs, capacity=capacity, axis=axis, **g.launch), x.dtype)

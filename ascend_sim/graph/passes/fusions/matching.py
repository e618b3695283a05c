"""Tests that several fusions share."""

from __future__ import annotations

import math

import numpy as np

from ascend_sim.graph.ir import Constant, Node, Value
from ascend_sim.runtime.executor import MAX_RANK


def operand(node: Node, index: int) -> Value:
    value = node.inputs[index]
    assert value is not None
    return value


def other_operand(node: Node, known: Node) -> Value:
    """The input of a two-input node that is not the result of `known`."""
    return operand(node, int(node.inputs[0] is known.result))


def scalar(value: Value, x: Value) -> float:
    """The value of a one-element constant that adds no axis to `x`. Otherwise NaN, which matches nothing."""
    return value.number if len(value.shape or ()) <= len(x.shape or ()) else math.nan


def trailing_axes(mean: Node, rank: int) -> int:
    """How many trailing axes a ReduceMean averages and keeps. 0 if it does anything else."""
    axes = mean.attributes.get("axes")
    if given := mean.input(1):
        known = given.constant and given.constant.read_if_known()
        axes = None if known is None else known.reshape(-1).tolist()
    if not axes or not mean.attributes.get("keepdims", 1) or len(axes) > rank:
        return 0
    return len(axes) if sorted(a - rank if a >= 0 else a for a in axes) == list(range(-len(axes), 0)) else 0


def producer(value: Value, op_type: str) -> Node | None:
    """The fusable node of this type that makes `value`, if `value` has only one reader."""
    node = value.producer
    return node if node and node.op_type == op_type and node.is_fusable and value.sole_reader else None


def has_kernel_rank(*values: Value, least: int) -> bool:
    """Whether the ranks are known, and kernels take them. An internal operator has no reference to fall back on."""
    return all(value.shape is not None and least <= len(value.shape) <= MAX_RANK for value in values)


def normalised_shape(x: Value, count: int) -> tuple[int, ...]:
    """The last `count` dimensions. Empty unless they are all known and above 0."""
    shape = tuple(dim for dim in (x.shape or ())[-count:] if dim)
    return shape if len(shape) == count else ()


def as_row(value: Value, x: Value, shape: tuple[int, ...]) -> Value | None:
    """`value` in the normalised shape, if it has just those axes and the type of `x`. Only a constant is reshaped."""
    own = value.type.static_shape
    if own is None or value.type.dtype is not x.type.dtype or len(own) > len(x.shape or ()):
        return None
    if own == shape:
        return value
    fits = own[-len(shape) :] == shape and math.prod(own) == math.prod(shape)
    return Value(value.name, constant=value.constant.reshaped(shape)) if fits and value.constant else None


def ones(x: Value, shape: tuple[int, ...]) -> Value:
    """The scale of a norm that has none."""
    return Value("ones", constant=Constant.of(np.broadcast_to(np.ones((), x.type.element), shape)))

"""Recognises class scores, and counts how often they name the same class as float32's."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from ascend_sim.dtypes import Array
from ascend_sim.graph.ir import Value

_SCORES = re.compile(r"logit|prob|score|class", re.IGNORECASE)
_OTHERS = re.compile(r"embed|hidden|feat|pool|box|state|present|attention", re.IGNORECASE)
_SOFTMAXES = ("Softmax", "LogSoftmax")
_LAST_LAYERS = ("Gemm", "MatMul", "Conv", "GlobalAveragePool")
_PASSED = ("Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Add", "Sigmoid", "DequantizeLinear", "QuantizeLinear")
TOP = 5
_TIE = 0.1  # a class that is less probable than the best by more than this is no near tie


@dataclass
class Agreement:
    rows: int
    classes: int
    top1: int
    """Rows whose best class is float32's."""
    top5: int
    """Rows that have float32's best class among their best five."""

    def __add__(self, other: Agreement) -> Agreement:
        return Agreement(self.rows + other.rows, self.classes, self.top1 + other.top1, self.top5 + other.top5)


def class_axis(name: str, value: Value, shape: tuple[int, ...]) -> int | None:
    """The axis of the classes, if an output is named like scores, or comes from a softmax or a classifier's head."""
    node = value.producer
    while node and node.op_type in _PASSED:
        node = next((each.producer for each in node.inputs if each and not each.constant), None)
    op_type, is_flat = node.op_type if node else "", len(shape) > 1 and np.prod(shape[2:]) == 1
    if _OTHERS.search(name) or not shape:
        return None
    if node and node is value.producer and op_type in _SOFTMAXES and len(shape) > 2:
        axis = node.attributes.get("axis", -1)
    elif _SCORES.search(name) or op_type in _SOFTMAXES or (is_flat and op_type in _LAST_LAYERS):
        axis = 1 if len(shape) > 3 else -1  # a segmentation has its classes as channels
    else:
        return None
    return int(axis) if shape[axis] > 1 else None


def _rows(scores: Array, axis: int) -> Array:
    return np.moveaxis(scores, axis, -1).reshape(-1, scores.shape[axis]).astype(np.float32)


def lost_probability(actual: Array, expected: Array, axis: int) -> float:
    """By how much float32's logits prefer their best class to the one chosen, as probabilities. 0 for a near tie.

    Logits may share any offset, so an error that is small beside their magnitude can still overturn a clear choice.
    """
    chosen, wanted = _rows(actual, axis).argmax(1), _rows(expected, axis)
    changed = np.flatnonzero(chosen != wanted.argmax(1))
    with np.errstate(all="ignore"):
        odds = np.exp(wanted[changed] - wanted[changed].max(1, keepdims=True))
        lost = (1 - odds[np.arange(len(changed)), chosen[changed]]) / odds.sum(1)
    return float(lost[lost > _TIE].max(initial=0))


def agreement(actual: Array, expected: Array, axis: int) -> Agreement:
    """Of equal scores the first wins, as in ArgMax. A row with a NaN agrees with nothing."""
    classes, got, wanted = expected.shape[axis], _rows(actual, axis), _rows(expected, axis)
    best = wanted.argmax(1)[:, None]
    own = np.take_along_axis(got, best, 1)
    ahead = np.count_nonzero((got > own) | ((got == own) & (np.arange(classes) < best)), axis=1)
    ahead = ahead[~np.isnan(got).any(1) | np.isnan(wanted).any(1)]
    return Agreement(len(got), classes, int(np.count_nonzero(ahead == 0)), int(np.count_nonzero(ahead < TOP)))

"""Watches the tasks of a run for the first overflow.

Rounding to float16 raises a flag, so a task that stays in range costs nothing more. A flag proves nothing: padding
lanes and a kernel's own intermediates raise it too. The task's values then decide.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator

import numpy as np

from ascend_sim.dtypes import FLOAT16, Array, dtype_of
from ascend_sim.graph.execute.overflow import masks, wording
from ascend_sim.graph.execute.overflow.masks import Huge, Stage
from ascend_sim.graph.execute.overflow.steps import FLOAT_MAX, HALF_MAX, HALF_OVERFLOW, Step, Steps, read
from ascend_sim.graph.execute.overflow.wording import Clipping, Overflow
from ascend_sim.graph.ir import Constant, Node, Value
from ascend_sim.isa._lane_loops import INFINITE, OVERFLOWED, take_overflows
from ascend_sim.ops.common import host_routines
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor

_WRONG = 0.1  # of the largest result; far more than rounding can explain


def _floats(tensors: Iterable[Tensor]) -> Iterator[Array]:
    return (read(tensor) for tensor in tensors if dtype_of(tensor).kind == "float")


def _halves(launcher: Launcher) -> Iterator[Array]:
    return (read(tensor) for tensor in launcher.outputs if dtype_of(tensor) is FLOAT16)


def _extremes(array: Array) -> tuple[float, float]:
    """The least and the greatest of 0 and the elements, without NaN."""
    return float(np.fmin.reduce(array, None, initial=0)), float(np.fmax.reduce(array, None, initial=0))


def _is_at_limit(array: Array) -> bool:
    return max(map(abs, _extremes(array))) >= HALF_MAX


def _is_beyond(given: object) -> bool:
    """Whether it is an array with an infinity, a NaN or float16's largest number."""
    if not isinstance(given, np.ndarray) or given.dtype.kind != "f":
        return False
    return not np.isfinite(given).all() or bool(np.any(np.abs(given) == HALF_MAX))


def _has_low_row(array: Array) -> bool:
    return bool(np.any(np.atleast_1d(array).max(axis=-1) <= -HALF_MAX))


def _last(node: Node) -> str:
    """The type of the operator that gives the node's result."""
    return (node.replaced or (node,))[-1].op_type


def _excess(array: Array | None) -> float | None:
    """The finite element that lies furthest beyond float16's range, if any does."""
    if not isinstance(array, np.ndarray) or array.dtype.kind != "f":
        return None
    beyond = array[(np.abs(array) >= HALF_OVERFLOW) & np.isfinite(array)]
    return float(beyond[np.abs(beyond).argmax()]) if beyond.size else None


def _is_wrong(actual: Array, exact: Array) -> bool:
    if actual.shape != exact.shape or not (is_finite := np.isfinite(exact)).any():
        return False
    actual, exact = actual[is_finite], exact[is_finite]
    return not np.abs(actual - exact).max() <= _WRONG * max(np.abs(exact).max(), 2**-10)


def _origin(node: Node, value: Value, exact: dict[Value, Array]) -> Overflow:
    """Follow an excess in `value` back to the part of a fusion where it began."""
    found = None
    for part in reversed(node.replaced or (node,)):
        if value in part.outputs:
            found = Overflow(part, _excess(exact[value]))
            value = next((each for each in part.inputs if each and _excess(exact.get(each))), value)
    assert found is not None
    return found


class Watch:
    """The findings of one run, or of each replay of its plan."""

    def __init__(self, device: Device) -> None:
        self._saturates, self._is_mask = host_routines.saturates(device, FLOAT16), functools.cache(masks.is_mask)
        self.constants: dict[Value, Constant] = {}
        """The float16 constants that the run reads, in order."""
        self.start()

    def start(self) -> None:
        self._overflow: Overflow | None = None
        self._masked: Node | None = None
        """The last node at which a mask overflowed."""
        self._has_infinity = False
        """Whether a true infinity has saturated, so that the largest number may stand for one."""

    def message(self, inputs: Iterable[object], outputs: Iterable[object]) -> str | None:
        """The warning for a run that has ended, if it needs one."""
        if self._clipping is None and self._overflow is None:
            # An epsilon that has become 0 is harmless until something divides by it, or takes its logarithm.
            is_broken = self._flushed and any(map(_is_beyond, outputs)) and not any(map(_is_beyond, inputs))
            return wording.underflow(*self._flushed) if self._flushed and is_broken else None
        return wording.message(self._clipping, self._overflow, saturates=self._saturates)

    @functools.cached_property
    def _clipping(self) -> Clipping | None:
        for value, constant in self.constants.items():
            if constant.clipped_from:
                low, high = constant.clipped_from
                stage = Stage.FILL if low > HALF_MAX or high < -HALF_MAX else Stage.TABLE
                for number, sign in ((high, 1), (low, -1)):
                    if sign * number >= HALF_OVERFLOW and not self._is_mask(Huge(value, sign, stage)):
                        return Clipping(value, number)
        return None

    @functools.cached_property
    def _flushed(self) -> tuple[Value, float] | None:
        return next(((value, each.flushed_from) for value, each in self.constants.items() if each.flushed_from), None)

    @staticmethod
    def suspects(steps: Steps) -> set[Launcher]:
        """The tasks that can go wrong without raising a flag."""
        return {launcher for launcher, step in steps.of.items() if "Softmax" in _last(step.node)}

    def after_task(self, steps: Steps, launcher: Launcher, flags: int) -> None:
        if flags and not self._overflow:
            with np.errstate(all="ignore"):
                self._after_flags(steps, launcher, flags)
            take_overflows()  # those of the examination
        if self._masked and not self._overflow and (step := steps.of.get(launcher)) and "Softmax" in _last(step.node):
            # A row with nothing but -inf gives NaN, where float32 gives equal shares.
            has_nan = any(np.isnan(array.max(initial=0)) for array in _floats(launcher.outputs))
            if has_nan and all(array.max(initial=0) < np.inf for array in _floats(launcher.inputs)):
                self._overflow = Overflow(self._masked, None, softmax=step.node)

    def _after_flags(self, steps: Steps, launcher: Launcher, flags: int) -> None:
        if launcher in steps.of:
            self._overflow = self._examine(steps.of[launcher], launcher, flags)
        elif not flags & OVERFLOWED:
            self._note_infinity(launcher)
        elif self._masks_scores(nodes := [steps.of[part].node for part in steps.parts(launcher)], launcher):
            self._masked = nodes[-1]
        else:
            with contextlib.closing(steps.run_parts(launcher)) as parts:
                found = (self._examine(steps.of[part], part, raised) for part, raised in parts if raised)
                self._overflow = next(filter(None, found), None)

    def _masks_scores(self, nodes: list[Node], fused: Launcher) -> bool:
        """Whether a fused task adds a mask to modest scores. Every layer of attention does, so it is not run twice."""
        if _last(nodes[-1]) not in masks.SUMS or not all(self._is_mask(Huge(n.result, -1, Stage.ADDED)) for n in nodes):
            return False
        is_modest = all(array.max(initial=0) < HALF_MAX * masks.MIN_FACTOR for array in _floats(fused.outputs))
        return is_modest and any(map(_is_at_limit, _floats(sorted(fused.inputs, key=lambda x: x.size))))

    def _note_infinity(self, launcher: Launcher) -> None:
        if self._saturates and not self._has_infinity:
            self._has_infinity = any(map(_is_at_limit, _halves(launcher)))

    def _examine(self, step: Step, launcher: Launcher, flags: int) -> Overflow | None:
        found = None
        if flags & OVERFLOWED or step.node.operator.is_cast:  # the flags take float32's largest number for an infinity
            if not self._gives_mask(step, launcher):
                found = None if masks.is_cube_of_gelu(step.node) else self._find(step, launcher, flags)
            elif flags & OVERFLOWED or self._find(step, launcher, flags):
                self._masked = step.node
        if flags & INFINITE:
            self._note_infinity(launcher)
        return found

    def _gives_mask(self, step: Step, launcher: Launcher) -> bool:
        """Whether all that is out of range in the task's result is a mask or a bound."""
        node, op_type, written = step.node, _last(step.node), step.written_by(launcher)
        if [dtype_of(tensor) for tensor in written.values()] != [FLOAT16]:
            return False
        ((value, tensor),) = written.items()
        operands, result = _floats(sorted(launcher.inputs, key=lambda x: x.size)), read(tensor)
        readers = {_last(reader) for reader in value.readers if isinstance(reader, Node)}
        is_scalar = node.operator.is_cast and result.size == 1
        if is_scalar and (readers == {"Clip"} or any(abs(x).max() >= FLOAT_MAX for x in operands)):
            return self._is_mask(Huge(value, 1 if result.item() > 0 else -1, Stage.FILL))
        low, high = _extremes(result)
        if low > -HALF_MAX or high >= HALF_MAX:
            return False
        if op_type == "LogSoftmax":
            return any(map(_is_at_limit, operands))
        # Data can overflow downwards too. That is harmless only while each row has a greater element.
        if node.operator.is_cast:
            is_data = bool(readers & masks.FAVOUR_HIGH) and _has_low_row(result)
        elif op_type in masks.SUMS:
            is_data = not any(map(_is_at_limit, operands)) and _has_low_row(result)
        else:
            is_data = op_type != "Pad" and not (op_type in ("Mul", "Div") and any(map(_is_at_limit, operands)))
        return not is_data and self._is_mask(Huge(value, -1, Stage.ADDED))

    def _find(self, step: Step, launcher: Launcher, flags: int) -> Overflow | None:
        node, exact = step.node, step.exact(launcher, limit_is_infinity=self._has_infinity)
        if exact is None:
            is_inherited = self._has_infinity and any(map(_is_at_limit, _floats(launcher.inputs)))
            is_beyond = any(not np.all(np.abs(array) < HALF_MAX) for array in _halves(launcher))
            return Overflow(node, None) if flags & OVERFLOWED and is_beyond and not is_inherited else None
        for value, tensor in step.written_by(launcher).items():
            if dtype_of(tensor) is not FLOAT16 or value not in exact:
                continue
            if _excess(exact[value]):
                return _origin(node, value, exact)
            if _is_wrong(read(tensor), exact[value]):
                inside = (Overflow(part, _excess(exact.get(part.result))) for part in node.replaced)
                return next((each for each in inside if each.number), Overflow(node, None))
        return None

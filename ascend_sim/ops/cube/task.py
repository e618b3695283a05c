"""Checks a cube operator's types, chooses its engine and builds its task."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, cast

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType, dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.host import fork, memory
from ascend_sim.isa._products import Jobs
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.common.placement import NotModelled, place
from ascend_sim.ops.cube.arithmetic import BoundStep, CubeOperand, Result, Step
from ascend_sim.ops.cube.formats import Format, format_of
from ascend_sim.ops.cube.host_products import HostProduct
from ascend_sim.ops.cube.schedule import CubeSchedule
from ascend_sim.runtime._work import InOrder, Work
from ascend_sim.runtime.aicpu import task_space
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor, address_of, host_view

FLOATS = dtypes.named("float16 bfloat16 float32 float64")
_8_BIT_INTS = dtypes.named("int8 uint8")

_Routine = Callable[[CubeOperand, CubeOperand, Result], Iterable[HostProduct]]


class Rescaling(NamedTuple):
    """Turns int32 sums into floats or 8-bit integers as they leave L0C."""

    factors: Tensor
    """A constant of float32, with the axes (step, scale or shift, channel). The last may have the length 1."""
    steps: tuple[Step, ...]
    dtype: DType
    zero: int = 0
    """The zero point of an integer result."""
    addend: Tensor | None = None
    """What the step that `adds` reads."""
    stored: Tensor | None = None
    """What the step that `stores` writes."""

    def scheduled(self, product: CubeSchedule) -> CubeSchedule:
        """Scaling, rounding and clipping take no time. An addend or a second result needs the vector unit.

        It takes a pass to widen an 8-bit addend, one to add and clip, and one to give 8 bits after either.
        """
        if self.addend is None and self.stored is None:
            return product
        adding = 0 if self.addend is None else 1 + (dtype_of(self.addend).bits == 8)
        stored_bytes = 0 if self.stored is None else dtype_of(self.stored).nbytes(1)
        return product._replace(
            addend_bytes=0 if self.addend is None else self.addend.nbytes,
            vector_passes=product.vector_passes + adding + (self.dtype.bits == 8),
            result_element_bytes=product.result_element_bytes + stored_bytes,
        )  # fmt: skip

    def check(self, out: Tensor, trailing_axes: int) -> None:
        given, channels = self.factors.shape[-1], out.shape[-1 - trailing_axes] if out.ndim else 1
        if given not in (1, channels):
            raise invalid_argument(f"it has {given} scales, but needs one, or one for each of its {channels} channels")

    def bound(self, out: Tensor, trailing_axes: int) -> tuple[BoundStep, ...]:
        """Broadcast each step's factors to `out`, and leave out those that change nothing."""

        def spread(row: Array, neutral: int) -> Array | None:
            return None if (row == neutral).all() else _broadcast(_per_channel(row, trailing_axes), out)

        factors = zip(self.steps, host_view(self.factors).copy(), strict=True)
        steps = [BoundStep(step, spread(scale, 1), spread(shift, 0)) for step, (scale, shift) in factors]
        if self.zero and self.dtype.kind != "float":
            steps.append(BoundStep(Step(), None, spread(np.array(self.zero, np.float32), 0)))
        return tuple(steps)


class Quantisation(NamedTuple):
    """The parameters of an 8-bit product. Without scales or a rescaling, the result is the int32 sums."""

    a_zero: Tensor | None = None
    b_zero: Tensor | None = None
    a_scale: Tensor | None = None
    b_scale: Tensor | None = None
    out_scale: Tensor | None = None
    out_zero: Tensor | None = None
    rescaling: Rescaling | None = None
    """Takes the place of the scales and `out_zero`."""

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        rescaling = (self.rescaling.factors, self.rescaling.addend) if self.rescaling else ()
        return tuple(tensor for tensor in (*self[:-1], *rescaling) if tensor is not None)

    @property
    def beside_result(self) -> tuple[Tensor | None, Tensor | None]:
        """The rescaling's addend, and its second result."""
        return (self.rescaling.addend, self.rescaling.stored) if self.rescaling else (None, None)

    def result_type(self, op_type: str, a: Tensor, b: Tensor, bias: Tensor | None) -> DType:
        """Check the dtypes, and return the result's."""
        if bias is not None and dtype_of(bias) is not dtypes.INT32:
            raise invalid_argument(f"the bias of {op_type} must be int32, not {dtype_of(bias)}")
        for x in (a, b, self.out_zero):
            if x is not None and dtype_of(x) not in _8_BIT_INTS:
                error = NotModelled if dtype_of(x).bits == 8 and dtype_of(x).kind == "float" else invalid_argument
                raise error(f"{op_type} takes and gives int8 or uint8 here, not {dtype_of(x)}")
        for x, zero in ((a, self.a_zero), (b, self.b_zero)):
            if zero is not None and dtype_of(zero) is not dtype_of(x):
                raise invalid_argument(
                    f"a zero point of {op_type} is {dtype_of(zero)}, but its operand is {dtype_of(x)}"
                )
        scales = [scale for scale in (self.a_scale, self.b_scale, self.out_scale) if scale is not None]
        if len(scales) != (0 if self.out_zero is None else 3) or any(dtype_of(scale) not in FLOATS for scale in scales):
            raise invalid_argument(f"to requantise, {op_type} needs three float scales and its result's zero point")
        if self.rescaling:
            return self.rescaling.dtype
        return dtypes.INT32 if self.out_zero is None else dtype_of(self.out_zero)


def checked_result_type(
    op_type: str, allowed: tuple[DType, ...], a: Tensor, b: Tensor, bias: Tensor | None, wanted: DType | None
) -> DType:
    """The bias and the result have the operands' type, or that of the sums."""
    if dtype_of(a) is not dtype_of(b):
        raise invalid_argument(f"{op_type} needs one dtype, but has {dtype_of(a)} and {dtype_of(b)}")
    if dtype_of(a) not in allowed:
        raise invalid_argument(f"{op_type} does not take {dtype_of(a)}; it takes {', '.join(map(str, allowed))}")
    accumulator = dtypes.FLOAT32 if dtype_of(a).bits == 16 else dtype_of(a)
    if bias is not None and dtype_of(bias) not in (dtype_of(a), accumulator):
        raise invalid_argument(f"{op_type} of {dtype_of(a)} cannot add a bias of {dtype_of(bias)}")
    if wanted not in (None, dtype_of(a), accumulator):
        raise invalid_argument(f"{op_type} of {dtype_of(a)} cannot give a result of {wanted}")
    return wanted or dtype_of(a)


def _wide(x: Tensor) -> Array:
    return host_view(x) if dtype_of(x).bits >= 32 else host_routines.read_float32(x)


def _view(x: Tensor | None) -> Array | None:
    return None if x is None else host_view(x)


def _broadcast(values: Array | None, like: Tensor) -> Array | None:
    return None if values is None else np.broadcast_to(values, like.shape)


def _per_channel(values: Array, trailing_axes: int) -> Array:
    return values.reshape(() if values.size == 1 else (-1, *[1] * trailing_axes))


class _Requantisation:
    """The steps of QLinearConv and QLinearMatMul. Their scales are inputs, so `update` reads them before each run."""

    def __init__(self, a_scale: Tensor, b_scale: Tensor, out_scale: Tensor, out_zero: Tensor) -> None:
        self._scales, self._out_zero = (a_scale, b_scale, out_scale), out_zero

    @fork.cached_property
    def _factors(self) -> tuple[Array, Array]:
        shape = np.broadcast_shapes(*(scale.shape for scale in self._scales))
        memory.require(3 * 8 * math.prod(shape), "a product's scales")
        return np.empty(shape, np.float32), np.empty((), np.float32)

    def update(self) -> None:
        (scale, zero), (a, b, out) = self._factors, map(_wide, self._scales)
        with np.errstate(all="ignore"):
            scale[...] = a * b / out
        zero[...] = host_view(self._out_zero)

    def bound(self, out: Tensor, _: int) -> tuple[BoundStep, ...]:
        scale, zero = (_broadcast(factor, out) for factor in self._factors)
        return BoundStep(Step(rounds=True), scale, None), BoundStep(Step(), None, zero)


class Product(NamedTuple):
    """A cube task's tensors. Each quantisation parameter broadcasts to its own tensor."""

    a: Tensor
    b: Tensor
    bias: Tensor | None
    quantisation: Quantisation
    out: Tensor
    trailing_axes: int = 0
    """The number of axes of `out` after the bias's axis. A convolution has some, and multiplies `b` by `a`."""

    def _on_host(
        self, rescaling: Rescaling | _Requantisation | None, mantissa_bits: int, saturating: bool
    ) -> tuple[CubeOperand, CubeOperand, Result]:
        a, b = (
            CubeOperand(host_view(x), _broadcast(_view(zero), x), mantissa_bits)
            for x, zero in ((self.a, self.quantisation.a_zero), (self.b, self.quantisation.b_zero))
        )
        steps = rescaling.bound(self.out, self.trailing_axes) if rescaling else ()
        bias = None if self.bias is None else _per_channel(host_view(self.bias), self.trailing_axes)
        addend, stored = map(_view, self.quantisation.beside_result)
        return a, b, Result(host_view(self.out), _broadcast(bias, self.out), addend, stored, steps, saturating)

    def _work(self, routine: _Routine, mantissa_bits: int, saturating: bool) -> Callable[[], None]:
        """The products are described once. Later runs only say how far each tensor has moved."""
        q, dtype, order = self.quantisation, dtype_of(self.a), -1 if self.trailing_axes else 1
        tensors = self.out, *(self.a, self.b)[::order], self.bias, *(q.a_zero, q.b_zero)[::order], *q.beside_result
        requantisation = None if q.rescaling or q.out_zero is None else _Requantisation(*cast(Any, q[2:6]))

        def products() -> Iterable[HostProduct]:
            return routine(*self._on_host(q.rescaling or requantisation, mantissa_bits, saturating))

        def multiply_wide_integers() -> None:
            for product in products():
                product.multiply_wide_integers(context_of(self.a.device).core_pool.pool)

        def bind() -> Jobs:
            origins = [address_of(x) if x is not None and x.size else 0 for x in tensors]
            return Jobs([product.job() for product in products()], context_of(self.a.device).core_pool.pool, origins)

        if dtype.kind != "float" and dtype.bits > 8:
            return multiply_wide_integers
        return InOrder(requantisation.update, Work(bind, tensors)) if requantisation else Work(bind, tensors)

    def launcher(
        self, onnx_op: str, routine: _Routine,
        schedule: Callable[[Format], CubeSchedule], *, multiply_adds: int, variant: Callable[[str], str],
        name: str | None, attributes: Mapping[str, Any], hf32: bool = False,
    ) -> Launcher:  # fmt: skip
        """Build the task, on the cube if the vendor has a kernel, else the AICPU. `variant` adapts the op type."""
        device, dtype = self.a.device, dtype_of(self.a)
        placement = place(device.chip, onnx_op, dtype)
        op_type = variant(placement.vendor_op)
        form = None if placement.engine == "AI_CPU" else format_of(device.chip, dtype, hf32=hf32)
        mantissa_bits = form.mantissa_bits if form else 0
        outputs: tuple[Tensor, ...] = (self.out,)
        if rescaling := self.quantisation.rescaling:
            rescaling.check(self.out, self.trailing_axes)
            outputs += () if rescaling.stored is None else (rescaling.stored,)
        saturating = form is not None and host_routines.saturates(device, dtype_of(outputs[-1]))
        inputs = (self.a, self.b, *(() if self.bias is None else (self.bias,)), *self.quantisation.tensors)

        work = self._work(routine, mantissa_bits, saturating)

        if form is None:
            return task_space(op_type).launcher(
                device, work, name=name or op_type, reason=placement.reason, attributes=attributes, inputs=inputs,
                outputs=outputs, multiply_adds=multiply_adds,
            )  # fmt: skip
        scheduled = rescaling.scheduled(schedule(form)) if rescaling else schedule(form)
        return Launcher(
            name=name or op_type, op_type=op_type, engine=placement.engine, fidelity="tile", reason=placement.reason,
            attributes={**attributes, "hf32": True} if mantissa_bits else attributes, inputs=inputs,
            outputs=outputs, cost=scheduled.cost(device), work=work, schedule=scheduled,
        )  # fmt: skip

"""Runs a float32 expression as one vector function, so that only its inputs and result pass through UB."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ascend_sim import dtypes, micro
from ascend_sim.chips import Family
from ascend_sim.dtypes import BOOL, FLOAT32, DType
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.launch.plan import loop, step_buffers
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.ops.casts import register_cast, routes
from ascend_sim.ops.common.elementwise_schedule import Body, Formula
from ascend_sim.ops.elementwise.expressions import Expr, topological_order

_LANES = REGISTER_BYTES // FLOAT32.nbytes(1)
_HALVES = dtypes.named("float16 bfloat16")
_ARITHMETIC = "add sub mul div max min adds muls maxs mins abs relu leaky_relu exp ln sqrt"
_NOT_REUSABLE = ("duplicate", "compare", "compares")  # their registers cannot take another step's result
_OPS = (*_ARITHMETIC.split(), "and", "or", "compare", "compares", "select", "duplicate")


class _Step(NamedTuple):
    op: str
    sources: tuple[int, ...] = ()
    """Earlier steps."""
    details: tuple[Any, ...] = ()
    """A scalar and a comparison's mode. For a load, the input's position and its widening."""


def _cast_program(family: Family, src: DType, dst: DType) -> register_cast.RegisterCast | None:
    route = None if src is dst else routes.find(family, src, dst)
    return None if route is None else register_cast.lower(route, src, dst)


def _load(src: LocalTensor, widening: register_cast.RegisterCast | None, mask: micro.MaskReg) -> micro.RegTensor:
    """Load any float tensor as a register of float32."""
    value = micro.RegTensor(src.dtype)
    micro.load_align(value, src, dist=widening.load if widening else "NORM")
    return register_cast.converted(value, widening, mask) if widening else value


def _store(
    dst: LocalTensor, value: micro.RegTensor, narrowing: register_cast.RegisterCast | None, mask: micro.MaskReg
) -> None:
    if narrowing:
        value = register_cast.converted(value, narrowing, mask).view(narrowing.store_lane)
    micro.store_align(dst, value, mask, dist=narrowing.store if narrowing else "NORM")


def _issue(step: _Step, sources: Sequence[Any], mask: micro.MaskReg, spare: list[Any]) -> Any:
    dst: Any = micro.MaskReg() if step.op.startswith("compare") else spare.pop() if spare else micro.RegTensor(FLOAT32)
    if step.op == "select":
        micro.select(dst, sources[1], sources[2], sources[0])
    elif step.op in ("and", "or"):
        dst_bits, a, b = (each.view(dtypes.UINT32) for each in (dst, *sources))
        (micro.and_ if step.op == "and" else micro.or_)(dst_bits, a, b, mask)
    elif step.op.startswith("compare"):
        getattr(micro, step.op)(dst, *sources, *step.details[:-1], mask, step.details[-1])
    else:
        getattr(micro, step.op)(dst, *sources, *step.details, mask)
    return dst


@micro.vector_function
def _function(
    out: LocalTensor, inputs: tuple[LocalTensor, ...], trips: int, steps: tuple[_Step, ...],
    narrowing: register_cast.RegisterCast | None,
) -> None:  # fmt: skip
    """Process whole registers, so that the mask is constant. Every tile has room for the excess."""
    mask = micro.create_mask(FLOAT32)
    values = {at: _issue(step, (), mask, []) for at, step in enumerate(steps) if step.op == "duplicate"}
    last_readers = {source: at for at, step in enumerate(steps) for source in step.sources}
    spare: list[Any] = []
    with loop(trips, *step_buffers((out, *inputs), _LANES)):
        for at, step in enumerate(steps):
            if step.op == "load":
                values[at] = _load(inputs[step.details[0]], step.details[1], mask)
            elif step.op != "duplicate":
                ending = (each for each in dict.fromkeys(step.sources) if last_readers[each] == at)
                spare += [values[each] for each in ending if steps[each].op not in _NOT_REUSABLE]
                values[at] = _issue(step, [values[source] for source in step.sources], mask, spare)
        _store(out, values[len(steps) - 1], narrowing, mask)


def _is_load(value: Expr) -> bool:
    source = value.args[0] if value.op == "cast" and value.args[0].dtype in _HALVES else value
    return source.op == "input" and value.dtype is FLOAT32


def formula(family: Family, root: Expr, output: DType, inputs: tuple[DType, ...]) -> Formula | None:
    """Return a lowered expression's formula, or None if it has steps in other types, or too few to gain."""
    result = root.args[0] if root.op == "cast" and root.dtype in _HALVES else root
    places: dict[Expr, int] = {}
    steps: list[_Step] = []

    def place(value: Expr) -> int:
        if value.op == "constant" and value not in places:
            places[value] = len(steps)
            steps.append(_Step("duplicate", details=(value.detail,)))
        return places[value]

    for value in (value for value in topological_order(result) if value.op != "constant"):
        if _is_load(value):
            source = value.args[0] if value.args else value
            step = _Step("load", details=(source.detail, _cast_program(family, source.dtype, FLOAT32)))
        elif value.op == "input":
            continue
        elif value.op in _OPS and all(arg.dtype in (FLOAT32, BOOL) for arg in value.args):
            scalars = [arg for arg in value.args if arg.op == "constant" and value.op != "select"]
            details = (*(arg.detail for arg in scalars), *[value.detail] * (value.dtype is BOOL))
            step = _Step(value.op, tuple(place(arg) for arg in value.args if arg not in scalars), details)
        else:
            return None
        places[value] = len(steps)
        steps.append(step)
    if result.dtype is not FLOAT32 or sum(step.op != "load" for step in steps) + (result is not root) < 2:
        return None
    narrowing, program = _cast_program(family, FLOAT32, root.dtype), tuple(steps)

    def prepare(capacity: int) -> Body:
        return lambda out, *rest: _function(out, rest[:-1], ceil_div(rest[-1], _LANES), program, narrowing)

    return Formula(output, inputs, prepare)

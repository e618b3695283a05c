"""Issues lowered expressions as one vector function, so that only their inputs and results pass through UB.

Every element has a lane of one width. A narrower type occurs only in a cast of an input or of a result, and a 64-bit
type takes two registers.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ascend_sim import dtypes, micro
from ascend_sim.dtypes import BOOL, UNSIGNED_OF_BITS, DType
from ascend_sim.integers import ceil_div
from ascend_sim.isa.instructions import REGISTER_BYTES
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common import vector_loop
from ascend_sim.library._formulas.expressions import Expr, topological_order
from ascend_sim.micro._purity import Immutable

_MAX_LANE_BITS = 32
_NOT_REUSABLE = ("duplicate", "compare", "compares")  # their registers cannot take another step's result
_BITWISE = {"and": micro.and_, "or": micro.or_, "xor": micro.xor}


class _Source(NamedTuple):
    step: int
    dtype: DType


class _Step(NamedTuple):
    op: str
    dtype: DType
    sources: tuple[_Source, ...] = ()
    details: tuple[Any, ...] = ()
    """A scalar and a mode. For a load, the input's position and dtype."""


def _without_views(value: Expr) -> Expr:
    return _without_views(value.args[0]) if value.op == "view" else value


class RegisterProgram(Immutable):
    """The steps of one trip. Every lane gets the first element of an input whose position is in `single`."""

    def __init__(self, roots: Sequence[Expr], single: Sequence[int] = ()) -> None:
        values = dict.fromkeys(value for root in roots for value in topological_order(root))
        self.lane = UNSIGNED_OF_BITS[min(max(value.dtype.bits for value in values), _MAX_LANE_BITS)]
        self.single = tuple(single)
        self.steps: list[_Step] = []
        self._places: dict[Expr, int] = {}
        results = [root.args[0] if root.op == "cast" and root.dtype.bits < self.lane.bits else root for root in roots]
        for value in dict.fromkeys(value for result in results for value in topological_order(result)):
            self._add(value)
        self.results = [(self._source(result), root.dtype) for result, root in zip(results, roots, strict=True)]

    @property
    def lanes(self) -> int:
        return 8 * REGISTER_BYTES // self.lane.bits

    def _source(self, value: Expr) -> _Source:
        owner = _without_views(value)
        if owner not in self._places:
            self._places[owner] = len(self.steps)
            self.steps.append(_Step("duplicate", owner.dtype, details=(owner.detail,)))
        return _Source(self._places[owner], value.dtype)

    def _add(self, value: Expr) -> None:
        is_narrow = value.op == "input" and value.dtype.bits < self.lane.bits
        if value.op in ("constant", "view") or is_narrow:
            return
        source = value.args[0] if value.op == "cast" and value.args[0].dtype.bits < self.lane.bits else value
        if source.op == "input":
            step = _Step("load", value.dtype, details=(source.detail, source.dtype))
        else:
            scalars = [arg for arg in value.args if arg.op == "constant" and value.op != "select"]
            sources = tuple(self._source(arg) for arg in value.args if arg not in scalars)
            details = (*(arg.detail for arg in scalars), *[value.detail] * (value.detail is not None))
            step = _Step(value.op, value.dtype, sources, details)
        self._places[value] = len(self.steps)
        self.steps.append(step)


def _register(dtype: DType) -> micro.RegTensor:
    return micro.RegTensor(dtype, registers=2) if dtype.bits > _MAX_LANE_BITS else micro.RegTensor(dtype)


def _cast(dst: micro.RegTensor, src: micro.RegTensor, mask: micro.MaskReg, mode: str = "RINT") -> micro.RegTensor:
    micro.cast(dst, src, mask, micro.CastTrait("ZERO", "NO_SAT", "ZEROING", mode))
    return dst


def converted(value: micro.RegTensor, dtype: DType, mask: micro.MaskReg) -> micro.RegTensor:
    return value if dtypes.dtype_of(value) is dtype else _cast(_register(dtype), value, mask)


def load(src: LocalTensor, dtype: DType, mask: micro.MaskReg, *, is_single: bool = False) -> micro.RegTensor:
    """Load a register of `dtype` from a tensor of that type or a narrower one."""
    stored = dtypes.dtype_of(src)
    value, ratio = _register(stored), dtype.bits // stored.bits
    spread = {1: "NORM", 2: f"UNPACK_B{stored.bits}", 4: "UNPACK4_B8"}[ratio]
    micro.load_align(value, src, dist=f"BRC_B{stored.bits}" if is_single else spread)
    if stored.kind == "uint" and ratio > 1 and not is_single:
        return value.view(dtype)
    return converted(value, dtype, mask)


def store(dst: LocalTensor, value: micro.RegTensor, every: micro.MaskReg, mask: micro.MaskReg) -> None:
    """Store a register to a tensor of its type or a narrower one. Floats round, and integers wrap."""
    stored, bits = dtypes.dtype_of(dst), dtypes.dtype_of(value).bits
    if stored.bits == bits:
        micro.store_align(dst, value, mask)
        return
    narrowed = converted(value, stored, every) if stored.kind == "float" else value
    dist = f"PACK_B{bits}" if bits == 2 * stored.bits else "PACK4_B32"
    micro.store_align(dst, narrowed.view(UNSIGNED_OF_BITS[bits]), mask, dist=dist)


def _issue(step: _Step, dst: Any, sources: Sequence[Any], mask: micro.MaskReg) -> None:
    if step.op == "select":
        micro.select(dst, sources[1], sources[2], sources[0])
    elif step.op in _BITWISE:
        bits = UNSIGNED_OF_BITS[step.dtype.bits]
        _BITWISE[step.op](dst.view(bits), sources[0].view(bits), sources[1].view(bits), mask)
    elif step.op.startswith("compare"):
        getattr(micro, step.op)(dst, *sources, *step.details[:-1], mask, step.details[-1])
    elif step.op == "convert" and dtypes.dtype_of(sources[0]) is step.dtype:
        micro.truncate(dst, sources[0], mask, step.details[0])
    elif step.op == "cast":
        _cast(dst, sources[0], mask, "RINT" if step.dtype.kind == "float" else "TRUNC")
    elif step.op == "fma":
        result = _register(step.dtype)
        micro.move(result, sources[2])
        micro.mul_add_dst(result, sources[0], sources[1], mask)
        micro.move(dst, result)
    elif step.op == "mul_high":
        micro.mull(_register(step.dtype), dst, sources[0], sources[1], mask)
    elif step.op.startswith("shift"):
        getattr(micro, step.op)(dst, sources[0], sources[1].view(dtypes.INT32), mask)
    else:
        getattr(micro, step.op)(dst, *sources, *step.details, mask)


@micro.vector_function
def run(
    program: RegisterProgram, outs: tuple[LocalTensor, ...], inputs: tuple[LocalTensor, ...], count: int,
    is_exact: bool = True,
) -> None:  # fmt: skip
    """Compute `count` elements. If not `is_exact`, whole registers are stored, so that the mask is constant."""
    steps, lanes, every = program.steps, program.lanes, micro.create_mask(program.lane)
    last_readers = {source.step: at for at, step in enumerate(steps) for source in step.sources}
    last_readers |= {source.step: len(steps) for source, _ in program.results}
    values: dict[int, Any] = {}

    def typed(register: Any, dtype: DType) -> Any:
        return register if dtype is BOOL or dtypes.dtype_of(register) is dtype else register.view(dtype)

    for at, step in enumerate(steps):
        if step.op == "duplicate":
            values[at] = _register(step.dtype)
            micro.duplicate(values[at], step.details[0], every)
    moving = [*outs, *(tensor for at, tensor in enumerate(inputs) if at not in program.single)]
    for trip in vector_loop(ceil_div(count, lanes), *((tensor, lanes) for tensor in moving)):
        spare: list[Any] = []
        for at, step in enumerate(steps):
            if step.op == "load":
                position, stored = step.details
                is_single = position in program.single
                src = inputs[position].view(stored)[0 if is_single else trip * lanes :]
                values[at] = load(src, step.dtype, every, is_single=is_single)
            elif step.op != "duplicate":
                ending = (each for each in dict.fromkeys(s.step for s in step.sources) if last_readers[each] == at)
                reusable = (values[each] for each in ending if steps[each].op not in _NOT_REUSABLE)
                spare += [each for each in reusable if dtypes.dtype_of(each).bits == program.lane.bits]
                if step.dtype is BOOL:
                    values[at] = micro.MaskReg()
                else:
                    is_spare = spare and step.dtype.bits == program.lane.bits
                    values[at] = typed(spare.pop(), step.dtype) if is_spare else _register(step.dtype)
                _issue(step, values[at], [typed(values[each.step], each.dtype) for each in step.sources], every)
        mask = micro.update_mask(program.lane, count - trip * lanes) if is_exact else every
        for out, (result, stored) in zip(outs, program.results, strict=True):
            store(out.view(stored)[trip * lanes :], typed(values[result.step], result.dtype), every, mask)

"""Cast: chooses the engine for a pair of dtypes, and builds the task."""

from __future__ import annotations

import functools

from ascend_sim import chips, dtypes, kernel
from ascend_sim.chips import Family
from ascend_sim.dtypes import DType, DTypeLike, dtype_of
from ascend_sim.errors import SimError, Status
from ascend_sim.library._formulas import host_cast
from ascend_sim.ops.casts.conversion import conversions
from ascend_sim.ops.common import elementwise_schedule, host_routines
from ascend_sim.ops.common.elementwise_schedule import Formula
from ascend_sim.ops.common.placement import Placement, unconvertible
from ascend_sim.ops.layout import views
from ascend_sim.runtime import aicpu
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Tensor, host_view

_NATIVE_SPACE = aicpu.TaskSpace("Cast")
_TENSORFLOW_SPACE = aicpu.TaskSpace("Cast")
_CORE_UNIT = 8


@functools.cache
def aicore_pairs(family: str) -> frozenset[tuple[DType, DType]]:
    """The (source, destination) pairs that the vendor runs on the AI Core."""
    return frozenset(
        (src, dst)
        for row in chips.read_table("cast_pairs.csv", "ascend_sim.ops")
        if row["families"] == "all" or family in row["families"].split()
        for src in dtypes.named(row["src"])
        for dst in dtypes.named(row["dst"])
    )


@functools.lru_cache(maxsize=4096)
def _formula(family: Family, src: DType, dst: DType) -> Formula:
    formula = Formula(dst, (src,), None, core_unit=_CORE_UNIT, cores_follow_input=True)
    parts = dtypes.COMPLEX_PART.get(src), dtypes.COMPLEX_PART.get(dst)
    if parts[0] and parts[1]:
        of_parts = _formula(family, parts[0], parts[1])

        def prepare(capacity: int) -> elementwise_schedule.Body:
            assert of_parts.prepare is not None
            convert = of_parts.prepare(2 * capacity)
            return lambda y, x, count: convert(y.view(parts[1]), x.view(parts[0]), 2 * count)

        return formula._replace(prepare=prepare, tile_unit=of_parts.tile_unit // 2)
    if dtypes.FLOAT64 in (src, dst):
        mode = "CAST_RINT" if dst.kind == "float" else "CAST_TRUNC"
        return formula._replace(prepare=lambda _: lambda y, x, count: kernel.cast(y, x, mode, count))
    found = conversions(family, (src, dst))
    if found is None:
        return formula
    return formula._replace(
        prepare=found.prepare, tile_unit=found.unit, scratch_bits=found.scratch_bits, fixed_bytes=found.fixed_bytes
    )


def place_cast(family: Family, src: DType, dst: DType) -> Placement:
    if (src, dst) in aicore_pairs(family.name):
        return Placement("AI_VECTOR_CORE", f"the {family.name} has an AI Core Cast from {src} to {dst}", "Cast")
    if src in aicpu.DTYPES and dst in aicpu.DTYPES:
        return Placement("AI_CPU", f"the {family.name} has no AI Core Cast from {src} to {dst}", "Cast")
    return unconvertible("Cast", f"the {family.name} has no Cast from {src} to {dst}")


def _checked_placement(x: Tensor, dst: DType) -> Placement:
    src, family = dtype_of(x), x.device.chip.family
    placement, pairs = place_cast(family, src, dst), aicore_pairs(family.name)
    if dst is dtypes.INT4 and (src, dst) in pairs and (not x.shape or x.shape[-1] % 2):
        raise SimError(
            f"a Cast to int4 needs an even last dimension, but the shape is {x.shape}", Status.OPERATOR_FAILED
        )
    if placement.has_kernel:
        return placement
    reachable = [t.name for t in dtypes.ALL if (src, t) in pairs or (t is not src and {src, t} <= set(aicpu.DTYPES))]
    hint = f"it casts {src} to {', '.join(reachable)}" if reachable else f"it casts {src} to nothing"
    raise SimError(f"{x.device.soc} has no Cast from {src} to {dst}; {hint}", Status.OPERATOR_FAILED)


def _on_aicpu(x: Tensor, y: Tensor, name: str, reason: str) -> Launcher:
    src, dst = dtype_of(x), dtype_of(y)
    space, attributes = _NATIVE_SPACE, dict[str, object](dst_type=dst.name)
    if src.kind == "complex":
        space, attributes = _TENSORFLOW_SPACE, {"SrcT": src.name, "DstT": dst.name, "Truncate": False}
    return space.launcher(
        x.device, aicpu.CAST, name=name, reason=reason, attributes=attributes, inputs=(x,), outputs=(y,)
    )


def _on_aicore(x: Tensor, y: Tensor, name: str, reason: str) -> Launcher:
    formula = _formula(x.device.chip.family, dtype_of(x), dtype_of(y))
    plan = elementwise_schedule.flat_plan(x.device, formula, x.size)
    saturates = host_routines.saturates(x.device, dtype_of(y))

    def on_host() -> None:
        host_cast.convert(host_view(y).reshape(-1), host_view(x).reshape(-1), saturates=saturates)

    return elementwise_schedule.launcher(formula, plan, y, x, name=name, op_type="Cast", reason=reason, on_host=on_host)


def cast(x: Tensor, dtype: DTypeLike, *, executor: Executor | None = None, name: str | None = None) -> Tensor:
    """Convert `x` to `dtype`. Return `x` itself if it has that dtype.

    Floats round to nearest even and truncate to integers, NaN giving 0. Integers keep their low bits.
    """
    ex, dst = phase_one(executor, x), dtypes.of(dtype)
    if dst is dtype_of(x):
        return x
    placement = _checked_placement(x, dst)
    if not x.size:
        return ex.alloc_tensor(x.shape, dst)
    x = views.contiguous(x, executor=executor)
    y = ex.alloc_tensor(x.shape, dst)
    ex.append((_on_aicpu if placement.engine == "AI_CPU" else _on_aicore)(x, y, name or "Cast", placement.reason))
    return y

"""UB fusion: merges tasks so that their intermediate results stay on the chip.

Elementwise tasks merge into one formula, or into the epilogue of the cube task that feeds them. Each intermediate
is still rounded to its own dtype, so the results are bit-identical.
"""

from __future__ import annotations

import dataclasses
import functools
from collections import defaultdict
from typing import NamedTuple, Protocol, runtime_checkable

from ascend_sim import kernel
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.graph.passes.base import Target
from ascend_sim.graph.passes.tasks.task_list import TaskList
from ascend_sim.graph.passes.tasks.ub_patterns import UB_NAMES, passes_for
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.ops.common import blocked_broadcast, elementwise_schedule, host_routines, loop_nest
from ascend_sim.ops.common.elementwise_schedule import Body, Formula
from ascend_sim.ops.cube.formats import drain_operators
from ascend_sim.runtime._storage import Slot, Storage
from ascend_sim.runtime._work import InOrder
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Cost, Launcher
from ascend_sim.runtime.tensor import Tensor, storage_of

_MAX_INPUTS = 4  # each has a queue, and the 910 has four event ids
_MAX_SCRATCH_BITS = 2048  # per element; more would make the tiles too small
_FUSED_OP = "AutomaticBufferFusionOp"
_REASON = "element-wise operators that follow each other are fused into one vector kernel"


@runtime_checkable
class _CubeSchedule(Protocol):
    def cost(self, device: Device, *, extra_read_bytes: int = 0, vector_cycles: int = 0) -> Cost: ...


class _Stage(NamedTuple):
    formula: Formula
    operands: tuple[int, ...]
    """Indices into the fused inputs followed by the earlier stages' results."""


@functools.lru_cache(maxsize=1024)
def _composed(inputs: tuple[DType, ...], stages: tuple[_Stage, ...]) -> Formula:
    formulas = [stage.formula for stage in stages]

    def prepare(capacity: int) -> Body:
        bodies = [formula.prepare(capacity) for formula in formulas if formula.prepare]
        intermediate = [kernel.alloc(formula.output, capacity) for formula in formulas[:-1]]

        def body(out: LocalTensor, *arguments: LocalTensor | int) -> None:
            *given, count = arguments
            tiles = [*given, *intermediate, out]
            for at, (stage, run) in enumerate(zip(stages, bodies, strict=True), len(given)):
                run(tiles[at], *(tiles[operand] for operand in stage.operands), count)

        return body

    narrow = tuple(stage._replace(formula=stage.formula.behind_cube or stage.formula) for stage in stages)
    return Formula(
        formulas[-1].output, inputs, prepare, fixed_bytes=sum(formula.fixed_bytes for formula in formulas),
        scratch_bits=sum(f.scratch_bits for f in formulas) + sum(f.output.bits for f in formulas[:-1]),
        tile_unit=max(formula.tile_unit for formula in formulas),
        behind_cube=None if narrow == stages else _composed(inputs, narrow),
    )  # fmt: skip


def _view_key(tensor: Tensor) -> tuple[object, ...]:
    return storage_of(tensor), tensor.offset, tensor.shape, dtype_of(tensor)


class _Group(NamedTuple):
    """Tasks to fuse. The last task of `chain` gives the result."""

    cube: Launcher | None
    chain: tuple[Launcher, ...]

    @property
    def parts(self) -> tuple[Launcher, ...]:
        return (self.cube, *self.chain) if self.cube else self.chain

    @property
    def result(self) -> Tensor:
        return self.parts[-1].outputs[0]

    def compose(self) -> tuple[Formula, list[Tensor]]:
        """Return the chain as one formula, and its inputs."""
        results = [_view_key(launcher.outputs[0]) for launcher in self.chain]
        inputs = {key: t for launcher in self.chain for t in launcher.inputs if (key := _view_key(t)) not in results}
        keys = [*inputs, *results]
        stages = tuple(
            _Stage(launcher.schedule, tuple(keys.index(_view_key(tensor)) for tensor in launcher.inputs))
            for launcher in self.chain
            if isinstance(launcher.schedule, Formula)
        )
        return _composed(tuple(dtype_of(tensor) for tensor in inputs.values()), stages), list(inputs.values())

    def loops(self, formula: Formula, inputs: list[Tensor]) -> tuple[loop_nest.Nest, bool] | None:
        """The kernel's loops, and whether they are over a blocked layout. None if it cannot broadcast its inputs."""
        out = self.result
        nest = loop_nest.nest(out.shape, [tensor.shape for tensor in inputs])
        if elementwise_schedule.can_broadcast(out.device.chip, formula, nest):
            return nest, False
        if all(part.fidelity == "instruction" for part in self.parts):
            return None  # fusing must not cost them their fidelity
        return (blocked, True) if (blocked := blocked_broadcast.blocked_nest(out.device.chip, formula, nest)) else None

    def is_feasible(self, target: Target) -> bool:
        formula, inputs = self.compose()
        if len(inputs) > _MAX_INPUTS or formula.scratch_bits > _MAX_SCRATCH_BITS:
            return False
        is_on = any(map(target.options.runs, passes_for(target.chip.family, self.cube, self.chain, inputs)))
        return is_on and self.loops(formula, inputs) is not None


def _is_cube(launcher: Launcher) -> bool:
    return isinstance(launcher.schedule, _CubeSchedule)


def _is_elementwise(launcher: Launcher) -> bool:
    """Casts are not fused: the vendor's profiles show them as separate tasks."""
    if not isinstance(launcher.schedule, Formula) or launcher.schedule.prepare is None or launcher.op_type == "Cast":
        return False
    # The fused kernel derives its broadcasting from the input shapes.
    shape = launcher.outputs[0].shape
    return all(
        tensor.is_contiguous and tensor.ndim <= len(shape)
        and all(own in (1, full) for own, full in zip(tensor.shape[::-1], shape[::-1], strict=False))
        for tensor in launcher.inputs
    )  # fmt: skip


def _with_epilogue(cube: Launcher, epilogue: Launcher, op_types: set[str]) -> Launcher:
    """Fuse `epilogue` into `cube`. The cube's result, on-core on a chip, has memory only while the task runs."""
    device, intermediate, schedule = cube.outputs[0].device, storage_of(cube.outputs[0]), cube.schedule
    assert isinstance(schedule, _CubeSchedule) and isinstance(intermediate, Slot)
    others = tuple(tensor for tensor in epilogue.inputs if storage_of(tensor) is not intermediate)
    is_free = op_types <= drain_operators(device.chip.family.name)
    cycles = 0 if is_free else elementwise_schedule.epilogue_cycles(epilogue)
    cost = schedule.cost(device, extra_read_bytes=host_routines.nbytes(*others), vector_cycles=cycles)
    return dataclasses.replace(
        cube, inputs=cube.inputs + others, outputs=epilogue.outputs, cost=cost, work=InOrder(cube.work, epilogue.work),
        temporaries=(*cube.temporaries, intermediate),
    )  # fmt: skip


def _launcher(group: _Group) -> Launcher:
    out, (formula, inputs) = group.result, group.compose()
    loops, name = group.loops(formula, inputs), group.parts[0].name
    assert loops is not None
    nest, is_blocked = loops
    if is_blocked:
        fused = blocked_broadcast.launcher(formula, nest, out, *inputs, name=name, op_type=_FUSED_OP, reason=_REASON)
    else:
        plan = elementwise_schedule.plan(out.device, formula, nest)
        fused = elementwise_schedule.launcher(formula, plan, out, *inputs, name=name, op_type=_FUSED_OP, reason=_REASON)
    return _with_epilogue(group.cube, fused, {each.op_type for each in group.chain}) if group.cube else fused


class _Grouping:
    def __init__(self, tasks: TaskList, target: Target) -> None:
        self._results, self._call, self._target = tasks.results, tasks.call, target
        self._readers: defaultdict[Storage, set[Launcher]] = defaultdict(set)
        for launcher in tasks.launchers:
            for tensor in launcher.inputs:
                self._readers[storage_of(tensor)].add(launcher)
        self.groups: dict[Storage, _Group] = {}
        """By their results."""

    def _joined(self, storage: Storage, group: _Group) -> _Group | None:
        """`group` with the group that writes `storage`, if nothing else needs that."""
        before, readers = self.groups.get(storage), self._readers[storage]
        if before is None or (before.cube and group.cube) or storage in self._results:
            return None
        if not readers.issubset(group.chain) or any(each.outputs[0].shape != before.result.shape for each in readers):
            return None
        uses = {_view_key(tensor) for each in readers for tensor in each.inputs if storage_of(tensor) is storage}
        if uses != {_view_key(before.result)}:
            return None
        joined = _Group(before.cube or group.cube, before.chain + group.chain)
        return joined if self._call(_Group.is_feasible, joined, self._target) else None

    def add_elementwise(self, launcher: Launcher) -> None:
        """Start a group, and let it take in those that feed it.

        A result with several readers, such as the x of x * Sigmoid(x), can join once all of them have.
        """
        group, waiting = _Group(None, (launcher,)), list(map(storage_of, launcher.inputs))
        while waiting:
            if joined := self._joined(storage := waiting.pop(0), group):
                taken, group = self.groups.pop(storage), joined
                read = (storage_of(tensor) for part in taken.chain for tensor in part.inputs)
                waiting += [each for each in read if each in self.groups and len(self._readers[each]) > 1]
        self.groups[storage_of(launcher.outputs[0])] = group


def fuse_in_ub(tasks: TaskList, target: Target) -> None:
    """Fuse tasks where possible. Those of kept nodes, and those that the converter adds, stay apart."""
    if len(tasks.launchers) < 2 or not (target.chip.family.has_ub_fusion and any(map(target.options.runs, UB_NAMES))):
        return
    launchers, grouping = tasks.launchers, _Grouping(tasks, target)
    for launcher in launchers:
        if len(launcher.outputs) != 1 or any(node.is_kept or not node.origins for node in tasks.nodes[launcher]):
            continue
        if launcher.engine == "AI_CORE" and tasks.call(_is_cube, launcher):
            grouping.groups[storage_of(launcher.outputs[0])] = _Group(launcher, ())
        elif tasks.call(_is_elementwise, launcher):
            grouping.add_elementwise(launcher)

    groups = (group for group in grouping.groups.values() if len(group.parts) > 1)
    fused = {tasks.call(_launcher, group): group.parts for group in groups}
    replacements: dict[Launcher, Launcher | None] = {part: None for parts in fused.values() for part in parts}
    replacements |= {parts[-1]: launcher for launcher, parts in fused.items()}
    tasks.launchers = [new for launcher in launchers if (new := replacements.get(launcher, launcher))]
    for launcher, parts in fused.items():
        tasks.nodes[launcher] = tuple(dict.fromkeys(node for part in parts for node in tasks.nodes.pop(part)))

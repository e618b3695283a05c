"""Checks whether a model converts and where each node would run, without computing values."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from ascend_sim import dtypes
from ascend_sim.analysis.estimate import memory_shortfall
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.graph import dimensions, dry_run
from ascend_sim.graph.dry_run import DryRun, Outcome
from ascend_sim.graph.node import Graph, Node
from ascend_sim.graph.program import CompiledGraph
from ascend_sim.graph.registry import Role
from ascend_sim.ops.casts.operator import aicore_pairs
from ascend_sim.ops.common.placement import NEWEST_OPSET, OLDEST_OPSET, kernels
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.task import NOT_CONVERTIBLE, Engine, Fidelity, Task
from ascend_sim.runtime.tensor import Shape

_ASSUMED_BATCH, _ASSUMED_LENGTH = 1, 64
_FOR_FLOATS = dtypes.named("float32 float16 bfloat16")
_FOR_INTEGERS = dtypes.named("int32 int64 int16 int8 uint8 float32 float16")

NodeFate = Literal["task", "fused", "folded", "free", "control", "unsupported"]


class NodeReport(NamedTuple):
    name: str
    op_type: str
    fate: NodeFate
    engine: Engine | None = None
    fidelity: Fidelity | None = None
    dtype: str | None = None
    reason: str = ""
    aicore_dtype: str | None = None
    """For an AICPU node, the nearest dtype in which it would run on the AI Core."""
    is_exact: bool = True
    """False if the shapes are unknown, so the node was placed by its types alone."""


class Blocker(NamedTuple):
    cause: str
    nodes: list[str]


class Check(NamedTuple):
    nodes: list[NodeReport]
    added: list[NodeReport]
    """The Casts that the precision mode adds."""
    blockers: list[Blocker]
    assumed_shapes: dict[str, Shape]
    shape_errors: list[str]
    """Nodes that fail on the assumed shapes, and may or may not on the real ones."""
    profile: Profile

    @property
    def on_aicpu(self) -> list[NodeReport]:
        return [node for node in (*self.nodes, *self.added) if node.engine == "AI_CPU"]


def _assumed_shapes(graph: Graph, given: Mapping[str, Sequence[int]]) -> dict[str, Shape]:
    """Make up sizes for open dimensions (-1 in `given`). Sizes hardly affect placement.

    A named dimension gets the same size everywhere.
    """
    declared = dry_run.open_inputs(graph)
    sizes = dimensions.named_sizes(declared, given)
    wanted = {name: dims for name, dims in declared.items() if name not in given and dims is not None}
    for port in graph.inputs:
        if -1 in (shape := given.get(port.description.name, ())):
            dims = [*(port.description.shape or ()), *[None] * len(shape)]
            wanted[port.description.name] = [dim if size < 0 else size for dim, size in zip(dims, shape, strict=False)]

    def size(axis: int, dim: int | str | None) -> int:
        usual = _ASSUMED_LENGTH if axis else _ASSUMED_BATCH
        return dim if isinstance(dim, int) else usual if dim is None else sizes.setdefault(dim, usual)

    return {name: tuple(size(axis, dim) for axis, dim in enumerate(dims)) for name, dims in wanted.items()}


def _name(dtype: DType | None) -> str | None:
    return None if dtype is None else dtype.name


def _nearest(dtype: DType, available: Sequence[DType]) -> DType | None:
    order = _FOR_FLOATS if dtype.kind in ("float", "complex") else _FOR_INTEGERS
    return next((other for other in (*order, *available) if other in available and other is not dtype), None)


def _aicore_dtype(chip: Chip, op_type: str, dtype: DType | None, cast: tuple[DType, DType] | None) -> str | None:
    if cast is not None:
        (src, dst), pairs = cast, aicore_pairs(chip.family.name)
        if better := _nearest(src, [t for t in dtypes.ALL if (t, dst) in pairs and t is not dst]):
            return f"{better} to {dst}"
        better = _nearest(dst, [t for t in dtypes.ALL if (src, t) in pairs and t is not src])
        return f"{src} to {better}" if better else None
    found = kernels(chip, op_type)
    nearest = None if found is None or dtype is None or dtype in found.aicore else _nearest(dtype, found.aicore)
    return _name(nearest)


def _task_report(chip: Chip, name: str, op_type: str, dtype: DType | None, tasks: list[Task]) -> NodeReport:
    """Describe a node by the worst of its tasks."""
    task = max(tasks, key=lambda task: (task.engine == "AI_CPU", task.engine == "AI_CORE", task.name == name))
    fidelity = max((task.fidelity for task in tasks), key=get_args(Fidelity).index)
    is_cast = task.op_type == "Cast" and task.inputs and task.outputs
    cast = (dtypes.of(task.inputs[0].dtype), dtypes.of(task.outputs[0].dtype)) if is_cast else None
    better = _aicore_dtype(chip, op_type, dtype, cast) if task.engine == "AI_CPU" else None
    fate: NodeFate = "fused" if "fused" in task.attributes else "task"
    return NodeReport(name, op_type, fate, task.engine, fidelity, _name(dtype), task.reason, better)


def _node_report(g: DryRun, node: Node, outcome: Outcome) -> NodeReport:
    chip, placement = g.device.chip, outcome.placement
    report = NodeReport(node.name, node.op_type, "free", dtype=_name(outcome.dtype))
    if not node.can_run:
        return report._replace(fate="unsupported")
    if node.role is Role.CONTROL_FLOW:
        return report._replace(fate="control")
    if placement is not None and node.is_user_defined:
        return report._replace(
            fate="task", engine="AI_VECTOR_CORE", fidelity="instruction", reason="a registered operator", is_exact=False
        )
    if placement is not None:
        on_aicpu = placement.engine == "AI_CPU"
        return report._replace(
            fate="task", engine=placement.engine, reason=placement.reason, is_exact=False,
            fidelity="reference" if on_aicpu or node.parser is None else node.parser.fidelity,
            aicore_dtype=_aicore_dtype(chip, node.op_type, outcome.dtype, outcome.cast) if on_aicpu else None,
        )  # fmt: skip
    if tasks := g.tasks_of.get(node):
        return _task_report(chip, node.name, node.op_type, outcome.dtype, tasks)
    return report._replace(fate="folded" if outcome.is_folded else "free")


def _parser_gap(chip: Chip, node: Node) -> str | None:
    """Say why the converter cannot parse a node, if so. It parses even the nodes that it then folds."""
    if not node.can_run or node.is_user_defined:
        return None
    found = kernels(chip, node.op_type)
    if found is None or not found.opsets:
        return f"the vendor's converter has no known parser for {node.op_type}"
    if node.evaluator is not None and OLDEST_OPSET <= node.opset <= NEWEST_OPSET and node.opset not in found.opsets:
        return f"the vendor's converter parses {node.op_type} only at opsets {found.opsets[0]} to {found.opsets[-1]}"
    return None


def _blockers(
    g: DryRun, reports: Mapping[Node, NodeReport], *, has_true_shapes: bool
) -> Iterator[tuple[str, str | None]]:
    """Yield each blocker's cause and node name."""
    program, chip = g.program, g.device.chip
    for problem in program.model.problems:
        if (node := problem.node) is None:
            yield f"{problem.what}: {problem.error}", None
        else:
            yield f"{node.op_type} (domain {node.domain}, opset {node.opset or 'none'}): {problem.error}", node.name
    if program.opset_note:
        yield program.opset_note, None
    if not program.model.graph.inputs:
        yield "the vendor's converter refuses a graph with no inputs", None
    for node, report in reports.items():
        if gap := _parser_gap(chip, node):
            yield gap, node.name
        elif report.reason.startswith(NOT_CONVERTIBLE):
            yield report.reason.removeprefix(NOT_CONVERTIBLE), node.name
        if has_true_shapes and node in g.outcomes and g.outcomes[node].is_failure:
            yield str(g.outcomes[node].error), node.name
    if shortfall := memory_shortfall(g.profile, chip):
        yield shortfall, None


def check(program: CompiledGraph, shapes: Mapping[str, Sequence[int]]) -> Check:
    graph, chip = program.model.graph, program.device.chip
    assumed = _assumed_shapes(graph, shapes)
    g = dry_run.dry_run_model(program, {**shapes, **assumed}, is_thorough=True)
    reports = {node: _node_report(g, node, g.outcomes.get(node, Outcome(None))) for node in graph.all_nodes()}
    owned = {id(task) for tasks in g.tasks_of.values() for task in tasks}
    added = {
        task.name: _task_report(chip, task.name, task.op_type, None, [task])
        for task in g.tasks
        if id(task) not in owned
    }
    grouped: dict[str, list[str]] = defaultdict(list)
    for cause, name in _blockers(g, reports, has_true_shapes=not assumed):
        grouped[cause] += [] if name is None else [name]
    blockers = [Blocker(*entry) for entry in grouped.items()]
    shape_errors = [node.name for node, outcome in g.outcomes.items() if outcome.is_failure and assumed]
    return Check(list(reports.values()), list(added.values()), blockers, assumed, shape_errors, g.profile)

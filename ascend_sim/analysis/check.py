"""Checks whether a model converts and where each node would run, without computing values."""

from __future__ import annotations

import contextlib
import typing
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, get_args

from ascend_sim import dtypes
from ascend_sim.analysis import obstacles
from ascend_sim.analysis.advice import Change, advice, for_cast, for_operator
from ascend_sim.analysis.estimate import Estimate, estimate_of
from ascend_sim.analysis.obstacles import Remark
from ascend_sim.analysis.stepping.decoder import Decoder
from ascend_sim.analysis.stepping.pairing import pairs
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.errors import SimError
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute.dry_run import DryRun, dry_run, open_inputs, without_extra_tasks
from ascend_sim.graph.execute.gears import fixed_shapes
from ascend_sim.graph.ir import Node, Role
from ascend_sim.graph.onnx import dimensions, schedules, transformer_schedules
from ascend_sim.graph.onnx.importer import Model
from ascend_sim.graph.onnx.protos import Port
from ascend_sim.graph.onnx.rules.findings import Finding
from ascend_sim.graph.onnx.rules.table import RELEASE
from ascend_sim.graph.passes.place_nodes import cast_pair, working_dtype
from ascend_sim.graph.passes.precision_modes import Retyping
from ascend_sim.ops.common.placement import NotModelled
from ascend_sim.ops.images.preprocessing import YUV420
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.task import NOT_CONVERTIBLE, Engine, Fidelity, Task
from ascend_sim.runtime.tensor import Shape

_ASSUMED_BATCH, _ASSUMED_LENGTH, _ASSUMED_TOKENS = 1, 64, 16

NodeFate = Literal["task", "fused", "folded", "free", "control", "unused", "unsupported"]
Verdict = Literal["will not convert", "cannot simulate", "no known blocker"]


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
    advice: str = ""
    """For an AICPU node, what moves it to the AI Core, and when that keeps its values."""


class Check(NamedTuple):
    nodes: list[NodeReport]
    added: list[NodeReport]
    """The Casts that the precision mode adds."""
    blockers: list[Remark]
    not_simulated: list[Remark]
    """What the converter takes, but the simulator lacks."""
    notes: list[str]
    assumed_shapes: dict[str, Shape]
    shape_errors: list[str]
    """Nodes that fail on the assumed shapes, and may or may not on the real ones."""
    profile: Profile
    """With the tasks of every branch."""
    estimate: Estimate
    """What `estimate` gives for the shapes that were checked, but without the nodes that fail."""
    missing_weights: Mapping[str, str]
    """What is wrong with each weight file that cannot be used, by its location."""
    unknown_constants: list[str]
    """The tensors in those files whose values would have been read."""
    is_decoder_step: bool
    """Whether the shapes were assumed as one step of a decoder with a growing cache."""
    findings: list[Finding]
    """The parser's rules that the model meets, which `blockers` and `notes` put into words."""
    release: str = RELEASE
    """The CANN release whose rules were applied."""

    @property
    def verdict(self) -> Verdict:
        return "will not convert" if self.blockers else "cannot simulate" if self.not_simulated else "no known blocker"

    @property
    def on_aicpu(self) -> list[NodeReport]:
        return [node for node in (*self.nodes, *self.added) if node.engine == "AI_CPU"]


def _assumed_shapes(inputs: list[Port], given: Mapping[str, Sequence[int]]) -> dict[str, Shape]:
    """Make up sizes for open dimensions (-1 in `given`). Sizes hardly affect placement.

    A named dimension gets the same size everywhere.
    """
    declared = open_inputs(inputs)
    sizes = dimensions.named_sizes(declared, given)
    wanted = {name: dims for name, dims in declared.items() if name not in given and dims is not None}
    for port in inputs:
        if -1 in (shape := given.get(port.description.name, ())):
            dims = [*(port.description.shape or ()), *[None] * len(shape)]
            wanted[port.description.name] = [dim if size < 0 else size for dim, size in zip(dims, shape, strict=False)]

    for port in inputs:
        is_planar = port.aipp is not None and port.aipp.input_format == YUV420
        if is_planar and (image := wanted.get(port.description.name)) and image[1] is None:
            wanted[port.description.name] = [image[0], _ASSUMED_LENGTH * 3 // 2, *image[2:]]

    def size(axis: int, dim: int | str | None) -> int:
        usual = _ASSUMED_LENGTH if axis else _ASSUMED_BATCH
        return dim if isinstance(dim, int) else usual if dim is None else sizes.setdefault(dim, usual)

    return {name: tuple(size(axis, dim) for axis, dim in enumerate(dims)) for name, dims in wanted.items()}


def _decoder_step(model: Model, decoder: Decoder, given: Mapping[str, Sequence[int]]) -> dict[str, Shape]:
    """Make up the shapes of a step, in which the mask is as long as the cache and the new tokens together."""
    is_open = open_inputs(model.inputs)
    if not decoder.pairs or any(-1 in shape for shape in given.values()):
        return {}
    known = fixed_shapes(model) | dimensions.completed(is_open, {name: tuple(shape) for name, shape in given.items()})
    mask = known.get(decoder.named("mask") or "", ())
    caches = [(known[name], axis) for name, axis in decoder.caches.items() if axis < len(known.get(name, ()))]
    batch = decoder.batch or (mask[0] if mask[1:] else caches[0][0][0] if caches else _ASSUMED_BATCH)
    past = caches[0][0][caches[0][1]] if caches else None
    new = mask[-1] - past if mask and past is not None and not decoder.capacity else _ASSUMED_TOKENS
    sizes = known.get(decoder.tokens) or (batch, decoder.step_tokens or new)
    if len(sizes) != 2 or min(sizes) < 1:
        return {}
    if past is None:
        past = max((mask[-1] if mask else decoder.capacity or _ASSUMED_LENGTH) - sizes[1], 0)
    with contextlib.suppress(SimError):  # the size of a head is open too
        shapes = decoder.shapes(sizes[0], sizes[1], past)
        return {name: known.get(name, shapes[name]) for name in is_open if name in shapes and name not in given}
    return {}


def _name(dtype: DType | None) -> str | None:
    return None if dtype is None else dtype.name


def _advised(report: NodeReport, change: Change | None, retyping: Retyping) -> NodeReport:
    if report.engine != "AI_CPU":
        return report
    return report._replace(aicore_dtype=change and change.spelling, advice=advice(report.op_type, change, retyping))


def _task_report(chip: Chip, report: NodeReport, node: Node | None, tasks: list[Task]) -> NodeReport:
    """Describe a node by the worst of its tasks. A Cast that the converter adds has no `node`."""
    task = max(tasks, key=lambda task: (task.engine == "AI_CPU", task.engine == "AI_CORE", task.name == report.name))
    report = report._replace(
        fate="fused" if "fused" in task.attributes else "task", engine=task.engine, reason=task.reason,
        fidelity=max((task.fidelity for task in tasks), key=get_args(Fidelity).index),
    )  # fmt: skip
    if task.engine != "AI_CPU":
        return report
    if task.op_type == "Cast" and task.inputs and task.outputs:
        change = for_cast(chip, dtypes.of(task.inputs[0].dtype), dtypes.of(task.outputs[0].dtype))
    else:
        change = node and for_operator(chip, node.op_type, working_dtype(node))
    return _advised(report, change, node.retyping if node else {})


def _node_report(g: DryRun, origin: Node, node: Node, tasks: list[Task]) -> NodeReport:
    """Describe one of the model's nodes, from the compiled `node` that does its work."""
    chip, placement, parser, dtype = g.device.chip, node.placement, node.operator.parser, working_dtype(node)
    report = NodeReport(origin.name, origin.op_type, "free", dtype=_name(dtype))
    if not node.operator.can_run or isinstance(g.visited.get(node), NotModelled):
        return report._replace(fate="unsupported")
    if node.role is Role.CONTROL_FLOW:
        return report._replace(fate="control", dtype=None)
    if placement is None or (node in g.visited and node not in g.unplanned):
        return _task_report(chip, report, node, tasks) if tasks else report
    report = report._replace(fate="fused" if node.replaced else "task", is_exact=False)
    if node.operator.is_user_defined:
        return report._replace(engine="AI_VECTOR_CORE", fidelity="instruction", reason="a registered operator")
    is_scheduled = schedules.has_schedule(node.op_type) or transformer_schedules.has_schedule(node.op_type)
    usual = parser.fidelity if parser else "tile" if is_scheduled else "reference"
    fidelity = "reference" if placement.engine == "AI_CPU" else usual
    report = report._replace(engine=placement.engine, reason=placement.reason, fidelity=fidelity)
    pair = cast_pair(node)
    return _advised(report, for_cast(chip, *pair) if pair else for_operator(chip, node.op_type, dtype), node.retyping)


def _node_reports(model: Model, g: DryRun, tasks: Mapping[Node | None, list[Task]]) -> dict[Node, NodeReport]:
    parts, guessed = list(g.compiled.graph.with_bodies()), obstacles.guessed(model)
    fates = {origin: fate for part in parts for origin, fate in part.fates.items()}
    compiled = {origin: node for part in parts for node in part.nodes for origin in node.origins}
    # The converter removes a branch that cannot run before it looks for kernels.
    skipped = {node for part in parts for body in part.skipped for node in body.all_nodes()}

    def report(origin: Node) -> NodeReport:
        if origin not in compiled:
            return NodeReport(origin.name, origin.op_type, fates.get(origin, "unused"))
        found = _node_report(g, origin, compiled[origin], tasks.get(origin, []))
        if found.reason.startswith(NOT_CONVERTIBLE) and origin in guessed:
            return NodeReport(origin.name, origin.op_type, "task", is_exact=False)
        if found.reason.startswith(NOT_CONVERTIBLE) and compiled[origin] in skipped:
            return found._replace(reason=f"{found.reason.removeprefix(NOT_CONVERTIBLE)}; its branch is removed")
        return found

    return {origin: report(origin) for origin in model.graph.all_nodes()}


def check(compiler: Compiler, shapes: Mapping[str, Sequence[int]]) -> Check:
    model = compiler.model
    decoder = Decoder.of(model, pairs(model))
    step = _decoder_step(model, decoder, shapes) if decoder else {}
    assumed = step | _assumed_shapes(model.inputs, {**shapes, **step})
    g = dry_run(compiler, {**shapes, **assumed}, is_thorough=True)
    chip, tasks, timed = g.device.chip, g.tasks_by_origin(), without_extra_tasks(g, compiler)
    reports = _node_reports(model, g, tasks)
    added = {t.name: _task_report(chip, NodeReport(t.name, t.op_type, "task"), None, [t]) for t in tasks.get(None, ())}
    lacks = {
        node: report.reason.removeprefix(NOT_CONVERTIBLE)
        for node, report in reports.items()
        if report.reason.startswith(NOT_CONVERTIBLE)
    }
    told = {finding.note for finding in g.compiled.findings}
    notes = [finding.note for finding in g.compiled.findings if not finding.is_blocker]
    notes += [note for note in timed.profile.notes if note not in told]
    ports = {port.description.name: port for port in model.inputs}
    as_flag = {name: typing.cast(Shape, tuple(ports[name].model_dims(shape))) for name, shape in assumed.items()}
    return Check(
        list(reports.values()), list(added.values()), obstacles.blockers(model, g, lacks, has_true_shapes=not assumed),
        obstacles.not_simulated(model, g), notes, as_flag, [node.name for node in obstacles.failures(g) if assumed],
        g.profile, estimate_of(timed), model.weights.missing, model.weights.unknown,
        bool(step and decoder and decoder.caches), list(g.compiled.findings),
    )  # fmt: skip

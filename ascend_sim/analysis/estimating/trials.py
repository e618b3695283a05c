"""Finds the changes that would make a model faster, by estimating it again with each."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from ascend_sim.analysis.estimate import Estimate
from ascend_sim.analysis.estimating.cases import Case
from ascend_sim.analysis.fix import writing
from ascend_sim.analysis.fix.rewriting import rewritten
from ascend_sim.dtypes import FLOAT16, FLOAT32
from ascend_sim.errors import SimError
from ascend_sim.graph import batch_axis, loading
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute.dry_run import open_inputs
from ascend_sim.graph.onnx.importer import import_model
from ascend_sim.profiling import gains
from ascend_sim.profiling.gains import Gain, of_tasks
from ascend_sim.profiling.profile import Profile, attach_gains
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.task import Task

_BATCH_FACTOR, _MIN_BATCH, _MAX_BATCH = 4, 8, 256
_FIX = "Rewrite it with `ascend-sim fix`"
_MAX_TRIALS = 6
_MAX_REWRITTEN_BYTES = 1 << 28  # rewriting copies the weights that are inside the file
_SMALL_CHANNELS = 4
_AIPP = "aipp_op { aipp_mode: static input_format: RGB888_U8 related_input_rank: %d }"


class _Trial(NamedTuple):
    topic: str
    change: str
    make: Callable[[], Case]
    flags: tuple[str, ...] = ()
    remark: str = ""


def _with_aipp(case: Case, position: int) -> Case:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "aipp.cfg")).write_text(_AIPP % position)
        return case.changed(insert_op_conf=str(path), enable_small_channel=True)


def _on_aicpu(profile: Profile) -> list[Task]:
    return [task for task in profile.tasks if task.engine == "AI_CPU"]


def _fixed(case: Case, path: str, profile: Profile) -> Case:
    """The model as `fix` would write it. Its weights stay where they are."""
    nodes = {node.name for node in case.source.graph.all_nodes()}
    slow = {name for task in _on_aicpu(profile) for name in (task.name, task.name.rpartition("/")[0])} & nodes
    draft = rewritten(path, case.compiler.device.chip, {}, slow, case.compiler.options.out_nodes)
    return case._replace(source=import_model(writing.unwritten(draft), path)).changed(case.model_shapes)


def _fix_trials(case: Case, profile: Profile, path: str) -> Iterator[_Trial]:
    is_slow = of_tasks.time_us(_on_aicpu(profile)) >= gains.MIN_SHARE * profile.duration_us
    if is_slow and os.path.isfile(path) and os.path.getsize(path) <= _MAX_REWRITTEN_BYTES:
        yield _Trial("fix", _FIX, lambda: _fixed(case, path, profile))


def _batch_trials(case: Case, profile: Profile) -> Iterator[_Trial]:
    """The batch grows no further than the memory allows."""
    if not (batch := case.batch_size):
        return
    weights, memory = profile.weight_bytes or 0, case.compiler.device.chip.dram_bytes
    room = batch * (memory - weights) // max((profile.peak_bytes or 0) - weights, 1)
    if batch < (larger := min(max(batch * _BATCH_FACTOR, _MIN_BATCH), room)) <= _MAX_BATCH:
        flags = "--batch-size", f"{batch},{larger}"
        yield _Trial("batch", f"Run a batch of {larger}, not {batch}", lambda: case.with_batch(larger), flags)


def _option_trials(case: Case) -> Iterator[_Trial]:
    options = case.compiler.options
    if case.compiler.precision.name != "fp16" or options.keep_dtype:
        change = "Run the kept nodes in float16" if options.keep_dtype else "Run in float16 (--precision-mode fp16)"
        make = functools.partial(case.changed, precision_mode="fp16", keep_dtype=())
        yield _Trial("precision", change, make, remark="`ascend-sim compare` shows what that does to the results.")
    if not options.fusion or options.fusion_switches:
        yield _Trial("fusion", "Switch every fusion on", lambda: case.changed(fusion=True, fusion_switches={}))


def _input_trials(case: Case, profile: Profile) -> Iterator[_Trial]:
    options, model, shapes = case.compiler.options, case.compiler.model, case.model_shapes
    inputs = [name for port in model.inputs if port.dtype is FLOAT32 and (name := port.description.name) in shapes]
    convolved = (task.inputs[0].shape for task in profile.tasks if task.op_type == "Conv2D" and task.inputs)
    few = next((shape for shape in convolved if len(shape) == 4 and shape[1] <= _SMALL_CHANNELS), None)
    images = [name for name in inputs if few and len(shapes[name]) == 4 and shapes[name][1] == 3]
    if images and not options.insert_op_conf:
        position = [port.description.name for port in model.inputs].index(images[0])
        change = f"Feed {images[0]} as uint8 through AIPP (--insert_op_conf), with --enable_small_channel=1"
        yield _Trial("ports", change, lambda: _with_aipp(case, position))
    elif few and not options.enable_small_channel:
        change = f"Pad the first Conv's {counted(few[1], 'channel')} to 4, not to 16 (--enable_small_channel=1)"
        make = functools.partial(case.changed, enable_small_channel=True)
        yield _Trial("channels", change, make, ("--enable_small_channel=1",))
    if of_tasks.time_us(list(filter(of_tasks.is_float_cast, profile.tasks))) < gains.MIN_SHARE * profile.duration_us:
        return
    changes, flags = dict[str, object](), dict[str, str]()
    if inputs:
        changes["input_fp16_nodes"] = names = (*options.input_fp16_nodes, *inputs)
        flags["--input_fp16_nodes"] = ";".join(names)
    if all(port.dtype in (FLOAT32, FLOAT16) for port in model.outputs) and not options.output_types:
        changes["output_types"], flags["--output_type"] = {None: FLOAT16}, "FP16"
    if changes:
        ports = " and ".join("inputs" if "input" in flag else "outputs" for flag in flags)
        change = f"Make the {ports} float16 ({', '.join(flags)})"
        spelled = tuple(map("=".join, flags.items()))
        yield _Trial("ports", change, functools.partial(case.changed, None, **changes), spelled)


def _tried(trial: _Trial, before: Estimate) -> Gain | None:
    """None if the change is refused, or would stop the model from converting or fitting."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            after = trial.make().estimate(is_resized=trial.topic == "batch")
    except SimError:
        return None
    if (
        after.untimed_nodes > before.untimed_nodes
        or len(after.blockers) > len(before.blockers)
        or after.fits < before.fits
    ):
        return None
    old, new = before.profile, after.profile
    evidence = f"A run takes {terminal.duration(new.duration_us)}, not {terminal.duration(old.duration_us)}"
    saved_us = old.duration_us - new.duration_us
    if trial.topic == "batch" and new.samples_per_second and old.samples_per_second:
        saved_us = old.duration_us * (1 - old.samples_per_second / new.samples_per_second)
        evidence += f", but does {new.samples_per_second / old.samples_per_second:.2f} times as much in a second"
    if trial.topic == "fix":
        slow, left = _on_aicpu(old), _on_aicpu(new)
        names = {task.name for task in left}
        if len(left) >= len(slow):
            return None
        types = of_tasks.types_of([task for task in slow if task.name not in names] or slow)
        change = f"{_FIX}, which takes {counted(len(slow) - len(left), 'task')} off the AICPU ({types})"
        # The upper bound for the AICPU stays, unless most of that time is gone.
        topic = "aicpu" if of_tasks.time_us(left) < of_tasks.time_us(slow) / 2 else "fix"
        trial = trial._replace(topic=topic, change=change)
    evidence = f"{evidence}. {trial.remark}".strip()
    return Gain(trial.topic, trial.change, evidence, saved_us, saved_us / old.duration_us, False, trial.flags)


def best(case: Case, found: Estimate, path: str, *, tries_batch: bool = True) -> list[Gain]:
    """The three largest gains. A large model gets only the first few trials, and upper bounds for the rest."""
    profile = found.profile
    if not profile.duration_us:
        return []
    batches = _batch_trials(case, profile) if tries_batch and not found.untimed_nodes else ()
    trials = itertools.chain(
        _fix_trials(case, profile, path), _option_trials(case), batches, _input_trials(case, profile)
    )
    affordable = case.affordable_runs(2, _MAX_TRIALS + 1) - 1
    tried = (_tried(trial, found) for trial in itertools.islice(trials, affordable))
    return gains.ranked([*filter(None, tried), *of_tasks.gains(profile, case.compiler.device.chip)])


def attach_to_run(profile: Profile, compiler: Compiler, path: str) -> None:
    """Give a run's page the simulated gains, unless only a run can time the model."""
    with contextlib.suppress(SimError):
        if os.path.isfile(path):
            source, names = loading.read(path, needs_weights=False), open_inputs(compiler.model.inputs)
            shapes = {name: shape for name, shape in profile.input_shapes.items() if name in names}
            case = Case(source, compiler, shapes, batch_axis.find(source))
            if not (found := case.estimate()).untimed_nodes:
                attach_gains(profile, best(case, found, path))

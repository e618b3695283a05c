"""Sweeps a model over chips, inputs and precision modes, with one worker job per point."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import itertools
import math
import numbers
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ascend_sim import chips
from ascend_sim.analysis import compare as comparing
from ascend_sim.analysis import workers
from ascend_sim.analysis.random_inputs import random_array
from ascend_sim.chips import Chip
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.graph import loading
from ascend_sim.graph.compiler import Compiler
from ascend_sim.graph.execute import feeds
from ascend_sim.graph.execute.dry_run import dry_run, open_inputs
from ascend_sim.graph.onnx import dimensions, protos
from ascend_sim.graph.onnx.importer import Model, require_runnable
from ascend_sim.graph.onnx.options import Options, names
from ascend_sim.graph.onnx.protos import ModelSource, Port
from ascend_sim.graph.passes.precision_modes import Precision, mode_name
from ascend_sim.host import files
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.progress import progress
from ascend_sim.profiling.task import NOT_CONVERTIBLE
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Shape, as_shape


@dataclass(frozen=True, kw_only=True)
class Point:
    """The result for one chip, set of inputs and mode. A failed point has only its `error`."""

    soc: str
    input_shapes: Mapping[str, Shape]
    """A sequence's shape is its length."""
    precision_mode: str
    error: str | None = None
    duration_us: float | None = None
    duration_range_us: tuple[float, float] | None = None
    peak_bytes: int | None = None
    aicpu_tasks: int | None = None
    notes: tuple[str, ...] = ()
    cosine: float | None = None
    """In a comparison, the outputs' lowest cosine. `relative_error` is their largest."""
    relative_error: float | None = None
    first_wrong_node: str | None = None


_COLUMNS: dict[str, tuple[str, str, Callable[[Any], str]]] = {
    "duration_us": ("Time/us", ">", "{:,.1f}".format), "duration_range_us": ("Likely/us", ">", terminal.between),
    "peak_bytes": ("Memory", ">", terminal.size),
    "aicpu_tasks": ("AICPU tasks", ">", str), "cosine": ("Cosine", ">", "{:.6f}".format),
    "relative_error": ("Relative error", ">", "{:.2g}".format), "first_wrong_node": ("First wrong node", "<", str),
}  # fmt: skip


@dataclass(frozen=True)
class Sweep:
    """The results of a sweep. It prints as a table."""

    points: list[Point]
    """Ordered by chip, then inputs, then mode."""

    def __str__(self) -> str:
        shown = {key: column for key, column in _COLUMNS.items() if any(vars(p)[key] is not None for p in self.points)}
        remarks = [[f"failed: {p.error}"] if p.error else list(p.notes) for p in self.points]
        marks = {remark: f"[{at}]" for at, remark in enumerate(dict.fromkeys(itertools.chain(*remarks)), 1)}

        def row(point: Point, own: list[str]) -> list[str]:
            shapes = ";".join(f"{name}:{','.join(map(str, dims))}" for name, dims in point.input_shapes.items())
            figures = ("" if vars(point)[key] is None else show(vars(point)[key]) for key, (*_, show) in shown.items())
            notes = "".join(marks[remark] for remark in own)
            return list(map(terminal.printable, (point.soc, point.precision_mode, *figures, notes, shapes)))

        heading = "Chip", "Mode", *(title for title, *_ in shown.values()), "Notes", "Inputs"
        alignments = f"<<{''.join(side for _, side, _ in shown.values())}<<"
        lines = terminal.table([heading], list(map(row, self.points, remarks)), alignments)
        for remark, mark in marks.items():
            lines += terminal.paragraph(terminal.printable(" ".join(remark.split())), terminal.page_width(), f"{mark} ")
        return "\n".join(lines)


class _PointJob(NamedTuple):
    point: Point
    model: ModelSource
    chip: Chip
    values: Mapping[str, Any]
    keep_dtype: tuple[str, ...]
    tolerance: float | None
    """None for an estimate."""


def _ports(model: Model) -> dict[str, Port]:
    return {port.description.name: port for port in model.inputs}


def _feeds(compiler: Compiler, job: _PointJob) -> dict[str, Any]:
    random = np.random.default_rng(0)
    ports, values = _ports(compiler.model), dict(job.values)
    given, declared = dict(job.point.input_shapes), open_inputs(compiler.model.inputs)
    shapes = {name: port.fixed_shape for name, port in ports.items()} | dimensions.completed(declared, given)
    for name, shape in shapes.items():
        if name not in values and shape is not None and (dtype := ports[name].dtype):
            values[name] = random_array(random, dtype, shape)
    return values


def _timed(point: Point, profile: Profile) -> Point:
    refused = dict.fromkeys(task.reason for task in profile.tasks if task.reason.startswith(NOT_CONVERTIBLE))
    return dataclasses.replace(
        point, duration_us=profile.duration_us, peak_bytes=profile.peak_bytes, notes=(*profile.notes, *refused),
        duration_range_us=profile.duration_range_us, aicpu_tasks=sum(task.engine == "AI_CPU" for task in profile.tasks),
    )  # fmt: skip


def _work(job: _PointJob) -> Point:
    model = require_runnable(loading.read(job.model, needs_weights=job.tolerance is not None))
    with Device(job.chip, threads=1) as device:
        compiler = Compiler(model, device, Options(precision_mode=job.point.precision_mode, keep_dtype=job.keep_dtype))
        if job.tolerance is None:
            return _timed(job.point, dry_run(compiler, job.point.input_shapes).profile)
        found = comparing.compare(compiler, _feeds(compiler, job), job.tolerance, max_runs=0)
    if found.result.profile is None:
        raise SimError(str(found.result.failure))
    return dataclasses.replace(
        _timed(job.point, found.result.profile), relative_error=found.result.relative_error,
        cosine=float(np.min([deviation.cosine for deviation in found.result.outputs.values()], initial=1)),
        first_wrong_node=found.first_wrong.node.name if found.first_wrong else None,
    )  # fmt: skip


def _listed(given: object, single: type | tuple[type, ...], what: str) -> list[Any]:
    listed: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, single) else [given]
    if not listed or not all(isinstance(item, single) for item in listed):
        raise invalid_argument(f"a sweep takes one or more {what}, not {given!r:.200}")
    return listed


def _shareable(model: ModelSource) -> ModelSource:
    """Return a source that every worker can read. A pipe can be read only once, so it is read here."""
    if isinstance(model, str | os.PathLike):
        return os.path.abspath(model) if os.path.isfile(model) else files.read_bytes(model, limit=protos.MAX_BYTES)
    return bytes(model) if isinstance(model, memoryview) else model


class _Inputs(NamedTuple):
    shapes: dict[str, Shape]
    values: dict[str, Any]


def _inputs(model: Model, entry: Mapping[str, Any]) -> _Inputs:
    feeds.check_names(model.inputs, entry, [])
    found, ports = _Inputs({}, {}), _ports(model)
    for name, given in entry.items():
        if ports[name].is_sequence:
            if not isinstance(given, list | tuple) or not all(isinstance(a, np.ndarray | np.generic) for a in given):
                raise invalid_argument(f"input {name!r} is a sequence, so it takes a list of arrays")
            found.shapes[name], found.values[name] = (len(given),), list(given)
        elif isinstance(given, np.ndarray | np.generic):
            found.shapes[name], found.values[name] = given.shape, given
        else:
            found.shapes[name] = as_shape(given)
    return found


def _checked_inputs(
    model: ModelSource, chip: Chip, entries: list[Mapping[str, Any]], modes: list[str], keep_dtype: tuple[str, ...], *,
    is_local: bool, needs_weights: bool,
) -> list[_Inputs]:  # fmt: skip
    """Refuse a call that would be wrong on every chip. The model is read only for this check."""
    imported = loading.read(model, needs_weights=needs_weights)
    if is_local:  # another executor's workers may have operators that this process lacks
        require_runnable(imported)
    Precision(imported.graph, chip, Options(precision_mode="origin", keep_dtype=keep_dtype))
    for mode in modes:
        mode_name(mode)
    found = [_inputs(imported, entry) for entry in entries]
    fewest = min((dimensions.still_needed(open_inputs(imported.inputs), each.shapes) for each in found), key=len)
    feeds.check_names(imported.inputs, {}, [_ports(imported)[name] for name in fewest])
    return found


def sweep(
    model: ModelSource, socs: chips.Soc | Iterable[chips.Soc],
    input_shapes: Mapping[str, Any] | Iterable[Mapping[str, Any]] | None = None,
    precision_modes: str | Iterable[str] = "fp16", *, compare: bool = False, tolerance: float = 0.01,
    keep_dtype: Iterable[str] | None = (), executor: Executor | None = None,
) -> Sweep:  # fmt: skip
    """Estimate the model at every combination of chip, input shapes and mode, or `compare` each with float32.

    An entry of `input_shapes` gives each open input a shape, or else values: an array, a NumPy scalar, or a list of
    arrays for a sequence. A comparison seeds the tensors with no values. The points run in local processes, or on
    `executor`. A wrong call raises at once; a point that fails has an `error`, and the others go on.
    """
    workers.check_executor(executor)
    if not isinstance(tolerance, numbers.Real) or not 0 <= tolerance < math.inf:
        raise invalid_argument(f"tolerance must be a number from 0, not {tolerance!r:.200}")
    kept = names(keep_dtype)
    chosen = list(map(chips.find, _listed(socs, (str, Chip, os.PathLike), "chips")))
    entries = _listed({} if input_shapes is None else input_shapes, Mapping, "dicts of input shapes")
    modes, source = _listed(precision_modes, str, "precision modes"), _shareable(model)
    inputs = _checked_inputs(source, chosen[0], entries, modes, kept, is_local=executor is None, needs_weights=compare)
    gc.collect()  # a graph has cycles, and its weights should not stay in this process
    jobs: dict[int, _PointJob] = {}
    job_tolerance = float(tolerance) if compare else None
    for chip, (shapes, values), mode in itertools.product(chosen, inputs, modes):
        point = Point(soc=chip.name, input_shapes=shapes, precision_mode=mode)
        jobs[len(jobs)] = _PointJob(point, source, chip, values if compare else {}, kept, job_tolerance)

    done: dict[int, Point] = {}
    outcomes = workers.on_processes(_work, jobs) if executor is None else workers.on_executor(executor, _work, jobs)
    with progress(terminal.counted(len(jobs), "point")) as show, contextlib.closing(outcomes):
        for at, outcome in outcomes:
            if isinstance(outcome, BaseException):
                cause = str(outcome) if isinstance(outcome, SimError) else f"{type(outcome).__name__}: {outcome}"
                outcome = dataclasses.replace(jobs[at].point, error=cause)
            done[at] = outcome
            show(f"{len(done)} of {terminal.counted(len(jobs), 'point')}", len(done) / len(jobs))
    return Sweep([done[at] for at in jobs])

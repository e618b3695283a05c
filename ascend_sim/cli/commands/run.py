"""`ascend-sim run`: run an ONNX model, and print its outputs and its tasks."""

from __future__ import annotations

import argparse
import contextlib
import copy
import functools
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ascend_sim.cli.common import files, models, options, short_report, stepping, values
from ascend_sim.cli.common.next_command import next_command
from ascend_sim.cli.common.report import Report, heading
from ascend_sim.cli.common.short_report import Group, some_of
from ascend_sim.cli.common.values import Value, value_data, value_lines
from ascend_sim.errors import OverflowWarning
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal, totals
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.reporting.json_data import profile_data
from ascend_sim.profiling.reporting.progress import ProgressCallback, progress
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.task import NOT_CONVERTIBLE
from ascend_sim.runtime.context import context_of

if TYPE_CHECKING:
    from ascend_sim.analysis.stepping.steps import Steps
    from ascend_sim.graph.compiler import Compiler

_Run = tuple[dict[str, Value], Profile]
_MAX_WITH_VALUES, _MAX_TYPES, _MAX_TOKEN_LINES = 8, 5, 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    models.add_model(parser)
    options.add_device(parser)
    models.add_inputs(parser)
    stepping.add_arguments(parser)
    parser.add_argument("-o", "--output", metavar="FILE.npz", help="save the outputs")
    options.add_report(parser)
    short_report.add_all(parser)


def _as_arrays(output: Any) -> Value:
    """Convert an output to arrays. Strings and maps become text arrays, which need no pickle."""
    if isinstance(output, list):
        return [array for item in output if isinstance(array := _as_arrays(item), np.ndarray)]
    array = np.asarray([] if output is None else output)
    return array.astype(str) if array.dtype == object else array


class _Runs:
    """Runs the steps, and keeps what the report needs: every run, or else the last few."""

    def __init__(self, compiler: Compiler, steps: Steps, *, keeps_all: bool) -> None:
        self._compiler, self._steps, self._keeps_all = compiler, steps, keeps_all
        self.kept: dict[int, _Run] = {}
        """By number, from 1."""
        self.count = 0
        self.times_us = np.zeros(3)
        """The sums of the runs' times, and of the two ends of their ranges."""
        self.overflows: dict[int, str] = {}
        self.not_finite: dict[str, int] = {}
        """The first run in which each output has a NaN or an infinity."""
        self.tokens: np.ndarray[Any, Any] | None = None

    @property
    def profile(self) -> Profile:
        return self.kept[self.count][1]

    def make(self, show: ProgressCallback, save: Callable[[Mapping[str, Value]], None] | None) -> None:
        from ascend_sim.graph.execute.runner import Runner

        compiler, steps, tokens, done = self._compiler, self._steps, [], 0
        nodes, runner = compiler.model.graph.nodes, Runner(compiler)
        positions = {node.name: at for at, node in enumerate(nodes, 1)}
        names = [port.description.name for port in compiler.model.outputs]

        def on_task(name: str) -> None:
            if name in positions:
                show(name, (done + positions[name] / len(nodes)) / steps.count)

        def run(feed: dict[str, Any]) -> dict[str, Any]:
            show("planning", done / steps.count)
            self.count += 1
            warn = functools.partial(self.overflows.__setitem__, self.count)
            results, profile = runner.run(steps.prepared(feed, compiler.options.input_shapes), warn)
            self._note(outputs := dict(zip(names, map(_as_arrays, results), strict=True)), profile.get())
            if save:
                save({f"run{self.count}/" * steps.has_several_runs + name: value for name, value in outputs.items()})
            return dict(zip(names, results, strict=True))

        context_of(compiler.device).on_task = on_task
        for step in steps.run(run):
            tokens += [] if step.tokens is None else [step.tokens]
            done += 1
        if tokens:
            self.tokens = np.stack(tokens, 1)
            if save and steps.has_several_runs:
                save({"tokens": self.tokens})

    def _note(self, outputs: dict[str, Value], profile: Profile) -> None:
        self.kept[self.count] = outputs, profile
        self.times_us += profile.duration_us, *profile.duration_range_us
        if not self._keeps_all:
            self.kept.pop(self.count - _MAX_WITH_VALUES, None)
        for name, value in outputs.items():
            if name not in self.not_finite and values.has_non_finite(value):
                self.not_finite[name] = self.count


def _token_lines(runs: _Runs) -> list[str]:
    rows = [] if runs.tokens is None else runs.tokens.tolist()
    labels = [f"{at}: " * (len(rows) > 1) for at in range(len(rows))]
    width = terminal.page_width() - 2
    return [
        line
        for at, row in zip(labels, rows, strict=True)
        for line in terminal.paragraph(" ".join(map(str, row)), width, at)
    ]


def _outputs(runs: _Runs, steps: Steps) -> Group:
    """A few outputs are shown with their values, and many by their ranges. What is fed back comes last."""
    last = runs.kept[runs.count][0]
    if runs.count * len(last) <= _MAX_WITH_VALUES and runs.tokens is None:
        named = [
            (f"run {number}, " * (runs.count > 1) + name, value)
            for number, (outputs, _) in runs.kept.items()
            for name, value in outputs.items()
        ]
        return Group("Outputs", [values.short_lines(name, value, 24 // len(named)) for name, value in named])
    fed = {name for name in last if name in steps.pairs.values() or (steps.pairs and name.startswith("present"))}
    names = sorted(last, key=fed.__contains__)
    rows = [(*values.extremes(last[name]), values.type_of(last[name]), name) for name in names]
    title = f"Outputs of run {runs.count}" if runs.count > 1 else "Outputs"
    group = short_report.table(title, ("Least", "Greatest", "Type", "Name"), rows, ">><<")
    return group._replace(limit=len(last) - len(fed) + 2)


def _task_groups(runs: _Runs) -> Iterator[Group]:
    tasks = runs.profile.tasks
    if refused := [task for task in tasks if task.reason.startswith(NOT_CONVERTIBLE)]:
        causes = [
            f"{alike[0].reason.removeprefix(NOT_CONVERTIBLE)}: {some_of([task.name for task in alike], 1)}"
            for alike, _, _ in totals.grouped(refused, lambda task: task.reason)
        ]
        yield Group(f"The model would not convert: the chip has no kernel for {counted(len(refused), 'task')}", causes)
    rows = [
        (f"{time_us:,.2f}", f"{share:.1%}", f"{len(alike):,}", alike[0].engine, alike[0].op_type)
        for alike, time_us, share in totals.grouped(tasks, lambda task: (task.op_type, task.engine))
    ]
    on_aicpu = [task.duration_us for task in tasks if task.engine == "AI_CPU"]
    share = sum(on_aicpu) / (runs.profile.duration_us or 1)
    advice = f"The AICPU takes {share:.0%} of the time, in {counted(len(on_aicpu), 'task')}. `check` says why."
    whose = f"Run {runs.count}" if runs.count > 1 else "The run"
    title = f"{whose} has {counted(len(tasks), 'task')}"
    if runs.count > 1:
        title += f", and takes {runs.profile.duration_us:,.1f} us"
    group = short_report.table(title, ("Time/us", "Share", "Tasks", "Engine", "Operator type"), rows, ">>><<")
    if tasks:
        yield group._replace(limit=_MAX_TYPES, advice=advice * bool(on_aicpu))


def _answer(runs: _Runs) -> str:
    outputs, (duration_us, low, high) = runs.kept[runs.count][0], runs.times_us.tolist()
    time = terminal.likely(duration_us, (low, high))
    if runs.tokens is not None:
        done = f"Generated {counted(runs.tokens.shape[1], 'token')}"
    else:
        done = f"Computed {counted(len(outputs), 'output')}" + f" {runs.count:,} times" * (runs.count > 1)
    wrong = f", but {len(runs.not_finite):,} of the outputs had NaN or infinity" * bool(runs.not_finite)
    wrong = wrong or ", but some values left float16's range" * bool(runs.overflows)
    is_refused = any(task.reason.startswith(NOT_CONVERTIBLE) for task in runs.profile.tasks)
    return f"{done} in {time}{wrong}." + " On a chip, the model would not convert." * is_refused


def _short_lines(
    args: argparse.Namespace, compiler: Compiler, steps: Steps, runs: _Runs, notes: list[str]
) -> list[str]:
    profile, groups = runs.profile, [_outputs(runs, steps), *_task_groups(runs)]
    if runs.not_finite:
        where = [name + f", first in run {number}" * (runs.count > 1) for name, number in runs.not_finite.items()]
        groups.insert(0, Group("Outputs with NaN or infinity", where, limit=3))
    if runs.tokens is not None:
        groups.insert(0, Group("Tokens", _token_lines(runs), limit=_MAX_TOKEN_LINES))
    if profile.peak_bytes is not None and profile.weight_bytes is not None:
        peak, weights = terminal.size(profile.peak_bytes), terminal.size(profile.weight_bytes)
        notes = [*notes, f"Peak memory: {peak}, of which {weights} are weights."]
    remarks = [f"Note: {note}." for note in profile.notes if note != runs.overflows.get(runs.count)]
    if compiler.precision.name == "origin":
        step = "See what float16 would change", next_command(args, "compare", without=stepping.PRECISION_FLAGS)
    else:
        step = "Compare the outputs with float32's", next_command(args, "compare")
    answer = _answer(runs), models.title(compiler, args)
    return short_report.render(answer, groups, [*notes, *remarks, trust(profile.chip).statement], [step])


def _full_lines(title: str, runs: _Runs, notes: list[str]) -> Iterator[str]:
    width, count = terminal.page_width(), runs.count
    yield from (*map(heading, terminal.paragraph(_answer(runs), width)), title)
    if runs.tokens is not None:
        yield from ("", heading("Tokens"), *(f"  {line}" for line in _token_lines(runs)))
    for number, (outputs, _) in runs.kept.items():
        yield from ("", heading(f"Outputs of run {number}" if count > 1 else "Outputs"))
        for name, value in outputs.items():
            yield from value_lines(name, value)
    tasks = copy.copy(runs.profile)
    tasks.notes = [note for note in tasks.notes if note != runs.overflows.get(count)]  # it was shown as a warning
    yield from ("", heading(f"Tasks of run {count}" if count > 1 else "Tasks"), str(tasks), *[""] * bool(notes))
    yield from (line for note in notes for line in terminal.paragraph(terminal.printable(note), width))


def execute(args: argparse.Namespace) -> Report:
    with progress("loading") as show, stepping.misfits_as_usage_errors():
        compiler = models.load(args)
        steps, feeds = stepping.steps_for(compiler, args)
        options.prepare_report(args.report)
        runs = _Runs(compiler, steps, keeps_all=args.json or args.all)
        with contextlib.nullcontext() if args.output is None else files.npz_writer(args.output) as save:
            runs.make(show, save)
    if overflows := runs.overflows:
        first, others = min(overflows), len(overflows) - 1
        which = f"in run {first}" + f" (and in {counted(others, 'later run')})" * bool(others)
        warnings.warn(f"{which}, " * (runs.count > 1) + overflows[first], OverflowWarning, stacklevel=1)
    title = f"{Path(models.path_of(args)).name}, in {compiler.precision.name}"
    notes = [f"Saved the outputs in {args.output}"] * bool(args.output)
    if args.report is not None:
        from ascend_sim.analysis.estimating import trials

        trials.attach_to_run(runs.profile, compiler, models.path_of(args))
    notes += options.write_report(args.report, runs.profile, title)
    notes += models.input_notes(feeds, args.seed) + stepping.notes(steps)

    def lines() -> list[str]:
        if args.all:
            return list(_full_lines(models.title(compiler, args), runs, notes))
        return _short_lines(args, compiler, steps, runs, notes)

    def data() -> dict[str, Any]:
        described = [
            {"outputs": {name: value_data(value) for name, value in outputs.items()}, "profile": profile_data(profile)}
            for outputs, profile in runs.kept.values()
        ]
        return {
            "model": models.path_of(args),
            "soc": compiler.device.soc,
            "precision_mode": compiler.precision.name,
            "seed": args.seed,
            "seeded_inputs": feeds.seeded,
            "fed_back": dict(steps.pairs),
            "tokens": None if runs.tokens is None else runs.tokens.tolist(),
            "runs": described,
        }

    return Report(lines, data)

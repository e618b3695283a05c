"""The text of `ascend-sim compare`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ascend_sim.cli.common import short_report
from ascend_sim.cli.common.report import heading
from ascend_sim.cli.common.short_report import Group, some_of
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.terminal import counted, printable
from ascend_sim.profiling.task import NOT_CONVERTIBLE

if TYPE_CHECKING:
    from ascend_sim.analysis.compare import Comparison
    from ascend_sim.analysis.deviation import Deviation
    from ascend_sim.analysis.trials import Trial

_METRICS = ("Cosine", "Largest error", "Relative", "Overflows")
_WEAK = 0.5
_MAX_STEPS, _MAX_OUTPUTS, _MAX_CAUSES, _MAX_KEPT, _TOP = 12, 8, 5, 10, 5


def on_aicpu(trial: Trial) -> dict[str, bool]:
    """Map each AICPU task's name to whether the vendor has a kernel for it."""
    tasks = trial.profile.tasks if trial.profile else []
    return {task.name: not task.reason.startswith(NOT_CONVERTIBLE) for task in tasks if task.engine == "AI_CPU"}


def _metrics(found: Deviation) -> tuple[str, ...]:
    return f"{found.cosine:.6f}", f"{found.max_error:.3g}", f"{found.relative_error:.2g}", f"{found.overflows:,}"


def _time(profile: Profile) -> str:
    return terminal.likely(profile.duration_us, profile.duration_range_us)


def _share(count: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{count:,} of {whole:,} ({count * 1000 // whole / 10:g}%)"


@dataclass
class Text:
    found: Comparison
    tolerance: float
    unit: str
    """What the report calls a step: "step" or "run"."""
    is_full: bool

    def _verdict(self) -> str:
        result, tolerance, count = self.found.result, self.tolerance, len(self.found.expected)
        if result.failure:
            return "The run fails in this mode" + f", at {self.unit} {len(result.steps) + 1}" * (count > 1) + "."
        if result.relative_error <= tolerance:
            every = f", in all {count:,} {self.unit}s" * (count > 1)
            return f"Every output is within the tolerance of {tolerance:g}{every}."
        first = f", first in {self.unit} {result.good_steps(tolerance) + 1}" * (count > 1)
        sets = result.total.detections.values()
        if sum(each.missing + each.extra for each in sets):
            missing, extra, expected = (sum(getattr(s, k) for s in sets) for k in ("missing", "extra", "expected"))
            return f"The detections differ{first}: {missing:,} of {expected:,} missing, and {extra:,} extra."
        return f"The relative error of {result.relative_error:.2g} is beyond the tolerance of {tolerance:g}{first}."

    def _choices(self, trial: Trial) -> Iterator[str]:
        """What becomes of the tokens, or of the best classes."""
        if other := self.found.first_different_token(trial):
            which = f" of sequence {other.sequence}" * (len(trial.tokens[0]) > 1)
            tokens = f"{other.token}, where float32 has {other.float32_token}"
            yield f"The token{which} first differs at step {other.step}: {tokens}."
        elif trial.tokens and not trial.failure:
            yield f"The chosen tokens are float32's, in {counted(len(trial.tokens), 'step')}."
        elif classes := trial.total.classes.values():
            worst = min(classes, key=lambda each: each.top1 / each.rows)
            yield f"The best class is float32's in {_share(worst.top1, worst.rows)}."
        elif name := next((name for name, found in trial.outputs.items() if found.wrong_labels), None):
            runs = [step.outputs[name] for step in trial.steps]
            wrong, count = sum(run.wrong_labels for run in runs), sum(run.labels for run in runs)
            yield f"The labels in {name} are float32's in {_share(count - wrong, count)}."

    def answer(self) -> list[str]:
        sentences, first = [self._verdict()], self.found.first_wrong
        if first is not None:
            overflows, error = first.deviation.overflows, first.deviation.relative_error
            how = counted(overflows, "overflow") if overflows else f"relative error {error:.2g}"
            how = "its result changes shape" if not overflows and math.isinf(error) else how
            sentences.append(f"The first node that goes wrong is {first.node.name} ({first.node.op_type}): {how}.")
        choices = list(self._choices(self.found.result))
        return [sentences[0], *choices, *sentences[1:]] if self.found.result.tokens else sentences + choices

    def _remedy(self) -> Iterator[Group]:
        found, remedy = self.found, self.found.remedy
        if remedy and remedy.relative_error > self.tolerance:
            left = f"the relative error is still {remedy.relative_error:.2g}"
            advice = "Kept convolutions still round to HF32, unless --allow_hf32 is false." * remedy.rounds_to_hf32
            yield Group(f"No keep_dtype list restores the tolerance: with every node kept, {left}.", advice=advice)
        elif remedy:
            after = [*self._choices(remedy)] if remedy.tokens else []
            if found.result.profile and remedy.profile:
                whose = "last run's " * (len(found.expected) > 1)
                after.append(f"The {whose}time goes from {_time(found.result.profile)} to {_time(remedy.profile)}.")
            kept = counted(len(remedy.keep_dtype), "node")
            title = f"Keeping {kept} brings the relative error to {remedy.relative_error:.2g}:"
            yield Group(title, remedy.keep_dtype, advice=" ".join(after), limit=_MAX_KEPT)
            before = on_aicpu(found.result).items()
            moved = [task for task in on_aicpu(remedy).items() if task not in before]
            for converts, fate in (True, "fall to the AICPU"), (False, "have no kernel, so the model does not convert"):
                if names := [name for name, has_kernel in moved if has_kernel == converts]:
                    yield Group(f"These then {fate}: {some_of(names, len(names) if self.is_full else 3)}.")
        if (other := found.in_force_fp32) and other.profile:
            error, time = f"{other.relative_error:.2g}", _time(other.profile)
            yield Group(f"The precision mode force_fp32 brings the relative error to {error}, in {time}.")

    def _outputs(self) -> Iterator[Group]:
        total, several = self.found.result.total, len(self.found.expected) > 1
        names = sorted(total.outputs, key=lambda name: 0 if self.is_full else -total.outputs[name].relative_error)
        if rows := [(*_metrics(total.outputs[name]), printable(name)) for name in names]:
            title = "Outputs" + f", each in its worst {self.unit}" * several
            yield short_report.table(title, (*_METRICS, "Output"), rows, ">>>><")._replace(limit=_MAX_OUTPUTS)
        if sets := total.detections.values():
            headings = "In float32", "Here", "Reordered", "Missing", "Extra", "Ignored", "Outputs"
            counts = "expected", "found", "reordered", "missing", "extra", "ignored"
            rows = [(*(f"{getattr(each, key):,}" for key in counts), ", ".join(each.outputs)) for each in sets]
            best = np.max([each.best_unmatched for each in sets])
            advice = f"The best missing or extra one scores {best:.3g}."
            advice += " --min-score leaves out weak ones." if best < _WEAK else ""
            group = short_report.table("Detections, matched as sets", headings, rows, ">>>>>><")
            yield group._replace(advice=advice * math.isfinite(best), limit=_MAX_CAUSES)
        rows = [
            (_share(each.top1, each.rows), _share(each.top5, each.rows) if each.classes > _TOP else "", printable(name))
            for name, each in total.classes.items()
        ]
        if rows:
            group = short_report.table("Agreement with float32's best class", ("Top-1", "Top-5", "Output"), rows, ">><")
            yield group._replace(limit=_MAX_CAUSES)

    def _steps(self) -> Iterator[Group]:
        """Of many steps: some at even distances, the worst, and the first that is wrong or chooses another token."""
        result, expected = self.found.result, self.found.expected
        errors, other = [step.relative_error for step in result.steps], self.found.first_different_token(result)
        if len(expected) < 2 or not errors:
            return
        shown = set(range(len(errors)))
        if len(errors) > _MAX_STEPS and not self.is_full:
            shown = set(np.linspace(0, len(errors) - 1, _MAX_STEPS - 3).round().astype(int).tolist())
            shown |= {
                int(np.argmax(errors)),
                result.good_steps(self.tolerance) % len(errors),
                other.step - 1 if other else 0,
            }
        rows, sequence = [], other.sequence if other else 0
        for at in sorted(shown):
            cosine = np.min([deviation.cosine for deviation in result.steps[at].outputs.values()], initial=1)
            chosen = [each[sequence] for each in (*result.tokens[at : at + 1], expected[at].tokens) if each is not None]
            marks = ["beyond the tolerance"] * (errors[at] > self.tolerance) + ["differs"] * (len(set(chosen)) > 1)
            rows.append((str(at + 1), f"{cosine:.6f}", f"{errors[at]:.2g}", *map(str, chosen), ", ".join(marks[::-1])))
        headings = self.unit.capitalize(), "Cosine", "Relative", *("Token", "In float32") * bool(result.tokens), ""
        title = f"Error by {self.unit}"
        if len(rows) < len(errors):
            title += f" ({len(rows)} of {len(errors):,}; --all lists them)"
        group = short_report.table(title, headings, rows, ">" * (len(headings) - 1) + "<")
        if other:
            margin = (
                ""
                if other.margin is None
                else f"At step {other.step}, float32 prefers its token by {other.margin:.2g}. "
            )
            group = group._replace(advice=f"{margin}Each step goes on from float32's tokens.")
        yield group

    def _causes(self) -> Iterator[Group]:
        overflowing = [entry for entry in self.found.nodes if entry.deviation.overflows]
        if overflowing and self.found.result.relative_error <= self.tolerance:
            where = f"{counted(len(overflowing), 'node')}, from {overflowing[0].node.name} on"
            yield Group(f"Values overflow in {where}. On these inputs the outputs stay within the tolerance.")
        elif overflowing and not self.is_full:
            by_type: dict[str, list[str]] = {}
            for entry in overflowing:
                by_type.setdefault(entry.node.op_type, []).append(entry.node.name)
            items = [f"{op_type}: {some_of(names, 1)}" for op_type, names in by_type.items()]
            yield Group(f"Overflows, in {counted(len(overflowing), 'node')}", items, limit=_MAX_CAUSES)

    def groups(self) -> list[Group]:
        failure = [Group(self.found.result.failure)] if self.found.result.failure else []
        return [*failure, *self._remedy(), *self._outputs(), *self._steps(), *self._causes()]

    def notes(self) -> Iterator[str]:
        found = self.found
        if found.hit_max_runs:
            yield f"The search stopped after {found.runs} runs. A higher --max-runs may shorten the list."
        if left_out := sum(deviation.not_finite for deviation in found.result.outputs.values()):
            yield f"Not compared, being infinite or NaN in float32 too: {counted(left_out, 'output element')}."
        if any(not each.expected + each.found for each in found.result.total.detections.values()):
            yield "Nothing was detected in either run, so use an input that has something to detect."

    def _node_lines(self) -> Iterator[str]:
        rows = [
            (
                "!" * entry.is_wrong(self.tolerance), printable(entry.node.op_type) + "*" * bool(entry.fusion),
                entry.dtype, *_metrics(entry.deviation), printable(entry.node.name),
            )
            for entry in self.found.nodes
        ]  # fmt: skip
        yield from terminal.table([("", "Operator", "Dtype", *_METRICS, "Node")], rows, "<<<>>>><")
        if any(row[0] for row in rows):
            yield "!: it overflows, or is beyond the tolerance"
        if any(entry.fusion for entry in self.found.nodes):
            yield "*: in a fusion, which works in float32 and rounds only its result"

    def full_lines(self, title: str, notes: Sequence[str]) -> Iterator[str]:
        def wrapped(*sentences: str, indent: str = "") -> list[str]:
            return [line for s in sentences for line in terminal.paragraph(printable(s), terminal.page_width(), indent)]

        verdict, *rest = self.answer()
        yield from (*map(heading, wrapped(verdict)), *wrapped(*rest), title, "", *self._node_lines())
        for group in self.groups():
            items = (f"  {printable(line)}" for line in (*group.header, *group.items))
            yield from ("", *wrapped(group.title), *items, *wrapped(group.advice, indent="  "))
        yield from ("", *wrapped(*notes)) if notes else ()

"""`ascend-sim demo`: simulate the built-in streaming model, and check it against NumPy."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import Any, NamedTuple

from ascend_sim.cli.common import options
from ascend_sim.cli.common.report import FAILED, Report, heading
from ascend_sim.cli.common.values import Value, type_of, value_data, value_lines
from ascend_sim.isa import _lane_loops
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.json_data import profile_data


class _StepResult(NamedTuple):
    caption: str
    outputs: dict[str, Any]
    differing: dict[str, Value]
    """NumPy's values for the outputs that differ."""
    profile: Profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_device(parser, default_soc="Ascend950PR_9589")
    options.add_report(parser)


def _bits(value: Value) -> object:
    return [_bits(item) for item in value] if isinstance(value, list) else (type_of(value), value.tobytes())


def _step_lines(number: int, run: _StepResult) -> Iterator[str]:
    yield from ("", f"{heading(f'Step {number}')}  {run.caption}")
    if run.differing:
        for name, wanted in run.differing.items():
            yield from value_lines(f"{name} DIFFERS; simulated", run.outputs[name])
            yield from value_lines(f"{name} from NumPy", wanted)
        return
    (voice, echo), (mix,) = run.outputs["tracks"], run.outputs["queue"]
    for label, frames in (("voice", voice), ("echo", echo), ("mix", mix)):
        yield f"  {label:<6}" + "".join(f"{frame:7.3f}" if frame else f"{'.':>7}" for frame in frames)


def execute(args: argparse.Namespace) -> Report:
    from ascend_sim.cli.commands import demo_model  # onnx is slow to import
    from ascend_sim.graph.execute.session import InferenceSession

    options.prepare_report(args.report)
    model, steps = demo_model.build(), demo_model.STEPS
    session = InferenceSession(model, args.soc, threads=args.threads)
    names, runs = [output.name for output in session.get_outputs()], []
    for step, expected in zip(steps, demo_model.expected(steps), strict=True):
        outputs = dict(zip(names, session.run(None, step.feed()), strict=True))
        differing = {name: wanted for name, wanted in expected.items() if _bits(outputs[name]) != _bits(wanted)}
        assert session.last_profile is not None
        runs.append(_StepResult(step.caption, outputs, differing, session.last_profile))
    wrong = sum(bool(run.differing) for run in runs)
    reported = options.write_report(args.report, runs[-1].profile, f"The streaming demo, step {len(runs)}")

    def lines() -> Iterator[str]:
        chip = session.device.chip
        yield heading(f"A streaming speech model on a simulated {chip.name}")
        yield from terminal.paragraph(
            f"Each step stretches a few phonemes over {demo_model.FRAMES} frames, and mixes in an echo of the step "
            "before, which the model remembers between runs.",
            min(terminal.page_width(), 80),
        )
        yield ""
        yield f"  model  {len(model.graph.node)} ONNX nodes, computing in float16"
        cores = f"{terminal.counted(chip.vector_cores, 'vector core')} at {chip.mhz:g} MHz"
        yield f"  chip   {cores}, {terminal.counted(chip.aicpu_cores, 'AICPU core')}"
        yield f"  host   SIMD level {_lane_loops.LEVEL}, {terminal.counted(session.device.threads, 'thread')}"
        for number, run in enumerate(runs, 1):
            yield from _step_lines(number, run)
        profile = runs[-1].profile
        on_aicpu = sum(task.duration_us for task in profile.tasks if task.engine == "AI_CPU") / profile.duration_us
        yield from ("", f"{heading(f'Step {len(runs)}')} launched {profile}", "")
        yield f"The tasks that fell to the AICPU take {on_aicpu:.0%} of the step's time."
        yield from reported
        if wrong:
            yield heading(f"FAILED: {wrong} of {len(runs)} steps differ from NumPy.")
        else:
            yield heading(f"All {len(runs)} steps match NumPy, bit for bit.")
            yield f"Now try a model of your own: ascend-sim run model.onnx --soc {terminal.printable(args.soc)}"

    def data() -> dict[str, Any]:
        described = [
            {
                "outputs": {name: value_data(value) for name, value in run.outputs.items()},
                "differing_outputs": list(run.differing),
                "profile": profile_data(run.profile),
            }
            for run in runs
        ]
        return {"soc": session.device.soc, "simd": _lane_loops.LEVEL, "matches_numpy": not wrong, "runs": described}

    return Report(lines, data, FAILED if wrong else 0)

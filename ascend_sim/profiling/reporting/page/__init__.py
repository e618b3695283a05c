"""Renders a profile as a self-contained HTML page."""

from __future__ import annotations

import base64
import hashlib
from importlib import resources

from ascend_sim.chips import Chip
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting.page import charts, kernels, opening, sections, timelines
from ascend_sim.profiling.reporting.page.markup import Markup, joined, tag
from ascend_sim.profiling.reporting.terminal import counted

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src '{}'">
<meta name="viewport" content="width=device-width, initial-scale=1">
"""


def _asset(name: str) -> Markup:
    return Markup((resources.files(__name__) / name).read_text("utf-8"))


def page(profile: Profile, chip: Chip, title: str | None) -> str:
    tasks, script = profile.tasks, _asset("timeline.js")
    names = {task.name for task in tasks}
    title = str(title or (min(names) if len(names) == 1 else counted(len(tasks), "task")))
    is_one_kernel = len(tasks) == 1 and tasks[0].timeline is not None
    are_several, fidelity = len(tasks) > 1, sections.by_fidelity(tasks)
    body = (
        opening.summary(profile, chip, title),
        opening.changes(profile, chip),
        None if is_one_kernel else timelines.of_tasks(tasks, chip),
        kernels.sections(tasks),
        tag("div.pair", charts.roofline(tasks, chip), sections.by_type(tasks), None if are_several else fidelity),
        sections.slowest(tasks),
        sections.on_aicpu(tasks),
        tag("div.pair", charts.memory(profile, chip), fidelity if are_several else None),
        tag("footer", "Simulated by ascend_sim. No figure on this page was measured on a chip."),
    )
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    head = tag("title", f"{title} on {chip.name}"), tag("style", _asset("page.css"))
    return f"{_HEAD.format(f'sha256-{digest}')}{joined(head)}\n{tag('body', body, tag('script', script))}\n</html>\n"

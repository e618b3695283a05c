"""Writes a Chrome trace, with a process for each core and a thread for each pipe. Names follow the vendor's."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from ascend_sim.chips import Chip
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import pipe_activity, tables, terminal, totals
from ascend_sim.profiling.reporting.calibration_status import trust
from ascend_sim.profiling.reporting.terminal import printable
from ascend_sim.profiling.task import Task
from ascend_sim.profiling.timeline import Timeline

_Event: TypeAlias = dict[str, Any]

_TASKS = "Tasks"
_AVERAGES = {"AI_CORE": "Average cube core", "AI_VECTOR_CORE": "Average vector core"}
_AVERAGES |= {"AIC": _AVERAGES["AI_CORE"], "AIV": _AVERAGES["AI_VECTOR_CORE"]}
_AVERAGE_NOTE = "busy time averaged over the cores in use; where it falls within the task is not modelled"
_THREADS = {"S": "SCALAR", "V": "VECTOR", "M": "CUBE", "FIX": "FIXP"}
_DECIMALS = 5  # of a microsecond: about a fiftieth of a cycle


def _slice(process: str, thread: str, name: str, start_us: float, end_us: float, **args: object) -> _Event:
    start, end = round(start_us, _DECIMALS), round(end_us, _DECIMALS)
    length = round(end - start, _DECIMALS)
    if start + length > end:  # a rounding error would make DevTools drop the next slice
        length = round(length - 10**-_DECIMALS, _DECIMALS)
    return {
        "ph": "X", "cat": "ascend_sim", "pid": process, "tid": thread, "name": printable(name), "ts": start,
        "dur": length, "args": {key: printable(value) for key, value in args.items()},
    }  # fmt: skip


def _process(task: Task, timeline: Timeline, chip: Chip, core: int) -> str:
    if not chip.family.has_split_cores:
        return f"core{core}"
    if task.engine == "AI_VECTOR_CORE":
        return "core{}.veccore{}".format(*divmod(core, max(chip.vector_cores // chip.cube_cores, 1)))
    group, member = divmod(core, timeline.group_size)
    return f"core{group}.veccore{member - 1}" if member else f"core{group}.cubecore0"


def _commands(task: Task, timeline: Timeline, chip: Chip, origin_us: float) -> Iterator[_Event]:
    lines = pipe_activity.source_lines(timeline)
    text = {site: (pipe_activity.place(line), pipe_activity.source(line).strip()) for site, line in lines.items()}
    for lane, intervals in pipe_activity.lanes(timeline).items():
        process, unit = _process(task, timeline, chip, lane.core), pipe_activity.unit_of(lane.pipe)
        thread = _THREADS.get(unit, unit) + " stalls" * lane.is_stall
        for start, end, span in intervals:
            place, source = text[span.site]
            yield _slice(
                process, thread, "stall" if lane.is_stall else span.command, origin_us + start / chip.mhz,
                origin_us + end / chip.mhz, code=place, detail=source, block=span.block,
            )  # fmt: skip


def _task_events(task: Task, chip: Chip, start_us: float) -> Iterator[_Event]:
    facts = {label.replace(" ", "_"): fact for label, fact in tables.task_facts(task).items()}
    if task.timeline and task.timeline.left_out:
        facts["commands_left_out"] = str(task.timeline.left_out)
    yield _slice(_TASKS, task.engine, task.name, start_us, start_us + task.duration_us, **facts)
    origin_us = start_us + pipe_activity.launch_us(task, chip)
    if task.timeline:
        yield from _commands(task, task.timeline, chip, origin_us)
    elif task.engine != "AI_CPU":
        for pipe, busy in pipe_activity.busy_pipes(task).items():
            kind, unit = pipe_activity.kind_of(pipe), pipe_activity.unit_of(pipe)
            yield _slice(
                _AVERAGES[kind or task.engine], _THREADS.get(unit, unit), task.name, origin_us,
                origin_us + busy / chip.mhz, cores=totals.cores_used(task, chip, kind), note=_AVERAGE_NOTE,
            )  # fmt: skip


def _order(slices: Sequence[_Event]) -> Iterator[_Event]:
    """Metadata that sorts processes by first appearance, and pipes in dataflow order."""
    ranks = {_THREADS.get(pipe, pipe): 2 * rank for rank, pipe in enumerate(pipe_activity.UNITS)}
    for rank, process in enumerate(dict.fromkeys(event["pid"] for event in slices)):
        yield {"ph": "M", "pid": process, "name": "process_sort_index", "args": {"sort_index": rank}}
    for process, thread in dict.fromkeys((event["pid"], event["tid"]) for event in slices):
        pipe, _, stalls = thread.partition(" ")
        index = {"sort_index": ranks.get(pipe, 0) + bool(stalls)}
        yield {"ph": "M", "pid": process, "tid": thread, "name": "thread_sort_index", "args": index}


def trace(profile: Profile, chip: Chip) -> str:
    timed = zip(profile.tasks, totals.starts_us(profile.tasks), strict=True)
    time = terminal.likely(profile.duration_us, profile.duration_range_us)
    slices = [event for task, start in timed for event in _task_events(task, chip, start)]
    document = {
        "displayTimeUnit": "ns",
        "profilingType": "op",
        "schemaVersion": 2,
        "otherData": {"soc": printable(chip.name), "time": time, "trust": trust(chip).statement},
        "traceEvents": [*_order(slices), *slices],  # last, since the vendor's viewer reads the rest before any list
    }
    return json.dumps(document, separators=(",", ":")) + "\n"

"""Writes the `op_summary`, `kernel_details` and `op_statistic` tables in the vendor profiler's format."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from ascend_sim.chips import Chip
from ascend_sim.profiling.reporting import totals
from ascend_sim.profiling.reporting.json_data import plain
from ascend_sim.profiling.reporting.terminal import printable
from ascend_sim.profiling.task import Operand, Task

_Row: TypeAlias = dict[str, str | int | float]

_MISSING = "N/A"
_NO_MODEL = 2**32 - 1
_DTYPES = {"float32": "FLOAT", "float64": "DOUBLE", "bfloat16": "DT_BF16"}
_PIPES = {"vec": "V", "mac": "M", "scalar": "S", "mte1": "MTE1", "mte2": "MTE2", "mte3": "MTE3", "fixpipe": "FIX"}
_COUPLED_PIPES = ("vec", "mac", "scalar", "mte1", "mte2", "mte3")
_CUBE_PIPES, _VECTOR_PIPES = ("mac", "scalar", "mte1", "mte2", "fixpipe"), ("vec", "scalar", "mte2", "mte3")
_IN_OTHER_COLUMNS = {"dst_type", "SrcT", "DstT", "Truncate", "T", "index_type", "task_ratio"}
_WORD = re.compile(r"[\w.+-]+", re.ASCII)
_MAX_ITEMS = 64  # a longer list is data, and not a setting
_STATISTICS = ("Count", "Total Time(us)", "Min Time(us)", "Avg Time(us)", "Max Time(us)", "Ratio(%)")
_PYTORCH_HEADINGS = {
    "Op Name": "Name", "OP Type": "Type", "Task Type": "Accelerator Core", "Task Start Time(us)": "Start Time(us)",
    "Task Duration(us)": "Duration(us)", "Task Wait Time(us)": "Wait Time(us)", "Block Num": "Block Dim",
    "Mix Block Num": "Mix Block Dim",
}  # fmt: skip
_NO_TASK = Task(name="", op_type="", engine="AI_CPU", reason="", fidelity="tile", block_dim=0, cycles=0, duration_us=0)
"""Supplies the header of an empty table."""


def _text(name: str) -> str:
    """Escape control characters, and prefix an apostrophe if a spreadsheet would read a formula."""
    shown = printable(name)
    return f"'{shown}" if shown.lstrip(' "').startswith(("=", "+", "-", "@")) else shown


def _operands(side: str, operands: Sequence[Operand]) -> _Row:
    shapes = ";".join(",".join(map(str, operand.shape)) for operand in operands)
    cells = {
        "Shapes": f'"{shapes}"',
        "Data Types": ";".join(_DTYPES.get(operand.dtype, operand.dtype.upper()) for operand in operands),
        "Formats": ";".join(["ND"] * len(operands)),
    }
    return {f"{side} {column}": cell if operands else _MISSING for column, cell in cells.items()}


def _setting(value: Any) -> str | None:
    """Format a number, a word or a short list of them. Return None for anything else."""
    value = plain(value)
    items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    words = [str(int(item) if isinstance(item, bool) else item) for item in items]
    is_simple = value is not None and len(words) <= _MAX_ITEMS and all(map(_WORD.fullmatch, words))
    return ",".join(words) if is_simple else None


def _attributes(attributes: Mapping[str, Any]) -> str:
    settings = {key: _setting(value) for key, value in attributes.items() if key not in _IN_OTHER_COLUMNS}
    return ";".join(f"{key}={value}" for key, value in settings.items() if value is not None and key.isidentifier())


def _pipe_columns(task: Task, chip: Chip, prefix: str, pipes: Iterable[str]) -> _Row:
    columns: _Row = {}
    kind = f"{prefix[:-1].upper()} " if task.engine == "MIX_AIC" else ""
    for pipe in pipes:
        busy = task.pipe_cycles.get(kind + _PIPES[pipe], 0)
        columns[f"{prefix}{pipe}_time(us)"] = busy / chip.mhz
        columns[f"{prefix}{pipe}_ratio"] = busy / task.cycles if task.cycles else 0.0
    return columns | {f"{prefix}icache_miss_rate": _MISSING}


def _core_columns(task: Task, chip: Chip) -> _Row:
    time_us, cycles = task.cycles / chip.mhz, task.cycles * totals.cores_used(task, chip)
    if not chip.family.has_split_cores:
        computing = max(task.pipe_cycles.get("M", 0), task.pipe_cycles.get("V", 0))
        bound = task.pipe_cycles.get("MTE2", 0) / computing if computing else 0.0
        pipes = _pipe_columns(task, chip, "", _COUPLED_PIPES)
        return {"aicore_time(us)": time_us, "total_cycles": cycles, **pipes, "memory_bound": bound}
    cube: _Row = {"aicore_time(us)": time_us, "aic_total_cycles": cycles}
    vector: _Row = {"aiv_time(us)": time_us, "aiv_total_cycles": cycles * (totals.task_ratio(task) or 1)}
    cube |= _pipe_columns(task, chip, "aic_", _CUBE_PIPES)
    vector |= _pipe_columns(task, chip, "aiv_", _VECTOR_PIPES)
    if task.engine not in ("AI_CORE", "MIX_AIC"):
        return {**dict.fromkeys(cube, 0), **vector, "cube_utilization(%)": 0}
    used = cycles / (chip.mhz * chip.cube_cores * task.duration_us) if cycles else 0.0
    vector = vector if task.engine == "MIX_AIC" else dict.fromkeys(vector, 0)
    return {**cube, **vector, "cube_utilization(%)": 100 * used}


def _summary_row(task: Task, chip: Chip, number: int, start_us: float) -> _Row:
    cores = _core_columns(task, chip)
    return {
        "Device_id": 0,
        "Model ID": _NO_MODEL,
        "Task ID": number,
        "Stream ID": 0,
        "Op Name": _text(task.name),
        "OP Type": _text(task.op_type),
        "OP State": "static",
        "Task Type": task.engine,
        "Task Start Time(us)": f"{start_us:.3f}\t",
        "Task Duration(us)": task.duration_us,
        "Task Wait Time(us)": 0,
        "Block Num": task.block_dim,
        "Mix Block Num": task.block_dim * totals.task_ratio(task),
        "HF32 Eligible": "YES" if task.attributes.get("hf32") is True else "NO",
        **_operands("Input", task.inputs),
        **_operands("Output", task.outputs),
        "Context ID": _MISSING,
        **(dict.fromkeys(cores, _MISSING) if task.engine == "AI_CPU" else cores),
    }


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(header)
    writer.writerows([f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row] for row in rows)
    return stream.getvalue()


def op_summary(tasks: Sequence[Task], chip: Chip) -> str:
    """A row for each task. `Attributes` is ours, and is there only if a task needs it."""
    timed = enumerate(zip(tasks, totals.starts_us(tasks), strict=True))
    rows = [_summary_row(task, chip, number, start) for number, (task, start) in timed]
    if any(attributes := [_attributes(task.attributes) for task in tasks]):
        rows = [row | {"Attributes": cell} for row, cell in zip(rows, attributes, strict=True)]
    return _table(rows[0] if rows else _summary_row(_NO_TASK, chip, 0, 0), (row.values() for row in rows))


def kernel_details(summary: str) -> str:
    """The text of `op_summary`, under the headings of PyTorch's profiler."""
    header, _, rows = summary.partition("\n")
    return ",".join(_PYTORCH_HEADINGS.get(heading, heading) for heading in header.split(",")) + "\n" + rows


def op_statistic(tasks: Sequence[Task]) -> str:
    """A row for each operator type and engine, the longest first."""
    rows = []
    for group in totals.grouped(tasks, lambda task: (task.op_type, task.engine)):
        first, times = group.tasks[0], [task.duration_us for task in group.tasks]
        figures = group.duration_us, min(times), group.duration_us / len(times), max(times), 100 * group.share
        rows.append((0, _text(first.op_type), first.engine, len(times), *map(float, figures)))
    return _table(("Device_id", "OP Type", "Core Type", *_STATISTICS), rows)

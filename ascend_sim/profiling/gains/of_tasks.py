"""Upper bounds on what changes to a model would gain, from its tasks alone."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from ascend_sim import chips
from ascend_sim.chips import Chip
from ascend_sim.profiling.gains.gain import Gain
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.reporting import terminal, totals
from ascend_sim.profiling.reporting.terminal import counted
from ascend_sim.profiling.task import Task

_MAX_TYPES = 3
_COPIES = {"Transpose", "TransposeD", "ConcatD", "ConcatV2D", "Concat", "BroadcastTo", "Tile", "TileD", "StridedSlice"}
_COPIES |= {"StridedSliceD", "Slice", "SliceD", "SplitD", "SplitVD", "Split", "Pad", "PadD", "PadV3"}
_MIN_LAUNCHES = 4
_FRACTAL = 16


def time_us(tasks: Sequence[Task]) -> float:
    return sum(task.duration_us for task in tasks)


def types_of(tasks: Sequence[Task]) -> str:
    """The operator types, slowest first."""
    names = [group.tasks[0].op_type for group in totals.grouped(tasks, lambda task: task.op_type)]
    return ", ".join(names[:_MAX_TYPES]) + f" and {len(names) - _MAX_TYPES} more" * (len(names) > _MAX_TYPES)


def evidence(tasks: Sequence[Task]) -> str:
    slowest = max(tasks, key=lambda task: task.duration_us)
    on = "".join(f", which gives {operand}" for operand in slowest.outputs[:1])
    if len(tasks) == 1:
        return f"It takes {terminal.duration(slowest.duration_us)}, and is {slowest.name}{on}."
    return f"They take {terminal.duration(time_us(tasks))}. The slowest is {slowest.name}{on}."


def _dtype(task: Task) -> str:
    return next((operand.dtype for operand in (*task.inputs, *task.outputs)), "")


def _is_product(task: Task) -> bool:
    return task.engine == "AI_CORE" and ("Conv" in task.op_type or "MatMul" in task.op_type)


def _cube_rates(chip: Chip) -> dict[str, int]:
    rows = chips.read_table("cube_formats.csv")
    return {row["format"]: int(row["macs_per_cycle"]) for row in rows if chip.family.name in row["families"].split()}


def _narrowing_us(tasks: Sequence[Task], chip: Chip, new: str) -> float:
    """The most that a type of half the size saves: half of the bytes, and on the cube what its rate gives."""
    rates = _cube_rates(chip)

    def kept(task: Task) -> float:
        old = "hf32" if task.attributes.get("hf32") else _dtype(task)
        return min(rates.get(old, rates[new]) / rates[new], 0.5) if task.engine == "AI_CORE" else 0.5

    return sum(task.cycles / chip.mhz * (1 - kept(task)) for task in tasks)


def is_float_cast(task: Task) -> bool:
    """Whether it casts between float32 and float16. Most such tasks are at the model's inputs and outputs."""
    types = {operand.dtype for operand in (*task.inputs, *task.outputs)}
    return task.op_type == "Cast" and types == {"float16", "float32"}


def _own_tasks(profile: Profile, chip: Chip) -> list[Task]:
    """A model's first task carries the launch of the whole model, which no change to that task saves."""
    tasks = list(profile.tasks)
    for first in tasks[:1] if profile.input_shapes else ():
        own_us = max(first.duration_us - chip.timing("model_launch_us"), first.cycles / chip.mhz)
        tasks[0] = dataclasses.replace(first, duration_us=min(own_us, first.duration_us))
    return tasks


def _grows_input(task: Task, profile: Profile) -> bool:
    """Whether it appends a little to one of the model's inputs, as a decoder does to its cache."""
    if not task.op_type.startswith("Concat") or len(task.inputs) != 2 or len(task.inputs[0].shape) < 3:
        return False
    old, new = (operand.shape for operand in task.inputs)
    return old in profile.input_shapes.values() and old > new


def _beside(tasks: Sequence[Task]) -> str:
    """The operators outside the cube for which the most time goes into layout conversions."""
    times = Counter[str]()
    for order, side in ((tasks, "src_format"), (tasks[::-1], "dst_format")):
        plain = "the model's inputs" if side == "src_format" else "the model's outputs"
        for task in order:
            if task.op_type not in ("TransData", "Cast"):
                plain = task.op_type if task.engine != "AI_CORE" else "Reshape"
            elif task.attributes.get(side) == "ND":
                times[plain] += round(task.duration_us * 1e3)
    return f" around {' and '.join(name for name, _ in times.most_common(2))}" if times else ""


def _padding(conversions: Sequence[Task]) -> str:
    """Name a length that is not whole fractals, if most of the time has one."""

    def odd_length(task: Task) -> int:
        sizes = task.inputs[0].shape[-2:] if task.inputs and "FRACTAL_NZ" in task.attributes.values() else ()
        return next((size for size in sizes if size > _FRACTAL and size % _FRACTAL), 0)

    top = totals.grouped(conversions, odd_length)[0]
    if top.share < 0.5 or not (length := odd_length(top.tasks[0])):
        return ""
    return f"Padding {length:,} to a multiple of {_FRACTAL} would let Reshape and Transpose keep the cube's layout."


def gains(profile: Profile, chip: Chip) -> Iterator[Gain]:
    tasks_of_run = _own_tasks(profile, chip)
    whole, left = profile.duration_us, [task for task in tasks_of_run if task.timeline is None]

    def take(is_wanted: Callable[[Task], bool]) -> list[Task]:
        """Each task counts for one change only, so that the gains can be added."""
        found = [task for task in left if is_wanted(task)]
        left[:] = [task for task in left if not is_wanted(task)] if found else left
        return found

    def gain(topic: str, change: str, tasks: Sequence[Task], saved_us: float | None = None, more: str = "") -> Gain:
        saved_us = time_us(tasks) if saved_us is None else saved_us
        return Gain(topic, change, f"{evidence(tasks)} {more}".strip(), saved_us, saved_us / whole)

    if not whole:
        return
    if tasks := take(lambda task: task.engine == "AI_CPU"):
        names = {task.name for task in tasks}
        own = take(lambda task: task.name.removesuffix("/TransData").removesuffix("/Cast") in names)
        change = f"Take {counted(len(tasks), 'task')} off the AICPU ({types_of(tasks)})"
        more = f"Converting their inputs takes {terminal.duration(time_us(own))} more." * bool(own)
        yield gain("aicpu", change, tasks, time_us([*tasks, *own]), more)
    if not profile.input_shapes:  # a lone operator is what the user asked for, and no overhead
        return
    if tasks := take(lambda task: task.op_type == "TransData"):
        change = f"Avoid {counted(len(tasks), 'layout conversion')} (TransData){_beside(tasks_of_run)}"
        yield gain("layouts", change, tasks, more=_padding(tasks))
    if tasks := take(is_float_cast):
        more = "--input_fp16_nodes and --output_type=FP16 remove those of the model's inputs and outputs."
        yield gain("ports", f"Avoid {counted(len(tasks), 'Cast')} between float32 and float16", tasks, more=more)
    if tasks := take(lambda task: _grows_input(task, profile)):
        change = f"Export a cache of fixed size, so that {counted(len(tasks), 'Concat')} need not copy it at each step"
        yield gain("cache", change, tasks)
    if tasks := take(lambda task: task.op_type in _COPIES):
        yield gain("copies", f"Remove {counted(len(tasks), 'task')} that only move data ({types_of(tasks)})", tasks)
    if tasks := take(lambda task: _dtype(task) == "float32"):
        change = f"Run {counted(len(tasks), 'float32 task')} in float16 ({types_of(tasks)})"
        yield gain("precision", change, tasks, _narrowing_us(tasks, chip, "float16"))
    if tasks := take(lambda task: _is_product(task) and _dtype(task) in ("float16", "bfloat16")):
        from_dram = time_us([task for task in tasks if task.bound == "DRAM"]) / (time_us(tasks) or 1)
        more = "int8 halves the bytes and doubles the cube's rate."
        more = f"DRAM bounds {from_dram:.0%} of that time, and int8 halves the bytes." if from_dram > 0.5 else more
        change = f"Quantise {counted(len(tasks), 'cube task')} to int8 ({types_of(tasks)})"
        yield gain("int8", change, tasks, _narrowing_us(tasks, chip, "int8"), more)
    if len(tasks := take(lambda task: task.bound == "launch")) >= _MIN_LAUNCHES:
        change = f"Merge or remove {len(tasks):,} tasks that are mostly launch ({types_of(tasks)})"
        yield gain("launches", change, tasks, time_us(tasks) - sum(task.cycles for task in tasks) / chip.mhz)

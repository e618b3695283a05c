"""Fuses AIPP into the convolution that reads it, which then loads the raw images itself.

The conditions are those of the vendor's fusion pattern reference, under the names of the passes.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.chips import Chip
from ascend_sim.dtypes import FLOAT16, dtype_of
from ascend_sim.graph.passes.base import Target
from ascend_sim.graph.passes.tasks.task_list import TaskList
from ascend_sim.isa.instructions import BLOCK_BYTES, REGISTER_BYTES
from ascend_sim.ops.cube.formats import SMALL_C0
from ascend_sim.ops.cube.schedule import CubeSchedule
from ascend_sim.ops.images.operator import ImageLoad
from ascend_sim.ops.images.preprocessing import unit_of
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime._work import InOrder
from ascend_sim.runtime.launcher import Cost, Launcher
from ascend_sim.runtime.tensor import storage_of
from ascend_sim.timing.task_timing import Demand, Misses, Timing

AIPP_NAMES = _CONV_PASS, _POOL_PASS = "TbeAippCommonFusionPass", "TbeAippConvReluMaxpoolingFusion"
_STEM_INPUT, _STEM_KERNEL, _STEM_MAX_FILTERS = (3, 224, 224), (7, 7), 96
_STEM_CONV: dict[str, Any] = {"strides": [2, 2], "pads": [3] * 4, "dilations": [1, 1], "input_c0": SMALL_C0}
_STEM_POOL: dict[str, Any] = {
    "kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4, "dilations": [1, 1], "ceil_mode": 0,
}  # fmt: skip


def _next(tasks: TaskList, launcher: Launcher, *op_types: str) -> Launcher | None:
    """The only task that reads a launcher's result, if it has one of these types and takes that as its first input."""
    result = launcher.outputs[0]
    reads = [(each, x) for each in tasks.launchers for x in each.inputs if storage_of(x) is storage_of(result)]
    if len(reads) != 1 or storage_of(result) in tasks.results:
        return None
    ((reader, x),) = reads
    is_whole = x is reader.inputs[0] and x.shape == result.shape and x.is_contiguous
    stays_apart = reader.fidelity == "reference" or any(node.is_kept for node in tasks.nodes[reader])
    return reader if reader.op_type in op_types and is_whole and not stays_apart else None


def _takes_images(tasks: TaskList, conv: Launcher) -> bool:
    x, w = conv.inputs[:2]
    if x.ndim != 4:
        return False
    top, left, bottom, right = tasks.nodes[conv][0].attributes.get("pads") or (0, 0, 0, 0)
    is_pointwise = w.shape[2:] == (1, 1) and conv.attributes["strides"] == [1, 1] and not (top + left + bottom + right)
    rows = (w.shape[2] - 1) * conv.attributes["dilations"][0] + 1
    pixel_bytes = dtype_of(x).nbytes(conv.attributes.get("input_c0", 0)) or BLOCK_BYTES
    fits = rows * x.shape[3] * pixel_bytes <= x.device.chip.l1_bytes
    return fits and not is_pointwise and w.shape[2] > max(top, bottom)


def _pooling(tasks: TaskList, conv: Launcher) -> list[Launcher]:
    """The activation, MaxPool and AscendQuant that follow, if this is the first layer of a ResNet."""
    (x, w), activation = conv.inputs[:2], _next(tasks, conv, "Relu", "LeakyRelu")
    pool = _next(tasks, activation or conv, "MaxPoolV3")
    if pool is None or x.shape[1:] != _STEM_INPUT or w.shape[2:] != _STEM_KERNEL or w.shape[0] > _STEM_MAX_FILTERS:
        return []
    for launcher, wanted in ((conv, _STEM_CONV), (pool, _STEM_POOL)):
        given = {"dilations": [1, 1], "ceil_mode": 0, **tasks.nodes[launcher][0].attributes, **launcher.attributes}
        if not all(np.array_equal(given.get(name, ()), value) for name, value in wanted.items()):
            return []
    return [part for part in (activation, pool, _next(tasks, pool, "AscendQuant")) if part]


class _Pooled(NamedTuple):
    """The demand of a convolution whose result is pooled before it is written."""

    conv: Demand
    written_bytes: int

    @property
    def read_bytes(self) -> int:
        return self.conv.read_bytes

    def timing(self, chip: Chip, misses: Misses) -> Timing:
        return self.conv.timing(chip, misses)._replace(written_bytes=self.written_bytes)


def _pooled_cost(schedule: CubeSchedule, pooling: Sequence[Launcher]) -> Cost:
    """Each step is one vector pass over its result, and the pool takes one for each further tap."""
    out, taps = pooling[-1].outputs[0], math.prod(_STEM_POOL["kernel_shape"])
    lanes = sum(part.outputs[0].size * (taps - 1 if part.op_type == "MaxPoolV3" else 1) for part in pooling)
    cycles = FLOAT16.nbytes(lanes) // (REGISTER_BYTES * out.device.chip.vector_cores)
    return Cost(out.device.chip, _Pooled(schedule.cost(out.device, vector_cycles=cycles).demand, out.nbytes))


def _merged(parts: Sequence[Launcher], conv: Launcher) -> Launcher:
    """One launcher for a chain. The results inside it have memory only while it runs."""
    between, work = [storage_of(part.outputs[0]) for part in parts[:-1]], InOrder(*(part.work for part in parts))
    slots = [*(slot for part in parts for slot in part.temporaries), *(s for s in between if isinstance(s, Slot))]
    return dataclasses.replace(
        conv, inputs=tuple(x for part in parts for x in part.inputs if storage_of(x) not in between), work=work,
        outputs=parts[-1].outputs, attributes={**conv.attributes, **parts[0].attributes}, temporaries=tuple(slots),
    )  # fmt: skip


def fuse_aipp_into_conv(tasks: TaskList, target: Target) -> None:
    """Merge an Aipp task with the Conv2D that alone reads it. No value changes.

    1. The chip has this fusion, and AIPP is static and does not pad.
    2. The convolution is not 1 by 1 with unit strides, and pads by less than its kernel's height.
    3. The rows under one window fit in L1.
    4. An AscendQuant between the two joins them, since AIPP can write int8.
    5. With small channels, some chips also take in the MaxPool of a ResNet's first layer.
    """
    for aipp, load in [(each, each.schedule) for each in tasks.launchers if isinstance(each.schedule, ImageLoad)]:
        quant = _next(tasks, aipp, "AscendQuant")
        conv = _next(tasks, quant or aipp, "Conv2D")
        if conv is None or not isinstance(conv.schedule, CubeSchedule) or not _takes_images(tasks, conv):
            continue
        may_pool = unit_of(target.chip.family.name).fuses_max_pool and target.options.runs(_POOL_PASS)
        pooling = _pooling(tasks, conv) if may_pool else []
        if not (pooling or target.options.runs(_CONV_PASS)):
            continue
        parts = [part for part in (aipp, quant, conv, *pooling) if part]
        fused, schedule = _merged(parts, conv), conv.schedule._replace(a_bytes=load.read_bytes)
        fused.cost = _pooled_cost(schedule, pooling) if pooling else schedule.cost(conv.outputs[0].device)
        fused.schedule = None if pooling else schedule  # UB fusion adds an epilogue by the schedule
        tasks.launchers = [fused if each is parts[-1] else each for each in tasks.launchers if each not in parts[:-1]]
        tasks.nodes[fused] = tuple(dict.fromkeys(node for part in parts for node in tasks.nodes.pop(part)))

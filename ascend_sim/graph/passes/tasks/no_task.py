"""Drops a Concat or a Split whose parts can lie inside the whole. Only the timing and the memory plan change.

The rules are those of conv_concat_fusion_pass.cc, split_n_optimizer.cc, split_c_to_n_optimizer.cc and
notask_pass_base.cc in hicann/ge. For all three passes:

1. The shapes are static, and the Concat or Split runs on an AI Core.
2. Its inputs are results of other tasks in the same graph: neither constants nor the model's inputs.
3. Its parts are distinct, and none is an output of the model.
4. Neither a part nor the whole belongs to another Concat or Split that has no task.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from ascend_sim.dtypes import dtype_of
from ascend_sim.graph.ir import Graph, Node, Role, Value
from ascend_sim.graph.passes.base import Target
from ascend_sim.graph.passes.tasks.task_list import TaskList
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.ops.layout import formats
from ascend_sim.runtime._storage import Storage
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Shape, Tensor, storage_of

STRIDED_WRITE = "ConvConcatFusionPass"
SPLIT_IN_PLACE = "FusionVirtualOpSetSwitch"
CONCAT_IN_PLACE = "ConcatNotaskPass"
_IMAGES = "NC1HWC0"  # the one blocked layout that keeps the order of the axes
_STRIDED_WRITERS = ("Conv2D", "DepthwiseConv2D")
_STRIDED_ACTIVATIONS = ((), ("Relu",), ("LeakyRelu",), ("Mish",))


class _Stored(NamedTuple):
    """A tensor as it lies in memory, and an axis of it."""

    shape: Shape
    axis: int
    is_padded: bool
    """Along that axis."""

    @classmethod
    def of(cls, tensor: Tensor, axis: int, layout: str | None) -> _Stored:
        if layout is None:
            return cls(tensor.shape, axis, False)
        blocks = formats.blocking(layout, tensor.shape, 8 * BLOCK_BYTES // dtype_of(tensor).bits)
        return cls(blocks.stored, axis, blocks.padded[axis] != tensor.shape[axis])

    @property
    def is_one_piece(self) -> bool:
        """Whether it is contiguous inside a tensor that is longer along the axis."""
        return not self.is_padded and math.prod(self.shape[: self.axis]) == 1


class _Copy(NamedTuple):
    """The task of a Concat or a Split."""

    launcher: Launcher
    node: Node
    whole: Tensor
    parts: tuple[Tensor, ...]
    layout: str | None

    @property
    def stored_parts(self) -> list[_Stored]:
        axis = self.launcher.attributes["axis"] % self.whole.ndim
        return [_Stored.of(part, axis, self.layout) for part in self.parts]


def _is_computed_here(value: Value | None, graph: Graph | None) -> bool:
    """Whether it has a static shape, and comes from a node of this graph that has no body."""
    if value is None or value.type.static_shape is None:
        return False
    while (node := value.producer) and node.role is Role.FREE and (source := node.inputs[0]):
        value = source
    return node is not None and node.graph is graph and not node.bodies


def _writers(tasks: TaskList) -> dict[Storage, Launcher]:
    return {storage_of(out): each for each in tasks.launchers if each in tasks.nodes for out in each.outputs}


def _copies(tasks: TaskList, op_type: str, vendor_op: str) -> Iterator[_Copy]:
    """Yield the tasks of this type that meet the first three rules."""
    found = [launcher for launcher in tasks.launchers if launcher.op_type == vendor_op and launcher.engine != "AI_CPU"]
    written = _writers(tasks) if found else {}
    for launcher in found:
        node, is_split = tasks.nodes[launcher][0], op_type == "Split"
        if node.op_type != op_type or node.operator.is_user_defined or node.graph is None:
            continue
        (whole,), parts = (launcher.inputs, launcher.outputs) if is_split else (launcher.outputs, launcher.inputs)
        storages = set(map(storage_of, parts))
        if (
            len(storages) == len(parts) > 1
            and tasks.layouts.get(launcher) in (None, _IMAGES)
            and not any(storage in tasks.results for storage in storages)
            and all(storage_of(tensor) in written for tensor in launcher.inputs)
            and all(t.size and t.is_contiguous and t.nbytes == storage_of(t).size for t in (whole, *parts))
            and all(_is_computed_here(value, node.graph) for value in node.inputs[: len(launcher.inputs)])
        ):
            yield _Copy(launcher, node, whole, parts, tasks.layouts.get(launcher))


def _drop(tasks: TaskList, copies: list[_Copy]) -> None:
    """Drop those that meet the fourth rule, in order."""
    taken: set[Storage] = {*tasks.aliases, *(home for home, _ in tasks.aliases.values())}
    dropped = set()
    for copy in copies:
        read, written = tasks.reads(copy.launcher), list(map(storage_of, copy.launcher.outputs))
        if taken.isdisjoint(storages := read + written if copy.node.op_type == "Split" else written + read):
            taken.update(storages)
            dropped.add(copy.launcher)
            offset = 0
            for part in storages[1:]:
                tasks.aliases[part] = storages[0], offset
                offset += tasks.size_of(part)
    if dropped:
        tasks.launchers = [launcher for launcher in tasks.launchers if launcher not in dropped]


def _activation(tasks: TaskList, writer: Launcher) -> tuple[str, ...]:
    return tuple(node.op_type for node in tasks.nodes[writer][1:])


def write_convs_into_concat(tasks: TaskList, target: Target) -> None:
    """Let convolutions write their channels into the Concat that joins them, with a stride, at any batch size.

    1. The images are in NC1HWC0 and not in float32. All but the last fill their blocks of channels.
    2. Each comes from a Conv or a MaxPool, and has no other reader.
    3. The Convs all have the same activation: none, Relu, LeakyRelu or Mish.
    """
    copies = list(_copies(tasks, "Concat", "ConcatD")) if target.options.runs(STRIDED_WRITE) else []
    writers = _writers(tasks) if copies else {}

    def fits(copy: _Copy) -> bool:
        if copy.layout != _IMAGES or copy.whole.ndim != 4 or dtype_of(copy.whole).bits > 16:
            return False
        if any(part.axis != 1 or part.is_padded for part in copy.stored_parts[:-1]):
            return False
        own = [writers[storage_of(part)] for part in copy.parts]
        convs = [writer for writer in own if writer.op_type != "MaxPoolV3"]
        return (
            all(v and v.sole_reader and v.producer and v.producer.role is not Role.FREE for v in copy.node.inputs)
            and all(conv.op_type in _STRIDED_WRITERS for conv in convs)
            and any(all(_activation(tasks, conv) == each for conv in convs) for each in _STRIDED_ACTIVATIONS)
        )

    _drop(tasks, list(filter(fits, copies)))


def split_in_place(tasks: TaskList, target: Target) -> None:
    """Let the readers of a Split read its input.

    1. It cuts the outermost stored axis, or the second if the first has the length 1, between whole blocks.
    2. Its parts are read on the AI Core, and not by another Split.
    """
    copies = list(_copies(tasks, "Split", "SplitV")) if target.options.runs(SPLIT_IN_PLACE) else []
    unfit = (each for each in tasks.launchers if each.engine == "AI_CPU" or each.op_type == "SplitV")
    copied = {storage_of(tensor) for each in unfit for tensor in each.inputs} if copies else set()

    def fits(copy: _Copy) -> bool:
        is_cut_outside = all(part.is_one_piece and part.axis < 2 for part in copy.stored_parts)
        return is_cut_outside and copied.isdisjoint(map(storage_of, copy.parts))

    _drop(tasks, list(filter(fits, copies)))


def concat_in_place(tasks: TaskList, target: Target) -> None:
    """Let the tasks before a Concat write into its result.

    1. Every stored axis before the joined one has the length 1, and no part is padded along that one.
    2. Each part is a multiple of 32 bytes.
    """

    def fits(copy: _Copy) -> bool:
        sizes = (dtype_of(copy.whole).nbytes(math.prod(part.shape)) for part in copy.stored_parts)
        return all(part.is_one_piece for part in copy.stored_parts) and not any(size % BLOCK_BYTES for size in sizes)

    if target.options.runs(CONCAT_IN_PLACE):
        _drop(tasks, list(filter(fits, _copies(tasks, "Concat", "ConcatD"))))

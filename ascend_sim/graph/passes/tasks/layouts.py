"""Inserts TransData tasks where a tensor enters or leaves one of the cube's blocked layouts, as the converter does.

They only take time and memory: the simulator keeps every tensor plain. `chips/data/layouts.csv` lists the operators
that need a layout, and those that can keep their input's, as element-wise operators do. Weights are converted offline.
"""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

from ascend_sim import chips
from ascend_sim.dtypes import dtype_of
from ascend_sim.graph.passes.base import Target
from ascend_sim.graph.passes.tasks.format_rules import allows_blocks
from ascend_sim.graph.passes.tasks.task_list import TaskList
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.ops.common.elementwise_schedule import Formula
from ascend_sim.ops.cube.formats import FRACTAL_ROWS
from ascend_sim.ops.layout import formats
from ascend_sim.runtime._storage import Slot, Storage
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.tensor import Shape, Tensor, storage_of


class _Layout(NamedTuple):
    name: str
    min_rank: int
    needed_by: frozenset[str]
    kept_by: frozenset[str]

    def is_kept_by(self, launcher: Launcher) -> bool:
        is_elementwise = isinstance(launcher.schedule, Formula) or launcher.op_type in ("Cast", "BroadcastTo")
        return (is_elementwise or launcher.op_type in self.kept_by) and allows_blocks(launcher)


@functools.cache
def _layouts(family: str) -> list[_Layout]:
    return [
        _Layout(row["layout"], int(row["min_rank"]), *(frozenset(row[key].split()) for key in _Layout._fields[2:]))
        for row in chips.read_table("layouts.csv")
        if family in row["families"].split()
    ]


def _is_whole_fractals(shape: Shape) -> bool:
    return len(shape) > 1 and shape[-2] % FRACTAL_ROWS == shape[-1] % FRACTAL_ROWS == 0


class _Blocked(NamedTuple):
    """A tensor in a blocked layout."""

    layout: _Layout
    tensor: Tensor
    is_whole: bool
    """Whether it has no padding, so that a reshape or a transpose can move whole fractals."""
    storage: Storage

    def serves(self, view: Tensor, reader: Launcher) -> bool:
        """Whether `reader` can take it as `view`, which may have another shape."""
        shape = self.tensor.shape
        if self.layout.name == "NC1HWC0":
            own, asked = ([n for n in each[2:] if n > 1] for each in (shape, view.shape))
            return view.ndim > 2 and view.shape[:2] == shape[:2] and own == asked
        if reader.op_type == "Transpose":
            return self.is_whole
        return view.shape[-2:] == shape[-2:] or (self.is_whole and _is_whole_fractals(view.shape))


class _Pass:
    def __init__(self, layouts: list[_Layout], tasks: TaskList) -> None:
        self.launchers: list[Launcher] = []
        self._layouts, self._tasks = layouts, tasks
        self._copies: dict[Storage, list[_Blocked]] = {}
        self._plain: dict[Storage, Storage] = {}
        self.only_blocked: dict[Storage, tuple[_Blocked, str]] = {}
        """The results that have no plain copy yet, each with the name of its task."""

    def _pad(self, storage: Storage, tensor: Tensor, layout: _Layout, c0: int | None = None) -> None:
        padded = formats.blocking(layout.name, tensor.shape, c0 or 8 * BLOCK_BYTES // dtype_of(tensor).bits).padded
        if (size := dtype_of(tensor).nbytes(math.prod(padded))) > storage.size:
            self._tasks.padded_bytes[storage] = size

    def _convert(
        self, tensor: Tensor, source: Storage, layout: _Layout, name: str, *, to_blocks: bool, c0: int | None = None
    ) -> Storage:
        launcher = formats.timing_only_launcher(
            tensor, layout.name, to_blocks=to_blocks, name=f"{name}/TransData", c0=c0
        )
        launcher.outputs = (Tensor(tensor.device, copy := Slot(tensor.nbytes), dtype_of(tensor), tensor.shape),)
        self._tasks.converted[launcher] = {storage_of(tensor): source}
        self.launchers.append(launcher)
        if to_blocks:
            self._pad(copy, tensor, layout, c0)
        return copy

    def plain(self, storage: Storage) -> Storage:
        if storage in self.only_blocked:
            blocked, name = self.only_blocked.pop(storage)
            self._plain[storage] = self._convert(blocked.tensor, storage, blocked.layout, name, to_blocks=False)
        return self._plain.get(storage, storage)

    def _blocked(self, tensor: Tensor, layout: _Layout, reader: Launcher) -> Storage:
        copies = self._copies.setdefault(storage_of(tensor), [])
        found = next((each for each in copies if each.layout is layout and each.serves(tensor, reader)), None)
        if found is None:
            source, c0 = self.plain(storage_of(tensor)), reader.attributes.get("input_c0")
            copy = self._convert(tensor, source, layout, reader.name, to_blocks=True, c0=c0)
            copies.append(found := _Blocked(layout, tensor, _is_whole_fractals(tensor.shape), copy))
        return found.storage

    def _layout_of(self, launcher: Launcher, operands: list[Tensor]) -> _Layout | None:
        if launcher.engine == "AI_CPU":
            return None
        for layout in self._layouts:
            if launcher.op_type in layout.needed_by:
                return layout
        # The largest operand decides, so that only smaller ones are converted.
        max_size = max((tensor.size for tensor in operands), default=0)
        for tensor in operands:
            if tensor.size == max_size and storage_of(tensor) in self.only_blocked:
                blocked, _ = self.only_blocked[storage_of(tensor)]
                if blocked.serves(tensor, launcher) and blocked.layout.is_kept_by(launcher):
                    return blocked.layout
        return None

    def add(self, launcher: Launcher) -> None:
        tasks = self._tasks
        operands = [tensor for tensor in launcher.inputs if tensor.size and storage_of(tensor) not in tasks.weights]
        layout = self._layout_of(launcher, operands)
        for tensor in operands:
            storage = storage_of(tensor)
            if layout and tensor.ndim >= layout.min_rank and tensor.size > 1:
                source = self._blocked(tensor, layout, launcher)
            else:
                source = self.plain(storage)
            if source is not storage:
                tasks.converted.setdefault(launcher, {})[storage] = source
        self.launchers.append(launcher)
        if layout:
            tasks.layouts[launcher] = layout.name
        for out in launcher.outputs:
            self._copies.pop(storage := storage_of(out), None)
            self._plain.pop(storage, None)
            if layout and out.ndim >= layout.min_rank and out.size:
                is_whole = _is_whole_fractals(out.shape) or launcher.op_type == "Transpose"
                self._copies[storage] = [blocked := _Blocked(layout, out, is_whole, storage)]
                self.only_blocked[storage] = blocked, launcher.name
                if not is_whole or layout.name == "NC1HWC0":
                    self._pad(storage, out, layout)


def convert_layouts(tasks: TaskList, target: Target) -> None:
    """Insert the TransData tasks. A model's inputs and outputs are plain."""
    tasks.layouts, tasks.converted, tasks.padded_bytes = {}, {}, {}
    done, written = _Pass(_layouts(target.chip.family.name), tasks), list[Storage]()
    for launcher in tasks.launchers:
        done.add(launcher)
        written += map(storage_of, launcher.outputs)
    tasks.converted[None] = {storage: done.plain(storage) for storage in written if storage in tasks.results}
    tasks.launchers = done.launchers

"""`Device`: one simulated chip, which holds tensors and launches kernels."""

from __future__ import annotations

import contextlib
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self, TextIO

import numpy as np
import numpy.typing as npt

from ascend_sim import chips, dtypes
from ascend_sim.dtypes import Array, DTypeLike, dtype_of
from ascend_sim.errors import KernelError, invalid_argument
from ascend_sim.host import memory
from ascend_sim.isa.core_layout import CoreLayout
from ascend_sim.isa.enums import PIPE_NAMES
from ascend_sim.launch import call_sites
from ascend_sim.launch.core_pool import GlobalMemory
from ascend_sim.launch.findings.kinds import checked_kinds
from ascend_sim.launch.kernel_launch import KernelLaunch, LaunchOptions
from ascend_sim.profiling import timeline
from ascend_sim.profiling.profile import Profile
from ascend_sim.profiling.task import Engine, Operand, Task
from ascend_sim.runtime._storage import Allocation
from ascend_sim.runtime.context import OPEN_PROFILES, Context, context_of
from ascend_sim.runtime.streams import Event, Stream
from ascend_sim.runtime.tensor import ShapeLike, Tensor, address_of, as_shape, host_array, is_flat, place_of, storage_of
from ascend_sim.timing._tape_replay import TapeReplay

_MAX_BLOCKS = MAX_THREADS = 65535
_ENGINES: dict[str, Engine] = {"vector": "AI_VECTOR_CORE", "cube": "AI_CORE", "mixed": "MIX_AIC"}


def host_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _timeline_of(replay: TapeReplay, layout: CoreLayout) -> timeline.Timeline | None:
    spans: list[timeline.Span] = []
    for index, block_spans in enumerate(replay.spans):
        place = layout.place(index)
        names = [f"{place.kind} {pipe}" if layout.is_mixed else pipe for pipe in PIPE_NAMES]
        spans += [timeline.Span(place.block_idx, span[0], names[span[1]], *span[2:]) for span in block_spans]
    lines = {site: call_sites.line_of(site) for site in {span.site for span in spans}}
    return timeline.Timeline(spans, lines, replay.dropped_spans, layout.group_size) if replay.spans else None


class Device:
    """A simulated chip. `soc` is a name from `ascend-sim socs`, in any letter case, or the path of a chip file.

    `threads` limits the host threads, by default to one for each core. Results never depend on it.
    `float_mode` is "inf_nan" or "saturate", where the chip has both.
    """

    def __init__(self, soc: chips.Soc, *, threads: int | None = None, float_mode: str | None = None) -> None:
        self.chip = chips.find(soc)
        if self.chip.caution and isinstance(soc, str):
            warnings.warn(self.chip.caution, stacklevel=2)
        if threads is not None and (not isinstance(threads, int | np.integer) or not 1 <= threads <= MAX_THREADS):
            raise invalid_argument(f"threads must be a whole number from 1 to {MAX_THREADS:,}, not {threads!r}")
        modes = self.chip.family.float_modes
        if float_mode is not None and str(float_mode).lower() not in modes:
            raise invalid_argument(f"{self.soc} has no float mode {float_mode!r}; it has {' and '.join(modes)}")
        self.threads = host_cores() if threads is None else int(threads)
        self.float_mode = modes[0] if float_mode is None else float_mode.lower()
        self._context = Context(self.chip, self.float_mode, self.threads)

    @property
    def soc(self) -> str:
        return self.chip.name

    def __repr__(self) -> str:
        return f"Device({self.soc!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Finish queued work, end the worker threads and release pooled memory. Later work starts them again."""
        try:
            self.synchronize()
        finally:
            self._context.aicpu_pool.close()
            self._context.core_pool.pool.close()
            self._context.allocator.release()

    def stream(self) -> Stream:
        """A new stream, for `Executor.launch`."""
        return Stream(self._context.queue)

    def event(self) -> Event:
        """A new event, for `Stream.record` and `Stream.wait`."""
        return Event(self._context.queue)

    def synchronize(self) -> None:
        """Wait for every stream, and raise the first fault that has not been raised yet."""
        self._context.queue.synchronize()

    def empty(self, shape: ShapeLike, dtype: DTypeLike) -> Tensor:
        """An uninitialised tensor. Every byte reads as 0xFF, which is a NaN."""
        tensor = allocate(self, shape, dtype)
        storage_of(tensor).allocation.mark_unwritten()
        return tensor

    def tensor(self, values: npt.ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        """A copy of `values` on the device, converted on the host if `dtype` is given."""
        element = None if dtype is None else dtypes.of(dtype)
        # Allocate before converting: the array may be a broadcast view of any size.
        array = values if isinstance(values, np.ndarray) else host_array(values, element)
        tensor = allocate(self, array.shape, element or array.dtype)
        memory.call_checking_memory("a conversion", _upload, tensor, array)
        return tensor

    @contextlib.contextmanager
    def profile(self) -> Iterator[Profile]:
        """Collect the tasks that this thread launches inside the `with` statement."""
        profile = Profile(self.chip)
        self._context.queue.advance()
        entry = {self._context: profile}
        try:
            OPEN_PROFILES.set((*filter(None, OPEN_PROFILES.get()), entry))
            yield profile
            self._context.queue.advance()
        finally:
            entry.clear()

    def launch(
        self, fn: Callable[..., object], block_dim: int, *args: Any, check: bool = True, auto_sync: bool = True,
        record: bool = True, log: TextIO | bool | None = None, l2: str = "cold", allow: Iterable[str] = (),
    ) -> Task:  # fmt: skip
        """Call `fn(*args)` once for each block, and return when all are done. Tensors arrive as flat global tensors.

        A block runs on a vector core, unless `fn` is declared with `kernel.cube` or `kernel.mix`.
        `check` looks for races and for bytes that were never written; bounds and alignment are always checked.
        `auto_sync` assumes the flags and barriers that the vendor's compiler adds by default.
        With `record=False` every call runs as it is made, so that `pdb` stops on each.
        `log` is a text file, or True for standard output, that gets a line for each instruction and its result.
        `l2` is "cold" to time it from an empty L2, or "warm" to time it as if the same launch had just run.
        `allow` names kinds of finding that only warn, such as "cross-block". The rest of the checker stays on.
        """
        if not callable(fn):
            raise invalid_argument(f"a kernel is a function, not {fn!r}")
        if not isinstance(block_dim, int | np.integer) or not 1 <= block_dim <= _MAX_BLOCKS:
            raise KernelError(f"block_dim must be from 1 to {_MAX_BLOCKS}, not {block_dim!r}", "out-of-range")
        if not isinstance(l2, str) or l2.lower() not in ("cold", "warm"):
            raise invalid_argument(f'l2 is "cold" or "warm", not {l2!r}')
        tensors: list[Tensor] = []

        def bound(value: Any) -> Any:
            if type(value) in (list, tuple) and any(isinstance(item, Tensor) for item in value):
                return type(value)(map(bound, value))
            if not isinstance(value, Tensor):
                return value
            tensors.append(value)
            return self._global_memory(value)

        options = LaunchOptions(
            check, auto_sync, record, sys.stdout if log is True else log or None, checked_kinds(allow)
        )
        launch = KernelLaunch(self._context.core_pool, fn, int(block_dim), [bound(value) for value in args], options)
        is_profiled = self._context.is_profiled
        tapes, (timing, replay) = launch.run(
            lambda tapes: tapes.timing(self.chip, is_warm=l2.lower() == "warm", keeps_spans=is_profiled)
        )
        if check and self._context.on_accesses:
            self._context.on_accesses(launch.accesses())
        if self._context.on_tapes:
            self._context.on_tapes(tapes)
        for tensor in tensors:
            allocation = storage_of(tensor).allocation
            if (flags := allocation.written) is None or flags.all():
                allocation.mark_written()
        name = getattr(fn, "__name__", type(fn).__name__)
        kind = "mixed" if launch.layout.is_mixed else "cube" if "M" in timing.pipe_cycles else "vector"
        task = Task(
            name=name, op_type=name, engine=_ENGINES[kind], reason=f"a {kind} kernel, launched directly",
            fidelity="instruction", timeline=_timeline_of(replay, launch.layout), **timing._asdict(),
            attributes={"task_ratio": launch.layout.vectors} if launch.layout.is_mixed else {},
            inputs=tuple(Operand(dtype_of(tensor).name, tensor.shape) for tensor in tensors),
        )  # fmt: skip
        return self._context.record(task)

    def _global_memory(self, tensor: Tensor) -> GlobalMemory:
        if tensor.device is not self:
            raise invalid_argument(f"{tensor!r} belongs to another Device")
        if not is_flat(tensor):
            raise invalid_argument(f"a kernel sees flat tensors, but {tensor!r} is strided; use ops.contiguous first")
        self._context.queue.wait_for(storage_of(tensor))
        allocation, start = place_of(tensor)
        flags = allocation.written
        written = 0 if flags is None else flags.ctypes.data + start
        padding = allocation.padding if start + tensor.nbytes == allocation.size else 0
        return GlobalMemory(
            dtype_of(tensor), tensor.size, address_of(tensor), written, allocation, start, flags, padding
        )


def _upload(tensor: Tensor, array: Array) -> None:
    if not array.flags.c_contiguous or array.dtype != tensor.dtype:
        memory.require(2 * tensor.nbytes, "a tensor and its converted copy")
    storage_of(tensor).bytes[:] = dtypes.to_bytes(host_array(array, dtype_of(tensor)))


def allocate(device: Device, shape: ShapeLike, dtype: DTypeLike) -> Tensor:
    """Allocate a tensor without poisoning it. The caller must write every element."""
    dims, element = as_shape(shape), dtypes.of(dtype)
    return Tensor(device, Allocation(context_of(device).allocator, element.nbytes(math.prod(dims))), element, dims)

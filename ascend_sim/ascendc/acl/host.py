"""Serves a program's host calls, and launches its kernels."""

from __future__ import annotations

import contextlib
import ctypes
import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ascend_sim.ascendc import library_helpers, shared_library
from ascend_sim.ascendc.acl.hazards import Hazards
from ascend_sim.ascendc.acl.memory import Memory
from ascend_sim.ascendc.acl.ordering import Access, Ordering, Use
from ascend_sim.ascendc.acl.regions import Region, Regions
from ascend_sim.ascendc.acl.reporter import HOST_KINDS, Reporter, describe
from ascend_sim.ascendc.acl.runtime import Runtime
from ascend_sim.dtypes import Array
from ascend_sim.errors import KernelError
from ascend_sim.launch._issuer import current_site
from ascend_sim.launch.findings import diagnostics
from ascend_sim.profiling.task import Task
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device

_MAX_TABLE_BYTES = 1 << 16  # allocations up to this size are searched for pointers


class HostOptions(NamedTuple):
    check: bool = True
    auto_sync: bool = True
    allow: tuple[str, ...] = ()
    keeps_timelines: bool = False


class LaunchStart(NamedTuple):
    """The event before a launch, with its quoted source line."""

    name: str
    line: str


def _words(address: int, size: int) -> Array:
    return np.frombuffer(ctypes.string_at(address, size // 8 * 8), np.int64)


class AclHost:
    """The headers call each public method by name, and those of `runtime` and `memory`."""

    def __init__(self, device: Device, send: Callable[[LaunchStart | Task], None], options: HostOptions) -> None:
        self._device, self._send, self._options = device, send, options
        ordering, reporter, self._regions = Ordering(), Reporter(options.allow), Regions()
        self._hazards = Hazards(ordering, self._regions, reporter, options.check)
        self.runtime = Runtime(ordering, reporter, options.check)
        self.memory = Memory(device, self.runtime, self._regions, self._hazards, reporter, options.check)
        self._soc_name = ctypes.create_string_buffer(device.soc.encode())
        self.cube_entries: dict[str, int] = {}
        self._lock = threading.RLock()
        self._touched: list[tuple[int, int, bool, bool]] = []
        context_of(device).on_accesses = self._touched.extend

    def serve(self, name: str, arguments: Sequence[Any]) -> int:
        """Run one call. The program's threads take turns, but a kernel's thread may ask for a fact in mid-launch."""
        with contextlib.nullcontext() if name in ("fact", "memory_bytes", "soc_name", "wrong_entry") else self._lock:
            return int(operator.attrgetter(name)(self)(*arguments))

    def soc_name(self) -> int:
        return ctypes.addressof(self._soc_name)

    def fact(self, name: str) -> int:
        return int(operator.attrgetter(name)(self._device.chip))

    def memory_bytes(self, memory: str) -> int:
        return self._device.chip.memory_bytes(memory)

    def library_helper(self, *arguments: Any) -> int:
        return library_helpers.answer(self._device.chip, *arguments)

    def outside_kernel(self) -> NoReturn:
        raise describe("invalid-call", "this call belongs inside a kernel; start one with kernel<<<blocks>>>(...)")

    def refuse(self, kind: str, message: str) -> NoReturn:
        raise describe(kind, message)

    def wrong_entry(self) -> NoReturn:
        raise describe(
            "invalid-call", "this kernel was called directly, or launched through a pointer to it",
            "launch it by name, as kernel<<<blocks>>>(...). A pointer leads only to the vector cores' build.",
        )  # fmt: skip

    def host_access(self, address: int, size: int, writes: bool) -> int:
        self._hazards.host_access(address, size, writes)
        return 0

    def _pointed_to(self, words: Array) -> list[Region]:
        near = np.unique(words[(words >= 2**16) & (words < 2**56)]).tolist()
        return [region for region in map(self._regions.on_device, near) if region]

    def _reach(self, arguments: list[tuple[str, Array]]) -> dict[str, Region]:
        """Name the allocations that the arguments point to, directly or through small pointer tables."""
        reached: dict[str, Region] = {}
        seen, pending = set(), list(arguments)
        for called, words in pending:
            for region in self._pointed_to(words):
                if region.start not in seen:
                    seen.add(region.start)
                    reached[called if called not in reached else f"{called}_{len(reached)}"] = region
                    if region.size <= _MAX_TABLE_BYTES:
                        pending.append((called, _words(region.start, region.size)))
        return reached

    def launch(
        self, signature: str, blocks: int, entry: int, closure: int, addresses: int, sizes: int, count: int,
        handle: int, kernel_type: int, tag: str,
    ) -> int:  # fmt: skip
        self.runtime.expect_device()
        if (stream := self.runtime.stream(handle)) is None:
            return 0
        name, names = shared_library.split_signature(signature, count)
        places = zip(names, _words(addresses, 8 * count).tolist(), _words(sizes, 8 * count).tolist(), strict=True)
        arguments = [(called, _words(place, size)) for called, place, size in places]
        alone = [int(words[0]) for _, words in arguments if words.size == 1]
        strays = tuple(word for word in alone if word > 0 and not self._regions.on_device(word))
        reached = self._reach(arguments)

        def kernel(*_: object) -> None:
            shared_library.bridge(strays).run(
                self.cube_entries[tag] if shared_library.is_cube_core() else entry, closure
            )

        kernel.__name__ = name
        vars(kernel)["__signature__"] = shared_library.python_signature(list(reached))
        vars(kernel)["kernel_type"] = shared_library.kernel_type(kernel_type)
        self._send(LaunchStart(name, diagnostics.quote(current_site())))
        try:
            task = self._run(kernel, blocks, list(reached.values()))
        except KernelError as error:
            raise self._placed(error, strays) from None
        self.runtime.elapsed_us += task.duration_us
        self._send(task)
        accesses = [
            Access(start, start + size, Use.ATOMIC if is_atomic else Use.WRITE if writes else Use.READ)
            for start, size, writes, is_atomic in self._touched
        ]
        self._hazards.perform(f"the kernel `{name}`", stream, accesses)
        return 0

    def _run(self, kernel: Callable[..., None], blocks: int, regions: list[Region]) -> Task:
        check, auto_sync, allow, keeps_timelines = self._options
        self._touched.clear()
        with self._device.profile() if keeps_timelines else contextlib.nullcontext():
            return self._device.launch(
                kernel, blocks, *(region.tensor for region in regions), check=check, auto_sync=auto_sync,
                allow=tuple(kind for kind in allow if kind not in HOST_KINDS),
            )  # fmt: skip

    def _placed(self, error: KernelError, strays: Sequence[int]) -> KernelError:
        """Give a launch's error the host's line if it has none, or if its cause lies with the host."""
        freed = next(filter(None, map(self.memory.freed_at, strays)), None) if error.kind == "wrong-memory" else None
        if freed:
            return describe(
                "use-after-free", "this launch passes device memory that aclrtFree has released",
                "free the memory after its last use.", ("freed", freed),
            )  # fmt: skip
        return error if error.lines or error.block is not None else describe(error.kind, str(error))

"""Serves a program's ACL host calls: device memory and launches. See include/acl/acl.h."""

from __future__ import annotations

import bisect
import ctypes
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from ascend_sim.ascendc import shared_library
from ascend_sim.dtypes import Array
from ascend_sim.errors import KernelError, SimError, Status
from ascend_sim.launch import call_sites
from ascend_sim.launch._issuer import current_site
from ascend_sim.launch.findings import diagnostics
from ascend_sim.profiling.task import Task
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor, address_of, storage_of

_INVALID = 107000  # ACL_ERROR_RT_PARAM_INVALID
_MAX_TABLE_BYTES = 1 << 16  # allocations up to this size are searched for pointers


class LaunchStart(NamedTuple):
    """The event before a launch, with its quoted source line."""

    name: str
    line: str


def _words(address: int, size: int) -> Array:
    return np.frombuffer(ctypes.string_at(address, size // 8 * 8), np.int64)


def _error(kind: str, message: str) -> KernelError:
    site = current_site()
    return KernelError(f"{kind}: {message}\n{diagnostics.quote(site)}", kind, lines=(call_sites.line_of(site),))


class AclHost:
    """The headers call each public method by name."""

    def __init__(self, device: Device, send: Callable[[LaunchStart | Task], None], **options: Any) -> None:
        self._device, self._send, self._options = device, send, options
        self._tensors: dict[int, Tensor] = {}
        self._starts: list[int] = []
        self._freed: dict[int, int] = {}  # sizes, by address
        self._elapsed_us = 0.0
        self._soc_name = ctypes.create_string_buffer(device.soc.encode())

    def soc_name(self) -> int:
        return ctypes.addressof(self._soc_name)

    def fact(self, name: str) -> int:
        return int(operator.attrgetter(name)(self._device.chip))

    def now(self) -> int:
        return round(1000 * self._elapsed_us)

    def outside_kernel(self) -> NoReturn:
        raise _error("invalid-call", "this call belongs inside a kernel; start one with kernel<<<blocks>>>(...)")

    def allocate(self, size: int) -> int:
        """Allocate zeroed memory, as a card usually does. The checker still treats it as uninitialised."""
        try:
            tensor = self._device.empty(size % 2**63, np.uint8)
        except SimError as error:
            if error.status != Status.OUT_OF_MEMORY:
                raise
            return 0
        storage_of(tensor).bytes[:] = 0
        self._tensors[address_of(tensor)] = tensor
        bisect.insort(self._starts, address_of(tensor))
        return address_of(tensor)

    def free(self, address: int) -> int:
        if address not in self._tensors:
            return _INVALID
        self._freed[address] = self._tensors.pop(address).size
        self._starts.remove(address)
        return 0

    def _start_of(self, address: int) -> int | None:
        """Return the start of the allocation that contains this address or ends at it."""
        at = bisect.bisect_right(self._starts, address) - 1
        start = self._starts[at] if at >= 0 else None
        return start if start is not None and address <= start + self._tensors[start].size else None

    def _written_flags(self, address: int, size: int, access: str, on_device: bool) -> Array | None:
        """Check a host access, and return its bytes' written flags. None for host memory, or if all are written."""
        if (start := self._start_of(address)) is None:
            # Host memory may now be at this address, so only `on_device` tells which was meant.
            if on_device and any(0 <= address - first < length for first, length in self._freed.items()):
                raise _error("use-after-free", f"the host {access} device memory that aclrtFree has released")
            return None
        offset, tensor = address - start, self._tensors[start]
        if offset + size > tensor.size:
            raise _error(
                "out-of-bounds",
                f"the host {access} bytes {offset} to {offset + size} of a {tensor.size}-byte allocation",
            )
        written = storage_of(tensor).allocation.written
        return None if written is None else written[offset : offset + size]

    def copy(self, dst: int, capacity: int, src: int, size: int, from_device: bool, to_device: bool) -> int:
        if not dst or not src or size % 2**64 > capacity % 2**64:
            return _INVALID if size else 0
        source = self._written_flags(src, size, "reads", from_device)
        target = self._written_flags(dst, size, "writes", to_device)
        ctypes.memmove(dst, src, size)
        if target is not None:
            target[:] = 1 if source is None else source
        return 0

    def fill(self, dst: int, capacity: int, value: int, size: int) -> int:
        if not dst or size % 2**64 > capacity % 2**64:
            return _INVALID
        if (target := self._written_flags(dst, size, "writes", False)) is not None:
            target[:] = 1
        ctypes.memset(dst, value, size)
        return 0

    def _reached(self, words: Array) -> list[int]:
        """Return the allocations that these words point into."""
        near = words[(words >= self._starts[0]) & (words < 2**56)] if self._starts else words[:0]
        return [start for start in map(self._start_of, np.unique(near).tolist()) if start is not None]

    def launch(
        self, signature: str, blocks: int, entry: int, closure: int, addresses: int, sizes: int, count: int
    ) -> int:
        """Launch a kernel. It may access what its arguments point to, directly or through small pointer tables."""
        name, names = shared_library.split_signature(signature, count)
        reached: dict[int, str] = {}
        arguments = zip(names, _words(addresses, 8 * count).tolist(), _words(sizes, 8 * count).tolist(), strict=True)
        pending = [(called, _words(place, size)) for called, place, size in arguments]
        alone = [int(words[0]) for _, words in pending if words.size == 1]
        strays = tuple(word for word in alone if word > 0 and self._start_of(word) is None)
        for called, words in pending:
            for start in self._reached(words):
                if start not in reached:
                    reached[start] = called if called not in reached.values() else f"{called}_{len(reached)}"
                    if self._tensors[start].size <= _MAX_TABLE_BYTES:
                        pending.append((called, _words(start, self._tensors[start].size)))

        def kernel(*_: object) -> None:
            shared_library.bridge(strays).run(entry, closure)

        kernel.__name__ = name
        vars(kernel)["__signature__"] = shared_library.python_signature(list(reached.values()))
        self._send(LaunchStart(name, diagnostics.quote(current_site())))
        try:
            task = self._device.launch(kernel, blocks, *(self._tensors[start] for start in reached), **self._options)
        except KernelError as error:
            if error.lines or error.block is not None:
                raise
            raise _error(error.kind, str(error)) from None
        self._elapsed_us += task.duration_us
        self._send(task)
        return 0

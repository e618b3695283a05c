"""The calls that allocate, free, copy and fill memory.

The rules are those of the vendor's API reference: docs/zh/api_ref in github.com/hicann/runtime, at 681ef76.
"""

from __future__ import annotations

import ctypes

import numpy as np

from ascend_sim.ascendc.acl import codes
from ascend_sim.ascendc.acl.hazards import Hazards
from ascend_sim.ascendc.acl.ordering import Access, Stream, Use
from ascend_sim.ascendc.acl.regions import GUARD_BYTES, Region, Regions
from ascend_sim.ascendc.acl.reporter import Reporter
from ascend_sim.ascendc.acl.runtime import Runtime
from ascend_sim.errors import SimError, Status
from ascend_sim.launch._issuer import current_site
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import address_of, storage_of

_BLOCK, _HOST_ALIGNMENT = 32, 64
_WORD = 2**64  # sizes arrive signed


class Memory:
    """The header calls these methods by name. Each returns a status code or an address."""

    def __init__(
        self, device: Device, runtime: Runtime, regions: Regions, hazards: Hazards, reporter: Reporter, check: bool
    ) -> None:
        self._device, self._runtime, self._regions, self._hazards = device, runtime, regions, hazards
        self._reporter, self._check = reporter, check
        self._freed: dict[int, tuple[int, int]] = {}  # the end of each freed device range, and the site that freed it

    def allocate(self, size: int, has_spare: bool, is_shared: bool = False) -> int:
        """Allocate zeroed memory, as a card usually does. The checker still treats it as uninitialised.

        Shared memory is GmAlloc's. The host's stores to it are not watched, so all of it counts as written.
        """
        if is_shared:
            self._runtime.do_without_setup()
        self._runtime.expect_device()
        try:
            tensor = self._device.empty(min(size % _WORD, 2**62), np.uint8)
        except SimError as error:
            if error.status != Status.OUT_OF_MEMORY:
                raise
            return 0
        allocation = storage_of(tensor).allocation
        allocation.memory[:] = 0
        allocation.padding = -size % _BLOCK + has_spare * self._device.chip.family.malloc_spare_bytes
        region = Region(address_of(tensor), size, allocation.padding, current_site(), tensor, None, is_shared)
        if is_shared and (flags := region.written(region.start, size)) is not None:
            flags[:] = 1
        self._regions.add(region)
        self._hazards.watch()
        return address_of(tensor)

    def allocate_pinned(self, size: int) -> int:
        self._runtime.expect_device()
        try:
            array = np.zeros(size % _WORD + _HOST_ALIGNMENT + GUARD_BYTES, np.uint8)
        except (MemoryError, ValueError):
            return 0
        start: int = array.ctypes.data + -array.ctypes.data % _HOST_ALIGNMENT
        self._regions.add(Region(start, size, 0, current_site(), None, array))
        self._hazards.watch()
        return start

    def free(self, address: int, is_pinned: bool) -> int:
        region = self._regions.at(address)
        if region is None or region.start != address or (region.tensor is None) != is_pinned:
            return codes.PARAM_INVALID
        self._hazards.release("aclrtFreeHost" if is_pinned else "aclrtFree", region)
        self._regions.remove(region, current_site())
        if not is_pinned:
            self._freed[address] = region.end, current_site()
        self._hazards.watch()
        return codes.SUCCESS

    def freed_at(self, address: int) -> int | None:
        """Return the site of the aclrtFree that released this address. Host memory may be there by now."""
        return next((site for start, (end, site) in self._freed.items() if start <= address < end), None)

    def _is_legal(self, name: str, access: Access, is_meant_for_device: bool) -> bool:
        start, end, use = access
        if (region := self._regions.at(start)) is None:
            if is_meant_for_device and (site := self.freed_at(start)) is not None:
                self._reporter.error(
                    "use-after-free", f"{name} {use.value} device memory that aclrtFree has released",
                    "free the memory after its last use.", ("freed", site),
                )  # fmt: skip
                return False
            return True
        if end > region.start + region.size:
            cause = f"{name} {use.value} {region.describe(start, end)}"
            fix = "allocate as many bytes as the call moves, or move fewer."
            if end > region.end:
                self._reporter.error("out-of-bounds", cause, fix)
                return False
            rule = f"The excess fits in the {region.padding} bytes that aclrtMalloc adds on this chip"
            self._reporter.warning("padding", f"{cause}. {rule}", fix)
        return True

    def _copy(self, name: str, stream: Stream | None, dst: int, src: int, size: int, kind: tuple[bool, bool]) -> int:
        accesses = Access(src, src + size, Use.READ), Access(dst, dst + size, Use.WRITE)
        if not all(self._is_legal(name, *each) for each in zip(accesses, kind, strict=True)):
            return codes.PARAM_INVALID
        self._hazards.transfer(name, stream, [access for access in accesses if self._regions.at(access.start)])
        source, target = self._regions.on_device(src), self._regions.on_device(dst)
        flags = source.written(src, size) if source else None
        if source and not target and self._check and flags is not None and not flags.all():
            first, count = int(flags.argmin()), flags.size - np.count_nonzero(flags)
            self._reporter.warning(
                "copied-unwritten",
                f"{name} reads {source.describe(src, src + size)}, but {count} of them were never written, from byte "
                f"{src + first - source.start} on. They are zeros here, and may hold anything on a card",
                "if they are results, make the kernel write them. If not, copy only the bytes that it writes.",
            )
        ctypes.memmove(dst, src, size)
        if target and (copied := target.written(dst, size if flags is None else flags.size)) is not None:
            copied[:] = 1 if flags is None else flags[: copied.size]
        return codes.SUCCESS

    def copy(self, name: str, dst: int, src: int, size: int, from_device: bool, to_device: bool) -> int:
        """The addresses decide the direction. The program's own word for it only tells freed memory from the host's."""
        return self._copy(name, None, dst, src, size % _WORD, (from_device, to_device))

    def copy_async(self, dst: int, src: int, size: int, from_device: bool, to_device: bool, handle: int) -> int:
        if (stream := self._runtime.stream(handle)) is None:
            return codes.INVALID_HANDLE
        if not (from_device or to_device or self._regions.on_device(src) or self._regions.on_device(dst)):
            return codes.FEATURE_NOT_SUPPORT
        status = self._copy("aclrtMemcpyAsync", stream, dst, src, size % _WORD, (from_device, to_device))
        if status == codes.SUCCESS and not (self._regions.at(src) and self._regions.at(dst)):
            self._runtime.synchronise_stream(handle)  # with pageable memory, the call returns when the copy is over
        return status

    def _fill(self, name: str, stream: Stream | None, dst: int, value: int, size: int) -> int:
        access = Access(dst, dst + size, Use.WRITE)
        if not self._is_legal(name, access, False):
            return codes.PARAM_INVALID
        if region := self._regions.at(dst):
            self._hazards.transfer(name, stream, [access])
            if (flags := region.written(dst, size)) is not None:
                flags[:] = 1
        ctypes.memset(dst, value, size)
        return codes.SUCCESS

    def fill(self, dst: int, value: int, size: int) -> int:
        return self._fill("aclrtMemset", None, dst, value, size % _WORD)

    def fill_async(self, dst: int, value: int, size: int, handle: int) -> int:
        stream = self._runtime.stream(handle)
        return self._fill("aclrtMemsetAsync", stream, dst, value, size % _WORD) if stream else codes.INVALID_HANDLE

"""Reports accesses that nothing orders, and the host's own accesses to memory that is not its to touch."""

from __future__ import annotations

from collections.abc import Sequence

from ascend_sim.ascendc import _bridge
from ascend_sim.ascendc.acl.ordering import Access, Ordering, Race, Stream, Use
from ascend_sim.ascendc.acl.regions import Region, Regions
from ascend_sim.ascendc.acl.reporter import Reporter
from ascend_sim.launch._issuer import current_site

_MAX_WATCHED_READS = 20_000  # of the source of a copy in flight. Each is harmless, and costs a call into Python


def _wait_for(stream: Stream) -> str:
    return f"call aclrtSynchronizeStream on {stream.name} first"


class Hazards:
    def __init__(self, ordering: Ordering, regions: Regions, reporter: Reporter, check: bool) -> None:
        self._ordering, self._regions, self._reporter, self._check = ordering, regions, reporter, check
        self._in_flight: dict[tuple[Access, Stream], int] = {}  # pinned bytes that a stream uses, until this tick
        self._reads_left = _MAX_WATCHED_READS

    def _bytes(self, access: Access) -> str:
        region = self._regions.at(access.start)
        return region.describe(access.start, access.end) if region else "bytes"

    def _report(self, name: str, stream: Stream | None, race: Race) -> None:
        earlier = race.earlier
        if stream:
            rule = "Only events order two streams, even if one is the default stream"
            fix = (
                f"call aclrtRecordEvent on {earlier.stream.name} after the first, and aclrtStreamWaitEvent on "
                f"{stream.name} before the second. Or queue both on one stream."
            )
        else:
            rule = "Queued work runs after its call has returned"
            rule += f", and {name} waits for no stream" if name.startswith("aclrt") else ""
            fix = f"{_wait_for(earlier.stream)}."
        self._reporter.error(
            "stream-race",
            f"{name}{f' on {stream.name}' if stream else ''} {race.access.use.value} {self._bytes(race.access)}, which "
            f"{earlier.name} on {earlier.stream.name} {race.earlier_use.value}, and nothing orders the two. {rule}",
            fix, ("queued", earlier.site),
        )  # fmt: skip

    def perform(self, name: str, stream: Stream | None, accesses: Sequence[Access]) -> None:
        """Check the accesses of work that is queued on a stream, or that the host does itself."""
        if not self._check:
            return
        for race in self._ordering.races(stream, accesses):
            self._report(name, stream, race)
        if stream:
            self._ordering.queue(stream, name, current_site(), accesses)

    def transfer(self, name: str, stream: Stream | None, accesses: Sequence[Access]) -> None:
        """As `perform`, for a copy or a fill. The host's own code can also reach the pinned bytes of those."""
        self.perform(name, stream, accesses)
        pinned = [access for access in accesses if not self._regions.on_device(access.start)]
        if self._check and stream and pinned:
            self._in_flight |= {(access, stream): stream.tick for access in pinned}
            self._reads_left = _MAX_WATCHED_READS
            self.watch()

    def release(self, name: str, region: Region) -> None:
        for race in self._ordering.races(None, [Access(region.start, region.end, Use.WRITE)]):
            earlier = race.earlier
            self._reporter.error(
                "use-after-free",
                f"{name} releases {self._bytes(race.access)}, which {earlier.name} on {earlier.stream.name} "
                f"{race.earlier_use.value}. It releases them at once, and waits for no stream",
                f"{_wait_for(earlier.stream)}.", ("queued", earlier.site),
            )  # fmt: skip

    def watch(self) -> None:
        """Tell the access hooks which bytes to call `host_access` for."""
        self._in_flight = {key: tick for key, tick in self._in_flight.items() if tick > key[1].finished}
        ranges, covered = self._regions.device_ranges(), 0
        pinned = [access[:2] for access, _ in self._in_flight if self._reads_left or access.use is Use.WRITE]
        for start, end in sorted(pinned + (self._regions.forbidden_pinned() if self._check else [])):
            if end > covered:
                ranges.append((max(start, covered), end - max(start, covered)))
                covered = end
        _bridge.set_device_memory(ranges)

    def host_access(self, address: int, size: int, writes: bool) -> None:
        access = Access(address, address + size, Use.WRITE if writes else Use.READ)
        if region := self._regions.on_device(address):
            self._reporter.error(
                "wrong-memory",
                f"host code {access.use.value} {self._bytes(access)}. A device address means nothing to the host's "
                "processor, so on a card the program would crash",
                f"use host memory here, and copy it {'to' if writes else 'from'} the device with aclrtMemcpy.",
            )
            if writes and (flags := region.written(address, size)) is not None:
                flags[:] = 1
            return
        if freed := self._regions.freed_pinned(address):
            region, site = freed
            self._reporter.error(
                "use-after-free",
                f"host code {access.use.value} {region.describe(*access[:2])}, which aclrtFreeHost has released",
                "free the memory after its last use.", ("freed", site),
            )  # fmt: skip
        elif region := self._regions.overrun_pinned(*access[:2]):
            self._reporter.error(
                "out-of-bounds",
                f"host code {access.use.value} {region.describe(*access[:2])}",
                "check the index or the count, and the size given to aclrtMallocHost, which is in bytes.",
            )
        self.perform("host code", None, [access])
        self._reads_left = max(0, self._reads_left - 1)
        if not self._reads_left or any(tick <= stream.finished for (_, stream), tick in self._in_flight.items()):
            self.watch()

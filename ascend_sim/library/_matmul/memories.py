"""The library's use of a cube core's memories: what each part holds, and the flags that let it be written again."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from ascend_sim import kernel
from ascend_sim.kernel._sync import pipes_of
from ascend_sim.launch.block import current_block
from ascend_sim.launch.encoder import encoded

_EVENT_IDS = (7, 6, 5, 4)  # queues take theirs from 0 up


@encoded
def hand_over(event: str) -> None:
    kernel.set_flag(event, _EVENT_IDS[0])
    kernel.wait_flag(event, _EVENT_IDS[0])


class Fence:
    """Numbered marks on a reading pipe, for which a writing pipe can wait. Each is a flag while nothing has."""

    def __init__(self, event: str) -> None:
        self._flags, self._passed = [(*pipes_of(event), each) for each in _EVENT_IDS], 0
        self.next = 0
        """The mark that will follow the reads so far."""

    def mark(self) -> None:
        self.wait(self.next - len(_EVENT_IDS))
        current_block().command("set_flag", args=self._flags[self.next % len(_EVENT_IDS)])
        self.next += 1

    def wait(self, mark: int) -> None:
        if mark == self.next:
            self.mark()
        while self._passed <= mark:
            current_block().command("wait_flag", args=self._flags[self._passed % len(_EVENT_IDS)])
            self._passed += 1

    def settle(self) -> None:
        self.wait(self.next - 1)


@dataclass(slots=True, eq=False)
class Part:
    start: int
    end: int
    content: Hashable
    fence: Fence
    mark: int = -1

    def note_read(self) -> None:
        self.mark = self.fence.next


class Parts:
    """The parts of one memory that have been written. Every Matmul of a core shares them."""

    def __init__(self) -> None:
        self._parts: list[Part] = []
        self.by_content: dict[Hashable, Part] = {}

    def claim(self, start: int, size: int, fence: Fence, content: Hashable = None, *, waits: bool = True) -> Part:
        """Wait for the readers of what lies there. `fence` is for the readers of the new content."""
        part = Part(start, start + size, content, fence)
        for old in [old for old in self._parts if old.start < part.end and start < old.end]:
            if waits:
                old.fence.wait(old.mark)
            self._parts.remove(old)
            self.by_content.pop(old.content, None)
        self._parts.append(part)
        self.by_content[content] = part
        return part

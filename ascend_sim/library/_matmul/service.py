"""In a mixed kernel the vector cores are clients: they post work, and their cube core serves it in order of arrival.

A message and a reply are each a signal between two cores, so the checker and the timing see them as they do a flag.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ascend_sim.isa.enums import Pipe
from ascend_sim.launch import call_sites
from ascend_sim.launch._issuer import current_site
from ascend_sim.launch.block import Block, current_block
from ascend_sim.launch.scheduler import BarrierRound

Work = Callable[[], None]
_DUTY = "register its Matmul objects, and call those that share both operands"


class _Message(NamedTuple):
    posted: BarrierRound
    site: int
    ahead: Sequence[Work]
    """Work that the server has begun by itself, so it does not wait for the message."""
    work: Sequence[Work]
    replies: Sequence[BarrierRound]
    """One for each piece of work, or none."""
    is_joint: bool
    """Every client posts it. Only the first one's work is done."""


class Mailbox(BarrierRound):
    """A group's messages. The server waits for it as for a barrier."""

    def __init__(self, block: Block) -> None:
        super().__init__(block.host.layout.indices(of_cubes=False, group=block.place.group), -1)
        self.server = self.members[0] - 1
        self.queues: dict[int, collections.deque[_Message | None]] = {
            each: collections.deque() for each in self.members
        }
        """By client. None says that it has left."""

    def ready(self) -> list[list[int]]:
        """The clients of each message that can be served."""
        heads = {client: queue[0] for client, queue in self.queues.items() if queue}
        alone = [[client] for client, message in heads.items() if message is not None and not message.is_joint]
        return alone or ([list(heads)] if len(heads) == len(self.members) else [])

    @property
    def is_complete(self) -> bool:
        return bool(self.ready())

    @property
    def first_absent(self) -> int:
        return next(client for client, queue in self.queues.items() if not queue)


def mailbox(block: Block) -> Mailbox:
    boxes: dict[int, Mailbox] = block.host.cross_core.mailboxes
    if block.place.group not in boxes:
        boxes[block.place.group] = Mailbox(block)
    return boxes[block.place.group]


def post(
    work: Sequence[Work], *, ahead: Sequence[Work] = (), wants_replies: bool = False, is_joint: bool = False
) -> list[BarrierRound]:
    """Send work after the client's copies to global memory so far."""
    block = current_block()
    box, cross_core = mailbox(block), block.host.cross_core
    posted = cross_core.new_signal(block.index)
    replies = [cross_core.new_signal(box.server) for _ in work] if wants_replies else []
    cross_core.send(block, posted, Pipe.PIPE_MTE3)
    box.queues[block.index].append(_Message(posted, current_site(), ahead, work, replies, is_joint))
    return replies


def await_reply(reply: BarrierRound) -> None:
    block = current_block()
    block.host.cross_core.receive(block, reply, "Matmul", _DUTY)


def leave() -> None:
    block = current_block()
    mailbox(block).queues[block.index].append(None)


def serve() -> None:
    """Until every client has left."""
    while serve_next():
        pass
    block = current_block()
    for queue in mailbox(block).queues.values():
        queue.popleft()


def serve_next(own_work: Sequence[Work] | None = None) -> bool:
    """Serve the earliest message, with `own_work` in place of its own. Return False if all the clients have left."""
    block = current_block()
    box, cross_core = mailbox(block), block.host.cross_core
    cross_core.wait_behind_others(block, box, "Matmul's server", _DUTY)
    messages = [[message for each in clients if (message := box.queues[each][0])] for clients in box.ready()]
    clients, group = min(zip(box.ready(), messages, strict=True), key=lambda pair: pair[1] and pair[1][0].posted.cycle)
    if not group:
        return False
    for client in clients:
        if box.queues[client][0] is not None:
            box.queues[client].popleft()
    first = group[0]
    frame = call_sites.routine_frame(first.site, call_sites.routine_at(first.site) or "Matmul")
    frame(functools.partial(_run, block, group, first.work if own_work is None else own_work))
    return True


def _run(block: Block, group: list[_Message], work: Sequence[Work]) -> None:
    cross_core = block.host.cross_core
    for piece in group[0].ahead:
        piece()
    for message in group:
        cross_core.receive(block, message.posted, "Matmul's server", _DUTY)
    for index, piece in enumerate(work):
        piece()
        for message in group:
            for reply in message.replies[index : index + 1 if index + 1 < len(work) else None]:
                cross_core.send(block, reply, Pipe.PIPE_FIX)

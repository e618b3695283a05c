"""Encodes a call's instructions once, so that later calls skip its Python. `_encodings` replays them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVarTuple

from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import KernelError
from ascend_sim.launch._encodings import Encoding, call_encoded, free_event_id
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import AbortRecording, Block, FunctionScope, current_block
from ascend_sim.launch.tensors import KernelTensor

ANY_SIZE = 2**40
"""Of a placeholder for a tensor. The engine checks the real bounds."""
_MAX_ENCODINGS = 1 << 14
_Ts = TypeVarTuple("_Ts")


class Encoder(Block):
    """Stores a call's instructions in place of `block`. It raises AbortRecording if they depend on data."""

    def __init__(self, block: Block) -> None:
        super().__init__(block.host, block.index, block.core, stored=True)
        self.copy_to_l1, self.function = block.copy_to_l1, block.function and FunctionScope(self)
        self._event_ids: list[tuple[int, int, int]] = []

    def catch_up(self) -> None:
        raise AbortRecording

    def new_handle(self) -> int:
        raise AbortRecording

    def fetch_event_id(self, source: int, destination: int) -> int:
        """Assume the id that is free now. A replay checks that it still is."""
        if (event_id := free_event_id(self.core, source, destination)) < 0:
            raise AbortRecording
        self.command("take_event_id", args=(source, destination, False))
        self._event_ids.append((source, destination, event_id))
        return event_id

    def encoding(self) -> Encoding:
        assert self.program is not None
        return Encoding(self.program, list(dict.fromkeys(self._event_ids)))


def _encode(block: Block, function: Callable[..., None], arguments: tuple[Any, ...]) -> Encoding | None:
    if len(block.host.encodings) >= _MAX_ENCODINGS:
        block.host.encodings.clear()
    encoder, handles = Encoder(block), iter(range(len(arguments)))
    placeholders = [
        type(each)(encoder, next(handles), 0, dtype_of(each), ANY_SIZE, -1, region_of(each).memory)
        if isinstance(each, KernelTensor) else each for each in arguments
    ]  # fmt: skip
    try:
        encoder.run(function, *placeholders)
    except (AbortRecording, KernelError):
        return None
    return encoder.encoding()


def encoded(function: Callable[[*_Ts], None]) -> Callable[[*_Ts], None]:
    """Mark a step of the library whose instructions follow from its hashable arguments and its tensors' types.

    They must not depend on the kind of core that calls it.
    """

    @functools.wraps(function)
    def call(*arguments: *_Ts) -> None:
        block = current_block()
        if not (block.may_replay and call_encoded(block, block.host.encodings, _encode, function, arguments)):
            function(*arguments)

    return call

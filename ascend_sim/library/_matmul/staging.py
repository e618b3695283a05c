"""The way between a vector core's UB and the cube on a chip with no direct path: through the system workspace."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.integers import round_up
from ascend_sim.isa import cube
from ascend_sim.isa.enums import Memory
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor, memory_of
from ascend_sim.library._common import refusal
from ascend_sim.library._matmul import service
from ascend_sim.library._matmul.memories import hand_over
from ascend_sim.library._matmul.problems import Place
from ascend_sim.library._matmul.records import c0_of

_ALIGNMENT = 512


class Staging:
    """One vector core's share of the workspace."""

    def __init__(self, workspace: GlobalTensor | None) -> None:
        self._workspace, self._used = workspace, 0
        self._areas: dict[Hashable, tuple[int, int]] = {}

    def area(self, use: Hashable, dtype: DType, count: int) -> GlobalTensor:
        block = current_block()
        if self._workspace is None:
            raise refusal("a matrix in UB goes through the system workspace; give one to REGIST_MATMUL_OBJ")
        space, layout = self._workspace.view(dtypes.UINT8), block.host.layout
        cores = min(layout.block_dim, layout.max_groups) * max(layout.vectors, 1)
        share = min(space.size, layout.chip.family.system_workspace_bytes) // cores // _ALIGNMENT * _ALIGNMENT
        size = round_up(dtype.nbytes(count), _ALIGNMENT)
        if self._areas.get(use, (0, 0))[1] < size:
            self._areas[use], self._used = (self._used, size), self._used + size
        if self._used > share:
            raise refusal(f"the matrices in UB take {self._used} bytes of workspace, but each core has {share}")
        return space[block.place.block_idx % cores * share + self._areas[use][0] :].view(dtype)

    def copy_of(self, use: Hashable, tensor: KernelTensor, lines: int, length: int, pitch: int) -> GlobalTensor:
        """Copy lines of elements out of UB. They keep their pitch."""
        dtype, span = dtype_of(tensor), (lines - 1) * pitch + length
        if not current_block().host.chip.family.has_fixpipe:
            raise refusal("on a chip with no Fixpipe, the simulator's Matmul takes no operand in UB", "unsupported")
        area = self.area(use, dtype, span)
        size, step = dtype.nbytes(length), dtype.nbytes(pitch)
        bursts = kernel.DataCopyExtParams(1, dtype.nbytes(span))
        if size < step and not step % BLOCK_BYTES:
            bursts = kernel.DataCopyExtParams(lines, size, (step - size) // BLOCK_BYTES, step - size)
        after_own_work()
        kernel.data_copy_pad(area.view(dtypes.UINT8), tensor.view(dtypes.UINT8), bursts)
        for event in ("MTE3_MTE2", "MTE3_V"):
            hand_over(event)
        return area

    def copy_to_l1(self, dst: KernelTensor, src: KernelTensor, params: object) -> bool:
        """Take over a client's `data_copy`, if it is one to L1 for which a vector core has no path."""
        block = current_block()
        if not (isinstance(dst, LocalTensor) and memory_of(dst) is Memory.L1 and isinstance(src, KernelTensor)):
            return False
        is_staged = memory_of(src) is Memory.UB
        if is_staged and cube.has(block.host.chip, "fixpipe_3510"):
            return False
        block.catch_up()
        to, source = Place.of(dst), Place.of(self.copy_of("L1", src, *_lines(src, params)) if is_staged else src)

        def copy() -> None:
            hand_over("MTE1_MTE2")
            kernel.data_copy(to.here(), source.here(), params)
            hand_over("MTE2_MTE1")
            hand_over("MTE2_FIX")

        for reply in service.post([copy], wants_replies=is_staged):
            service.await_reply(reply)
        return True


def _lines(src: KernelTensor, params: Any) -> tuple[int, int, int]:
    """What a copy reads: its lines, their length and their pitch."""
    if isinstance(params, kernel.DataCopyParams):
        c0 = c0_of(dtype_of(src))
        return params.block_count, params.block_len * c0, (params.block_len + params.src_stride) * c0
    if not hasattr(params, "nd_num"):
        return 1, params, params
    if params.nd_num != 1:
        raise refusal("the simulator copies only one matrix at a time from UB to TSCM", "unsupported")
    return params.n_value, params.d_value, params.src_d_value


def after_own_work() -> None:
    """Order MTE3, which also sends the messages, after the core's other uses of UB."""
    for event in ("V_MTE3", "MTE2_MTE3", "S_MTE3"):
        hand_over(event)


def fetch(dst: KernelTensor, area: KernelTensor, count: int) -> None:
    size = dtype_of(dst).nbytes(count)
    kernel.data_copy_pad(dst.view(dtypes.UINT8), area.view(dtypes.UINT8), kernel.DataCopyExtParams(1, size))
    for event in ("MTE2_V", "MTE2_MTE3"):
        hand_over(event)

"""Contiguous and ViewCopy, which copy between strided views and dense tensors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable

from ascend_sim import dtypes
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.ops.common.data_movement import strided, traffic_cost
from ascend_sim.runtime._strided_copy import StridedCopy
from ascend_sim.runtime._work import Work
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.executor import Executor, phase_one
from ascend_sim.runtime.launcher import Launcher
from ascend_sim.runtime.launcher_list import EagerLauncherList, LauncherList
from ascend_sim.runtime.tensor import Tensor, assign, broadcast_to, host_view, is_flat, restrided, storage_of

_MEMCPY = "MemcpyAsync"
_REASONS = {
    "Slice": "the view leaves out part of its storage",
    "StridedSlice": "the view steps over part of its storage",
    "Transpose": "the view's axes are permuted",
    "BroadcastTo": "the view repeats elements",
    "Cast": "bool is broadcast as int32",
    "AsStrided": "the view is no slice, permutation or broadcast",
    "TensorMove": "both tensors are contiguous",
    "ViewCopy": "one of the tensors is strided",
    _MEMCPY: "on this chip a kernel cannot write an output that ends before its storage does",
}


def as_bits(x: Tensor) -> Tensor:
    """View `x` as unsigned integers, which NumPy moves fastest, if its width allows."""
    return x.view(dtypes.UNSIGNED_OF_BITS[dtype_of(x).bits]) if 8 <= dtype_of(x).bits <= 64 else x


def copier(pairs: Iterable[tuple[Tensor, Tensor]]) -> Callable[[], None]:
    """Return a function that copies each (source, target) pair."""
    filled = [(source, target) for source, target in pairs if target.size]

    def bind() -> StridedCopy | None:
        types = {dtype_of(x) for pair in filled for x in pair}
        width = types.pop().bits // 8 if len(types) == 1 else 0
        return StridedCopy(filled, width, context_of(filled[0][0].device).core_pool.pool) if width else None

    def with_numpy() -> None:
        """It converts, packs 4-bit elements, and copes with overlaps."""
        for source, target in filled:
            assign(as_bits(target), host_view(as_bits(source)))

    return Work(bind, [x for pair in filled for x in pair], with_numpy)


def _copy(
    ex: LauncherList | EagerLauncherList, op_type: str, name: str | None, x: Tensor, y: Tensor | None = None
) -> Tensor:
    """Append a task that copies `x` to `y`, by default a new dense tensor."""
    out = ex.alloc_tensor(x.shape, dtype_of(x)) if y is None else y
    ex.append(
        Launcher(
            name=name or op_type, op_type=op_type, engine="AI_VECTOR_CORE", fidelity="tile", reason=_REASONS[op_type],
            inputs=(x,), outputs=(out,), cost=traffic_cost(x.device, strided(x, out)), work=copier([(x, out)]),
        )
    )  # fmt: skip
    return out


def _distinct(x: Tensor) -> Tensor:
    """`x` with each broadcast axis cut to one element."""
    return restrided(x, tuple(n if stride else 1 for n, stride in zip(x.shape, x.strides, strict=True)), x.strides)


def _storage_order(x: Tensor) -> list[int]:
    return sorted(range(x.ndim), key=lambda axis: -x.strides[axis])


def _slice_kind(x: Tensor) -> str | None:
    """Name the operator that cuts `x` from a dense tensor. The axes must be in storage order."""
    axes = [(n, stride) for n, stride in zip(x.shape, x.strides, strict=True) if n > 1]
    reach = 0
    for n, stride in reversed(axes):
        if stride <= reach:
            return None
        reach += (n - 1) * stride
    has_whole_rows = all(outer % inner == 0 for (_, outer), (_, inner) in itertools.pairwise(axes))
    return "Slice" if axes[-1][1] == 1 and has_whole_rows else "StridedSlice"


def contiguous(x: Tensor, *, executor: Executor | None = None, name: str | None = None) -> Tensor:
    """`x` itself if it is contiguous, else a dense copy: by a slice, a Transpose and a BroadcastTo, or by AsStrided."""
    ex = phase_one(executor, x)
    if x.is_contiguous:
        return x if is_flat(x) else _copy(ex, "Slice", name, x)  # 4-bit elements may start inside a byte
    order = _storage_order(x)
    part = _distinct(x).transpose(order)
    if not part.is_contiguous:
        kind = _slice_kind(part)
        if kind is None:
            return _copy(ex, "AsStrided", name, x)
        part = _copy(ex, kind, name, part)
    part = part.transpose([order.index(axis) for axis in range(x.ndim)])
    if not part.is_contiguous:
        part = _copy(ex, "Transpose", name, part)
    if part.shape == x.shape:
        return part.reshape(x.shape)
    if dtype_of(x) is not dtypes.BOOL:
        return _copy(ex, "BroadcastTo", name, broadcast_to(part, x.shape))
    part = _copy(ex, "Cast", name, part, ex.alloc_tensor(part.shape, dtypes.INT32))
    part = _copy(ex, "BroadcastTo", name, broadcast_to(part, x.shape))
    return _copy(ex, "Cast", name, part, ex.alloc_tensor(x.shape, dtypes.BOOL))


def view_copy(x: Tensor, y: Tensor, *, executor: Executor | None = None, name: str | None = None) -> Tensor:
    """Write `x` into the view `y`, and return `y`. If possible, the producer of `x` writes `y` directly."""
    ex = phase_one(executor, x, y)
    if dtype_of(x) is not dtype_of(y) or not (x.shape == y.shape or x.size == y.size == 1):
        raise invalid_argument(f"ViewCopy needs equal dtypes and shapes, but has {x!r} and {y!r}")
    if isinstance(ex, LauncherList) and ex.lifetime(y):
        raise invalid_argument("ViewCopy cannot write a workspace tensor; make its output with Device.empty")
    if not y.size:
        return y
    if _distinct(y).size != y.size:
        raise invalid_argument(f"ViewCopy cannot write {y!r}, whose strides {y.strides} repeat elements")
    x = x.reshape(y.shape) if x.shape != y.shape else x
    if not (x.is_contiguous and y.is_contiguous):
        is_permuted = x.is_contiguous and y.transpose(_storage_order(y)).is_contiguous
        return _copy(ex, "Transpose" if is_permuted else "ViewCopy", name, x, y)
    if storage_of(x) is storage_of(y) and x.offset == y.offset:
        if isinstance(ex, LauncherList):
            ex.forbid_repeats("a ViewCopy onto the same address")
        return y
    if isinstance(ex, LauncherList) and ex.lifetime(x):
        ends_early = dtype_of(y).nbytes(y.offset + y.size) < storage_of(y).size
        if ends_early and not y.device.chip.family.copy_pad_bits:  # its kernels write whole blocks
            ex.forbid_repeats("a device-to-device copy")
            return _copy(ex, _MEMCPY, name, x, y)
        if ex.repoint(x, y):
            return y
    return _copy(ex, "TensorMove", name, x, y)

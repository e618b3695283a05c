"""Adapters for asim/library/matmul.h and matmul_tiling.h, which call them as `library._matmul_cpp.<name>`."""

from __future__ import annotations

import ctypes
import functools
from typing import Any

from ascend_sim import dtypes
from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import Cancelled, current_block
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor
from ascend_sim.library._common import refusal
from ascend_sim.library._matmul import matmul
from ascend_sim.library._matmul.problems import Tile
from ascend_sim.library._matmul.records import SIDE, MatmulConfig, MatmulType, TCubeTiling
from ascend_sim.library._matmul.tiling import MatmulTilingOptions, get_matmul_tiling

_FORMATS = {0: "ND", 1: "NZ", 2: "ZN", 3: "ZZ", 4: "NN", 5: "ND_ALIGN", 6: "SCALAR", 7: "VECTOR", 8: "COLUMN_MAJOR"}
_LAYOUTS = ("NONE", "BSNGD", "SBNGD", "BNGS1S2", "NORMAL")
_POSITIONS = "GM A1 A2 B1 B2 C1 C2 CO1 CO2 VECIN VECOUT VECCALC SPM TSCM MAX".split()  # noqa: SIM905
_HOST_TYPES = {
    0: "float32", 1: "float16", 2: "int8", 3: "int32", 4: "uint8", 6: "int16", 7: "uint16", 8: "uint32", 9: "int64",
    10: "uint64", 27: "bfloat16", 29: "int4", 33: "bfloat16", 34: "hifloat8", 35: "float8_e4m3fn", 36: "float8_e5m2",
    37: "float4_e2m1", 38: "float8_e8m0", 39: "float4_e1m2",
}  # fmt: skip
_NO_ORDER, _REASON_BYTES = 2, 256
_Callback = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_int64))  # compiled code needs the GIL for its calls


def _ints(address: int, count: int) -> list[int]:
    return list((ctypes.c_int32 * count).from_address(address))


def matrix(code: int, form: int, layout: int, ib_share: int, scale_format: int) -> MatmulType:
    dtype: DType = dtypes.ALL[code]
    try:
        return MatmulType(
            dtype, "GM", _FORMATS[form], False, _LAYOUTS[layout], bool(ib_share), _FORMATS.get(scale_format)
        )
    except SimError as error:
        raise refusal(str(error), "unsupported") from None


class Matmul(matmul.Matmul):
    """With the calls whose C++ form differs."""

    def __init__(
        self, a: MatmulType, b: MatmulType, c: MatmulType, bias: MatmulType, template: str, policy: str,
        options: tuple[int, ...],
    ) -> None:  # fmt: skip
        unit_flag, partial, split, relu, bias_batch, dual, constant = map(bool, options[1:])
        order = None if options[0] == _NO_ORDER else options[0]
        config = MatmulConfig(template, unit_flag, order, partial, split, relu, bias_batch, dual, policy, constant)
        super().__init__(a, b, c, bias, config)

    def init_from(self, address: int) -> None:
        self.init(TCubeTiling(*_ints(address, len(TCubeTiling._fields))))

    def step(self, partial_sum: bool, sync: bool, into: LocalTensor | None = None) -> bool:
        return self.iterate(partial_sum, into, sync=sync)

    def put(self, dst: KernelTensor | None, atomic: int, sequential: bool) -> int:
        result = self.get_tensor_c(dst, atomic, sequential)
        return 0 if result is None else _host_address(result)

    def put_all(self, dst: KernelTensor, atomic: int, sequential: bool, sync: bool, wait: bool) -> None:
        self.iterate_all(dst, atomic, sequential, sync=sync, wait=wait)

    def skip(self, sync: bool, wait: bool) -> None:
        self.skip_iterate_all(sync=sync, wait=wait)

    def put_batch(
        self, dst: KernelTensor | int, numbers: tuple[int, ...], partial: bool, sync: bool, wait: bool
    ) -> None:
        """`dst` is the number of loops for IterateNBatch."""
        if partial:
            raise refusal("the simulator's batches have no enPartialSum", "unsupported")
        call: Any = self.iterate_n_batch if isinstance(dst, int) else self.iterate_batch
        call(dst, *numbers, sync=sync, wait=wait)

    def use_callbacks(self, caller: int, out: int, a: int, b: int, info: int, data: int) -> None:
        call = functools.partial(_call_back, _Callback(caller), info, data)

        def copy_out(dst: KernelTensor, sums: LocalTensor, tile: Tile, p: Any) -> None:
            t = self._tiling_or_refuse()
            place = tile.row // t.base_m, tile.column // t.base_n
            call(out, 1, sums, dst, -(-tile.columns // SIDE), tile.rows, p.src_stride, p.dst_stride, p.n_size, *place)

        copy_a, copy_b = (functools.partial(call, each, 0) if each else None for each in (a, b))
        self.set_callbacks(copy_out if out else None, copy_a, copy_b)


def _host_address(tensor: KernelTensor) -> int:
    block, at = current_block(), region_of(tensor)
    if not isinstance(tensor, GlobalTensor):
        raise refusal("the simulator's Matmul callbacks take only matrices in global memory", "unsupported")
    block.catch_up()
    return block.core.address_of(at.handle) + at.offset


def _call_back(
    caller: Any, info: int, data: int, function: int, is_out: int, local: LocalTensor, tensor: KernelTensor, *rest: int
) -> None:
    at = region_of(local)
    words = function, is_out, info, data, at.handle, at.offset, at.end, at.size, _host_address(tensor), *rest
    if caller((ctypes.c_int64 * len(words))(*words)):
        raise Cancelled  # the bridge has the callback's fault, and reports that


def register(workspace: GlobalTensor | None, is_cube_only: bool, *objects: Matmul | None) -> bool:
    return matmul.register(workspace, [each for each in objects if each], is_cube_only=is_cube_only)


unregister = matmul.unregister


def lacks(what: str) -> None:
    raise refusal(f"the vendor's Matmul has this, but the simulator's has no {what}", "unsupported")


def host_matrix(position: int, form: int, code: int, is_trans: int, is_mx: int) -> MatmulType | None:
    if code not in _HOST_TYPES or _FORMATS.get(form) in (None, "ZN", "ZZ", "NN", "SCALAR"):
        return None
    scale_format = "ND" if is_mx else None
    return MatmulType(
        _HOST_TYPES[code], _POSITIONS[position], _FORMATS[form], bool(is_trans), scale_format=scale_format
    )


def tiling(chip: Chip, a: Any, b: Any, c: Any, bias: Any, *rows: tuple[int, ...]) -> tuple[int, ...]:
    """`rows` are the words of an asim::MatmulRequest. If no tiling fits, zeros come before the reason's text."""
    words = (ctypes.c_int32(word).value for row in rows for word in row)

    def take(count: int) -> Any:
        return tuple(next(words) for _ in range(count))

    shape, whole, (dim, split_k, first_n, by_column, is_sparse, n_buffer_33, batches) = take(3), take(4), take(7)
    single, max_single, min_single, align, fixed, max_base, min_base = (take(3) for _ in range(7))
    own = whole[0], whole[1], max(whole[2:])
    shape = tuple(given if given > 0 else entire for given, entire in zip(shape, own, strict=True))
    whole = tuple(entire if entire > 0 else given for entire, given in zip(whole, (*shape, shape[2]), strict=True))
    options = MatmulTilingOptions(
        dim if dim > 0 else chip.vector_cores, whole, single, max_single, min_single, align, bool(split_k), fixed,
        max_base, min_base, take(4), bool(first_n), bool(by_column), bool(is_sparse), bool(n_buffer_33),
        (take(5), take(5), take(5)), batches,
    )  # fmt: skip
    try:
        if not (a and b and c):
            raise invalid_argument("a matrix has a type or a format that Matmul does not take")
        return get_matmul_tiling(chip, shape, a, b, c, bias, options)
    except SimError as error:
        why = str(error).encode()[: _REASON_BYTES - 1].ljust(_REASON_BYTES, b"\0")
        return (*TCubeTiling(), *memoryview(why).cast("I"))

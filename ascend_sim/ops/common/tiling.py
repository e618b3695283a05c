"""Splits a flat tensor among the vector cores, and then into tiles that fit UB."""

from __future__ import annotations

import functools
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from typing import Concatenate, ParamSpec, TypeVar

from ascend_sim import kernel
from ascend_sim.chips import Chip
from ascend_sim.dtypes import dtype_of
from ascend_sim.host import fork
from ascend_sim.host._finalisers import weak_setdefault
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.integers import pieces as pieces
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.plan import loop
from ascend_sim.launch.tensors import KernelTensor
from ascend_sim.runtime.device import Device

_P = ParamSpec("_P")
_T = TypeVar("_T")
_MAX_CACHED_PLANS = 512  # per device and kind of plan
_BYTES_PER_CORE = 4096  # the minimum that starts another core
_REPEAT_ELEMENTS = 128  # the unit of the earlier families' rule


def has_registers(chip: Chip) -> bool:
    return chip.family.vector_unit == "register"


def usable_ub(chip: Chip) -> int:
    """Bytes of UB below the library's scratch."""
    return chip.ub_bytes - chip.family.library_scratch_bytes


def per_core(chip: Chip, size: int, driving_bytes: int, unit: int) -> int:
    """Return the element count of each block but the last, by the vendor's rules.

    A core starts for every 4 KiB of `driving_bytes`, and on a chip with registers gets a multiple of `unit`.
    """
    cores = min(chip.vector_cores, ceil_div(driving_bytes, _BYTES_PER_CORE))
    return round_up(ceil_div(size, cores), unit if has_registers(chip) else _REPEAT_ELEMENTS)


def equal_tiles(count: int, limit: int, unit: int = _REPEAT_ELEMENTS) -> int:
    """Return the length that gives the fewest, evenest tiles: a multiple of `unit`, up to `limit`."""
    return round_up(ceil_div(count, ceil_div(count, max(limit // unit, 1) * unit)), unit)


def tiles(count: int, tile: int, *moving: tuple[KernelTensor, int]) -> Iterator[tuple[int, int]]:
    """In a plan's kernel, yield (start, length) once for all the full tiles and once for the remainder.

    For the full tiles, the caller's loop body is recorded as a plan loop. Each (tensor, step) in `moving` advances by
    `tile * step` elements per trip.
    """
    whole, rest = divmod(count, tile)
    if whole == 1:
        yield 0, tile
    elif whole:
        with loop(whole, *((tensor, tile * step) for tensor, step in moving)):
            yield 0, tile
    if rest:
        yield whole * tile, rest


def move(dst: KernelTensor, src: KernelTensor, count: int) -> None:
    """Copy between global memory and UB. Without DataCopyPad, the size rounds up to a block."""
    size = dtype_of(src).nbytes(count)
    if current_block().host.chip.family.copy_pad_bits:
        kernel.data_copy_pad(dst.view("uint8"), src.view("uint8"), size)
    else:
        kernel.data_copy(dst.view("uint8"), src.view("uint8"), round_up(size, BLOCK_BYTES))


def per_device(make: Callable[Concatenate[Device, _P], _T]) -> Callable[Concatenate[Device, _P], _T]:
    """Cache the latest results per device, while the device lives. They must not refer to it."""
    caches: dict[weakref.ref[Device], OrderedDict[Hashable, _T]] = {}
    lock = fork.Lock()

    def cached(device: Device, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        key = (args, *kwargs.items())
        with lock:
            cache = weak_setdefault(device, caches, OrderedDict())
            if key in cache:
                cache.move_to_end(key)
                return cache[key]
        result = make(device, *args, **kwargs)
        with lock:
            cache[key] = result
            if len(cache) > _MAX_CACHED_PLANS:
                cache.popitem(last=False)
        return result

    functools.update_wrapper(cached, make)
    return cached

"""How a flat tensor is cut up: among the vector cores, and then into tiles that fit UB."""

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
from ascend_sim.host._finalisers import kept_for
from ascend_sim.integers import ceil_div, round_up
from ascend_sim.isa.instructions import BLOCK_BYTES
from ascend_sim.launch.block import current_block
from ascend_sim.launch.plan import loop
from ascend_sim.launch.tensors import KernelTensor
from ascend_sim.runtime.device import Device

_P = ParamSpec("_P")
_T = TypeVar("_T")
_PLANS_KEPT = 512  # for each device and kind of plan
_BYTES_PER_CORE = 4096  # the least that another core is started for
_REPEAT_ELEMENTS = 128  # the unit of the earlier families' rule
_MIN_BYTES_PER_CORE = 64


def has_registers(chip: Chip) -> bool:
    return chip.family.vector_unit == "register"


def usable_ub(chip: Chip) -> int:
    """Bytes of UB below the library's scratch."""
    return chip.ub_bytes - chip.family.library_scratch_bytes


def per_core(chip: Chip, size: int, driving_bytes: int, unit: int, *, aims_at_all: bool = False) -> int:
    """The elements of each block but the last, by the vendor's rules.

    A core starts for every 4 KiB of `driving_bytes`, and on a chip with registers gets a multiple of `unit`.
    On the other chips, a kernel that `aims_at_all` uses either one core or as many as it can.
    """
    cores = min(chip.vector_cores, ceil_div(driving_bytes, _BYTES_PER_CORE))
    if has_registers(chip):
        return round_up(ceil_div(size, cores), unit)
    if driving_bytes < _MIN_BYTES_PER_CORE * chip.vector_cores and aims_at_all:
        return size
    return round_up(ceil_div(size, chip.vector_cores if aims_at_all else cores), _REPEAT_ELEMENTS)


def pieces(size: int, step: int) -> list[tuple[int, int]]:
    """The start and length of each run of `step` elements; the last may be shorter."""
    return [(start, min(step, size - start)) for start in range(0, size, step)]


def equal_tiles(count: int, most: int, unit: int = _REPEAT_ELEMENTS) -> int:
    """The length, a multiple of `unit` up to `most`, that cuts `count` elements into the fewest and evenest tiles."""
    return round_up(ceil_div(count, ceil_div(count, max(most // unit, 1) * unit)), unit)


def tiles(count: int, tile: int, *moving: tuple[KernelTensor, int]) -> Iterator[tuple[int, int]]:
    """In a plan's kernel, the start and length of a tile: once for all the whole ones, and once for the rest.

    In the first case the caller's loop body becomes that of a plan loop, in which each of `moving` advances by its
    number of elements for each element of the tile.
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
    """Copy elements between global memory and UB: exactly, or up to a whole block where there is no DataCopyPad."""
    size = dtype_of(src).nbytes(count)
    if current_block().host.chip.family.copy_pad_bits:
        kernel.data_copy_pad(dst.view("uint8"), src.view("uint8"), size)
    else:
        kernel.data_copy(dst.view("uint8"), src.view("uint8"), round_up(size, BLOCK_BYTES))


def per_device(make: Callable[Concatenate[Device, _P], _T]) -> Callable[Concatenate[Device, _P], _T]:
    """Keep the latest results for each device, as long as it lives. They must not refer to the device."""
    caches: dict[weakref.ref[Device], OrderedDict[Hashable, _T]] = {}
    lock = fork.Lock()

    def cached(device: Device, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        key = (args, *kwargs.items())
        with lock:
            cache = kept_for(device, caches, OrderedDict())
            if key in cache:
                cache.move_to_end(key)
                return cache[key]
        made = make(device, *args, **kwargs)
        with lock:
            cache[key] = made
            if len(cache) > _PLANS_KEPT:
                cache.popitem(last=False)
        return made

    functools.update_wrapper(cached, make)
    return cached

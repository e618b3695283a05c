"""Reads `boundaries.txt`, and computes each of its cells on the simulator."""

import functools
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from support.kernel import A2, REGISTERS, device
from support.published.printed_figures import agrees, expand
from support.reference import format_arrays
from support.reference.formats import BITS, INTEGERS

from ascend_sim import kernel, micro

EDGES = ["MIN", "MAX", "0", "-0", "nan", "inf", "-inf"]
WITH_SCALAR = ("adds", "muls", "maxs", "mins", "leaky_relu", "axpy", "muls_cast", "compares")
SLOT, SLOTS = 512, 64  # each cell has SLOT bytes of each operand, and a launch computes SLOTS cells


class Table(NamedTuple):
    call: str
    src: str
    dst: str
    saturate: bool


class Cell(NamedTuple):
    operands: tuple[str, ...]
    printed: str
    reason: str


def read():
    """Return the cells of each table."""
    tables = {}
    for section in Path(__file__).with_name("boundaries.txt").read_text("utf-8").split("\n= ")[1:]:
        heading, *lines = section.strip().splitlines()
        calls, types = (part.split() for part in heading.split(":"))
        for line in lines:
            (*leading, last), cells = (part.split() for part in line.split(":"))
            for operand, cell in zip(EDGES if last == "*" else [last], cells, strict=True):
                for saturate, text in enumerate((cell.split("/") * 2)[:2]):
                    printed, _, reason = text.partition("!")
                    for call, pair in ((call, pair.split(">")) for call in calls for pair in types if text != "."):
                        table = Table(call, pair[0], pair[-1], bool(saturate))
                        tables.setdefault(table, []).append(Cell((*leading, operand), printed, reason))
    return tables


@functools.cache
def _every_value(dtype):
    return format_arrays.values(np.arange(2 ** BITS[dtype], dtype=np.uint64), dtype)


@functools.cache
def limits(dtype):
    if dtype in INTEGERS:
        return INTEGERS[dtype]
    values = np.float32([-1, 1]) * np.finfo(np.float32).max if dtype == "float32" else _every_value(dtype)
    return float(values[np.isfinite(values)].min()), float(values[np.isfinite(values)].max())


def _spelt_out(text, dtype):
    return expand(text.replace("MIN", repr(limits(dtype)[0])).replace("MAX", repr(limits(dtype)[1])))


@functools.cache
def _code(text, dtype):
    if dtype in INTEGERS:
        return int(text) % 2 ** BITS[dtype]
    if dtype == "float32":
        return int(np.float32(text).view(np.uint32))
    values, wanted = _every_value(dtype), float(text)
    same = np.isnan(values) if math.isnan(wanted) else (values == wanted) & (np.signbit(values) == np.signbit(wanted))
    return int(np.flatnonzero(same)[0])


@functools.cache
def _slot(text, dtype):
    """The bytes of an operand, whose pattern repeats."""
    codes = [_code(each, dtype) * (0x11 if BITS[dtype] == 4 else 1) for each in _spelt_out(text, dtype)]
    return np.resize(np.array(codes, f"u{max(BITS[dtype] // 8, 1)}").view(np.uint8), SLOT)


def _numbers(raw, dtype):
    codes = raw & 0xF if BITS[dtype] == 4 else raw.view(f"u{BITS[dtype] // 8}")
    if dtype not in INTEGERS:
        return format_arrays.values(codes, dtype).tolist()
    return [code - (code > INTEGERS[dtype][1]) * 2 ** BITS[dtype] for code in codes.tolist()]


def _on_tensors(name, option, table, dst, *sources):
    lanes = 2048 // max(BITS[table.src], BITS[table.dst])
    if name == "cast":
        kernel.set_deq_scale(1.0)
    if name.startswith("reduce"):
        getattr(kernel, name)(dst, *sources, dst[lanes:], 256 if table.src == "float16" else 64)
    elif name.startswith("whole_reduce"):
        getattr(kernel, name)(dst, *sources, lanes, 1, 1, 1, 8)
    else:
        getattr(kernel, name)(dst, *sources, *option, lanes)


def _loaded(tensor):
    register = micro.RegTensor(tensor.dtype)
    micro.load_align(register, tensor)
    return register


@micro.vector_function
def _on_registers(name, option, table, out, *operands):
    dst, mask, call = _loaded(out), micro.create_mask(np.uint8), getattr(micro, name)
    sources = [_loaded(each) if isinstance(each, kernel.LocalTensor) else each for each in operands]
    micro.local_mem_bar("VEC_LOAD", "VEC_STORE")
    if name.startswith("compare"):
        call(bits := micro.MaskReg(), *sources, mask, *option)
        micro.store_align(out, bits)
        return
    if name == "cast":
        call(dst, *sources, mask, micro.CastTrait("ZERO", "SAT" if table.saturate else "NO_SAT", "ZEROING", *option))
    elif name == "mull":
        call(*[dst, micro.RegTensor(out.dtype)][:: 1 if option == ("low",) else -1], *sources, mask)
    elif name in ("add_c", "sub_c"):  # no carry, or no borrow
        call(micro.MaskReg(), dst, *sources, micro.create_mask(out.dtype, "ALLF" if name == "add_c" else "ALL"), mask)
    elif name == "arange":
        call(dst, *sources)
    else:
        call(dst, *sources, mask, *option)
    micro.store_align(out, dst, mask)


def _kernel(table, cells, old, *operands):
    level, name, *option = table.call.split(".")
    if level == "atomic":
        kernel.data_copy(new := kernel.alloc(np.uint8, old.size), operands[0], old.size)
        kernel.pipe_barrier("ALL")
        getattr(kernel, f"set_atomic_{name}")(table.src)
        kernel.data_copy(old.view(table.src), new.view(table.src), old.view(table.src).size)
        kernel.set_atomic_none()
        return
    buffers = [kernel.alloc(np.uint8, old.size) for _ in (old, *operands)]
    for buffer, tensor in zip(buffers, (old, *operands), strict=True):
        kernel.data_copy(buffer, tensor, old.size)
    if level == "micro" and name == "cast":
        kernel.set_ctrl_spr(60, 60, 0)  # the trait decides
    elif level == "micro" and table.saturate:
        kernel.set_ctrl_spr(48, 48, 0)
        kernel.set_ctrl_spr(53, 53, 1)
    kernel.pipe_barrier("ALL")
    for index, cell in enumerate(cells):
        sources = [buffer[index * SLOT :].view(table.src) for buffer in buffers[1:]]
        if name in WITH_SCALAR or name == "arange":
            (text,) = _spelt_out(cell.operands[len(sources) - 1], table.src)
            sources[-1] = int(text) if table.src in INTEGERS else float(text)
        run = _on_registers if level == "micro" else _on_tensors
        run(name, tuple(option), table, buffers[0][index * SLOT :].view(table.dst), *sources)
    kernel.pipe_barrier("ALL")
    kernel.data_copy(old, buffers[0], old.size)


def results(table, cells):
    """Yield the lanes that the simulator gives for each cell."""
    on_registers = table.call.startswith("micro")
    dev = device(REGISTERS) if on_registers else device(A2, "saturate" if table.saturate else "inf_nan")
    sources = 1 if table.call.startswith("atomic") else 2
    for start in range(0, len(cells), SLOTS):
        some = cells[start : start + SLOTS]
        columns = [*zip(*(cell.operands for cell in some), strict=True)]
        old = columns[sources] if len(columns) > sources else ["MAX"] * len(some)
        typed = [(old, table.dst), *((column, table.src) for column in columns[:sources])]
        tensors = [dev.tensor(np.concatenate([_slot(text, dtype) for text in column])) for column, dtype in typed]
        dev.launch(functools.partial(_kernel, table, some), 1, *tensors, check=False, record=False)
        for raw in tensors[0].numpy().reshape(-1, SLOT):
            if "compare" in table.call:
                yield [int(raw[0] & 1)]
            else:
                yield _numbers(raw[: 256 if "arange" in table.call else max(BITS[table.dst] // 8, 1)], table.dst)


def matches(table, cell, lanes):
    printed = _spelt_out(cell.printed, table.dst)
    return all(agrees(lane, printed[at % len(printed)], table.dst) for at, lane in enumerate(lanes))

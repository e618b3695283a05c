"""Converts a C++ call's arguments to Python values, and its result back. See include/asim/bridge.h."""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Iterator
from typing import Any, TypeAlias

from ascend_sim import dtypes, kernel, library, micro
from ascend_sim.ascendc import calls, intrinsics, matrix_copies
from ascend_sim.ascendc.source_lines import frame_at
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import KernelError
from ascend_sim.isa.enums import Memory
from ascend_sim.isa.instructions import PAIR, REGISTERS
from ascend_sim.isa.scalars import Bits, from_bits
from ascend_sim.launch._encodings import PLACEHOLDER_BITS, Encoding
from ascend_sim.launch._issuer import region_of
from ascend_sim.launch.block import AbortRecording, Block
from ascend_sim.launch.encoder import ANY_SIZE, Encoder
from ascend_sim.launch.tensors import GlobalTensor, KernelTensor, LocalTensor
from ascend_sim.micro._registers import cpp_register

Value: TypeAlias = tuple[int, int, str | None, list[int]]
Result: TypeAlias = tuple[int, int, int, int]

_MODULES = {
    "kernel": kernel,
    "micro": micro,
    "library": library,
    "own": calls,
    "matrix": matrix_copies,
    "raw": intrinsics,
}
_OWN_REGISTERS = range(REGISTERS - 2, REGISTERS - 18, -2)  # C++ hands out the numbers below these
_ENCODED_AS = {"method.fetch_event_id": "own.fetch_event_id", "method.alloc_event_id": "own.alloc_event_id"}
_WORD = 2**64


class Kind(enum.IntEnum):
    (
        NOTHING, INTEGER, BOOLEAN, SCALAR, TYPE, TEXT, KEYWORD, CHOICE, RECORD, OBJECT, LOCAL, GLOBAL, POINTER,
        REGISTER, RESULT, LIST, STRUCT, CONSTANT, NEW_TENSOR, NUMBER, SIZE,
    ) = range(21)  # fmt: skip


_NO_SCRATCH = [(Kind.KEYWORD, "scratch"), (Kind.NOTHING, None)]


@functools.cache
def _named(name: str) -> Any:
    module, *path = name.split(".")
    if module == "method":
        return lambda owner, *arguments: getattr(owner, path[0])(*arguments)
    return functools.reduce(getattr, path, _MODULES[module])


@functools.cache
def _enumerators(declaration: str) -> dict[int, str]:
    names: dict[int, str] = {}
    number = -1
    for entry in declaration.split(","):
        name, _, given = entry.partition("=")
        number = int(given) if given else number + 1
        names.setdefault(number, name.strip())
    return names


def decode_value(value: Value) -> Any:
    """Decode a value that needs no block."""
    kind, dtype, text, fields = value
    match kind:
        case Kind.INTEGER:
            return fields[0]
        case Kind.BOOLEAN:
            return bool(fields[0])
        case Kind.NUMBER:
            return from_bits(fields[0] % _WORD, dtypes.ALL[dtype])
        case Kind.TYPE:
            return dtypes.ALL[dtype]
        case Kind.CHOICE:
            return _enumerators(text).get(fields[0], str(fields[0]))
        case Kind.RECORD:
            return _named(text)(*fields) if text else tuple(field % _WORD for field in fields)
    return text


class Caller:
    """Runs the C++ calls of one block."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._objects: list[object] = []

    def call(self, name: str, file: str, line: int, values: list[Value]) -> Result:
        result = frame_at(file, line)(lambda: self._invoke(self._block, name, values))
        if isinstance(result, KernelTensor):
            region = region_of(result)
            return region.handle, region.offset, region.end, dtype_of(result).nbytes(region.size)
        if isinstance(result, int):
            return (result + _WORD // 2) % _WORD - _WORD // 2, 0, 0, 0
        if result is not None and name not in calls.REGISTER_MAKERS:
            self._objects.append(result)
        return len(self._objects) - 1, 0, 0, 0

    def encode(self, name: str, file: str, line: int, values: list[Value]) -> Encoding | bool | None:
        """Return the call's instructions, whose handles index its tensors, or None if it must run directly.

        False asks for a call of the library again, with scratch space.
        """
        name = _ENCODED_AS.get(name, name)
        encoder = Encoder(self._block)
        values = [
            (Kind.SCALAR, *value[1:3], [PLACEHOLDER_BITS]) if value[0] == Kind.SCALAR else value for value in values
        ]
        try:
            encoder.run(frame_at(file, line), lambda: self._invoke(encoder, name, values))
        except AbortRecording:
            return False if [(kind, text) for kind, _, text, _ in values[-2:]] == _NO_SCRATCH else None
        except KernelError:
            return None
        return encoder.encoding()

    def _invoke(self, block: Block, name: str, values: list[Value]) -> Any:
        if block.function is not None:
            block.function.free_registers = list(_OWN_REGISTERS)
        arguments, named, rest = [], {}, iter(values)
        for value in rest:
            kind, _, text, fields = value
            if kind == Kind.KEYWORD:
                named[str(text)] = self._next_argument(block, next(rest), rest)
            elif kind == Kind.LIST:
                arguments.append([self._argument(block, each) for each in itertools.islice(rest, fields[0])])
            elif kind == Kind.STRUCT:
                arguments.append(_named(text)(*(self._argument(block, each) for each in rest)))
            elif kind != Kind.RESULT:
                arguments.append(self._next_argument(block, value, rest))
            elif block.function is not None:
                block.function.free_registers.append(fields[0])
        return _named(name)(*arguments, **named)

    def _next_argument(self, block: Block, value: Value, rest: Iterator[Value]) -> Any:
        if value[0] != Kind.SIZE:
            return self._argument(block, value)
        tensor = self._argument(block, next(rest))
        place = region_of(tensor)
        return LocalTensor(block, place.handle, place.offset, dtype_of(tensor), value[3][0], place.end, place.memory)

    def _argument(self, block: Block, value: Value) -> Any:
        kind, dtype, text, fields = value
        match kind:
            case Kind.LOCAL | Kind.GLOBAL | Kind.POINTER:
                return _tensor(block, Kind(kind), dtypes.ALL[dtype], *fields)
            case Kind.OBJECT:
                return self._objects[fields[0]]
            case Kind.SCALAR | Kind.CONSTANT:
                return Bits(fields[0] % _WORD)
            case Kind.REGISTER:
                return cpp_register(_named(text), block, fields[0] | (PAIR if fields[1] == 2 else 0), dtype)
        return decode_value(value)


_NO_BUFFER = {
    Kind.LOCAL: "this LocalTensor has no buffer; get one from a queue, a TBuf or a LocalMemAllocator",
    Kind.GLOBAL: "this global tensor or pointer is not in device memory. Call SetGlobalBuffer with an address from "
    "aclrtMalloc, or in a tensor given to dev.launch",
    Kind.POINTER: "this pointer is not into a buffer in UB; get one from a LocalTensor's GetPhyAddr",
}


def _tensor(
    block: Block, kind: Kind, dtype: dtypes.DType, handle: int, offset: int, end: int, memory: int
) -> KernelTensor:
    if handle < 0:
        raise block.misuse(_NO_BUFFER[kind], "wrong-memory")
    if kind is Kind.GLOBAL:
        return GlobalTensor(block, handle, offset, dtype, ANY_SIZE)
    tensor = LocalTensor(block, handle, offset, dtype, ANY_SIZE, end, Memory(memory))
    return micro.Pointer(tensor) if kind is Kind.POINTER and block.function else tensor

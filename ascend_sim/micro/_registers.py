"""The registers and pointers of a vector function, and the checks that all micro calls share."""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any, ParamSpec, Self, TypeVar

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import Array, DType, DTypeLike, Typed, dtype_of
from ascend_sim.errors import KernelError, SimError
from ascend_sim.host._finalisers import Lease
from ascend_sim.isa.instructions import OPCODES, PAIR
from ascend_sim.launch import display
from ascend_sim.launch._issuer import Region, region_of
from ascend_sim.launch.block import Block, FunctionScope, current_block
from ascend_sim.launch.opaque import opaque
from ascend_sim.launch.tensors import LocalTensor

__all__ = ["AddrReg", "MaskReg", "Pointer", "RegTensor", "UnalignRegForLoad", "UnalignRegForStore", "create_addr_reg"]

_P = ParamSpec("_P")
_T = TypeVar("_T")
_R = TypeVar("_R", bound="Register")
_PAIRED = frozenset((dtypes.INT64, dtypes.UINT64, dtypes.FLOAT64, dtypes.COMPLEX32, dtypes.COMPLEX64))


def in_function() -> Block:
    """Return the running block, which must be inside a vector function."""
    block = current_block()
    if block.function is None:
        if not block.host.chip.family.has_micro_api:
            block.catch_up()
            block.command("begin_function")  # the engine rejects this, and says what the chip has
        raise block.misuse("micro calls belong inside a @micro.vector_function")
    return block


def checked(call: Callable[_P, _T]) -> Callable[_P, _T]:
    """Report a wrong number of operands, or an unknown dtype, as an error at the kernel's line.

    Unlike that of `launch._arguments.checked`, this wrapper is defined in `micro`, so `_purity` accepts it.
    """

    @functools.wraps(call)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            return call(*args, **kwargs)
        except KernelError:
            raise
        except SimError as error:
            raise in_function().misuse(str(error)) from None
        except TypeError:
            signature = inspect.signature(call)
            try:
                signature.bind(*args, **kwargs)
            except TypeError as error:
                name = call.__qualname__.removesuffix(".__init__")
                operands = ", ".join(operand for operand in signature.parameters if operand != "self")
                raise in_function().misuse(f"micro.{name} takes ({operands}): {error}") from None
            raise

    return wrapper


def integer(role: str, value: Any) -> int:
    """Return `value` as a Python int. A NumPy one would wrap in address arithmetic."""
    try:
        return operator.index(value)
    except TypeError:
        raise in_function().misuse(f"{role} must be an integer, not {type(value).__name__}") from None


def word_type(dtype: DType, registers: int) -> DType:
    """Return the type that sets a register's lanes and mask: for a two-register type, that of one word."""
    if integer("the number of registers", registers) == 1:
        return dtype
    if registers != 2 or dtype not in _PAIRED:
        raise KernelError(f"{dtype} cannot take {registers!r} registers; the 64-bit types and complex32 can take 2")
    return dtypes.UNSIGNED_OF_BITS[dtype.bits // 2]


def _refusal(reason: str) -> KernelError:
    return current_block().misuse(
        f"a register {reason}. Compute with calls such as micro.add and micro.compares, and choose between lanes "
        "with micro.select; to debug, use its numpy()"
    )


@opaque(_refusal)
class Register:
    __slots__ = ("_lease", "_number", "_scope")
    _number: int
    _scope: FunctionScope
    _lease: Lease | None
    """Frees the number when the register and its views are gone. None if C++ chose the number."""

    def _allocate(self, block: Block, *, words: int = 1, declare: DType | None = dtypes.UINT8) -> Self:
        assert block.function is not None
        number = block.function.take_register()
        self._scope, self._lease = block.function, Lease(number, block.function.free_registers)
        self._number = number | (PAIR if words == 2 else 0)
        for word in range(words if declare else 0):
            block.register(OPCODES["declare"], (declare or dtypes.UINT8).code, number + word)
        return self

    def __copy__(self) -> Self:
        raise current_block().misuse("to copy a register, make a new one and use micro.move")

    def __deepcopy__(self, memo: object) -> Self:
        return self.__copy__()

    def _read(self) -> list[tuple[bytes, bytes]]:
        block = in_function()
        first = number(block, self, Register) & ~PAIR
        block.catch_up()
        return [block.core.read_register(first + word) for word in range(2 if self._number & PAIR else 1)]


def number(block: Block, register: object, kind: type[_R]) -> int:
    """Check that a register is of this kind and still alive, and return the engine's number for it."""
    if not isinstance(register, kind):
        raise block.misuse(f"expected a {kind.__name__}, not {type(register).__name__}")
    if register._scope is not block.function:
        raise block.misuse("this register belongs to a call that has ended; a register lives for one vector function")
    return register._number


number_of: Callable[[Register], int] = operator.attrgetter("_number")  # unchecked


class RegTensor(Register, Typed):
    """A 256-byte vector register, which starts with no value.

    With `registers=2` (the vendor's RegTraitNumTwo), a 64-bit or complex type takes a register for its low words
    and one for its high words, and so has twice the lanes.
    """

    __slots__ = ("_type",)

    @checked
    def __init__(self, dtype: DTypeLike, registers: int = 1) -> None:
        self._type = dtypes.of(dtype)
        word_type(self._type, registers)
        self._allocate(in_function(), words=registers, declare=self._type)

    def _alias(self, dtype: DType, number: int) -> RegTensor:
        alias = RegTensor.__new__(RegTensor)
        alias._scope, alias._lease, alias._number, alias._type = self._scope, self._lease, number, dtype
        return alias

    @checked
    def view(self, dtype: DTypeLike) -> RegTensor:
        """The same register as another type. It is free."""
        new = dtypes.of(dtype)
        if new.bits > 64:
            raise in_function().misuse(f"a register cannot hold {new}", "unsupported")
        word_type(new, 2 if self._number & PAIR else 1)
        return self._alias(new, self._number)

    @property
    def reg(self) -> tuple[RegTensor, ...]:
        """A two-register type's low words (real parts) and high words (imaginary parts)."""
        if not self._number & PAIR:
            return (self,)
        word = dtypes.COMPLEX_PART.get(self._type) or word_type(self._type, 2)
        return tuple(self._alias(word, (self._number & ~PAIR) + half) for half in range(2))

    def _peek(self) -> tuple[Array, Array]:
        return display.register_elements(self._read(), self._type)

    def numpy(self) -> Array:
        """A copy of the lanes, for debugging."""
        return self._peek()[0]

    def __repr__(self) -> str:
        return display.describe("RegTensor", self._type, self._peek)


class MaskReg(Register):
    """A predicate: a bit for each byte of a register. Lane `i` of a `w`-byte type obeys bit `i * w`."""

    __slots__ = ("_lane_bytes",)

    @checked
    def __init__(self) -> None:
        self._lane_bytes = 1  # only affects the repr
        self._allocate(in_function())

    def numpy(self) -> Array:
        """The 256 bits, for debugging."""
        return np.frombuffer(self._read()[0][0], np.uint8).astype(bool)

    def __repr__(self) -> str:
        try:
            bits, shadow = (np.frombuffer(part, np.uint8) != 0 for part in self._read()[0])
        except KernelError:
            return "MaskReg[no longer live]"
        width = self._lane_bytes if bits[:: self._lane_bytes].sum() == bits.sum() else 1
        lanes = "".join("?" if bad else str(int(bit)) for bit, bad in zip(bits[::width], shadow[::width], strict=True))
        groups = " ".join(lanes[at : at + 8] for at in range(0, len(lanes), 8))
        return f"MaskReg<b{8 * width}>[{groups}] {lanes.count('1')} of {len(lanes)} lanes active"


def lane_bytes(mask: MaskReg) -> int:
    return mask._lane_bytes


def set_lane_bytes(mask: MaskReg, size: int) -> None:
    mask._lane_bytes = size


def new_mask(block: Block, dtype: DType) -> MaskReg:
    """Allocate a predicate without declaring it, for an instruction that writes all of it."""
    mask = MaskReg.__new__(MaskReg)
    mask._lane_bytes = dtype.nbytes(1)
    return mask._allocate(block, declare=None)


def cpp_register(kind: type[Any], block: Block, number: int, dtype_code: int) -> Any:
    """Wrap a register whose number and lifetime C++ manages."""
    register = object.__new__(kind)
    register._scope, register._lease, register._number = block.function, None, number
    if isinstance(register, RegTensor):
        register._type = dtypes.ALL[dtype_code]
    elif isinstance(register, MaskReg):
        register._lane_bytes = 1
    return register


class _UnalignReg(Register):
    __slots__ = ()

    @checked
    def __init__(self) -> None:
        self._allocate(in_function())


class UnalignRegForLoad(_UnalignReg):
    """Holds the block that an unaligned load starts in."""

    __slots__ = ()


class UnalignRegForStore(_UnalignReg):
    """Holds the bytes of an unaligned store that have not yet filled a block."""

    __slots__ = ()


@opaque(lambda reason: current_block().misuse(f"an AddrReg {reason}; compute with integers, then use create_addr_reg"))
class AddrReg:
    """A byte offset that a load or store adds to its tensor. `create_addr_reg` makes one."""

    __slots__ = ("_bytes",)

    @checked
    def __init__(self, offset: int = 0) -> None:
        self._bytes = integer("an offset", offset)

    def __repr__(self) -> str:
        return f"AddrReg({self._bytes})"


def create_addr_reg(dtype: DTypeLike, *counters_and_strides: int) -> AddrReg:
    """The offset `i0 * s0 + i1 * s1 + ...` in elements, for up to four loop counters and their strides."""
    block = in_function()
    if len(counters_and_strides) not in (2, 4, 6, 8):
        raise block.misuse("create_addr_reg takes one to four pairs of a loop counter and a stride")
    terms = [integer("a counter or stride", term) for term in counters_and_strides]
    elements = sum(map(operator.mul, terms[::2], terms[1::2]))
    return AddrReg(elements * max(dtypes.of(dtype).bits // 8, 1))


class Pointer(LocalTensor):
    """A view that post-updating loads and stores advance, like a C++ `T*&`."""

    __slots__ = ("_has_moved",)

    @checked
    def __init__(self, tensor: LocalTensor) -> None:
        self._region, self._type = region_of(in_function().operand(tensor, LocalTensor)), dtype_of(tensor)
        self._has_moved = False

    def _view(self, region: Region, dtype: DType) -> Self:
        view = super()._view(region, dtype)
        view._has_moved = self._has_moved
        return view


def has_moved(tensor: LocalTensor) -> bool:
    return isinstance(tensor, Pointer) and tensor._has_moved


def byte_offset(areg: AddrReg | None) -> int:
    return 0 if areg is None else areg._bytes


def post_update(block: Block, address: AddrReg | LocalTensor, size: int) -> None:
    """Advance an AddrReg or a Pointer by `size` bytes."""
    if isinstance(address, AddrReg):
        address._bytes += size
    elif isinstance(address, Pointer):
        old = region_of(address)
        remaining = max(0, old.size - size * 8 // dtype_of(address).bits)
        address._region, address._has_moved = Region(old.owner, old.handle, old.offset + size, remaining, old.end), True
    else:
        raise block.misuse("this call moves its address along, so it needs a micro.Pointer(tensor)")

"""What makes a function a routine: its dtype checks, its name in findings, and the order of its vector calls."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from ascend_sim import dtypes, kernel
from ascend_sim.dtypes import DType, dtype_of
from ascend_sim.errors import KernelError
from ascend_sim.launch import call_sites
from ascend_sim.launch._arguments import checked
from ascend_sim.launch._issuer import current_site
from ascend_sim.launch.block import ScalarWork, current_block
from ascend_sim.launch.tensors import LocalTensor
from ascend_sim.library._common.overlaps import warn_if_in_place

DTypeTable = Mapping[str, str]
"""The dtypes on each instruction set, as in `{"310P A2": "float16", "950": "float16 float32"}`."""

_P = ParamSpec("_P")
_R = TypeVar("_R")


@dataclass
class Call:
    """One call of a routine."""

    name: str
    outer: Call | None
    scratch: list[tuple[LocalTensor, int]] = field(default_factory=list)
    """The tensors that it has worked in, with their numbers of elements."""
    uses_mask: bool = False

    @property
    def outermost(self) -> Call:
        return self.outer.outermost if self.outer else self


class _Running(threading.local):
    call: Call | None = None


_RUNNING = _Running()


def current_call() -> Call:
    assert _RUNNING.call is not None, "this belongs inside a routine"
    return _RUNNING.call


def has_registers() -> bool:
    return current_block().host.chip.family.has_micro_api


def refusal(message: str, kind: str = "invalid-call") -> KernelError:
    return current_block().misuse(message, kind)


def listed_dtypes(table: DTypeTable, instruction_set: str) -> tuple[DType, ...]:
    return dtypes.named(" ".join(names for sets, names in table.items() if instruction_set in sets.split()))


def require(table: DTypeTable, operand: LocalTensor | DType, role: str = "") -> None:
    """Refuse a chip or a dtype that the vendor does not list for the running routine."""
    block, name = current_block(), current_call().name
    chip = block.host.chip
    allowed = listed_dtypes(table, chip.family.instruction_set)
    if not allowed:
        chips = ", ".join(dict.fromkeys(" ".join(table).split()))
        raise refusal(f"the library has no {name} for {chip.name}; the vendor lists it for {chips}", "unsupported")
    dtype = operand if isinstance(operand, DType) else dtype_of(block.operand(operand, LocalTensor))
    if dtype not in allowed:
        choices = ", ".join(map(str, allowed)) + (f" for {role}" if role else "")
        raise refusal(f"on {chip.name}, {name} takes {choices}, not {dtype}", "unsupported")


def discard(tensor: LocalTensor, count: int) -> None:
    """Destroy `count` elements that the vendor's routine may work in. It takes no cycles."""
    current_block().command("discard", (tensor,), count=dtype_of(tensor).nbytes(count))


def routine(
    table: DTypeTable | None = None, *, of: str | None = None, name: str | None = None
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Mark a routine. `table` is for the parameter `of`, by default the first. `name` is its spelling in C++."""

    def mark(function: Callable[_P, _R]) -> Callable[_P, _R]:
        parameters = list(inspect.signature(function).parameters)
        typed = of or parameters[0]
        position = parameters.index(typed)
        cpp_name = name or function.__name__.title().replace("_", "")
        body = checked(function)

        def run(is_cpp: bool, args: Any, keywords: Any) -> _R:
            call = _RUNNING.call = Call(cpp_name if is_cpp else function.__name__, _RUNNING.call)
            try:
                if table is not None and (position < len(args) or typed in keywords):
                    require(table, args[position] if position < len(args) else keywords[typed])
                if call.outer is None:
                    ScalarWork.ROUTINE_SETUP.charge()
                result: _R = body(*args, **keywords)
                if call.outer is None:
                    warn_if_in_place(function.__name__, dict(zip(parameters, args, strict=False)) | keywords)
                _finish(call)
                return result
            finally:
                _RUNNING.call = call.outer

        @functools.wraps(function)
        def wrapper(*args: _P.args, **keywords: _P.kwargs) -> _R:
            site = current_site()
            is_cpp = call_sites.is_cpp(site)
            shown = cpp_name if is_cpp else function.__name__
            if current_block().function is not None:
                raise refusal(f"{shown} works on tensors, and cannot be called inside a vector function")
            if _RUNNING.call is not None:
                return run(is_cpp, args, keywords)
            result: _R = call_sites.routine_frame(site, shown)(lambda: run(is_cpp, args, keywords))
            return result

        return wrapper

    return mark


def _finish(call: Call) -> None:
    for tensor, count in call.scratch:
        discard(tensor, count)
    if call.uses_mask:
        kernel.set_mask_norm()
        kernel.reset_mask()


def vector_barrier() -> None:
    if not has_registers():  # a 950 runs its vector functions one at a time
        kernel.pipe_barrier("PIPE_V")


class _Ordered:
    """The calls of `kernel`, each followed by the barrier that the vendor's compiler may not add."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        function = getattr(kernel, name)

        def call(*args: Any, **keywords: Any) -> Any:
            if _RUNNING.call is None:  # a built-in operator, which leaves the barriers to the compiler
                return function(*args, **keywords)
            outermost = _RUNNING.call.outermost
            if not outermost.uses_mask:
                outermost.uses_mask = True
                kernel.set_mask_norm()
                vector_barrier()
            result = function(*args, **keywords)
            if not name.startswith("set_"):
                vector_barrier()
            return result

        call.__name__ = name
        setattr(self, name, call)
        return call


if TYPE_CHECKING:
    ordered = kernel
else:
    ordered = _Ordered()

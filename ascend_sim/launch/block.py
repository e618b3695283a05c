"""The block that is running. The Python and C++ front ends both issue instructions through it."""

from __future__ import annotations

import enum
import sys
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ascend_sim.chips import Chip
from ascend_sim.dtypes import DType
from ascend_sim.engine._runner import InstructionStream, NeedsValues, VectorCore
from ascend_sim.errors import KernelError, KernelWarning
from ascend_sim.isa import scalars
from ascend_sim.isa.core_layout import CoreLayout, Place
from ascend_sim.isa.instructions import FIRST_REGISTER, REGISTERS
from ascend_sim.launch import call_sites
from ascend_sim.launch._encodings import Encoding
from ascend_sim.launch._issuer import Issuer, current_site, region_of
from ascend_sim.launch.findings import diagnostics

if TYPE_CHECKING:
    from ascend_sim.launch.cross_core import CrossCore
    from ascend_sim.launch.tensors import KernelTensor

_T = TypeVar("_T", bound="KernelTensor")
_MAX_PROGRAM_LENGTH = 50_000
_MONITORING = getattr(sys, "monitoring", None)  # from Python 3.12


class ScalarWork(enum.IntEnum):
    """What the scalar unit spends cycles on besides issuing calls, numbered as in `timing/_events.pxd`."""

    ELEMENT_ACCESS = 0
    ARITHMETIC = 1
    ROUTINE_SETUP = 2
    MATMUL_STEP = 3

    def charge(self, count: int = 1) -> None:
        current_block().command("scalar_work", count=count, args=(int(self),))


class AbortRecording(BaseException):
    """Aborts a recording: the vector function reads data, so it must run directly."""


class Cancelled(BaseException):
    """Unwinds a block after its launch has failed or been interrupted."""


def is_debugged() -> bool:
    """Whether a debugger is tracing this thread. Coverage tools also trace, but do not count."""
    tracer = sys.gettrace()
    if tracer is not None:
        kinds = type(getattr(tracer, "__self__", tracer)).__mro__
        if any(kind.__module__ == "bdb" or "pydevd" in kind.__module__ for kind in kinds):
            return True
    return _MONITORING is not None and _MONITORING.get_tool(_MONITORING.DEBUGGER_ID) is not None


class BlockOwner(Protocol):
    """The launch or plan that a block is part of."""

    chip: Chip
    block_dim: int
    layout: CoreLayout
    is_cancelled: bool
    allow: tuple[str, ...]
    auto_sync: bool
    checks: bool
    encodings: dict[Hashable, Encoding | None]

    @property
    def argument_names(self) -> Sequence[str]: ...

    @property
    def may_record(self) -> bool: ...

    @property
    def cross_core(self) -> CrossCore: ...

    def catch_up(self, block: Block) -> None: ...


class FunctionScope:
    """One call of a vector function. Its registers live only that long."""

    def __init__(self, block: Block) -> None:
        self.block, self.caller = block, current_site()
        self.has_read_sizes = False
        self.free_registers = list(range(REGISTERS - 2, FIRST_REGISTER - 1, -2))

    def take_register(self) -> int:
        """Return an even register number, which leaves the next one free for a two-register type."""
        if not self.free_registers:
            raise self.block.misuse(f"more than {(REGISTERS - FIRST_REGISTER) // 2} registers are alive at once")
        return self.free_registers.pop()


class Block(Issuer):
    """One call of a kernel. A mixed kernel has one for each core of a block, and `index` counts them all."""

    def __init__(
        self, host: BlockOwner, index: int, core: VectorCore, *, stored: bool, log: Callable[..., None] | None = None
    ) -> None:
        self.host, self.index, self.core = host, index, core
        self.program, self.max_program_length = InstructionStream() if stored else None, _MAX_PROGRAM_LENGTH
        self.log, self.is_logged = log, log is not None
        self.may_replay = log is None and host.may_record
        self.function: FunctionScope | None = None
        self.handles = len(host.argument_names)
        self.queues: set[int] = set()
        self.copy_to_l1: Callable[..., bool] | None = None
        """On a vector core that is a Matmul's client: has the cube core make a copy, if that is the chip's way."""
        self.residents: dict[type, Any] = {}
        """The library's state on this core, by its class. The `finish` of each runs as the kernel returns."""

    @property
    def place(self) -> Place:
        return self.host.layout.place(self.index)

    @property
    def name(self) -> str:
        return self.host.layout.name(self.index)

    def run(self, function: Callable[..., object], *args: Any) -> None:
        """Call `function` with this as the current block."""
        outer = _RUNNING.block
        try:
            _RUNNING.block = self
            function(*args)
        except KernelError as error:
            # Helpers such as the enum parser raise errors with no location.
            if error.block is None and not error.lines:
                diagnostics.locate(error, self.host.layout, self.index)
            raise
        finally:
            _RUNNING.block = outer

    def new_handle(self) -> int:
        self.handles += 1
        return self.handles - 1

    def fetch_event_id(self, source: int, destination: int) -> int:
        return self.command("take_event_id", args=(source, destination, False), reads=True)

    def catch_up(self) -> None:
        if self.recording is not None:
            raise AbortRecording
        if self.program is not None:
            self.host.catch_up(self)

    def yield_turn(self) -> None:
        self.host.cross_core.yield_turn(self)

    def fail(self) -> None:
        fault = self.core.fault() | {"block": self.index}
        if fault["code"] == "needs-values":
            raise NeedsValues
        if self.recording is not None and self.function is not None:  # the engine has not yet seen the call
            fault["caller"] = self.function.caller
        raise diagnostics.error(fault, self.host, self.core)

    def _with_location(self, message: str) -> tuple[str, tuple[Any, ...]]:
        site = current_site()
        return f"{message}\n{diagnostics.quote(site)}", (call_sites.line_of(site),)

    def misuse(self, message: str, kind: str = "invalid-call") -> KernelError:
        text, lines = self._with_location(f"{kind} in {self.name}: {message}")
        return KernelError(text, kind, self.place.block_idx, lines)

    def warn(self, kind: str, message: str) -> None:
        text, lines = self._with_location(f"{kind}: {message}")
        warnings.warn_explicit(KernelWarning(text, kind, self.place.block_idx, lines), None, *lines[0])

    def operand(self, tensor: object, kind: type[_T]) -> _T:
        """Check that `tensor` is of this kind and usable here, and return it."""
        if not isinstance(tensor, kind):
            wanted = {"LocalTensor": "a tensor in UB", "GlobalTensor": "a global tensor"}.get(kind.__name__, "a tensor")
            hint = " Copy it into a buffer first." if type(tensor).__name__ == "GlobalTensor" else ""
            if type(tensor).__name__ in ("Tensor", "ndarray"):
                hint = " Make it with dev.tensor, and pass it to dev.launch as an argument."
            raise self.misuse(f"expected {wanted}, not a {type(tensor).__name__}.{hint}", "wrong-memory")
        owner = region_of(tensor).owner
        if owner is not (self.function if self.recording is not None else self) and owner is not self.host:
            if self.recording is not None:
                raise AbortRecording
            raise self.misuse("this tensor belongs to another block or launch, or to a call that has ended")
        return tensor

    def scalar(self, value: Any, dtype: DType) -> int:
        try:
            return scalars.checked_bits(value, dtype) & (2**64 - 1)
        except (KernelError, OverflowError) as error:
            raise self.misuse(str(error)) from None


class _Running(threading.local):
    block: Block | None = None


_RUNNING = _Running()


def current_block() -> Block:
    block = _RUNNING.block
    if block is None:
        raise KernelError("this call belongs inside a kernel; start one with dev.launch(kernel, block_dim, ...)")
    if block.host.is_cancelled:
        raise Cancelled
    return block

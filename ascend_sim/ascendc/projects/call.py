"""One call of an operator, after its host half has run."""

from __future__ import annotations

import functools
import itertools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ascend_sim.ascendc.compiled_source import CompiledKernel
from ascend_sim.ascendc.projects import arguments
from ascend_sim.ascendc.projects.binding import Bound
from ascend_sim.ascendc.projects.records import Definition, HostTiling, Port
from ascend_sim.ascendc.shared_library import python_signature
from ascend_sim.errors import KernelError, KernelWarning, invalid_argument, warn_caller
from ascend_sim.launch.findings import kinds
from ascend_sim.launch.tensors import GlobalTensor
from ascend_sim.profiling.task import Task
from ascend_sim.runtime.context import context_of
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor, storage_of

Output: TypeAlias = Tensor | list[Tensor] | None
_INVALID_KEY = 2**64 - 1
NO_TILING = HostTiling(b"", 0, 0, (), (), {}, "")
"""For a call whose outputs are all empty, which the framework neither tiles nor launches."""


def _as_given(port: Port, tensors: Bound) -> Output:
    return list(tensors) if port.presence == "dynamic" else tensors[0] if tensors else None


class OperatorCall:
    """Made by `Operator.prepare`. Read or change what the tiling function chose, and then `launch`."""

    __slots__ = (
        "_auto_sync", "_build", "_definition", "_device", "_initial", "_inputs", "_outputs", "_record_type", "_tiling",
        "_tiling_data", "block_dim", "log", "task", "tiling_key", "workspace_bytes",
    )  # fmt: skip
    tiling_key: int
    block_dim: int
    workspace_bytes: int
    """With the system's part."""
    log: str
    """What the tiling function logged and printed."""
    task: Task | None
    """The record of the last launch."""

    def __init__(
        self, device: Device, definition: Definition, inputs: Sequence[Bound], outputs: Sequence[Bound],
        initial: Sequence[float | None], tiling: HostTiling, build: Callable[[int], CompiledKernel],
        record_type: Callable[[int], np.dtype[Any] | None], *, auto_sync: bool,
    ) -> None:  # fmt: skip
        self._device, self._definition, self._inputs, self._outputs = device, definition, inputs, outputs
        self._initial, self._tiling, self._build, self._auto_sync = initial, tiling, build, auto_sync
        self._tiling_data, self.tiling_key, self.block_dim = bytearray(tiling.data), tiling.key, tiling.block_dim
        self.workspace_bytes, self.log, self.task = next(iter(tiling.workspaces), 0), tiling.log, None
        self._record_type = record_type

    def __repr__(self) -> str:
        return (
            f"<call of {self._definition.op_type}: tiling key {self.tiling_key}, {self.block_dim} blocks, "
            f"{len(self.tiling_data)} bytes of tiling data, {self.workspace_bytes:,} of workspace>"
        )

    @property
    def tiling_data(self) -> bytearray:
        return self._tiling_data

    @tiling_data.setter
    def tiling_data(self, value: Any) -> None:
        try:
            self._tiling_data = bytearray(memoryview(value).tobytes())
        except TypeError:
            raise invalid_argument(f"tiling_data takes bytes, a NumPy value or a ctypes one, not {value!r}") from None

    @property
    def tiling(self) -> np.void:
        """`tiling_data` as a NumPy record, whose fields can be assigned."""
        record = self._record_type(self.tiling_key) if self.tiling_data else None
        if record is None or record.itemsize > len(self.tiling_data):
            raise invalid_argument(
                f"the tiling data of {self._definition.op_type} is neither from BEGIN_TILING_DATA_DEF nor a plain "
                "struct of numbers, so its fields are not known. Use np.frombuffer(call.tiling_data, dtype) with a "
                "dtype like its struct"
            )
        found: np.void = np.frombuffer(self.tiling_data, record, 1)[0]
        return found

    @property
    def outputs(self) -> tuple[Output, ...]:
        """The tensors that the launch will write."""
        return tuple(map(_as_given, self._definition.outputs, self._outputs))

    def build(self) -> None:
        """Build the kernel for these dtypes and this key, or find it in the cache. `launch` does so too."""
        if self._tiling is not NO_TILING:
            self._kernel()

    def _whole(self, name: str, value: Any, low: int, high: int) -> int:
        if not isinstance(value, numbers.Integral) or not low <= int(value) <= high:
            found = "INVALID_TILING_KEY" if value == _INVALID_KEY else repr(value)
            log = f". Its log:\n{self.log.strip()}" * bool(self.log.strip())
            raise invalid_argument(
                f"the tiling of {self._definition.op_type} has {found} as its {name}, which must be a whole number "
                f"from {low} to {high:,}{log}"
            )
        return int(value)

    def _kernel(self) -> CompiledKernel:
        return self._build(self._whole("key", self.tiling_key, 0, _INVALID_KEY - 1))

    def launch(self, **options: Any) -> Any:
        """Run the kernel with the options of `dev.launch`. Return the output, or a tuple if there are several."""
        ports, written = self._definition.outputs, list(self._outputs)
        if self._tiling is not NO_TILING:
            shaped = [at for at, port in enumerate(ports) if port.is_shaped_by_kernel]
            count = sum(max(len(written[at]), 1) for at in shaped)
            shapes = self._device.empty((count, arguments.SHAPE_WORDS), np.uint64) if shaped else None
            for tensors, value in zip(written, self._initial, strict=True):
                for each in tensors if value is not None else ():
                    arguments.fill(each, value or 0)
            self._run(shapes, {"auto_sync": self._auto_sync} | options)
            if context_of(self._device).core_pool.is_dry:  # the kernel has reported no shape
                shapes, shaped = None, []
            rows = iter([] if shapes is None else shapes.numpy().tolist())
            for at in shaped:
                own = list(itertools.islice(rows, max(len(written[at]), 1)))
                written[at] = tuple(map(functools.partial(arguments.as_reported, ports[at].name), written[at], own))
            if options.get("check", True):
                self._warn_of_unwritten(written)
        outputs = tuple(map(_as_given, ports, written))
        return outputs[0] if len(outputs) == 1 else outputs

    def _run(self, shapes: Tensor | None, options: dict[str, Any]) -> None:
        device, definition, kernel = self._device, self._definition, self._kernel()
        reserved = device.chip.family.system_workspace_bytes
        passed: list[tuple[str, Tensor | None]] = []
        members: list[tuple[str, Tensor | None]] = []  # a kernel reaches them through a list's table
        for port, tensors in zip(definition.ports, (*self._inputs, *self._outputs), strict=True):
            is_list = port.presence == "dynamic"
            passed.append((port.name, arguments.list_table(device, tensors) if is_list else next(iter(tensors), None)))
            members += [(f"{port.name}_{at}", tensor) for at, tensor in enumerate(tensors) if is_list]
        passed += [("shapes", shapes)] * (shapes is not None)
        workspace = max(self._whole("workspace size", self.workspace_bytes, 0, 2**58), reserved)
        passed += [
            ("workspace", device.empty(workspace, np.uint8)),
            ("tiling", arguments.tiling_buffer(device, bytes(self.tiling_data))),
        ]
        if len(kernel.__signature__.parameters) != len(passed):
            raise invalid_argument(
                f"the definition of {definition.op_type} makes its kernel's parameters "
                f"({', '.join(name for name, _ in passed)}), but it is {kernel!r}"
            )

        def entry(*given: GlobalTensor) -> None:
            *tensors, system, tiling = given[: len(passed)]
            kernel(*tensors, system[reserved:], tiling, system_workspace=system)

        names = [*kernel.__signature__.parameters, *(name for name, _ in members)]
        names = [name if names.index(name) == at else f"{name}_{at}" for at, name in enumerate(names)]
        entry.__name__ = definition.op_type
        vars(entry).update(__signature__=python_signature(names), kernel_type=kernel.kernel_type)
        blocks = self._whole("block count", self.block_dim, 1, 65535)
        everything = [tensor for _, tensor in passed + members]
        paddings = [(each, arguments.pad(each)) for each in everything if each is not None]
        # Several of the vendor's operators run a little way into the top of a 950's UB, and a card lets them.
        options["allow"] = (*kinds.checked_kinds(options.get("allow")), "library-scratch")
        try:
            self.task = device.launch(entry, blocks, *everything, **options)
        except KernelError as error:
            if error.kind == "uninitialised" and f"`{names[len(passed) - 1]}`" in str(error):
                told = f"The host set {len(self.tiling_data)} bytes of tiling data. Does it call SetDataSize?"
                error.args = (f"{error}\n{told}",)
            raise
        finally:
            for each, padding in reversed(paddings):
                storage_of(each).allocation.padding = padding

    def _warn_of_unwritten(self, outputs: Sequence[Bound]) -> None:
        for port, tensors in zip(self._definition.outputs, outputs, strict=True):
            for tensor in tensors if port.presence != "optional" else ():
                missing, first = arguments.unwritten(tensor)
                if missing:
                    message = (
                        f"output-unwritten: {self._definition.op_type}, with the tiling key {self.tiling_key}, leaves "
                        f"{missing:,} of the {tensor.size:,} elements of `{port.name}` unwritten, the first at "
                        f"index {first:,}. On a card they hold whatever was there before."
                    )
                    warn_caller(KernelWarning(message, "output-unwritten"))
                    break

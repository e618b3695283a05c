"""User-defined operators, which run the user's own kernels."""

from __future__ import annotations

import contextvars
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from ascend_sim import dtypes as element_types
from ascend_sim.dtypes import DTypeLike, dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.graph.execute import host_data
from ascend_sim.graph.execute.lowering import Lowering
from ascend_sim.graph.ir import DEFAULT_DOMAIN, Parser
from ascend_sim.graph.onnx import registry
from ascend_sim.ops import contiguous
from ascend_sim.ops.common import host_routines
from ascend_sim.ops.common.data_movement import copy_cost
from ascend_sim.profiling.task import Task
from ascend_sim.runtime._storage import Slot
from ascend_sim.runtime.context import OPEN_PROFILES
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.launcher import Launcher, no_work
from ascend_sim.runtime.tensor import Tensor, storage_of
from ascend_sim.timing.task_timing import Timing

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])


@dataclasses.dataclass(kw_only=True, eq=False)
class _Finished(Launcher):
    """A task that the user's function has run and timed. Its tensors still pass through the run's model of L2."""

    task: Task

    def describe(self, timing: Timing | None = None) -> Task:
        return self.task


def _in_slot(tensor: Tensor) -> Tensor:
    """The same tensor in a slot, which lets go of the memory once nothing reads it."""
    if isinstance(storage := storage_of(tensor), Slot):
        return tensor
    slot = Slot(storage.size)
    slot.home, slot.invalid_reason = storage, None
    return Tensor(tensor.device, slot, dtype_of(tensor), tensor.shape, tensor.strides, tensor.offset)


def _call(function: Callable[..., Any], g: Lowering, /, *inputs: Tensor | None, **attributes: Any) -> list[Tensor]:
    returned = function(g.device, *inputs, **attributes)
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    if len(results) < len(g.node.outputs) or not all(isinstance(r, Tensor) and r.device is g.device for r in results):
        raise invalid_argument(f"it must return {len(g.node.outputs)} of its device's tensors, not {returned!r}")
    return [_in_slot(contiguous(result)) for result in results]


def add_tasks(g: Lowering, tasks: Iterable[Task], read: tuple[Tensor, ...], results: Sequence[Tensor]) -> None:
    """Make tasks that have been timed the work of the current node."""
    cost = copy_cost(g.device, host_routines.nbytes(*read), host_routines.nbytes(*results))
    for task in tasks:
        launcher = _Finished(
            name=g.node.name, op_type=task.op_type, engine=task.engine, fidelity=task.fidelity, reason=task.reason,
            inputs=read, outputs=tuple(results), cost=cost, work=no_work,
            task=dataclasses.replace(task, name=g.node.name),
        )  # fmt: skip
        g.queue.appended.append(launcher)


def profiled(device: Device, work: Callable[[], _T]) -> tuple[_T, list[Task]]:
    """Return the result and the tasks of `work`. Open profiles get those only as part of the whole run, in order."""

    def alone() -> tuple[_T, list[Task]]:
        OPEN_PROFILES.set(())
        with device.profile() as launched:
            return work(), launched.tasks

    return contextvars.copy_context().run(alone)


def run(function: Callable[..., Any], g: Lowering, inputs: Sequence[Tensor | None], attributes: Any) -> list[Tensor]:
    """Compute the node's inputs, and call `function(device, *inputs, **attributes)`."""
    g.wait(inputs)
    read = tuple(tensor for tensor in inputs if tensor is not None)
    for slot in map(storage_of, read):
        if isinstance(slot, host_data.HostSlot):
            slot.upload(g.device)
    results, tasks = profiled(g.device, lambda: _call(function, g, *inputs, **attributes))
    add_tasks(g, tasks, read, results)
    return results


def register_operator(
    op_type: str, domain: str = "", *, since: int = 1, dtypes: Iterable[DTypeLike] = ()
) -> Callable[[_F], _F]:
    """Make `function(device, *inputs, **attributes)` run the nodes of this type in sessions that are made later.

    It is given tensors, launches kernels or calls `ops`, and returns a tensor for each output. It holds for the
    domain's opsets from `since`, and takes the place of a built-in operator. If `dtypes` lists the types that it
    takes, its floats come in one of them, which the precision mode chooses; otherwise it gets the model's own.
    """
    if not isinstance(op_type, str) or not isinstance(domain, str):
        raise invalid_argument('register_operator takes names, as in @register_operator("Scale", "com.example")')
    if not isinstance(since, int):
        raise invalid_argument(f"since is an opset's number, not {since!r}")
    if isinstance(dtypes, str | type) or not isinstance(dtypes, Iterable):
        raise invalid_argument(f"dtypes is a list of types, not {dtypes!r}")
    taken = tuple(map(element_types.of, dtypes))

    def register(function: _F) -> _F:
        parameters = list(inspect.signature(function).parameters.values())[1:]
        keywords = {p.name: p for p in parameters if p.kind is p.KEYWORD_ONLY}
        takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
        positions = tuple(p.replace(annotation="Tensor") for p in parameters if p.kind < p.KEYWORD_ONLY)

        def check(attributes: Mapping[str, Any]) -> None:
            if missing := [name for name, p in keywords.items() if p.default is p.empty and name not in attributes]:
                raise invalid_argument(f"its attribute {missing[0]!r} is missing")
            if not takes_any and (unknown := sorted(attributes.keys() - keywords.keys())):
                raise invalid_argument(f"the registered function has no keyword-only parameter {unknown[0]!r}")

        def parse(g: Lowering, /, *inputs: Tensor | None, **attributes: Any) -> list[Tensor]:
            return run(function, g, inputs, attributes)

        parser = Parser(
            function=parse, positions=positions, keywords=None, since=since, outputs=registry.MANY, check=check,
            dtypes=taken,
        )  # fmt: skip
        registry.add_users_parser(domain or DEFAULT_DOMAIN, op_type, parser)
        return function

    return register

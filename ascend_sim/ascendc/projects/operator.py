"""`load_operator`: an operator's folder as a function of device tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from ascend_sim import chips, dtypes
from ascend_sim.ascendc.building.source_file import PathLike
from ascend_sim.ascendc.compiled_source import define_flags, overridden
from ascend_sim.ascendc.projects import binding, bit_tensors, ge_types, resolution
from ascend_sim.ascendc.projects.binding import Bound
from ascend_sim.ascendc.projects.call import NO_TILING, OperatorCall
from ascend_sim.ascendc.projects.combinations import Combination
from ascend_sim.ascendc.projects.project import Project
from ascend_sim.ascendc.projects.records import Definition, Port, TensorSpec
from ascend_sim.ascendc.projects.resolution import Request, Shapes
from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import invalid_argument
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor, as_shape, is_flat

_PREPARING = ("output_shapes", "output_dtypes", "outputs", "formats", "origin_shapes", "device")
_LAUNCHING = ("check", "auto_sync", "allow", "log", "l2")


def _by_port(ports: Sequence[Port], options: Mapping[str, Any], option: str) -> dict[int, Any]:
    """Take an option as a list with an entry for each port, or as a dictionary by name."""
    if (given := options.get(option)) is None:
        return {}
    if isinstance(given, Mapping) and set(given) <= {port.name for port in ports}:
        return {at: given[port.name] for at, port in enumerate(ports) if port.name in given}
    if not isinstance(given, list | tuple) or len(given) != len(ports):
        names = ", ".join(port.name for port in ports)
        raise invalid_argument(f"{option} is a dict by name, or a list with an entry for each of: {names}")
    return {at: each for at, each in enumerate(given) if each is not None}


def _shapes(port: Port, given: Any) -> Shapes | None:
    listed = given if port.presence == "dynamic" and isinstance(given, list | tuple) else [given]
    return None if given is None else tuple(None if each is None else as_shape(each) for each in listed)


def _specs(port: Port, tensors: Bound) -> tuple[TensorSpec, ...]:
    specs = (resolution.spec(dtype_of(x), x.shape, x.numpy() if port.needs_value else None) for x in tensors)
    return tuple(bit_tensors.as_bits(port, spec) for spec in specs)


def _dense(tensor: Tensor) -> Tensor:
    from ascend_sim import ops  # which is slow to import, and seldom needed

    return ops.contiguous(tensor)


def _device_of(values: Iterable[Any], device: Device | None) -> Device:
    flat = (each for value in values for each in (value if isinstance(value, list | tuple) else [value]))
    device = device or next((each.device for each in flat if isinstance(each, Tensor)), None)
    if not isinstance(device, Device):
        raise invalid_argument("an operator takes tensors from dev.tensor. If it has no input, pass device=dev")
    return device


def _pop_options(named: dict[str, Any], names: Iterable[str], definition: Definition) -> dict[str, Any]:
    """An input or attribute of the same name comes first."""
    return {name: named.pop(name) for name in names if name in named and name not in definition.parameters}


class Operator:
    """Made by `load_operator`. Call it with the definition's inputs and attributes, by position or by name.

    An optional input may be None, and a dynamic one is a list. The keywords of `prepare` and of `dev.launch` work too.
    """

    def __init__(self, project: Project, op_type: str | None) -> None:
        self._project, self._op_type = project, op_type

    def __repr__(self) -> str:
        return f"<operator {self._op_type or self._project.folder.path.name} of {self._project.folder.path}>"

    def signature(self, soc: chips.Soc) -> str:
        """The inputs and attributes on this chip, with their defaults."""
        self._project.refresh()
        return binding.signature(self._project.definition(chips.find(soc), self._op_type))

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        device, definition = self._target(arguments, named)
        options = _pop_options(named, _LAUNCHING, definition)
        return self._prepare(device, definition, arguments, named).launch(**options)

    def prepare(self, /, *arguments: Any, **named: Any) -> OperatorCall:
        """Run the host half and allocate the outputs, but launch nothing.

        Each of these keywords is a list with an entry for each output, or a dictionary by name:
        `output_shapes` and `output_dtypes`, where the folder infers none;
        `outputs`, for tensors to write into, or in a dictionary None for an optional output that is left out;
        `formats`, such as "NHWC", and for a blocked format `origin_shapes`; these two cover the inputs too.
        `device` is needed only if no argument is a tensor.
        """
        return self._prepare(*self._target(arguments, named), arguments, named)

    def _target(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> tuple[Device, Definition]:
        device = _device_of((*arguments, *named.values()), named.get("device"))
        self._project.refresh()
        return device, self._project.runnable(device.chip, self._op_type)

    def _prepare(
        self, device: Device, definition: Definition, arguments: Sequence[Any], named: dict[str, Any]
    ) -> OperatorCall:
        project, chip = self._project, device.chip
        options = _pop_options(named, _PREPARING, definition)
        inputs, attributes = binding.bind(definition, arguments, named)
        given = _given_outputs(definition, inputs, options)
        request = _request(definition, inputs, attributes, given, options)
        chosen, node = resolution.resolve(project.host(chip), definition, chip.name, request)
        outputs = [
            given[at] if at in given else tuple(_allocate(device, port, spec) for spec in specs)
            for at, (port, specs) in enumerate(zip(definition.outputs, node.outputs, strict=True))
        ]
        written = [tensor for tensors in outputs for tensor in tensors]
        is_empty = bool(written) and not any(tensor.size for tensor in written) and not definition.launches_when_empty
        tiling = NO_TILING if is_empty else project.host(chip).tile(definition.op_type, node)

        kernel = functools.partial(project.kernel, chip, definition, chosen, tiling)
        record = functools.partial(project.record_type, chip, definition, chosen, tiling)
        dense = [tuple(each if is_flat(each) else _dense(each) for each in tensors) for tensors in inputs]
        initial = [_initial(port, chosen) for port in definition.outputs]
        auto_sync = project.folder.auto_sync(chip)
        return OperatorCall(device, definition, dense, outputs, initial, tiling, kernel, record, auto_sync=auto_sync)


# For `tune`. These are functions because methods would be public.

parts_of: Callable[[Operator], tuple[Project, str | None]] = attrgetter("_project", "_op_type")


def definition_of(operator: Operator, chip: chips.Chip) -> Definition:
    project, op_type = parts_of(operator)
    return project.runnable(chip, op_type)


def with_flags(operator: Operator, flags: Sequence[str]) -> Operator:
    project, op_type = parts_of(operator)
    return Operator(
        Project(project.folder.path, project.folder.include_dirs, overridden(project.flags, flags)), op_type
    )


def _given_outputs(definition: Definition, inputs: Sequence[Bound], options: Mapping[str, Any]) -> dict[int, Bound]:
    """An output that has an input's name is that input, changed in place."""
    by_name = {port.name: tensors for port, tensors in zip(definition.inputs, inputs, strict=True)}
    given = {at: by_name[port.name] for at, port in enumerate(definition.outputs) if port.name in by_name}
    for at, value in _by_port(definition.outputs, options, "outputs").items():
        given[at] = binding.tensors_of(definition.outputs[at], value)
    for at, tensors in given.items():
        if not all(map(is_flat, tensors)):
            name = definition.outputs[at].name
            raise invalid_argument(f"{definition.op_type} writes to `{name}`, so that cannot be a strided view")
    return given


def _request(
    definition: Definition, inputs: Sequence[Bound], attributes: tuple[Any, ...], given: Mapping[int, Bound],
    options: Mapping[str, Any],
) -> Request:  # fmt: skip
    ports, everything = definition.outputs, definition.ports
    shapes = {at: _shapes(ports[at], each) for at, each in _by_port(ports, options, "output_shapes").items()}
    types = {at: dtypes.of(each) for at, each in _by_port(ports, options, "output_dtypes").items()}
    shapes |= {at: tuple(each.shape for each in tensors) for at, tensors in given.items()}
    types |= {at: dtype_of(tensors[0]) for at, tensors in given.items() if tensors}
    formats = _by_port(everything, options, "formats")
    return Request(
        tuple(map(_specs, definition.inputs, inputs)),
        attributes,
        [shapes.get(at) for at in range(len(ports))],
        [ge_types.NUMBER_OF[types[at]] if at in types else None for at in range(len(ports))],
        [ge_types.format_number(formats[at]) if at in formats else None for at in range(len(everything))],
        {at: as_shape(each) for at, each in _by_port(everything, options, "origin_shapes").items()},
    )


def _allocate(device: Device, port: Port, spec: TensorSpec) -> Tensor:
    spec = bit_tensors.as_bytes(spec)
    if (dtype := ge_types.data_type(spec.dtype).dtype) is None:
        raise invalid_argument(f"`{port.name}` is {ge_types.type_name(spec.dtype)}, which the simulator lacks")
    return device.empty(spec.shape, dtype)


def _initial(port: Port, chosen: Combination) -> float | None:
    return port.initial[chosen.number] if isinstance(port.initial, tuple) else port.initial


def load_operator(
    folder: PathLike, *, op_type: str | None = None, include_dirs: Iterable[PathLike] = (),
    defines: Mapping[str, object] | None = None,
) -> Operator:  # fmt: skip
    """Return the operator of a folder with `op_host` and `op_kernel`. Calling it runs its native code, with no sandbox.

    Nothing is built until it is called, for the chip of its tensors. `op_type` chooses if the folder has several.
    `include_dirs` are folders of shared headers, or checkouts such as opbase. `defines` is as for `compile`.
    """
    return Operator(Project(folder, include_dirs, define_flags(defines)), op_type)

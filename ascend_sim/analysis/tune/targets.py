"""What a config means for a kernel and for an operator's folder, and how each is launched with one."""

from __future__ import annotations

import ctypes
import difflib
import functools
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ascend_sim.analysis.tune import structs
from ascend_sim.analysis.tune.space import Config
from ascend_sim.ascendc.compiled_source import CompiledKernel, define_flags
from ascend_sim.ascendc.projects.call import OperatorCall
from ascend_sim.ascendc.projects.operator import Operator, definition_of, parts_of, with_flags
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.profiling.task import Task
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor
from ascend_sim.text import decode_source

_CALL_MEMBERS = ("block_dim", "tiling_key", "workspace_bytes", "tiling_data")
_SOURCE_SUFFIXES = (".h", ".hpp", ".inc", ".cpp", ".cc", ".cxx", ".asc")


class Call(NamedTuple):
    """What `tune` was given for every launch."""

    arguments: tuple[Any, ...]
    named: dict[str, Any]
    """An operator's keywords."""
    options: dict[str, Any]
    """Those of `dev.launch`."""


class Launched(NamedTuple):
    task: Task
    tensors: dict[str, Any]
    """By name, whatever the launch may have written."""
    output: Any = None


def _settings(config: Config, *reserved: str) -> Config:
    """A name with a leading underscore is only for the functions that compute other values."""
    return {name: value for name, value in config.items() if name not in reserved and not name.startswith("_")}


def _field_names(roots: Mapping[str, Any]) -> list[str]:
    return [path[-1] for struct in roots.values() for path in structs.paths(struct)]


def _unknown(name: str, owner: str, known: Iterable[str], more: str = "") -> SimError:
    known = list(dict.fromkeys(known))
    close = difflib.get_close_matches(name, known, 1)
    hint = f"Did you mean `{close[0]}`?" if close else f"It has {', '.join(known)}."
    return invalid_argument(f"{owner} has no `{name}` to tune. {hint}{more}")


def _check_macros(
    names: Iterable[str], files: Iterable[Path], flags: Sequence[str], owner: str, known: Collection[str]
) -> None:
    """Refuse a name that the compiler would take in silence, with no effect."""
    texts = functools.cache(lambda: "\n".join(decode_source(file.read_bytes()) for file in files))
    for name in set(names) - {flag[2:].partition("=")[0] for flag in flags if flag.startswith("-D")}:
        word = rf"\b{re.escape(name)}\b"
        if re.search(rf"^\s*#\s*(el)?if.*{word}", texts(), re.MULTILINE):
            continue
        if re.search(rf"^\s*#\s*define\s+{word}|\bconst(expr)?\s[\w\s:]*{word}\s*=", texts(), re.MULTILINE):
            raise invalid_argument(
                f"the source of {owner} fixes `{name}`. To tune it, make it a macro, and put its `#define` between "
                f"`#ifndef {name}` and `#endif`"
            )
        if not (name.isupper() and re.search(word, texts())):
            raise _unknown(name, owner, known, " If it is a macro, first give it a value in `defines`.")


class KernelTarget:
    """A kernel for `dev.launch`. The config's `kernel`, if it has one, replaces it."""

    def __init__(self, kernel: Callable[..., object]) -> None:
        self.kernel = kernel
        self.name: str = getattr(kernel, "__name__", type(kernel).__name__)

    def is_compiled(self, config: Config) -> bool:
        return isinstance(config.get("kernel", self.kernel), CompiledKernel)

    def _bind(self, config: Config, call: Call) -> tuple[Any, inspect.BoundArguments, Config]:
        """Return the kernel, its arguments, and the rest of the config."""
        kernel = config.get("kernel", self.kernel)
        if not callable(kernel):
            raise invalid_argument(f"a kernel is a function, not {kernel!r:.200}")
        signature, rest = inspect.signature(kernel), _settings(config, "kernel")
        try:
            bound = signature.bind_partial(*call.arguments)
        except TypeError as error:
            hint = "The values to try go in configs=."
            raise invalid_argument(f"{self.name} takes {signature}, but the call has {error}. {hint}") from None
        bound.arguments |= {name: rest.pop(name) for name in signature.parameters if name in rest}
        bound.apply_defaults()
        if missing := [name for name in signature.parameters if name not in bound.arguments]:
            raise invalid_argument(
                f"{self.name} needs `{missing[0]}`, as an argument or in configs. Arguments are taken in order, so "
                "a tuned parameter before the last of them needs one too, such as None"
            )
        rest.pop("block_dim", None)
        return kernel, bound, rest

    def argument(self, name: str, config: Config, call: Call, device: Device) -> Any:
        arguments = self._bind(config, call)[1].arguments
        if name not in arguments:
            raise invalid_argument(f"`{name}` is not an argument of {self.name}, which has {', '.join(arguments)}")
        return arguments[name]

    def check(self, config: Config, call: Call, device: Device) -> None:
        if call.named:
            name = next(iter(call.named))
            raise invalid_argument(f'tune has no keyword `{name}`. To tune it, write configs={{"{name}": [...]}}')
        kernel, bound, rest = self._bind(config, call)
        if "block_dim" not in config:
            raise invalid_argument("block_dim is a number, a list of numbers to try, or a function of the config")
        others = [name for name in rest if not structs.find(bound.arguments, name)]
        plain = (name for name, value in bound.arguments.items() if not isinstance(value, Tensor))
        known = [*plain, *_field_names(bound.arguments), "block_dim"]
        if isinstance(kernel, CompiledKernel):
            _check_macros(others, kernel.source.user_files(device.chip), kernel.source.flags, self.name, known)
        elif others and not _takes_any_keyword(bound):
            raise _unknown(others[0], self.name, known)

    def launch(self, config: Config, call: Call, device: Device) -> Launched:
        kernel, bound, rest = self._bind(config, call)
        arguments = bound.arguments
        tensors = {name: value for name, value in arguments.items() if name not in config}
        for name in list(rest):
            if path := structs.find(arguments, name):
                arguments[path[0]] = structs.replaced(arguments[path[0]], path[1:], rest.pop(name))
        if isinstance(kernel, CompiledKernel):
            for name in kernel.pointers:
                if isinstance(struct := arguments[name], np.ndarray | np.void | ctypes.Structure) and structs.names(
                    struct
                ):
                    raw = bytes(struct) if isinstance(struct, ctypes.Structure) else struct.tobytes()
                    arguments[name] = device.tensor(np.frombuffer(raw, np.uint8))
            kernel = kernel.with_flags(define_flags(rest), device.chip) if rest else kernel
        elif keywords := bound.kwargs | rest:
            name, kernel = getattr(kernel, "__name__", self.name), functools.partial(kernel, **keywords)
            vars(kernel)["__name__"] = name
        return Launched(device.launch(kernel, config["block_dim"], *bound.args, **call.options), tensors)


def _takes_any_keyword(bound: inspect.BoundArguments) -> bool:
    return any(each.kind is each.VAR_KEYWORD for each in bound.signature.parameters.values())


class OperatorTarget:
    """An operator's folder. A config changes what its tiling function chose."""

    def __init__(self, operator: Operator) -> None:
        project, op_type = parts_of(operator)
        self.operator, self.name = operator, op_type or project.folder.path.name
        self._macros: set[str] = set()
        self._builds: dict[tuple[str, ...], Operator] = {(): operator}
        self._own: OperatorCall | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_own": None, "_builds": {(): self.operator}}

    def is_compiled(self, config: Config) -> bool:
        return True

    def _prepare(self, macros: Config, call: Call, device: Device) -> OperatorCall:
        flags = tuple(define_flags(macros))
        if flags not in self._builds:
            self._builds[flags] = with_flags(self.operator, flags)
        return self._builds[flags].prepare(*call.arguments, **call.named, device=device)

    def argument(self, name: str, config: Config, call: Call, device: Device) -> Any:
        definition = definition_of(self.operator, device.chip)
        names = [*definition.parameters, *(port.name for port in definition.outputs)]
        if name not in names:
            raise invalid_argument(f"`{name}` is not an argument of {self.name}, which has {', '.join(names)}")
        return (dict(zip(names, call.arguments, strict=False)) | call.named).get(name)

    def check(self, config: Config, call: Call, device: Device) -> None:
        own = self._own = self._own or self._prepare({}, call, device)
        own.build()  # once, for all the workers
        names, project, more = _settings(config, *_CALL_MEMBERS), parts_of(self.operator)[0], None
        try:
            roots = {"tiling": own.tiling} if names else {}
        except SimError as error:
            roots, more = {}, error
        macros = [name for name in names if not structs.find(roots, name)]
        files = (file for file in project.folder.path.rglob("*") if file.suffix in _SOURCE_SUFFIXES and file.is_file())
        try:
            _check_macros(macros, files, project.flags, self.name, [*_field_names(roots), *_CALL_MEMBERS])
        except SimError as error:
            raise (invalid_argument(f"{error}\nNote that {more}") if more else error) from None
        self._macros |= set(macros)

    def launch(self, config: Config, call: Call, device: Device) -> Launched:
        settings = _settings(config, *_CALL_MEMBERS)
        macros = {name: settings.pop(name) for name in sorted(self._macros & set(settings))}
        prepared = self._prepare(macros, call, device)
        for member in _CALL_MEMBERS:
            if member in config:
                setattr(prepared, member, config[member])
        for name, value in settings.items():
            if not (path := structs.find({"tiling": prepared.tiling}, name)):
                raise invalid_argument(f"the tiling struct of this candidate has no `{name}`")
            changed = structs.replaced(prepared.tiling, path[1:], value).tobytes()
            prepared.tiling_data[: len(changed)] = changed
        output = prepared.launch(**call.options)
        if prepared.task is None:
            raise invalid_argument(f"every output of {self.name} is empty, so nothing is launched")
        ports = definition_of(self.operator, device.chip).outputs
        outputs = output if len(ports) > 1 else [output]
        return Launched(prepared.task, {port.name: each for port, each in zip(ports, outputs, strict=True)}, output)

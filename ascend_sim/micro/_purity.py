"""Decides whether a function's instructions depend only on its arguments, so that its recording can be reused.

They do while everything else that it can reach is immutable and stays the same object. Anything unknown makes the
function impure, which costs only speed.
"""

from __future__ import annotations

import builtins
import dis
import enum
import math
import operator
import re
import struct
from collections import namedtuple
from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache, partial
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, ModuleType, WrapperDescriptorType
from typing import Any, cast

import numpy as np

from ascend_sim import dtypes
from ascend_sim.dtypes import DType
from ascend_sim.launch.tensors import LocalTensor

BODY_ATTRIBUTE = "_vector_function"  # of a vector function: the function that it wraps
_MISSING = object()
_builtins_of = operator.attrgetter("__builtins__")
_PURE_BUILTINS = """
    abs all any bool complex dict divmod enumerate filter float frozenset int isinstance iter len list map max min
    next pow range reversed round set slice sorted str sum tuple zip AssertionError TypeError ValueError
"""
_PURE = {id(getattr(builtins, name)) for name in _PURE_BUILTINS.split()}
_PURE |= {id(value) for value in (np.dtype, np.finfo, np.iinfo, dtypes.of, LocalTensor)}
# A handler (PUSH_EXC_INFO) could swallow the exception that aborts a recording.
_UNSAFE_OPCODES = frozenset((
    "STORE_GLOBAL", "DELETE_GLOBAL", "STORE_ATTR", "DELETE_ATTR", "IMPORT_NAME", "LOAD_BUILD_CLASS", "LOAD_NAME",
    "LOAD_FROM_DICT_OR_GLOBALS", "PUSH_EXC_INFO",
))  # fmt: skip
_ATTRIBUTE_OPCODES = ("LOAD_ATTR", "LOAD_METHOD")
# `_is_plain` lets a class keep private attributes, and frames and format strings reach any name.
_UNSAFE_ATTRIBUTE = re.compile(r"_(?!(?:replace|fields|asdict|make)$)|(?:gi|cr|ag)_|format(?:_map)?$")
_CLASS_MAKERS = re.compile(r"enum|collections|namedtuple_\w+")
_FIELD = type(vars(namedtuple("_Pair", "first"))["first"])
_BUILT_IN_METHODS = (BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType)
_IMMUTABLE_TYPE = 1 << 8  # in `__flags__`
_NUMPY_MODULES = ("numpy", "ml_dtypes")


class Immutable:
    """Marks our own frozen, hashable classes, such as `CastTrait`."""


def _module_of(value: FunctionType | type) -> str:
    """Return the name of the defining module. `__module__` is unreliable, since `functools.wraps` copies it."""
    return str(value.__globals__.get("__name__") if isinstance(value, FunctionType) else value.__module__)


def _is_ours(value: FunctionType | type) -> bool:
    return _module_of(value).startswith("ascend_sim.")


def _changeable_bases(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if not base.__flags__ & _IMMUTABLE_TYPE and base.__module__ != "enum"]


def _is_plain_attribute(kind: type, name: str, attribute: object) -> bool:
    code = getattr(attribute, "__func__", attribute)
    if isinstance(code, FunctionType):
        return _CLASS_MAKERS.fullmatch(_module_of(code)) is not None
    if name.startswith("__"):  # Python calls these unasked
        return isinstance(code, _BUILT_IN_METHODS) or not (callable(code) or isinstance(code, property))
    return name.startswith("_") or isinstance(attribute, _FIELD) or name in getattr(kind, "__members__", ())


@lru_cache(maxsize=256)
def _is_plain(kind: type) -> bool:
    """Whether an enum or a named tuple is only data. A method or class attribute could reach mutable state."""
    return (
        type(kind) in (type, enum.EnumType)
        and all(_is_plain_attribute(kind, *each) for base in _changeable_bases(kind) for each in vars(base).items())
        and all(
            constant_key(member.value) is not None and all(name.startswith("_") for name in vars(member))
            for member in getattr(kind, "__members__", {}).values()
        )
    )


def constant_key(value: Any) -> Hashable | None:
    """Return a key that is equal only for values that behave alike, or None if `value` is not a constant."""
    kind: type = type(value)
    if kind is float:
        return kind, struct.pack("d", value)  # 0.0 == -0.0, and NaN equals nothing
    if kind is complex:
        return kind, struct.pack("dd", value.real, value.imag)
    if kind is range:
        return kind, value.start, value.stop, value.step  # all empty ranges are equal
    if kind in (int, bool, str, bytes, DType) or value is None:
        return kind, value
    if isinstance(value, np.dtype):
        return (kind, value) if value.metadata is None else None
    if isinstance(value, Immutable):
        return (kind, value) if _is_ours(kind) else None
    if isinstance(value, enum.Enum):
        return (kind, value) if _is_plain(kind) else None
    if isinstance(value, np.generic) and not isinstance(value, np.void):
        return (kind, value.tobytes()) if kind.__module__ in _NUMPY_MODULES else None
    if isinstance(value, enum.EnumType):
        return ("class", value) if _is_plain(value) else None
    if isinstance(value, type) and (issubclass(value, np.generic) or value in (int, float, bool, complex)):
        return ("class", cast(Hashable, value)) if value.__module__ in ("builtins", *_NUMPY_MODULES) else None
    if _is_plain_tuple(value):
        keys = tuple(map(constant_key, value))
        return None if None in keys else (kind, keys)
    return None


def _is_plain_tuple(value: Any) -> bool:
    kind: type = type(value)
    return isinstance(value, tuple) and not hasattr(value, "__dict__") and _is_plain(kind)


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _cell_value(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


class Environment:
    """A snapshot of the globals, builtins, closure values, attributes and defaults that a function uses."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._readers: list[Callable[[], object]] = []
        self._values: list[object] = []
        self._seen: set[int] = set()
        self._names: dict[tuple[int, str], object] = {}
        self._reached: dict[int, object] = {}
        self._attributes: set[str] = set()
        _is_plain.cache_clear()
        while isinstance(function, FunctionType) and _is_ours(function) and BODY_ATTRIBUTE in vars(function):
            function = vars(function)[BODY_ATTRIBUTE]
        # The built-in operators' functions are pure by contract: a plan has no other way to run them.
        self.is_pure = isinstance(function, FunctionType) and (
            _is_ours(function) or (self._function(function) and self._class_attributes())
        )
        self.identity = object()
        """Stands for this snapshot in the keys of recordings, without keeping its values alive."""

    def has_changed(self) -> bool:
        return any(map(operator.is_not, map(operator.call, self._readers), self._values))

    def is_still_pure(self) -> bool:
        """Whether no class or function has gained an attribute. This is slow, and only a new recording can use one."""
        _is_plain.cache_clear()
        return all(map(self._value, list(self._reached.values())))

    def _watch(self, read: Callable[[], object]) -> object:
        self._readers.append(read)
        self._values.append(read())
        return self._values[-1]

    def _named(self, owner: object, name: str) -> object:
        """Watch a name in a dict, a class or a module. Do it only once, since every call rereads all watched values."""
        if (id(owner), name) not in self._names:
            names: Any = vars(owner) if isinstance(owner, type) else owner
            read = partial(getattr, owner) if isinstance(owner, ModuleType) else names.get
            self._names[id(owner), name] = self._watch(partial(read, name, _MISSING))
        return self._names[id(owner), name]

    def _class_attributes(self) -> bool:
        """Watch each attribute that the code may take from a class that it reaches, or from an instance of one."""
        kinds = {value if isinstance(value, type) else type(value) for value in self._reached.values()}
        bases = {base for kind in kinds for base in _changeable_bases(kind)}
        found = [self._named(base, name) for base in bases for name in self._attributes]
        return all(value is _MISSING or hasattr(value, "__get__") or self._value(value) for value in found)

    def _function(self, function: FunctionType) -> bool:
        if id(function) in self._seen:
            return True
        self._seen.add(id(function))
        if any(type(names) is not dict for names in (function.__globals__, _builtins_of(function))):
            return False
        self._watch(partial(getattr, function, "__code__"))
        defaults = [self._watch(partial(getattr, function, "__defaults__"))]
        self._watch(partial(getattr, function, "__kwdefaults__"))
        keywords = function.__kwdefaults__ or {}
        defaults += [self._watch(partial(keywords.get, name, _MISSING)) for name in keywords]
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        return all(map(self._value, defaults)) and all(
            self._code(code, function, cells) for code in _code_objects(function.__code__)
        )

    def _code(self, code: CodeType, function: FunctionType, cells: dict[str, Any]) -> bool:
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        of_modules = set()
        for at, step in enumerate(steps):
            is_outer = step.opname.endswith("_DEREF") and step.argval in cells
            if step.opname in _UNSAFE_OPCODES or (is_outer and not step.opname.startswith("LOAD")):
                return False
            if step.opname in _ATTRIBUTE_OPCODES and step.offset not in of_modules:
                if _UNSAFE_ATTRIBUTE.match(step.argval):
                    return False
                self._attributes.add(step.argval)
            if is_outer:
                value = self._watch(partial(_cell_value, cells[step.argval]))
            elif step.opname == "LOAD_GLOBAL":
                value = self._named(function.__globals__, step.argval)
                value = self._named(_builtins_of(function), step.argval) if value is _MISSING else value
            else:
                continue
            # A module is mutable, so what counts is the attribute that is taken from it.
            for following in steps[at + 1 :]:
                if not isinstance(value, ModuleType) or following.opname not in _ATTRIBUTE_OPCODES:
                    break
                value = self._named(value, following.argval)
                if not following.is_jump_target:
                    of_modules.add(following.offset)
            if not self._value(value):
                return False
        return True

    def _value(self, value: Any) -> bool:
        self._reached[id(value)] = value
        if _is_plain_tuple(value):
            return all(map(self._value, value))
        if constant_key(value) is not None or id(value) in _PURE:
            return True
        if isinstance(value, np.ufunc):  # but not one that np.frompyfunc made
            return getattr(np, value.__name__, None) is value
        if isinstance(value, BuiltinFunctionType):
            return value.__module__ in (math.__name__, operator.add.__module__)
        if not isinstance(value, FunctionType | type):
            return False
        is_micro = _module_of(value).startswith(f"{__package__}.")
        if isinstance(value, type):
            return is_micro
        if vars(value).keys() - {"__wrapped__", BODY_ATTRIBUTE}:
            return False
        if not is_micro:
            return self._function(value)
        return self._value(vars(value).get(BODY_ATTRIBUTE))

"""Vector functions. A function that reads no data is recorded on its first call, then replayed without the GIL."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Hashable
from types import FunctionType
from typing import Any, ParamSpec

from ascend_sim.dtypes import dtype_of
from ascend_sim.errors import KernelError
from ascend_sim.host import fork
from ascend_sim.launch._issuer import Recording, current_site, region_of
from ascend_sim.launch.block import AbortRecording, Block, FunctionScope, current_block
from ascend_sim.launch.call_sites import add_code
from ascend_sim.launch.tensors import GlobalTensor, LocalTensor
from ascend_sim.micro._purity import BODY_ATTRIBUTE, Environment, constant_key

__all__ = ["vector_function"]

_P = ParamSpec("_P")
_MAX_RECORDED_OPS = 1 << 19  # over all functions, at 80 bytes each
_MAX_TENSORS = 64  # that the engine can bind to a recording
_OPS_PER_ENTRY = 128  # the fixed cost of a cache entry


class _Recordings:
    """An LRU cache of recordings."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, Recording] = OrderedDict()
        self._ops = 0
        self._lock = fork.Lock()

    def get(self, key: Hashable) -> Recording | None:
        with self._lock:
            recording = self._entries.get(key)
            if recording is not None:
                self._entries.move_to_end(key)
            return recording

    def put(self, key: Hashable, recording: Recording) -> None:
        with self._lock:
            if self._entries.setdefault(key, recording) is recording:
                self._ops += recording.length + _OPS_PER_ENTRY
            while self._ops > _MAX_RECORDED_OPS:
                self._ops -= self._entries.popitem(last=False)[1].length + _OPS_PER_ENTRY


_RECORDINGS = _Recordings()


class _FunctionCall:
    """One call's arguments, split into its tensors and a key for everything else."""

    def __init__(self, block: Block, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.block, self.args, self.kwargs = block, args, kwargs
        self.tensors: dict[LocalTensor, int] = {}  # each one's index
        self.is_constant = True
        self.key = (self._key(args), self._key(tuple(kwargs.items())) if kwargs else ())

    def _key(self, value: Any) -> Hashable:
        if type(value) is int:
            return value
        if type(value) is tuple:
            return tuple([self._key(item) for item in value])
        if type(value) is LocalTensor:
            if value not in self.tensors:
                self.tensors[self.block.operand(value, LocalTensor)] = len(self.tensors)
            return LocalTensor, self.tensors[value], dtype_of(value)
        if isinstance(value, GlobalTensor):
            raise self.block.misuse(
                "a vector function cannot reach global memory; copy into a buffer first", "wrong-memory"
            )
        key = constant_key(value)
        self.is_constant &= key is not None
        return key

    def record(self, function: Callable[..., object]) -> tuple[Recording, bool]:
        """Record the call. Also return whether the recording depends on the tensors' sizes."""
        block, scope = self.block, FunctionScope(self.block)
        proxies = [LocalTensor(scope, index, 0, dtype_of(t), region_of(t).size) for index, t in enumerate(self.tensors)]

        def substitute(value: Any) -> Any:
            if type(value) is tuple:
                return tuple(map(substitute, value))
            return proxies[self.tensors[value]] if type(value) is LocalTensor else value

        recording = Recording(len(proxies))
        block.function, block.recording = scope, recording
        try:
            result = function(
                *substitute(self.args), **{name: substitute(value) for name, value in self.kwargs.items()}
            )
        finally:
            block.function = block.recording = None
        _refuse_result(block, result)
        recording.finalise(block.core)
        return recording, scope.has_read_sizes

    def run_unrecorded(self, function: Callable[..., object]) -> None:
        block = self.block
        block.catch_up()
        block.command("begin_function")
        block.function = FunctionScope(block)
        try:
            result = function(*self.args, **self.kwargs)
        finally:
            block.function = None
        _refuse_result(block, result)
        block.command("end_function")


def _refuse_result(block: Block, result: object) -> None:
    if result is not None:
        raise block.misuse("a vector function called from a kernel returns nothing; store its results to UB")


class _Recorder:
    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._is_internal = isinstance(function, FunctionType) and add_code(function.__code__)[1] is None
        self._environment: Environment | None = None

    def recording_for(self, call: _FunctionCall) -> Recording | None:
        environment = self._environment
        if environment is None or environment.has_changed():
            environment = self._environment = Environment(self._function)
        if not (environment.is_pure and call.is_constant) or len(call.tensors) > _MAX_TENSORS:
            return None
        # The library's instructions carry their caller's line.
        caller = current_site() if self._is_internal else 0
        key = (environment.identity, call.block.core.rules, call.key, caller)
        recording = _RECORDINGS.get(key)
        if recording is None:
            sized_key = (key, tuple(region_of(tensor).size for tensor in call.tensors))
            recording = _RECORDINGS.get(sized_key)
        if recording is None:
            if not (environment.is_still_pure() and _FunctionCall(call.block, call.args, call.kwargs).is_constant):
                return None
            try:
                recording, needs_sizes = call.record(self._function)
            except AbortRecording:  # it has no side effects, so it can simply be run again
                return None
            _RECORDINGS.put(sized_key if needs_sizes else key, recording)
        return recording


def vector_function(function: Callable[_P, Any]) -> Callable[_P, Any]:
    """Mark a function of micro calls. It takes tensors in UB and scalars, and is one job on the vector pipe.

    Called from another vector function it is inlined, and may then take and return registers.
    """
    if not callable(function):
        raise KernelError(f"vector_function marks a function, not {type(function).__name__}")
    recorder = _Recorder(function)

    @functools.wraps(function)
    def wrapper(*args: _P.args, **kwargs: _P.kwargs) -> Any:
        block = current_block()
        if block.function is not None:
            return function(*args, **kwargs)
        call = _FunctionCall(block, args, kwargs)
        may_record = block.host.may_record and block.host.chip.family.has_micro_api
        recording = recorder.recording_for(call) if may_record else None
        if recording is None:
            call.run_unrecorded(function)
        else:
            block.call(recording, list(call.tensors))
        return None

    vars(wrapper)[BODY_ATTRIBUTE] = function
    return wrapper

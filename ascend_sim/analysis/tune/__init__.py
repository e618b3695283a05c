"""`tune`: searches a kernel's parameters by simulated time. See docs/tuning.md."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from typing import Any, NamedTuple

from ascend_sim.analysis import workers
from ascend_sim.analysis.tune import agreement, search, space
from ascend_sim.analysis.tune.result import Candidate, Tuning, described, reasons
from ascend_sim.analysis.tune.snapshot import Snapshot, mapped
from ascend_sim.analysis.tune.space import Config, Configs
from ascend_sim.analysis.tune.targets import Call, KernelTarget, OperatorTarget
from ascend_sim.analysis.tune.trials import Problem, Sandbox
from ascend_sim.ascendc.projects.operator import Operator
from ascend_sim.errors import SimError, invalid_argument
from ascend_sim.launch.findings.kinds import checked_kinds
from ascend_sim.profiling.reporting import terminal
from ascend_sim.profiling.reporting.progress import progress
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor

_LAUNCH_OPTIONS = ("check", "auto_sync", "record", "l2", "allow")
_MAX_CACHED, _MAX_REASONS = 1024, 5


class _Earlier(NamedTuple):
    fn: object
    candidates: list[Candidate]
    best: int


_CACHE: dict[str, _Earlier] = {}


def _names(given: str | Iterable[str], what: str) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Tensor) else [given]
    if not all(isinstance(name, str) for name in names):
        raise invalid_argument(f"{what} takes the names of the kernel's parameters, not {given!r:.200}")
    return names


def _device_of(values: object, device: Device | None) -> Device:
    devices = [] if device is None else [device]
    mapped(values, Tensor, lambda tensor: devices.append(tensor.device))
    if not devices or not isinstance(devices[0], Device):
        raise invalid_argument("tune takes tensors from dev.tensor. If the kernel has none, pass device=dev")
    if any(each is not devices[0] for each in devices):
        raise invalid_argument("the tensors belong to different Devices")
    return devices[0]


def _plan(
    fn: Any, block_dim: Any, configs: Configs | None, prune: Callable[[Config], bool] | None
) -> tuple[KernelTarget | OperatorTarget, list[Config]]:
    if isinstance(block_dim, Tensor | str):
        raise invalid_argument("the second argument is block_dim, as for dev.launch. An operator's may be None")
    if prune is not None and not callable(prune):
        raise invalid_argument(f"prune is a function of a config, not {prune!r:.200}")
    shared = {} if block_dim is None else {"block_dim": block_dim}
    if isinstance(fn, Operator):
        return OperatorTarget(fn), [{}, *filter(None, space.expand(configs, shared, prune))]
    if isinstance(fn, list | tuple) and fn:
        return KernelTarget(fn[0]), space.expand(configs, {"kernel": fn} | shared, prune)
    return KernelTarget(fn), space.expand(configs, shared, prune)


def _no_winner(name: str, candidates: list[Candidate]) -> SimError:
    first, others = candidates[0], reasons(candidates[1:], _MAX_REASONS)
    lines = [f"no candidate of {name} works. With {described(first.config)}:", str(first.error)]
    return SimError("\n".join([*lines, *["The others:"] * bool(others), *others]))


def _search(
    problem: Problem, configs: list[Config], earlier: _Earlier | None, scratch: list[str], tolerance: float | None,
    executor: Executor | None, threads: int,
) -> tuple[list[Candidate], int | None, bool]:  # fmt: skip
    """Return the candidates, the winner's index, and whether both are the earlier ones."""
    sandbox = Sandbox(problem, threads)
    with sandbox.device, progress(terminal.counted(len(configs), "candidate")) as show:
        if earlier is not None:
            pairs = zip(earlier.candidates, configs, strict=True)
            candidates = [dataclasses.replace(each, config=config) for each, config in pairs]
            if search.choose(sandbox, candidates, scratch, tolerance, show) == earlier.best:
                return candidates, earlier.best, True
        candidates = search.time_all(sandbox, configs, executor, show)
        return candidates, search.choose(sandbox, candidates, scratch, tolerance, show), False


def tune(
    fn: Callable[..., object] | Sequence[Callable[..., object]],
    block_dim: int | Iterable[int] | Callable[[Config], int] | None, /, *args: Any, configs: Configs | None = None,
    prune: Callable[[Config], bool] | None = None, key: str | Iterable[str] | None = None,
    scratch: str | Iterable[str] = (), tolerance: float | None = None, executor: Executor | None = None, **options: Any,
) -> Tuning:  # fmt: skip
    """Time `dev.launch(fn, block_dim, *args)` with each config, and then launch the fastest one that is right.

    `fn` is a kernel, a list of kernels to try, or an operator from `load_operator`.
    `block_dim` is a number, a list to try, or a function of the config. With None, the configs or the operator give it.
    `configs` is a dictionary of lists, for every combination, or a list of dictionaries. Each name is a parameter of
    the kernel, a field of its tiling struct, or a C++ macro. `prune(config)` returns True to leave a config out.
    `key` names arguments. A later call in which they have the same values, or shapes, skips the search.
    The winner must pass the checker and give the first candidate's tensors, within `tolerance`, but for those named
    in `scratch`. Candidates are timed on this machine, or on `executor`.
    The other keywords are those of `dev.launch`, or of the operator.
    """
    workers.check_executor(executor)
    if tolerance is not None and not (isinstance(tolerance, numbers.Real) and 0 <= tolerance < math.inf):
        raise invalid_argument(f"tolerance must be a number from 0, not {tolerance!r:.200}")
    target, listed = _plan(fn, block_dim, configs, prune)
    launching = {name: options.pop(name) for name in _LAUNCH_OPTIONS if name in options}
    launching["allow"] = checked_kinds(launching.get("allow"))
    device = _device_of([args, options, listed], options.pop("device", None))
    call, ignored = Call(args, options, launching), _names(scratch, "scratch")
    for config in {(tuple(config), id(config.get("kernel"))): config for config in listed}.values():
        target.check(config, call, device)
    for name in ignored:
        target.argument(name, listed[0], call, device)

    snapshot = Snapshot()
    views, *parts = mapped([listed, *call], Tensor, snapshot.view)
    problem, identity = Problem(target, Call(*parts), snapshot.contents, device.chip, device.float_mode), ""
    if key is not None:
        keyed = [target.argument(name, listed[0], call, device) for name in _names(key, "key")]
        types: list[object] = []
        mapped([args, options], Tensor, lambda tensor: types.append(tensor.dtype))
        identity = repr((id(fn) if callable(fn) else 0, hash(device.chip), listed, keyed, types, launching))
    earlier = _CACHE.get(identity)
    candidates, best, is_cached = _search(problem, views, earlier, ignored, tolerance, executor, device.threads)
    if identity and best is not None:
        _CACHE[identity] = _Earlier(fn, candidates, best)  # which keeps `fn`, so that no other gets its id
        for oldest in list(_CACHE)[:-_MAX_CACHED]:
            _CACHE.pop(oldest, None)
    candidates = [dataclasses.replace(each, config=config) for each, config in zip(candidates, listed, strict=True)]
    if best is None:
        raise _no_winner(target.name, candidates)
    try:
        task, tensors, output = target.launch(listed[best], call, device)
    except BaseException:
        with workers.ctrl_c_deferred():
            snapshot.restore()
        raise
    return Tuning(
        best=candidates[best], candidates=candidates, task=task, output=output, is_cached=is_cached,
        unwritten=agreement.unwritten(agreement.compared(tensors, ignored)),
    )  # fmt: skip

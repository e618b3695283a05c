"""A simulator of Huawei Ascend NPUs: exact bits, kernel bugs and cycle counts, with no card."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ascend_sim import ascendc, backend, kernel, library, micro, ops
    from ascend_sim.analysis.sweep import sweep
    from ascend_sim.analysis.tune import tune
    from ascend_sim.errors import KernelError, KernelWarning, OverflowWarning, SimError
    from ascend_sim.graph.execute.session import InferenceSession
    from ascend_sim.graph.execute.user_operators import register_operator
    from ascend_sim.profiling.profile import Profile
    from ascend_sim.profiling.task import Task
    from ascend_sim.runtime.device import Device
    from ascend_sim.runtime.executor import Executor
    from ascend_sim.runtime.tensor import Tensor

__version__ = "0.2.0"
__all__ = [
    "Device", "Executor", "InferenceSession", "KernelError", "KernelWarning", "OverflowWarning", "Profile", "SimError",
    "Task", "Tensor", "ascendc", "backend", "kernel", "library", "micro", "ops", "register_operator", "sweep",
    "tune",
]  # fmt: skip

# Each name is imported when it is first used: onnx is slow to import, and kernel developers never need it.
_MODULES = {
    "Device": "runtime.device", "Executor": "runtime.executor", "InferenceSession": "graph.execute.session",
    "KernelError": "errors", "KernelWarning": "errors", "Profile": "profiling.profile", "SimError": "errors",
    "Task": "profiling.task", "Tensor": "runtime.tensor", "register_operator": "graph.execute.user_operators",
    "OverflowWarning": "errors", "sweep": "analysis.sweep", "tune": "analysis.tune",
}  # fmt: skip


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = importlib.import_module(f"{__name__}.{_MODULES.get(name, name)}")
    return globals().setdefault(name, getattr(module, name) if name in _MODULES else module)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""A simulator of Huawei Ascend NPUs: exact bits, kernel bugs and cycle counts, with no card."""

from ascend_sim import kernel, micro
from ascend_sim.errors import KernelError, KernelWarning, SimError
from ascend_sim.runtime.device import Device
from ascend_sim.runtime.tensor import Tensor

__all__ = ["Device", "KernelError", "KernelWarning", "SimError", "Tensor", "kernel", "micro"]

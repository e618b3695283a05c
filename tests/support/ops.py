"""Helpers for the built-in operator tests."""

import dataclasses
import functools

import numpy as np

import ascend_sim as sim
from ascend_sim import chips, dtypes
from ascend_sim.runtime.context import context_of

SOCS = {
    "910": "Ascend910A", "310P": "Ascend310P3", "310B": "Ascend310B1", "910B": "Ascend910B1",
    "910_93": "Ascend910_9392", "950": "Ascend950PR_9589",
}  # fmt: skip
ONE_OF_EACH_KIND = ["910", "310P", "310B", "910B", "950"]


@functools.cache
def device(family, float_mode=None, *, small=False, threads=1, checked=True):
    """A device that checks built-in kernels. A `small` one needs several tiles for a few thousand elements."""
    chip = chips.find(SOCS[family])
    if small:
        chip = dataclasses.replace(chip, vector_cores=3, ub_bytes=chip.family.library_scratch_bytes + 16384)
    dev = sim.Device(chip, threads=threads, float_mode=float_mode)
    context_of(dev).core_pool.checks_built_ins = checked
    return dev


def run(operator, *args, **kwargs):
    """The result on the host, and the tasks."""
    dev = next(arg.device for arg in args if isinstance(arg, sim.Tensor))
    with dev.profile() as profile:
        result = operator(*args, **kwargs)
    return result.numpy(), profile.tasks


def bits_of(array):
    return array.reshape(-1).view(f"u{array.itemsize}" if array.itemsize <= 8 else np.uint64)


def from_bits(dev, raw, name):
    return dev.tensor(raw.view(dtypes.of(name).numpy))


def around(*edges):
    return sorted({edge + step for edge in edges for step in (-1, 0, 1)} - {0})

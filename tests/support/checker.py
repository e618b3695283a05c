"""Kernels that each have one mistake, which `fixed=True` corrects.

A kernel takes `(y, x, fixed)`. `y` is 1,024 unwritten float32 and `x` holds 0 to 1,023. The lines that the report
must name end in `# 1` and `# 2`, in the report's order.
"""

import inspect
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import ascend_sim as sim
from ascend_sim import kernel, micro

A2, A5, OLD = "Ascend910B4", "Ascend950PR_9589", "Ascend310P3"
F32 = np.float32
X = np.arange(1024, dtype=F32)


def launch(function, *args, soc=A2, blocks=1, threads=1, **options):
    dev = sim.Device(soc, threads=threads)
    y = dev.empty(X.size, F32)
    dev.launch(function, blocks, y, dev.tensor(X), *args, **options)
    return y.numpy()


def sync(event):
    kernel.set_flag(event)
    kernel.wait_flag(event)


def loaded(x, count=64):
    tile = kernel.alloc(F32, count)
    kernel.data_copy(tile, x, count)
    sync("MTE2_V")
    return tile


def store(y, tile, count=64):
    sync("V_MTE3")
    (kernel.data_copy_pad if count % 8 else kernel.data_copy)(y, tile, count)


def queue_of(position, buffers=1, depth=1):
    queue = kernel.TQue(position, depth)
    kernel.TPipe().init_buffer(queue, buffers, 256)
    return queue


def register(src=None):
    value = micro.RegTensor(F32)
    if src is not None:
        micro.load_align(value, src)
    return value


def lanes(count=64):
    return micro.update_mask(F32, count)


@dataclass
class Mistake:
    kernel: Callable
    kind: str
    facts: tuple[str, ...]
    warns: bool
    gives: object
    options: dict

    def marked_lines(self):
        source, first = inspect.getsourcelines(self.kernel)
        marks = sorted(
            (mark, first + index)
            for index, line in enumerate(source)
            for found in re.findall(r"# (\d(?:, \d)?)$", line.rstrip())
            for mark in found.split(", ")
        )
        return tuple((inspect.getsourcefile(self.kernel), line) for _, line in marks)

    def findings(self, **options):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                launch(self.kernel, False, **self.options | options)
            except sim.KernelError as error:
                return [*(warning.message for warning in caught), error]
        return [warning.message for warning in caught]


MISTAKES = []


def mistake(kind, *facts, warns=False, gives=None, **options):
    """Register a kernel. Its report must contain `facts`, and its fixed output must start with `gives`."""

    def add(function):
        MISTAKES.append(Mistake(function, kind, facts, warns, gives, options))
        return function

    return add

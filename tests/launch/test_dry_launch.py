"""A dry launch has the timing of a real one, writes nothing, and stops if the kernel reads a value."""

import runpy

import numpy as np
import pytest
from support import ROOT

from ascend_sim import Device, kernel
from ascend_sim.engine._runner import NeedsValues
from ascend_sim.runtime.context import context_of


def dry_device(soc):
    dev = Device(soc)
    context_of(dev).core_pool.is_dry = True
    return dev


@pytest.mark.parametrize(
    ("name", "soc", "shapes", "dtype"),
    [
        ("add", "Ascend310P3", [9001, 9001], np.float32),
        ("gelu", "Ascend950PR_9589", [9001], np.float32),
        ("matmul", "Ascend910B4", [(256, 128), (128, 256)], np.float16),
        ("matmul_silu", "Ascend910B4", [(256, 128), (128, 256)], np.float16),
        ("matmul_silu", "Ascend950PR_9589", [(256, 128), (128, 256)], np.float16),
    ],
)
def test_an_example_takes_the_same_time(name, soc, shapes, dtype, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    run = runpy.run_path(str(ROOT / "examples" / f"{name}.py"))[name]
    real, dry = Device(soc), dry_device(soc)
    launch = dry.launch
    dry.launch = lambda *arguments: launch(*arguments, check=False)
    (_, expected), (output, task) = (run(d, *(d.tensor(np.ones(s, dtype)) for s in shapes)) for d in (real, dry))
    assert task == expected
    assert (output.numpy().view(np.uint8) == 0xFF).all()


@pytest.mark.parametrize(
    "read",
    [
        lambda x: kernel.atomic("add", x, 1),
        lambda x: kernel.get_spr(),
        lambda x: (x.set_value(3, 1), x.get_value(3)),
        lambda x: x.get_value(0) if kernel.get_block_idx() else kernel.data_copy(x, kernel.alloc(np.int32, 8), 8),
    ],
)
def test_it_stops_at_a_value_that_it_lacks(read):
    dev = dry_device("Ascend950PR_9589")
    with pytest.raises(NeedsValues):
        dev.launch(read, 2, dev.tensor(np.zeros(8, np.int32)), check=False)

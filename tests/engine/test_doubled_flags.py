"""A flag that is set twice before its two waits, as kernels that call FetchEventID twice do."""

import numpy as np
import pytest
from support.kernel import device

from ascend_sim import KernelError, kernel


def add(z, x, works_first, waits):
    a, b, c = (kernel.alloc(np.float32, 64) for _ in range(3))
    if works_first == "before the sets":
        kernel.duplicate(c, 0, 64)
    for tensor in (a, b):
        kernel.data_copy(tensor, x, 64)
        kernel.set_flag("MTE2_V")
    if works_first == "before the waits":
        kernel.duplicate(c, 0, 64)
    for _ in range(waits):
        kernel.wait_flag("MTE2_V")
    kernel.add(a, a, b, 64)
    kernel.pipe_barrier("PIPE_ALL")
    kernel.data_copy(z, a, 64)


def run(works_first=None, waits=2, check=True):
    dev = device("Ascend910B4")
    z = dev.empty(64, np.float32)
    dev.launch(add, 1, z, dev.tensor(np.arange(64, dtype=np.float32)), works_first, waits, check=check)
    return z.numpy().tolist()


def test_an_idle_pipe_takes_both_sets():
    with pytest.warns(Warning, match="flag-set-twice"):
        assert run() == list(range(0, 128, 2))
    assert run(check=False) == list(range(0, 128, 2))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("works_first", "waits", "kind"),
    [
        ("before the sets", 2, "flag-set-twice"),
        ("before the waits", 2, "flag-set-twice"),
        (None, 1, "read-after-write"),
    ],
)
def test_a_busy_pipe_may_lose_one_and_the_first_wait_covers_only_the_first_copy(works_first, waits, kind):
    with pytest.raises(KernelError) as caught:
        run(works_first, waits)
    assert caught.value.kind == kind

"""The example that fixes the public names, exactly as it was first written."""

import numpy as np

EXAMPLE = """\
import numpy as np
import ascend_sim as sim
from ascend_sim import kernel, micro

TILE = 4096
TO_HALF = micro.CastTrait(layout="ZERO", sat_mode="NO_SAT", merge_mode="ZEROING", round_mode="CAST_RINT")

@micro.vector_function
def narrow(dst, src, count):
    wide, half = micro.RegTensor(np.float32), micro.RegTensor(np.float16)
    for at in range(0, count, 64):
        mask = micro.update_mask(np.float32, count - at)
        micro.load_align(wide, src[at:])
        micro.cast(half, wide, mask, TO_HALF)
        micro.store_align(dst[at:], half, mask, dist="PACK_B32")

def to_half(y, x):
    start = kernel.get_block_idx() * TILE
    count = min(TILE, x.size - start)
    src, dst = kernel.alloc(np.float32, TILE), kernel.alloc(np.float16, TILE)
    kernel.data_copy_pad(src, x[start:], count)
    kernel.set_flag("MTE2_V"); kernel.wait_flag("MTE2_V")
    narrow(dst, src, count)
    kernel.set_flag("V_MTE3"); kernel.wait_flag("V_MTE3")
    kernel.data_copy_pad(y[start:], dst, count)

dev = sim.Device("Ascend950PR_9589")
x = dev.tensor(np.linspace(-1, 1, 10_000, dtype=np.float32))
y = dev.empty(10_000, np.float16)
task = dev.launch(to_half, 3, y, x)          # three blocks; returns when they are done
print(y.numpy(), task.cycles)
"""


def test_the_example_runs_as_written(capsys):
    names = {}
    exec(compile(EXAMPLE, "example.py", "exec"), names)
    assert names["y"].numpy().tobytes() == np.linspace(-1, 1, 10_000, dtype=np.float32).astype(np.float16).tobytes()
    assert int(capsys.readouterr().out.split()[-1]) == names["task"].cycles > 0

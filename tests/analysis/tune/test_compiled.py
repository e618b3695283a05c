"""`tune` on C++ kernels."""

import pickle
from concurrent.futures import Executor, Future

import numpy as np
import pytest
from support.ascendc import A2, needs_compiler

import ascend_sim as sim
from ascend_sim import ascendc

pytestmark = needs_compiler
SOURCE = """#include "kernel_operator.h"
using namespace AscendC;
#define FIXED 1
#ifndef TILE
#define TILE 8
#endif
struct Tiling { uint32_t count, passes; };
__global__ __vector__ void copy(__gm__ float* y, __gm__ float* x, __gm__ Tiling* tiling)
{
    if (!tiling->count) __builtin_trap();
    GlobalTensor<float> to, from;
    to.SetGlobalBuffer(y), from.SetGlobalBuffer(x);
    LocalTensor<float> tile(TPosition::VECCALC, 0, TILE);
    for (uint32_t at = 0; at < tiling->count * tiling->passes; at += TILE) {
        DataCopy(tile, from[at % tiling->count], TILE);
        PipeBarrier<PIPE_ALL>();
        DataCopy(to[at % tiling->count], tile, TILE);
        PipeBarrier<PIPE_ALL>();
    }
}
"""


class Pickling(Executor):
    """Passes a job as it would to another process."""

    def submit(self, *job):
        work, *arguments = pickle.loads(pickle.dumps(job))
        (future := Future()).set_result(pickle.loads(pickle.dumps(work(*arguments))))
        return future


def test_a_macro_and_a_struct_in_global_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_SIM_CACHE", str(tmp_path / "cache"))
    (tmp_path / "copy.asc").write_text(SOURCE)
    dev, copy = sim.Device(A2), ascendc.compile(tmp_path / "copy.asc", soc=A2, defines={"TILE": 8}).copy
    y, x = dev.empty(64, np.float32), dev.tensor(np.arange(64, dtype=np.float32))
    tiling = np.array((64, 2), [("count", "u4"), ("passes", "u4")])
    tuning = sim.tune(copy, 1, y, x, tiling, configs={"TILE": [8, 32], "passes": [2, 1]}, executor=Pickling())
    assert tuning.best_config == {"TILE": 32, "passes": 1, "block_dim": 1}
    assert y.numpy().tolist() == list(range(64))
    assert tuning.candidates[0].cycles == dev.launch(copy, 1, y, x, dev.tensor([64, 2], np.uint32)).cycles
    assert not any(each.reads_data for each in tuning.candidates)
    crashed, fine = sim.tune(copy, 1, y, x, tiling, configs={"count": [0, 64]}).candidates
    assert "its process crashed" in crashed.error
    assert fine.cycles == tuning.candidates[0].cycles
    for name, message in (("FIXED", "fixes `FIXED`"), ("TILES", "no `TILES` to tune")):
        with pytest.raises(sim.SimError, match=message):
            sim.tune(copy, 1, y, x, tiling, configs={name: [1]})

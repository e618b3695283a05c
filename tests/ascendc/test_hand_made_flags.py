import numpy as np
import pytest
from support.checker import A2

import ascend_sim as sim
from ascend_sim import ascendc

SOURCE = """
#include "kernel_operator.h"
using namespace AscendC;

__global__ __vector__ void past_the_cache(__gm__ int32_t* words, int writer)
{
    if (GetBlockIdx() == writer) {
        WriteGmByPassDCache<int32_t>(words + 1, 21);
        DataSyncBarrier<MemDsbT::DDR>();
        WriteGmByPassDCache<int32_t>(words, 1);
        return;
    }
    while (ReadGmByPassDCache(words) != 1) {}
    WriteGmByPassDCache<int32_t>(words + 2, 2 * ReadGmByPassDCache(words + 1));
}

template <DcciDst target>
__aicore__ inline void pass_on(__gm__ int32_t* words, int writer)
{
    GlobalTensor<uint8_t> unset;
    if (GetBlockIdx() == writer) words[1] = 21;
    DataCacheCleanAndInvalid<uint8_t, CacheLine::ENTIRE_DATA_CACHE, target>(unset);
    SyncAll();
    if (GetBlockIdx() != writer) words[2] = 2 * words[1];
}
__global__ __vector__ void entire_cache(__gm__ int32_t* x, int writer) { pass_on<DcciDst::CACHELINE_OUT>(x, writer); }
__global__ __vector__ void only_ub(__gm__ int32_t* x, int writer) { pass_on<DcciDst::CACHELINE_UB>(x, writer); }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    (path := tmp_path_factory.mktemp("flags") / "flags.asc").write_text(SOURCE)
    return ascendc.compile(path, soc=A2)


def result(kernel, writer):
    dev = sim.Device(A2)
    words = dev.tensor(np.zeros(16, np.int32))
    dev.launch(kernel, 2, words, writer)
    return words.numpy()[2]


@pytest.mark.parametrize("writer", [0, 1])
@pytest.mark.parametrize("name", ["past_the_cache", "entire_cache"])
def test_one_block_passes_a_value_to_another(program, name, writer):
    assert result(program[name], writer) == 42


def test_a_flush_of_ubs_lines_leaves_those_of_global_memory(program):
    with pytest.raises(sim.KernelError, match=r"^stale-cache"):
        result(program.only_ub, 0)

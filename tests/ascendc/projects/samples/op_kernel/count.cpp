#include "kernel_operator.h"

extern "C" __global__ __aicore__ void count(GM_ADDR x, GM_ADDR same, GM_ADDR total, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    AscendC::SetSysWorkspaceForce(workspace);
    assert(AscendC::GetUserWorkspace(workspace) == workspace && GetSysWorkSpacePtr() + (16 << 20) == workspace);
    __gm__ DTYPE_X_REF* sum = (__gm__ DTYPE_X_REF*)workspace + 15;
    if (TILING_KEY_IS(7)) {
        *sum = 0;
        for (uint32_t at = 0; at < data.extent.count; ++at) *sum += ((__gm__ int32_t*)same)[at]++;
        *(__gm__ int32_t*)total += *sum;
    }
}

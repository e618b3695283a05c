#include "kernel_operator.h"

extern "C" __global__ __aicore__ void positive(GM_ADDR x, GM_ADDR y, GM_ADDR shape, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    uint64_t kept = 0;
    for (uint32_t at = 0; at < data.count; ++at)
        if (const int32_t value = ((__gm__ int32_t*)x)[at]; value > 0) ((__gm__ int32_t*)y)[kept++] = value;
    ((__gm__ uint64_t*)shape)[0] = 1, ((__gm__ uint64_t*)shape)[1] = kept;
}

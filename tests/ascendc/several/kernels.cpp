#include "kernel_operator.h"
#include "step.h"

extern "C" __global__ __aicore__ void remainder(GM_ADDR y)
{
    ((__gm__ int32_t*)y)[16 * AscendC::GetBlockIdx()] %= TILING_KEY_IS(1) ? 10 : 7;
}

extern "C" __global__ __aicore__ void shift(GM_ADDR y, Step step, half scale, int64_t wide)
{
    *(__gm__ int32_t*)y = step.first + step.second * float(scale) + (wide & 3);
}

extern "C" __global__ __aicore__ void store(GM_ADDR y, float value) { *(__gm__ int32_t*)y = value; }

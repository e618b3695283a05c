#include "convert_keys.h"
#include "kernel_operator.h"

template <typename Y, bool subtracts, uint32_t step>
__global__ __aicore__ void convert(GM_ADDR x, GM_ADDR dims, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(ConvertTiling);
    GET_TILING_DATA(data, tiling);
    static_assert(std::is_same_v<Y, DTYPE_Y>);
#if ORIG_DTYPE_X == DT_FLOAT && FORMAT_X == FORMAT_ND
    const float change = subtracts ? -int(step) : int(step);
#endif
    for (uint32_t at = 0; at < data.results; ++at) ((__gm__ Y*)y)[at] = ((__gm__ DTYPE_X*)x)[at % data.sources] + change;
}

#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"

extern "C" __global__ __aicore__ void scale_list(GM_ADDR xs, GM_ADDR bias, GM_ADDR ys, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    AscendC::ListTensorDesc sources(xs), results(ys);
    assert(sources.GetSize() == data.tensors && (bias != nullptr) == data.extent.flag);
    for (uint32_t index = 0; index < data.tensors; ++index) {
        uint64_t shape[8];
        AscendC::TensorDesc<float> x;
        x.SetShapeAddr(shape);
        sources.GetDesc(x, index);
        for (uint64_t at = 0; at < x.GetShape(0); ++at)
            results.GetDataPtr<float>(index)[at] = data.weights[index] * x.GetDataPtr()[at] + (bias ? *(__gm__ float*)bias : 0.0f);
    }
}

// y = scale * x * silu(gate). The blocks take the tiles in turn, with double buffers.
#include "kernel_operator.h"

using namespace AscendC;

template <typename T, bool isScaled>
class GatedSilu {
public:
    __aicore__ void Run(GM_ADDR x, GM_ADDR gate, GM_ADDR y, const GatedSiluTiling& tiling)
    {
        xGlobal.SetGlobalBuffer((__gm__ T*)x, tiling.total);
        gateGlobal.SetGlobalBuffer((__gm__ T*)gate, tiling.total);
        yGlobal.SetGlobalBuffer((__gm__ T*)y, tiling.total);
        pipe.InitBuffer(xQueue, 2, tiling.tile * sizeof(T));
        pipe.InitBuffer(gateQueue, 2, tiling.tile * sizeof(T));
        pipe.InitBuffer(yQueue, 2, tiling.tile * sizeof(T));
        pipe.InitBuffer(scratch, tiling.scratchBytes);
        for (uint64_t start = GetBlockIdx() * tiling.tile; start < tiling.total; start += GetBlockNum() * tiling.tile) {
            const uint32_t count = tiling.total - start < tiling.tile ? tiling.total - start : tiling.tile;
            CopyIn(xQueue, xGlobal[start], count);
            CopyIn(gateQueue, gateGlobal[start], count);
            Compute(count, tiling.scale);
            CopyOut(yGlobal[start], count);
        }
    }

private:
    __aicore__ void CopyIn(TQue<TPosition::VECIN, 2>& queue, const GlobalTensor<T>& source, uint32_t count)
    {
        LocalTensor<T> tile = queue.AllocTensor<T>();
        DataCopyPad(tile, source, DataCopyExtParams{1, uint32_t(count * sizeof(T)), 0, 0, 0}, DataCopyPadExtParams<T>{});
        queue.EnQue(tile);
    }

    __aicore__ void Compute(uint32_t count, float scale)
    {
        LocalTensor<T> x = xQueue.DeQue<T>(), gate = gateQueue.DeQue<T>(), y = yQueue.AllocTensor<T>();
        Sigmoid(y, gate, scratch.Get<uint8_t>(), count);
        PipeBarrier<PIPE_V>();
        Mul(y, y, gate, count);
        PipeBarrier<PIPE_V>();
        Mul(y, y, x, count);
        if constexpr (isScaled) {
            PipeBarrier<PIPE_V>();
            Muls(y, y, T(scale), count);
        }
        yQueue.EnQue(y);
        xQueue.FreeTensor(x);
        gateQueue.FreeTensor(gate);
    }

    __aicore__ void CopyOut(const GlobalTensor<T>& target, uint32_t count)
    {
        LocalTensor<T> y = yQueue.DeQue<T>();
        DataCopyPad(target, y, DataCopyExtParams{1, uint32_t(count * sizeof(T)), 0, 0, 0});
        yQueue.FreeTensor(y);
    }

    TPipe pipe;
    TQue<TPosition::VECIN, 2> xQueue, gateQueue;
    TQue<TPosition::VECOUT, 2> yQueue;
    TBuf<TPosition::VECCALC> scratch;
    GlobalTensor<T> xGlobal, gateGlobal, yGlobal;
};

extern "C" __global__ __aicore__ void gated_silu(GM_ADDR x, GM_ADDR gate, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    GET_TILING_DATA(data, tiling);
    if (TILING_KEY_IS(1)) {
        GatedSilu<DTYPE_X, false>().Run(x, gate, y, data);
    } else if (TILING_KEY_IS(2)) {
        GatedSilu<DTYPE_X, true>().Run(x, gate, y, data);
    }
}

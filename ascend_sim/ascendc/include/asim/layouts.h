// The copies that convert between layouts.
#pragma once

namespace AscendC {

struct Nd2NzParams {
    uint16_t ndNum = 0, nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcNdMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;
    constexpr Nd2NzParams() {}
    constexpr Nd2NzParams(uint16_t matrices, uint16_t rows, uint32_t columns, uint64_t srcMatrix, uint64_t srcRow,
                          uint16_t dstColumn, uint16_t dstRow, uint32_t dstMatrix)
        : ndNum(matrices), nValue(rows), dValue(columns), srcNdMatrixStride(srcMatrix), srcDValue(srcRow),
          dstNzC0Stride(dstColumn), dstNzNStride(dstRow), dstNzMatrixStride(dstMatrix) {}
    ASIM_RECORD(Nd2NzParams, "kernel.Nd2NzParams", p.ndNum, p.nValue, p.dValue, p.srcNdMatrixStride, p.srcDValue,
                p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride)
};

struct Nz2NdParamsFull {
    uint16_t ndNum = 1, nValue = 0, dValue = 0, srcNdMatrixStride = 1, srcNStride = 0, dstDStride = 0, dstNdMatrixStride = 1;
    constexpr Nz2NdParamsFull() {}
    constexpr Nz2NdParamsFull(uint16_t matrices, uint16_t rows, uint16_t columns, uint16_t srcMatrix, uint16_t srcColumn,
                              uint16_t dstRow, uint16_t dstMatrix)
        : ndNum(matrices), nValue(rows), dValue(columns), srcNdMatrixStride(srcMatrix), srcNStride(srcColumn),
          dstDStride(dstRow), dstNdMatrixStride(dstMatrix) {}
    ASIM_RECORD(Nz2NdParamsFull, "kernel.Nz2NdParams", p.ndNum, p.nValue, p.dValue, p.srcNdMatrixStride, p.srcNStride,
                p.dstDStride, p.dstNdMatrixStride)
};

struct Dn2NzParams {
    uint16_t dnNum = 0, nValue = 0;
    uint32_t dValue = 0;
    uint64_t srcDnMatrixStride = 0, srcDValue = 0;
    uint16_t dstNzC0Stride = 0, dstNzNStride = 0;
    uint32_t dstNzMatrixStride = 0;
    constexpr Dn2NzParams() {}
    constexpr Dn2NzParams(uint16_t matrices, uint16_t rows, uint32_t columns, uint64_t srcMatrix, uint64_t srcColumn,
                          uint16_t dstColumn, uint16_t dstRow, uint32_t dstMatrix)
        : dnNum(matrices), nValue(rows), dValue(columns), srcDnMatrixStride(srcMatrix), srcDValue(srcColumn),
          dstNzC0Stride(dstColumn), dstNzNStride(dstRow), dstNzMatrixStride(dstMatrix) {}
    ASIM_RECORD(Dn2NzParams, "kernel.Dn2NzParams", p.dnNum, p.nValue, p.dValue, p.srcDnMatrixStride, p.srcDValue,
                p.dstNzC0Stride, p.dstNzNStride, p.dstNzMatrixStride)
};

#define ASIM_TO_FRACTALS(From, Params, twin)                                            \
    template <typename T, bool smallC0 = false>                                         \
    void DataCopy(ASIM_LOCAL(dst), const From<T>& src, const Params& params, ASIM_SITE) \
    { asim::issue(site, twin, dst, src, params, asim::keyword("small_c0"), smallC0); }
ASIM_TO_FRACTALS(GlobalTensor, Nd2NzParams, "kernel.data_copy_nd2nz")
ASIM_TO_FRACTALS(LocalTensor, Nd2NzParams, "kernel.data_copy_nd2nz")
ASIM_TO_FRACTALS(GlobalTensor, Dn2NzParams, "kernel.data_copy_dn2nz")

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, ASIM_LOCAL(src), const Nz2NdParamsFull& params, ASIM_SITE)
{
    asim::issue(site, "kernel.data_copy_nz2nd", dst, src, params);
}

struct SliceInfo {
    uint32_t startIndex = 0, endIndex = ONE_BLK_SIZE - 1, stride = 0, burstLen = 1, shapeValue = 0;
    constexpr SliceInfo() {}
    constexpr SliceInfo(uint32_t start, uint32_t end, uint32_t stride, uint32_t burst, uint32_t size = 0)
        : startIndex(start), endIndex(end), stride(stride), burstLen(burst), shapeValue(size) {}
    ASIM_RECORD(SliceInfo, "kernel.SliceInfo", p.startIndex, p.endIndex, p.stride, p.burstLen, p.shapeValue)
};

#define ASIM_SLICE_COPY(To, From)                                                                                     \
    template <typename T>                                                                                             \
    void DataCopy(const To<T>& dst, const From<T>& src, const SliceInfo* dstAxes, const SliceInfo* srcAxes,           \
                  uint32_t rank = 1, ASIM_SITE)                                                                       \
    {                                                                                                                 \
        if (rank > K_MAX_DIM) asim::refuse(site, "out-of-range", "a slice has at most 8 axes");                       \
        asim_value values[2 * K_MAX_DIM + 4] = {describe(dst), describe(src)}, *next = values + 2;                    \
        for (const SliceInfo* axes : {dstAxes, srcAxes}) {                                                            \
            *next++ = asim::list_of(rank);                                                                            \
            for (uint32_t axis = 0; axis < rank; ++axis) *next++ = describe(axes[axis]);                              \
        }                                                                                                             \
        asim::send(&asim_host_table::issue, site, "kernel.data_copy_slice", values, next - values);                   \
    }
ASIM_SLICE_COPY(LocalTensor, GlobalTensor) ASIM_SLICE_COPY(GlobalTensor, LocalTensor)

// NDDMA

struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xFFFF;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad, loopRpSize = unsetPad;
    bool ascOptimize = false;
};
inline constexpr NdDmaConfig kDefaultNdDmaConfig, kDefaultMultiCopyConfig;

template <uint8_t rank>
struct NdDmaLoopInfo {
    uint64_t loopSrcStride[rank] = {};
    uint32_t loopDstStride[rank] = {}, loopSize[rank] = {};
    uint8_t loopLpSize[rank] = {}, loopRpSize[rank] = {};
};

template <typename T, uint8_t rank>
struct NdDmaParams {
    NdDmaLoopInfo<rank> loopInfo;
    T constantValue;
};

using MultiCopyConfig = NdDmaConfig;
template <uint8_t rank> using MultiCopyLoopInfo = NdDmaLoopInfo<rank>;
template <typename T, uint8_t rank> using MultiCopyParams = NdDmaParams<T, rank>;

template <typename T, uint8_t rank, const NdDmaConfig& config = kDefaultNdDmaConfig>
void DataCopy(ASIM_LOCAL(dst), const GlobalTensor<T>& src, const NdDmaParams<T, rank>& params, ASIM_SITE)
{
    static_assert(rank <= 5, "an NDDMA copy has at most 5 axes");
    const NdDmaLoopInfo<rank>& loops = params.loopInfo;
    const auto padding = [](uint16_t common, uint8_t own) { return common == NdDmaConfig::unsetPad ? own : common; };
    asim_value values[rank + 4] = {describe(dst), describe(src), asim::list_of(rank)};
    for (int axis = 0; axis < rank; ++axis)
        values[3 + axis] = asim::record("kernel.NdDmaLoop", loops.loopSrcStride[axis], loops.loopDstStride[axis],
                                        loops.loopSize[axis], padding(config.loopLpSize, loops.loopLpSize[axis]),
                                        padding(config.loopRpSize, loops.loopRpSize[axis]));
    if (!config.isNearestValueMode) values[3 + rank] = asim::scalar<T>(params.constantValue);
    asim::send(&asim_host_table::issue, site, "kernel.data_copy_nd", values, rank + 4);
}

inline void NdDmaDci() {}  // it has no cache here

// Loop mode

ASIM_ENUM(DataCopyMVType, UB_TO_OUT, OUT_TO_UB)

struct LoopModeParams {
    uint32_t loop1Size = 0, loop2Size = 0;
    uint64_t loop1SrcStride = 0, loop1DstStride = 0, loop2SrcStride = 0, loop2DstStride = 0;
    constexpr LoopModeParams(uint32_t size1 = 0, uint32_t size2 = 0, uint64_t src1 = 0, uint64_t dst1 = 0,
                             uint64_t src2 = 0, uint64_t dst2 = 0)
        : loop1Size(size1), loop2Size(size2), loop1SrcStride(src1), loop1DstStride(dst1), loop2SrcStride(src2),
          loop2DstStride(dst2) {}
    ASIM_RECORD(LoopModeParams, "kernel.LoopModeParams", p.loop1Size, p.loop2Size, p.loop1SrcStride, p.loop1DstStride,
                p.loop2SrcStride, p.loop2DstStride)
};

inline void SetLoopModePara(const LoopModeParams& loops, DataCopyMVType way, ASIM_SITE)
{
    asim::issue(site, "kernel.set_loop_mode_para", loops, way);
}
inline void ResetLoopModePara(DataCopyMVType way, ASIM_SITE) { asim::issue(site, "kernel.reset_loop_mode_para", way); }

#define ASIM_FILL_GLOBAL(Name)                                                                     \
    template <typename T>                                                                          \
    void Name(const GlobalTensor<T>& dst, uint64_t count, asim::Exactly<T> value = T(0), ASIM_SITE) \
    { asim::ask(site, "kernel.init_global_memory", dst, count, asim::scalar<T>(value)); }
ASIM_FILL_GLOBAL(InitGlobalMemory) ASIM_FILL_GLOBAL(InitOutput) ASIM_FILL_GLOBAL(Fill)

}  // namespace AscendC

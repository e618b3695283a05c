// The ways out of L0C: Fixpipe, and the forms of DataCopy that do its work.
#pragma once

enum QuantMode_t {
    NoQuant, F322F16, VQF322HIF8_PRE, QF322HIF8_PRE, VQF322HIF8_PRE_HYBRID, QF322HIF8_PRE_HYBRID, VREQ8 = 8, REQ8,
    VDEQF16, DEQF16, VQF322FP8_PRE, QF322FP8_PRE, VQF322F32_PRE, QF322F32_PRE, F322BF16, VQF322B8_PRE = 23, QF322B8_PRE,
    VQF322F16_PRE = 31, QF322F16_PRE, VQF322BF16_PRE, QF322BF16_PRE, VQS322BF16_PRE, QS322BF16_PRE
};
enum pad_t { PAD_NONE, PAD_MODE1, PAD_MODE2, PAD_MODE3, PAD_MODE4, PAD_MODE5, PAD_MODE6, PAD_MODE7, PAD_MODE8 };

namespace asim {
constexpr uint64_t UNSET_SCALE = ~0ULL;  // the vendor's structs leave it uninitialised
}

namespace AscendC {

ASIM_ENUM(CO2Layout, NZ, ROW_MAJOR, COLUMN_MAJOR)
enum class ReluMode { NO_RELU, NORMAL_RELU, SCALAR_RELU, VECTOR_RELU };
enum class ClipReluMode { NOCLIP_RELU, CLIP_RELU };

struct FixpipeConfig {
    CO2Layout format;
    bool isToUB;
    constexpr FixpipeConfig(CO2Layout format, bool isToUB = false, bool = false) : format(format), isToUB(isToUB) {}
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR};
inline constexpr FixpipeConfig CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};

struct FixpipeParamsV220 {
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = asim::UNSET_SCALE;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    bool reluEn = false;
    uint8_t unitFlag = 0;
    bool isChannelSplit = false;
    constexpr FixpipeParamsV220() {}
    constexpr FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t src, uint32_t dst, bool relu)
        : nSize(n), mSize(m), srcStride(src), dstStride(dst), reluEn(relu) {}
    constexpr FixpipeParamsV220(uint16_t n, uint16_t m, uint16_t src, uint32_t dst, bool relu, QuantMode_t mode,
                                int64_t scale, uint16_t matrices, uint16_t srcMatrix, uint16_t dstMatrix,
                                uint8_t unitFlag, bool splits = false)
        : nSize(n), mSize(m), srcStride(src), dstStride(dst), quantPre(mode), deqScalar(scale), ndNum(matrices),
          srcNdStride(srcMatrix), dstNdStride(dstMatrix), reluEn(relu), unitFlag(unitFlag), isChannelSplit(splits) {}
};
using FixpipeParamsM300 = FixpipeParamsV220;
using FixpipeParamsM310 = FixpipeParamsV220;

struct Nz2NdParams {
    uint16_t ndNum = 1, srcNdStride = 0;
    uint32_t dstNdStride = 0;
    bool nz2ndEn = false;  // these two are for the deprecated FixpipeParams
    uint16_t originalNSize = 0;
    constexpr Nz2NdParams() {}
    constexpr Nz2NdParams(bool toRows, uint16_t matrices, uint16_t src, uint16_t dst, uint16_t columns)
        : ndNum(matrices), srcNdStride(src), dstNdStride(dst), nz2ndEn(toRows), originalNSize(columns) {}
    constexpr Nz2NdParams(uint16_t matrices, uint16_t src, uint32_t dst) : ndNum(matrices), srcNdStride(src), dstNdStride(dst) {}
};

struct Nz2DnParams {
    uint16_t dnNum = 1, srcNzMatrixStride = 0;
    uint32_t dstDnMatrixStride = 0;
    uint16_t srcNzC0Stride = 0;
    constexpr Nz2DnParams() {}
    constexpr Nz2DnParams(uint16_t matrices, uint16_t src, uint32_t dst, uint16_t rowStride)
        : dnNum(matrices), srcNzMatrixStride(src), dstDnMatrixStride(dst), srcNzC0Stride(rowStride) {}
};

template <CO2Layout format>
struct TransformParams {
    using PARAMS = std::conditional_t<format == CO2Layout::NZ, uint8_t,
                                      std::conditional_t<format == CO2Layout::ROW_MAJOR, Nz2NdParams, Nz2DnParams>>;
};

template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsArch3510 {
    ReluMode preReluMode = ReluMode::NO_RELU;
    ClipReluMode preClipReluMode = ClipReluMode::NOCLIP_RELU;
    uint64_t reluScalar = 0, vectorRelu = 0;
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = asim::UNSET_SCALE;
    bool reluEn = false;
    uint8_t unitFlag = 0, dualDstCtl = 0;
    bool subBlockId = false;
    typename TransformParams<format>::PARAMS params{};
    bool isChannelSplit = false;
    constexpr FixpipeParamsArch3510() {}
    constexpr FixpipeParamsArch3510(uint16_t n, uint16_t m, uint16_t src, uint32_t dst)
        : nSize(n), mSize(m), srcStride(src), dstStride(dst) {}
};

template <CO2Layout format = CO2Layout::ROW_MAJOR>
struct FixpipeParamsC310 : FixpipeParamsArch3510<format> { using FixpipeParamsArch3510<format>::FixpipeParamsArch3510; };

}  // namespace AscendC

namespace asim {

#define ASIM_FIXPIPE_FIELDS(Params)                                                                               \
    "own.fixpipe", dst, accumulator(src, site), config.format, config.isToUB, scales, rest_as("kernel." #Params), \
        p.nSize, p.mSize, p.srcStride, p.dstStride, p.reluEn, p.quantPre, p.deqScalar

template <typename Dst, typename Src, typename Scales>
void fixpipe(const Site& site, const Dst& dst, const Src& src, const Scales& scales, AscendC::FixpipeConfig config,
             const AscendC::FixpipeParamsV220& p)
{
    issue(site, ASIM_FIXPIPE_FIELDS(FixpipeParamsV220), p.ndNum, p.srcNdStride, p.dstNdStride, p.unitFlag, p.isChannelSplit);
}

template <typename Dst, typename Src, typename Scales, AscendC::CO2Layout format>
void fixpipe(const Site& site, const Dst& dst, const Src& src, const Scales& scales, AscendC::FixpipeConfig config,
             const AscendC::FixpipeParamsArch3510<format>& p)
{
    AscendC::Nz2DnParams each{1, 0, 0, 1};
    if constexpr (format == AscendC::CO2Layout::COLUMN_MAJOR) each = p.params;
    if constexpr (format == AscendC::CO2Layout::ROW_MAJOR) each = {p.params.ndNum, p.params.srcNdStride, p.params.dstNdStride, 1};
    issue(site, ASIM_FIXPIPE_FIELDS(FixpipeParamsArch3510), each.dnNum, each.srcNzMatrixStride, each.dstDnMatrixStride,
          p.unitFlag, p.isChannelSplit, p.dualDstCtl, p.subBlockId, each.srcNzC0Stride, p.preReluMode, p.reluScalar,
          p.preClipReluMode);
}

}  // namespace asim

namespace AscendC {

#define ASIM_FIXPIPE(To, ...)                                                                                    \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR>                               \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const __VA_ARGS__& params, ASIM_SITE)              \
    { asim::fixpipe(site, dst, src, nullptr, config, params); }                                                  \
    template <typename T, typename U, const FixpipeConfig& config = CFG_ROW_MAJOR, typename = uint64_t>          \
    void Fixpipe(const To<T>& dst, const LocalTensor<U>& src, const LocalTensor<uint64_t>& scales,               \
                 const __VA_ARGS__& params, ASIM_SITE)                                                           \
    { asim::fixpipe(site, dst, src, scales, config, params); }
ASIM_FIXPIPE(GlobalTensor, FixpipeParamsV220) ASIM_FIXPIPE(GlobalTensor, FixpipeParamsArch3510<config.format>)
ASIM_FIXPIPE(LocalTensor, FixpipeParamsV220) ASIM_FIXPIPE(LocalTensor, FixpipeParamsArch3510<config.format>)

// The same instruction, with its registers set by hand

struct DataCopyCO12DstParams {
    uint8_t sid = 0;
    uint16_t nSize = 0, mSize = 0;
    uint32_t dstStride = 0;
    uint16_t srcStride = 0;
    uint8_t unitFlag = 0, clipReluPre = 0, eltWiseOp = 0;
    QuantMode_t quantPre = NoQuant;
    uint8_t reluPre = 0;
    bool channelSplit = false, nz2ndEn = false;
    constexpr DataCopyCO12DstParams() {}
    constexpr DataCopyCO12DstParams(uint16_t n, uint16_t m, uint32_t dst, uint16_t src, QuantMode_t mode, uint8_t relu,
                                    bool splits, bool toRows)
        : nSize(n), mSize(m), dstStride(dst), srcStride(src), quantPre(mode), reluPre(relu), channelSplit(splits),
          nz2ndEn(toRows) {}
};

#define ASIM_RESULT_COPY(To)                                                                                      \
    template <typename T, typename U>                                                                             \
    void DataCopy(const To<T>& dst, const LocalTensor<U>& src, const DataCopyCO12DstParams& p, ASIM_SITE)         \
    {                                                                                                             \
        asim::issue(site, "kernel.data_copy", dst, src, asim::rest_as("kernel.DataCopyCO12DstParams"), p.nSize,   \
                    p.mSize, p.dstStride, p.srcStride, p.quantPre, p.reluPre, p.channelSplit, p.nz2ndEn,          \
                    p.unitFlag, p.clipReluPre, p.eltWiseOp);                                                      \
    }
ASIM_RESULT_COPY(GlobalTensor) ASIM_RESULT_COPY(LocalTensor)

inline void SetFixpipeNz2ndFlag(uint16_t matrices, uint16_t srcStride, uint32_t dstStride, ASIM_SITE)
{
    asim::issue(site, "kernel.set_fixpipe_nz2nd_flag", matrices, srcStride, dstStride);
}
inline void SetFixpipePreQuantFlag(uint64_t scale, ASIM_SITE) { asim::issue(site, "kernel.set_fixpipe_pre_quant_flag", scale); }
inline void SetFixPipeClipRelu(uint64_t limit, ASIM_SITE) { asim::issue(site, "kernel.set_fix_pipe_clip_relu", limit); }

template <typename T>
void SetFixPipeConfig(ASIM_LOCAL(relu), ASIM_LOCAL(scales), bool clearsUnitFlags = false, ASIM_SITE)
{
    asim::issue(site, "kernel.set_fix_pipe_config", scales, clearsUnitFlags, relu);
}
template <typename T, bool isRelu = false>
void SetFixPipeConfig(ASIM_LOCAL(table), bool clearsUnitFlags = false, ASIM_SITE)
{
    if constexpr (isRelu) asim::issue(site, "kernel.set_fix_pipe_config", nullptr, clearsUnitFlags, table);
    else asim::issue(site, "kernel.set_fix_pipe_config", table, clearsUnitFlags);
}
template <typename T>
void SetFixPipeAddr(ASIM_LOCAL(addend), uint16_t stride, ASIM_SITE) { asim::issue(site, "kernel.set_fix_pipe_addr", addend, stride); }

// Chips with no Fixpipe drain L0C into UB

enum class BlockMode : uint8_t {
    BLOCK_MODE_NORMAL, BLOCK_MODE_MATRIX, BLOCK_MODE_VECTOR, BLOCK_MODE_SMALL_CHANNEL, BLOCK_MODE_DEPTHWISE
};
enum class DeqScale : uint8_t { DEQ_NONE, DEQ, VDEQ, DEQ8, VDEQ8, DEQ16, VDEQ16 };

struct DataCopyEnhancedParams {
    BlockMode blockMode = BlockMode::BLOCK_MODE_NORMAL;
    DeqScale deqScale = DeqScale::DEQ_NONE;
    uint64_t deqValue = 0;
    uint8_t sidStoreMode = 0;
    bool isRelu = false;
    pad_t padMode = PAD_NONE;
    uint64_t padValue = 0, deqTensorAddr = 0;
    constexpr DataCopyEnhancedParams() {}
    constexpr DataCopyEnhancedParams(BlockMode blocks, DeqScale mode, uint64_t scale, uint8_t half, bool relu,
                                     pad_t padding, uint64_t value)
        : blockMode(blocks), deqScale(mode), deqValue(scale), sidStoreMode(half), isRelu(relu), padMode(padding),
          padValue(value) {}
};

#define ASIM_ENHANCED_COPY(To, From)                                                                                  \
    template <typename T, typename U = T>                                                                             \
    void DataCopy(const To<T>& dst, const From<U>& src, const DataCopyParams& bursts, const DataCopyEnhancedParams& p, \
                  ASIM_SITE)                                                                                          \
    {                                                                                                                 \
        if (p.padMode != PAD_NONE) asim::refuse(site, "unsupported", "DataCopy's padMode is not supported");          \
        asim::issue(site, "kernel.data_copy_enhanced", dst, src, bursts,                                              \
                    asim::record("kernel.DataCopyEnhancedParams", p.blockMode, p.deqScale, p.deqValue,                \
                                 p.sidStoreMode, p.isRelu, asim::device_address(p.deqTensorAddr, true, site)));             \
    }
ASIM_ENHANCED_COPY(LocalTensor, LocalTensor) ASIM_ENHANCED_COPY(LocalTensor, GlobalTensor)
ASIM_ENHANCED_COPY(GlobalTensor, LocalTensor)

}  // namespace AscendC

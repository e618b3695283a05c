// Fills L1, and loads L0A and L0B from it. Each struct's fields have the vendor's widths, so values narrow as on a card.
#pragma once

namespace AscendC {

// An L0 tensor of these types has MX scales beside it.
struct mx_fp8_e4m3_t { uint8_t bits; };
struct mx_fp8_e5m2_t { uint8_t bits; };

}  // namespace AscendC

namespace asim {
template <> inline constexpr int code_of<AscendC::mx_fp8_e4m3_t> = code_of<fp8_e4m3fn_t>;
template <> inline constexpr int code_of<AscendC::mx_fp8_e5m2_t> = code_of<fp8_e5m2_t>;

// A number, or the byte of a type that has no arithmetic.
template <typename T> using PadValue = std::conditional_t<is_number<T>, T, uint8_t>;
}  // namespace asim

namespace AscendC {

constexpr uint8_t PAD_SIZE = 4;

template <typename T>
struct InitConstValueParams {
    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = T(0);
    constexpr InitConstValueParams() {}
    constexpr InitConstValueParams(uint16_t repeats, T value) : repeatTimes(repeats), initValue(value) {}
    constexpr InitConstValueParams(uint16_t repeats, uint16_t blocks, uint16_t gap, T value)
        : repeatTimes(repeats), blockNum(blocks), dstGap(gap), initValue(value) {}
};

template <typename T, typename U = T>
void Fill(ASIM_LOCAL(dst), const InitConstValueParams<U>& p, ASIM_SITE)
{
    static_assert(std::is_same_v<T, U>, "InitConstValueParams must have the tensor's type");
    asim::issue(site, "kernel.fill", dst, asim::rest_as("kernel.InitConstValueParams"), p.repeatTimes, p.blockNum,
                p.dstGap, asim::constant(p.initValue));
}
template <typename T, typename U = T>
void InitConstValue(ASIM_LOCAL(dst), const InitConstValueParams<U>& params, ASIM_SITE) { Fill(dst, params, site); }

// Whole fractals

struct LoadData2DParams {
    uint16_t startIndex = 0, dstGap = 0, srcStride = 0;
    bool ifTranspose = false;
    uint8_t repeatTimes = 0, sid = 0, addrMode = 0;
    constexpr LoadData2DParams() {}
    constexpr LoadData2DParams(uint16_t start, uint8_t repeats, uint16_t stride, uint8_t sid, uint16_t gap,
                               bool transposes, uint8_t mode)
        : startIndex(start), dstGap(gap), srcStride(stride), ifTranspose(transposes), repeatTimes(repeats), sid(sid),
          addrMode(mode) {}
    ASIM_RECORD(LoadData2DParams, "kernel.LoadData2DParams", p.startIndex, p.repeatTimes, p.srcStride, p.sid, p.dstGap,
                p.ifTranspose, p.addrMode)
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2DParamsV2 {
    uint32_t mStartPosition = 0, kStartPosition = 0;
    uint16_t mStep = 0, kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;
    constexpr LoadData2DParamsV2() {}
    constexpr LoadData2DParamsV2(uint32_t mStart, uint32_t kStart, uint16_t m, uint16_t k, int32_t src, uint16_t dst,
                                 bool transposes, uint8_t sid)
        : mStartPosition(mStart), kStartPosition(kStart), mStep(m), kStep(k), srcStride(src), dstStride(dst),
          ifTranspose(transposes), sid(sid) {}
    ASIM_RECORD(LoadData2DParamsV2, "kernel.LoadData2DParamsV2", p.mStartPosition, p.kStartPosition, p.mStep, p.kStep,
                p.srcStride, p.dstStride, p.ifTranspose, p.sid)
};

struct LoadData2DMxParams {
    uint16_t xStartPosition = 0, yStartPosition = 0;
    uint8_t xStep = 0, yStep = 0;
    uint16_t srcStride = 0, dstStride = 0;
    constexpr LoadData2DMxParams() {}
    constexpr LoadData2DMxParams(uint16_t xStart, uint16_t yStart, uint8_t x, uint8_t y, uint16_t src, uint16_t dst)
        : xStartPosition(xStart), yStartPosition(yStart), xStep(x), yStep(y), srcStride(src), dstStride(dst) {}
    ASIM_RECORD(LoadData2DMxParams, "kernel.LoadData2DMxParams", p.xStartPosition, p.yStartPosition, p.xStep, p.yStep,
                p.srcStride, p.dstStride)
};

struct LoadData2dTransposeParams {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t addrMode = 0;
    constexpr LoadData2dTransposeParams() {}
    constexpr LoadData2dTransposeParams(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap,
                                        uint16_t fractalGap, uint8_t mode = 0)
        : startIndex(start), repeatTimes(repeats), srcStride(stride), dstGap(gap), dstFracGap(fractalGap), addrMode(mode) {}
    ASIM_RECORD(LoadData2dTransposeParams, "kernel.LoadData2dTransposeParams", p.startIndex, p.repeatTimes, p.srcStride,
                p.dstGap, p.dstFracGap, p.addrMode)
};

struct LoadData2dTransposeParamsV2 {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0, srcFracGap = 0;
    uint8_t addrMode = 0;
    constexpr LoadData2dTransposeParamsV2() {}
    constexpr LoadData2dTransposeParamsV2(uint16_t start, uint8_t repeats, uint16_t stride, uint16_t gap,
                                          uint16_t dstFractalGap, uint16_t srcFractalGap, uint8_t mode = 0)
        : startIndex(start), repeatTimes(repeats), srcStride(stride), dstGap(gap), dstFracGap(dstFractalGap),
          srcFracGap(srcFractalGap), addrMode(mode) {}
    ASIM_RECORD(LoadData2dTransposeParamsV2, "kernel.LoadData2dTransposeParamsV2", p.startIndex, p.repeatTimes,
                p.srcStride, p.dstGap, p.dstFracGap, p.srcFracGap, p.addrMode)
};

#define ASIM_CUBE_LOAD(Name, twin, From, Params) \
    template <typename T>                        \
    void Name(ASIM_LOCAL(dst), const From<T>& src, const Params& params, ASIM_SITE) { asim::issue(site, twin, dst, src, params); }
ASIM_CUBE_LOAD(LoadData, "kernel.load_data", LocalTensor, LoadData2DParams)
ASIM_CUBE_LOAD(LoadData, "kernel.load_data", GlobalTensor, LoadData2DParams)
ASIM_CUBE_LOAD(LoadData, "kernel.load_data", LocalTensor, LoadData2DParamsV2)
ASIM_CUBE_LOAD(LoadData, "kernel.load_data", GlobalTensor, LoadData2DParamsV2)
ASIM_CUBE_LOAD(LoadDataWithTranspose, "kernel.load_data_with_transpose", LocalTensor, LoadData2dTransposeParams)
ASIM_CUBE_LOAD(LoadDataWithTranspose, "kernel.load_data_with_transpose", LocalTensor, LoadData2dTransposeParamsV2)

template <typename T, typename U = T>
void LoadData(const LocalTensor<U>& dst, ASIM_LOCAL(src), const LocalTensor<fp8_e8m0_t>& scales,
              const LoadData2DParamsV2& params, const LoadData2DMxParams& scaleParams, ASIM_SITE)
{
    asim::issue(site, "kernel.load_data_mx", dst, src, scales, params, scaleParams);
}

template <typename T = int8_t, typename U = uint8_t>
void LoadDataWithSparse(ASIM_LOCAL(dst), ASIM_LOCAL(src), const LocalTensor<U>& indices, const LoadData2DParams& params,
                        ASIM_SITE)
{
    asim::issue(site, "kernel.load_data_with_sparse", dst, src, indices, params);
}

// Windows of an image

struct IsResetLoad3dConfig {
    bool isSetFMatrix, isSetPadding;
    constexpr IsResetLoad3dConfig(bool setsImage, bool setsPadding) : isSetFMatrix(setsImage), isSetPadding(setsPadding) {}
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG{true, true};  // so spelt by the vendor

template <typename T>
struct LoadData3DParamsV1 {
    uint8_t padList[PAD_SIZE] = {};
    uint16_t l1H = 0, l1W = 0, c1Index = 0;
    uint8_t fetchFilterW = 0, fetchFilterH = 0;
    int16_t leftTopW = 0, leftTopH = 0;
    uint8_t strideW = 0, strideH = 0, filterW = 0, filterH = 0, dilationFilterW = 0, dilationFilterH = 0;
    uint8_t jumpStride = 0, repeatMode = 0, repeatTime = 0, cSize = 0;
    asim::PadValue<T> padValue = 0;
    constexpr LoadData3DParamsV1() {}
    constexpr LoadData3DParamsV1(const uint8_t* pads, uint16_t height, uint16_t width, uint16_t c1, uint8_t tapW,
                                 uint8_t tapH, int16_t left, int16_t top, uint8_t strideW, uint8_t strideH,
                                 uint8_t filterW, uint8_t filterH, uint8_t dilationW, uint8_t dilationH, uint8_t jump,
                                 uint8_t mode, uint8_t repeats, uint8_t cSize, asim::PadValue<T> value)
        : padList{pads[0], pads[1], pads[2], pads[3]}, l1H(height), l1W(width), c1Index(c1), fetchFilterW(tapW),
          fetchFilterH(tapH), leftTopW(left), leftTopH(top), strideW(strideW), strideH(strideH), filterW(filterW),
          filterH(filterH), dilationFilterW(dilationW), dilationFilterH(dilationH), jumpStride(jump), repeatMode(mode),
          repeatTime(repeats), cSize(cSize), padValue(value) {}
};

template <typename T>
struct LoadData3DParamsV2 {
    uint8_t padList[PAD_SIZE] = {};
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    asim::PadValue<T> padValue = 0;
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    constexpr LoadData3DParamsV2() {}
    constexpr LoadData3DParamsV2(const uint8_t* pads, uint16_t height, uint16_t width, uint16_t channels, uint16_t k,
                                 uint16_t m, uint16_t kStart, uint16_t mStart, uint8_t strideW, uint8_t strideH,
                                 uint8_t filterW, uint8_t filterH, uint8_t dilationW, uint8_t dilationH, bool transposes,
                                 bool smallK, asim::PadValue<T> value, bool isWide = false, bool isTall = false,
                                 bool usesRight = false)
        : padList{pads[0], pads[1], pads[2], pads[3]}, l1H(height), l1W(width), channelSize(channels), kExtension(k),
          mExtension(m), kStartPt(kStart), mStartPt(mStart), strideW(strideW), strideH(strideH), filterW(filterW),
          filterH(filterH), dilationFilterW(dilationW), dilationFilterH(dilationH), enTranspose(transposes),
          enSmallK(smallK), padValue(value), filterSizeW(isWide), filterSizeH(isTall), fMatrixCtrl(usesRight) {}
};

struct LoadData3DParamsV2Pro {
    uint16_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x0101'0101'0101;
    constexpr LoadData3DParamsV2Pro() {}
    constexpr LoadData3DParamsV2Pro(uint16_t channels, bool transposes, bool smallK, bool isWide, bool isTall,
                                    bool usesRight, uint64_t window, uint64_t filter)
        : channelSize(channels), enTranspose(transposes), enSmallK(smallK), filterSizeW(isWide), filterSizeH(isTall),
          fMatrixCtrl(usesRight), extConfig(window), filterConfig(filter) {}
    ASIM_RECORD(LoadData3DParamsV2Pro, "kernel.LoadData3DParamsV2Pro", p.channelSize, p.enTranspose, p.enSmallK,
                p.filterSizeW, p.filterSizeH, p.fMatrixCtrl, p.extConfig, p.filterConfig)
};
ASIM_CUBE_LOAD(LoadData, "kernel.load_data", LocalTensor, LoadData3DParamsV2Pro)

#define ASIM_PADS(pads) asim::record(nullptr, pads[0], pads[1], pads[2], pads[3])
#define ASIM_WINDOW_LOAD(Name, twin, Params, ...)                                                                 \
    template <typename T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, typename U = T>     \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), const Params<U>& p, ASIM_SITE)                                    \
    {                                                                                                             \
        static_assert(std::is_same_v<T, U>, #Params " must have the tensors' type");                              \
        asim::issue(site, twin, dst, src, asim::keyword("set_fmatrix"), config.isSetFMatrix,                      \
                    asim::keyword("set_padding"), config.isSetPadding, asim::rest_as("kernel." #Params),          \
                    ASIM_PADS(p.padList), p.l1H, p.l1W, __VA_ARGS__);                                             \
    }
#define ASIM_FILTER p.strideW, p.strideH, p.filterW, p.filterH, p.dilationFilterW, p.dilationFilterH
#define ASIM_WINDOW_V2                                                                                     \
    p.channelSize, p.kExtension, p.mExtension, p.kStartPt, p.mStartPt, ASIM_FILTER, p.enTranspose, p.enSmallK, \
        asim::constant(p.padValue), p.filterSizeW, p.filterSizeH, p.fMatrixCtrl
ASIM_WINDOW_LOAD(LoadData, "kernel.load_data", LoadData3DParamsV1, p.c1Index, p.fetchFilterW, p.fetchFilterH, p.leftTopW,
                 p.leftTopH, ASIM_FILTER, p.jumpStride, p.repeatMode, p.repeatTime, p.cSize, asim::constant(p.padValue))
ASIM_WINDOW_LOAD(LoadData, "kernel.load_data", LoadData3DParamsV2, ASIM_WINDOW_V2)
ASIM_WINDOW_LOAD(LoadDataWithStride, "kernel.load_data_with_stride", LoadData3DParamsV2, ASIM_WINDOW_V2)

// The registers that these loads read

ASIM_ENUM(FmatrixMode, FMATRIX_LEFT, FMATRIX_RIGHT)

inline void SetFmatrix(uint16_t height, uint16_t width, const uint8_t* pads, FmatrixMode mode, ASIM_SITE)
{
    asim::issue(site, "kernel.set_fmatrix", height, width, ASIM_PADS(pads), mode);
}

template <typename T>
void SetLoadDataPaddingValue(T value, ASIM_SITE)
{
    asim::issue(site, "kernel.set_load_data_padding_value", asim::constant(value), asim::type<T>());
}

// The older names of those two.
inline void Load3DSetFMatrixCal(uint16_t height, uint16_t width, const uint8_t* pads, ASIM_SITE)
{
    SetFmatrix(height, width, pads, FmatrixMode::FMATRIX_LEFT, site);
}
template <typename T> void Load3DSetPaddingCal(T value, ASIM_SITE) { SetLoadDataPaddingValue(value, site); }

inline void SetLoadDataBoundary(uint32_t bytes, ASIM_SITE) { asim::issue(site, "kernel.set_load_data_boundary", bytes); }

struct LoadDataRepeatParam {
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0, reserved = 0;
    constexpr LoadDataRepeatParam() {}
    constexpr LoadDataRepeatParam(uint16_t stride, uint8_t repeats, uint8_t mode)
        : repeatStride(stride), repeatTime(repeats), repeatMode(mode) {}
    ASIM_RECORD(LoadDataRepeatParam, "kernel.LoadDataRepeatParam", p.repeatStride, p.repeatTime, p.repeatMode)
};

struct LoadDataRepeatParamWithStride {
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;
    uint16_t dstStride = 0;
    constexpr LoadDataRepeatParamWithStride() {}
    constexpr LoadDataRepeatParamWithStride(uint16_t stride, uint8_t repeats, uint8_t mode, uint16_t dstStride)
        : repeatStride(stride), repeatTime(repeats), repeatMode(mode), dstStride(dstStride) {}
    ASIM_RECORD(LoadDataRepeatParamWithStride, "kernel.LoadDataRepeatParam", p.repeatStride, p.repeatTime, p.repeatMode,
                p.dstStride)
};

inline void SetLoadDataRepeat(const LoadDataRepeatParam& params, ASIM_SITE)
{
    asim::issue(site, "kernel.set_load_data_repeat", params);
}
inline void SetLoadDataRepeatWithStride(const LoadDataRepeatParamWithStride& params, ASIM_SITE)
{
    asim::issue(site, "kernel.set_load_data_repeat", params);
}

}  // namespace AscendC

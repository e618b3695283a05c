// The library's softmax calls. They take their shape from the SoftMaxShapeInfo or the source, and ignore the tiling.
#pragma once

#include "asim/library/common.h"

namespace AscendC {

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

struct SoftMaxShapeInfo { uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0; };
struct SoftMaxParams {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0, loopCnt = 1, splitMeanCnt = 8;
    float alpha = 0.9375;
};

}  // namespace AscendC

namespace asim {

template <typename T, typename Tiling>
asim_value softmax_shape(const AscendC::LocalTensor<T>& src, const Tiling& tiling, AscendC::SoftMaxShapeInfo shape,
                         const AscendC::SoftmaxConfig& config = {})
{
    const AscendC::ShapeInfo own = src.GetShapeInfo();
    if ((!shape.srcM || !shape.srcK) && own.shapeDim && own.originalShapeDim) {
        shape = {1, own.shape[own.shapeDim - 1], 1, own.originalShape[own.originalShapeDim - 1]};
        for (int axis = 0; axis + 1 < own.shapeDim; ++axis) shape.srcM *= own.shape[axis];
        for (int axis = 0; axis + 1 < own.originalShapeDim; ++axis) shape.oriSrcM *= own.originalShape[axis];
    } else if (!shape.srcK) {
        shape = {tiling.srcM, tiling.srcK};
    }
    if (config.oriSrcM && config.oriSrcK) shape.oriSrcK = config.oriSrcK;
    return record(nullptr, shape.srcM, shape.srcK, shape.oriSrcM, shape.oriSrcK);
}

}  // namespace asim

namespace AscendC {

// The options isBasicBlock and isReuseSource do not change the results.
#define ASIM_OPTIONS bool isReuseSource = false, bool isBasicBlock = false
#define ASIM_LAYOUT bool isDataFormatNZ = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG
#define ASIM_SHAPE const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}
#define ASIM_NZ asim::keyword("is_nz"), isDataFormatNZ
#define ASIM_IF_UPDATE(name, tensor) asim::keyword(name), asim::only_if(isUpdate, tensor)
#define ASIM_EARLIER ASIM_IF_UPDATE("scales", scales), ASIM_IF_UPDATE("in_sums", inSums), ASIM_IF_UPDATE("in_maxima", inMaxima)

ASIM_WITH_SCRATCH(
    (typename T, ASIM_OPTIONS, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG), SoftMax,
    (const LocalTensor<T>& dst, const LocalTensor<T>& src), (ASIM_SHAPE),
    "softmax", dst, src, asim::softmax_shape(src, tiling, shape, config))

// The statistics have the type of the source, or are float.
ASIM_WITH_SCRATCH(
    (typename T, ASIM_OPTIONS, ASIM_LAYOUT, typename S), SoftMax,
    (const LocalTensor<T>& dst, const LocalTensor<S>& sums, const LocalTensor<S>& maxima, const LocalTensor<T>& src),
    (ASIM_SHAPE), "softmax", dst, src, asim::softmax_shape(src, tiling, shape, config), asim::keyword("sums"), sums,
    asim::keyword("maxima"), maxima, ASIM_NZ)

ASIM_WITH_SCRATCH(
    (typename T, ASIM_OPTIONS, ASIM_LAYOUT, typename S), SimpleSoftMax,
    (const LocalTensor<T>& dst, const LocalTensor<S>& sums, const LocalTensor<S>& maxima, const LocalTensor<T>& src),
    (ASIM_SHAPE), "simple_softmax", dst, sums, maxima, src, asim::softmax_shape(src, tiling, shape, config), ASIM_NZ)

ASIM_WITH_SCRATCH(
    (typename T, bool isReuseSource = false, bool isDataFormatNZ = false), LogSoftMax,
    (const LocalTensor<T>& dst, const LocalTensor<T>& sums, const LocalTensor<T>& maxima, const LocalTensor<T>& src),
    (const LogSoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}), "log_softmax", dst, src,
    asim::softmax_shape(src, tiling, shape), asim::keyword("sums"), sums, asim::keyword("maxima"), maxima, ASIM_NZ)

#define ASIM_RUNNING const LocalTensor<S>& sums, const LocalTensor<S>& maxima, const LocalTensor<T>& src, \
                     const LocalTensor<T>& scales, const LocalTensor<S>& inSums, const LocalTensor<S>& inMaxima
ASIM_WITH_SCRATCH(
    (typename T, ASIM_OPTIONS, typename S), SoftmaxFlash, (const LocalTensor<T>& dst, ASIM_RUNNING),
    (const SoftMaxTiling& tiling, bool isUpdate = false, const SoftMaxShapeInfo& shape = {}), "softmax_flash", dst, sums,
    maxima, src, asim::softmax_shape(src, tiling, shape), ASIM_EARLIER)

#define ASIM_V2 "softmax_flash_v2", dst, sums, maxima, src, asim::softmax_shape(src, tiling, shape, config), ASIM_EARLIER, \
                ASIM_NZ, asim::keyword("without_brc"), config.mode != SoftmaxMode::SOFTMAX_NORMAL
ASIM_WITH_SCRATCH((typename T, bool isUpdate = false, ASIM_OPTIONS, ASIM_LAYOUT, typename S), SoftmaxFlashV2,
                  (const LocalTensor<T>& dst, ASIM_RUNNING), (ASIM_SHAPE), ASIM_V2)
ASIM_WITH_SCRATCH((typename T, bool isUpdate = false, ASIM_OPTIONS, ASIM_LAYOUT, typename S), SoftmaxFlashV2,
                  (const LocalTensor<T>& dst, const LocalTensor<S>& ownMaxima, ASIM_RUNNING), (ASIM_SHAPE), ASIM_V2,
                  ASIM_IF_UPDATE("own_maxima", ownMaxima))

ASIM_WITH_SCRATCH(
    (typename T, typename S, bool isUpdate = false, ASIM_OPTIONS, ASIM_LAYOUT), SoftmaxFlashV3,
    (const LocalTensor<T>& dst, const LocalTensor<S>& means, const LocalTensor<S>& sums, const LocalTensor<S>& maxima,
     const LocalTensor<T>& src, const LocalTensor<T>& scales, const LocalTensor<S>& inMeans, const LocalTensor<S>& inSums,
     const LocalTensor<S>& inMaxima),
    (const SoftMaxTiling& tiling, const SoftMaxParams& p), "softmax_flash_v3", dst, means, sums, maxima, src,
    asim::softmax_shape(src, tiling, {p.srcM, p.srcK, p.oriSrcM, p.oriSrcK}), ASIM_EARLIER,
    ASIM_IF_UPDATE("in_means", inMeans), asim::keyword("loop_count"), isUpdate ? p.loopCnt : 1, asim::keyword("alpha"),
    asim::number(p.alpha), asim::keyword("split_mean_count"), p.splitMeanCnt)

#define ASIM_GRADIENT (const LocalTensor<T>& dst, const LocalTensor<T>& grad, const LocalTensor<T>& src)
ASIM_WITH_SCRATCH((typename T, bool isReuseSource = false, bool isDataFormatNZ = false), SoftmaxGrad, ASIM_GRADIENT,
                  (const SoftMaxTiling& tiling, bool isFront = false, const SoftMaxShapeInfo& shape = {}), "softmax_grad",
                  dst, grad, src, asim::softmax_shape(src, tiling, shape), ASIM_NZ, asim::keyword("is_front"), isFront)
ASIM_WITH_SCRATCH((typename T, bool isBasicBlock = false, bool isDataFormatNZ = false), SoftmaxGradFront, ASIM_GRADIENT,
                  (ASIM_SHAPE), "softmax_grad_front", dst, grad, src, asim::softmax_shape(src, tiling, shape), ASIM_NZ)

template <typename T, typename S, bool isDataFormatNZ = false, uint8_t stepSizeMode = 0>
bool AdjustSoftMaxRes(const LocalTensor<T>& result, const LocalTensor<S>& maxima, uint32_t from, T to,
                      const SoftMaxShapeInfo& shape, ASIM_SITE)
{
    return asim::ask(site, "library.adjust_softmax_res", result, maxima, from, asim::number(to),
                     asim::record(nullptr, shape.srcM, shape.srcK), ASIM_NZ, asim::keyword("without_brc"),
                     stepSizeMode && !isDataFormatNZ).number;
}

// A kernel's own tiling. Our routines choose how many rows to take at once, so this gives them all.
constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shape, uint32_t, uint32_t statisticSize, uint32_t,
                                                 bool = false, bool = false, bool = false, bool = false)
{
    return asim::softmax_tiling<SoftMaxTiling>(shape.srcM, shape.srcK, statisticSize, shape.srcM);
}

constexpr SoftMaxTiling SoftMaxFlashV2TilingFuncImpl(uint32_t rows, uint32_t length, uint32_t, uint32_t statisticSize,
                                                     uint32_t, bool = false, bool = false, bool = false, bool = false)
{
    return asim::softmax_tiling<SoftMaxTiling>(rows, length, statisticSize, rows);
}

#undef ASIM_OPTIONS
#undef ASIM_LAYOUT
#undef ASIM_SHAPE
#undef ASIM_NZ
#undef ASIM_IF_UPDATE
#undef ASIM_EARLIER
#undef ASIM_RUNNING
#undef ASIM_V2
#undef ASIM_GRADIENT

}  // namespace AscendC

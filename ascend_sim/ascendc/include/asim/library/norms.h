// The library's norms. Of a tiling they read only the shape, and isBasicBlock does not change their results.
#pragma once

#include "asim/library/common.h"

namespace AscendC {

struct LayerNormConfig { bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true; };
struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
struct WelfordUpdateConfig { bool isInplace = false; };
struct WelfordFinalizeConfig { bool isCorrection = false; };

constexpr LayerNormConfig GetLayerNormNormalConfig() { return {}; }
constexpr NormalizeConfig GetNormalizeConfig(bool isNoBeta, bool isNoGamma) { return {ReducePattern::AR, -1, isNoBeta, isNoGamma}; }
constexpr LayerNormConfig LNCFG_NORM;
constexpr NormalizeConfig NLCFG_NORM;
constexpr NormalizeConfig NLCFG_NOBETA = GetNormalizeConfig(true, false);
constexpr NormalizeConfig NLCFG_NOGAMMA = GetNormalizeConfig(false, true);
constexpr NormalizeConfig NLCFG_NOOPT = GetNormalizeConfig(true, true);
constexpr WelfordUpdateConfig WFUPDATE_DEFAULT_CFG;
constexpr WelfordFinalizeConfig WFFINALIZE_DEFAULT_CFG;

struct LayerNormPara { uint32_t aLength, rLength, rLengthWithPadding; };
struct NormalizePara { uint32_t aLength, rLength, rLengthWithPadding; };
struct LayerNormGradShapeInfo { DataFormat dataFormat = DataFormat::ND; };
struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};
struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec, rRecWithCorrection;
};

#define ASIM_T const LocalTensor<T>&
#define ASIM_FLOAT const LocalTensor<float>&
#define ASIM_ROWS asim::record(nullptr, tiling.bLength * tiling.sLength, tiling.hLength, tiling.originalHLength)
#define ASIM_AFFINE asim::only_if(!config.isNoGamma, gamma), asim::only_if(!config.isNoBeta, beta)
#define ASIM_STANDARDISED (ASIM_T dst, ASIM_T means, ASIM_T variances, ASIM_T src, ASIM_T gamma, ASIM_T beta)

ASIM_WITH_SCRATCH((ASIM_PLAIN), LayerNorm, ASIM_STANDARDISED, (T epsilon, const LayerNormTiling& tiling), "layer_norm",
                  dst, means, variances, src, gamma, beta, asim::number(epsilon), ASIM_ROWS, ASIM_REUSE)

ASIM_WITH_SCRATCH(
    (typename U, ASIM_PLAIN, const LayerNormConfig& config = LNCFG_NORM), LayerNorm,
    (ASIM_T dst, ASIM_FLOAT means, ASIM_FLOAT rstds, ASIM_T src, const LocalTensor<U>& gamma, const LocalTensor<U>& beta,
     float epsilon),
    (const LayerNormPara& para, const LayerNormSeparateTiling& tiling), "layer_norm_rstd", dst,
    asim::only_if(!config.isOnlyOutput, means), asim::only_if(!config.isOnlyOutput, rstds), src,
    ASIM_AFFINE, asim::number(epsilon),
    asim::record(nullptr, para.aLength, para.rLengthWithPadding, tiling.rLength ? tiling.rLength : para.rLength),
    asim::keyword("gives_variance"), !config.isOutputRstd)

ASIM_WITH_SCRATCH(
    (typename U, ASIM_PLAIN, const NormalizeConfig& config = NLCFG_NORM,
     std::enable_if_t<config.reducePattern == ReducePattern::AR, int> = 0), Normalize,
    (ASIM_T dst, ASIM_FLOAT rstds, ASIM_FLOAT means, ASIM_FLOAT variances, ASIM_T src, const LocalTensor<U>& gamma,
     const LocalTensor<U>& beta),
    (float epsilon, const NormalizePara& para), "normalize", dst, asim::only_if(!config.isOnlyOutput, rstds), means,
    variances, src, ASIM_AFFINE, asim::number(epsilon),
    asim::record(nullptr, para.aLength, para.rLengthWithPadding, para.rLength))

ASIM_WITH_SCRATCH((typename T, bool isBasicBlock = false), RmsNorm, (ASIM_T dst, ASIM_T src, ASIM_T gamma),
                  (T epsilon, const RmsNormTiling& tiling), "rms_norm", dst, src, gamma, asim::number(epsilon), ASIM_ROWS)

ASIM_WITH_SCRATCH(
    (ASIM_PLAIN, bool isBasicBlock = false), DeepNorm,
    (ASIM_T dst, ASIM_T means, ASIM_T variances, ASIM_T src, ASIM_T addend, ASIM_T beta, ASIM_T gamma),
    (T alpha, T epsilon, const DeepNormTiling& tiling), "deep_norm", dst, means, variances, src, addend, beta, gamma,
    asim::number(alpha), asim::number(epsilon), ASIM_ROWS, ASIM_REUSE)

ASIM_WITH_SCRATCH((ASIM_PLAIN), GroupNorm, ASIM_STANDARDISED, (T epsilon, const GroupNormTiling& tiling), "group_norm",
                  dst, means, variances, src, gamma, beta, asim::number(epsilon),
                  asim::record(nullptr, tiling.n, tiling.c, tiling.hw), tiling.g, ASIM_REUSE)

ASIM_WITH_SCRATCH((ASIM_PLAIN, bool isBasicBlock = false), BatchNorm, ASIM_STANDARDISED,
                  (T epsilon, const BatchNormTiling& tiling), "batch_norm", dst, means, variances, src, gamma, beta,
                  asim::number(epsilon), asim::record(nullptr, tiling.originalBLength, tiling.meanVarSize))

ASIM_WITH_SCRATCH(
    (ASIM_PLAIN), LayerNormGrad,
    (ASIM_T dx, ASIM_T normalised, ASIM_T dy, ASIM_T src, ASIM_T variances, ASIM_T means, ASIM_T gamma),
    (T epsilon, const LayerNormGradTiling& tiling, const LayerNormGradShapeInfo& = {}), "layer_norm_grad", dx, normalised,
    dy, src, variances, means, gamma, asim::number(epsilon), ASIM_ROWS)

ASIM_WITH_SCRATCH((ASIM_PLAIN), LayerNormGradBeta, (ASIM_T dGamma, ASIM_T dBeta, ASIM_T normalised, ASIM_T dy),
                  (const LayerNormGradBetaTiling& tiling), "layer_norm_grad_beta", dGamma, dBeta, normalised, dy, ASIM_ROWS)

ASIM_WITH_SCRATCH(
    (typename T, typename U, bool isReuseSource = false, const WelfordUpdateConfig& config = WFUPDATE_DEFAULT_CFG),
    WelfordUpdate,
    (const LocalTensor<U>& means, const LocalTensor<U>& squares, const LocalTensor<U>& inMeans,
     const LocalTensor<U>& inSquares, ASIM_T src),
    (const WelfordUpdateParam& para), "welford_update", means, squares, inMeans, inSquares, src, para.abComputeLength,
    asim::number(para.nRec), asim::keyword("length"), config.isInplace ? para.abLength : 0, ASIM_REUSE)

#define ASIM_FINALIZE_OPTIONS (bool isReuseSource = false, const WelfordFinalizeConfig& config = WFFINALIZE_DEFAULT_CFG)
#define ASIM_PARTIAL ASIM_FLOAT mean, ASIM_FLOAT variance, ASIM_FLOAT means, ASIM_FLOAT squares
#define ASIM_FINALIZE "welford_finalize", mean, variance, means, squares, asim::list_of(9), p.rnLength, p.abLength, \
    p.headCount, p.headCountLength, p.tailCount, p.tailCountLength, asim::number(p.abRec), asim::number(p.rRec), \
    asim::number(config.isCorrection ? p.rRecWithCorrection : 0), asim::keyword("is_correction"), config.isCorrection
ASIM_WITH_SCRATCH(ASIM_FINALIZE_OPTIONS, WelfordFinalize, (ASIM_PARTIAL), (const WelfordFinalizePara& p), ASIM_FINALIZE)
ASIM_WITH_SCRATCH(ASIM_FINALIZE_OPTIONS, WelfordFinalize, (ASIM_PARTIAL, const LocalTensor<int32_t>& counts),
                  (const WelfordFinalizePara& p), ASIM_FINALIZE, asim::keyword("counts"), counts)

#undef ASIM_T
#undef ASIM_FLOAT
#undef ASIM_ROWS
#undef ASIM_AFFINE
#undef ASIM_STANDARDISED
#undef ASIM_FINALIZE_OPTIONS
#undef ASIM_PARTIAL
#undef ASIM_FINALIZE

}  // namespace AscendC

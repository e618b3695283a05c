// The library's reductions and prefix sums.
#pragma once

#include "asim/library/common.h"

namespace AscendC {

namespace Pattern::Reduce {
#define ASIM_PATTERN(Name) struct Name { static constexpr const char* name = #Name; };
ASIM_PATTERN(R) ASIM_PATTERN(AR) ASIM_PATTERN(ARA) ASIM_PATTERN(ARAR) ASIM_PATTERN(ARARA) ASIM_PATTERN(ARARAR)
ASIM_PATTERN(ARARARA) ASIM_PATTERN(ARARARAR) ASIM_PATTERN(ARARARARA) ASIM_PATTERN(RA) ASIM_PATTERN(RAR)
ASIM_PATTERN(RARA) ASIM_PATTERN(RARAR) ASIM_PATTERN(RARARA) ASIM_PATTERN(RARARAR) ASIM_PATTERN(RARARARA)
#undef ASIM_PATTERN
}  // namespace Pattern::Reduce

// Whatever srcInnerPad says, the rows are dense on a 950 and padded before it.
#define ASIM_BY_PATTERN(Name, twin)                                                                                   \
    template <typename T, typename Axes, bool isReuseSource = false>                                                  \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), const asim::Bytes& tmp, const uint32_t* shape, bool, ASIM_SITE)       \
    {                                                                                                                 \
        asim::routine(site, "library." twin, tmp, dst, src, asim::record(nullptr, shape[0], shape[1]), Axes::name,    \
                      asim::keyword("is_reuse_source"), isReuseSource);                                               \
    }                                                                                                                 \
    template <typename T, typename Axes, bool isReuseSource = false>                                                  \
    void Name(ASIM_LOCAL(dst), ASIM_LOCAL(src), const uint32_t* shape, bool isPadded, ASIM_SITE)                      \
    { Name<T, Axes, isReuseSource>(dst, src, asim::stack(site), shape, isPadded, site); }
ASIM_BY_PATTERN(ReduceSum, "reduce_sum") ASIM_BY_PATTERN(ReduceMean, "reduce_mean") ASIM_BY_PATTERN(ReduceProd, "reduce_prod")
ASIM_BY_PATTERN(ReduceMax, "reduce_max") ASIM_BY_PATTERN(ReduceMin, "reduce_min")
ASIM_BY_PATTERN(ReduceAny, "reduce_any") ASIM_BY_PATTERN(ReduceAll, "reduce_all")

struct SumParams { uint32_t outter = 1, inner, n; };
struct MeanParams { uint32_t outter = 1, inner, n; };

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };
struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};
struct CumSumInfo { uint32_t outter = 0, inner = 0; };
constexpr CumSumConfig defaultCumSumConfig = {true, false, true};

#define ASIM_SUMS(TMP, space)                                                                                         \
    template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>              \
    void Sum(ASIM_LOCAL(dst), ASIM_LOCAL(src), TMP const SumParams& p, ASIM_SITE)                                     \
    { asim::routine(site, "library.sum", space, dst, src, asim::record(nullptr, p.outter, p.n), asim::keyword("pitch"), p.inner); } \
                                                                                                                      \
    template <typename T, typename Wide = T, bool isReuseSource = false, bool isBasicBlock = false, int32_t reduceDim = -1> \
    void Mean(ASIM_LOCAL(dst), ASIM_LOCAL(src), TMP const MeanParams& p, ASIM_SITE)                                   \
    {                                                                                                                 \
        asim::routine(site, "library.mean", space, dst, src, asim::record(nullptr, p.outter, p.n),                    \
                      asim::keyword("pitch"), p.inner, asim::keyword("acc_type"), asim::type<Wide>());                \
    }                                                                                                                 \
    template <typename T, bool isReuseSource = false>                                                                 \
    void ReduceXorSum(ASIM_LOCAL(dst), ASIM_LOCAL(a), ASIM_LOCAL(b), TMP uint32_t count, ASIM_SITE)                   \
    { asim::routine(site, "library.reduce_xor_sum", space, dst, a, b, count, asim::keyword("is_reuse_source"), isReuseSource); } \
                                                                                                                      \
    template <typename T, const CumSumConfig& config = defaultCumSumConfig>                                           \
    void CumSum(ASIM_LOCAL(dst), ASIM_LOCAL(lastRow), ASIM_LOCAL(src), TMP const CumSumInfo& info, ASIM_SITE)         \
    {                                                                                                                 \
        asim::routine(site, "library.cum_sum", space, dst, asim::only_if(config.outputLastRow, lastRow), src,         \
                      asim::record(nullptr, info.outter, info.inner), asim::keyword("is_last_axis"), config.isLastAxis, \
                      asim::keyword("sklansky"), config.algorithm == CumSumAlgorithm::CUMSUM_ALGORITHM_SKLANSKY);     \
    }
ASIM_WITH_AND_WITHOUT_TMP(ASIM_SUMS)

}  // namespace AscendC

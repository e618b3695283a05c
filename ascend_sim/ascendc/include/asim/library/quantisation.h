// The library's conversions to and from quantised types.
#pragma once

#include "asim/library/common.h"

namespace AscendC {

enum class QuantizePolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP };
enum class DequantizePolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP };
enum class AntiQuantizePolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP };
enum class AscendQuantPolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP, PER_CHANNEL_PER_GROUP, PER_TOKEN_PER_GROUP };
enum class AscendAntiQuantPolicy : int32_t { PER_TENSOR, PER_CHANNEL, PER_TOKEN, PER_GROUP, PER_CHANNEL_PER_GROUP, PER_TOKEN_PER_GROUP };
enum class AscendDeQuantPolicy : int32_t { PER_TOKEN, PER_GROUP, PER_CHANNEL_PER_GROUP, PER_TOKEN_PER_GROUP };
enum class DeQuantMode : uint8_t { DEQUANT_WITH_SINGLE_ROW, DEQUANT_WITH_MULTI_ROW };

struct QuantizeConfig { QuantizePolicy policy; bool hasOffset; RoundMode roundMode = RoundMode::CAST_RINT; int32_t kDim = 1; };
struct DequantizeConfig { DequantizePolicy policy; bool hasOffset = false; int32_t kDim = 1; };
struct AntiQuantizeConfig { AntiQuantizePolicy policy; bool hasOffset; int32_t kDim = 1; };
struct AscendDeQuantConfig { bool hasOffset; int32_t kDim = 1; };
struct AscendAntiQuantConfig { bool hasOffset, isTranspose; int32_t kDim = 1; };

struct AscendQuantConfig {
    uint32_t calcCount = 0, offsetCount = 0, scaleCount = 0, workLocalSize = 0;
    bool hasOffset;
    int32_t kDim;
    RoundMode roundMode;
    constexpr AscendQuantConfig(bool hasOffset, int32_t kDim = 1, RoundMode mode = RoundMode::CAST_RINT)
        : hasOffset(hasOffset), kDim(kDim), roundMode(mode) {}
    constexpr AscendQuantConfig(uint32_t count, uint32_t offsets, uint32_t scales, uint32_t bytes, bool hasOffset = false,
                                int32_t kDim = 1, RoundMode mode = RoundMode::CAST_RINT)
        : calcCount(count), offsetCount(offsets), scaleCount(scales), workLocalSize(bytes), hasOffset(hasOffset), kDim(kDim),
          roundMode(mode) {}
};
constexpr AscendQuantConfig ASCEND_QUANT_DEFAULT_CFG = {0, 0, 0, 0};

struct QuantizeParams { uint32_t m, n, groupSize = 0; };
struct DequantizeParams { uint32_t m, n, groupSize = 0; };
struct AntiQuantizeParams { uint32_t m, n, groupSize = 0; };
struct AscendQuantParam { uint32_t m, n, calCount, groupSize = 0; };
struct AscendDeQuantParam { uint32_t m, n, calCount, groupSize = 0; };
struct AscendAntiQuantParam { uint32_t m, n, calCount, groupSize = 0; };
struct DequantParams { uint32_t m, n, calCount; };
struct AntiQuantShapeInfo { uint32_t offsetHeight = 0, offsetWidth = 0, scaleHeight = 0, scaleWidth = 0; };

}  // namespace AscendC

namespace asim::quantisation {

using AscendC::LocalTensor;

template <typename T> asim_value operand(const LocalTensor<T>& values) { return describe(values); }
template <typename T> asim_value operand(const T& value) { return number(value); }

inline uint32_t rows_in(uint32_t count, uint32_t width) { return width ? count / width : 0; }

// `policy` is a number of QuantizePolicy.
template <typename... Arguments>
void by_policy(const Site& site, const char* name, int policy, uint32_t groupSize, int32_t kDim, const Arguments&... arguments)
{
    constexpr const char* names[] = {"PER_TENSOR", "PER_CHANNEL", "PER_TOKEN", "PER_GROUP"};
    if (policy > 3) refuse(site, "unsupported", "the vendor reserves the policies after PER_GROUP");
    issue(site, name, arguments..., keyword("policy"), names[policy], keyword("group_size"), groupSize, keyword("k_dim"), kDim);
}

// A count in the configuration overrules the argument. `channels` is 0 for a scalar scale.
template <typename Dst, typename Src, typename Scale, typename Offset>
void quant(const Site& site, const Bytes& tmp, const AscendC::AscendQuantConfig& config, const Dst& dst, const Src& src,
           const Scale& scale, const Offset& offset, uint32_t channels, uint32_t count)
{
    routine(site, "library.ascend_quant", tmp, dst, src, operand(scale), operand(offset), config.calcCount ? config.calcCount : count,
            keyword("channels"), only_if(channels, config.scaleCount ? config.scaleCount : channels));
}

template <AscendC::DeQuantMode mode, typename Dst, typename Scale>
void dequant(const Site& site, const Bytes& tmp, const Dst& dst, const LocalTensor<int32_t>& src, const Scale& scale,
             const AscendC::DequantParams& p)
{
    routine(site, "library.ascend_dequant", tmp, dst, src, operand(scale), record(nullptr, p.m, p.n), keyword("count"), p.calCount,
            keyword("single_row"), mode == AscendC::DeQuantMode::DEQUANT_WITH_SINGLE_ROW);
}

// The scales are used again and again for `count` elements.
template <AscendC::DeQuantMode mode, typename Dst, typename Scale>
void dequant(const Site& site, const Bytes& tmp, const Dst& dst, const LocalTensor<int32_t>& src, const Scale& scale, uint32_t count)
{
    const uint32_t width = scale.GetSize(), rows = rows_in(count, width), done = rows * width;
    dequant<mode>(site, tmp, dst, src, scale, AscendC::DequantParams{rows, width, width});
    if (done < count) dequant<mode>(site, tmp, dst[done], src[done], scale, AscendC::DequantParams{1, count - done, count - done});
}

// The scales' shape gives N and the groups. It comes from `info`, or else from the tensor.
template <bool isTranspose, typename Dst, typename Src, typename T>
void anti_quant(const Site& site, const Bytes& tmp, const Dst& dst, const Src& src, asim_value offset, const LocalTensor<T>& scale,
                uint32_t k, const AscendC::AntiQuantShapeInfo& info)
{
    const uint32_t height = info.scaleHeight ? info.scaleHeight : scale.GetShapeInfo().shape[0];
    const uint32_t width = info.scaleWidth ? info.scaleWidth : scale.GetShapeInfo().shape[1];
    uint32_t n = isTranspose ? height : width, groups = isTranspose ? width : height;
    if (!n) n = rows_in(src.GetSize(), k);
    if (std::is_same_v<T, fp8_e8m0_t>) groups = (k + 31) / 32;
    routine(site, "library.ascend_anti_quant", tmp, dst, src, offset, scale, isTranspose ? record(nullptr, n, k) : record(nullptr, k, n),
            keyword("is_transpose"), isTranspose, keyword("groups"), groups ? groups : 1);
}

template <bool isTranspose, typename Dst, typename Src, typename T>
void anti_quant(const Site& site, const Bytes& tmp, const Dst& dst, const Src& src, asim_value offset, const T& scale, uint32_t,
                const AscendC::AntiQuantShapeInfo&)
{
    routine(site, "library.ascend_anti_quant", tmp, dst, src, offset, number(scale), record(nullptr, 1, src.GetSize()));
}

}  // namespace asim::quantisation

namespace AscendC {

#define ASIM_QUANT_CALL(...) { asim::quantisation::quant(site, __VA_ARGS__); }
#define ASIM_QUANT_PER_CHANNEL(HEAD, D, config, space, Offset, COUNTS, ...)                                              \
    HEAD() void AscendQuant(const LocalTensor<D>& dst, ASIM_LOCAL(src), __VA_ARGS__ ASIM_LOCAL(scale), Offset offset, COUNTS(), uint32_t count, ASIM_SITE) \
    ASIM_QUANT_CALL(space, config, dst, src, scale, offset, scales, count)                                               \
    HEAD() void AscendQuant(const LocalTensor<D>& dst, ASIM_LOCAL(src), __VA_ARGS__ ASIM_LOCAL(scale), Offset offset, ASIM_SITE) \
    ASIM_QUANT_CALL(space, config, dst, src, scale, offset, scale.GetSize(), src.GetSize())
#define ASIM_ONE_COUNT() uint32_t scales
#define ASIM_TWO_COUNTS() uint32_t scales, uint32_t
#define ASIM_QUANT(HEAD, D, config, space, ...)                                                                          \
    HEAD() void AscendQuant(const LocalTensor<D>& dst, ASIM_LOCAL(src), __VA_ARGS__ float scale, float offset, uint32_t count, ASIM_SITE) \
    ASIM_QUANT_CALL(space, config, dst, src, scale, offset, 0, count)                                                    \
    HEAD() void AscendQuant(const LocalTensor<D>& dst, ASIM_LOCAL(src), __VA_ARGS__ float scale, float offset, ASIM_SITE) \
    ASIM_QUANT_CALL(space, config, dst, src, scale, offset, 0, src.GetSize())                                            \
    ASIM_QUANT_PER_CHANNEL(HEAD, D, config, space, T, ASIM_ONE_COUNT, __VA_ARGS__)                                       \
    ASIM_QUANT_PER_CHANNEL(HEAD, D, config, space, const LocalTensor<T>&, ASIM_TWO_COUNTS, __VA_ARGS__)
#define ASIM_TO_INT8() template <typename T, bool isReuseSource = false, const AscendQuantConfig& config = ASCEND_QUANT_DEFAULT_CFG>
#define ASIM_TO_ANY() template <typename D, typename T, bool isReuseSource = false>

#define ASIM_QUANT_BY_POLICY(Offset, ...)                                                                                \
    template <typename D, typename T, typename U, bool isReuseSource = false, const AscendQuantConfig& config, const AscendQuantPolicy& policy> \
    void AscendQuant(const LocalTensor<D>& dst, ASIM_LOCAL(src), __VA_ARGS__ ASIM_LOCAL_U(scale), Offset offset, const AscendQuantParam& p, ASIM_SITE) \
    {                                                                                                                    \
        using namespace asim::quantisation;                                                                              \
        by_policy(site, "library.quantize", int(policy), p.groupSize, config.kDim, dst, src, scale,                      \
                  asim::only_if(config.hasOffset, operand(offset)), asim::record(nullptr, rows_in(p.calCount, p.n), p.n), \
                  asim::keyword("round_mode"), config.roundMode);                                                        \
    }

#define ASIM_DEQUANT(Scale, extent, space, ...)                                                                          \
    template <typename T, typename U, DeQuantMode mode = DeQuantMode::DEQUANT_WITH_SINGLE_ROW>                           \
    void AscendDequant(ASIM_LOCAL(dst), const LocalTensor<int32_t>& src, Scale scale, __VA_ARGS__ ASIM_SITE)             \
    { asim::quantisation::dequant<mode>(site, space, dst, src, scale, extent); }

#define ASIM_ANTI_QUANT(offset, space, ...)                                                                              \
    template <typename U, typename T, bool isTranspose>                                                                  \
    void AscendAntiQuant(ASIM_LOCAL(dst), ASIM_LOCAL_U(src), __VA_ARGS__ uint32_t k, const AntiQuantShapeInfo& info = {}, ASIM_SITE) \
    { asim::quantisation::anti_quant<isTranspose>(site, space, dst, src, offset, scale, k, info); }

// The calls with a policy are a 950's, which works in registers and needs no scratch space.
#define ASIM_QUANTISATION(TMP, space)                                                                                    \
    ASIM_QUANT(ASIM_TO_INT8, int8_t, config, space, TMP) ASIM_QUANT(ASIM_TO_ANY, D, ASCEND_QUANT_DEFAULT_CFG, space, TMP) \
    ASIM_QUANT_BY_POLICY(U, TMP) ASIM_QUANT_BY_POLICY(const LocalTensor<U>&, TMP)                                        \
    ASIM_DEQUANT(U, p, space, TMP DequantParams p,) ASIM_DEQUANT(const LocalTensor<U>&, p, space, TMP DequantParams p,)  \
    ASIM_DEQUANT(const LocalTensor<U>&, count, space, TMP uint32_t count,)                                               \
    ASIM_DEQUANT(const LocalTensor<U>&, src.GetSize(), space, TMP)                                                       \
    ASIM_ANTI_QUANT(describe(offset), space, ASIM_LOCAL(offset), ASIM_LOCAL(scale), TMP)                                 \
    ASIM_ANTI_QUANT(asim::number(offset), space, T offset, T scale, TMP)                                                 \
    ASIM_ANTI_QUANT({}, space, const LocalTensor<fp8_e8m0_t>& scale, TMP)                                                \
                                                                                                                         \
    template <typename D, typename T, typename U, const AscendDeQuantConfig& config, const AscendDeQuantPolicy& policy>  \
    void AscendDequant(const LocalTensor<D>& dst, ASIM_LOCAL(src), ASIM_LOCAL_U(scale), ASIM_LOCAL_U(), TMP const AscendDeQuantParam& p, ASIM_SITE) \
    {                                                                                                                    \
        using namespace asim::quantisation;                                                                              \
        if (config.hasOffset) asim::refuse(site, "unsupported", "the vendor reserves the offset of AscendDequant");      \
        by_policy(site, "library.dequantize", int(policy) + int(QuantizePolicy::PER_TOKEN), p.groupSize, config.kDim, dst, src, \
                  scale, asim::record(nullptr, rows_in(p.calCount, p.n), p.n));                                          \
    }                                                                                                                    \
    template <typename D, typename T, typename U, const AscendAntiQuantConfig& config, const AscendAntiQuantPolicy& policy> \
    void AscendAntiQuant(const LocalTensor<D>& dst, ASIM_LOCAL(src), ASIM_LOCAL_U(scale), ASIM_LOCAL_U(offset),          \
                         TMP const AscendAntiQuantParam& p, ASIM_SITE)                                                   \
    {                                                                                                                    \
        using namespace asim::quantisation;                                                                              \
        by_policy(site, "library.anti_quantize", int(policy), p.groupSize, config.kDim ^ config.isTranspose, dst, src, scale, \
                  asim::only_if(config.hasOffset, offset), asim::record(nullptr, rows_in(p.calCount, p.n), p.n));        \
    }                                                                                                                    \
    template <const QuantizeConfig& config, typename D, typename T, typename Scale, typename Offset>                     \
    void Quantize(const LocalTensor<D>& dst, ASIM_LOCAL(src), TMP const Scale& scale, const Offset& offset, const QuantizeParams& p, ASIM_SITE) \
    {                                                                                                                    \
        using namespace asim::quantisation;                                                                              \
        by_policy(site, "library.quantize", int(config.policy), p.groupSize, config.kDim, dst, src, operand(scale),      \
                  asim::only_if(config.hasOffset, operand(offset)), asim::record(nullptr, p.m, p.n),                     \
                  asim::keyword("round_mode"), config.roundMode);                                                        \
    }                                                                                                                    \
    template <const DequantizeConfig& config, typename D, typename T, typename Scale, typename Offset>                   \
    void Dequantize(const LocalTensor<D>& dst, ASIM_LOCAL(src), const Scale& scale, const Offset&, TMP const DequantizeParams& p, ASIM_SITE) \
    {                                                                                                                    \
        using namespace asim::quantisation;                                                                              \
        if (config.hasOffset) asim::refuse(site, "unsupported", "the vendor reserves the offset of Dequantize");         \
        by_policy(site, "library.dequantize", int(config.policy), p.groupSize, config.kDim, dst, src, operand(scale),    \
                  asim::record(nullptr, p.m, p.n));                                                                      \
    }                                                                                                                    \
    template <const AntiQuantizeConfig& config, typename D, typename T, typename Scale, typename Offset>                 \
    void AntiQuantize(const LocalTensor<D>& dst, ASIM_LOCAL(src), const Scale& scale, const Offset& offset,              \
                      TMP const AntiQuantizeParams& p, ASIM_SITE)                                                        \
    {                                                                                                                    \
        using namespace asim::quantisation;                                                                              \
        by_policy(site, "library.anti_quantize", int(config.policy), p.groupSize, config.kDim, dst, src, operand(scale), \
                  asim::only_if(config.hasOffset, operand(offset)), asim::record(nullptr, p.m, p.n));                    \
    }
ASIM_WITH_AND_WITHOUT_TMP(ASIM_QUANTISATION)
ASIM_ANTI_QUANT({}, tmp, ASIM_LOCAL(scale), ASIM_TMP) ASIM_ANTI_QUANT({}, tmp, T scale, ASIM_TMP)

}  // namespace AscendC

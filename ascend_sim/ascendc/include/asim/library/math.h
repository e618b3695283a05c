// The library's mathematical functions and activations.
#pragma once

#include "asim/library/common.h"
#include "asim/library/math_configs.h"

// A call of `sources`, with or without a sharedTmpBuffer and a count. The rest of the arguments are its options.
#define ASIM_ELEMENTWISE(Name, twin, parameters, sources, operands, first, ...) \
    template <ASIM_LIST parameters> \
    void Name(const LocalTensor<T>& dst, ASIM_LIST sources, const asim::Bytes& tmp, uint32_t count, ASIM_SITE) \
    { asim::routine(site, "library." twin, tmp, dst, ASIM_LIST operands, count, ##__VA_ARGS__); } \
    template <ASIM_LIST parameters> \
    void Name(const LocalTensor<T>& dst, ASIM_LIST sources, const asim::Bytes& tmp, ASIM_SITE) \
    { asim::routine(site, "library." twin, tmp, dst, ASIM_LIST operands, first.GetSize(), ##__VA_ARGS__); } \
    template <ASIM_LIST parameters> \
    void Name(const LocalTensor<T>& dst, ASIM_LIST sources, uint32_t count, ASIM_SITE) \
    { asim::routine(site, "library." twin, asim::stack(site), dst, ASIM_LIST operands, count, ##__VA_ARGS__); } \
    template <ASIM_LIST parameters> \
    void Name(const LocalTensor<T>& dst, ASIM_LIST sources, ASIM_SITE) \
    { asim::routine(site, "library." twin, asim::stack(site), dst, ASIM_LIST operands, first.GetSize(), ##__VA_ARGS__); }
#define ASIM_UNARY_WITH(Name, twin, parameters, ...) \
    ASIM_ELEMENTWISE(Name, twin, parameters, (const LocalTensor<T>& src), (src), src, ##__VA_ARGS__)
#define ASIM_BINARY_WITH(Name, twin, parameters, ...) \
    ASIM_ELEMENTWISE(Name, twin, parameters, (const LocalTensor<T>& a, const LocalTensor<T>& b), (a, b), a, ##__VA_ARGS__)
#define ASIM_LIBRARY_UNARY(Name, twin) ASIM_UNARY_WITH(Name, twin, (ASIM_PLAIN))
#define ASIM_LIBRARY_BINARY(Name, twin) ASIM_BINARY_WITH(Name, twin, (ASIM_PLAIN))
// The later calls take their one option in a struct. The vendor reserves it, and it has no effect.
#define ASIM_RESERVED_CONFIG(Name, standard) \
    struct Name##Config { bool isReuseSource; }; \
    constexpr Name##Config standard = {false};

namespace asim {

// An operand that may be a tensor or a number.
template <typename T, typename U> asim_value operand(const AscendC::LocalTensor<U>& tensor) { return describe(tensor); }
template <typename T, typename U> asim_value operand(const U& value) { return number(static_cast<T>(value)); }

}  // namespace asim

namespace AscendC {

// Constants of the vendor's Tanh, which kernels use for their own.
constexpr float FP32_MIN_V2 = -8.8f, FP32_MAX_V2 = 8.8f, DOUBLE_X = 2;

ASIM_LIBRARY_UNARY(Acos, "acos")
ASIM_LIBRARY_UNARY(Acosh, "acosh")
ASIM_LIBRARY_UNARY(Asin, "asin")
ASIM_LIBRARY_UNARY(Asinh, "asinh")
ASIM_LIBRARY_UNARY(Atanh, "atanh")
ASIM_LIBRARY_UNARY(Ceil, "ceil")
ASIM_LIBRARY_UNARY(Cosh, "cosh")
ASIM_LIBRARY_UNARY(Erfc, "erfc")
ASIM_LIBRARY_UNARY(Floor, "floor")
ASIM_LIBRARY_UNARY(Frac, "frac")
ASIM_LIBRARY_UNARY(Log, "log")
ASIM_LIBRARY_UNARY(Log10, "log10")
ASIM_LIBRARY_UNARY(Log2, "log2")
ASIM_LIBRARY_UNARY(Round, "round")
ASIM_LIBRARY_UNARY(Sigmoid, "sigmoid")
ASIM_LIBRARY_UNARY(Sign, "sign")
ASIM_LIBRARY_UNARY(Sinh, "sinh")
ASIM_LIBRARY_UNARY(Tan, "tan")
ASIM_LIBRARY_UNARY(Trunc, "trunc")
ASIM_LIBRARY_BINARY(GeGLU, "geglu")
ASIM_LIBRARY_BINARY(Hypot, "hypot")
ASIM_LIBRARY_BINARY(ReGlu, "reglu")
ASIM_LIBRARY_BINARY(Xor, "xor")
ASIM_UNARY_WITH(Digamma, "digamma", (ASIM_PLAIN), ASIM_REUSE)
ASIM_UNARY_WITH(Lgamma, "lgamma", (ASIM_PLAIN), ASIM_REUSE)
ASIM_UNARY_WITH(Sin, "sin", (ASIM_PLAIN, const SinConfig& config = defaultSinConfig), ASIM_REUSE,
                asim::keyword("full_range"), config.algo == SinAlgo::RADIAN_REDUCTION)
ASIM_UNARY_WITH(Cos, "cos", (ASIM_PLAIN, const CosConfig& config = defaultCosConfig), ASIM_REUSE,
                asim::keyword("full_range"), config.algo == CosAlgo::RADIAN_REDUCTION)
ASIM_BINARY_WITH(Fmod, "fmod", (ASIM_PLAIN, const FmodConfig& config = DEFAULT_FMOD_CONFIG),
                 asim::keyword("iterations"), config.algo == FmodAlgo::NORMAL ? 0 : config.iterationNum)
ASIM_ELEMENTWISE(SwiGLU, "swiglu", (ASIM_PLAIN), (const LocalTensor<T>& a, const LocalTensor<T>& b, const float& beta),
                 (a, b, asim::number(beta)), a)

// These options trade the last places for speed. We have one formula for each call.
ASIM_UNARY_WITH(Atan, "atan", (ASIM_PLAIN, const AtanConfig& config = defaultAtanConfig))
ASIM_UNARY_WITH(Gelu, "gelu", (typename T, bool highPrecision = false, bool highPerformance = false))
ASIM_UNARY_WITH(FasterGelu, "faster_gelu", (typename T, bool highPrecision = false, bool highPerformance = false))
ASIM_UNARY_WITH(FasterGeluV2, "faster_gelu_v2", (typename T, bool highPrecision = false, bool highPerformance = false))

// For these, the first algorithm is the fast one.
#define ASIM_PRECISION asim::keyword("high_precision"), int(config.algo) != 0
ASIM_UNARY_WITH(Erf, "erf", (ASIM_PLAIN, const ErfConfig& config = defaultErfConfig), ASIM_PRECISION)
ASIM_UNARY_WITH(Tanh, "tanh", (ASIM_PLAIN, const TanhConfig& config = DEFAULT_TANH_CONFIG), ASIM_PRECISION)
#define ASIM_POWER (ASIM_PLAIN, const PowerConfig& config = defaultPowerConfig)
ASIM_BINARY_WITH(Power, "power", ASIM_POWER, ASIM_PRECISION)
ASIM_ELEMENTWISE(Power, "power", ASIM_POWER, (const LocalTensor<T>& base, const T& exponent),
                 (base, asim::number(exponent)), base, ASIM_PRECISION)
ASIM_ELEMENTWISE(Power, "power", ASIM_POWER, (const T& base, const LocalTensor<T>& exponent),
                 (asim::number(base), exponent), exponent, ASIM_PRECISION)
#undef ASIM_POWER
#undef ASIM_PRECISION

ASIM_RESERVED_CONFIG(Clamp, DEFAULT_CLAMP_CONFIG)
ASIM_RESERVED_CONFIG(Fma, DEFAULT_FMA_CONFIG)
ASIM_RESERVED_CONFIG(Rint, DEFAULT_RINT_CONFIG)
ASIM_RESERVED_CONFIG(SinCos, DEFAULT_SINCOS_CONFIG)
ASIM_UNARY_WITH(Rint, "rint", (const RintConfig& config = DEFAULT_RINT_CONFIG, typename T))
ASIM_ELEMENTWISE(Fma, "fma", (const FmaConfig& config = DEFAULT_FMA_CONFIG, typename T),
                 (const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<T>& c), (a, b, c), a)
ASIM_ELEMENTWISE(SinCos, "sin_cos", (const SinCosConfig& config = DEFAULT_SINCOS_CONFIG, typename T),
                 (const LocalTensor<T>& cosines, const LocalTensor<T>& src), (cosines, src), src)

template <const ClampConfig& config = DEFAULT_CLAMP_CONFIG, typename T, typename U, typename S>
void Clamp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const U& low, const S& high, uint32_t count, ASIM_SITE)
{
    asim::issue(site, "library.clamp", dst, src, asim::operand<T>(low), asim::operand<T>(high), count);
}

#define ASIM_CLAMP(Name, twin) \
    template <ASIM_PLAIN> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, T limit, uint32_t count, ASIM_SITE) \
    { asim::issue(site, "library." twin, dst, src, asim::number(limit), count); } \
    template <ASIM_PLAIN> \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const asim::Bytes&, T limit, uint32_t count, ASIM_SITE) \
    { Name<T>(dst, src, limit, count, site); }
ASIM_CLAMP(ClampMax, "clamp_max")
ASIM_CLAMP(ClampMin, "clamp_min")
#undef ASIM_CLAMP

template <typename T, typename U, bool isReuseSource = false>
void Axpy(const LocalTensor<T>& dst, const LocalTensor<U>& src, U scalar, const asim::Bytes& tmp, uint32_t count, ASIM_SITE)
{
    asim::routine(site, "library.axpy", tmp, dst, src, asim::number(scalar), count);
}

template <typename T, uint8_t taylorExpandLevel, bool isReuseSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const asim::Bytes& tmp, uint32_t count, ASIM_SITE)
{
    asim::routine(site, "library.exp", tmp, dst, src, count, asim::keyword("taylor_expand_level"), taylorExpandLevel,
                  ASIM_REUSE);
}

template <typename T, uint8_t taylorExpandLevel, bool isReuseSource = false>
void Exp(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASIM_SITE)
{
    Exp<T, taylorExpandLevel, isReuseSource>(dst, src, asim::stack(site), count, site);
}

template <ASIM_PLAIN>
void Silu(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, ASIM_SITE)
{
    asim::issue(site, "library.silu", dst, src, count);
}

template <ASIM_PLAIN>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, T beta, ASIM_SITE)
{
    asim::issue(site, "library.swish", dst, src, count, asim::number(beta));
}

}  // namespace AscendC

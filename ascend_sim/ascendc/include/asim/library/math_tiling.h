// The host helpers of the library's elementwise calls.
#pragma once

#include "asim/library/host_helpers.h"
#include "asim/library/math_configs.h"
#include "tiling/platform/platform_ascendc.h"

namespace asim {

inline Answer elementwise_sizes(const Site& site, const char* routine, const Dims& shape, uint32_t typeSize, bool reuse)
{
    return helper(site, "get_max_min_tmp_size", routine, shape, typeSize, reuse);
}

inline const char* power_form(bool isInteger, bool hasTwoTensors)
{
    if (isInteger) return hasTwoTensors ? "integer_power" : "integer_power_of_scalar";
    return hasTwoTensors ? "power" : "power_of_scalar";
}

}  // namespace asim

namespace AscendC {

// The arguments after the name are parameters that come first, and that do not change our answer.
#define ASIM_SIZE_HELPER(Function, Name, ...) \
    inline void Function(__VA_ARGS__ const asim::Dims& shape, uint32_t typeSize, bool isReuseSource, uint32_t& maxValue, \
                         uint32_t& minValue, ASIM_SITE) \
    { asim::elementwise_sizes(site, #Name, shape, typeSize, isReuseSource).into(maxValue, minValue); }
#define ASIM_FACTOR_HELPER(Name, ...) \
    inline void Get##Name##TmpBufferFactorSize(__VA_ARGS__ uint32_t typeSize, uint32_t& nodes, uint32_t& extra, ASIM_SITE) \
    { asim::helper(site, "get_tmp_buffer_factor_size", #Name, typeSize).into(nodes, extra); }
#define ASIM_HELPERS(Name, ...) \
    ASIM_SIZE_HELPER(Get##Name##MaxMinTmpSize, Name, __VA_ARGS__) ASIM_FACTOR_HELPER(Name, __VA_ARGS__)
#define ASIM_PLATFORM_HELPERS(Name) ASIM_HELPERS(Name, const platform_ascendc::PlatformAscendC&, )

ASIM_HELPERS(Acos) ASIM_HELPERS(Acosh) ASIM_HELPERS(Asin) ASIM_HELPERS(Asinh) ASIM_HELPERS(Atan) ASIM_HELPERS(Atanh)
ASIM_HELPERS(Axpy) ASIM_HELPERS(Ceil) ASIM_HELPERS(Clamp) ASIM_HELPERS(Cos) ASIM_HELPERS(Cosh) ASIM_HELPERS(Digamma)
ASIM_HELPERS(Erf) ASIM_HELPERS(Erfc) ASIM_HELPERS(Floor) ASIM_HELPERS(Fmod) ASIM_HELPERS(Frac) ASIM_HELPERS(GeGLU)
ASIM_HELPERS(Hypot) ASIM_HELPERS(Lgamma) ASIM_HELPERS(Log) ASIM_HELPERS(Log10) ASIM_HELPERS(Log2) ASIM_HELPERS(ReGlu)
ASIM_HELPERS(Sigmoid) ASIM_HELPERS(Sign) ASIM_HELPERS(Sin) ASIM_HELPERS(Sinh) ASIM_HELPERS(Tan) ASIM_HELPERS(Tanh)
ASIM_HELPERS(Trunc) ASIM_HELPERS(Xor)
ASIM_PLATFORM_HELPERS(BitwiseAnd) ASIM_PLATFORM_HELPERS(BitwiseNot) ASIM_PLATFORM_HELPERS(BitwiseOr)
ASIM_PLATFORM_HELPERS(BitwiseXor) ASIM_PLATFORM_HELPERS(Fma) ASIM_PLATFORM_HELPERS(IsInf) ASIM_PLATFORM_HELPERS(IsNan)
ASIM_PLATFORM_HELPERS(LogicalAnd) ASIM_PLATFORM_HELPERS(LogicalAnds) ASIM_PLATFORM_HELPERS(LogicalNot)
ASIM_PLATFORM_HELPERS(LogicalOr) ASIM_PLATFORM_HELPERS(LogicalOrs) ASIM_PLATFORM_HELPERS(LogicalXor)
ASIM_PLATFORM_HELPERS(Rint) ASIM_PLATFORM_HELPERS(Round) ASIM_PLATFORM_HELPERS(SinCos) ASIM_PLATFORM_HELPERS(Where)
ASIM_SIZE_HELPER(GetSiluTmpSize, Silu) ASIM_SIZE_HELPER(GetSwishTmpSize, Swish)
ASIM_FACTOR_HELPER(Exp) ASIM_FACTOR_HELPER(SwiGLU)

#define ASIM_ALGO_HELPERS(Name) \
    inline void Get##Name##MaxMinTmpSize(const Name##Config& config, const asim::Dims& shape, uint32_t typeSize, bool, \
                                         uint32_t& maxValue, uint32_t& minValue, ASIM_SITE) \
    { \
        const char* form = config.algo == Name##Algo::RADIAN_REDUCTION ? "sin_cos" : "sin_in_registers"; \
        asim::elementwise_sizes(site, form, shape, typeSize, false).into(maxValue, minValue); \
    } \
    inline void Get##Name##TmpBufferFactorSize(const Name##Config& config, uint32_t typeSize, uint32_t& nodes, \
                                               uint32_t& extra, ASIM_SITE) \
    { \
        const char* form = config.algo == Name##Algo::RADIAN_REDUCTION ? "sin_cos" : "sin_in_registers"; \
        asim::helper(site, "get_tmp_buffer_factor_size", form, typeSize).into(nodes, extra); \
    }
ASIM_ALGO_HELPERS(Sin) ASIM_ALGO_HELPERS(Cos)

#undef ASIM_ALGO_HELPERS
#undef ASIM_PLATFORM_HELPERS
#undef ASIM_HELPERS
#undef ASIM_FACTOR_HELPER
#undef ASIM_SIZE_HELPER

inline bool GetExpMaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, bool isReuseSource, uint32_t& maxValue,
                                uint32_t& minValue, ASIM_SITE)
{
    return asim::elementwise_sizes(site, "exp", shape, typeSize, isReuseSource).into(maxValue, minValue), true;
}

inline void GetSwiGLUMaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, uint32_t& maxValue, uint32_t& minValue,
                                   bool isReuseSource = false, ASIM_SITE)
{
    asim::elementwise_sizes(site, "swiglu", shape, typeSize, isReuseSource).into(maxValue, minValue);
}

inline void GetGeluMaxMinTmpSize(const asim::Dims& shape, uint32_t typeSize, uint32_t& maxValue, uint32_t& minValue,
                                 ASIM_SITE)
{
    asim::elementwise_sizes(site, "gelu", shape, typeSize, false).into(maxValue, minValue);
}

inline uint32_t GetGeluMaxTmpSize(const asim::Dims& shape, uint32_t typeSize, ASIM_SITE)
{
    return asim::elementwise_sizes(site, "gelu", shape, typeSize, false)[0];
}

inline uint32_t GetGeluMinTmpSize(const asim::Dims& shape, uint32_t typeSize, ASIM_SITE)
{
    return asim::elementwise_sizes(site, "gelu", shape, typeSize, false)[1];
}

// The shape [1] stands for a scalar.
inline void GetPowerMaxMinTmpSize(const asim::Dims& base, const asim::Dims& exponent, bool typeIsInt, uint32_t typeSize,
                                  bool isReuseSource, uint32_t& maxValue, uint32_t& minValue, ASIM_SITE)
{
    const std::vector<int64_t> scalar{1};
    const char* form = asim::power_form(typeIsInt, base.dims != scalar && exponent.dims != scalar);
    asim::elementwise_sizes(site, form, base.dims != scalar ? base : exponent, typeSize, isReuseSource).into(maxValue, minValue);
}

inline void GetPowerTmpBufferFactorSize(bool baseIsTensor, bool expIsTensor, bool typeIsInt, uint32_t typeSize,
                                        uint32_t& nodes, uint32_t& extra, ASIM_SITE)
{
    const char* form = asim::power_form(typeIsInt, baseIsTensor && expIsTensor);
    asim::helper(site, "get_tmp_buffer_factor_size", form, typeSize).into(nodes, extra);
}

}  // namespace AscendC

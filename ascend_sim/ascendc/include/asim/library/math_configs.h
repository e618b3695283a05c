// The algorithms of the library's elementwise calls. Kernels and host code both name them.
#pragma once

#include <cstdint>

namespace AscendC {

enum class SinAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class CosAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class AtanAlgo { TAYLOR_EXPANSION, POLYNOMIAL_APPROXIMATION };
enum class ErfAlgo { PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION };
enum class TanhAlgo { INTRINSIC, SUBSECTION_COMPENSATION };
enum class PowerAlgo { INTRINSIC, DOUBLE_FLOAT_TECH };
enum class FmodAlgo { NORMAL, ITERATION_COMPENSATION };

#define ASIM_ALGO_CONFIG(Name, standard) \
    struct Name##Config { Name##Algo algo = {}; }; \
    constexpr Name##Config standard;
ASIM_ALGO_CONFIG(Sin, defaultSinConfig)
ASIM_ALGO_CONFIG(Cos, defaultCosConfig)
ASIM_ALGO_CONFIG(Atan, defaultAtanConfig)
ASIM_ALGO_CONFIG(Erf, defaultErfConfig)
ASIM_ALGO_CONFIG(Tanh, DEFAULT_TANH_CONFIG)
ASIM_ALGO_CONFIG(Power, defaultPowerConfig)
#undef ASIM_ALGO_CONFIG

constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;
struct FmodConfig {
    FmodAlgo algo = FmodAlgo::NORMAL;
    uint32_t iterationNum = FMOD_ITERATION_NUM_MAX;
};
constexpr FmodConfig DEFAULT_FMOD_CONFIG;

}  // namespace AscendC
